/* The table that `arrayctl top` shows: two samples of the daemon's clients, as lines of text. */
#pragma once

#include "arrayd.h"

typedef enum top_order { BY_DEVICE_TIME, BY_MEMORY, BY_REQUESTS, BY_ERRORS } top_order;

typedef struct top_row {
    ad_activity now;
    double requests_per_second, device_share; /* since the sample before */
} top_row;

/* It starts as zeros. */
typedef struct top_table {
    ad_info info;
    top_row *rows; /* NULL if there is no sample */
    size_t count;
    double sampled; /* when, in seconds */
} top_table;

typedef struct top_line {
    char text[256]; /* printable */
} top_line;

extern const char top_heading[];

/* Replaces the rows. On failure there are none, and ad_last_error() says why. */
bool top_sample(top_table *table, ad_client *client);
void top_sort(top_table *table, top_order order);
void top_free(top_table *table);

top_line top_summary(const top_table *table);
top_line top_row_line(const top_row *row);
