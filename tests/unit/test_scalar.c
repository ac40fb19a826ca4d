#include <float.h>

#include "common/scalar.h"
#include "rules/error.h"
#include "test.h"

/* ck_assert writes to a pipe even when it passes, which is too slow for exhaustive loops. */
#define EXPECT(condition, value)                                                        \
    do {                                                                                \
        if (!(condition)) ck_abort_msg("%s fails for %a", #condition, (double)(value)); \
    } while (0)

/* A 16-bit format: its definition, and scalar.h's functions for it. */
typedef struct format {
    int fraction_bits, bias;
    u16 infinity;
    f32 (*widen)(u16);
    u16 (*from_f32)(f32), (*from_f64)(f64), (*from_i64)(i64), (*from_u64)(u64);
    u16 (*sort_key)(u16), (*total_order_key)(u16);
} format;

#define FUNCTIONS_OF(T)                                                              \
    widen_##T, T##_from_f32, T##_from_f64, T##_from_i64, T##_from_u64, sort_key_##T, \
        total_order_key_##T
static const format formats[] = {{10, 15, 0x7c00, FUNCTIONS_OF(f16)},
                                 {7, 127, 0x7f80, FUNCTIONS_OF(bf16)}};

/* By IEEE 754's formula. Infinity's bits give the power of two after the largest finite value. */
static double value_of(const format *f, int magnitude) {
    const int exponent = magnitude >> f->fraction_bits, one = 1 << f->fraction_bits;
    const int fraction = magnitude % one;
    return ldexp(exponent ? one + fraction : 2 * fraction, exponent - f->bias - f->fraction_bits);
}

TEST_EACH(every_16_bit_float_widens_exactly_and_comes_back, 2) {
    const format *f = &formats[_i];
    for (int bits = 0; bits < 0x10000; bits++) {
        const int magnitude = bits & 0x7fff;
        const f32 wide = f->widen((u16)bits);
        EXPECT(!signbit(wide) == (bits == magnitude), bits);
        if (magnitude > f->infinity) {
            EXPECT(isnan(wide) && isnan(f->widen(f->from_f32(wide))), bits);
            continue;
        }
        EXPECT(fabsf(wide) == (magnitude == f->infinity ? INFINITY : value_of(f, magnitude)), bits);
        EXPECT(f->from_f32(wide) == bits && f->from_f64(wide) == bits, bits);
    }
}

/* One step of the wide type away from a tie is what rounding twice would get wrong. */
TEST_EACH(narrowing_rounds_once_to_nearest_even_at_every_tie, 2) {
    const format *f = &formats[_i];
    for (int low = 0; low < f->infinity; low++) {
        const double tie = (value_of(f, low) + value_of(f, low + 1)) / 2;
        const int even = low + low % 2;
        for (int sign = 0; sign <= 0x8000; sign += 0x8000) {
            const double x = sign ? -tie : tie;
            EXPECT(f->from_f64(nextafter(x, 0)) == sign + low, x);
            EXPECT(f->from_f64(x) == sign + even, x);
            EXPECT(f->from_f64(nextafter(x, 2 * x)) == sign + low + 1, x);
            EXPECT(f->from_f32(nextafterf((f32)x, 0)) == sign + low, x);
            EXPECT(f->from_f32((f32)x) == sign + even, x);
            EXPECT(f->from_f32(nextafterf((f32)x, sign ? -INFINITY : INFINITY)) == sign + low + 1,
                   x);
        }
        if (tie != floor(tie) || tie >= 0x1p64) continue;
        const u64 n = (u64)tie;
        EXPECT(f->from_u64(n - 1) == low && f->from_u64(n) == even, tie);
        EXPECT(f->from_u64(n + 1) == low + 1, tie);
        if (tie >= 0x1p63) continue;
        EXPECT(f->from_i64(-(i64)n) == 0x8000 + even, tie);
        EXPECT(f->from_i64(-(i64)n - 1) == 0x8000 + low + 1, tie);
    }
}

TEST_EACH(narrowing_keeps_extremes_and_nans, 2) {
    const format *f = &formats[_i];
    ck_assert_int_eq(f->from_f64(DBL_MAX), f->infinity);
    ck_assert_int_eq(f->from_f32(-FLT_MAX), 0x8000 | f->infinity);
    ck_assert_int_eq(f->from_f64(-DBL_TRUE_MIN), 0x8000);
    ck_assert_int_eq(f->from_i64(INT64_MIN), f->from_f64(-0x1p63));
    ck_assert_int_eq(f->from_u64(UINT64_MAX), f->from_f64(0x1p64));
    ck_assert(isnan(f->widen(f->from_f32(f32_of_bits(0x7f800001)))));
    ck_assert(isnan(f->widen(f->from_f32(f32_of_bits(0xffffffff)))));
    ck_assert(isnan(f->widen(f->from_f64(f64_of_bits(0x7ff0000000000001)))));
}

#define CHECK_SATURATION(T, min, max)                                                          \
    ck_assert(T##_from_f32(NAN) == 0 && T##_from_f64(-NAN) == 0);                              \
    ck_assert(T##_from_f32(INFINITY) == (max) && T##_from_f64(-INFINITY) == (min));            \
    ck_assert(T##_from_f32((f32)(max) + 1) == (max) && T##_from_f64((f64)(max) + 1) == (max)); \
    ck_assert(T##_from_f32((f32)(min)-1) == (min) && T##_from_f64((f64)(min)-1) == (min));     \
    ck_assert(T##_from_f32(-0.9F) == 0 && T##_from_f64(126.9) == 126)

TEST(floats_saturate_as_integers) {
    CHECK_SATURATION(i8, INT8_MIN, INT8_MAX);
    CHECK_SATURATION(i16, INT16_MIN, INT16_MAX);
    CHECK_SATURATION(i32, INT32_MIN, INT32_MAX);
    CHECK_SATURATION(i64, INT64_MIN, INT64_MAX);
    CHECK_SATURATION(u8, 0, UINT8_MAX);
    CHECK_SATURATION(u16, 0, UINT16_MAX);
    CHECK_SATURATION(u32, 0, UINT32_MAX);
    CHECK_SATURATION(u64, 0, UINT64_MAX);
    ck_assert(i32_from_f32(0x1.fffffep30F) == 0x7fffff80);
    ck_assert(u64_from_f64(0x1.fffffffffffffp63) == 0xfffffffffffff800);
}

TEST(every_int8_remainder_and_shift_follows_numpy) {
    for (int a = INT8_MIN; a <= INT8_MAX; a++) {
        for (int b = INT8_MIN; b <= INT8_MAX; b++) {
            const int distance = b >= 0 && b < 8 ? b : 8;
            EXPECT(remainder_i8(a, b) == (b ? a - b * floor((double)a / b) : 0), a);
            EXPECT(shift_left_i8(a, b) == (i8)(a * (1 << distance)), a);
            EXPECT(shift_right_i8(a, b) == floor(ldexp(a, -distance)), a);
        }
    }
}

TEST(integer_edge_cases_wrap_and_never_trap) {
    ck_assert(remainder_i32(INT32_MIN, -1) == 0 && remainder_i64(INT64_MIN, -1) == 0);
    ck_assert(remainder_i64(INT64_MIN, INT64_MAX) == INT64_MAX - 1);
    ck_assert(remainder_u64(5, UINT64_MAX) == 5 && remainder_u32(5, 0) == 0);
    ck_assert(shift_left_i64(-1, 63) == INT64_MIN && shift_left_u64(1, 64) == 0);
    ck_assert(shift_right_i64(-5, INT64_MIN) == -1 && shift_right_u32(UINT32_MAX, 32) == 0);
    ck_assert(abs_i32(INT32_MIN) == INT32_MIN && negative_i64(INT64_MIN) == INT64_MIN);
    ck_assert(multiply_u16(UINT16_MAX, UINT16_MAX) == 1 && add_i32(INT32_MAX, 1) == INT32_MIN);
}

TEST(float_remainder_takes_the_sign_of_the_divisor) {
    ck_assert(remainder_f64(-7, 2) == 1 && remainder_f32(7, -2) == -1);
    ck_assert(signbit(remainder_f64(4, -2)) && !signbit(remainder_f64(-4, 2)));
    ck_assert(remainder_f64(-1, INFINITY) == INFINITY && remainder_f64(1, INFINITY) == 1);
    ck_assert(isnan(remainder_f64(1, 0)) && isnan(remainder_f32(INFINITY, 2)));
}

TEST(minimum_and_maximum_propagate_nan_from_either_side) {
    ck_assert(isnan(minimum_f32(NAN, 1)) && isnan(minimum_f32(1, NAN)));
    ck_assert(isnan(maximum_f64(NAN, 1)) && isnan(maximum_f64(1, NAN)));
}

TEST_EACH(keys_order_every_16_bit_float, 2) {
    const format *f = &formats[_i];
    for (int bits = 0; bits < 0x7fff; bits++) {
        const u16 x = (u16)bits, next = x + 1;
        EXPECT(f->total_order_key(x) < f->total_order_key(next), bits);
        EXPECT(f->total_order_key(0x8000 | x) > f->total_order_key(0x8000 | next), bits);
        if (x < f->infinity) {
            EXPECT(f->sort_key(x) < f->sort_key(next), bits);
            EXPECT(f->sort_key(0x8000 | x) > f->sort_key(0x8000 | next), bits);
        } else {
            EXPECT(f->sort_key(next) == 0xffff && f->sort_key(0x8000 | next) == 0xffff, bits);
        }
    }
    ck_assert_int_lt(f->sort_key(f->infinity), 0xffff);
    ck_assert_int_eq(f->sort_key(0x8000), f->sort_key(0));
    ck_assert_int_lt(f->total_order_key(0x8000), f->total_order_key(0));
}

TEST(keys_order_wide_floats_and_integers) {
    const double rising[] = {-INFINITY, -FLT_MAX, -1, -FLT_TRUE_MIN, 0, FLT_TRUE_MIN,
                             1,         INFINITY, NAN};
    for (size_t i = 1; i < COUNT_OF(rising); i++) {
        ck_assert(sort_key_f64(rising[i - 1]) < sort_key_f64(rising[i]));
        ck_assert(sort_key_f32((f32)rising[i - 1]) < sort_key_f32((f32)rising[i]));
    }
    ck_assert(sort_key_f32(-NAN) == sort_key_f32(NAN) && sort_key_f64(-0.0) == sort_key_f64(0));
    ck_assert(total_order_key_f64(-NAN) < total_order_key_f64(-INFINITY));
    ck_assert(sort_key_i8(INT8_MIN) == 0 && sort_key_i64(INT64_MAX) == UINT64_MAX);
    ck_assert(sort_key_i32(-1) < sort_key_i32(0) && sort_key_b8(2) == sort_key_b8(1));
}
