/* Copies between host and device memory. */
#pragma once

#include "ops/lower.h"
#include "store/handles.h"

/* target = source, where one is on the host, in `host_block`, and the other on the device. `j` is
 * on the device's lane. */
ad_status lower_crossing(job *j, const tensor *target, const tensor *source, block *host_block);

/* Elements of an array in row-major order, and the daemon's buffer that holds them. */
typedef struct element_range {
    int64_t first, count; /* checked */
    void *buffer;
    bool pinned;
} element_range;

/* Reads or writes a range. It is done with the buffer when it returns, or with a pinned one by the
 * next reply. */
ad_status transfer_range(tenant *t, const handle *h, bool writes, const element_range *range,
                         ad_error *err);
