/* Reductions, running totals, normalisation and pooling. */
#include <inttypes.h>
#include <math.h>

#include "rules/checks.h"

/* Leaves the axes as a mask. */
static ad_status settle_axes(op_node *node, ad_error *err) {
    reduction_params *params = &node->params.reduction;
    const int rank = node->in[0]->rank, count = params->axes.rank;
    if (count < -1 || count > AD_MAX_RANK)
        return fail(err, AD_INVALID_ARGUMENT, "%d is not a number of axes.", count);
    params->mask = count == -1 ? AXIS_BIT(rank) - 1 : 0;
    for (int i = 0; i < count; i++) {
        int axis;
        TRY(axis_resolve(params->axes.dim[i], rank, &axis, err));
        if (params->mask & AXIS_BIT(axis))
            return fail(err, AD_INVALID_ARGUMENT, "axis %d is listed twice.", axis);
        params->mask |= AXIS_BIT(axis);
    }
    return AD_OK;
}

static ad_status total_dtype(const op_node *node, ad_dtype *dtype, ad_error *err) {
    const ad_dtype x = node->in[0]->dtype, wanted = node->params.reduction.options.dtype;
    const dtype_kind kind = dtype_kind_of(x);
    *dtype = wanted                  ? wanted
             : kind >= KIND_FLOAT    ? x
             : kind == KIND_UNSIGNED ? AD_UINT64
                                     : AD_INT64;
    TRY(check_dtype(*dtype, err));
    return dtype_check_cast(x, *dtype, err);
}

static ad_dtype mean_dtype(ad_dtype x) {
    return dtype_kind_of(x) >= KIND_FLOAT ? x : AD_FLOAT64;
}

static ad_status reduced_dtype(const op_node *node, ad_dtype *dtype, ad_error *err) {
    const ad_dtype x = node->in[0]->dtype;
    switch (node->code) {
    case OP_SUM:
    case OP_PROD: return total_dtype(node, dtype, err);
    case OP_MIN:
    case OP_MAX: *dtype = x; break;
    case OP_MEAN: *dtype = mean_dtype(x); break;
    case OP_VAR:
    case OP_STD: *dtype = dtype_real_part(mean_dtype(x)); break;
    case OP_ANY:
    case OP_ALL: *dtype = AD_BOOL; break;
    default: *dtype = AD_INT64;
    }
    if (!node->params.reduction.options.dtype) return AD_OK;
    return fail_hint(err, AD_INVALID_ARGUMENT, "Cast 'x' first.",
                     "only sums and products take a dtype.");
}

ad_status check_reduce(op_node *node, ad_error *err) {
    const reduction_params *params = &node->params.reduction;
    const array_desc *x = node->in[0];
    ad_dtype dtype;
    TRY(settle_axes(node, err));
    TRY(reduced_dtype(node, &dtype, err));
    if (!isfinite(params->options.correction))
        return fail(err, AD_INVALID_ARGUMENT, "the correction is %g, and must be finite.",
                    params->options.correction);

    const bool needs_elements = node->code >= OP_MIN && node->code <= OP_ARGMAX;
    int64_t dim[AD_MAX_RANK];
    int rank = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        const bool reduced = params->mask & AXIS_BIT(axis);
        if (reduced && needs_elements && x->dim[axis] == 0)
            return fail_input(node, 0, err, AD_SHAPE_MISMATCH,
                              "axis %d of shape %s is empty, so it has no %s element.", axis,
                              desc_shape_text(x).text,
                              node->code == OP_MIN || node->code == OP_ARGMIN ? "least"
                                                                              : "greatest");
        if (!reduced || params->options.keepdims) dim[rank++] = reduced ? 1 : x->dim[axis];
    }
    return add_output(node, dtype, rank, dim, AD_ROW_MAJOR, err);
}

ad_status check_cumulative(op_node *node, ad_error *err) {
    const reduction_params *params = &node->params.reduction;
    if (params->axes.rank != 1) return fail(err, AD_INVALID_ARGUMENT, "it takes exactly one axis.");
    ad_dtype dtype;
    TRY(settle_axes(node, err));
    TRY(total_dtype(node, &dtype, err));
    ad_shape shape = desc_shape(node->in[0]);
    shape.dim[__builtin_ctz(params->mask)] += params->options.include_initial;
    return add_output(node, dtype, shape.rank, shape.dim, AD_ROW_MAJOR, err);
}

ad_status check_normalize(op_node *node, ad_error *err) {
    const array_desc *x = node->in[0];
    const double epsilon = node->params.reduction.epsilon;
    TRY(settle_axes(node, err));
    if (!isfinite(epsilon) || epsilon < 0)
        return fail(err, AD_INVALID_ARGUMENT, "epsilon is %g, and must be finite and not negative.",
                    epsilon);
    if (dtype_kind_of(x->dtype) == KIND_FLOAT)
        return add_output(node, x->dtype, x->rank, x->dim, AD_ROW_MAJOR, err);

    error_set(err, AD_DTYPE_MISMATCH, "'x' is %s, and must be a real float.",
              ad_dtype_name(x->dtype));
    blame_input(node, 0, err);
    if (dtype_kind_of(x->dtype) != KIND_COMPLEX) {
        err->expected.dtype = dtype_promote(x->dtype, AD_FLOAT32);
        error_hint(err, AD_FIX_CAST, "Cast 'x' to %s.", ad_dtype_name(err->expected.dtype));
    }
    return AD_DTYPE_MISMATCH;
}

static ad_status settle_window(ad_pool_options *options, int spatial, ad_error *err) {
    TRY(check_spatial(&options->window[spatial], 0, "window", err));
    if (options->window[spatial] == 0)
        return fail_hint(err, AD_INVALID_ARGUMENT, "Give it one length for each spatial axis.",
                         "the window has no length along axis %d.", spatial + 2);
    TRY(check_spatial(&options->stride[spatial], options->window[spatial], "stride", err));
    TRY(check_spatial(&options->dilation[spatial], 1, "dilation", err));
    TRY(check_spatial(&options->pad_low[spatial], 0, "padding", err));
    return check_spatial(&options->pad_high[spatial], 0, "padding", err);
}

static ad_status pooled_length(op_node *node, int axis, int64_t *padded, int64_t *length,
                               ad_error *err) {
    ad_pool_options *options = &node->params.pooling;
    const int spatial = axis - 2;
    TRY(settle_window(options, spatial, err));
    const int64_t low = options->pad_low[spatial], high = options->pad_high[spatial];
    const int64_t reach = (options->window[spatial] - 1) * options->dilation[spatial] + 1;
    if (low >= reach || high >= reach)
        return fail(err, AD_INVALID_ARGUMENT,
                    "along axis %d, padding of %" PRId64 " would hold a whole window of %" PRId64
                    ".",
                    axis, low > high ? low : high, reach);
    if (node->in[0]->dim[axis] == 0)
        return fail_input(node, 0, err, AD_SHAPE_MISMATCH, "spatial axis %d of 'x' is empty.",
                          axis);
    *padded = node->in[0]->dim[axis] + low + high;
    if (reach > *padded) {
        error_set(err, AD_SHAPE_MISMATCH,
                  "along axis %d, a window that spans %" PRId64
                  " is longer than the padded input's %" PRId64 ".",
                  axis, reach, *padded);
        blame_input(node, 0, err);
        error_hint(err, AD_FIX_NONE, "Add padding or use a smaller window.");
        return AD_SHAPE_MISMATCH;
    }
    *length = (*padded - reach) / options->stride[spatial] + 1;
    return AD_OK;
}

ad_status check_pool(op_node *node, ad_error *err) {
    const array_desc *x = node->in[0];
    TRY(check_images(node, err));
    ad_shape padded = desc_shape(x), windows = padded; /* the result's axes, then the window's */
    for (int axis = 2; axis < x->rank; axis++) {
        TRY(pooled_length(node, axis, &padded.dim[axis], &windows.dim[axis], err));
        windows.dim[windows.rank++] = node->params.pooling.window[axis - 2];
    }
    TRY(shape_check(padded.rank, padded.dim, err));
    TRY(shape_check(windows.rank, windows.dim, err));
    return add_output(node, node->code == OP_MAX_POOL ? x->dtype : mean_dtype(x->dtype), x->rank,
                      windows.dim, AD_ROW_MAJOR, err);
}
