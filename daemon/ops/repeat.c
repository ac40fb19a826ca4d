/* repeat and tile are copies of a broadcast. repeat_each is a gather. */
#include <math.h>

#include "ops/fold.h"
#include "ops/pick.h"

/* The input in the order of the result, with an axis of stride 0 for each repetition. That can take
 * twice as many axes as an array has. */
typedef struct stretched {
    int rank;
    int64_t dim[2 * AD_MAX_RANK], stride[2 * AD_MAX_RANK];
} stretched;

static void add_axis(stretched *s, int64_t length, int64_t stride) {
    if (length == 1) return;
    s->dim[s->rank] = length;
    s->stride[s->rank++] = stride;
}

/* Axes beyond what one copy can take are looped over. Each copy then has at least 2^16 elements. */
static ad_status copy_stretched(job *j, const stretched *s, const tensor *in, const tensor *out) {
    const int looped = s->rank > AD_MAX_RANK ? s->rank - AD_MAX_RANK : 0;
    tensor target = *out;
    desc_dense(&target.desc, out->desc.dtype, out->desc.placement, s->rank - looped,
               s->dim + looped, AD_ROW_MAJOR);
    tensor source = {target.desc, in->base};
    for (int axis = looped; axis < s->rank; axis++)
        source.desc.stride[axis - looped] = s->stride[axis];

    j->work = desc_size(&target.desc);
    const int64_t copies = desc_size(&out->desc) / j->work;
    for (int64_t copy = 0; copy < copies; copy++) {
        target.desc.offset = out->desc.offset + copy * j->work;
        source.desc.offset = in->desc.offset;
        for (int64_t axis = looped - 1, rest = copy; axis >= 0; rest /= s->dim[axis--])
            source.desc.offset += rest % s->dim[axis] * s->stride[axis];
        TRY(lower_copy(j, &target, &source));
    }
    return AD_OK;
}

ad_status lower_repeated(job *j, const tensor *out, const tensor *in) {
    stretched s = {0};
    for (int axis = 0; axis < in->desc.rank; axis++) {
        add_axis(&s, in->desc.dim[axis], in->desc.stride[axis]);
        add_axis(&s, out->desc.dim[axis] / in->desc.dim[axis], 0);
    }
    return copy_stretched(j, &s, in, out);
}

ad_status lower_repeat(job *j, const op_node *node, const tensor *in, const tensor *out) {
    (void)node;
    return lower_repeated(j, out, in);
}

ad_status lower_tile(job *j, const op_node *node, const tensor *in, const tensor *out) {
    stretched s = {0};
    for (int axis = 0, own = in->desc.rank - out->desc.rank; axis < out->desc.rank; axis++, own++) {
        add_axis(&s, node->params.shaping.lengths.dim[axis], 0);
        if (own >= 0) add_axis(&s, in->desc.dim[own], in->desc.stride[own]);
    }
    return copy_stretched(j, &s, in, out);
}

/* The running sums of rank-1 counts, and the last of them. In float64 they cannot wrap, are exact
 * for any result within the limits, and can carry a negative count to the end as a NaN. */
static ad_status add_up(job *j, const tensor *times, tensor *ends, double *total) {
    expression e;
    expr_init(&e);
    const int count = expr_cast(&e, expr_input(&e, 0, times->desc.dtype), AD_FLOAT64);
    const int negative = expr_binary(&e, AD_LESS, count, expr_constant(&e, ad_int(0), AD_FLOAT64));
    expr_finish(&e, expr_where(&e, negative, expr_constant(&e, ad_float(NAN), AD_FLOAT64), count));
    TRY(job_temporary(j, AD_FLOAT64, 1, times->desc.dim, ends));
    TRY(lower_scan(j, &(fold){FOLD_SUM, AXIS_BIT(0), &e, 1, times}, ends));

    tensor last = *ends;
    desc_narrow(&last.desc, 0, last.desc.dim[0] - 1, 1, 1);
    return job_download(j, &last, total);
}

/* Result i comes from the element whose number is how many elements' repeats have ended by i. */
static ad_status repeat_up_to(job *j, const tensor *ends, int axis, const tensor *in,
                              const tensor *out) {
    tensor places, ones, endings, picks;
    TRY(job_temporary(j, AD_INT64, 1, ends->desc.dim, &places));
    TRY(lower_copy(j, &places, ends));
    TRY(lower_ones(j, AD_INT64, desc_shape(&ends->desc), &ones));

    TRY(job_temporary(j, AD_INT64, 1, &out->desc.dim[axis], &endings));
    TRY(lower_fill(j, &endings, ad_int(0)));
    TRY(lower_put_list(j, &endings, 0, &places, &ones, SCATTER_ADD));
    TRY(job_temporary(j, AD_INT64, 1, endings.desc.dim, &picks));
    TRY(lower_scan(j, &(fold){FOLD_SUM, AXIS_BIT(0), NULL, 1, &endings}, &picks));
    return lower_pick_list(j, out, in, axis, &picks);
}

ad_status lower_repeat_each(job *j, const op_node *node, const tensor *in, const tensor *out) {
    (void)out;
    const int axis = node->params.shaping.axis;
    ad_shape shape = desc_shape(&in[0].desc);
    tensor times = in[1], ends = {0}, result;
    if (times.desc.rank == 0) desc_insert_axis(&times.desc, 0);
    const bool is_even = times.desc.dim[0] == 1;

    double total = 0;
    if (times.desc.dim[0] > 0) TRY(add_up(j, &times, &ends, &total));
    if (is_even) total *= (double)shape.dim[axis];
    if (isnan(total)) {
        error_set(j->err, AD_INVALID_ARGUMENT, "'times' holds a negative count.");
        error_blame(j->err, 1, "times");
        return AD_INVALID_ARGUMENT;
    }
    if (total > (double)MAX_ELEMENTS)
        return fail(j->err, AD_LIMIT_EXCEEDED,
                    "%.0f repeats in all are past the limit of 2^40 elements.", total);

    shape.dim[axis] = (int64_t)total;
    TRY(job_output(j, 0, shape.rank, shape.dim, &result));
    j->work = desc_size(&result.desc);
    if (j->work == 0) return AD_OK;
    return is_even ? lower_repeated(j, &result, in) : repeat_up_to(j, &ends, axis, in, &result);
}
