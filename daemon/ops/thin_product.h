#pragma once

#include "ops/lower.h"

/* What is wanted of a thin product: its scores, the top-k along the table's rows, or both. */
typedef struct thin_results {
    const tensor *scores;           /* or NULL */
    const tensor *values, *indices; /* or both NULL; at most SWEEP_MAX_KEEP for each query */
    bool descending;
} thin_results;

/* `in` holds the matmul's two operands, and `table_input` is its thin_table_of(). */
ad_status lower_thin_product(job *j, int table_input, const tensor *in, const thin_results *out);
