/* conv: any view and dtype, as the back ends' dense cross-correlation. */
#include "ops/product.h"

/* With no input elements every sum is empty. */
static ad_status only_bias(job *j, const tensor *bias, const tensor *out) {
    if (!bias) return lower_fill(j, out, ad_int(0));
    tensor column = *bias;
    while (column.desc.rank < out->desc.rank - 1)
        desc_insert_axis(&column.desc, column.desc.rank);
    return lower_copy(j, out, &column);
}

static conv_plan describe(const op_node *node, ad_dtype dtype) {
    const ad_conv_options *options = &node->params.product;
    const array_desc *input = node->in[0], *weight = node->in[1];
    conv_plan plan = {.dtype = dtype,
                      .precision = options->precision,
                      .batch = input->dim[0],
                      .in_channels = input->dim[1],
                      .out_channels = weight->dim[0],
                      .groups = options->groups};
    for (int slot = 0; slot < 3; slot++) {
        const int axis = slot + input->rank - 3, spatial = axis - 2;
        const bool real = spatial >= 0;
        plan.in[slot] = real ? input->dim[axis] : 1;
        plan.kernel[slot] = real ? weight->dim[axis] : 1;
        plan.out[slot] = real ? node->out[0].dim[axis] : 1;
        plan.stride[slot] = real ? options->stride[spatial] : 1;
        plan.dilation[slot] = real ? options->dilation[spatial] : 1;
        plan.pad_low[slot] = real ? options->pad_low[spatial] : 0;
        plan.pad_high[slot] = real ? options->pad_high[spatial] : 0;
    }
    return plan;
}

static ad_status launch_in_slices(job *j, conv_plan plan, const tensor *input, const tensor *weight,
                                  const tensor *output) {
    const int64_t batch = plan.batch, terms = desc_size(&weight->desc) / plan.out_channels;
    const int64_t per_image = desc_size(&output->desc) / batch * terms;
    const int64_t step = slice_length(batch, per_image, plan.dtype);
    plan.weight = tensor_data(weight);
    for (int64_t first = 0; first < batch; first += step) {
        tensor images = *input, results = *output;
        plan.batch = batch - first < step ? batch - first : step;
        desc_narrow(&images.desc, 0, first, plan.batch, 1);
        desc_narrow(&results.desc, 0, first, plan.batch, 1);
        plan.input = tensor_data(&images);
        plan.output = tensor_data(&results);
        j->work = plan.batch * per_image / MULTIPLY_ADDS_PER_ELEMENT;
        TRY(LAUNCH(j, conv, &plan));
    }
    return AD_OK;
}

ad_status lower_conv(job *j, const op_node *node, const tensor *in, const tensor *out) {
    const bool has_bias = node->input_count == 3;
    if (desc_size(&in[0].desc) == 0) return only_bias(j, has_bias ? &in[2] : NULL, out);

    const ad_dtype result = out->desc.dtype;
    const ad_dtype working = j->backend->conv_dtypes & DTYPE_BIT(result) ? result : AD_FLOAT32;
    conv_plan plan = describe(node, working);
    tensor input = in[0], weight = in[1], output = *out;
    for (int axis = 2; node->params.product.flip && axis < weight.desc.rank; axis++)
        desc_flip(&weight.desc, axis);
    TRY(lower_dense(j, &input, working, &input));
    TRY(lower_dense(j, &weight, working, &weight));
    if (has_bias) {
        tensor bias;
        TRY(lower_dense(j, &in[2], working, &bias));
        plan.bias = tensor_data(&bias);
    }
    if (working != result) TRY(job_temporary(j, working, out->desc.rank, out->desc.dim, &output));
    TRY(launch_in_slices(j, plan, &input, &weight, &output));
    return working == result ? AD_OK : lower_copy(j, out, &output);
}
