/* Ops that put elements in order. */
#include <inttypes.h>

#include "rules/checks.h"

static ad_status check_axis(op_node *node, ad_error *err) {
    ordering_params *p = &node->params.ordering;
    TRY(check_enum((int)p->direction, AD_ASCENDING, AD_DESCENDING, "direction", err));
    TRY(axis_resolve(p->axis, node->in[0]->rank, &p->axis, err));
    if (node->in[0]->dim[p->axis] <= MAX_SORT_LENGTH) return AD_OK;
    return fail_input(node, 0, err, AD_LIMIT_EXCEEDED,
                      "axis %d has %" PRId64 " elements, past the limit "
                      "of 2^32 - 1 along an ordered axis.",
                      p->axis, node->in[0]->dim[p->axis]);
}

static ad_status check_comparator(const op_node *node, int operands, ad_error *err) {
    ad_dtype dtypes[OP_MAX_INPUTS];
    for (int i = 0; i < node->input_count; i++) {
        dtypes[i] = node->in[i]->dtype;
        if (i < operands || node->in[i]->rank == 0) continue;
        error_set(err, AD_SHAPE_MISMATCH,
                  "'%s' has shape %s, and a captured array must have rank 0.",
                  op_input_name(node, i).text, desc_shape_text(node->in[i]).text);
        blame_input(node, i, err);
        err->expected.shape = AD_RANK0;
        error_hint(err, AD_FIX_NONE, "Capture each element by itself, with index.");
        return AD_SHAPE_MISMATCH;
    }
    expression less;
    return comparator_compile(&node->params.ordering.less, operands, node->input_count - operands,
                              dtypes, &less, err);
}

ad_status operands_check_counts(int operands, int captures, ad_error *err) {
    if (operands < 1) return fail(err, AD_INVALID_ARGUMENT, "there is no operand.");
    if (operands > MAX_SORT_OPERANDS)
        return fail(err, AD_LIMIT_EXCEEDED, "%d operands are past the limit of %d.", operands,
                    MAX_SORT_OPERANDS);
    if (captures > MAX_CAPTURES)
        return fail(err, AD_LIMIT_EXCEEDED,
                    "the expression is past the limit of %d captured arrays.", MAX_CAPTURES);
    return AD_OK;
}

ad_status check_sort(op_node *node, ad_error *err) {
    const ordering_params *p = &node->params.ordering;
    TRY(check_enum(p->captures, 0, node->input_count - 1, "number of captures", err));
    const int operands = node->input_count - p->captures;
    TRY(operands_check_counts(operands, p->captures, err));
    TRY(check_axis(node, err));
    for (int i = 0; i < operands; i++) {
        TRY(check_same_shape(node, i, 0, err));
        TRY(add_output(node, node->in[i]->dtype, node->in[i]->rank, node->in[i]->dim, AD_ROW_MAJOR,
                       err));
    }
    if (p->less.count != 0 || p->captures > 0) return check_comparator(node, operands, err);
    if (p->num_keys < 1 || p->num_keys > operands)
        return fail(err, AD_INVALID_ARGUMENT,
                    "num_keys is %d, and must be from 1 to the %d operands.", p->num_keys,
                    operands);
    return AD_OK;
}

ad_status check_argsort(op_node *node, ad_error *err) {
    TRY(check_axis(node, err));
    return add_output(node, AD_INT64, node->in[0]->rank, node->in[0]->dim, AD_ROW_MAJOR, err);
}

ad_status check_topk(op_node *node, ad_error *err) {
    const ordering_params *p = &node->params.ordering;
    TRY(check_axis(node, err));
    ad_shape shape = desc_shape(node->in[0]);
    if (p->k < 0 || p->k > shape.dim[p->axis])
        return fail_input(node, 0, err, AD_INVALID_ARGUMENT,
                          "k is %" PRId64 ", and must be from 0 to the %" PRId64
                          " elements of axis %d.",
                          p->k, shape.dim[p->axis], p->axis);
    shape.dim[p->axis] = p->k;
    TRY(add_output(node, node->in[0]->dtype, shape.rank, shape.dim, AD_ROW_MAJOR, err));
    return add_output(node, AD_INT64, shape.rank, shape.dim, AD_ROW_MAJOR, err);
}

ad_status check_quantile(op_node *node, ad_error *err) {
    const ordering_params *p = &node->params.ordering;
    TRY(check_axis(node, err));
    TRY(check_enum((int)p->nans, AD_NAN_PROPAGATE, AD_NAN_SKIP, "NaN policy", err));
    TRY(refuse_complex(node, 0, err));
    if (!(p->q >= 0 && p->q <= 1))
        return fail(err, AD_INVALID_ARGUMENT, "q is %g, and must be from 0 to 1.", p->q);
    array_desc rest = *node->in[0];
    desc_drop_axis(&rest, p->axis);
    const ad_dtype dtype = dtype_kind_of(rest.dtype) == KIND_FLOAT ? rest.dtype : AD_FLOAT64;
    return add_output(node, dtype, rest.rank, rest.dim, AD_ROW_MAJOR, err);
}

ad_status check_median(op_node *node, ad_error *err) {
    node->params.ordering.q = 0.5;
    return check_quantile(node, err);
}

ad_status check_searchsorted(op_node *node, ad_error *err) {
    TRY(check_enum((int)node->params.ordering.side, AD_SIDE_LEFT, AD_SIDE_RIGHT, "side", err));
    if (node->in[0]->rank != 1)
        return fail_input(node, 0, err, AD_SHAPE_MISMATCH,
                          "'sorted' has shape %s, and must have rank 1.",
                          desc_shape_text(node->in[0]).text);
    TRY(refuse_complex(node, 0, err));
    TRY(refuse_complex(node, 1, err));
    return add_output(node, AD_INT64, node->in[1]->rank, node->in[1]->dim, AD_ROW_MAJOR, err);
}
