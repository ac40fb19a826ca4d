/* Holds the device against the host. A family of cases is a function that calls ops and hands each
 * result to exact() or approximate(). It runs twice: on the host, where results are recorded, and
 * on the device, where they are compared. Its arrays are freed for it. */
#pragma once

#include "arrayd.h"

typedef struct outcome outcome;

typedef struct trial {
    ad_client *client;
    ad_placement placement;
    /* The rest belongs to trial.c. */
    uint32_t inputs;
    outcome *recorded, **next;
    int passed, failed;
    bool daemon_lost;
} trial;

/* Inputs, the same in both runs. Floats are in [-2, 2), and integers in [low, high]. */
ad_array *floats(trial *t, ad_shape shape);                      /* float32 */
ad_array *integers(trial *t, ad_shape shape, int low, int high); /* int32 */

/* `result` is NULL if the op failed. Approximate floats may differ by rounding in float32. */
void exact(trial *t, const char *name, const ad_array *result);
void approximate(trial *t, const char *name, const ad_array *result);

/* For an op that gives a status and writes to `*result`. */
const ad_array *after(ad_status status, ad_array *const *result);

void creation_cases(trial *t), view_cases(trial *t), copy_cases(trial *t),
    elementwise_cases(trial *t), product_cases(trial *t), ordering_cases(trial *t),
    graph_cases(trial *t), random_cases(trial *t), joining_cases(trial *t), vision_cases(trial *t),
    indexing_cases(trial *t), reduction_cases(trial *t);
