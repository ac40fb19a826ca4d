/* The public face of the ops that order arrays. */
#include "client.h"

static ad_array *order_one(const ad_array *x, op_code code, ordering_params ordering) {
    return submit_one(NULL, code, &(op_params){.ordering = ordering}, 1, &x);
}

ad_array *ad_sort(const ad_array *x, int axis, ad_direction direction) {
    return order_one(x, OP_SORT, (ordering_params){axis, direction, .num_keys = 1});
}

ad_array *ad_argsort(const ad_array *x, int axis, ad_direction direction) {
    return order_one(x, OP_ARGSORT, (ordering_params){axis, direction});
}

ad_array *ad_median(const ad_array *x, int axis, ad_nan_policy nans) {
    return order_one(x, OP_MEDIAN, (ordering_params){axis, .nans = nans});
}

ad_array *ad_quantile(const ad_array *x, double q, int axis, ad_nan_policy nans) {
    return order_one(x, OP_QUANTILE, (ordering_params){axis, .q = q, .nans = nans});
}

ad_array *ad_searchsorted(const ad_array *sorted, const ad_array *values, ad_side side) {
    return submit_one(NULL, OP_SEARCHSORTED, &(op_params){.ordering = {.side = side}}, 2,
                      (const ad_array *[]){sorted, values});
}

ad_status ad_topk(const ad_array *x, int64_t k, int axis, ad_direction direction, ad_array **values,
                  ad_array **indices) {
    op_node node; /* large, so only the parts in use are set */
    node.code = OP_TOPK;
    node.params.ordering = (ordering_params){axis, direction, .k = k};
    ad_array *results[2];
    const ad_status status = submit(NULL, &node, 1, &x, 2, results);
    ad_array **const wanted[2] = {values, indices};
    for (int i = 0; i < 2; i++) {
        if (wanted[i])
            *wanted[i] = results[i];
        else
            ad_release(results[i]);
    }
    return status;
}

static ad_status sort_operands(int count, ad_array *const *operands, const ad_expr *less,
                               ordering_params ordering, ad_array **sorted) {
    ad_error err;
    const ad_array *inputs[OP_MAX_INPUTS];
    TRY(report(expr_inputs(less, count, operands, inputs, &err), "sort", &err));
    op_node node;
    node.code = OP_SORT;
    node.params.ordering = ordering;
    return submit(NULL, &node, count + ordering.captures, inputs, count, sorted);
}

static ad_status with_no_results(ad_status status, int count, ad_array **sorted) {
    for (int i = 0; status != AD_OK && sorted && i < count; i++)
        sorted[i] = NULL;
    return status;
}

ad_status ad_sort_together(int count, ad_array *const *operands, int num_keys, int axis,
                           ad_direction direction, ad_array **sorted) {
    if (!operands || !sorted) return with_no_results(report_null("sort"), count, sorted);
    const ordering_params ordering = {axis, direction, num_keys};
    return with_no_results(sort_operands(count, operands, NULL, ordering, sorted), count, sorted);
}

ad_status ad_sort_by(int count, ad_array *const *operands, const ad_expr *less, int axis,
                     ad_direction direction, ad_array **sorted) {
    if (!operands || !less || !sorted) return with_no_results(report_null("sort"), count, sorted);
    const ordering_params ordering = {axis, direction, .captures = less->capture_count,
                                      .less = {less->term_count, less->terms}};
    return with_no_results(sort_operands(count, operands, less, ordering, sorted), count, sorted);
}
