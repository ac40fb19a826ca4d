/* Ops that give another description of the same storage. */
#include <inttypes.h>

#include "rules/checks.h"

static array_desc *begin_view(op_node *node) {
    node->is_view = true;
    node->output_count = 1;
    node->out[0] = *node->in[0];
    return &node->out[0];
}

static ad_status resolve_axis(op_node *node, ad_error *err) {
    return axis_resolve(node->params.axis.axis, node->in[0]->rank, &node->params.axis.axis, err);
}

static int64_t clamp_bound(int64_t bound, int64_t length, int64_t low, int64_t high) {
    if (bound < 0) bound += length;
    return bound < low ? low : bound > high ? high : bound;
}

ad_status check_slice(op_node *node, ad_error *err) {
    const axis_params *p = &node->params.axis;
    TRY(resolve_axis(node, err));
    if (p->step == 0) return fail(err, AD_INVALID_ARGUMENT, "the step is 0.");

    const int64_t length = node->in[0]->dim[p->axis];
    const int64_t step = p->step == AD_NONE ? 1 : p->step;
    const int64_t low = step > 0 ? 0 : -1, high = length + low;
    const int64_t start = p->start != AD_NONE ? clamp_bound(p->start, length, low, high)
                          : step > 0          ? low
                                              : high;
    const int64_t stop = p->stop != AD_NONE ? clamp_bound(p->stop, length, low, high)
                         : step > 0         ? high
                                            : low;
    const int64_t span = step > 0 ? stop - start : start - stop;
    const int64_t count = span > 0 ? (span - 1) / (step > 0 ? step : -step) + 1 : 0;
    desc_narrow(begin_view(node), p->axis, start, count, step);
    return AD_OK;
}

ad_status check_index(op_node *node, ad_error *err) {
    const axis_params *p = &node->params.axis;
    TRY(resolve_axis(node, err));
    const int64_t length = node->in[0]->dim[p->axis];
    if (p->start < -length || p->start >= length)
        return fail_input(node, 0, err, AD_INDEX_OUT_OF_RANGE,
                          "index %" PRId64 " is outside axis %d, "
                          "of length %" PRId64 ".",
                          p->start, p->axis, length);
    array_desc *view = begin_view(node);
    desc_narrow(view, p->axis, p->start < 0 ? p->start + length : p->start, 1, 1);
    desc_drop_axis(view, p->axis);
    return AD_OK;
}

ad_status check_flip(op_node *node, ad_error *err) {
    TRY(resolve_axis(node, err));
    desc_flip(begin_view(node), node->params.axis.axis);
    return AD_OK;
}

ad_status check_permute(op_node *node, ad_error *err) {
    const ad_shape *axes = &node->params.form.shape;
    const array_desc *x = node->in[0];
    if (axes->rank != x->rank)
        return fail_input(node, 0, err, AD_SHAPE_MISMATCH,
                          "%d axes were given for an array of rank %d.", axes->rank, x->rank);
    array_desc *view = begin_view(node);
    uint32_t seen = 0;
    for (int i = 0; i < x->rank; i++) {
        int axis;
        TRY(axis_resolve(axes->dim[i], x->rank, &axis, err));
        if (seen & 1U << axis)
            return fail(err, AD_INVALID_ARGUMENT, "axis %d is given twice.", axis);
        seen |= 1U << axis;
        view->dim[i] = x->dim[axis];
        view->stride[i] = x->stride[axis];
    }
    return AD_OK;
}

ad_status check_broadcast(op_node *node, ad_error *err) {
    const ad_shape *shape = &node->params.form.shape;
    TRY(shape_check(shape->rank, shape->dim, err));
    if (shape->rank < node->in[0]->rank)
        return fail_input(node, 0, err, AD_SHAPE_MISMATCH, "shape %s has more axes than %s.",
                          desc_shape_text(node->in[0]).text,
                          shape_text(shape->rank, shape->dim).text);
    return broadcast_input(node, 0, begin_view(node), shape, "shape", err);
}

static ad_status needs_copy(const op_node *node, const char *reason, ad_error *err) {
    error_set(err, AD_NEEDS_COPY, "%s cannot be viewed as %s, because %s.",
              ad_dtype_name(node->in[0]->dtype), ad_dtype_name(node->params.form.dtype), reason);
    blame_input(node, 0, err);
    error_hint(err, AD_FIX_COPY, "Use a row-major copy of it.");
    return AD_NEEDS_COPY;
}

/* Counts an offset or a stride in elements of another size. False if it is not a whole number. */
static bool rescale(int64_t *elements, int64_t from, int64_t to) {
    const int64_t bytes = *elements * from;
    *elements = bytes / to;
    return bytes % to == 0;
}

ad_status check_reinterpret(op_node *node, ad_error *err) {
    const ad_dtype dtype = node->params.form.dtype;
    TRY(check_dtype(dtype, err));
    array_desc *view = begin_view(node);
    const int64_t from = (int64_t)ad_dtype_size(view->dtype), to = (int64_t)ad_dtype_size(dtype);
    view->dtype = dtype;
    if (from == to) return AD_OK;

    const int last = view->rank - 1;
    if (last < 0)
        return fail_input(node, 0, err, AD_SHAPE_MISMATCH,
                          "an array of rank 0 has no axis to grow or "
                          "shrink, so its dtype must keep its size.");
    const bool contiguous = view->dim[last] == 1 || view->stride[last] == 1;
    if (!rescale(&view->dim[last], from, to))
        return fail_input(node, 0, err, AD_SHAPE_MISMATCH,
                          "the last axis holds %" PRId64 " bytes, which "
                          "is not a whole number of %s.",
                          node->in[0]->dim[last] * from, ad_dtype_name(dtype));
    TRY(shape_check(view->rank, view->dim, err));
    if (desc_size(view) == 0) {
        desc_dense(view, dtype, view->placement, view->rank, view->dim, AD_ROW_MAJOR);
        return AD_OK;
    }
    if (!contiguous) return needs_copy(node, "the last axis is not contiguous", err);

    bool aligned = rescale(&view->offset, from, to);
    for (int axis = 0; axis < last; axis++) {
        if (view->dim[axis] == 1) view->stride[axis] = 0; /* never stepped along */
        aligned &= rescale(&view->stride[axis], from, to);
    }
    view->stride[last] = 1;
    return aligned ? AD_OK
                   : needs_copy(node, "its rows do not start at multiples of the new size", err);
}

/* Fills in a length given as -1, and checks that the size stays the same. */
static ad_status resolve_shape(op_node *node, ad_shape *shape, ad_error *err) {
    const ad_shape given = *shape;
    int free_axis = -1;
    for (int axis = 0; axis < shape->rank && axis < AD_MAX_RANK; axis++) {
        if (shape->dim[axis] != -1) continue;
        if (free_axis >= 0) return fail(err, AD_INVALID_ARGUMENT, "only one length may be -1.");
        free_axis = axis;
        shape->dim[axis] = 1;
    }
    TRY(shape_check(shape->rank, shape->dim, err));

    const int64_t size = desc_size(node->in[0]);
    int64_t known = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        known *= shape->dim[axis];
    if (free_axis < 0 && known == size) return AD_OK;
    if (free_axis >= 0 && known > 0 && size % known == 0) {
        shape->dim[free_axis] = size / known;
        return AD_OK;
    }
    error_set(err, AD_SHAPE_MISMATCH, "the %" PRId64 " elements of shape %s do not make shape %s.",
              size, desc_shape_text(node->in[0]).text, shape_text(given.rank, given.dim).text);
    blame_input(node, 0, err);
    err->expected.shape = given;
    return AD_SHAPE_MISMATCH;
}

/* Returns -1, or an axis that cannot merge with its neighbour. */
static int reshape_in_order(array_desc *view, const ad_shape *shape, ad_order order) {
    if (order == AD_ROW_MAJOR) return desc_reshape(view, shape->rank, shape->dim);
    int64_t reversed[AD_MAX_RANK] = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        reversed[axis] = shape->dim[shape->rank - 1 - axis];
    desc_reverse_axes(view);
    const int axis = desc_reshape(view, shape->rank, reversed);
    desc_reverse_axes(view);
    return axis < 0 ? -1 : view->rank - 1 - axis;
}

static ad_status reshape_needs_copy(const op_node *node, int axis, ad_error *err) {
    const form_params *form = &node->params.form;
    const array_desc *x = node->in[0];
    const int step = form->order == AD_ROW_MAJOR ? 1 : -1;
    int neighbour = axis + step;
    while (x->dim[neighbour] == 1)
        neighbour += step;
    const int first = step > 0 ? axis : neighbour, second = axis + neighbour - first;
    error_set(err, AD_NEEDS_COPY,
              "shape %s is not a view of this array: axes %d and %d, with strides %" PRId64
              " and %" PRId64 ", do not merge in %s-major order.",
              shape_text(form->shape.rank, form->shape.dim).text, first, second, x->stride[first],
              x->stride[second], step > 0 ? "row" : "column");
    blame_input(node, 0, err);
    err->expected.shape = form->shape;
    error_hint(err, AD_FIX_ALLOW_COPY,
               "Allow a copy, if later writes need not reach the original.");
    return AD_NEEDS_COPY;
}

ad_status check_reshape(op_node *node, ad_error *err) {
    form_params *form = &node->params.form;
    TRY(check_order(form->order, err));
    TRY(check_enum((int)form->copy, AD_COPY_NEVER, AD_COPY_ALWAYS, "copy policy", err));
    TRY(resolve_shape(node, &form->shape, err));
    if (form->copy != AD_COPY_ALWAYS) {
        const int axis = reshape_in_order(begin_view(node), &form->shape, form->order);
        if (axis < 0) return AD_OK;
        if (form->copy == AD_COPY_NEVER) return reshape_needs_copy(node, axis, err);
        node->is_view = false;
        node->output_count = 0;
    }
    return add_output(node, node->in[0]->dtype, form->shape.rank, form->shape.dim, form->order,
                      err);
}
