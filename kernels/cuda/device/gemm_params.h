#pragma once

#include "common/scalar.h"

#define GEMM_THREADS 256
#define GEMM_TILE 64 /* rows and columns of c for one block */

/* Element (outer, k) of a, or (k, outer) of b. Strides are in elements. */
typedef struct gemm_factor {
    const void *data;
    i64 outer_length, outer_stride, k_stride, batch_stride;
} gemm_factor;

typedef struct gemm_params {
    gemm_factor a, b;
    void *c;
    i64 batch, k, c_batch_stride;
} gemm_params;
