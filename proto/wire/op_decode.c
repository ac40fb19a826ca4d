#include "wire/codec.h"

static ad_scalar scalar_decode(const Arrayd__Scalar *scalar) {
    switch (scalar ? scalar->value_case : ARRAYD__SCALAR__VALUE__NOT_SET) {
    case ARRAYD__SCALAR__VALUE_INTEGER: return ad_int(scalar->integer);
    case ARRAYD__SCALAR__VALUE_TRUTH: return ad_bool(scalar->truth);
    case ARRAYD__SCALAR__VALUE_NATURAL: return ad_uint(scalar->natural);
    case ARRAYD__SCALAR__VALUE_REAL: return ad_float(scalar->real);
    case ARRAYD__SCALAR__VALUE_PAIR: return ad_complex(scalar->pair->real, scalar->pair->imag);
    default: return (ad_scalar){0}; /* literal_check() refuses it, if the op needs one */
    }
}

static ad_status shape_decode(const int64_t *dim, size_t rank, ad_shape *out, ad_error *err) {
    if (rank > AD_MAX_RANK) return shape_check((int)rank, dim, err);
    out->rank = (int)rank;
    for (size_t axis = 0; axis < rank; axis++)
        out->dim[axis] = dim[axis];
    return AD_OK;
}

static ad_status form_decode(const Arrayd__Form *form, form_params *out, ad_error *err) {
    *out = (form_params){.dtype = (ad_dtype)form->dtype,
                         .placement = (ad_placement)form->placement,
                         .order = (ad_order)form->order,
                         .copy = (ad_copy_policy)form->copy,
                         .value = scalar_decode(form->value)};
    return shape_decode(form->shape, form->n_shape, &out->shape, err);
}

static range_params range_decode(const Arrayd__Range *range) {
    return (range_params){.dtype = (ad_dtype)range->dtype,
                          .placement = (ad_placement)range->placement,
                          .start = scalar_decode(range->start),
                          .stop = scalar_decode(range->stop),
                          .step = scalar_decode(range->step),
                          .count = range->count,
                          .endpoint = range->endpoint};
}

static ad_status shaping_decode(const Arrayd__Shaping *in, shaping_params *out, ad_error *err) {
    *out = (shaping_params){.dtype = (ad_dtype)in->dtype,
                            .placement = (ad_placement)in->placement,
                            .axis = in->axis,
                            .amount = in->amount,
                            .pad_mode = (ad_pad_mode)in->pad_mode,
                            .resize_mode = (ad_resize_mode)in->resize_mode,
                            .value = scalar_decode(in->value)};
    TRY(shape_decode(in->lengths, in->n_lengths, &out->lengths, err));
    return shape_decode(in->high, in->n_high, &out->high, err);
}

static ad_status random_decode(const Arrayd__Random *in, random_params *out, ad_error *err) {
    *out = (random_params){.dtype = (ad_dtype)in->dtype,
                           .placement = (ad_placement)in->placement,
                           .low = scalar_decode(in->low),
                           .high = scalar_decode(in->high),
                           .state = {in->seed, in->position}};
    return shape_decode(in->shape, in->n_shape, &out->shape, err);
}

static axis_params axis_decode(const Arrayd__Axis *axis) {
    return (axis_params){axis->axis, axis->has_start_case ? axis->start : AD_NONE,
                         axis->has_stop_case ? axis->stop : AD_NONE,
                         axis->has_step_case ? axis->step : AD_NONE};
}

static ad_status spatial_decode(const int64_t *values, size_t count, int64_t out[3],
                                ad_error *err) {
    if (count > 3)
        return fail(err, AD_INVALID_ARGUMENT, "a list has %zu entries, for at most 3 spatial axes.",
                    count);
    for (size_t i = 0; i < count; i++)
        out[i] = values[i];
    return AD_OK;
}

static ad_status product_decode(const Arrayd__Product *product, ad_conv_options *out,
                                ad_error *err) {
    *out = (ad_conv_options){.groups = product->groups,
                             .flip = product->flip,
                             .precision = (ad_precision)product->precision};
    TRY(spatial_decode(product->stride, product->n_stride, out->stride, err));
    TRY(spatial_decode(product->dilation, product->n_dilation, out->dilation, err));
    TRY(spatial_decode(product->pad_low, product->n_pad_low, out->pad_low, err));
    return spatial_decode(product->pad_high, product->n_pad_high, out->pad_high, err);
}

static indexing_params indexing_decode(const Arrayd__Indexing *in) {
    return (indexing_params){in->axis,         in->bins,         in->low,        in->high,
                             in->with_indices, in->with_inverse, in->with_counts};
}

static term term_decode(const Arrayd__Term *in) {
    term t = {.kind = (term_kind)in->kind_case, .arg_count = (int)in->n_args};
    for (size_t i = 0; i < in->n_args && i < COUNT_OF(t.arg); i++)
        t.arg[i] = in->args[i];
    switch (t.kind) {
    case TERM_INPUT: t.arg[0] = in->input; break;
    case TERM_LEFT: t.arg[0] = in->left; break;
    case TERM_RIGHT: t.arg[0] = in->right; break;
    case TERM_CAPTURE: t.arg[0] = in->capture; break;
    case TERM_CONSTANT: t.constant = scalar_decode(in->constant); break;
    case TERM_CAST: t.dtype = (ad_dtype)in->cast; break;
    case TERM_CALL: t.function = (ad_function)in->call; break;
    }
    return t;
}

static ad_status terms_decode(Arrayd__Term *const *in, size_t count, term *terms, ad_error *err) {
    TRY(formula_check_length((int)count, err));
    for (size_t i = 0; i < count; i++)
        terms[i] = term_decode(in[i]);
    return AD_OK;
}

static ad_status elementwise_decode(const Arrayd__Elementwise *in, elementwise_params *out,
                                    term *terms, ad_error *err) {
    if (in->n_arguments > MAX_ARITY)
        return fail(err, AD_INVALID_ARGUMENT, "no function takes %zu arguments.", in->n_arguments);
    *out = (elementwise_params){(ad_function)in->function, .map = {(int)in->n_terms, terms},
                                .captures = in->captures};
    for (size_t i = 0; i < in->n_arguments; i++)
        out->literals[i] = scalar_decode(in->arguments[i]);
    return terms_decode(in->terms, in->n_terms, terms, err);
}

static ad_status ordering_decode(const Arrayd__Ordering *ordering, ordering_params *out,
                                 term *terms, ad_error *err) {
    TRY(terms_decode(ordering->less, ordering->n_less, terms, err));
    *out = (ordering_params){.axis = ordering->axis,
                             .direction = (ad_direction)ordering->direction,
                             .num_keys = ordering->num_keys,
                             .captures = ordering->captures,
                             .less = {(int)ordering->n_less, terms},
                             .k = ordering->k,
                             .q = ordering->q,
                             .nans = (ad_nan_policy)ordering->nans,
                             .side = (ad_side)ordering->side};
    return AD_OK;
}

static ad_status reduction_decode(const Arrayd__Reduction *reduction, reduction_params *out,
                                  ad_error *err) {
    if (reduction->n_axes > AD_MAX_RANK)
        return shape_check((int)reduction->n_axes, reduction->axes, err);
    if (reduction->all_axes && reduction->n_axes)
        return fail(err, AD_INVALID_ARGUMENT, "it has both a list of axes and all_axes.");
    *out = (reduction_params){.axes.rank = reduction->all_axes ? -1 : (int)reduction->n_axes,
                              .options = {reduction->keepdims, (ad_dtype)reduction->dtype,
                                          reduction->correction, reduction->include_initial},
                              .epsilon = reduction->epsilon};
    for (size_t i = 0; i < reduction->n_axes; i++)
        out->axes.dim[i] = reduction->axes[i];
    return AD_OK;
}

static ad_status pooling_decode(const Arrayd__Pooling *pooling, ad_pool_options *out,
                                ad_error *err) {
    *out = (ad_pool_options){.skip_padding = pooling->skip_padding};
    TRY(spatial_decode(pooling->window, pooling->n_window, out->window, err));
    TRY(spatial_decode(pooling->stride, pooling->n_stride, out->stride, err));
    TRY(spatial_decode(pooling->dilation, pooling->n_dilation, out->dilation, err));
    TRY(spatial_decode(pooling->pad_low, pooling->n_pad_low, out->pad_low, err));
    return spatial_decode(pooling->pad_high, pooling->n_pad_high, out->pad_high, err);
}

static const Arrayd__Op__ParamsCase family_fields[] = {
    [FAMILY_NONE] = ARRAYD__OP__PARAMS__NOT_SET,
    [FAMILY_FORM] = ARRAYD__OP__PARAMS_FORM,
    [FAMILY_RANGE] = ARRAYD__OP__PARAMS_RANGE,
    [FAMILY_RANDOM] = ARRAYD__OP__PARAMS_RANDOM,
    [FAMILY_SHAPING] = ARRAYD__OP__PARAMS_SHAPING,
    [FAMILY_AXIS] = ARRAYD__OP__PARAMS_AXIS,
    [FAMILY_PRODUCT] = ARRAYD__OP__PARAMS_PRODUCT,
    [FAMILY_INDEXING] = ARRAYD__OP__PARAMS_INDEXING,
    [FAMILY_ORDERING] = ARRAYD__OP__PARAMS_ORDERING,
    [FAMILY_ELEMENTWISE] = ARRAYD__OP__PARAMS_ELEMENTWISE,
    [FAMILY_REDUCTION] = ARRAYD__OP__PARAMS_REDUCTION,
    [FAMILY_POOLING] = ARRAYD__OP__PARAMS_POOLING,
};

#define OR_EMPTY(member, Type, INIT) (op->params_case ? op->member : &(const Type)INIT)

static ad_status params_decode(const Arrayd__Op *op, op_params *params, term *terms,
                               ad_error *err) {
    const op_family family = op_lookup((op_code)op->code)->family;
    if (op->params_case && op->params_case != family_fields[family])
        return fail(err, AD_PROTOCOL_ERROR,
                    "the request carries the parameters of another kind of op.");

    /* An option that this daemon does not know would be ignored, and the result silently wrong.
     * Every member of the union starts with its ProtobufCMessage. */
    if (op->base.n_unknown_fields ||
        (op->params_case && ((const ProtobufCMessage *)op->form)->n_unknown_fields))
        return fail_hint(err, AD_UNSUPPORTED, HINT_OLD_DAEMON,
                         "the request has a field that this daemon does not know.");

    switch (family) {
    case FAMILY_FORM:
        return form_decode(OR_EMPTY(form, Arrayd__Form, ARRAYD__FORM__INIT), &params->form, err);
    case FAMILY_PRODUCT:
        return product_decode(OR_EMPTY(product, Arrayd__Product, ARRAYD__PRODUCT__INIT),
                              &params->product, err);
    case FAMILY_ORDERING:
        return ordering_decode(OR_EMPTY(ordering, Arrayd__Ordering, ARRAYD__ORDERING__INIT),
                               &params->ordering, terms, err);
    case FAMILY_ELEMENTWISE:
        return elementwise_decode(
            OR_EMPTY(elementwise, Arrayd__Elementwise, ARRAYD__ELEMENTWISE__INIT),
            &params->elementwise, terms, err);
    case FAMILY_RANDOM:
        return random_decode(OR_EMPTY(random, Arrayd__Random, ARRAYD__RANDOM__INIT),
                             &params->random, err);
    case FAMILY_SHAPING:
        return shaping_decode(OR_EMPTY(shaping, Arrayd__Shaping, ARRAYD__SHAPING__INIT),
                              &params->shaping, err);
    case FAMILY_RANGE:
        params->range = range_decode(OR_EMPTY(range, Arrayd__Range, ARRAYD__RANGE__INIT));
        break;
    case FAMILY_INDEXING:
        params->indexing =
            indexing_decode(OR_EMPTY(indexing, Arrayd__Indexing, ARRAYD__INDEXING__INIT));
        break;
    case FAMILY_AXIS:
        params->axis = axis_decode(OR_EMPTY(axis, Arrayd__Axis, ARRAYD__AXIS__INIT));
        break;
    case FAMILY_REDUCTION:
        return reduction_decode(OR_EMPTY(reduction, Arrayd__Reduction, ARRAYD__REDUCTION__INIT),
                                &params->reduction, err);
    case FAMILY_POOLING:
        return pooling_decode(OR_EMPTY(pooling, Arrayd__Pooling, ARRAYD__POOLING__INIT),
                              &params->pooling, err);
    case FAMILY_NONE: break;
    }
    return AD_OK;
}

ad_status node_decode(const Arrayd__Op *op, op_node *node, term *terms, ad_error *err) {
    const op_def *def = op_lookup((op_code)op->code);
    if (!def)
        return fail_hint(err, AD_UNSUPPORTED, HINT_OLD_DAEMON, "this daemon has no op %d.",
                         (int)op->code);
    TRY(op_check_arity(def, (int64_t)op->n_inputs, err));
    node->code = (op_code)op->code;
    node->input_count = (int)op->n_inputs;
    return params_decode(op, &node->params, terms, err);
}

ad_status node_check_outputs(const op_node *node, const Arrayd__Op *op, ad_error *err) {
    if ((size_t)node->output_count == op->n_outputs) return AD_OK;
    return fail(err, AD_PROTOCOL_ERROR, "it gives %d results, but %zu output handles were sent.",
                node->output_count, op->n_outputs);
}
