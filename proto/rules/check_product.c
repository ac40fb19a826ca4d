/* matmul, conv and conv_transpose. */
#include <inttypes.h>

#include "rules/checks.h"

static ad_status check_precision(const op_node *node, ad_error *err) {
    return check_enum((int)node->params.product.precision, AD_PRECISION_FULL, AD_PRECISION_TF32,
                      "precision", err);
}

/* Each element of the output is a sum of `terms` products. */
static ad_status check_work(const op_node *node, int64_t terms, ad_error *err) {
    if ((__int128)desc_size(&node->out[0]) * terms <= MAX_MULTIPLY_ADDS) return AD_OK;
    return fail(err, AD_LIMIT_EXCEEDED,
                "a result of shape %s with %" PRId64 " terms an element is past "
                "the limit of 2^50 multiply-adds.",
                desc_shape_text(&node->out[0]).text, terms);
}

/* The length of the batch axis that is `back` axes before a matrix's two. */
static int64_t batch_length(const array_desc *desc, int back) {
    return desc->rank - 2 - back >= 0 ? desc->dim[desc->rank - 2 - back] : 1;
}

ad_status check_matmul(op_node *node, ad_error *err) {
    const array_desc *a = node->in[0], *b = node->in[1];
    TRY(check_precision(node, err));
    for (int i = 0; i < 2; i++)
        if (node->in[i]->rank == 0)
            return fail_input(node, i, err, AD_SHAPE_MISMATCH,
                              "'%s' has rank 0, and needs at least one axis.",
                              op_input_name(node, i).text);

    const int b_inner = b->rank == 1 ? 0 : b->rank - 2;
    const int64_t k = a->dim[a->rank - 1];
    if (b->dim[b_inner] != k) {
        error_set(err, AD_SHAPE_MISMATCH,
                  "'a' of shape %s has %" PRId64 " columns but 'b' of shape %s has %" PRId64
                  " rows.",
                  desc_shape_text(a).text, k, desc_shape_text(b).text, b->dim[b_inner]);
        blame_input(node, 1, err);
        err->expected.shape = desc_shape(b);
        err->expected.shape.dim[b_inner] = k;
        return AD_SHAPE_MISMATCH;
    }

    int64_t dim[AD_MAX_RANK];
    int rank = 0;
    for (int back = (a->rank > b->rank ? a->rank : b->rank) - 2; back > 0; back--) {
        const int64_t of_a = batch_length(a, back), of_b = batch_length(b, back);
        if (of_a != of_b && of_a != 1 && of_b != 1)
            return fail_input(node, 1, err, AD_SHAPE_MISMATCH,
                              "the batch axes of shapes %s and %s do not "
                              "broadcast; axis %d differs.",
                              desc_shape_text(a).text, desc_shape_text(b).text, -2 - back);
        dim[rank++] = of_a == 1 ? of_b : of_a;
    }
    if (a->rank > 1) dim[rank++] = a->dim[a->rank - 2];
    if (b->rank > 1) dim[rank++] = b->dim[b->rank - 1];
    TRY(add_output(node, dtype_promote(a->dtype, b->dtype), rank, dim, AD_ROW_MAJOR, err));
    return check_work(node, k, err);
}

ad_status check_spatial(int64_t *value, int64_t fallback, const char *what, ad_error *err) {
    if (*value < 0)
        return fail(err, AD_INVALID_ARGUMENT, "%s %" PRId64 " is negative.", what, *value);
    if (*value > INT32_MAX)
        return fail(err, AD_LIMIT_EXCEEDED, "%s %" PRId64 " is past the limit of 2^31 - 1.", what,
                    *value);
    if (*value == 0) *value = fallback;
    return AD_OK;
}

static ad_status conv_dtype(const op_node *node, ad_dtype *dtype, ad_error *err) {
    *dtype = node->in[0]->dtype;
    for (int i = 0; i < node->input_count; i++) {
        if (dtype_kind_of(node->in[i]->dtype) == KIND_COMPLEX)
            return fail_input(node, i, err, AD_DTYPE_MISMATCH,
                              "'%s' is %s, and conv takes real numbers only.",
                              op_input_name(node, i).text, ad_dtype_name(node->in[i]->dtype));
        *dtype = dtype_promote(*dtype, node->in[i]->dtype);
    }
    if (dtype_kind_of(*dtype) == KIND_FLOAT) return AD_OK;
    error_set(err, AD_DTYPE_MISMATCH, "'input' is %s and 'weight' is %s, but one must be a float.",
              ad_dtype_name(node->in[0]->dtype), ad_dtype_name(node->in[1]->dtype));
    blame_input(node, 1, err);
    err->expected.dtype = dtype_promote(*dtype, AD_FLOAT32);
    error_hint(err, AD_FIX_CAST, "Cast 'weight' to %s.", ad_dtype_name(err->expected.dtype));
    return AD_DTYPE_MISMATCH;
}

ad_status check_images(const op_node *node, ad_error *err) {
    if (node->in[0]->rank >= 3 && node->in[0]->rank <= 5) return AD_OK;
    return fail_input(node, 0, err, AD_SHAPE_MISMATCH,
                      "'%s' has shape %s, and must be (batch, channels) "
                      "followed by 1 to 3 spatial axes.",
                      op_input_name(node, 0).text, desc_shape_text(node->in[0]).text);
}

/* `layout` words the weight's first two axes. */
static ad_status check_ranks_and_groups(op_node *node, const char *layout, ad_error *err) {
    const array_desc *input = node->in[0], *weight = node->in[1];
    TRY(check_images(node, err));
    if (weight->rank != input->rank)
        return fail_input(node, 1, err, AD_SHAPE_MISMATCH,
                          "'weight' has shape %s, and must have rank %d as 'input' does: "
                          "(%s, kernel...).",
                          desc_shape_text(weight).text, input->rank, layout);
    for (int axis = 2; axis < weight->rank; axis++)
        if (weight->dim[axis] == 0)
            return fail_input(node, 1, err, AD_SHAPE_MISMATCH, "the kernel is empty along axis %d.",
                              axis);

    TRY(check_spatial(&node->params.product.groups, 1, "groups", err));
    const int64_t groups = node->params.product.groups;
    if (input->dim[1] % groups == 0) return AD_OK;
    return fail_input(node, 0, err, AD_SHAPE_MISMATCH,
                      "the %" PRId64 " channels of 'input' do not divide into %" PRId64 " groups.",
                      input->dim[1], groups);
}

static ad_status check_channels(op_node *node, ad_error *err) {
    const array_desc *input = node->in[0], *weight = node->in[1];
    TRY(check_ranks_and_groups(node, "filters, channels / groups", err));
    const int64_t groups = node->params.product.groups, filters = weight->dim[0];
    if (filters % groups != 0)
        return fail_input(node, 1, err, AD_SHAPE_MISMATCH,
                          "the %" PRId64 " filters of 'weight' do not divide "
                          "into %" PRId64 " groups.",
                          filters, groups);
    if (weight->dim[1] != input->dim[1] / groups) {
        error_set(err, AD_SHAPE_MISMATCH,
                  "'weight' of shape %s takes %" PRId64
                  " channels but 'input' of shape %s has %" PRId64 "%s.",
                  desc_shape_text(weight).text, weight->dim[1], desc_shape_text(input).text,
                  input->dim[1] / groups, groups > 1 ? " a group" : "");
        blame_input(node, 1, err);
        err->expected.shape = desc_shape(weight);
        err->expected.shape.dim[1] = input->dim[1] / groups;
        error_hint(err, AD_FIX_NONE, "Channels are axis 1 of both.");
        return AD_SHAPE_MISMATCH;
    }
    if (node->input_count == 3 && (node->in[2]->rank != 1 || node->in[2]->dim[0] != filters)) {
        error_set(err, AD_SHAPE_MISMATCH,
                  "'bias' has shape %s, and must be (%" PRId64 "): one value a filter.",
                  desc_shape_text(node->in[2]).text, filters);
        blame_input(node, 2, err);
        err->expected.shape = AD_SHAPE(filters);
        return AD_SHAPE_MISMATCH;
    }
    return AD_OK;
}

static ad_status spatial_length(op_node *node, int spatial, int64_t *length, ad_error *err) {
    ad_conv_options *options = &node->params.product;
    TRY(check_spatial(&options->stride[spatial], 1, "stride", err));
    TRY(check_spatial(&options->dilation[spatial], 1, "dilation", err));
    TRY(check_spatial(&options->pad_low[spatial], 0, "padding", err));
    TRY(check_spatial(&options->pad_high[spatial], 0, "padding", err));

    const int axis = spatial + 2;
    const int64_t taps = node->in[1]->dim[axis];
    const int64_t padded =
        node->in[0]->dim[axis] + options->pad_low[spatial] + options->pad_high[spatial];
    const __int128 reach = (__int128)(taps - 1) * options->dilation[spatial] + 1;
    if (reach > padded) {
        error_set(err, AD_SHAPE_MISMATCH,
                  "along axis %d, a kernel of %" PRId64 " with dilation %" PRId64
                  " is longer than the padded input's %" PRId64 ".",
                  axis, taps, options->dilation[spatial], padded);
        blame_input(node, 1, err);
        error_hint(err, AD_FIX_NONE, "Add padding or use a smaller kernel.");
        return AD_SHAPE_MISMATCH;
    }
    *length = (padded - (int64_t)reach) / options->stride[spatial] + 1;
    return AD_OK;
}

ad_status check_conv(op_node *node, ad_error *err) {
    const array_desc *input = node->in[0], *weight = node->in[1];
    ad_dtype dtype;
    TRY(check_precision(node, err));
    TRY(check_channels(node, err));
    TRY(conv_dtype(node, &dtype, err));

    int64_t dim[5] = {input->dim[0], weight->dim[0]}, terms = weight->dim[1];
    for (int axis = 2; axis < input->rank; axis++) {
        TRY(spatial_length(node, axis - 2, &dim[axis], err));
        terms *= weight->dim[axis];
    }
    TRY(add_output(node, dtype, input->rank, dim, AD_ROW_MAJOR, err));
    return check_work(node, terms, err);
}

#define MAX_PHASES 65536 /* along one axis of conv_transpose; lowering visits each */

static ad_status transposed_length(op_node *node, int spatial, int64_t *length, ad_error *err) {
    ad_conv_options *options = &node->params.product;
    const int64_t high = options->pad_high[spatial];
    TRY(check_spatial(&options->stride[spatial], 1, "stride", err));
    TRY(check_spatial(&options->dilation[spatial], 1, "dilation", err));
    TRY(check_spatial(&options->pad_low[spatial], 0, "padding", err));
    if (high < -INT32_MAX || high > INT32_MAX)
        return fail(err, AD_LIMIT_EXCEEDED, "padding %" PRId64 " is past the limit of 2^31 - 1.",
                    high);

    const int axis = spatial + 2;
    const int64_t taps = node->in[1]->dim[axis], stride = options->stride[spatial];
    const __int128 reach = (__int128)(taps - 1) * options->dilation[spatial] + 1;
    const __int128 uncut = (__int128)(node->in[0]->dim[axis] - 1) * stride + reach;
    if (reach > INT32_MAX)
        return fail_input(node, 1, err, AD_LIMIT_EXCEEDED,
                          "along axis %d, the dilated kernel is past the limit of 2^31 - 1.", axis);
    if (taps > MAX_PHASES && stride > MAX_PHASES)
        return fail(err, AD_LIMIT_EXCEEDED,
                    "along axis %d, kernel and stride are both past the limit of %d.", axis,
                    MAX_PHASES);
    if (uncut > MAX_ELEMENTS)
        return fail(err, AD_LIMIT_EXCEEDED, "axis %d would be past the limit of 2^40 elements.",
                    axis);
    *length = (int64_t)uncut - options->pad_low[spatial] - high;
    if (*length > 0) return AD_OK;
    return fail_hint(err, AD_SHAPE_MISMATCH, "Use less padding.",
                     "along axis %d, padding of %" PRId64 " and %" PRId64
                     " leaves nothing of a result of %" PRId64 ".",
                     axis, options->pad_low[spatial], high, (int64_t)uncut);
}

ad_status check_conv_transpose(op_node *node, ad_error *err) {
    const array_desc *input = node->in[0], *weight = node->in[1];
    const ad_conv_options *options = &node->params.product;
    ad_dtype dtype;
    TRY(check_precision(node, err));
    TRY(check_ranks_and_groups(node, "channels, filters / groups", err));
    if (weight->dim[0] != input->dim[1]) {
        error_set(err, AD_SHAPE_MISMATCH,
                  "'weight' of shape %s takes %" PRId64
                  " channels but 'input' of shape %s has %" PRId64 ".",
                  desc_shape_text(weight).text, weight->dim[0], desc_shape_text(input).text,
                  input->dim[1]);
        blame_input(node, 1, err);
        err->expected.shape = desc_shape(weight);
        err->expected.shape.dim[0] = input->dim[1];
        error_hint(err, AD_FIX_NONE, "Channels are axis 0 of 'weight' and axis 1 of 'input'.");
        return AD_SHAPE_MISMATCH;
    }
    TRY(conv_dtype(node, &dtype, err));
    if (weight->dim[1] > MAX_ELEMENTS / options->groups)
        return fail(err, AD_LIMIT_EXCEEDED, "the filters are past the limit of 2^40 elements.");

    int64_t dim[5] = {input->dim[0], weight->dim[1] * options->groups};
    int64_t terms = input->dim[1] / options->groups;
    for (int axis = 2; axis < input->rank; axis++) {
        TRY(transposed_length(node, axis - 2, &dim[axis], err));
        /* Only taps a whole number of strides apart meet in one result. */
        const int64_t taps = weight->dim[axis], span = (taps - 1) * options->dilation[axis - 2];
        const int64_t meeting = span / options->stride[axis - 2] + 1;
        terms *= meeting < taps ? meeting : taps;
    }
    TRY(add_output(node, dtype, input->rank, dim, AD_ROW_MAJOR, err));
    return check_work(node, terms, err);
}
