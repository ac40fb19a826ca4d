/* Cases for every elementwise function, and for the ways of joining them. */
#include "rules/error.h"
#include "rules/functions.h"
#include "trial.h"

#define SHAPE AD_SHAPE(7, 37)

/* A dtype from each set that a function may take. */
#define DTYPE_FOR_BOOL AD_BOOL
#define DTYPE_FOR_BITS AD_INT32
#define DTYPE_FOR_INTEGER AD_INT32
#define DTYPE_FOR_ALL AD_FLOAT32
#define DTYPE_FOR_FLOAT AD_FLOAT32
#define DTYPE_FOR_INEXACT AD_FLOAT32
#define DTYPE_FOR_NUMBER AD_FLOAT32
#define DTYPE_FOR_ORDERED AD_FLOAT32
#define DTYPE_FOR_REAL AD_FLOAT32

static const struct {
    ad_function function;
    const char *name;
    int arity;
    ad_dtype dtype;
} functions[] = {
#define ROW(function, name, arity, takes, ...) {function, #name, arity, DTYPE_FOR_##takes},
    SCALAR_FUNCTIONS(ROW)};

static ad_array *operand(trial *t, ad_dtype dtype) {
    if (dtype == AD_BOOL) return ad_cast(integers(t, SHAPE, 0, 1), AD_BOOL);
    return dtype == AD_INT32 ? integers(t, SHAPE, 0, 20) : floats(t, SHAPE);
}

static void map_case(trial *t) {
    ad_expr *expr = ad_expr_new();
    const ad_term x = ad_expr_input(expr, 0), y = ad_expr_input(expr, 1);
    ad_expr_binary(expr, AD_ADD, ad_expr_binary(expr, AD_MULTIPLY, x, y), x);
    ad_array *inputs[] = {floats(t, SHAPE), NULL};
    inputs[1] = floats(t, AD_SHAPE(37));
    exact(t, "map", ad_map(expr, 2, inputs));
    ad_expr_free(expr);
}

void elementwise_cases(trial *t) {
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        ad_operand operands[3] = {0};
        ad_array *arrays[3] = {NULL};
        for (int k = 0; k < functions[i].arity; k++) {
            const bool is_condition = functions[i].function == AD_WHERE && k == 0;
            operands[k].array = arrays[k] = operand(t, is_condition ? AD_BOOL : functions[i].dtype);
        }
        ad_array *result = ad_apply(functions[i].function, functions[i].arity, operands);
        approximate(t, functions[i].name, result);
        ad_release(result);
        for (size_t k = 0; k < COUNT_OF(arrays); k++)
            ad_release(arrays[k]);
    }
    map_case(t);

    ad_array *scaled = ad_binary_scalar(AD_MULTIPLY, floats(t, SHAPE), ad_float(0.5));
    ad_array *fused = ad_unary(AD_TANH, scaled);
    ad_release(scaled);
    approximate(t, "fused chain", fused);
}

static ad_array *layer(const ad_array *x, const ad_array *weight) {
    return ad_unary(AD_RELU, ad_matmul(x, weight));
}

/* Graphs run only on the device, so the host runs their ops one by one. Later replays reuse
 * what the first one set up, so there are several. */
void graph_cases(trial *t) {
    ad_array *weight = floats(t, AD_SHAPE(37, 5));
    ad_graph *graph = NULL;
    ad_status recorded = AD_OK;
    if (t->placement == AD_DEVICE) {
        graph = ad_graph_new(t->client);
        ad_array *output = layer(ad_graph_input(graph, AD_FLOAT32, SHAPE), weight);
        recorded = ad_graph_finish(graph, 1, &output);
    }
    for (int replay = 0; replay < 3; replay++) {
        ad_array *x = floats(t, SHAPE), *y = NULL;
        if (t->placement == AD_HOST)
            y = layer(x, weight);
        else if (recorded == AD_OK)
            ad_graph_replay(graph, 1, &x, 1, &y);
        approximate(t, "graph", y);
    }
}
