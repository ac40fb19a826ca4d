/* Cases for random numbers, reductions, indexing, joining and vision. */
#include "trial.h"

void random_cases(trial *t) {
    ad_client *c = t->client;
    ad_random state = {.seed = 7};
    const ad_shape shape = AD_SHAPE(1001);
    exact(t, "uniform", ad_random_uniform(c, &state, AD_FLOAT32, shape, t->placement));
    approximate(t, "normal", ad_random_normal(c, &state, AD_FLOAT32, shape, t->placement));
    exact(t, "integers",
          ad_random_integers(c, &state, AD_INT64, shape, ad_int(-3), ad_int(1000), t->placement));
}

void joining_cases(trial *t) {
    ad_array *x = floats(t, AD_SHAPE(5, 9, 13)), *y = floats(t, AD_SHAPE(5, 9, 13));
    exact(t, "concat", ad_concat(2, (ad_array *[]){x, y}, 1));
    exact(t, "stack", ad_stack(2, (ad_array *[]){x, y}, -1));
    exact(t, "pad", ad_pad(x, AD_SHAPE(0, 2, 1), AD_SHAPE(1, 0, 4), AD_PAD_REFLECT, ad_int(0)));
    exact(t, "roll", ad_roll(x, 4, 2));
    exact(t, "repeat", ad_repeat(x, 3, 1));
    exact(t, "repeat_each", ad_repeat_each(x, integers(t, AD_SHAPE(9), 0, 3), 1));
    exact(t, "tile", ad_tile(x, AD_SHAPE(2, 1, 3)));
    exact(t, "tril", ad_tril(x, 1));
    exact(t, "triu", ad_triu(x, -2));
    exact(t, "eye", ad_eye(t->client, AD_FLOAT32, 9, 13, 2, t->placement));
    approximate(t, "linspace",
                ad_linspace(t->client, AD_FLOAT64, ad_int(-1), ad_int(3), 99, true, t->placement));
}

void vision_cases(trial *t) {
    ad_array *image = floats(t, AD_SHAPE(2, 4, 9, 11)), *weight = floats(t, AD_SHAPE(4, 3, 3, 3));
    exact(t, "resize", ad_resize(image, AD_SHAPE(20, 7), AD_RESIZE_NEAREST));
    approximate(t, "resize linear", ad_resize(image, AD_SHAPE(20, 7), AD_RESIZE_LINEAR));
    approximate(t, "conv_transpose",
                ad_conv_transpose(image, weight, &(ad_conv_options){.stride = {2, 2}}, NULL));
}

void indexing_cases(trial *t) {
    ad_array *x = floats(t, AD_SHAPE(30, 17)), *rows = integers(t, AD_SHAPE(50), -30, 29);
    ad_array *columns = integers(t, AD_SHAPE(50), 0, 16), *weights = floats(t, AD_SHAPE(50));
    ad_array *mask = ad_cast(integers(t, AD_SHAPE(30, 17), 0, 1), AD_BOOL);
    exact(t, "gather", ad_gather(x, 0, 2, (ad_array *[]){rows, columns}));
    exact(t, "take", ad_take(x, rows, 0));
    exact(t, "take_along_axis", ad_take_along_axis(x, integers(t, AD_SHAPE(30, 4), 0, 16), 1));
    exact(t, "gather_masked", ad_gather_masked(x, 0, mask));
    exact(t, "nonzero", ad_nonzero(mask));
    ad_array *inverse;
    exact(t, "unique", after(ad_unique(rows, NULL, NULL, &inverse, NULL), &inverse));
    exact(t, "bincount", ad_bincount(columns, 20));
    approximate(t, "bincount", ad_bincount_weighted(columns, weights, 0));
    exact(t, "histogram", ad_histogram(x, 12, -1.5, 1.5));

    ad_array *values = floats(t, AD_SHAPE(50, 17)), *single = floats(t, AD_RANK0);
    exact(t, "scatter", after(ad_scatter(x, 0, 1, &rows, values), &x));
    x = floats(t, AD_SHAPE(30, 17));
    exact(t, "scatter_masked", after(ad_scatter_masked(x, 0, mask, single), &x));
    x = floats(t, AD_SHAPE(30, 17));
    approximate(t, "scatter_add", after(ad_scatter_add(x, 0, 1, &rows, values), &x));
}

/* Few long rows, many short ones and a strided axis are each reduced in their own way. */
void reduction_cases(trial *t) {
    static const char *const names[] = {"sum",  "prod", "min", "max", "argmin", "argmax",
                                        "mean", "var",  "std", "any", "all",    "count_nonzero"};
    ad_array *x = floats(t, AD_SHAPE(20, 7, 33)), *bits = integers(t, AD_SHAPE(90, 2), 0, 1);
    for (ad_reduction r = AD_SUM; r <= AD_COUNT_NONZERO; r++)
        approximate(t, names[r], ad_reduce(r, r >= AD_ANY ? bits : x, AD_AXES(1), NULL));
    ad_array *line = integers(t, AD_SHAPE(70000), -9, 9);
    exact(t, "sum long", ad_reduce(AD_SUM, line, AD_ALL_AXES, NULL));
    exact(t, "cumulative_sum", ad_cumulative_sum(line, 0, NULL));
    approximate(t, "cumulative_prod", ad_cumulative_prod(x, 1, NULL));
    approximate(t, "softmax", ad_softmax(x, AD_AXES(2)));
    approximate(t, "log_softmax", ad_log_softmax(x, AD_AXES(0)));
    approximate(t, "layer_norm", ad_layer_norm(x, AD_AXES(1, 2), 1e-5));
    approximate(t, "l2_normalize", ad_l2_normalize(x, AD_AXES(2), 1e-12));

    ad_array *image = floats(t, AD_SHAPE(2, 4, 9, 11));
    const ad_pool_options pool = {.window = {3, 3}, .stride = {2, 2}, .pad_low = {1, 1}};
    exact(t, "max_pool", ad_max_pool(image, &pool));
    approximate(t, "avg_pool", ad_avg_pool(image, &pool));
}
