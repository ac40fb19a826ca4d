/* Top-k, median, quantile and searchsorted. */
#include <float.h>
#include <math.h>

#include "ordering.h"

/* ---- Top-k ---------------------------------------------------------------------------------- */

TEST(topk_is_the_start_of_a_sort_for_every_k) {
    rng r = {1};
    /* The CPU sorts rows of up to 48 whole. */
    const int64_t lengths[] = {49, 48, 150};
    for (size_t i = 0; i < (on_simulator() ? 1 : LENGTH_OF(lengths)); i++) {
        const ad_shape shape = AD_SHAPE(i == 0 ? 2 : 33, lengths[i]);
        ad_array *x = patterned(PATTERN_SPECIALS, AD_FLOAT32, shape, &r);
        for (int64_t k = 0; k <= lengths[i]; k++)
            check_topk(x, k, 1, (ad_direction)(k % 2));
    }
}

TEST_EACH(topk_takes_each_dtype_and_pattern, DTYPE_CASES) {
    const ad_dtype dtype = dtype_case(_i);
    rng r = {dtype};
    for (pattern kind = 0; kind < PATTERN_COUNT; kind++) {
        ad_array *x = patterned(kind, dtype, AD_SHAPE(2, on_simulator() ? 70 : 1000), &r);
        check_topk(x, rng_range(&r, 1, 20), 1, random_direction(&r));
        if (!on_simulator()) check_topk(x, rng_range(&r, 100, 999), 1, random_direction(&r));
    }
}

/* On the CPU all workers share a row of over 131,072, and bound the pivot first if k <= 8,192. */
static const struct {
    ad_dtype dtype;
    pattern kind;
    int64_t length, k;
} long_rows[] = {
    {AD_FLOAT32, PATTERN_SMOOTH, 131072, 64},  {AD_FLOAT32, PATTERN_SPECIALS, 131073, 8192},
    {AD_FLOAT64, PATTERN_RANDOM, 131080, 100}, {AD_INT64, PATTERN_CROWDED, 140000, 8193},
    {AD_UINT8, PATTERN_TIES, 270000, 140000},  {AD_INT32, PATTERN_CONSTANT, 140000, 131072},
    {AD_BFLOAT16, PATTERN_SORTED, 140000, 1},  {AD_FLOAT64, PATTERN_SMOOTH, 140001, 140000},
    {AD_INT16, PATTERN_TIES, 270000, 1024},
};

LARGE_TEST(topk_takes_long_rows, LENGTH_OF(long_rows)) {
    rng r = {(uint64_t)_i};
    const ad_shape shape = AD_SHAPE(_i == 1 ? 2 : 1, long_rows[_i].length);
    check_topk(patterned(long_rows[_i].kind, long_rows[_i].dtype, shape, &r), long_rows[_i].k, 1,
               (ad_direction)(_i % 2));
}

TEST(topk_refuses_more_than_there_are) {
    ad_array *x = array_of(AD_INT8, AD_SHAPE(2), (int8_t[]){1, 2}), *values = x, *indices = x;
    ck_assert_int_eq(ad_topk(x, 3, 0, AD_DESCENDING, &values, &indices), AD_INVALID_ARGUMENT);
    ck_assert(!values && !indices);
}

/* ---- Median and quantile -------------------------------------------------------------------- */

static long double rounding_of(ad_dtype dtype) {
    return dtype == AD_BFLOAT16  ? 0x1p-8L
           : dtype == AD_FLOAT16 ? 0x1p-11L
           : dtype == AD_FLOAT32 ? 4 * FLT_EPSILON
                                 : 4 * DBL_EPSILON;
}

static long double smallest_of(ad_dtype dtype) {
    return reference_value(dtype, &(uint64_t){1}, 0);
}

static void check_row(ad_dtype dtype, const void *row, int64_t length, double q, ad_nan_policy nans,
                      ad_dtype result, long double actual) {
    int64_t *order = calloc((size_t)length + 1, sizeof *order), numbers = length;
    reference_order(dtype, row, length, false, order);
    while (numbers > 0 && isnan(reference_value(dtype, row, order[numbers - 1])))
        numbers--;

    long double expected = NAN, slack = 0;
    if (numbers > 0 && (numbers == length || nans == AD_NAN_SKIP)) {
        const double rank = q * (double)(numbers - 1), weight = rank - floor(rank);
        const long double low = reference_value(dtype, row, order[(int64_t)rank]);
        const long double high = reference_value(dtype, row, order[(int64_t)ceil(rank)]);
        expected = low == high ? low : low * (1.0L - weight) + high * weight;
        if (isfinite(expected))
            slack = fmaxl(fabsl(low), fabsl(high)) * rounding_of(result) + smallest_of(result);
    }
    free(order);
    if (isnan(expected) ? !isnan(actual)
                        : actual != expected && !(fabsl(actual - expected) <= slack))
        ck_abort_msg("dtype %d, q %g of %lld: %Lg, not %Lg", dtype, q, (long long)length, actual,
                     expected);
}

static void check_quantile(ad_array *x, double q, int axis, ad_nan_policy nans) {
    ad_array *result = MUST(q == 0.5 ? ad_median(x, axis, nans) : ad_quantile(x, q, axis, nans));
    check_scratch(2, (ad_array *[]){x, result});
    const ad_dtype dtype = ad_dtype_of(x), out = dtype >= AD_FLOAT16 ? dtype : AD_FLOAT64;
    const int64_t length = ad_shape_of(x).dim[axis], rows = ad_size_of(result);
    ck_assert_int_eq(ad_dtype_of(result), out);
    ck_assert_int_eq(ad_shape_of(result).rank, ad_shape_of(x).rank - 1);
    ck_assert_int_eq(rows * length, ad_size_of(x));

    char *data = read_rows(x, axis);
    void *actual = download(result);
    for (int64_t row = 0; row < rows; row++)
        check_row(dtype, data + (size_t)(row * length) * reference_size(dtype), length, q, nans,
                  out, reference_value(out, actual, row));
    free(actual);
    free(data);
}

TEST_EACH(quantiles_of_each_real_dtype_and_pattern_interpolate, REAL_DTYPE_CASES) {
    const ad_dtype dtype = dtype_case(_i);
    const ad_shape shapes[] = {AD_SHAPE(6, 4),   AD_SHAPE(2, 1),  AD_SHAPE(40, 2),
                               AD_SHAPE(33, 48), AD_SHAPE(3, 49), AD_SHAPE(2, 700)};
    const double qs[] = {0.5, 0.5, 0, 1, 0.01, 0.25, 0.9};
    rng r = {dtype};
    for (pattern kind = 0; kind < PATTERN_COUNT; kind++)
        for (size_t i = 0; i < (on_simulator() ? 1 : LENGTH_OF(shapes)); i++) {
            ad_array *x = patterned(kind, dtype, shapes[i], &r);
            check_quantile(x, qs[rng_range(&r, 0, 6)], 1, AD_NAN_PROPAGATE);
            check_quantile(x, qs[rng_range(&r, 0, 6)], 1, AD_NAN_SKIP);
        }
}

LARGE_TEST(quantiles_take_long_rows, LENGTH_OF(long_rows)) {
    rng r = {(uint64_t)_i};
    const ad_shape shape = AD_SHAPE(long_rows[_i].length);
    const double qs[] = {0.5, 0.3, 0.001};
    check_quantile(patterned(long_rows[_i].kind, long_rows[_i].dtype, shape, &r), qs[_i % 3], 0,
                   AD_NAN_SKIP);
}

TEST(quantiles_take_any_view_and_axis) {
    rng r = {1};
    for (int round = 0; round < (on_simulator() ? 3 : 30); round++)
        check_quantile(random_view(PATTERN_SMOOTH, AD_FLOAT32, AD_SHAPE(4, 7, 6), &r),
                       round % 2 ? 0.7 : 0.5, round % 3, AD_NAN_PROPAGATE);
}

LARGE_TEST(many_short_rows_of_quantiles_go_in_batches, 1) {
    rng r = {1};
    check_quantile(patterned(PATTERN_SMOOTH, AD_FLOAT16, AD_SHAPE(2, 3, 50000), &r), 0.5, 0,
                   AD_NAN_SKIP);
}

TEST(quantiles_are_exact_at_the_edges) {
    static const struct {
        float row[3];
        double q;
        float expected;
    } cases[] = {
        {{1, 2, INFINITY}, 0.5, 2},
        {{1, 2, INFINITY}, 0.6, INFINITY},
        {{-INFINITY, -INFINITY, 1}, 0.25, -INFINITY},
        {{FLT_MAX, FLT_MAX, NAN}, 0.5, FLT_MAX},
        {{-FLT_MAX, FLT_MAX, FLT_MAX}, 0.25, 0},
        {{4, NAN, 1}, 0.5, 2.5F},
        {{-INFINITY, INFINITY, NAN}, 0.5, NAN},
        {{NAN, NAN, -NAN}, 0.5, NAN},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        ad_array *x = array_of(AD_FLOAT32, AD_SHAPE(3), cases[i].row);
        ad_array *results[] = {ad_quantile(x, cases[i].q, 0, AD_NAN_SKIP),
                               ad_median(x, 0, AD_NAN_SKIP)};
        for (int j = 0; j < (cases[i].q == 0.5 ? 2 : 1); j++) {
            float actual;
            OK(ad_read(results[j], &actual, sizeof actual));
            ck_assert_msg(isnan(cases[i].expected) ? isnan(actual) : actual == cases[i].expected,
                          "case %zu gives %g", i, actual);
        }
    }
}

TEST(the_median_of_nothing_is_nan) {
    check_quantile(MUST(ad_alloc(client(), AD_INT32, AD_SHAPE(3, 0), AD_ROW_MAJOR, AD_DEVICE)), 0.5,
                   1, AD_NAN_PROPAGATE);
}

/* ---- searchsorted --------------------------------------------------------------------------- */

static bool goes_before(long double entry, long double value, ad_side side) {
    if (isnan(value)) return side == AD_SIDE_RIGHT || !isnan(entry);
    return side == AD_SIDE_RIGHT ? entry <= value : entry < value;
}

/* For dtypes that promote exactly. */
static void check_search(ad_array *table, ad_array *values, ad_side side) {
    ad_array *result = MUST(ad_searchsorted(table, values, side));
    check_scratch(3, (ad_array *[]){table, values, result});
    ck_assert_int_eq(ad_shape_of(result).rank, ad_shape_of(values).rank);
    void *entries = download(table), *wanted = download(values);
    int64_t *actual = download(result);
    const ad_dtype dtype = ad_dtype_of(table);
    const int64_t length = ad_size_of(table);
    for (int64_t i = 0; i < ad_size_of(values); i++) {
        const long double value = reference_value(ad_dtype_of(values), wanted, i);
        const int64_t at = actual[i];
        if (at < 0 || at > length ||
            (at > 0 && !goes_before(reference_value(dtype, entries, at - 1), value, side)) ||
            (at < length && goes_before(reference_value(dtype, entries, at), value, side)))
            ck_abort_msg("%Lg does not go at %lld of dtype %d", value, (long long)at, dtype);
    }
    free(actual);
    free(wanted);
    free(entries);
}

/* A sorted vector that runs backwards in memory. */
static ad_array *sorted_table(pattern kind, ad_dtype dtype, int64_t length, rng *r) {
    return MUST(ad_flip(ad_sort(patterned(kind, dtype, AD_SHAPE(length), r), 0, AD_DESCENDING), 0));
}

TEST_EACH(searchsorted_finds_both_sides_of_equals, REAL_DTYPE_CASES) {
    const ad_dtype dtype = dtype_case(_i);
    const int64_t lengths[] = {60, 0, 1, 2, 64, 1000};
    rng r = {dtype};
    for (size_t i = 0; i < (on_simulator() ? 2 : LENGTH_OF(lengths)); i++)
        for (ad_side side = AD_SIDE_LEFT; side <= AD_SIDE_RIGHT; side++)
            check_search(sorted_table(PATTERN_SPECIALS, dtype, lengths[i], &r),
                         random_view(PATTERN_SPECIALS, dtype, AD_SHAPE(9, 15), &r), side);
}

TEST(searchsorted_compares_mixed_dtypes_exactly) {
    const ad_dtype pairs[][2] = {{AD_UINT64, AD_INT64},    {AD_INT64, AD_UINT64},
                                 {AD_INT8, AD_UINT64},     {AD_UINT8, AD_INT8},
                                 {AD_INT32, AD_FLOAT32},   {AD_FLOAT64, AD_BOOL},
                                 {AD_FLOAT16, AD_BFLOAT16}};
    rng r = {1};
    for (size_t i = 0; i < (on_simulator() ? 1 : LENGTH_OF(pairs)); i++)
        for (ad_side side = AD_SIDE_LEFT; side <= AD_SIDE_RIGHT; side++)
            check_search(sorted_table(PATTERN_SPECIALS, pairs[i][0], 60, &r),
                         patterned(PATTERN_SPECIALS, pairs[i][1], AD_SHAPE(100), &r), side);
}

LARGE_TEST(searchsorted_takes_one_value_and_many, 1) {
    rng r = {1};
    ad_array *table = sorted_table(PATTERN_SMOOTH, AD_INT32, 5000, &r);
    check_search(table, patterned(PATTERN_SMOOTH, AD_INT32, AD_RANK0, &r), AD_SIDE_LEFT);
    check_search(table, patterned(PATTERN_SMOOTH, AD_INT32, AD_SHAPE(40001), &r), AD_SIDE_RIGHT);
}

LARGE_TEST(a_long_narrow_table_is_widened_in_parts, 1) {
    rng r = {1};
    check_search(sorted_table(PATTERN_RANDOM, AD_INT8, 400000, &r),
                 patterned(PATTERN_SPECIALS, AD_FLOAT64, AD_SHAPE(200), &r), AD_SIDE_RIGHT);
}
