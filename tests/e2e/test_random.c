/* Random numbers. Every back end must give the bits that this process computes. */
#include "common/random.h"

#include <stdlib.h>

#include "daemon.h"

#define SEED 0x0123456789abcdefULL
#define COUNT 1003 /* whole vectors, and a remainder */

static const ad_dtype floats[] = {AD_FLOAT16, AD_BFLOAT16, AD_FLOAT32, AD_FLOAT64};

static void *download_as(ad_array *x, ad_dtype dtype) {
    return download(MUST(ad_cast(MUST(x), dtype)));
}

TEST_EACH(uniform_is_the_leading_bits_of_each_block, 4) {
    const int precision = (int[]){11, 8, 24, 53}[_i];
    const u64 start = ~0ULL - 500; /* the counter wraps */
    ad_random state = {SEED, start};
    double *got = download_as(
        ad_random_uniform(client(), &state, floats[_i], AD_SHAPE(17, 59), AD_DEVICE), AD_FLOAT64);
    ck_assert(state.position == start + COUNT);
    for (u64 i = 0; i < COUNT; i++)
        ck_assert_double_eq(ldexp(got[i], precision),
                            (double)(draw_bits_u64(SEED, start + i) >> (64 - precision)));
    free(got);
}

TEST_EACH(normal_has_the_same_bits_everywhere, 4) {
    ad_random state = {SEED, 0};
    double *got = download_as(
        ad_random_normal(client(), &state, floats[_i], AD_SHAPE(COUNT), AD_DEVICE), AD_FLOAT64);
    for (u64 i = 0; i < COUNT; i++) {
        const f32 x = draw_normal_f32_u64(SEED, i);
        const double expected[] = {widen_f16(f16_from_f32(x)), widen_bf16(bf16_from_f32(x)), x,
                                   draw_normal_f64_u64(SEED, i)};
        ck_assert_double_eq(got[i], expected[_i]);
    }
    free(got);
}

static const struct {
    ad_dtype dtype;
    int64_t low, high;
} ranges[] = {{AD_BOOL, 0, 1},
              {AD_INT8, -128, 127},
              {AD_INT8, -3, -3},
              {AD_INT64, -5, 1},
              {AD_INT64, INT64_MIN, INT64_MAX},
              {AD_UINT64, 1, -1}};

TEST_EACH(integers_span_any_range, LENGTH_OF(ranges)) {
    const ad_dtype dtype = ranges[_i].dtype;
    const u64 low = (u64)ranges[_i].low, high = (u64)ranges[_i].high;
    const ad_scalar last = dtype == AD_UINT64 ? ad_uint(high) : ad_int(ranges[_i].high);
    ad_random state = {SEED, 0};
    u64 *got = download_as(ad_random_integers(client(), &state, dtype, AD_SHAPE(COUNT),
                                              ad_int(ranges[_i].low), last, AD_DEVICE),
                           AD_UINT64);
    for (u64 i = 0; i < COUNT; i++)
        ck_assert_uint_eq(got[i], low + draw_integer_u64(SEED, i, high - low));
    free(got);
}

TEST(a_stream_is_the_same_however_it_is_cut_up_and_wherever_it_is_placed) {
    ad_random state = {SEED, 0}, again = state;
    double *whole =
        download(MUST(ad_random_normal(client(), &state, AD_FLOAT64, AD_SHAPE(7), AD_DEVICE)));
    ASSERT_VALUES(MUST(ad_random_normal(client(), &again, AD_FLOAT64, AD_RANK0, AD_DEVICE)),
                  whole[0]);
    ASSERT_SHAPE(MUST(ad_random_normal(client(), &again, AD_FLOAT64, AD_SHAPE(3, 0), AD_DEVICE)),
                 AD_SHAPE(3, 0));
    assert_values(MUST(ad_random_normal(client(), &again, AD_FLOAT64, AD_SHAPE(2, 3), AD_HOST)),
                  whole + 1, 6, __FILE__, __LINE__);
    free(whole);
}

/* Kolmogorov and Smirnov's test, at a level of 0.001. */
TEST_EACH(normal_follows_its_distribution, 2) {
    const int count = 200000;
    ad_random state = {SEED, 0};
    ad_array *x = ad_random_normal(client(), &state, floats[2 + _i], AD_SHAPE(count), AD_HOST);
    double *sorted = download_as(ad_sort(x, 0, AD_ASCENDING), AD_FLOAT64), distance = 0;
    for (int i = 0; i < count; i++)
        distance = fmax(distance, fabs(erfc(-sorted[i] / M_SQRT2) / 2 - (i + 0.5) / count));
    ck_assert_double_lt(distance * sqrt(count), 1.95);
    ck_assert(sorted[0] > -6 && sorted[0] < -3.8 && sorted[count - 1] > 3.8 &&
              sorted[count - 1] < 6);
    free(sorted);
}

TEST(drawing_fuses_with_what_follows) {
    ad_random state = {SEED, 0};
    const uint64_t before = info_of(client()).launches;
    ad_array *x = ad_random_uniform(client(), &state, AD_FLOAT32, AD_SHAPE(COUNT), AD_DEVICE);
    ad_array *heads = MUST(ad_binary_scalar(AD_LESS, x, ad_float(0.5)));
    ad_release(x);
    ck_assert_uint_eq(info_of(client()).launches, before + 1);
    u8 *got = download(heads);
    for (u64 i = 0; i < COUNT; i++)
        ck_assert_int_eq(got[i], draw_bits_u64(SEED, i) >> 63 == 0);
    free(got);
}

static ad_array *integers(ad_random *state, ad_dtype dtype, ad_scalar low, ad_scalar high) {
    return ad_random_integers(client(), state, dtype, AD_SHAPE(4), low, high, AD_DEVICE);
}

TEST(a_refused_draw_says_why_and_leaves_the_state) {
    ad_random state = {SEED, 5};
    REFUSED(ad_random_uniform(client(), &state, AD_INT32, AD_SHAPE(4), AD_DEVICE),
            AD_DTYPE_MISMATCH);
    ERROR_SAYS("real floats, not int32");
    REFUSED(ad_random_normal(client(), &state, AD_FLOAT32, AD_SHAPE(-1), AD_DEVICE),
            AD_INVALID_ARGUMENT);
    REFUSED(integers(&state, AD_FLOAT32, ad_int(0), ad_int(1)), AD_DTYPE_MISMATCH);
    REFUSED(integers(&state, AD_INT8, ad_float(0.5), ad_int(1)), AD_DTYPE_MISMATCH);
    REFUSED(integers(&state, AD_INT8, ad_int(1), ad_int(-1)), AD_INVALID_ARGUMENT);
    ERROR_SAYS("low is above high");
    REFUSED(integers(&state, AD_UINT8, ad_int(0), ad_int(256)), AD_INVALID_ARGUMENT);
    ERROR_SAYS("256 does not fit in uint8");
    REFUSED(integers(&state, AD_BOOL, ad_int(0), ad_int(2)), AD_INVALID_ARGUMENT);
    ck_assert_ptr_null(integers(NULL, AD_INT8, ad_int(0), ad_int(1)));
    ck_assert_uint_eq(state.position, 5);
}
