/* The public face of reductions, running totals, normalisation and pooling. */
#include "client.h"

_Static_assert(OP_COUNT_NONZERO - OP_SUM == AD_COUNT_NONZERO, "ad_reduction follows op_code");

static ad_array *over(op_code code, const ad_array *x, ad_axes axes,
                      const ad_reduce_options *options, double epsilon) {
    op_params params = {.reduction = {.axes = axes, .epsilon = epsilon}};
    if (options) params.reduction.options = *options;
    return submit_one(NULL, code, &params, 1, &x);
}

ad_array *ad_reduce(ad_reduction reduction, const ad_array *x, ad_axes axes,
                    const ad_reduce_options *options) {
    if (!x || (unsigned)reduction <= AD_COUNT_NONZERO)
        return over(x ? (op_code)(OP_SUM + reduction) : OP_SUM, x, axes, options, 0);
    ad_error err;
    report(fail(&err, AD_INVALID_ARGUMENT, "%d is not a valid reduction.", (int)reduction),
           "reduce", &err);
    return NULL;
}

ad_array *ad_cumulative_sum(const ad_array *x, int axis, const ad_reduce_options *options) {
    return over(OP_CUMULATIVE_SUM, x, AD_AXES(axis), options, 0);
}

ad_array *ad_cumulative_prod(const ad_array *x, int axis, const ad_reduce_options *options) {
    return over(OP_CUMULATIVE_PROD, x, AD_AXES(axis), options, 0);
}

ad_array *ad_softmax(const ad_array *x, ad_axes axes) {
    return over(OP_SOFTMAX, x, axes, NULL, 0);
}

ad_array *ad_log_softmax(const ad_array *x, ad_axes axes) {
    return over(OP_LOG_SOFTMAX, x, axes, NULL, 0);
}

ad_array *ad_layer_norm(const ad_array *x, ad_axes axes, double epsilon) {
    return over(OP_LAYER_NORM, x, axes, NULL, epsilon);
}

ad_array *ad_l2_normalize(const ad_array *x, ad_axes axes, double epsilon) {
    return over(OP_L2_NORMALIZE, x, axes, NULL, epsilon);
}

static ad_array *pool(op_code code, const ad_array *x, const ad_pool_options *options) {
    const op_params params = {.pooling = options ? *options : (ad_pool_options){.window = {0}}};
    return submit_one(NULL, code, &params, 1, &x);
}

ad_array *ad_max_pool(const ad_array *x, const ad_pool_options *options) {
    return pool(OP_MAX_POOL, x, options);
}

ad_array *ad_avg_pool(const ad_array *x, const ad_pool_options *options) {
    return pool(OP_AVG_POOL, x, options);
}
