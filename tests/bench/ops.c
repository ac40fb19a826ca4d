/* bench_ops queued|waited OP OPERANDS PARAMETER... times one op on published arrays. It answers
 * each count on stdin with the seconds that so many calls took, and at the end publishes the last
 * call's results as result-0, result-1. library.py has the same ops, with the same parameters. */
#include <string.h>

#include "common.h"

enum { MAX_OPERANDS = 256, MAX_PARAMETERS = 16 };
#define EPSILON 1e-5

static ad_client *client;
static ad_array *x[MAX_OPERANDS];
static int x_count;
static int64_t p[MAX_PARAMETERS];
static int p_count;
static ad_array *second_result;
static ad_random generator;

static ad_shape parameters_from(int first) {
    ad_shape shape = {.rank = p_count - first};
    memcpy(shape.dim, &p[first], (size_t)shape.rank * sizeof p[0]);
    return shape;
}

/* Releases what was needed only to make `result`. */
static ad_array *after(ad_array *result, ad_array *temporary) {
    ad_release(temporary);
    return result;
}

static ad_array *written(ad_status status) {
    check(status);
    return x[0];
}

static ad_array *transposed(const ad_array *matrix) {
    return ad_permute(matrix, 2, (const int[]){1, 0});
}

static ad_array *copy(void) {
    int axes[MAX_PARAMETERS];
    for (int i = 1; i < p_count; i++)
        axes[i - 1] = (int)p[i];
    ad_array *permuted = ad_permute(x[0], p_count - 1, axes);
    ad_array *view = after(ad_slice(permuted, -1, AD_NONE, AD_NONE, p[0]), permuted);
    return after(ad_copy(view, AD_ROW_MAJOR), view);
}

static ad_array *chain(void) {
    ad_array *y = ad_binary(AD_MULTIPLY, x[0], x[1]);
    y = after(ad_binary_scalar(AD_ADD, y, ad_int(1)), y);
    y = after(ad_unary(AD_TANH, y), y);
    y = after(ad_binary(AD_MULTIPLY, y, x[0]), y);
    ad_array *half = ad_binary_scalar(AD_MULTIPLY, x[1], ad_float(0.5));
    return after(after(ad_binary(AD_SUBTRACT, y, half), y), half);
}

static ad_array *matmul_transposed(void) {
    ad_array *view = transposed(x[1]);
    return after(ad_matmul(x[0], view), view);
}

static ad_conv_options conv_options(int64_t groups) {
    ad_conv_options options = {.groups = groups};
    for (int axis = 0; axis < ad_shape_of(x[0]).rank - 2; axis++) {
        options.stride[axis] = p[0];
        options.pad_low[axis] = options.pad_high[axis] = p[1];
    }
    return options;
}

static ad_array *conv(void) {
    const ad_conv_options options =
        conv_options(ad_shape_of(x[0]).dim[1] / ad_shape_of(x[1]).dim[1]);
    return ad_conv(x[0], x[1], &options);
}

static ad_array *conv_transpose(void) {
    const ad_conv_options options = conv_options(1);
    return ad_conv_transpose(x[0], x[1], &options, NULL);
}

static ad_array *topk(void) {
    ad_array *values;
    check(ad_topk(x[0], p[0], -1, AD_DESCENDING, &values, &second_result));
    return values;
}

static ad_array *sort_by(bool magnitude) {
    ad_expr *less = ad_expr_new();
    const ad_term a = ad_expr_left(less, 0), b = ad_expr_right(less, 0);
    if (magnitude)
        ad_expr_binary(less, AD_LESS, ad_expr_unary(less, AD_ABS, a),
                       ad_expr_unary(less, AD_ABS, b));
    else
        ad_expr_binary(less, AD_LESS, ad_expr_binary(less, AD_SUBTRACT, a, b),
                       ad_expr_constant(less, ad_int(0)));
    ad_array *sorted;
    check(ad_sort_by(1, x, less, -1, AD_ASCENDING, &sorted));
    ad_expr_free(less);
    return sorted;
}

static ad_array *sum_of(ad_array *temporary, int axis) {
    return after(ad_reduce(AD_SUM, temporary, AD_AXES(axis), NULL), temporary);
}

static ad_array *squared_distances(void) {
    ad_array *differences = ad_binary(AD_SUBTRACT, x[0], x[1]);
    return sum_of(after(ad_unary(AD_SQUARE, differences), differences), 1);
}

#define POOL_OPTIONS                             \
    (&(ad_pool_options){.window = {p[0], p[0]},  \
                        .stride = {p[1], p[1]},  \
                        .pad_low = {p[2], p[2]}, \
                        .pad_high = {p[2], p[2]}})

static ad_array *scatter_masked(void) {
    ad_array *zero = ad_full(client, AD_FLOAT32, AD_RANK0, ad_int(0), AD_DEVICE);
    return after(written(ad_scatter_masked(x[0], 0, x[1], zero)), zero);
}

static ad_array *unique(bool inverse) {
    ad_array *result;
    check(ad_unique(x[0], inverse ? NULL : &result, NULL, inverse ? &result : NULL, NULL));
    return result;
}

/* clang-format off */
#define OPS(X)                                                                                     \
    X(nothing, x[0])                                                                               \
    X(full, ad_full(client, AD_FLOAT32, parameters_from(0), ad_float(1.5), AD_DEVICE))             \
    X(fill, written(ad_fill(x[0], ad_float(1.5))))                                                 \
    X(assign, written(ad_assign(x[0], x[1])))                                                      \
    X(transfer, written(ad_transfer(x[0], x[1])))                                                  \
    X(cast, ad_cast(x[0], p[0]))                                                                   \
    X(copy, copy())                                                                                \
    X(function, x_count == 1 ? ad_unary(p[0], x[0]) : ad_binary(p[0], x[0], x[1]))                 \
    X(squared, ad_binary_scalar(AD_POW, x[0], ad_float(2)))                                        \
    X(chain, chain())                                                                              \
    X(random_uniform, ad_random_uniform(client, &generator, p[0], AD_SHAPE(p[1]), AD_DEVICE))      \
    X(random_normal, ad_random_normal(client, &generator, p[0], AD_SHAPE(p[1]), AD_DEVICE))        \
    X(random_integers, ad_random_integers(client, &generator, p[0], AD_SHAPE(p[1]), ad_int(0),     \
                                          ad_int(999), AD_DEVICE))                                 \
    X(matmul, ad_matmul(x[0], x[1]))                                                               \
    X(matmul_transposed, matmul_transposed())                                                      \
    X(conv, conv())                                                                                \
    X(conv_transpose, conv_transpose())                                                            \
    X(sort, ad_sort(x[0], (int)p[0], AD_ASCENDING))                                                \
    X(argsort, ad_argsort(x[0], -1, AD_ASCENDING))                                                 \
    X(topk, topk())                                                                                \
    X(median, ad_median(x[0], -1, AD_NAN_PROPAGATE))                                               \
    X(searchsorted, ad_searchsorted(x[0], x[1], AD_SIDE_LEFT))                                     \
    X(sort_by_magnitude, sort_by(true))                                                            \
    X(sort_by_difference, sort_by(false))                                                          \
    X(reduce, ad_reduce(p[0], x[0], p_count > 1 ? parameters_from(1) : AD_ALL_AXES, NULL))         \
    X(sum_transposed, sum_of(transposed(x[0]), 0))                                                 \
    X(squared_distances, squared_distances())                                                      \
    X(cumulative_sum, ad_cumulative_sum(x[0], (int)p[0], NULL))                                    \
    X(softmax, ad_softmax(x[0], AD_AXES(-1)))                                                      \
    X(layer_norm, ad_layer_norm(x[0], AD_AXES(-1), EPSILON))                                       \
    X(l2_normalize, ad_l2_normalize(x[0], AD_AXES(-1), EPSILON))                                   \
    X(max_pool, ad_max_pool(x[0], POOL_OPTIONS))                                                   \
    X(avg_pool, ad_avg_pool(x[0], POOL_OPTIONS))                                                   \
    X(take, ad_take(x[0], x[1], (int)p[0]))                                                        \
    X(gather, ad_gather(x[0], 0, 2, &x[1]))                                                        \
    X(take_along_axis, ad_take_along_axis(x[0], x[1], (int)p[0]))                                  \
    X(scatter, written(ad_scatter(x[0], 0, 1, &x[1], x[2])))                                       \
    X(scatter_add, written(ad_scatter_add(x[0], 0, 1, &x[1], x[2])))                               \
    X(gather_masked, ad_gather_masked(x[0], 0, x[1]))                                              \
    X(scatter_masked, scatter_masked())                                                            \
    X(nonzero, ad_nonzero(x[0]))                                                                   \
    X(unique, unique(false))                                                                       \
    X(unique_inverse, unique(true))                                                                \
    X(bincount, x_count == 1 ? ad_bincount(x[0], 0) : ad_bincount_weighted(x[0], x[1], 0))         \
    X(histogram, ad_histogram(x[0], p[0], -3, 3))                                                  \
    X(concat, ad_concat(x_count, x, (int)p[0]))                                                    \
    X(stack, ad_stack(x_count, x, (int)p[0]))                                                      \
    X(pad, ad_pad(x[0], parameters_from(1), parameters_from(1), p[0], ad_int(0)))                  \
    X(roll, ad_roll(x[0], p[0], (int)p[1]))                                                        \
    X(repeat, x_count == 1 ? ad_repeat(x[0], p[0], 0) : ad_repeat_each(x[0], x[1], 0))             \
    X(tile, ad_tile(x[0], parameters_from(0)))                                                     \
    X(tril, ad_tril(x[0], 0))                                                                      \
    X(eye, ad_eye(client, AD_FLOAT32, p[0], p[0], 0, AD_DEVICE))                                   \
    X(linspace, ad_linspace(client, AD_FLOAT64, ad_int(-1), ad_float(2.5), p[0], true, AD_DEVICE)) \
    X(resize, ad_resize(x[0], parameters_from(1), p[0]))

#define DEFINE(name, call) static ad_array *op_##name(void) { return call; }
OPS(DEFINE)

#define ROW(name, call) {#name, op_##name},
static const struct {
    const char *name;
    ad_array *(*call)(void);
} ops[] = {OPS(ROW)};
/* clang-format on */

/* Takes private copies, since published arrays are read-only and need fences. */
static void take_operands(void) {
    for (int i = 0; i < x_count; i++) {
        ad_array *published = open_numbered(client, i);
        x[i] = checked(after(ad_to(published, ad_placement_of(published)), published));
    }
    check(ad_sync(client));
}

int main(int argc, char **argv) {
    require(argc >= 4 && argc - 4 <= MAX_PARAMETERS,
            "usage: bench_ops queued|waited OP OPERANDS PARAMETER...");
    ad_status (*const after_each)(ad_client *) = argv[1][0] == 'w' ? ad_sync : ad_flush;
    ad_array *(*call)(void) = NULL;
    for (size_t i = 0; i < sizeof ops / sizeof ops[0]; i++)
        if (strcmp(argv[2], ops[i].name) == 0) call = ops[i].call;
    x_count = (int)strtol(argv[3], NULL, 10);
    require(call && x_count <= MAX_OPERANDS, "no such op, or too many operands");
    for (p_count = 0; p_count < argc - 4; p_count++)
        p[p_count] = strtoll(argv[4 + p_count], NULL, 10);
    client = ad_connect(NULL);
    take_operands();

    ad_array *result = NULL;
    for (double count; read_number(&count);) {
        const double start = now();
        for (int i = 0; i < (int)count; i++) {
            if (result != x[0]) ad_release(result);
            ad_release(second_result);
            result = checked(call());
            check(after_each(client)); /* while the result is held, or it might not be computed */
        }
        if (after_each != ad_sync) check(ad_sync(client));
        reply(now() - start);
    }
    if (result) check(ad_publish("result-0", result, AD_TRANSIENT));
    if (second_result) check(ad_publish("result-1", second_result, AD_TRANSIENT));
    check(ad_disconnect(client));
    return EXIT_SUCCESS;
}
