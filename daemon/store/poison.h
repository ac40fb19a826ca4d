/* The error of a failed write, kept with everything that it spoiled. Immutable, and counted so
 * that any thread may hold it. */
#pragma once

#include <stdatomic.h>

#include "rules/error.h"

typedef struct poison {
    atomic_int refs;
    ad_error error;
} poison;

/* Never NULL: with no memory left it gives a poison that says so. */
poison *poison_create(const ad_error *error);
poison *poison_for_dead_writer(const char *op);
poison *poison_ref(poison *p);
void poison_unref(poison *p); /* accepts NULL */
