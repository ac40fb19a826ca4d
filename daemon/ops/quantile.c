/* Median and quantile: select the two neighbours in each row, then interpolate in one map. */
#include <math.h>

#include "ops/rows.h"

enum { LOW, HIGH, NUMBERS, BRACKET_PARTS };

static int real_constant(expression *e, double value, ad_dtype dtype) {
    return expr_constant(e, (ad_scalar){.dtype = AD_FLOAT64, .as.f = {value}}, dtype);
}

static int integer_constant(expression *e, int64_t value) {
    return expr_constant(e, (ad_scalar){.dtype = AD_INT64, .as.i = value}, AD_INT64);
}

/* The dtype of the arithmetic. */
static ad_dtype working_dtype(ad_dtype result) {
    return result == AD_FLOAT64 ? AD_FLOAT64 : AD_FLOAT32;
}

static int is_finite(expression *e, int x, ad_dtype dtype) {
    return expr_binary(e, AD_LESS, expr_unary(e, AD_ABS, x), real_constant(e, INFINITY, dtype));
}

static int mean(expression *e, int low, int high, ad_dtype dtype) {
    const int sum = expr_binary(e, AD_ADD, expr_cast(e, low, dtype), expr_cast(e, high, dtype));
    return expr_binary(e, AD_MULTIPLY, sum, real_constant(e, 0.5, dtype));
}

/* NumPy's formula, which steps from the nearer neighbour. Integers subtract exactly. */
static int interpolate(expression *e, int low, int high, int weight, int rest, ad_dtype dtype) {
    const bool is_float = dtype_kind_of((ad_dtype)e->code[low].dtype) == KIND_FLOAT;
    const ad_dtype exact = is_float ? dtype : AD_UINT64;
    const int gap = expr_cast(
        e, expr_binary(e, AD_SUBTRACT, expr_cast(e, high, exact), expr_cast(e, low, exact)), dtype);
    const int up = expr_binary(e, AD_MULTIPLY, gap, expr_cast(e, weight, dtype));
    const int down = expr_binary(e, AD_MULTIPLY, gap, expr_cast(e, rest, dtype));
    const int from_low = expr_binary(e, AD_ADD, expr_cast(e, low, dtype), up);
    const int from_high = expr_binary(e, AD_SUBTRACT, expr_cast(e, high, dtype), down);
    return expr_where(e, expr_binary(e, AD_LESS, weight, rest), from_low, from_high);
}

/* Neither overflows nor turns one infinite neighbour into NaN, but rounds a little worse. */
static int weighted_sum(expression *e, int low, int high, int weight, int rest, ad_dtype dtype) {
    const int of_low = expr_binary(e, AD_MULTIPLY, expr_cast(e, low, AD_FLOAT64), rest);
    const int of_high = expr_binary(e, AD_MULTIPLY, expr_cast(e, high, AD_FLOAT64), weight);
    return expr_cast(e, expr_binary(e, AD_ADD, of_low, of_high), dtype);
}

static double quantile_of(const op_node *node) {
    return node->code == OP_MEDIAN ? 0.5 : node->params.ordering.q;
}

static void build_quantile(expression *e, const op_node *node, int64_t length) {
    const ad_dtype result = node->out[0].dtype, dtype = working_dtype(result);
    expr_init(e);
    const int low = expr_input(e, LOW, node->in[0]->dtype);
    const int high = expr_input(e, HIGH, node->in[0]->dtype);
    const int numbers = expr_input(e, NUMBERS, AD_INT64);

    /* The fraction that quantile_rank() cuts off. */
    const int last = expr_binary(e, AD_SUBTRACT, numbers, integer_constant(e, 1));
    const int rank = expr_binary(e, AD_MULTIPLY, real_constant(e, quantile_of(node), AD_FLOAT64),
                                 expr_cast(e, last, AD_FLOAT64));
    const int weight = expr_binary(e, AD_SUBTRACT, rank, expr_unary(e, AD_FLOOR, rank));
    const int rest = expr_binary(e, AD_SUBTRACT, real_constant(e, 1, AD_FLOAT64), weight);

    const int usual = node->code == OP_MEDIAN ? mean(e, low, high, dtype)
                                              : interpolate(e, low, high, weight, rest, dtype);
    const int careful = weighted_sum(e, low, high, weight, rest, dtype);
    const int between = expr_where(e, is_finite(e, usual, dtype), usual, careful);
    const int hit = expr_binary(e, AD_EQUAL, weight, real_constant(e, 0, AD_FLOAT64));
    const int value = expr_where(e, hit, expr_cast(e, low, dtype), between);

    const int64_t needed = node->params.ordering.nans == AD_NAN_SKIP ? 1 : length;
    const int defined = expr_binary(e, AD_GREATER_EQUAL, numbers, integer_constant(e, needed));
    const int answer = expr_where(e, defined, value, real_constant(e, NAN, dtype));
    expr_finish(e, expr_cast(e, answer, result));
}

static size_t batch_scratch(const void *context, const row_batch *batch) {
    (void)context;
    const tensor *x = &batch->in[0];
    const size_t bracket = 2 * ad_dtype_size(x->desc.dtype) + sizeof(int64_t);
    return desc_bytes(&x->desc) * (rows_are_ready(x) ? 1 : 2) + (size_t)row_count(x) * bracket;
}

static ad_status run_batch(job *j, const void *context, const row_batch *batch) {
    const op_node *node = context;
    tensor x = batch->in[0], parts[BRACKET_PARTS];
    TRY(rows_prepare(j, &x));
    for (int i = 0; i < BRACKET_PARTS; i++)
        TRY(rows_temporary(j, &x, i == NUMBERS ? AD_INT64 : x.desc.dtype, 1, &parts[i]));
    const bracket_plan plan = {.keys = rows_of(&x),
                               .q = quantile_of(node),
                               .low = tensor_data(&parts[LOW]),
                               .high = tensor_data(&parts[HIGH]),
                               .numbers = tensor_data(&parts[NUMBERS])};
    TRY(LAUNCH(j, bracket_rows, &plan));

    expression e;
    build_quantile(&e, node, row_length(&x));
    return lower_map(j, &e, &batch->out[0], BRACKET_PARTS, parts);
}

ad_status lower_quantile(job *j, const op_node *node, const tensor *in, const tensor *out) {
    row_batch all = {.in_count = 1, .out_count = 1};
    all.in[0] = rows_along(in, node->params.ordering.axis);
    if (row_length(&all.in[0]) == 0)
        return lower_fill(j, out, (ad_scalar){.dtype = AD_FLOAT64, .as.f = {NAN}});

    all.out[0] = *out;
    desc_insert_axis(&all.out[0].desc, out->desc.rank);
    const batch_work work = {scratch_budget(node), batch_scratch, run_batch, node};
    return rows_in_batches(j, &work, &all);
}
