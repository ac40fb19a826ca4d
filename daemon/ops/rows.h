/* What the ordering ops share: seeing tensors as rows along their last axis, and working through
 * the rows in batches that keep scratch memory within its bound. */
#pragma once

#include "ops/lower.h"

/* The same tensor with `axis` moved last. */
tensor rows_along(const tensor *t, int axis);

int64_t row_length(const tensor *t);
int64_t row_count(const tensor *t);

/* `count` elements of each row: start, start + step, ... */
tensor rows_narrow(const tensor *t, int64_t start, int64_t count, int64_t step);

/* A temporary with as many rows as `like`, each of `length`. */
ad_status rows_temporary(job *j, const tensor *like, ad_dtype dtype, int64_t length, tensor *out);

/* Whether each row is contiguous and they are evenly spaced, as a row_set needs. */
bool rows_are_ready(const tensor *t);

/* Packs *t in place unless its rows are ready. */
ad_status rows_prepare(job *j, tensor *t);

/* The rows must be ready. */
row_set rows_of(const tensor *t);

/* The temporary memory that an op may hold, less the fixed allowance of a primitive. */
size_t scratch_budget(const op_node *node);

/* Some rows of an op. The tensors differ at most in dtype, strides and the length of a row. */
typedef struct row_batch {
    int in_count, out_count;
    tensor in[MAX_SORT_OPERANDS], out[MAX_SORT_OPERANDS];
} row_batch;

typedef struct batch_work {
    size_t budget;
    size_t (*scratch)(const void *context, const row_batch *batch);
    ad_status (*run)(job *j, const void *context, const row_batch *batch);
    const void *context;
} batch_work;

/* Runs `work` on parts of `batch` that each fit the budget or else are a single row. */
ad_status rows_in_batches(job *j, const batch_work *work, const row_batch *batch);
