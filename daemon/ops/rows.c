#include "ops/rows.h"

#include <assert.h>

/* Of the 1 MiB in the bound, a primitive may take half, and rounding sizes up takes a little. */
#define SPARE_BYTES ((size_t)448 << 10)

tensor rows_along(const tensor *t, int axis) {
    tensor rows = *t;
    desc_move_axis(&rows.desc, axis, rows.desc.rank - 1);
    return rows;
}

int64_t row_length(const tensor *t) {
    return t->desc.dim[t->desc.rank - 1];
}

int64_t row_count(const tensor *t) {
    int64_t count = 1;
    for (int axis = 0; axis < t->desc.rank - 1; axis++)
        count *= t->desc.dim[axis];
    return count;
}

tensor rows_narrow(const tensor *t, int64_t start, int64_t count, int64_t step) {
    tensor part = *t;
    desc_narrow(&part.desc, part.desc.rank - 1, start, count, step);
    return part;
}

ad_status rows_temporary(job *j, const tensor *like, ad_dtype dtype, int64_t length, tensor *out) {
    ad_shape shape = desc_shape(&like->desc);
    shape.dim[shape.rank - 1] = length;
    return job_temporary(j, dtype, shape.rank, shape.dim, out);
}

static bool as_matrix(const tensor *t, array_desc *matrix) {
    const int64_t dim[] = {row_count(t), row_length(t)};
    *matrix = t->desc;
    return desc_reshape(matrix, 2, dim) < 0 && (dim[1] == 1 || matrix->stride[1] == 1);
}

bool rows_are_ready(const tensor *t) {
    array_desc matrix;
    return as_matrix(t, &matrix);
}

ad_status rows_prepare(job *j, tensor *t) {
    return rows_are_ready(t) ? AD_OK : lower_pack(j, t, t->desc.dtype, t);
}

row_set rows_of(const tensor *t) {
    array_desc matrix;
    const bool ready = as_matrix(t, &matrix);
    assert(ready);
    return (row_set){.data = tensor_data(t),
                     .dtype = matrix.dtype,
                     .count = matrix.dim[0],
                     .length = matrix.dim[1],
                     .stride = matrix.dim[0] > 1 ? matrix.stride[0] : matrix.dim[1]};
}

size_t scratch_budget(const op_node *node) {
    size_t bytes = 0;
    for (int i = 0; i < node->input_count; i++)
        bytes += desc_bytes(node->in[i]);
    for (int i = 0; i < node->output_count; i++)
        bytes += desc_bytes(&node->out[i]);
    return 2 * bytes + SPARE_BYTES;
}

/* Cutting the outermost axis keeps dense tensors dense. Each call uses up an axis or halves it. */
ad_status rows_in_batches(job *j, const batch_work *work, const row_batch *batch) {
    const size_t needed = work->scratch(work->context, batch);
    if (needed <= work->budget || row_count(&batch->in[0]) == 1) {
        const int mark = job_mark(j);
        TRY(work->run(j, work->context, batch));
        job_rewind(j, mark);
        return AD_OK;
    }

    int axis = 0;
    while (batch->in[0].desc.dim[axis] == 1)
        axis++;
    const int64_t length = batch->in[0].desc.dim[axis];
    const int64_t parts = (int64_t)(needed / work->budget) + 1;
    const int64_t step = (length + parts - 1) / parts;
    for (int64_t start = 0; start < length; start += step) {
        const int64_t count = length - start < step ? length - start : step;
        row_batch part = *batch;
        for (int i = 0; i < part.in_count; i++)
            desc_narrow(&part.in[i].desc, axis, start, count, 1);
        for (int i = 0; i < part.out_count; i++)
            desc_narrow(&part.out[i].desc, axis, start, count, 1);
        TRY(rows_in_batches(j, work, &part));
    }
    return AD_OK;
}
