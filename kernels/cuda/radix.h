/* CUB's device-wide radix sort, behind a C interface. Both sorts are stable, queue their work on a
 * cudaStream_t without waiting, and return a cudaError_t. With `temp` NULL they queue nothing and
 * set `temp_bytes`. */
#pragma once

#include "arrayd.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Sorts unsigned keys upwards, and positions along with them if there are any. Each pair of buffers
 * starts with the input first and ends, perhaps exchanged, with the result first. */
typedef struct radix_key_sort {
    size_t key_bytes;
    uint32_t length;
    void *keys[2];
    uint32_t *positions[2];
    void *temp;
    size_t temp_bytes;
} radix_key_sort;

int radix_sort_keys(radix_key_sort *sort, void *cuda_stream);

/* Sorts integers or floats as they are, leaving `in` alone. Zeros of either sign
 * tie, but NaNs go by their bits: negative ones below every number and positive ones above. */
typedef struct radix_value_sort {
    ad_dtype dtype;
    bool descending;
    uint32_t length;
    const void *in;
    void *out;
    void *temp;
    size_t temp_bytes;
} radix_value_sort;

int radix_sort_values(radix_value_sort *sort, void *cuda_stream);

#ifdef __cplusplus
}
#endif
