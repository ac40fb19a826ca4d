/* The public face of the ops that make, view, copy and multiply arrays. */
#include "client.h"

static ad_array *create(ad_client *client, op_code code, form_params form) {
    return submit_one(client, code, &(op_params){.form = form}, 0, NULL);
}

static ad_array *reform(const ad_array *x, op_code code, form_params form) {
    return submit_one(NULL, code, &(op_params){.form = form}, 1, &x);
}

static ad_array *along(const ad_array *x, op_code code, axis_params axis) {
    return submit_one(NULL, code, &(op_params){.axis = axis}, 1, &x);
}

/* `source` is used if there are two inputs. */
static ad_status write_into(op_code code, const ad_array *target, int input_count,
                            const ad_array *source, ad_scalar value) {
    op_node node; /* large, so only the parts in use are set */
    node.code = code;
    node.params.form = (form_params){.value = value};
    return submit(NULL, &node, input_count, (const ad_array *[]){target, source}, 0, NULL);
}

ad_array *ad_alloc(ad_client *client, ad_dtype dtype, ad_shape shape, ad_order order,
                   ad_placement placement) {
    return create(client, OP_ALLOC, (form_params){dtype, placement, order, .shape = shape});
}

ad_array *ad_full(ad_client *client, ad_dtype dtype, ad_shape shape, ad_scalar value,
                  ad_placement placement) {
    return create(client, OP_FULL, (form_params){dtype, placement, .value = value, .shape = shape});
}

ad_array *ad_arange(ad_client *client, ad_dtype dtype, ad_scalar start, ad_scalar stop,
                    ad_scalar step, ad_placement placement) {
    return submit_one(client, OP_ARANGE,
                      &(op_params){.range = {dtype, placement, start, stop, step}}, 0, NULL);
}

ad_array *ad_slice(const ad_array *x, int axis, int64_t start, int64_t stop, int64_t step) {
    return along(x, OP_SLICE, (axis_params){axis, start, stop, step});
}

ad_array *ad_index(const ad_array *x, int axis, int64_t index) {
    return along(x, OP_INDEX, (axis_params){axis, index, AD_NONE, AD_NONE});
}

ad_array *ad_flip(const ad_array *x, int axis) {
    return along(x, OP_FLIP, (axis_params){axis, AD_NONE, AD_NONE, AD_NONE});
}

ad_array *ad_permute(const ad_array *x, int count, const int *axes) {
    if (count > 0 && !axes) return report_null("permute"), NULL;
    form_params form = {.shape.rank = count};
    for (int i = 0; i < count && i < AD_MAX_RANK; i++)
        form.shape.dim[i] = axes[i];
    return reform(x, OP_PERMUTE, form);
}

ad_array *ad_broadcast(const ad_array *x, ad_shape shape) {
    return reform(x, OP_BROADCAST, (form_params){.shape = shape});
}

ad_array *ad_reinterpret(const ad_array *x, ad_dtype dtype) {
    return reform(x, OP_REINTERPRET, (form_params){dtype});
}

ad_array *ad_reshape(const ad_array *x, ad_shape shape, ad_order order, ad_copy_policy copy) {
    return reform(x, OP_RESHAPE, (form_params){.order = order, .copy = copy, .shape = shape});
}

ad_array *ad_cast(const ad_array *x, ad_dtype dtype) {
    return reform(x, OP_CAST, (form_params){dtype});
}

ad_array *ad_copy(const ad_array *x, ad_order order) {
    return reform(x, OP_CAST, (form_params){x ? x->desc.dtype : 0, .order = order});
}

ad_array *ad_to(const ad_array *x, ad_placement placement) {
    return reform(x, OP_TO, (form_params){.placement = placement});
}

ad_status ad_transfer(ad_array *target, const ad_array *source) {
    return write_into(OP_TRANSFER, target, 2, source, (ad_scalar){0});
}

ad_status ad_assign(ad_array *target, const ad_array *value) {
    /* Python ends every `x[key] += y` by assigning the view to itself. */
    ad_error err;
    if (target && value && target->backing == value->backing &&
        desc_same_view(&target->desc, &value->desc) && check_writable(&target->desc, &err) == AD_OK)
        return AD_OK;
    return write_into(OP_ASSIGN, target, 2, value, (ad_scalar){0});
}

ad_status ad_fill(ad_array *target, ad_scalar value) {
    return write_into(OP_FILL, target, 1, NULL, value);
}

ad_array *ad_matmul_with(const ad_array *a, const ad_array *b, ad_precision precision) {
    return submit_one(NULL, OP_MATMUL, &(op_params){.product.precision = precision}, 2,
                      (const ad_array *[]){a, b});
}

ad_array *ad_matmul(const ad_array *a, const ad_array *b) {
    return ad_matmul_with(a, b, AD_PRECISION_FULL);
}

static ad_array *convolve(int input_count, const ad_array *const *inputs,
                          const ad_conv_options *options) {
    const op_params params = {.product = options ? *options : (ad_conv_options){.groups = 0}};
    return submit_one(NULL, OP_CONV, &params, input_count, inputs);
}

ad_array *ad_conv(const ad_array *input, const ad_array *weight, const ad_conv_options *options) {
    return convolve(2, (const ad_array *[]){input, weight}, options);
}

ad_array *ad_conv_bias(const ad_array *input, const ad_array *weight, const ad_array *bias,
                       const ad_conv_options *options) {
    return convolve(3, (const ad_array *[]){input, weight, bias}, options);
}
