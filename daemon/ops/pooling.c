/* Pooling is a reduce over a view that has an axis for each axis of the window. */
#include "ops/fold.h"

#define MIN_WINDOWS_ACROSS 4 /* in a row of the result, for reading across them to pay */

/* Copies *x into a temporary with `filler` around it. A fused x is computed on the way. */
static ad_status surround(job *j, const ad_pool_options *options, tensor *x, ad_scalar filler) {
    const tensor original = *x;
    ad_shape shape = desc_shape(&x->desc);
    for (int axis = 2; axis < shape.rank; axis++)
        shape.dim[axis] += options->pad_low[axis - 2] + options->pad_high[axis - 2];
    TRY(job_temporary(j, original.desc.dtype, shape.rank, shape.dim, x));

    tensor inside = *x;
    for (int axis = 2; axis < shape.rank; axis++) {
        const int64_t low = options->pad_low[axis - 2], length = original.desc.dim[axis];
        tensor before = inside, after = inside;
        desc_narrow(&before.desc, axis, 0, low, 1);
        desc_narrow(&after.desc, axis, low + length, options->pad_high[axis - 2], 1);
        desc_narrow(&inside.desc, axis, low, length, 1);
        TRY(lower_fill(j, &before, filler));
        TRY(lower_fill(j, &after, filler));
    }
    return lower_copy(j, &inside, &original);
}

static bool is_padded(const ad_pool_options *options, int rank) {
    for (int i = 0; i < rank - 2; i++)
        if (options->pad_low[i] || options->pad_high[i]) return true;
    return false;
}

/* Reduces each window of f.in[0], which is padded with what the fold ignores. */
static ad_status pool_windows(job *j, const ad_pool_options *options, fold f, const tensor *out) {
    const int rank = out->desc.rank, mark = job_mark(j);
    tensor x = f.in[0];
    if (x.fused || is_padded(options, rank))
        TRY(surround(j, options, &x,
                     f.op == FOLD_SUM ? ad_int(0) : fold_identity(f.op, x.desc.dtype)));

    array_desc *windows = &x.desc;
    for (int axis = 2; axis < rank; axis++) {
        const int64_t stride = windows->stride[axis], taps = options->window[axis - 2];
        f.axes |= AXIS_BIT(windows->rank);
        windows->dim[windows->rank] = taps;
        windows->stride[windows->rank++] = taps > 1 ? stride * options->dilation[axis - 2] : stride;
        windows->dim[axis] = out->desc.dim[axis];
        if (windows->dim[axis] > 1) windows->stride[axis] *= options->stride[axis - 2];
    }
    f.input_count = 1;
    f.in = &x;
    f.windows = out->desc.dim[rank - 1] >= MIN_WINDOWS_ACROSS;
    TRY(lower_reduce(j, &f, out));
    job_rewind(j, mark);
    return AD_OK;
}

ad_status lower_max_pool(job *j, const op_node *node, const tensor *in, const tensor *out) {
    return pool_windows(j, &node->params.pooling, (fold){FOLD_MAX, .in = in}, out);
}

/* How many elements of the input each window holds: the same pooling, of ones. */
static ad_status count_inside(job *j, const ad_pool_options *options, const array_desc *x,
                              const tensor *counts) {
    tensor ones;
    ad_shape image = desc_shape(x);
    image.dim[0] = image.dim[1] = 1;
    TRY(lower_ones(j, counts->desc.dtype, image, &ones));
    return pool_windows(j, options, (fold){FOLD_SUM, .in = &ones}, counts);
}

static ad_status average_inside(job *j, const ad_pool_options *options, const tensor *x,
                                ad_dtype work, const tensor *out) {
    enum { SUMS, COUNTS, PARTS };
    tensor parts[PARTS] = {*out};
    ad_shape shape = desc_shape(&out->desc);
    if (work != out->desc.dtype) TRY(job_temporary(j, work, shape.rank, shape.dim, &parts[SUMS]));
    shape.dim[0] = shape.dim[1] = 1;
    TRY(job_temporary(j, work, shape.rank, shape.dim, &parts[COUNTS]));
    TRY(pool_windows(j, options, (fold){FOLD_SUM, .in = x}, &parts[SUMS]));
    TRY(count_inside(j, options, &x->desc, &parts[COUNTS]));

    expression e;
    expr_init(&e);
    const int sum = expr_input(&e, SUMS, work), count = expr_input(&e, COUNTS, work);
    expr_finish(&e, expr_cast(&e, expr_binary(&e, AD_DIVIDE, sum, count), out->desc.dtype));
    return lower_map(j, &e, out, PARTS, parts);
}

ad_status lower_avg_pool(job *j, const op_node *node, const tensor *in, const tensor *out) {
    const ad_pool_options *options = &node->params.pooling;
    const ad_dtype work = fold_term_dtype(FOLD_SUM, out->desc.dtype);
    if (options->skip_padding && is_padded(options, out->desc.rank))
        return average_inside(j, options, in, work, out);

    int64_t taps = 1;
    for (int i = 0; i < out->desc.rank - 2; i++)
        taps *= options->window[i];
    expression divide;
    expr_init(&divide);
    const int sum = expr_input(&divide, 0, work);
    expr_finish(&divide,
                expr_binary(&divide, AD_DIVIDE, sum, expr_constant(&divide, ad_int(taps), work)));
    return pool_windows(j, options, (fold){FOLD_SUM, .in = in, .finish = &divide}, out);
}
