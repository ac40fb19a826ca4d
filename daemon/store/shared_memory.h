/* Memory that a client can map: a memfd that the daemon makes, seals at its size and never reuses.
 */
#pragma once

#include "rules/error.h"

typedef struct shared_memory {
    char *data; /* NULL when closed */
    size_t bytes;
    int descriptor;
} shared_memory;

size_t shared_memory_size(size_t bytes); /* whole pages, and at least one */

/* It reads as zeros. `label` shows in /proc/PID/maps. */
ad_status shared_memory_create(const char *label, size_t bytes, shared_memory *out, ad_error *err);

/* A new descriptor for a client; the caller closes it. */
ad_status shared_memory_export(const shared_memory *memory, bool writable, int *descriptor,
                               ad_error *err);

/* With `reclaim`, the pages go at once, even if a client has kept its mapping. */
void shared_memory_close(shared_memory *memory, bool reclaim);
