/* The public face of joining, padding, repeating, patterns, resize and conv_transpose. */
#include <inttypes.h>

#include "client.h"

static ad_array *shape_one(const ad_array *x, op_code code, shaping_params shaping) {
    return submit_one(NULL, code, &(op_params){.shaping = shaping}, 1, &x);
}

/* More arrays than an op takes are joined as a tree, which is 4 deep for as many as a connection
 * can hold. Every step is a pure op, so a graph can record it. */
static ad_array *join_tree(op_code code, int count, ad_array *const *arrays,
                           const op_params *params) {
    if (count <= OP_MAX_INPUTS)
        return submit_one(NULL, code, params, count, (const ad_array *const *)arrays);

    int64_t span = OP_MAX_INPUTS;
    while (span * OP_MAX_INPUTS < count)
        span *= OP_MAX_INPUTS;
    ad_array *groups[OP_MAX_INPUTS];
    int made = 0;
    for (int64_t first = 0; first < count && (made == 0 || groups[made - 1]); first += span) {
        const int64_t size = count - first < span ? count - first : span;
        groups[made++] = join_tree(code, (int)size, arrays + first, params);
    }
    ad_array *joined = join_tree(OP_CONCAT, made, groups, params);
    while (made > 0)
        ad_release(groups[--made]);
    return joined;
}

/* No request of a tree shows the daemon every array. So each is held against the first here, where
 * an error can give its true number, and the dtype is promoted over all. */
static ad_status check_many(op_code code, int count, ad_array *const *arrays, op_params *params,
                            ad_error *err) {
    op_node pair; /* large, so only the parts in use are set */
    pair.code = code;
    pair.input_count = 2;
    pair.in[0] = &arrays[0]->desc;
    uint32_t dtypes = 1U << pair.in[0]->dtype;
    for (int i = 1; i < count; i++) {
        pair.in[1] = &arrays[i]->desc;
        pair.params = *params;
        pair.params.shaping.skipped = i - 1;
        const ad_status status = op_check(&pair, err);
        if (status != AD_OK) {
            if (err->operand == 1) err->operand = i;
            return status;
        }
        dtypes |= 1U << pair.in[1]->dtype;
    }
    params->shaping.dtype = dtype_promote_set(dtypes);
    return AD_OK;
}

static ad_array *join(op_code code, int count, ad_array *const *arrays, int axis) {
    const op_def *def = op_lookup(code);
    ad_error err;
    if (count < 1) return report(op_check_arity(def, count, &err), def->name, &err), NULL;
    for (int i = 0; i < count; i++)
        if (!arrays || !arrays[i]) return report_null(def->name), NULL;

    op_params params = {.shaping.axis = axis};
    if (count > OP_MAX_INPUTS &&
        report(check_many(code, count, arrays, &params, &err), def->name, &err) != AD_OK)
        return NULL;
    return join_tree(code, count, arrays, &params);
}

ad_array *ad_concat(int count, ad_array *const *arrays, int axis) {
    return join(OP_CONCAT, count, arrays, axis);
}

ad_array *ad_stack(int count, ad_array *const *arrays, int axis) {
    return join(OP_STACK, count, arrays, axis);
}

ad_array *ad_pad(const ad_array *x, ad_shape low, ad_shape high, ad_pad_mode mode,
                 ad_scalar value) {
    return shape_one(
        x, OP_PAD,
        (shaping_params){.pad_mode = mode, .value = value, .lengths = low, .high = high});
}

ad_array *ad_roll(const ad_array *x, int64_t shift, int axis) {
    return shape_one(x, OP_ROLL, (shaping_params){.axis = axis, .amount = shift});
}

ad_array *ad_repeat(const ad_array *x, int64_t times, int axis) {
    return shape_one(x, OP_REPEAT, (shaping_params){.axis = axis, .amount = times});
}

ad_array *ad_repeat_each(const ad_array *x, const ad_array *times, int axis) {
    return submit_one(NULL, OP_REPEAT_EACH, &(op_params){.shaping.axis = axis}, 2,
                      (const ad_array *[]){x, times});
}

ad_array *ad_tile(const ad_array *x, ad_shape times) {
    return shape_one(x, OP_TILE, (shaping_params){.lengths = times});
}

ad_array *ad_tril(const ad_array *x, int64_t k) {
    return shape_one(x, OP_TRIL, (shaping_params){.amount = k});
}

ad_array *ad_triu(const ad_array *x, int64_t k) {
    return shape_one(x, OP_TRIU, (shaping_params){.amount = k});
}

ad_array *ad_eye(ad_client *client, ad_dtype dtype, int64_t rows, int64_t columns, int64_t k,
                 ad_placement placement) {
    const op_params params = {
        .shaping = {dtype, placement, .amount = k, .lengths = AD_SHAPE(rows, columns)}};
    return submit_one(client, OP_EYE, &params, 0, NULL);
}

ad_array *ad_linspace(ad_client *client, ad_dtype dtype, ad_scalar start, ad_scalar stop,
                      int64_t count, bool endpoint, ad_placement placement) {
    const op_params params = {
        .range = {dtype, placement, start, stop, .count = count, .endpoint = endpoint}};
    return submit_one(client, OP_LINSPACE, &params, 0, NULL);
}

ad_array *ad_resize(const ad_array *x, ad_shape size, ad_resize_mode mode) {
    return shape_one(x, OP_RESIZE, (shaping_params){.resize_mode = mode, .lengths = size});
}

/* The op takes one signed number for the two: what is cut from the end. */
static ad_status subtract_extra(int64_t *pad_high, int64_t extra, ad_error *err) {
    if (*pad_high < 0 || extra < 0)
        return fail(err, AD_INVALID_ARGUMENT, "%s %" PRId64 " is negative.",
                    extra < 0 ? "extra" : "padding", extra < 0 ? extra : *pad_high);
    *pad_high -= extra;
    return AD_OK;
}

ad_array *ad_conv_transpose(const ad_array *input, const ad_array *weight,
                            const ad_conv_options *options, const int64_t *extra) {
    op_params params = {.product = options ? *options : (ad_conv_options){.groups = 0}};
    const int spatial = input && weight && input->desc.rank <= 5 ? input->desc.rank - 2 : 0;
    for (int i = 0; i < spatial; i++) {
        ad_error err;
        const ad_status status =
            subtract_extra(&params.product.pad_high[i], extra ? extra[i] : 0, &err);
        if (report(status, "conv_transpose", &err) != AD_OK) return NULL;
    }
    return submit_one(NULL, OP_CONV_TRANSPOSE, &params, 2, (const ad_array *[]){input, weight});
}
