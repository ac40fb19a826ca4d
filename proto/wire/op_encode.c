#include "wire/codec.h"

static Arrayd__Scalar *scalar_encode(const ad_scalar *value, wire_scalar *out) {
    Arrayd__Scalar *scalar = &out->scalar;
    *scalar = (Arrayd__Scalar)ARRAYD__SCALAR__INIT;
    switch (value->dtype) {
    case AD_BOOL:
        scalar->value_case = ARRAYD__SCALAR__VALUE_TRUTH;
        scalar->truth = value->as.i != 0;
        return scalar;
    case AD_INT64:
        scalar->value_case = ARRAYD__SCALAR__VALUE_INTEGER;
        scalar->integer = value->as.i;
        return scalar;
    case AD_UINT64:
        scalar->value_case = ARRAYD__SCALAR__VALUE_NATURAL;
        scalar->natural = value->as.u;
        return scalar;
    case AD_FLOAT64:
        scalar->value_case = ARRAYD__SCALAR__VALUE_REAL;
        scalar->real = value->as.f[0];
        return scalar;
    case AD_COMPLEX128:
        out->pair = (Arrayd__Complex)ARRAYD__COMPLEX__INIT;
        out->pair.has_real_case = ARRAYD__COMPLEX__HAS_REAL_REAL;
        out->pair.has_imag_case = ARRAYD__COMPLEX__HAS_IMAG_IMAG;
        out->pair.real = value->as.f[0];
        out->pair.imag = value->as.f[1];
        scalar->value_case = ARRAYD__SCALAR__VALUE_PAIR;
        scalar->pair = &out->pair;
        return scalar;
    default: return NULL;
    }
}

static ad_status shape_encode(const ad_shape *shape, int64_t **dim, size_t *rank, ad_error *err) {
    if (shape->rank < 0 || shape->rank > AD_MAX_RANK)
        return shape_check(shape->rank, shape->dim, err);
    *dim = (int64_t *)shape->dim;
    *rank = (size_t)shape->rank;
    return AD_OK;
}

static ad_status form_encode(const form_params *params, wire_op *out, ad_error *err) {
    Arrayd__Form *form = out->op.form = &out->params.form;
    out->op.params_case = ARRAYD__OP__PARAMS_FORM;
    *form = (Arrayd__Form)ARRAYD__FORM__INIT;
    form->dtype = (Arrayd__Dtype)params->dtype;
    form->placement = (Arrayd__Placement)params->placement;
    form->order = (Arrayd__Order)params->order;
    form->copy = (Arrayd__CopyPolicy)params->copy;
    form->value = scalar_encode(&params->value, &out->scalars[0]);
    return shape_encode(&params->shape, &form->shape, &form->n_shape, err);
}

static void range_encode(const range_params *params, wire_op *out) {
    Arrayd__Range *range = out->op.range = &out->params.range;
    out->op.params_case = ARRAYD__OP__PARAMS_RANGE;
    *range = (Arrayd__Range)ARRAYD__RANGE__INIT;
    range->dtype = (Arrayd__Dtype)params->dtype;
    range->placement = (Arrayd__Placement)params->placement;
    range->start = scalar_encode(&params->start, &out->scalars[0]);
    range->stop = scalar_encode(&params->stop, &out->scalars[1]);
    range->step = scalar_encode(&params->step, &out->scalars[2]);
    range->count = params->count;
    range->endpoint = params->endpoint;
}

static ad_status shaping_encode(const shaping_params *params, wire_op *out, ad_error *err) {
    Arrayd__Shaping *shaping = out->op.shaping = &out->params.shaping;
    out->op.params_case = ARRAYD__OP__PARAMS_SHAPING;
    *shaping = (Arrayd__Shaping)ARRAYD__SHAPING__INIT;
    shaping->dtype = (Arrayd__Dtype)params->dtype;
    shaping->placement = (Arrayd__Placement)params->placement;
    shaping->axis = params->axis;
    shaping->amount = params->amount;
    shaping->pad_mode = (Arrayd__PadMode)params->pad_mode;
    shaping->value = scalar_encode(&params->value, &out->scalars[0]);
    shaping->resize_mode = (Arrayd__ResizeMode)params->resize_mode;
    TRY(shape_encode(&params->lengths, &shaping->lengths, &shaping->n_lengths, err));
    return shape_encode(&params->high, &shaping->high, &shaping->n_high, err);
}

static ad_status random_encode(const random_params *params, wire_op *out, ad_error *err) {
    Arrayd__Random *random = out->op.random = &out->params.random;
    out->op.params_case = ARRAYD__OP__PARAMS_RANDOM;
    *random = (Arrayd__Random)ARRAYD__RANDOM__INIT;
    random->dtype = (Arrayd__Dtype)params->dtype;
    random->placement = (Arrayd__Placement)params->placement;
    random->seed = params->state.seed;
    random->position = params->state.position;
    random->low = scalar_encode(&params->low, &out->scalars[0]);
    random->high = scalar_encode(&params->high, &out->scalars[1]);
    return shape_encode(&params->shape, &random->shape, &random->n_shape, err);
}

static void axis_encode(const axis_params *params, wire_op *out) {
    Arrayd__Axis *axis = out->op.axis = &out->params.axis;
    out->op.params_case = ARRAYD__OP__PARAMS_AXIS;
    *axis = (Arrayd__Axis)ARRAYD__AXIS__INIT;
    axis->axis = params->axis;
    axis->start = params->start;
    axis->stop = params->stop;
    axis->step = params->step;
    axis->has_start_case = ARRAYD__AXIS__HAS_START_START; /* even AD_NONE, which may be an index */
    if (params->stop != AD_NONE) axis->has_stop_case = ARRAYD__AXIS__HAS_STOP_STOP;
    if (params->step != AD_NONE) axis->has_step_case = ARRAYD__AXIS__HAS_STEP_STEP;
}

/* Trailing zeros are defaults, and need not travel. */
static size_t given(const int64_t values[3]) {
    return values[2] ? 3 : values[1] ? 2 : values[0] ? 1 : 0;
}

static void product_encode(const ad_conv_options *params, wire_op *out) {
    Arrayd__Product *product = out->op.product = &out->params.product;
    out->op.params_case = ARRAYD__OP__PARAMS_PRODUCT;
    *product = (Arrayd__Product)ARRAYD__PRODUCT__INIT;
    product->n_stride = given(product->stride = (int64_t *)params->stride);
    product->n_dilation = given(product->dilation = (int64_t *)params->dilation);
    product->n_pad_low = given(product->pad_low = (int64_t *)params->pad_low);
    product->n_pad_high = given(product->pad_high = (int64_t *)params->pad_high);
    product->groups = params->groups;
    product->flip = params->flip;
    product->precision = (Arrayd__Precision)params->precision;
}

static void indexing_encode(const indexing_params *params, wire_op *out) {
    Arrayd__Indexing *indexing = out->op.indexing = &out->params.indexing;
    out->op.params_case = ARRAYD__OP__PARAMS_INDEXING;
    *indexing = (Arrayd__Indexing)ARRAYD__INDEXING__INIT;
    indexing->axis = params->axis;
    indexing->bins = params->bins;
    indexing->low = params->low;
    indexing->high = params->high;
    indexing->with_indices = params->with_indices;
    indexing->with_inverse = params->with_inverse;
    indexing->with_counts = params->with_counts;
}

static void term_encode(const term *t, Arrayd__Term *out, wire_scalar *scalar) {
    *out = (Arrayd__Term)ARRAYD__TERM__INIT;
    out->kind_case = (Arrayd__Term__KindCase)t->kind;
    out->n_args = (size_t)t->arg_count;
    out->args = (int32_t *)t->arg;
    switch (t->kind) {
    case TERM_INPUT: out->input = t->arg[0]; break;
    case TERM_LEFT: out->left = t->arg[0]; break;
    case TERM_RIGHT: out->right = t->arg[0]; break;
    case TERM_CAPTURE: out->capture = t->arg[0]; break;
    case TERM_CONSTANT: out->constant = scalar_encode(&t->constant, scalar); break;
    case TERM_CAST: out->cast = (Arrayd__Dtype)t->dtype; break;
    case TERM_CALL: out->call = (Arrayd__Function)t->function; break;
    }
}

static ad_status formula_encode(const formula *f, wire_op *out, ad_error *err) {
    TRY(formula_check_length(f->count, err));
    for (int i = 0; i < f->count; i++) {
        out->term_list[i] = &out->terms[i];
        term_encode(&f->terms[i], &out->terms[i], &out->scalars[i]);
    }
    return AD_OK;
}

static ad_status ordering_encode(const ordering_params *params, wire_op *out, ad_error *err) {
    TRY(formula_encode(&params->less, out, err));
    Arrayd__Ordering *ordering = out->op.ordering = &out->params.ordering;
    out->op.params_case = ARRAYD__OP__PARAMS_ORDERING;
    *ordering = (Arrayd__Ordering)ARRAYD__ORDERING__INIT;
    ordering->axis = params->axis;
    ordering->direction = (Arrayd__Direction)params->direction;
    ordering->num_keys = params->num_keys;
    ordering->captures = params->captures;
    ordering->k = params->k;
    ordering->q = params->q;
    ordering->nans = (Arrayd__NanPolicy)params->nans;
    ordering->side = (Arrayd__Side)params->side;
    ordering->n_less = (size_t)params->less.count;
    ordering->less = out->term_list;
    return AD_OK;
}

static ad_status elementwise_encode(const elementwise_params *params, wire_op *out, ad_error *err) {
    TRY(formula_encode(&params->map, out, err));
    Arrayd__Elementwise *elementwise = out->op.elementwise = &out->params.elementwise;
    out->op.params_case = ARRAYD__OP__PARAMS_ELEMENTWISE;
    *elementwise = (Arrayd__Elementwise)ARRAYD__ELEMENTWISE__INIT;
    elementwise->function = (Arrayd__Function)params->function;
    elementwise->captures = params->captures;
    elementwise->n_terms = (size_t)params->map.count;
    elementwise->terms = out->term_list;
    elementwise->arguments = out->argument_list;
    for (size_t i = 0; i < MAX_ARITY && params->map.count == 0; i++) {
        out->argument_list[i] = &out->scalars[i].scalar;
        if (scalar_encode(&params->literals[i], &out->scalars[i])) elementwise->n_arguments = i + 1;
    }
    return AD_OK;
}

static ad_status reduction_encode(const reduction_params *params, wire_op *out, ad_error *err) {
    const int count = params->axes.rank;
    if (count < -1 || count > AD_MAX_RANK) return shape_check(count, params->axes.dim, err);
    Arrayd__Reduction *reduction = out->op.reduction = &out->params.reduction;
    out->op.params_case = ARRAYD__OP__PARAMS_REDUCTION;
    *reduction = (Arrayd__Reduction)ARRAYD__REDUCTION__INIT;
    reduction->all_axes = count < 0;
    reduction->n_axes = count < 0 ? 0 : (size_t)count;
    reduction->axes = (int64_t *)params->axes.dim;
    reduction->keepdims = params->options.keepdims;
    reduction->dtype = (Arrayd__Dtype)params->options.dtype;
    reduction->correction = params->options.correction;
    reduction->include_initial = params->options.include_initial;
    reduction->epsilon = params->epsilon;
    return AD_OK;
}

static void pooling_encode(const ad_pool_options *params, wire_op *out) {
    Arrayd__Pooling *pooling = out->op.pooling = &out->params.pooling;
    out->op.params_case = ARRAYD__OP__PARAMS_POOLING;
    *pooling = (Arrayd__Pooling)ARRAYD__POOLING__INIT;
    pooling->n_window = given(pooling->window = (int64_t *)params->window);
    pooling->n_stride = given(pooling->stride = (int64_t *)params->stride);
    pooling->n_dilation = given(pooling->dilation = (int64_t *)params->dilation);
    pooling->n_pad_low = given(pooling->pad_low = (int64_t *)params->pad_low);
    pooling->n_pad_high = given(pooling->pad_high = (int64_t *)params->pad_high);
    pooling->skip_padding = params->skip_padding;
}

ad_status op_encode(const op_node *node, wire_op *out, ad_error *err) {
    out->op = (Arrayd__Op)ARRAYD__OP__INIT;
    out->op.code = (Arrayd__OpCode)node->code;
    switch (op_lookup(node->code)->family) {
    case FAMILY_FORM: return form_encode(&node->params.form, out, err);
    case FAMILY_ORDERING: return ordering_encode(&node->params.ordering, out, err);
    case FAMILY_ELEMENTWISE: return elementwise_encode(&node->params.elementwise, out, err);
    case FAMILY_RANDOM: return random_encode(&node->params.random, out, err);
    case FAMILY_SHAPING: return shaping_encode(&node->params.shaping, out, err);
    case FAMILY_RANGE: range_encode(&node->params.range, out); break;
    case FAMILY_INDEXING: indexing_encode(&node->params.indexing, out); break;
    case FAMILY_AXIS: axis_encode(&node->params.axis, out); break;
    case FAMILY_PRODUCT: product_encode(&node->params.product, out); break;
    case FAMILY_REDUCTION: return reduction_encode(&node->params.reduction, out, err);
    case FAMILY_POOLING: pooling_encode(&node->params.pooling, out); break;
    case FAMILY_NONE: break;
    }
    return AD_OK;
}
