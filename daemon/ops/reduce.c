/* Reductions, running totals and normalisation. Statistics that a later pass needs are kept in the
 * working dtype, so that a 16-bit float is rounded only once. */
#include <math.h>

#include "ops/fold.h"
#include "ops/slabs.h"

/* An array that is being reduced, and what is known so far about each of its lines. */
typedef struct lines {
    uint32_t axes;
    int64_t length;
    ad_dtype work;
    int known;    /* how many of `in` are in use */
    tensor in[3]; /* x, then statistics that broadcast against it */
} lines;

static lines lines_of(const op_node *node, const tensor *x) {
    const ad_dtype dtype = x->desc.dtype;
    lines l = {.axes = node->params.reduction.mask,
               .length = 1,
               .work = dtype_kind_of(dtype) < KIND_FLOAT ? AD_FLOAT64
                                                         : dtype_promote(dtype, AD_FLOAT32),
               .known = 1,
               .in = {*x}};
    for (int axis = 0; axis < x->desc.rank; axis++)
        if (l.axes & AXIS_BIT(axis)) l.length *= x->desc.dim[axis];
    return l;
}

static int operand(expression *e, const lines *l, int index) {
    return expr_input(e, index, l->in[index].desc.dtype);
}

/* Begins an expression with x in the working dtype, less its line's first statistic if any. */
static int begin_centred(expression *e, const lines *l) {
    expr_init(e);
    const int x = expr_cast(e, operand(e, l, 0), l->work);
    return l->known > 1 ? expr_binary(e, AD_SUBTRACT, x, operand(e, l, 1)) : x;
}

static int begin_total(expression *e, ad_dtype dtype) {
    expr_init(e);
    return expr_input(e, 0, dtype);
}

static int squared_magnitude(expression *e, int a) {
    if (dtype_kind_of(e->code[a].dtype) != KIND_COMPLEX) return expr_binary(e, AD_MULTIPLY, a, a);
    const int real = squared_magnitude(e, expr_unary(e, AD_REAL, a));
    return expr_binary(e, AD_ADD, real, squared_magnitude(e, expr_unary(e, AD_IMAG, a)));
}

static ad_status reduce_into(job *j, const lines *l, fold_op op, const expression *terms,
                             const expression *finish, const tensor *out) {
    return lower_reduce(j, &(fold){op, l->axes, terms, l->known, l->in, finish}, out);
}

/* Appends a statistic, in the working dtype. */
static ad_status learn(job *j, lines *l, fold_op op, const expression *terms,
                       const expression *finish) {
    ad_shape shape = desc_shape(&l->in[0].desc);
    for (int axis = 0; axis < shape.rank; axis++)
        if (l->axes & AXIS_BIT(axis)) shape.dim[axis] = 1;
    TRY(job_temporary(j, l->work, shape.rank, shape.dim, &l->in[l->known]));
    TRY(reduce_into(j, l, op, terms, finish, &l->in[l->known]));
    l->known++;
    return AD_OK;
}

/* Into `out`, or as a statistic if that is NULL. */
static ad_status mean(job *j, lines *l, const tensor *out) {
    expression terms, finish;
    expr_finish(&terms, begin_centred(&terms, l));
    expr_finish(&finish,
                with_number(&finish, AD_DIVIDE, begin_total(&finish, l->work), (double)l->length));
    return out ? reduce_into(j, l, FOLD_SUM, &terms, &finish, out)
               : learn(j, l, FOLD_SUM, &terms, &finish);
}

static ad_status variance_of_slab(job *j, const op_node *node, const tensor *in,
                                  const tensor *out) {
    lines l = lines_of(node, in);
    TRY(mean(j, &l, NULL));
    expression terms, finish;
    expr_finish(&terms, squared_magnitude(&terms, begin_centred(&terms, &l)));
    const double freedom = fmax((double)l.length - node->params.reduction.options.correction, 0);
    const int value =
        with_number(&finish, AD_DIVIDE, begin_total(&finish, expr_dtype(&terms)), freedom);
    expr_finish(&finish, node->code == OP_STD ? expr_unary(&finish, AD_SQRT, value) : value);
    return reduce_into(j, &l, FOLD_SUM, &terms, &finish, out);
}

static ad_status variance(job *j, const op_node *node, const tensor *in, const tensor *out) {
    const uint32_t axes = node->params.reduction.mask;
    const tensor kept = with_folded_axes(out, axes, in->desc.rank);
    return lower_in_slabs(j, variance_of_slab, node, in, &kept, axes);
}

/* Folds whether each element is not zero, as `dtype`. */
static ad_status truths(job *j, lines *l, fold_op op, ad_dtype dtype, const tensor *out) {
    if (l->length == 0) return lower_fill(j, out, ad_int(op == FOLD_MIN));
    if (dtype == AD_BOOL && l->in[0].desc.dtype == AD_BOOL && !l->in[0].fused) {
        l->in[0].desc.dtype = AD_UINT8; /* the extreme of the bytes has the same truth */
        return reduce_into(j, l, op, NULL, NULL, out);
    }
    expression terms;
    expr_init(&terms);
    expr_finish(&terms,
                expr_cast(&terms, expr_cast(&terms, operand(&terms, l, 0), AD_BOOL), dtype));
    return reduce_into(j, l, op, &terms, NULL, out);
}

ad_status lower_reduction(job *j, const op_node *node, const tensor *in, const tensor *out) {
    lines l = lines_of(node, in);
    switch (node->code) {
    case OP_SUM: return reduce_into(j, &l, FOLD_SUM, NULL, NULL, out);
    case OP_PROD: return reduce_into(j, &l, FOLD_PRODUCT, NULL, NULL, out);
    case OP_MIN: return reduce_into(j, &l, FOLD_MIN, NULL, NULL, out);
    case OP_MAX: return reduce_into(j, &l, FOLD_MAX, NULL, NULL, out);
    case OP_ARGMIN: return reduce_into(j, &l, FOLD_ARGMIN, NULL, NULL, out);
    case OP_ARGMAX: return reduce_into(j, &l, FOLD_ARGMAX, NULL, NULL, out);
    case OP_MEAN: return mean(j, &l, out);
    case OP_VAR:
    case OP_STD: return variance(j, node, in, out);
    case OP_ANY: return truths(j, &l, FOLD_MAX, AD_BOOL, out);
    case OP_ALL: return truths(j, &l, FOLD_MIN, AD_BOOL, out);
    default: return truths(j, &l, FOLD_SUM, l.length <= INT32_MAX ? AD_INT32 : AD_INT64, out);
    }
}

ad_status lower_cumulative(job *j, const op_node *node, const tensor *in, const tensor *out) {
    const reduction_params *params = &node->params.reduction;
    const fold_op op = node->code == OP_CUMULATIVE_SUM ? FOLD_SUM : FOLD_PRODUCT;
    tensor totals = *out;
    if (params->options.include_initial) {
        const int axis = __builtin_ctz(params->mask);
        tensor initial = *out;
        desc_narrow(&initial.desc, axis, 0, 1, 1);
        TRY(lower_fill(j, &initial, ad_int(op == FOLD_PRODUCT)));
        desc_narrow(&totals.desc, axis, 1, in->desc.dim[axis], 1);
    }
    return lower_scan(j, &(fold){op, params->mask, .input_count = 1, .in = in}, &totals);
}

/* out = function(value, the last statistic) */
static ad_status scale(job *j, const lines *l, expression *e, ad_function function, int value,
                       const tensor *out) {
    const int scaled = expr_binary(e, function, value, operand(e, l, l->known - 1));
    expr_finish(e, expr_cast(e, scaled, out->desc.dtype));
    return lower_map(j, e, out, l->known, l->in);
}

static ad_status softmax(job *j, const op_node *node, const tensor *in, const tensor *out) {
    const bool logarithm = node->code == OP_LOG_SOFTMAX;
    lines l = lines_of(node, in);
    TRY(learn(j, &l, FOLD_MAX, NULL, NULL));

    expression e, log_of_total;
    expr_finish(&e, expr_unary(&e, AD_EXP, begin_centred(&e, &l)));
    if (!logarithm && j->backend->slab_bytes && out->desc.dtype == l.work) {
        /* Within a slab, reading the powers back costs less than computing them again. */
        TRY(lower_map(j, &e, out, l.known, l.in));
        l = lines_of(node, out);
        TRY(learn(j, &l, FOLD_SUM, NULL, NULL));
        expr_init(&e);
        return scale(j, &l, &e, AD_DIVIDE, operand(&e, &l, 0), out);
    }
    expr_finish(&log_of_total,
                expr_unary(&log_of_total, AD_LOG, begin_total(&log_of_total, l.work)));
    TRY(learn(j, &l, FOLD_SUM, &e, logarithm ? &log_of_total : NULL));

    const int shifted = begin_centred(&e, &l);
    return logarithm ? scale(j, &l, &e, AD_SUBTRACT, shifted, out)
                     : scale(j, &l, &e, AD_DIVIDE, expr_unary(&e, AD_EXP, shifted), out);
}

static ad_status layer_norm(job *j, const op_node *node, const tensor *in, const tensor *out) {
    lines l = lines_of(node, in);
    TRY(mean(j, &l, NULL));

    expression e, finish;
    expr_finish(&e, squared_magnitude(&e, begin_centred(&e, &l)));
    const int spread =
        with_number(&finish, AD_DIVIDE, begin_total(&finish, l.work), (double)l.length);
    const int padded = with_number(&finish, AD_ADD, spread, node->params.reduction.epsilon);
    expr_finish(&finish, expr_unary(&finish, AD_SQRT, padded));
    TRY(learn(j, &l, FOLD_SUM, &e, &finish));
    return scale(j, &l, &e, AD_DIVIDE, begin_centred(&e, &l), out);
}

static ad_status l2_normalize(job *j, const op_node *node, const tensor *in, const tensor *out) {
    lines l = lines_of(node, in);
    expression e, finish;
    expr_finish(&e, squared_magnitude(&e, begin_centred(&e, &l)));
    const int norm = expr_unary(&finish, AD_SQRT, begin_total(&finish, l.work));
    expr_finish(&finish, with_number(&finish, AD_MAXIMUM, norm, node->params.reduction.epsilon));
    TRY(learn(j, &l, FOLD_SUM, &e, &finish));
    expr_init(&e);
    return scale(j, &l, &e, AD_DIVIDE, operand(&e, &l, 0), out);
}

ad_status lower_normalization(job *j, const op_node *node, const tensor *in, const tensor *out) {
    lower_fn *lower = node->code == OP_LAYER_NORM     ? layer_norm
                      : node->code == OP_L2_NORMALIZE ? l2_normalize
                                                      : softmax;
    return lower_in_slabs(j, lower, node, in, out, node->params.reduction.mask);
}
