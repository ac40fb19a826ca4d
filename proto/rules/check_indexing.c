/* Ops that select by indices or masks, and ops that count. */
#include <assert.h>
#include <inttypes.h>
#include <math.h>

#include "rules/checks.h"
#include "rules/indexing.h"

int first_index_input(const op_node *node) {
    return op_lookup(node->code)->writes_first ? 2 : 1;
}

static int indexed_axis_count(const op_node *node) {
    const int first = first_index_input(node);
    const bool masked = node->code == OP_GATHER_MASKED || node->code == OP_SCATTER_MASKED;
    return masked ? node->in[first]->rank : node->input_count - first;
}

ad_shape index_shape(const op_node *node) {
    ad_shape shape;
    ad_error err;
    const ad_status status = common_shape(node, first_index_input(node), &shape, &err);
    assert(status == AD_OK);
    return shape;
}

ad_status selection_shape(const op_node *node, const ad_shape *picked, ad_shape *out,
                          ad_error *err) {
    const array_desc *x = node->in[0];
    const int axis = node->params.indexing.axis;
    int64_t dim[2 * AD_MAX_RANK];
    int rank = 0;
    for (int i = 0; i < axis; i++)
        dim[rank++] = x->dim[i];
    for (int i = 0; i < picked->rank; i++)
        dim[rank++] = picked->dim[i];
    for (int i = axis + indexed_axis_count(node); i < x->rank; i++)
        dim[rank++] = x->dim[i];
    TRY(shape_check(rank, dim, err));
    out->rank = rank;
    for (int i = 0; i < rank; i++)
        out->dim[i] = dim[i];
    return AD_OK;
}

ad_status check_selected_value(const op_node *node, const ad_shape *picked, ad_error *err) {
    ad_shape shape;
    array_desc value = *node->in[1];
    TRY(selection_shape(node, picked, &shape, err));
    TRY(broadcast_input(node, 1, &value, &shape, "the selection's shape", err));
    return check_cast_of(node, 1, node->in[0]->dtype, err);
}

static ad_status refuse_dtype(const op_node *node, int index, const char *needed, ad_dtype example,
                              ad_error *err) {
    error_set(err, AD_DTYPE_MISMATCH, "'%s' is %s, but must be %s.",
              op_input_name(node, index).text, ad_dtype_name(node->in[index]->dtype), needed);
    blame_input(node, index, err);
    err->expected.dtype = example;
    error_hint(err, AD_FIX_CAST, "Cast it to %s.", ad_dtype_name(example));
    return AD_DTYPE_MISMATCH;
}

static ad_status check_integers(const op_node *node, int index, ad_error *err) {
    if (dtype_is_integer(node->in[index]->dtype)) return AD_OK;
    return refuse_dtype(node, index, "integers", AD_INT64, err);
}

/* A mask of rank 0 covers no axis, and may stand after the last. */
static ad_status check_indexed_axes(op_node *node, ad_error *err) {
    int *axis = &node->params.indexing.axis;
    const int rank = node->in[0]->rank, count = indexed_axis_count(node);
    if (count == 0 && *axis == rank) return AD_OK;
    TRY(axis_resolve(*axis, rank, axis, err));
    if (*axis + count <= rank) return AD_OK;
    return fail_input(node, 0, err, AD_SHAPE_MISMATCH,
                      "%d axes from axis %d are indexed, but '%s' has shape %s.", count, *axis,
                      op_input_name(node, 0).text, desc_shape_text(node->in[0]).text);
}

static ad_status check_indices(op_node *node, ad_shape *picked, ad_error *err) {
    TRY(check_indexed_axes(node, err));
    for (int i = first_index_input(node); i < node->input_count; i++)
        TRY(check_integers(node, i, err));
    return common_shape(node, first_index_input(node), picked, err);
}

static ad_status add_selection(op_node *node, const ad_shape *picked, ad_error *err) {
    ad_shape shape;
    TRY(selection_shape(node, picked, &shape, err));
    return add_output(node, node->in[0]->dtype, shape.rank, shape.dim, AD_ROW_MAJOR, err);
}

ad_status check_gather(op_node *node, ad_error *err) {
    ad_shape picked;
    TRY(check_indices(node, &picked, err));
    return add_selection(node, &picked, err);
}

ad_status check_scatter(op_node *node, ad_error *err) {
    ad_shape picked;
    TRY(check_indices(node, &picked, err));
    return check_selected_value(node, &picked, err);
}

ad_status check_take_along_axis(op_node *node, ad_error *err) {
    const array_desc *x = node->in[0], *indices = node->in[1];
    TRY(check_indexed_axes(node, err));
    TRY(check_integers(node, 1, err));
    const int axis = node->params.indexing.axis;
    ad_shape shape = desc_shape(indices);
    bool fits = indices->rank == x->rank;
    for (int i = 0; fits && i < x->rank; i++) {
        if (i == axis || x->dim[i] == 1) continue;
        fits = shape.dim[i] == 1 || shape.dim[i] == x->dim[i];
        shape.dim[i] = x->dim[i];
    }
    if (fits) return add_output(node, x->dtype, shape.rank, shape.dim, AD_ROW_MAJOR, err);
    return fail_input(node, 1, err, AD_SHAPE_MISMATCH,
                      "'indices' has shape %s, but needs the rank of 'x', %s, and must broadcast "
                      "with it on every axis but %d.",
                      desc_shape_text(indices).text, desc_shape_text(x).text, axis);
}

static ad_status check_mask(op_node *node, ad_error *err) {
    const int index = first_index_input(node);
    const array_desc *mask = node->in[index];
    if (mask->dtype != AD_BOOL) return refuse_dtype(node, index, "bool", AD_BOOL, err);
    TRY(check_indexed_axes(node, err));
    const int axis = node->params.indexing.axis;
    ad_shape covered = {mask->rank};
    bool fits = true;
    for (int i = 0; i < mask->rank; i++) {
        covered.dim[i] = node->in[0]->dim[axis + i];
        fits &= covered.dim[i] == mask->dim[i];
    }
    if (fits) return AD_OK;
    error_set(err, AD_SHAPE_MISMATCH, "'mask' has shape %s but covers axes of shape %s.",
              desc_shape_text(mask).text, shape_text(covered.rank, covered.dim).text);
    blame_input(node, index, err);
    err->expected.shape = covered;
    return AD_SHAPE_MISMATCH;
}

ad_status check_gather_masked(op_node *node, ad_error *err) {
    TRY(check_mask(node, err));
    return add_selection(node, &AD_SHAPE(0), err);
}

/* The value's shape is judged once the mask has been counted. */
ad_status check_scatter_masked(op_node *node, ad_error *err) {
    ad_shape shape;
    TRY(check_mask(node, err));
    TRY(selection_shape(node, &AD_SHAPE(0), &shape, err));
    return check_cast_of(node, 1, node->in[0]->dtype, err);
}

static ad_status add_list(op_node *node, ad_dtype dtype, int64_t length, ad_error *err) {
    return add_output(node, dtype, 1, &length, AD_ROW_MAJOR, err);
}

ad_status check_nonzero(op_node *node, ad_error *err) {
    if (node->in[0]->rank > 0)
        return add_output(node, AD_INT64, 2, AD_SHAPE(node->in[0]->rank, 0).dim, AD_ROW_MAJOR, err);
    error_set(err, AD_SHAPE_MISMATCH, "'x' has rank 0, so its element has no index.");
    blame_input(node, 0, err);
    error_hint(err, AD_FIX_NONE, "Reshape it to (1).");
    return AD_SHAPE_MISMATCH;
}

ad_status check_unique(op_node *node, ad_error *err) {
    const indexing_params *p = &node->params.indexing;
    const array_desc *x = node->in[0];
    if (desc_size(x) > MAX_SORT_LENGTH)
        return fail_input(node, 0, err, AD_LIMIT_EXCEEDED,
                          "%" PRId64 " elements are past the limit of %" PRId64 " for one sort.",
                          desc_size(x), MAX_SORT_LENGTH);
    TRY(add_list(node, x->dtype, 0, err));
    if (p->with_indices) TRY(add_list(node, AD_INT64, 0, err));
    if (p->with_inverse) TRY(add_output(node, AD_INT64, x->rank, x->dim, AD_ROW_MAJOR, err));
    return p->with_counts ? add_list(node, AD_INT64, 0, err) : AD_OK;
}

ad_status check_bincount(op_node *node, ad_error *err) {
    const bool weighted = node->input_count == 2;
    const int64_t length = node->params.indexing.bins;
    if (node->in[0]->dtype != AD_BOOL) TRY(check_integers(node, 0, err));
    if (node->in[0]->rank != 1)
        return fail_input(node, 0, err, AD_SHAPE_MISMATCH, "'x' has shape %s, but needs rank 1.",
                          desc_shape_text(node->in[0]).text);
    if (weighted) TRY(check_same_shape(node, 1, 0, err));
    if (weighted) TRY(refuse_complex(node, 1, err));
    if (length < 0)
        return fail(err, AD_INVALID_ARGUMENT, "the least length, %" PRId64 ", is negative.",
                    length);
    TRY(shape_check(1, &length, err));
    return add_list(node, weighted ? AD_FLOAT64 : AD_INT64, 0, err);
}

ad_status check_histogram(op_node *node, ad_error *err) {
    indexing_params *p = &node->params.indexing;
    TRY(refuse_complex(node, 0, err));
    if (p->bins < 1)
        return fail(err, AD_INVALID_ARGUMENT, "it needs at least 1 bin, not %" PRId64 ".", p->bins);
    if (p->low == p->high) {
        p->low -= 0.5;
        p->high += 0.5;
    }
    if (p->low < p->high && isfinite(p->high - p->low))
        return add_list(node, AD_INT64, p->bins, err);
    return fail(err, AD_INVALID_ARGUMENT, "the range [%g, %g] needs a finite, positive width.",
                p->low, p->high);
}
