#include "rules/checks.h"

void blame_input(const op_node *node, int index, ad_error *err) {
    const array_desc *desc = node->in[index];
    error_blame(err, index, op_input_name(node, index).text);
    err->actual = (ad_traits){desc->dtype, desc->placement, desc_shape(desc)};
}

ad_status check_enum(int value, int first, int last, const char *what, ad_error *err) {
    if (value >= first && value <= last) return AD_OK;
    return fail(err, AD_INVALID_ARGUMENT, "%d is not a valid %s.", value, what);
}

ad_status check_dtype(ad_dtype dtype, ad_error *err) {
    return check_enum((int)dtype, AD_BOOL, DTYPE_END - 1, "dtype", err);
}

ad_status check_placement(ad_placement placement, ad_error *err) {
    return check_enum((int)placement, AD_DEVICE, AD_HOST, "placement", err);
}

ad_status check_order(ad_order order, ad_error *err) {
    return check_enum((int)order, AD_ROW_MAJOR, AD_COLUMN_MAJOR, "order", err);
}

ad_status check_same_shape(const op_node *node, int index, int as, ad_error *err) {
    if (desc_same_shape(node->in[index], node->in[as])) return AD_OK;
    error_set(err, AD_SHAPE_MISMATCH, "'%s' has shape %s but '%s' has shape %s.",
              op_input_name(node, index).text, desc_shape_text(node->in[index]).text,
              op_input_name(node, as).text, desc_shape_text(node->in[as]).text);
    blame_input(node, index, err);
    err->expected.shape = desc_shape(node->in[as]);
    return AD_SHAPE_MISMATCH;
}

ad_status broadcast_input(const op_node *node, int index, array_desc *desc, const ad_shape *shape,
                          const char *to, ad_error *err) {
    const int axis = desc_broadcast(desc, shape->rank, shape->dim);
    if (axis < 0) return AD_OK;
    error_set(err, AD_SHAPE_MISMATCH,
              "a value of shape %s does not broadcast to %s %s; axis %d differs.",
              desc_shape_text(desc).text, to, shape_text(shape->rank, shape->dim).text, axis);
    blame_input(node, index, err);
    err->expected.shape = *shape;
    return AD_SHAPE_MISMATCH;
}

ad_status common_shape(const op_node *node, int first, ad_shape *shape, ad_error *err) {
    shape->rank = 0;
    for (int i = first; i < node->input_count; i++)
        if (node->in[i]->rank > shape->rank) shape->rank = node->in[i]->rank;
    for (int back = 1; back <= shape->rank; back++) {
        int64_t *length = &shape->dim[shape->rank - back];
        int setter = first;
        *length = 1;
        for (int i = first; i < node->input_count; i++) {
            const array_desc *x = node->in[i];
            const int64_t own = back <= x->rank ? x->dim[x->rank - back] : 1;
            if (own == 1 || own == *length) continue;
            if (*length != 1) {
                error_set(err, AD_SHAPE_MISMATCH,
                          "shapes %s and %s do not broadcast together; axis %d differs.",
                          desc_shape_text(node->in[setter]).text, desc_shape_text(x).text, -back);
                blame_input(node, i, err);
                err->expected.shape = desc_shape(node->in[setter]);
                return AD_SHAPE_MISMATCH;
            }
            *length = own;
            setter = i;
        }
    }
    return AD_OK;
}

ad_status check_cast_of(const op_node *node, int index, ad_dtype to, ad_error *err) {
    const ad_status status = dtype_check_cast(node->in[index]->dtype, to, err);
    if (status != AD_OK) blame_input(node, index, err);
    return status;
}

ad_status refuse_complex(const op_node *node, int index, ad_error *err) {
    if (dtype_kind_of(node->in[index]->dtype) != KIND_COMPLEX) return AD_OK;
    return fail_input(node, index, err, AD_DTYPE_MISMATCH,
                      "'%s' is %s, and this op takes real numbers only.",
                      op_input_name(node, index).text, ad_dtype_name(node->in[index]->dtype));
}

ad_status add_output(op_node *node, ad_dtype dtype, int rank, const int64_t *dim, ad_order order,
                     ad_error *err) {
    TRY(shape_check(rank, dim, err));
    desc_dense(&node->out[node->output_count++], dtype, node->placement, rank, dim, order);
    return AD_OK;
}
