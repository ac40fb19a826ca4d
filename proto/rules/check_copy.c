/* Ops that copy elements, into a new array or an existing one. */
#include "rules/checks.h"

ad_status check_cast(op_node *node, ad_error *err) {
    const form_params *form = &node->params.form;
    TRY(check_dtype(form->dtype, err));
    TRY(check_order(form->order, err));
    TRY(check_cast_of(node, 0, form->dtype, err));
    return add_output(node, form->dtype, node->in[0]->rank, node->in[0]->dim, form->order, err);
}

ad_status check_to(op_node *node, ad_error *err) {
    const array_desc *x = node->in[0];
    TRY(check_placement(node->params.form.placement, err));
    node->placement = node->params.form.placement;
    return add_output(node, x->dtype, x->rank, x->dim, AD_ROW_MAJOR, err);
}

ad_status check_transfer(op_node *node, ad_error *err) {
    const ad_dtype wanted = node->in[0]->dtype;
    node->placement = node->in[0]->placement;
    TRY(check_same_shape(node, 1, 0, err));
    if (node->in[1]->dtype == wanted) return AD_OK;
    error_set(err, AD_DTYPE_MISMATCH, "'source' is %s but 'target' is %s.",
              ad_dtype_name(node->in[1]->dtype), ad_dtype_name(wanted));
    blame_input(node, 1, err);
    err->expected.dtype = wanted;
    error_hint(err, AD_FIX_CAST, "Cast it to %s.", ad_dtype_name(wanted));
    return AD_DTYPE_MISMATCH;
}

ad_status check_assign(op_node *node, ad_error *err) {
    const ad_shape shape = desc_shape(node->in[0]);
    array_desc value = *node->in[1];
    TRY(broadcast_input(node, 1, &value, &shape, "the target's shape", err));
    return check_cast_of(node, 1, node->in[0]->dtype, err);
}

ad_status check_fill(op_node *node, ad_error *err) {
    return literal_check(&node->params.form.value, node->in[0]->dtype, err);
}

ad_status check_snapshot(op_node *node, ad_error *err) {
    if (node->placement == AD_HOST) {
        error_set(err, AD_PLACEMENT_MISMATCH,
                  "'x' is on the host, and only device arrays can be captured.");
        blame_input(node, 0, err);
        err->expected.placement = AD_DEVICE;
        error_hint(err, AD_FIX_MOVE, "Move it to the device with the 'to' op.");
        return AD_PLACEMENT_MISMATCH;
    }
    node->out[node->output_count++] = *node->in[0];
    node->out[0].read_only = true;
    return AD_OK;
}
