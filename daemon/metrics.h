/* The daemon's counters in Prometheus's text format. */
#pragma once

#include "store/store.h"

/* Gives text for the caller to free(), or NULL if memory runs out. Unless `only` is NULL, series by
 * user are for that user alone. It takes only short locks, so the loop may call it too. */
char *metrics_render(store *st, const uid_t *only, size_t *length);
