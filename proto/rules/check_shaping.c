/* Joining, padding, repeating, triangles and resizing. */
#include <inttypes.h>

#include "rules/checks.h"

static ad_status resolve_axis(op_node *node, int rank, ad_error *err) {
    shaping_params *params = &node->params.shaping;
    return axis_resolve(params->axis, rank, &params->axis, err);
}

static ad_status add_like_first(op_node *node, const ad_shape *shape, ad_error *err) {
    return add_output(node, node->in[0]->dtype, shape->rank, shape->dim, AD_ROW_MAJOR, err);
}

/* A caller's length, before any arithmetic on it. */
static ad_status check_length(int64_t length, const char *what, ad_error *err) {
    if (length < 0)
        return fail(err, AD_INVALID_ARGUMENT, "%s %" PRId64 " is negative.", what, length);
    if (length <= MAX_ELEMENTS) return AD_OK;
    return fail(err, AD_LIMIT_EXCEEDED, "%s %" PRId64 " is past the limit of 2^40.", what, length);
}

/* ---- Joining ------------------------------------------------------------------------------- */

static ad_status add_joined(op_node *node, const ad_shape *shape, ad_error *err) {
    ad_dtype dtype = node->params.shaping.dtype;
    if (!dtype) {
        uint32_t dtypes = 0;
        for (int i = 0; i < node->input_count; i++)
            dtypes |= 1U << node->in[i]->dtype;
        dtype = dtype_promote_set(dtypes);
    }
    TRY(check_dtype(dtype, err));
    for (int i = 0; i < node->input_count; i++)
        TRY(check_cast_of(node, i, dtype, err));
    return add_output(node, dtype, shape->rank, shape->dim, AD_ROW_MAJOR, err);
}

static ad_status check_fits_first(const op_node *node, int index, int axis, ad_error *err) {
    const array_desc *x = node->in[index];
    array_desc wanted = *node->in[0];
    if (x->rank == wanted.rank) wanted.dim[axis] = x->dim[axis];
    if (desc_same_shape(x, &wanted)) return AD_OK;
    error_set(err, AD_SHAPE_MISMATCH,
              "'%s' has shape %s but 'operand 0' has shape %s; only axis %d may differ.",
              op_input_name(node, index).text, desc_shape_text(x).text,
              desc_shape_text(node->in[0]).text, axis);
    blame_input(node, index, err);
    err->expected.shape = desc_shape(&wanted);
    return AD_SHAPE_MISMATCH;
}

ad_status check_concat(op_node *node, ad_error *err) {
    ad_shape shape = desc_shape(node->in[0]);
    if (shape.rank == 0)
        return fail_hint(err, AD_SHAPE_MISMATCH, "Stack them instead.",
                         "arrays of rank 0 have no axis to be joined along.");
    TRY(resolve_axis(node, shape.rank, err));
    const int axis = node->params.shaping.axis;
    for (int i = 1; i < node->input_count; i++) {
        TRY(check_fits_first(node, i, axis, err));
        shape.dim[axis] += node->in[i]->dim[axis];
    }
    return add_joined(node, &shape, err);
}

ad_status check_stack(op_node *node, ad_error *err) {
    array_desc stacked = *node->in[0];
    if (stacked.rank == AD_MAX_RANK) return shape_check(stacked.rank + 1, stacked.dim, err);
    TRY(resolve_axis(node, stacked.rank + 1, err));
    for (int i = 1; i < node->input_count; i++)
        TRY(check_same_shape(node, i, 0, err));
    desc_insert_axis(&stacked, node->params.shaping.axis);
    stacked.dim[node->params.shaping.axis] = node->input_count;
    const ad_shape shape = desc_shape(&stacked);
    return add_joined(node, &shape, err);
}

ad_status check_roll(op_node *node, ad_error *err) {
    shaping_params *params = &node->params.shaping;
    const ad_shape shape = desc_shape(node->in[0]);
    TRY(resolve_axis(node, shape.rank, err));
    const int64_t length = shape.dim[params->axis];
    params->amount = length ? (params->amount % length + length) % length : 0;
    return add_like_first(node, &shape, err);
}

/* ---- Padding and repeating ----------------------------------------------------------------- */

ad_status check_pad(op_node *node, ad_error *err) {
    const shaping_params *params = &node->params.shaping;
    ad_shape shape = desc_shape(node->in[0]);
    TRY(check_enum((int)params->pad_mode, AD_PAD_CONSTANT, AD_PAD_WRAP, "padding mode", err));
    if (params->pad_mode == AD_PAD_CONSTANT)
        TRY(literal_check(&params->value, node->in[0]->dtype, err));
    if (params->lengths.rank != shape.rank || params->high.rank != shape.rank)
        return fail_input(node, 0, err, AD_SHAPE_MISMATCH,
                          "'x' has %d axes, but there are %d low and %d high paddings.", shape.rank,
                          params->lengths.rank, params->high.rank);

    for (int axis = 0; axis < shape.rank; axis++) {
        TRY(check_length(params->lengths.dim[axis], "padding", err));
        TRY(check_length(params->high.dim[axis], "padding", err));
        const int64_t added = params->lengths.dim[axis] + params->high.dim[axis];
        if (shape.dim[axis] == 0 && added > 0 && params->pad_mode != AD_PAD_CONSTANT)
            return fail_input(node, 0, err, AD_SHAPE_MISMATCH,
                              "axis %d of 'x' is empty, so only a constant can pad it.", axis);
        shape.dim[axis] += added;
    }
    return add_like_first(node, &shape, err);
}

static ad_status stretch(int64_t *length, int64_t times, ad_error *err) {
    TRY(check_length(times, "a count of", err));
    if (times > 0 && *length > MAX_ELEMENTS / times)
        return fail(err, AD_LIMIT_EXCEEDED,
                    "%" PRId64 " times a length of %" PRId64 " is past the limit of 2^40 elements.",
                    times, *length);
    *length *= times;
    return AD_OK;
}

ad_status check_repeat(op_node *node, ad_error *err) {
    ad_shape shape = desc_shape(node->in[0]);
    TRY(resolve_axis(node, shape.rank, err));
    TRY(stretch(&shape.dim[node->params.shaping.axis], node->params.shaping.amount, err));
    return add_like_first(node, &shape, err);
}

ad_status check_repeat_each(op_node *node, ad_error *err) {
    const array_desc *times = node->in[1];
    ad_shape shape = desc_shape(node->in[0]);
    TRY(resolve_axis(node, shape.rank, err));
    const int axis = node->params.shaping.axis;
    if (dtype_kind_of(times->dtype) > KIND_SIGNED) {
        error_set(err, AD_DTYPE_MISMATCH, "'times' is %s, and must hold integers.",
                  ad_dtype_name(times->dtype));
        blame_input(node, 1, err);
        err->expected.dtype = AD_INT64;
        error_hint(err, AD_FIX_CAST, "Cast it to int64.");
        return AD_DTYPE_MISMATCH;
    }
    if (times->rank > 1 || (desc_size(times) != 1 && desc_size(times) != shape.dim[axis])) {
        error_set(err, AD_SHAPE_MISMATCH,
                  "'times' has shape %s, and must hold one count, or %" PRId64
                  " as axis %d of 'x' does.",
                  desc_shape_text(times).text, shape.dim[axis], axis);
        blame_input(node, 1, err);
        err->expected.shape = AD_SHAPE(shape.dim[axis]);
        return AD_SHAPE_MISMATCH;
    }
    shape.dim[axis] = 0;
    return add_like_first(node, &shape, err);
}

static void prepend_ones(ad_shape *shape, int rank) {
    const int missing = rank - shape->rank;
    if (missing <= 0) return;
    for (int axis = rank - 1; axis >= 0; axis--)
        shape->dim[axis] = axis < missing ? 1 : shape->dim[axis - missing];
    shape->rank = rank;
}

ad_status check_tile(op_node *node, ad_error *err) {
    ad_shape shape = desc_shape(node->in[0]), *times = &node->params.shaping.lengths;
    prepend_ones(&shape, times->rank);
    prepend_ones(times, shape.rank);
    for (int axis = 0; axis < shape.rank; axis++)
        TRY(stretch(&shape.dim[axis], times->dim[axis], err));
    return add_like_first(node, &shape, err);
}

/* ---- Triangles and resizing ---------------------------------------------------------------- */

ad_status check_triangle(op_node *node, ad_error *err) {
    const ad_shape shape = desc_shape(node->in[0]);
    if (shape.rank < 2)
        return fail_input(node, 0, err, AD_SHAPE_MISMATCH,
                          "'x' has shape %s, and needs at least two axes.",
                          desc_shape_text(node->in[0]).text);
    return add_like_first(node, &shape, err);
}

ad_status check_resize(op_node *node, ad_error *err) {
    const shaping_params *params = &node->params.shaping;
    const array_desc *x = node->in[0];
    TRY(check_enum((int)params->resize_mode, AD_RESIZE_NEAREST, AD_RESIZE_LINEAR_CORNERS,
                   "resize mode", err));
    TRY(check_images(node, err));
    if (params->lengths.rank != x->rank - 2)
        return fail_input(node, 0, err, AD_SHAPE_MISMATCH,
                          "'x' of shape %s has %d spatial axes, but the size has %d.",
                          desc_shape_text(x).text, x->rank - 2, params->lengths.rank);
    if (params->resize_mode != AD_RESIZE_NEAREST &&
        (x->dtype == AD_BOOL || dtype_kind_of(x->dtype) == KIND_COMPLEX))
        return fail_input(node, 0, err, AD_DTYPE_MISMATCH,
                          "'x' is %s, and only real numbers can be resized linearly.",
                          ad_dtype_name(x->dtype));

    ad_shape shape = desc_shape(x);
    for (int axis = 2; axis < x->rank; axis++) {
        shape.dim[axis] = params->lengths.dim[axis - 2];
        if (x->dim[axis] == 0 && shape.dim[axis] > 0)
            return fail_input(node, 0, err, AD_SHAPE_MISMATCH,
                              "axis %d of 'x' is empty, so there is nothing to sample.", axis);
    }
    return add_like_first(node, &shape, err);
}
