/* Reductions, running totals, normalisation and pooling, against naive references. */
#include <complex.h>
#include <math.h>
#include <stdlib.h>

#include "model.h"

typedef double complex number;

/* The simulator compiles a kernel for every op and dtype, so it is given few dtypes. */
static bool simulated(void) {
    return backend_is("sim");
}

static ad_dtype choose_dtype(rng *r, int variant) {
    static const ad_dtype few[] = {AD_FLOAT32, AD_INT8, AD_COMPLEX128, AD_FLOAT16};
    return simulated() ? few[variant % LENGTH_OF(few)]
                       : (ad_dtype)rng_range(r, AD_BOOL, AD_COMPLEX128);
}

static bool is_unsigned(ad_dtype dtype) {
    return dtype >= AD_UINT8 && dtype <= AD_UINT64;
}

static ad_shape choose_shape(rng *r, int min_rank, int min_length) {
    ad_shape shape = {(int)rng_range(r, min_rank, 4)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dim[axis] = rng_range(r, rng_range(r, 0, 5) ? 2 : min_length, 5);
    if (shape.rank > 0 && rng_range(r, 0, 1))
        shape.dim[rng_range(r, 0, shape.rank - 1)] = rng_range(r, 6, 70);
    return shape;
}

/* The lines of an array along some of its axes. */
typedef struct lines {
    ad_axes axes;
    bool folded[AD_MAX_RANK];
    ad_shape kept, along; /* each has length 1 where the other has the array's */
    ad_shape dropped;     /* without the folded axes */
} lines;

static lines lines_along(ad_shape shape, ad_axes axes) {
    lines l = {axes, .kept = shape, .along = shape};
    for (int i = 0; i < axes.rank; i++)
        l.folded[(axes.dim[i] + shape.rank) % shape.rank] = true;
    for (int axis = 0; axis < shape.rank; axis++) {
        l.folded[axis] |= axes.rank < 0;
        (l.folded[axis] ? &l.kept : &l.along)->dim[axis] = 1;
        if (!l.folded[axis]) l.dropped.dim[l.dropped.rank++] = shape.dim[axis];
    }
    return l;
}

static lines choose_lines(rng *r, ad_shape shape) {
    ad_axes axes = {0};
    for (int axis = shape.rank - 1; axis >= 0; axis--)
        if (rng_range(r, 0, 1)) axes.dim[axes.rank++] = axis - shape.rank * rng_range(r, 0, 1);
    return lines_along(shape, rng_range(r, 0, 5) ? axes : AD_ALL_AXES);
}

static int64_t flat_index(const model *x, const lines *l, int64_t line, int64_t place) {
    int64_t index[AD_MAX_RANK], along[AD_MAX_RANK];
    unravel(line, l->kept, index);
    unravel(place, l->along, along);
    for (int axis = 0; axis < x->shape.rank; axis++)
        index[axis] += along[axis];
    return ravel(index, x->shape);
}

static number *line_of(const model *x, const lines *l, int64_t line) {
    number *values = calloc((size_t)shape_size(l->along) + 1, sizeof *values);
    for (int64_t place = 0; place < shape_size(l->along); place++)
        values[place] = model_get(x, flat_index(x, l, line, place));
    return values;
}

/* The caller frees the values. Goes by way of the host, so that the device compiles no cast. */
static number *values_of(const ad_array *x, ad_dtype dtype, ad_shape shape) {
    ASSERT_SHAPE(x, shape);
    ck_assert_int_eq(ad_dtype_of(x), dtype);
    ad_array *on_host = MUST(ad_to(x, AD_HOST)), *wide = MUST(ad_cast(on_host, AD_COMPLEX128));
    number *values = download(wide);
    ad_release(wide);
    ad_release(on_host);
    return values;
}

static void assert_near(number actual, number expected, ad_dtype dtype, int64_t index) {
    const double tolerance = dtype < AD_FLOAT16                             ? 0
                             : dtype == AD_BFLOAT16                         ? 0x1p-8
                             : dtype == AD_FLOAT16                          ? 0x1p-10
                             : dtype == AD_FLOAT32 || dtype == AD_COMPLEX64 ? 4e-6
                                                                            : 1e-12;
    if (actual == expected || (isnan(creal(actual)) && isnan(creal(expected)))) return;
    if (!isfinite(cabs(expected)) || !(cabs(actual - expected) <= tolerance * (1 + cabs(expected))))
        ck_abort_msg("%s element %ld is %.17g%+gi, not %.17g%+gi", ad_dtype_name(dtype), index,
                     creal(actual), cimag(actual), creal(expected), cimag(expected));
}

static ad_dtype result_dtype(ad_reduction op, ad_dtype x) {
    const ad_dtype mean = x < AD_FLOAT16 ? AD_FLOAT64 : x;
    switch (op) {
    case AD_SUM:
    case AD_PROD: return x >= AD_FLOAT16 ? x : is_unsigned(x) ? AD_UINT64 : AD_INT64;
    case AD_MIN:
    case AD_MAX: return x;
    case AD_MEAN: return mean;
    case AD_VAR:
    case AD_STD: return x == AD_COMPLEX64 ? AD_FLOAT32 : x == AD_COMPLEX128 ? AD_FLOAT64 : mean;
    case AD_ANY:
    case AD_ALL: return AD_BOOL;
    default: return AD_INT64;
    }
}

static bool below(number a, number b) {
    return creal(a) < creal(b) || (creal(a) == creal(b) && cimag(a) < cimag(b));
}

static number reference(ad_reduction op, const number *x, int64_t n, double correction) {
    number sum = 0, product = 1;
    double squares = 0;
    int64_t low = 0, high = 0, nonzero = 0;
    for (int64_t i = 0; i < n; i++) {
        sum += x[i];
        product *= x[i];
        nonzero += x[i] != 0;
        if (below(x[i], x[low])) low = i;
        if (below(x[high], x[i])) high = i;
    }
    for (int64_t i = 0; i < n; i++)
        squares += pow(cabs(x[i] - sum / (double)n), 2);
    const double variance = squares / fmax((double)n - correction, 0);
    const number answers[] = {sum,
                              product,
                              x[low],
                              x[high],
                              (double)low,
                              (double)high,
                              n ? sum / (double)n : NAN,
                              variance,
                              sqrt(variance),
                              nonzero > 0,
                              nonzero == n,
                              (double)nonzero};
    return answers[op];
}

static void check_reduction(ad_reduction op, const model *x, const lines *l,
                            ad_reduce_options options) {
    ad_array *result = ad_reduce(op, x->array, l->axes, &options);
    if (op >= AD_MIN && op <= AD_ARGMAX && shape_size(l->along) == 0) {
        REFUSED(result, AD_SHAPE_MISMATCH);
        return;
    }
    const ad_dtype dtype = result_dtype(op, x->dtype);
    number *actual = values_of(MUST(result), dtype, options.keepdims ? l->kept : l->dropped);
    for (int64_t line = 0; line < shape_size(l->kept); line++) {
        number *values = line_of(x, l, line);
        assert_near(actual[line], reference(op, values, shape_size(l->along), options.correction),
                    dtype, line);
        free(values);
    }
    free(actual);
    ad_release(result);
}

/* Products are kept in range: units, among which only a short array has zeros. */
static model factors(rng *r, ad_dtype dtype, ad_shape shape) {
    if (shape_size(shape) < 40) return model_disguised(r, dtype, shape, AD_DEVICE, -1, 1);
    const bool has_sign = dtype != AD_BOOL && !is_unsigned(dtype);
    const model x = model_random(r, dtype, shape, AD_DEVICE, 1, 1);
    for (int64_t i = 0; i < x.size; i++)
        model_set(&x, i, has_sign && rng_range(r, 0, 1) ? (dtype >= AD_COMPLEX64 ? I : -1) : 1);
    OK(ad_write(x.array, x.at[0], (size_t)x.size * ad_dtype_size(dtype)));
    return x;
}

TEST_EACH(each_reduction_matches_the_model_for_any_axes_of_any_view, AD_COUNT_NONZERO + 1) {
    const ad_reduction op = (ad_reduction)_i;
    rng r = {100 + (uint64_t)_i};
    for (int round = 0; round < (simulated() ? 25 : 120); round++) {
        const ad_dtype dtype = choose_dtype(&r, _i);
        const ad_shape shape = choose_shape(&r, 0, 0);
        const model x = op == AD_PROD ? factors(&r, dtype, shape)
                                      : model_disguised(&r, dtype, shape, AD_DEVICE, -9,
                                                        dtype == AD_BOOL ? 1 : 9);
        const lines l = choose_lines(&r, shape);
        check_reduction(
            op, &x, &l,
            (ad_reduce_options){rng_range(&r, 0, 1), .correction = (double)rng_range(&r, 0, 1)});
        models_reset();
    }
}

static void check_running(const model *x, int axis, bool product, bool initial) {
    const lines l = lines_along(x->shape, AD_AXES(axis));
    model shaped = *x;
    shaped.shape.dim[axis] += initial;
    const lines longer = lines_along(shaped.shape, AD_AXES(axis));
    const ad_dtype dtype = result_dtype(AD_SUM, x->dtype);
    ad_array *result = MUST((product ? ad_cumulative_prod : ad_cumulative_sum)(
        x->array, axis, &(ad_reduce_options){.include_initial = initial}));
    number *actual = values_of(result, dtype, shaped.shape);
    for (int64_t line = 0; line < shape_size(l.kept); line++) {
        number *values = line_of(x, &l, line), total = product;
        for (int64_t i = -initial; i < x->shape.dim[axis]; i++) {
            if (i >= 0) total = product ? total * values[i] : total + values[i];
            const int64_t at = flat_index(&shaped, &longer, line, i + initial);
            assert_near(actual[at], total, dtype, at);
        }
        free(values);
    }
    free(actual);
    ad_release(result);
}

TEST_EACH(running_totals_match_the_model_along_any_axis_of_any_view, 2) {
    rng r = {200 + (uint64_t)_i};
    for (int round = 0; round < (simulated() ? 25 : 150); round++) {
        const ad_dtype dtype = choose_dtype(&r, 1 + _i);
        const ad_shape shape = choose_shape(&r, 1, 0);
        const model x =
            _i ? factors(&r, dtype, shape)
               : model_disguised(&r, dtype, shape, AD_DEVICE, -9, dtype == AD_BOOL ? 1 : 9);
        check_running(&x, (int)rng_range(&r, 0, shape.rank - 1), _i, rng_range(&r, 0, 1));
        models_reset();
    }
}

/* Lines long or many enough for several tiles, tasks, chunks and passes. */
static const struct {
    ad_shape shape;
    ad_axes axes;
} large[] = {
    {{1, {300001}}, {1, {0}}},        {{2, {3, 16391}}, {1, {1}}},
    {{2, {20003, 3}}, {1, {0}}},      {{2, {6001, 3}}, {1, {1}}},
    {{2, {2100, 130}}, {1, {0}}},     {{2, {5, 4500}}, {1, {0}}},
    {{3, {3, 300, 20}}, {1, {1}}},    {{2, {150, 100}}, {1, {1}}},
    {{3, {400, 2, 49}}, {2, {0, 2}}}, {{3, {300, 2, 64}}, {2, {0, 2}}},
    {{2, {21, 4500}}, {1, {0}}},      {{3, {2, 275, 600}}, {1, {1}}},
};

TEST_EACH(large_arrays_reduce_and_scan_exactly, LENGTH_OF(large)) {
    rng r = {300 + (uint64_t)_i};
    const model x = model_random(&r, AD_FLOAT32, large[_i].shape, AD_DEVICE, -3000, 3000);
    const lines l = lines_along(x.shape, large[_i].axes);
    check_reduction(AD_SUM, &x, &l, (ad_reduce_options){0});
    check_reduction(AD_ARGMIN, &x, &l, (ad_reduce_options){0});
    if (l.axes.rank == 1) check_running(&x, (int)l.axes.dim[0], false, false);
    models_reset();
}

static ad_array *floats(ad_shape shape, const float *values) {
    return MUST(
        ad_upload(client(), AD_FLOAT32, shape, values, (size_t)shape_size(shape) * sizeof *values));
}

static double only_value(const ad_array *x, ad_dtype dtype) {
    number *values = values_of(x, dtype, ad_shape_of(x));
    const double value = creal(values[0]);
    free(values);
    return value;
}

static ad_array *constant(ad_dtype dtype, ad_scalar value, ad_shape shape) {
    return MUST(ad_broadcast(
        ad_cast(ad_upload(client(), value.dtype, AD_RANK0, &value.as, 8), dtype), shape));
}

TEST(float_sums_are_pairwise_along_every_axis) {
    /* Added one by one in float32, this many tenths are off by a part in a thousand. */
    const int64_t n = simulated() ? 1 << 15 : 1 << 19;
    static const int64_t widths[] = {1, 3, 32};
    for (size_t i = 0; i < LENGTH_OF(widths); i++) {
        ad_array *x =
            ad_full(client(), AD_FLOAT32, AD_SHAPE(n + 1, widths[i]), ad_float(0.1), AD_DEVICE);
        const double sum = only_value(ad_reduce(AD_SUM, x, AD_AXES(0), NULL), AD_FLOAT32);
        ck_assert_double_le(fabs(sum / (double)(n + 1) / 0.1F - 1), 3e-7);
    }
    ad_array *ones = constant(AD_FLOAT16, ad_float(1), AD_SHAPE(70000));
    ck_assert(only_value(ad_reduce(AD_MEAN, ones, AD_ALL_AXES, NULL), AD_FLOAT16) == 1);
}

TEST(a_running_total_carries_over_millions_of_terms) {
    const int64_t n = simulated() ? 1 << 12 : 5000000;
    ad_array *totals = ad_cumulative_sum(constant(AD_INT8, ad_int(-3), AD_SHAPE(n)), 0, NULL);
    ck_assert(only_value(ad_index(totals, 0, -1), AD_INT64) == -3.0 * (double)n);
}

TEST(variance_survives_a_large_mean) {
    ad_array *x = floats(AD_SHAPE(4), (float[]){1e6F + 4, 1e6F + 7, 1e6F + 13, 1e6F + 16});
    ASSERT_VALUES(ad_reduce(AD_STD, x, AD_ALL_AXES, &(ad_reduce_options){.correction = 1.5}), 6);
}

TEST(the_first_nan_wins_and_infinities_are_ordinary) {
    enum { LENGTH = 20000 };
    static float values[LENGTH];
    for (int i = 0; i < LENGTH; i++)
        values[i] = INFINITY;
    ASSERT_VALUES(ad_reduce(AD_ARGMIN, floats(AD_SHAPE(LENGTH), values), AD_ALL_AXES, NULL), 0);
    values[40] = -INFINITY;
    values[4120] = values[4160] = values[19000] = NAN;
    ad_array *flat = floats(AD_SHAPE(LENGTH), values),
             *columns = floats(AD_SHAPE(LENGTH / 40, 40), values);
    for (ad_reduction op = AD_MIN; op <= AD_MAX; op++) {
        const ad_reduction position = op == AD_MIN ? AD_ARGMIN : AD_ARGMAX;
        ck_assert(isnan(only_value(ad_reduce(op, flat, AD_ALL_AXES, NULL), AD_FLOAT32)));
        ck_assert(isnan(only_value(ad_reduce(op, columns, AD_AXES(0), NULL), AD_FLOAT32)));
        ck_assert(only_value(ad_reduce(position, flat, AD_ALL_AXES, NULL), AD_INT64) == 4120);
        ck_assert(only_value(ad_reduce(position, columns, AD_AXES(0), NULL), AD_INT64) == 103);
    }
}

TEST(zeros_have_the_signs_that_numpy_gives_them) {
    ad_array *x = floats(AD_SHAPE(2), (float[]){-0.0F, -0.0F});
    ck_assert(!signbit(only_value(ad_reduce(AD_SUM, x, AD_ALL_AXES, NULL), AD_FLOAT32)));
    ck_assert(signbit(only_value(ad_cumulative_sum(x, 0, NULL), AD_FLOAT32)));
}

TEST(a_chosen_dtype_applies_before_the_sum) {
    ad_array *x = ad_to(floats(AD_SHAPE(3), (float[]){100.9F, 100.9F, -0.9F}), AD_HOST);
    ASSERT_VALUES(ad_reduce(AD_SUM, x, AD_ALL_AXES, &(ad_reduce_options){.dtype = AD_INT8}), -56);
    ASSERT_VALUES(ad_cumulative_prod(x, 0, &(ad_reduce_options){.dtype = AD_BOOL}), 1, 1, 1);
}

TEST_EACH(a_chain_runs_inside_a_sum_and_changes_no_bits, 3) {
    enum { ROWS = 37, COLUMNS = 301 };
    static float values[ROWS * COLUMNS];
    rng r = {400};
    for (size_t i = 0; i < LENGTH_OF(values); i++)
        values[i] = (float)rng_range(&r, -1000000, 1000000) / 7;
    ad_array *x = ad_permute(floats(AD_SHAPE(COLUMNS, ROWS), values), 2, (int[]){1, 0});
    ad_array *weights = floats(AD_SHAPE(COLUMNS), values), *sums[2];
    const ad_axes axes = _i < 2 ? AD_AXES(_i) : AD_ALL_AXES;
    for (int fused = 0; fused < 2; fused++) {
        const ad_info before = info_of(client());
        ad_array *product = ad_binary(AD_MULTIPLY, x, weights);
        if (!fused) OK(ad_sync(client()));
        sums[fused] = ad_reduce(AD_SUM, product, axes, NULL);
        ad_release(product);
        ck_assert_uint_eq(info_of(client()).launches - before.launches, fused ? 1 : 2);
    }
    void *apart = download(sums[0]), *together = download(sums[1]);
    ck_assert_mem_eq(apart, together, (size_t)shape_size(ad_shape_of(sums[0])) * sizeof(float));
    free(apart);
    free(together);
}

TEST(wide_rows_summed_where_they_lie_give_the_bits_of_a_chain) {
    const ad_shape shape = AD_SHAPE(29, 1500);
    const model whole = model_random(&(rng){1}, AD_FLOAT32, shape, AD_DEVICE, -3000, 3000);
    ad_array *x = MUST(ad_binary_scalar(AD_DIVIDE, whole.array, ad_float(7)));
    float *stored = download(MUST(ad_reduce(AD_SUM, x, AD_AXES(0), NULL)));
    ad_array *chain = ad_binary_scalar(AD_DIVIDE, whole.array, ad_float(7));
    ad_array *sums = ad_reduce(AD_SUM, chain, AD_AXES(0), NULL);
    ad_release(chain);
    float *fused = download(sums);
    ck_assert_mem_eq(stored, fused, sizeof(float) * 1500);
    free(stored), free(fused);
    models_reset();
}

TEST(a_range_or_a_constant_is_summed_without_being_stored) {
    ad_array *range = ad_arange(client(), AD_INT64, ad_int(1), ad_int(1001), ad_int(1), AD_DEVICE);
    ad_array *sum = ad_reduce(AD_SUM, range, AD_ALL_AXES, NULL);
    ad_release(range);
    ASSERT_VALUES(sum, 500500);
    ad_array *sevens = ad_full(client(), AD_INT64, AD_SHAPE(9, 2), ad_int(7), AD_DEVICE);
    sum = ad_reduce(AD_SUM, sevens, AD_AXES(0), NULL);
    ad_release(sevens);
    ASSERT_VALUES(sum, 63, 63);
}

enum { SOFTMAX, LOG_SOFTMAX, LAYER_NORM, L2_NORMALIZE, NORMALISATIONS };

static void normalise(int op, number *x, int64_t n, double epsilon) {
    const number mean = reference(AD_MEAN, x, n, 0), variance = reference(AD_VAR, x, n, 0);
    number exponentials = 0, squares = 0;
    for (int64_t i = 0; i < n; i++) {
        exponentials += cexp(x[i]);
        squares += x[i] * x[i];
    }
    for (int64_t i = 0; i < n; i++)
        x[i] = (number[]){cexp(x[i]) / exponentials, x[i] - clog(exponentials),
                          (x[i] - mean) / csqrt(variance + epsilon),
                          x[i] / fmax(sqrt(creal(squares)), epsilon)}[op];
}

TEST_EACH(each_normalisation_matches_its_formula, NORMALISATIONS) {
    const double epsilon = 2.5;
    rng r = {500 + (uint64_t)_i};
    for (int round = 0; round < (simulated() ? 8 : 60); round++) {
        const ad_dtype dtype =
            simulated() ? AD_FLOAT32 : (ad_dtype)rng_range(&r, AD_FLOAT16, AD_FLOAT64);
        const int limit = _i < LAYER_NORM && round % 2 ? 120 : 5; /* exp(120) overflows float32 */
        const model x =
            model_disguised(&r, dtype, choose_shape(&r, 0, 0), AD_DEVICE, -limit, limit);
        const lines l = choose_lines(&r, x.shape);
        ad_array *result = _i == SOFTMAX       ? ad_softmax(x.array, l.axes)
                           : _i == LOG_SOFTMAX ? ad_log_softmax(x.array, l.axes)
                           : _i == LAYER_NORM  ? ad_layer_norm(x.array, l.axes, epsilon)
                                               : ad_l2_normalize(x.array, l.axes, epsilon);
        number *actual = values_of(MUST(result), dtype, x.shape);
        for (int64_t line = 0; line < shape_size(l.kept); line++) {
            number *expected = line_of(&x, &l, line);
            normalise(_i, expected, shape_size(l.along), epsilon);
            for (int64_t i = 0; i < shape_size(l.along); i++)
                assert_near(actual[flat_index(&x, &l, line, i)], expected[i], dtype, i);
            free(expected);
        }
        free(actual);
        models_reset();
    }
}

/* What x gives, or a chain over it that also reads a row, a column and a counter. */
static ad_array *through_several_passes(int op, const ad_array *x, bool fused, ad_axes axes) {
    const ad_shape shape = ad_shape_of(x);
    ad_array *row = ad_index(x, 0, 1), *column = ad_slice(x, -1, 0, 1, 1);
    ad_array *counter = ad_arange(client(), AD_FLOAT32, ad_int(0), ad_int(shape.dim[2]), ad_int(1),
                                  ad_placement_of(x));
    ad_array *sum = ad_binary(AD_ADD, x, row), *product = ad_binary(AD_MULTIPLY, sum, column);
    ad_array *chain = ad_binary(AD_MINIMUM, product, counter);
    const ad_array *in = fused ? chain : x;
    ad_array *result = op == SOFTMAX        ? ad_softmax(in, axes)
                       : op == LOG_SOFTMAX  ? ad_log_softmax(in, axes)
                       : op == LAYER_NORM   ? ad_layer_norm(in, axes, 1e-5)
                       : op == L2_NORMALIZE ? ad_l2_normalize(in, axes, 1e-5)
                                            : ad_reduce(AD_STD, in, axes, NULL);
    ad_array *const parts[] = {row, column, counter, sum, product, chain};
    for (size_t i = 0; i < LENGTH_OF(parts); i++)
        ad_release(parts[i]);
    return MUST(result);
}

/* The deferred device has tiny slabs, and the host takes these arrays whole. */
TEST_EACH(slabs_change_no_bits, NORMALISATIONS + 1) {
    static const ad_shape shapes[] = {{3, {5, 37, 70}}, {3, {3, 7, 1500}}, {3, {2, 3, 5000}}};
    rng r = {550 + (uint64_t)_i};
    for (int round = 0; round < 24 && backend_is("deferred"); round++) {
        const ad_shape shape = shapes[round % 3];
        const ad_axes axes = round < 6 ? AD_AXES(2) : choose_lines(&r, shape).axes;
        ad_array *results[2];
        uint64_t launches[2];
        const uint64_t seed = (uint64_t)rng_range(&r, 0, 1 << 30);
        for (int cut = 0; cut < 2; cut++) {
            const model x = (round < 6 ? model_random : model_disguised)(
                &(rng){seed}, AD_FLOAT32, shape, cut ? AD_DEVICE : AD_HOST, -3, 3);
            const uint64_t before = info_of(client()).launches;
            results[cut] = through_several_passes(_i, x.array, round % 2, axes);
            launches[cut] = info_of(client()).launches - before;
        }
        if (round < 6) ck_assert_uint_gt(launches[1], launches[0]);
        void *whole = download(results[0]), *in_slabs = download(results[1]);
        ck_assert_mem_eq(whole, in_slabs, (size_t)shape_size(ad_shape_of(results[0])) * 4);
        free(whole), free(in_slabs);
        ad_release(results[0]), ad_release(results[1]);
        models_reset();
    }
}

static number pooled(const model *x, const ad_pool_options *o, bool average, const int64_t *at) {
    ad_shape window = {x->shape.rank - 2};
    memcpy(window.dim, o->window, sizeof o->window);
    number inside[64];
    int64_t n = 0;
    for (int64_t tap = 0; tap < shape_size(window); tap++) {
        int64_t offset[3], index[5] = {at[0], at[1]};
        bool within = true;
        unravel(tap, window, offset);
        for (int i = 0; i < window.rank; i++) {
            index[i + 2] = at[i + 2] * o->stride[i] + offset[i] * o->dilation[i] - o->pad_low[i];
            within &= index[i + 2] >= 0 && index[i + 2] < x->shape.dim[i + 2];
        }
        if (within) inside[n++] = model_get(x, ravel(index, x->shape));
    }
    if (!average) return reference(AD_MAX, inside, n, 0);
    return reference(AD_SUM, inside, n, 0) / (double)(o->skip_padding ? n : shape_size(window));
}

TEST_EACH(pooling_matches_the_model, 2) {
    rng r = {600 + (uint64_t)_i};
    for (int round = 0; round < (simulated() ? 12 : 100); round++) {
        ad_pool_options o = {.skip_padding = rng_range(&r, 0, 1)};
        ad_shape shape = {(int)rng_range(&r, 3, 5),
                          {rng_range(&r, round > 0, 2), rng_range(&r, 1, 2)}},
                 out = shape;
        for (int i = 0; i < shape.rank - 2; i++) {
            o.window[i] = rng_range(&r, 1, 4);
            o.stride[i] = rng_range(&r, 1, 3);
            o.dilation[i] = rng_range(&r, 1, 2);
            o.pad_low[i] = round % 3 ? rng_range(&r, 0, o.window[i] - 1) : 0;
            o.pad_high[i] = round % 3 ? rng_range(&r, 0, o.window[i] - 1) : 0;
            const int64_t spare = rng_range(&r, 0, 18 / (shape.rank - 2));
            shape.dim[i + 2] = (o.window[i] - 1) * o.dilation[i] + 1 + spare;
            out.dim[i + 2] = (spare + o.pad_low[i] + o.pad_high[i]) / o.stride[i] + 1;
        }
        const ad_dtype dtype = choose_dtype(&r, 0),
                       result = result_dtype(_i ? AD_MEAN : AD_MAX, dtype);
        const model x = model_disguised(&r, dtype, shape, AD_DEVICE, -9, dtype == AD_BOOL ? 1 : 3);
        number *actual =
            values_of(MUST((_i ? ad_avg_pool : ad_max_pool)(x.array, &o)), result, out);
        for (int64_t i = 0; i < shape_size(out); i++) {
            int64_t at[AD_MAX_RANK];
            unravel(i, out, at);
            assert_near(actual[i], pooled(&x, &o, _i, at), result, i);
        }
        free(actual);
        models_reset();
    }
}

TEST(pooling_takes_a_chain_and_propagates_nan) {
    ad_array *negated = ad_unary(AD_NEGATIVE, floats(AD_SHAPE(1, 1, 4), (float[]){1, 2, 3, NAN}));
    ad_array *result = ad_max_pool(negated, &(ad_pool_options){.window = {2}});
    ad_release(negated);
    float *values = download(result);
    ck_assert(values[0] == -1 && isnan(values[1]));
    free(values);
}

TEST(errors_name_their_causes) {
    ad_array *x = ad_alloc(client(), AD_INT32, AD_SHAPE(2, 0, 3), AD_ROW_MAJOR, AD_DEVICE);
    ad_array *image = ad_alloc(client(), AD_FLOAT32, AD_SHAPE(1, 1, 4, 4), AD_ROW_MAJOR, AD_DEVICE);
    REFUSED(ad_reduce(AD_MAX, x, AD_AXES(1), NULL), AD_SHAPE_MISMATCH);
    ERROR_SAYS("max: axis 1 of shape (2, 0, 3) is empty");
    REFUSED(ad_reduce(AD_SUM, x, AD_AXES(2, -1), NULL), AD_INVALID_ARGUMENT);
    ERROR_SAYS("axis 2 is listed twice");
    ck_assert_ptr_null(ad_reduce(AD_SUM, x, AD_AXES(3), NULL));
    ERROR_SAYS("axis 3");
    REFUSED(ad_reduce((ad_reduction)12, x, AD_ALL_AXES, NULL), AD_INVALID_ARGUMENT);
    REFUSED(ad_reduce(AD_MEAN, x, AD_ALL_AXES, &(ad_reduce_options){.dtype = AD_INT8}),
            AD_INVALID_ARGUMENT);
    REFUSED(ad_reduce(AD_VAR, x, AD_ALL_AXES, &(ad_reduce_options){.correction = NAN}),
            AD_INVALID_ARGUMENT);
    REFUSED(ad_softmax(x, AD_AXES(0)), AD_DTYPE_MISMATCH);
    ERROR_SAYS("ad_cast(x, AD_FLOAT64)");
    REFUSED(ad_layer_norm(image, AD_AXES(0), -1), AD_INVALID_ARGUMENT);
    REFUSED(ad_max_pool(image, &(ad_pool_options){.window = {2}}), AD_INVALID_ARGUMENT);
    ERROR_SAYS("no length along axis 3");
    REFUSED(ad_max_pool(image, &(ad_pool_options){.window = {2, 5}}), AD_SHAPE_MISMATCH);
    REFUSED(ad_avg_pool(image, &(ad_pool_options){.window = {2, 2}, .pad_low = {2}}),
            AD_INVALID_ARGUMENT);
    const ad_pool_options huge = {.window = {INT32_MAX, INT32_MAX},
                                  .pad_low = {INT32_MAX - 1, INT32_MAX - 1}};
    REFUSED(ad_avg_pool(image, &huge), AD_LIMIT_EXCEEDED);
}
