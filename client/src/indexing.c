/* The public face of the ops that select by indices or masks, and of those that count. */
#include "client.h"

#define MAX_INPUTS (2 + AD_MAX_RANK)

static ad_array *select_one(op_code code, indexing_params indexing, int count,
                            const ad_array *const *inputs) {
    return submit_one(NULL, code, &(op_params){.indexing = indexing}, count, inputs);
}

static ad_status write_selection(op_code code, int axis, int count, const ad_array *const *inputs) {
    op_node node; /* large, so only the parts in use are set */
    node.code = code;
    node.params.indexing = (indexing_params){axis};
    return submit(NULL, &node, count, inputs, 0, NULL);
}

static ad_status list_indices(op_code code, int count, ad_array *const *indices,
                              const ad_array **list) {
    const char *name = op_lookup(code)->name;
    ad_error err;
    if (count < 1 || count > AD_MAX_RANK)
        return report(fail(&err, AD_INVALID_ARGUMENT, "it takes 1 to %d index arrays, not %d.",
                           AD_MAX_RANK, count),
                      name, &err);
    if (!indices) return report_null(name);
    for (int i = 0; i < count; i++)
        list[i] = indices[i];
    return AD_OK;
}

ad_array *ad_gather(const ad_array *x, int axis, int count, ad_array *const *indices) {
    const ad_array *inputs[MAX_INPUTS] = {x};
    if (list_indices(OP_GATHER, count, indices, inputs + 1) != AD_OK) return NULL;
    return select_one(OP_GATHER, (indexing_params){axis}, 1 + count, inputs);
}

ad_array *ad_take(const ad_array *x, const ad_array *indices, int axis) {
    return select_one(OP_GATHER, (indexing_params){axis}, 2, (const ad_array *[]){x, indices});
}

ad_array *ad_take_along_axis(const ad_array *x, const ad_array *indices, int axis) {
    return select_one(OP_TAKE_ALONG_AXIS, (indexing_params){axis}, 2,
                      (const ad_array *[]){x, indices});
}

static ad_status scatter(op_code code, ad_array *target, int axis, int count,
                         ad_array *const *indices, const ad_array *value) {
    const ad_array *inputs[MAX_INPUTS] = {target, value};
    TRY(list_indices(code, count, indices, inputs + 2));
    return write_selection(code, axis, 2 + count, inputs);
}

ad_status ad_scatter(ad_array *target, int axis, int count, ad_array *const *indices,
                     const ad_array *value) {
    return scatter(OP_SCATTER, target, axis, count, indices, value);
}

ad_status ad_scatter_add(ad_array *target, int axis, int count, ad_array *const *indices,
                         const ad_array *value) {
    return scatter(OP_SCATTER_ADD, target, axis, count, indices, value);
}

ad_array *ad_gather_masked(const ad_array *x, int axis, const ad_array *mask) {
    return select_one(OP_GATHER_MASKED, (indexing_params){axis}, 2, (const ad_array *[]){x, mask});
}

ad_status ad_scatter_masked(ad_array *target, int axis, const ad_array *mask,
                            const ad_array *value) {
    return write_selection(OP_SCATTER_MASKED, axis, 3, (const ad_array *[]){target, value, mask});
}

ad_array *ad_nonzero(const ad_array *x) {
    return select_one(OP_NONZERO, (indexing_params){0}, 1, &x);
}

ad_status ad_unique(const ad_array *x, ad_array **values, ad_array **indices, ad_array **inverse,
                    ad_array **counts) {
    op_node node;
    node.code = OP_UNIQUE;
    node.params.indexing = (indexing_params){.with_indices = indices != NULL,
                                             .with_inverse = inverse != NULL,
                                             .with_counts = counts != NULL};
    ad_array **wanted[4] = {values}, *results[4];
    int count = 1;
    if (indices) wanted[count++] = indices;
    if (inverse) wanted[count++] = inverse;
    if (counts) wanted[count++] = counts;
    const ad_status status = submit(NULL, &node, 1, &x, count, results);
    for (int i = 0; i < count; i++) {
        if (wanted[i])
            *wanted[i] = results[i];
        else
            ad_release(results[i]);
    }
    return status;
}

ad_array *ad_bincount(const ad_array *x, int64_t min_length) {
    return select_one(OP_BINCOUNT, (indexing_params){.bins = min_length}, 1, &x);
}

ad_array *ad_bincount_weighted(const ad_array *x, const ad_array *weights, int64_t min_length) {
    return select_one(OP_BINCOUNT, (indexing_params){.bins = min_length}, 2,
                      (const ad_array *[]){x, weights});
}

ad_array *ad_histogram(const ad_array *x, int64_t bins, double low, double high) {
    return select_one(OP_HISTOGRAM, (indexing_params){.bins = bins, .low = low, .high = high}, 1,
                      &x);
}
