/* Reading and assigning by indices or a mask. Either way the indexed axes become one axis, and what
 * selects from them becomes picks along it. */
#include "rules/indexing.h"

#include <inttypes.h>
#include <stdlib.h>

#include "ops/fold.h"
#include "ops/integers.h"
#include "ops/pick.h"
#include "rules/checks.h"

/* ---- Checking indices ---------------------------------------------------------------------- */

/* What to add to indices so that the valid ones count up from 0 as uint64. */
static int64_t index_bias(const tensor *indices, int64_t length) {
    return dtype_kind_of(indices->desc.dtype) == KIND_SIGNED ? length : 0;
}

static ad_status refuse_index(job *j, const op_node *node, int input, int axis, uint64_t index) {
    const bool negative = dtype_kind_of(node->in[input]->dtype) == KIND_SIGNED && index > INT64_MAX;
    return fail_input(node, input, j->err, AD_INDEX_OUT_OF_RANGE,
                      "index %s%" PRIu64 " is out of range for axis %d, of length %" PRId64 ".",
                      negative ? "-" : "", negative ? 0 - index : index, axis,
                      node->in[0]->dim[axis]);
}

/* Waits once for all the index arrays, none of which is empty. */
static ad_status check_in_range(job *j, const op_node *node, const tensor *in) {
    const int first = first_index_input(node), axis = node->params.indexing.axis;
    const int64_t count = node->input_count - first, *length = &in->desc.dim[axis];
    tensor largest;
    TRY(job_temporary(j, AD_UINT64, 1, &count, &largest));
    for (int i = 0; i < count; i++) {
        tensor one = largest;
        desc_narrow(&one.desc, 0, i, 1, 1);
        desc_drop_axis(&one.desc, 0);
        TRY(lower_largest_pick(j, &in[first + i], index_bias(&in[first + i], length[i]), &one));
    }
    uint64_t found[AD_MAX_RANK];
    TRY(job_download(j, &largest, found));
    for (int i = 0; i < count; i++) {
        const uint64_t bias = (uint64_t)index_bias(&in[first + i], length[i]);
        if (found[i] >= bias + (uint64_t)length[i])
            return refuse_index(j, node, first + i, axis + i, found[i] - bias);
    }
    return AD_OK;
}

/* ---- Several axes as one ------------------------------------------------------------------- */

/* Replaces `count` axes of *x, none of them empty, with one that runs over all the memory that they
 * span. Returns a counter, in their shape, of where each of their elements lies along it. */
static tensor span_axes(tensor *x, int axis, int count) {
    array_desc *desc = &x->desc;
    tensor places = {{.dtype = AD_INT64, .rank = count}};
    int64_t unit = 0, length = 1;
    for (int i = axis; i < axis + count; i++)
        if (desc->dim[i] > 1) unit = gcd(unit, llabs(desc->stride[i]));
    for (int i = 0; i < count; i++) {
        const int64_t last = desc->dim[axis] - 1;
        const int64_t step = last > 0 && unit > 0 ? desc->stride[axis] / unit : 0;
        places.desc.dim[i] = last + 1;
        places.desc.stride[i] = step;
        if (step < 0) places.desc.offset -= last * step;
        length += last * llabs(step);
        desc_drop_axis(desc, axis);
    }
    desc_insert_axis(desc, axis);
    desc->dim[axis] = length;
    desc->stride[axis] = unit;
    desc->offset -= places.desc.offset * unit;
    return places;
}

/* Leaves *x with one indexed axis, and gives the picks along it, in the indices' common shape. */
static ad_status combine_indices(job *j, const op_node *node, const tensor *in, tensor *x,
                                 tensor *picks) {
    const int count = node->input_count - first_index_input(node);
    const tensor *indices = &in[first_index_input(node)];
    *picks = indices[0];
    if (count == 1) return AD_OK;

    const array_desc places = span_axes(x, node->params.indexing.axis, count).desc;
    expression e;
    expr_init(&e);
    const int zero = expr_constant(&e, ad_int(0), AD_INT64);
    int place = expr_constant(&e, ad_int(places.offset), AD_INT64);
    for (int i = 0; i < count; i++) {
        const int index = expr_cast(&e, expr_input(&e, i, indices[i].desc.dtype), AD_INT64);
        const int length = expr_constant(&e, ad_int(places.dim[i]), AD_INT64);
        const int step = expr_constant(&e, ad_int(places.stride[i]), AD_INT64);
        const int position = expr_where(&e, expr_binary(&e, AD_LESS, index, zero),
                                        expr_binary(&e, AD_ADD, index, length), index);
        place = expr_binary(&e, AD_ADD, place, expr_binary(&e, AD_MULTIPLY, position, step));
    }
    expr_finish(&e, place);
    const ad_shape shape = index_shape(node);
    TRY(job_temporary(j, AD_INT64, shape.rank, shape.dim, picks));
    return lower_map(j, &e, picks, count, indices);
}

/* Leaves *x with one masked axis, and gives a pick along it for each mark. */
static ad_status list_marks(job *j, const op_node *node, const marks *m, tensor *x, tensor *picks) {
    const tensor places = span_axes(x, node->params.indexing.axis, m->flags.desc.rank);
    const bool in_order = desc_is_dense(&places.desc);
    TRY(job_temporary(j, AD_INT64, 1, &m->count, picks));
    return marks_collect(j, m, in_order ? NULL : &places, picks);
}

/* ---- Reading ------------------------------------------------------------------------------- */

static bool has_indices(const op_node *node) {
    for (int i = first_index_input(node); i < node->input_count; i++)
        if (desc_size(node->in[i]) == 0) return false;
    return true;
}

ad_status lower_gather(job *j, const op_node *node, const tensor *in, const tensor *out) {
    if (has_indices(node)) TRY(check_in_range(j, node, in));
    if (desc_size(&out->desc) == 0) return AD_OK;
    const int axis = node->params.indexing.axis;
    tensor x = in[0], picks, result = *out;
    TRY(combine_indices(j, node, in, &x, &picks));

    if (picks.desc.rank == 0) desc_insert_axis(&result.desc, axis);
    while (x.desc.rank < result.desc.rank)
        desc_insert_axis(&x.desc, axis + 1);
    while (picks.desc.rank < result.desc.rank - axis)
        desc_insert_axis(&picks.desc, picks.desc.rank);
    return lower_pick(j, &result, &x, axis, &picks);
}

ad_status lower_take_along_axis(job *j, const op_node *node, const tensor *in, const tensor *out) {
    if (desc_size(&out->desc) > 0) TRY(check_in_range(j, node, in));
    return lower_pick(j, out, &in[0], node->params.indexing.axis, &in[1]);
}

ad_status lower_gather_masked(job *j, const op_node *node, const tensor *in, const tensor *out) {
    (void)out;
    marks m;
    ad_shape shape;
    tensor x = in[0], picks, result;
    TRY(marks_count(j, &in[1], &m));
    TRY(selection_shape(node, &AD_SHAPE(m.count), &shape, j->err));
    TRY(job_output(j, 0, shape.rank, shape.dim, &result));
    if (desc_size(&result.desc) == 0) return AD_OK;
    if (shape.rank == 1 && desc_is_dense(&x.desc)) return marks_collect(j, &m, &x, &result);
    TRY(list_marks(j, node, &m, &x, &picks));
    return lower_pick_list(j, &result, &x, node->params.indexing.axis, &picks);
}

/* ---- Assigning ----------------------------------------------------------------------------- */

/* The value in the target's dtype and apart from it, broadcast to the selection, with the axes of
 * `picked` merged into one. It is packed only along the axes that need it. */
static ad_status list_values(job *j, const op_node *node, const tensor *in, const ad_shape *picked,
                             tensor *value) {
    const int axis = node->params.indexing.axis;
    ad_shape selection, listed, count = AD_SHAPE(1);
    for (int i = 0; i < picked->rank; i++)
        count.dim[0] *= picked->dim[i];
    TRY(selection_shape(node, picked, &selection, j->err));
    TRY(selection_shape(node, &count, &listed, j->err));

    *value = in[1];
    if (value->desc.dtype != in->desc.dtype || tensor_may_overlap(value, in))
        TRY(lower_pack_unique(j, value, in->desc.dtype, value->desc.rank));
    desc_broadcast(&value->desc, selection.rank, selection.dim);
    if (desc_reshape(&value->desc, listed.rank, listed.dim) < 0) return AD_OK;

    ad_shape kept = listed;
    for (int i = 0; i < listed.rank; i++) {
        const int source = i < axis ? i : i + picked->rank - 1;
        if (i != axis && value->desc.stride[source] == 0) kept.dim[i] = value->desc.dim[source] = 1;
    }
    TRY(lower_pack(j, value, value->desc.dtype, value));
    desc_reshape(&value->desc, kept.rank, kept.dim);
    desc_broadcast(&value->desc, listed.rank, listed.dim);
    return AD_OK;
}

ad_status lower_scatter(job *j, const op_node *node, const tensor *in, const tensor *out) {
    if (!has_indices(node)) return AD_OK;
    TRY(check_in_range(j, node, in));
    if (desc_size(&out->desc) == 0) return AD_OK;
    const ad_shape picked = index_shape(node);
    tensor target = *out, picks, value;
    TRY(combine_indices(j, node, in, &target, &picks));
    if (tensor_may_overlap(&picks, out)) TRY(lower_pack(j, &picks, picks.desc.dtype, &picks));
    TRY(lower_flat(j, &picks, &picks));
    TRY(list_values(j, node, in, &picked, &value));
    return lower_put_list(j, &target, node->params.indexing.axis, &picks, &value,
                          node->code == OP_SCATTER_ADD ? SCATTER_ADD : SCATTER_LAST);
}

ad_status lower_scatter_masked(job *j, const op_node *node, const tensor *in, const tensor *out) {
    marks m;
    TRY(marks_count(j, &in[2], &m));
    TRY(check_selected_value(node, &AD_SHAPE(m.count), j->err));
    if (m.count == 0 || desc_size(&out->desc) == 0) return AD_OK;
    tensor target = *out, picks, value;
    TRY(list_values(j, node, in, &AD_SHAPE(m.count), &value));
    if (value.desc.rank == 1 && desc_is_dense(&target.desc) && !tensor_may_overlap(&m.flags, out))
        return marks_assign(j, &m, out, &value);
    TRY(list_marks(j, node, &m, &target, &picks));
    return lower_put_list(j, &target, node->params.indexing.axis, &picks, &value, SCATTER_DISTINCT);
}
