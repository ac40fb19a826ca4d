/* pad: the input is copied into the middle of the result, whose borders are then filled from the
 * result itself, an axis at a time. No copy reads an element that it writes. */
#include <sys/param.h>

#include "ops/lower.h"

/* A view whose first `filled` elements along `axis` have their values. */
typedef struct border {
    tensor whole;
    int axis;
    int64_t filled;
} border;

static tensor part_of(const border *b, int64_t first, int64_t count, int64_t step) {
    tensor part = b->whole;
    desc_narrow(&part.desc, b->axis, first, count, step);
    return part;
}

static int64_t unfilled(const border *b) {
    return b->whole.desc.dim[b->axis] - b->filled;
}

/* Appends up to `most` elements: from, from + step, ... */
static ad_status append(job *j, border *b, int64_t from, int64_t step, int64_t most) {
    const int64_t count = MIN(most, unfilled(b));
    const tensor target = part_of(b, b->filled, count, 1), source = part_of(b, from, count, step);
    b->filled += count;
    j->work = desc_size(&target.desc);
    return lower_copy(j, &target, &source);
}

static ad_status fill_border(job *j, const shaping_params *params, border b) {
    if (params->pad_mode == AD_PAD_CONSTANT) {
        const tensor rest = part_of(&b, b.filled, unfilled(&b), 1);
        j->work = desc_size(&rest.desc);
        return lower_fill(j, &rest, params->value);
    }
    int64_t period = b.filled;
    if (params->pad_mode == AD_PAD_EDGE || period == 1)
        return append(j, &b, b.filled - 1, 0, INT64_MAX);
    if (params->pad_mode == AD_PAD_REFLECT) {
        period = 2 * (b.filled - 1);
        TRY(append(j, &b, b.filled - 2, -1, b.filled - 1));
    }
    while (unfilled(&b) > 0) /* each turn doubles the periods */
        TRY(append(j, &b, b.filled % period, 1, b.filled - b.filled % period));
    return AD_OK;
}

ad_status lower_pad(job *j, const op_node *node, const tensor *in, const tensor *out) {
    const shaping_params *params = &node->params.shaping;
    const int64_t *low = params->lengths.dim, *high = params->high.dim;
    if (desc_size(&in->desc) == 0) return lower_fill(j, out, params->value);

    tensor done = *out;
    for (int axis = 0; axis < in->desc.rank; axis++)
        desc_narrow(&done.desc, axis, low[axis], in->desc.dim[axis], 1);
    TRY(lower_copy(j, &done, in));

    /* From the last axis on, so that the borders of the others are whole rows. */
    for (int axis = in->desc.rank - 1; axis >= 0; axis--) {
        const int64_t length = in->desc.dim[axis];
        border after = {done, axis, length}, before = after;
        desc_narrow(&after.whole.desc, axis, 0, length + high[axis], 1);
        desc_narrow(&before.whole.desc, axis, length - 1, length + low[axis], -1);
        TRY(fill_border(j, params, after));
        TRY(fill_border(j, params, before));
        desc_narrow(&done.desc, axis, -low[axis], out->desc.dim[axis], 1);
    }
    return AD_OK;
}
