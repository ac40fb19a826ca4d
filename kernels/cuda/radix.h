/* CUB's device-wide radix sort, behind a C interface. */
#pragma once

#include "arrayd.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A stable sort of integers or floats, and of positions along with them unless those are NULL. The
 * inputs are left alone. Zeros of either sign tie, but NaNs go by their bits: negative ones below
 * every number and positive ones above. */
typedef struct radix_job {
    ad_dtype dtype;
    bool descending;
    uint32_t length;
    const void *keys;
    void *sorted_keys;
    const uint32_t *positions;
    uint32_t *sorted_positions;
    void *temp;
    size_t temp_bytes;
} radix_job;

/* Queues the job on a cudaStream_t without waiting, and returns a cudaError_t. With `temp` NULL it
 * queues nothing and sets `temp_bytes`. */
int radix_sort(radix_job *job, void *cuda_stream);

#ifdef __cplusplus
}
#endif
