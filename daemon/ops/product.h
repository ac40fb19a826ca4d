/* What matmul and conv share. */
#pragma once

#include "ops/lower.h"

/* How many of `count` items, each of `multiply_adds`, one launch should take. Slices are even, a
 * few milliseconds long on a GPU, and depend on the problem alone. Other clients' work, and
 * cancellation, come between them. */
static inline int64_t slice_length(int64_t count, int64_t multiply_adds, ad_dtype dtype) {
    const int64_t budget = INT64_C(1) << (ad_dtype_size(dtype) == 2 ? 39 : 36);
    const int64_t most = budget > multiply_adds ? budget / multiply_adds : 1;
    const int64_t slices = (count + most - 1) / most;
    return (count + slices - 1) / slices;
}

/* A product does about this many multiply-adds in the time that a map takes for one element. */
#define MULTIPLY_ADDS_PER_ELEMENT 64
