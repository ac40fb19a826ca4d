/* One matrix product on the calling thread, which must hold a pool slot. */
#pragma once

#include "arrayd.h"

/* Element (i, j) is at i * row + j * col, and one of the two strides is 1. */
typedef struct matrix {
    const void *data;
    int64_t row, col;
} matrix;

/* c = a b, or c += a b. Lengths fit in an int, as does the stride of any axis longer than 1. */
typedef struct product {
    int64_t m, n, k;
    matrix a, b;
    void *c; /* row-major */
    int64_t c_row;
    bool accumulate;

    /* A wide multiplier needs one of these. */
    void *packing;             /* PACKING_BYTES, aligned to a cache line */
    const void *const *b_rows; /* in place of b, which suits rows that are in L2 already */
} product;

typedef void multiplier(const product *p);

/* The best for one of the back end's gemm_dtypes and about this shape. It takes any shape. */
multiplier *multiplier_for(ad_dtype dtype, int64_t m, int64_t n, int64_t k);

#define PACKING_BYTES (512 << 10)

/* For an `a` whose `col` is 1. NULL if there is none for this dtype and processor. */
multiplier *wide_multiplier(ad_dtype dtype);

/* The same, but NULL too unless it is the faster at about this shape. */
multiplier *wide_multiplier_for(ad_dtype dtype, int64_t m, int64_t n, int64_t k);
