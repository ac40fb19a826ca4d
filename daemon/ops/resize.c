/* resize, an axis at a time: a gather, and for the linear modes a blend of the two neighbours. */
#include "ops/pick.h"
#include "ops/slabs.h"

/* Up to here float32 tells half-pixels apart, and PyTorch places samples with it. */
#define MAX_FLOAT32_LENGTH (1 << 23)

/* One axis, going from `from` elements to `to`. */
typedef struct scaling {
    ad_resize_mode mode;
    int axis;
    int64_t from, to;
    ad_dtype real; /* in which samples are placed */
} scaling;

/* Where result number input 0 lies in the source. */
static int position(expression *e, const scaling *s) {
    const bool corners = s->mode == AD_RESIZE_LINEAR_CORNERS;
    const double scale =
        s->to > corners ? (double)(s->from - corners) / (double)(s->to - corners) : 0;
    const int index = expr_cast(e, expr_input(e, 0, AD_INT64), s->real);
    if (s->mode != AD_RESIZE_LINEAR) return with_number(e, AD_MULTIPLY, index, scale);
    const int centre = with_number(e, AD_MULTIPLY, with_number(e, AD_ADD, index, 0.5), scale);
    return with_number(e, AD_MAXIMUM, with_number(e, AD_SUBTRACT, centre, 0.5), 0);
}

/* A temporary of `shape`, but of length 1 wherever none of the counters moves. */
static ad_status tabulate(job *j, const expression *e, const array_desc *shape, int axis_count,
                          const int *axes, tensor *table) {
    int64_t dim[AD_MAX_RANK];
    for (int axis = 0; axis < shape->rank; axis++)
        dim[axis] = 1;
    for (int i = 0; i < axis_count; i++)
        dim[axes[i]] = shape->dim[axes[i]];
    TRY(job_temporary(j, expr_dtype(e), shape->rank, dim, table));
    tensor counters[2];
    for (int i = 0; i < axis_count; i++)
        counters[i] = counter_along(&table->desc, axes[i]);
    return lower_map(j, e, table, axis_count, counters);
}

/* picks[k] is the k-th element from each position on, or else the last. */
static ad_status tabulate_picks(job *j, const scaling *s, const array_desc *samples,
                                tensor *picks) {
    expression e;
    expr_init(&e);
    const int first = expr_cast(&e, position(&e, s), AD_INT64);
    const int pick = expr_binary(&e, AD_ADD, first, expr_input(&e, 1, AD_INT64));
    expr_finish(&e, with_number(&e, AD_MINIMUM, pick, (double)(s->from - 1)));
    return tabulate(j, &e, samples, 2, (const int[]){1 + s->axis, 0}, picks);
}

/* The share of the second sample in each result. */
static ad_status tabulate_weights(job *j, const scaling *s, ad_dtype working, const array_desc *out,
                                  tensor *weights) {
    expression e;
    expr_init(&e);
    const int place = position(&e, s);
    const int fraction = expr_binary(&e, AD_SUBTRACT, place, expr_unary(&e, AD_FLOOR, place));
    expr_finish(&e, expr_cast(&e, fraction, working));
    return tabulate(j, &e, out, 1, &s->axis, weights);
}

static ad_status sample(job *j, const scaling *s, const tensor *in, const tensor *picks,
                        const tensor *samples) {
    tensor source = *in;
    desc_insert_axis(&source.desc, 0);
    return lower_pick(j, samples, &source, 1 + s->axis, picks);
}

static ad_status blend_samples(job *j, const tensor *samples, const tensor *weights,
                               const tensor *out) {
    const ad_dtype working = weights->desc.dtype;
    tensor in[] = {*samples, *samples, *weights};
    desc_narrow(&in[0].desc, 0, 0, 1, 1);
    desc_narrow(&in[1].desc, 0, 1, 1, 1);

    expression e;
    expr_init(&e);
    const int low = expr_input(&e, 0, samples->desc.dtype);
    const int high = expr_input(&e, 1, samples->desc.dtype), weight = expr_input(&e, 2, working);
    const int rest = expr_binary(&e, AD_SUBTRACT, expr_constant(&e, ad_int(1), working), weight);
    const int of_low = expr_binary(&e, AD_MULTIPLY, rest, low);
    int value = expr_binary(&e, AD_ADD, of_low, expr_binary(&e, AD_MULTIPLY, weight, high));
    if (dtype_is_integer(out->desc.dtype))
        value = expr_unary(&e, AD_FLOOR, with_number(&e, AD_ADD, value, 0.5));
    expr_finish(&e, expr_cast(&e, value, out->desc.dtype));
    return lower_map(j, &e, out, 3, in);
}

static bool blend_takes(const tensor *t, const tensor *weights) {
    return t->desc.dtype == weights->desc.dtype && desc_is_dense(&t->desc);
}

static ad_status blend_directly(job *j, const scaling *s, const tensor *in, const tensor *picks,
                                const tensor *weights, const tensor *out) {
    blend_plan plan = {.dtype = out->desc.dtype,
                       .outer = 1,
                       .from = s->from,
                       .to = s->to,
                       .inner = 1,
                       .source = tensor_data(in),
                       .weights = tensor_data(weights),
                       .picks = tensor_data(picks),
                       .out = tensor_data(out)};
    for (int axis = 0; axis < out->desc.rank; axis++)
        if (axis != s->axis) *(axis < s->axis ? &plan.outer : &plan.inner) *= out->desc.dim[axis];
    return LAUNCH(j, blend, &plan);
}

static ad_status resize_axis(job *j, ad_resize_mode mode, int axis, ad_dtype working,
                             const tensor *in, const tensor *out) {
    scaling s = {mode, axis, in->desc.dim[axis], out->desc.dim[axis], working};
    if (mode == AD_RESIZE_NEAREST) s.real = AD_FLOAT32;
    if (s.from > MAX_FLOAT32_LENGTH || s.to > MAX_FLOAT32_LENGTH) s.real = AD_FLOAT64;

    tensor samples = *out, picks, weights;
    desc_insert_axis(&samples.desc, 0);
    if (mode != AD_RESIZE_NEAREST) samples.desc.dim[0] = 2;
    TRY(tabulate_picks(j, &s, &samples.desc, &picks));
    if (mode == AD_RESIZE_NEAREST) return sample(j, &s, in, &picks, &samples);

    TRY(tabulate_weights(j, &s, working, &out->desc, &weights));
    if (j->backend->ops->blend && blend_takes(in, &weights) && blend_takes(out, &weights))
        return blend_directly(j, &s, in, &picks, &weights, out);
    TRY(job_temporary(j, in->desc.dtype, samples.desc.rank, samples.desc.dim, &samples));
    TRY(sample(j, &s, in, &picks, &samples));
    return blend_samples(j, &samples, &weights, out);
}

/* The axes that change. Those that shrink go first, and the last axis, whose elements are gathered
 * singly, comes where the array is smallest. */
static int order_axes(const array_desc *in, const array_desc *out, int axes[3]) {
    int count = 0;
    for (int axis = 2; axis < in->rank; axis++)
        if (out->dim[axis] < in->dim[axis]) axes[count++] = axis;
    for (int axis = in->rank - 1; axis >= 2; axis--)
        if (out->dim[axis] > in->dim[axis]) axes[count++] = axis;
    return count;
}

/* Growing by a power of two, no rounding can move a sample, so nearest repeats each pixel. */
static bool grows_by_powers_of_two(const array_desc *in, const array_desc *out) {
    for (int axis = 2; axis < in->rank; axis++) {
        const int64_t times = out->dim[axis] / in->dim[axis];
        if (times * in->dim[axis] != out->dim[axis] || (times & (times - 1)) != 0) return false;
    }
    return true;
}

static ad_status resize_slab(job *j, const op_node *node, const tensor *in, const tensor *out) {
    const ad_resize_mode mode = node->params.shaping.resize_mode;
    const ad_dtype dtype = out->desc.dtype;
    const ad_dtype working = mode == AD_RESIZE_NEAREST ? dtype : dtype_promote(dtype, AD_FLOAT32);
    int axes[3];
    const int count = order_axes(&in->desc, &out->desc, axes);
    if (count == 0) return lower_copy(j, out, in);

    tensor now = *in;
    for (int i = 0; i < count - 1; i++) {
        tensor next = now;
        next.desc.dim[axes[i]] = out->desc.dim[axes[i]];
        TRY(job_temporary(j, working, next.desc.rank, next.desc.dim, &next));
        const int mark = job_mark(j);
        TRY(resize_axis(j, mode, axes[i], working, &now, &next));
        job_rewind(j, mark);
        now = next;
    }
    return resize_axis(j, mode, axes[count - 1], working, &now, out);
}

ad_status lower_resize(job *j, const op_node *node, const tensor *in, const tensor *out) {
    if (node->params.shaping.resize_mode == AD_RESIZE_NEAREST &&
        grows_by_powers_of_two(&in->desc, &out->desc))
        return lower_repeated(j, out, in);
    return lower_in_slabs(j, resize_slab, node, in, out, ~(AXIS_BIT(0) | AXIS_BIT(1)));
}
