/* Every path of the GPU's ordering primitives. Back ends: sim, cuda. */
/* Lengths lie on both sides of each threshold of kernels/cuda/order_plan.c, as it falls on an H100.
 */
#include <math.h>

#include "ordering.h"

typedef struct rows_case {
    ad_dtype dtype;
    int64_t rows, length;
    int64_t keep; /* of a top-k */
} rows_case;

static ad_array *rows_for(const rows_case *c, pattern kind, rng *r) {
    return patterned(kind, c->dtype, AD_SHAPE(c->rows, c->length), r);
}

/* Small cases take every pattern, and larger ones the two that trip most and one other in turn. */
static bool takes_pattern(const rows_case *c, int number, pattern kind) {
    const int64_t size = c->rows * c->length;
    if (size <= 5000 || kind == PATTERN_SPECIALS) return true;
    return size <= 100000 && (kind == PATTERN_SMOOTH || (int)kind == number % PATTERN_COUNT);
}

/* Each pattern meets both directions, in neighbouring cases. */
static ad_direction direction_for(int number, pattern kind) {
    return (number + (int)kind) % 2 ? AD_DESCENDING : AD_ASCENDING;
}

#define FOR_PATTERNS(c, number, kind)                    \
    for (pattern kind = 0; kind < PATTERN_COUNT; kind++) \
        if (takes_pattern(c, number, kind))

// clang-format off
static const rows_case sorts[] = {
    /* One thread to a row, then teams within a warp, with 8, 20, 24 or 32 slots a thread. */
    {AD_FLOAT32, 33, 2},   {AD_FLOAT32, 33, 8},   {AD_FLOAT32, 17, 9},   {AD_FLOAT32, 17, 16},
    {AD_FLOAT32, 33, 17},  {AD_FLOAT32, 33, 20},  {AD_FLOAT32, 33, 21},  {AD_FLOAT32, 33, 24},
    {AD_FLOAT32, 33, 25},  {AD_FLOAT32, 65, 32},  {AD_FLOAT32, 17, 33},  {AD_FLOAT32, 5, 300},
    {AD_FLOAT64, 17, 17},  {AD_FLOAT64, 9, 47},   {AD_FLOAT64, 9, 64},
    {AD_FLOAT16, 9, 127},  {AD_BOOL, 9, 128},     {AD_INT32, 5, 256},
    /* One warp, then several, and not always a power of two. */
    {AD_FLOAT32, 2, 1024}, {AD_FLOAT32, 2, 1025}, {AD_FLOAT32, 1, 3000}, {AD_FLOAT32, 1, 4096},
    {AD_FLOAT64, 2, 512},  {AD_FLOAT64, 2, 513},  {AD_FLOAT64, 1, 2500},
    {AD_FLOAT16, 1, 4000}, {AD_BOOL, 1, 2048},    {AD_INT32, 1, 4095},
    /* The longest in a block, then merged runs. */
    {AD_FLOAT32, 1, 16384}, {AD_FLOAT32, 2, 16385}, {AD_FLOAT64, 1, 8192}, {AD_FLOAT64, 2, 8193},
    {AD_FLOAT16, 2, 16385}, {AD_BOOL, 2, 33000},
    /* CUB, for a row that is alone. */
    {AD_FLOAT32, 1, 16385}, {AD_FLOAT32, 1, 16386}, {AD_FLOAT64, 1, 8193}, {AD_FLOAT16, 1, 17000},
    {AD_BOOL, 1, 17001},    {AD_BOOL, 1, 17002},    {AD_INT32, 1, 17000},
};

static const rows_case selections[] = {
    /* The bounds of a tournament. */
    {AD_FLOAT32, 5, 63, 7},    {AD_FLOAT32, 5, 64, 8},    {AD_FLOAT32, 5, 64, 9},
    {AD_FLOAT32, 5, 257, 32},  {AD_FLOAT32, 2, 1024, 32}, {AD_FLOAT32, 2, 1024, 33},
    {AD_FLOAT64, 5, 256, 8},   {AD_FLOAT16, 5, 100, 1},   {AD_BOOL, 5, 1000, 30},
    /* Groups or no groups; the last group is short. */
    {AD_FLOAT32, 2, 1025, 4},  {AD_FLOAT32, 2, 1025, 5},  {AD_FLOAT64, 2, 2049, 8},
    {AD_FLOAT16, 1, 4097, 7},  {AD_BOOL, 1, 4100, 3},     {AD_FLOAT32, 1, 66000, 3},
    /* Half of a tile or more. */
    {AD_FLOAT32, 1, 4096, 2048}, {AD_FLOAT32, 1, 4096, 2049}, {AD_FLOAT32, 1, 4097, 4096},
    /* One block to a row or several, and then a sort by merging or by CUB. */
    {AD_FLOAT32, 1, 32768, 1000},  {AD_FLOAT32, 1, 32769, 1000}, {AD_FLOAT64, 1, 32769, 500},
    {AD_FLOAT32, 2, 17000, 16385}, {AD_FLOAT32, 1, 17000, 16999},
    {AD_FLOAT32, 1, 140000, 520}, /* the groups need several blocks */
};

static const rows_case quantiles[] = {
    {AD_FLOAT32, 300, 5}, {AD_FLOAT32, 2, 1024}, {AD_FLOAT32, 2, 1025}, {AD_FLOAT64, 2, 1025},
    {AD_FLOAT32, 1, 32768}, {AD_FLOAT32, 2, 32769}, {AD_FLOAT64, 1, 32769},
};

/* Rows that share a tile, rows that fill one, and rows that reach across up to 17. */
static const rows_case networks[] = {
    {AD_INT32, 2049, 2}, {AD_INT32, 9, 15},   {AD_INT32, 9, 17},   {AD_INT32, 5, 1000},
    {AD_INT32, 1, 4096}, {AD_INT32, 2, 4097}, {AD_INT32, 1, 20000},
};
// clang-format on

TEST_EACH(each_path_sorts_each_pattern, LENGTH_OF(sorts)) {
    rng r = {(uint64_t)_i};
    FOR_PATTERNS(&sorts[_i], _i, kind) {
        check_sort(rows_for(&sorts[_i], kind, &r), 1, direction_for(_i, kind));
    }
}

/* In each direction, NaNs of one sign only stand at one end of what CUB returns. */
TEST_EACH(a_long_row_with_one_kind_of_nan_sorts, 2) {
    enum { LENGTH = 17000 };
    rng r = {1};
    float *data = pattern_data(PATTERN_SMOOTH, AD_FLOAT32, LENGTH, &r);
    data[5] = copysignf(nanf("7"), _i ? -1.0F : 1.0F);
    data[LENGTH - 5] = copysignf(nanf("3"), data[5]);
    ad_array *x = array_of(AD_FLOAT32, AD_SHAPE(LENGTH), data);
    free(data);
    check_sort(x, 0, AD_ASCENDING);
    check_sort(x, 0, AD_DESCENDING);
}

/* Neighbouring keys in reverse, with two far away that make their digests tie: short runs settle,
 * and long ones are sorted again by digits. */
TEST_EACH(keys_whose_digests_tie_sort, 2) {
    enum { LENGTH = 2048 };
    static int32_t data[LENGTH];
    const int run = _i ? 200 : 14;
    for (int i = 0; i < LENGTH; i++)
        data[i] = ((1 + i / run) << 20) + 512 - i % run;
    data[7] = 1;
    data[8] = INT32_MAX - 1;
    check_sort(array_of(AD_INT32, AD_SHAPE(LENGTH), data), 0, AD_ASCENDING);
}

TEST(very_long_rows_take_turns_in_cub) {
    enum { LENGTH = 1 << 21 };
    /* Rows of few values are checked by counting them, which spares the reference a long sort. */
    static int8_t data[2][LENGTH], sorted[2][LENGTH];
    int64_t counts[2][256] = {{0}};
    rng r = {1};
    for (int row = 0; row < 2; row++)
        for (int i = 0; i < LENGTH; i++) {
            data[row][i] = (int8_t)rng_range(&r, -128, 127);
            counts[row][data[row][i] + 128]++;
        }
    ad_array *x = array_of(AD_INT8, AD_SHAPE(2, LENGTH), data);
    OK(ad_read(ad_sort(x, 1, AD_ASCENDING), sorted, sizeof sorted));
    for (int row = 0; row < 2; row++)
        for (int64_t value = -128, at = 0; value < 128; at += counts[row][value++ + 128])
            memset(&data[row][at], (int)value, (size_t)counts[row][value + 128]);
    ck_assert(memcmp(sorted, data, sizeof data) == 0);
}

TEST_EACH(each_path_selects_from_each_pattern, LENGTH_OF(selections)) {
    const rows_case *c = &selections[_i];
    rng r = {(uint64_t)_i};
    FOR_PATTERNS(c, _i, kind) {
        check_topk(rows_for(c, kind, &r), c->keep, 1, direction_for(_i, kind));
    }
}

/* The median of the numbers in a row, and the size of the two that it lies between. */
static long double reference_median(ad_dtype dtype, const void *row, int64_t length,
                                    long double *magnitude) {
    int64_t *order = malloc((size_t)length * sizeof *order), numbers = 0;
    reference_order(dtype, row, length, false, order);
    while (numbers < length && !isnan(reference_value(dtype, row, order[numbers])))
        numbers++;
    const long double low = numbers ? reference_value(dtype, row, order[(numbers - 1) / 2]) : NAN;
    const long double high = reference_value(dtype, row, order[numbers / 2]);
    free(order);
    *magnitude = fabsl(low) + fabsl(high);
    return (low + high) / 2;
}

TEST_EACH(each_path_finds_medians, LENGTH_OF(quantiles)) {
    const rows_case *c = &quantiles[_i];
    rng r = {(uint64_t)_i};
    FOR_PATTERNS(c, _i, kind) {
        ad_array *x = rows_for(c, kind, &r);
        char *data = read_rows(x, 1);
        void *medians = read_rows(MUST(ad_median(x, 1, AD_NAN_SKIP)), 0);
        const int64_t row_bytes = c->length * (int64_t)reference_size(c->dtype);
        for (int64_t row = 0; row < c->rows; row++) {
            long double magnitude;
            const long double expected =
                reference_median(c->dtype, data + row * row_bytes, c->length, &magnitude);
            const long double actual = reference_value(c->dtype, medians, row);
            const long double epsilon = c->dtype == AD_FLOAT32 ? 0x1p-23L : 0x1p-52L;
            const long double tolerance =
                magnitude * epsilon + 0x1p-149L * (c->dtype == AD_FLOAT32) + 0x1p-1074L;
            ck_assert_msg(
                isfinite(expected) ? fabsl(actual - expected) <= tolerance : !isfinite(actual),
                "pattern %d, row %lld: %Lg is not %Lg", kind, (long long)row, actual, expected);
        }
        free(medians);
        free(data);
    }
}

/* ---- Several operands ---------------------------------------------------------------------- */

static bool first_is_less(const operand_rows *rows, int64_t left, int64_t right) {
    return reference_compare(rows->dtype[0], rows->data[0], left, rows->data[0], right) < 0;
}

/* (a - b) < 0 in int64, over operand 0, which no chain of keys spells. It also reads the next
 * `also_read` operands, to no effect, so that records grow. */
static ad_expr *difference_is_negative(int also_read) {
    ad_expr *e = ad_expr_new();
    const ad_term a = ad_expr_cast(e, ad_expr_left(e, 0), AD_INT64);
    ad_term difference = ad_expr_binary(e, AD_SUBTRACT, a, ad_expr_right(e, 0));
    for (int i = 1; i <= also_read; i++) {
        const ad_term same = ad_expr_binary(e, AD_EQUAL, ad_expr_left(e, i), ad_expr_right(e, i));
        const ad_term doubled = ad_expr_binary(e, AD_ADD, difference, difference);
        difference = ad_expr_where(e, same, doubled, difference);
    }
    ad_expr_binary(e, AD_LESS, difference, ad_expr_constant(e, ad_int(0)));
    return e;
}

static void check_network(const rows_case *c, int also_read, pattern kind, ad_direction direction,
                          rng *r) {
    ad_array *operands[16] = {rows_for(c, kind, r)}, *sorted[16];
    const int count = also_read ? 1 + also_read : 2;
    for (int i = 1; i < count; i++)
        operands[i] = patterned(PATTERN_RANDOM, AD_COMPLEX128, AD_SHAPE(c->rows, c->length), r);
    ad_expr *less = difference_is_negative(also_read);
    OK(ad_sort_by(count, operands, less, 1, direction, sorted));
    ad_expr_free(less);
    check_together(count, operands, sorted, 1, direction, first_is_less, NULL);
}

TEST_EACH(the_network_sorts_within_and_across_tiles, LENGTH_OF(networks)) {
    rng r = {(uint64_t)_i};
    FOR_PATTERNS(&networks[_i], _i, kind) {
        check_network(&networks[_i], 0, kind, direction_for(_i, kind), &r);
    }
}

TEST(the_widest_records_take_small_tiles) {
    rng r = {1};
    check_network(&(rows_case){AD_INT32, 2, 1100}, 15, PATTERN_TIES, AD_ASCENDING, &r);
}

/* Just too few elements for the kernel that also moves the operands, and just enough. */
TEST_EACH(large_sorts_carry_operands_of_every_size, 2) {
    enum { LENGTH = 250, ROWS = (1 << 18) / LENGTH };
    static const ad_dtype dtypes[] = {AD_FLOAT32, AD_UINT8, AD_INT16, AD_COMPLEX128};
    rng r = {1};
    ad_array *operands[LENGTH_OF(dtypes)], *sorted[LENGTH_OF(dtypes)];
    for (size_t i = 0; i < LENGTH_OF(dtypes); i++)
        operands[i] = patterned(PATTERN_RANDOM, dtypes[i], AD_SHAPE(ROWS + _i, LENGTH), &r);
    const uint64_t before = info_of(client()).launches;
    OK(ad_sort_together(LENGTH_OF(dtypes), operands, 1, 1, AD_DESCENDING, sorted));
    const bool in_one_step = _i == 1 && (backend_is("sim") || backend_is("cuda"));
    ck_assert_uint_eq(info_of(client()).launches - before, in_one_step ? 1 : LENGTH_OF(dtypes));
    check_together(LENGTH_OF(dtypes), operands, sorted, 1, AD_DESCENDING, first_is_less, NULL);
}

static bool first_is_nearer(const operand_rows *rows, int64_t left, int64_t right) {
    const double *x = rows->data[0], centre = *(const double *)rows->state;
    return fabs(x[left] - centre) < fabs(x[right] - centre);
}

TEST(a_large_sort_computes_its_keys_from_a_capture_and_a_constant) {
    rng r = {1};
    ad_array *x = patterned(PATTERN_SMOOTH, AD_FLOAT64, AD_SHAPE(256, 1024), &r), *sorted;
    const double half = 0.125, centre = 2 * half;
    ad_expr *e = ad_expr_new();
    const ad_term point =
        ad_expr_binary(e, AD_MULTIPLY, ad_expr_constant(e, ad_int(2)),
                       ad_expr_capture(e, array_of(AD_FLOAT64, (ad_shape){0}, &half)));
    const ad_term a = ad_expr_binary(e, AD_SUBTRACT, ad_expr_left(e, 0), point);
    const ad_term b = ad_expr_binary(e, AD_SUBTRACT, ad_expr_right(e, 0), point);
    ad_expr_binary(e, AD_LESS, ad_expr_unary(e, AD_ABS, a), ad_expr_unary(e, AD_ABS, b));
    OK(ad_sort_by(1, &x, e, 1, AD_ASCENDING, &sorted));
    ad_expr_free(e);
    check_together(1, &x, &sorted, 1, AD_ASCENDING, first_is_nearer, &centre);
}
