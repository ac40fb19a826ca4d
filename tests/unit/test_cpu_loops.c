/* The loops that are not a plain one over a scalar function must still give that function's bits,
 * wherever in a block an element lies. */
#include <string.h>

#include "common/random.h"
#include "cpu/loops.h"
#include "rules/functions.h"
#include "test.h"

enum { COUNT = (1 << 16) + 7 }; /* every 16-bit pattern, and a part of a vector */

/* NaNs that an operation makes have no fixed sign or payload. */
#define EXPECT_SAME(T, got, expected, i)                                                           \
    do {                                                                                           \
        if (bits_of_##T(got) != bits_of_##T(expected) && !(isnan_##T(got) && isnan_##T(expected))) \
            ck_abort_msg("element %d is not %s", i, #expected);                                    \
    } while (0)

TEST(float16_casts_keep_every_bit) {
    static f16 halves[COUNT];
    static f32 wide[COUNT];
    for (int i = 0; i < COUNT; i++)
        halves[i] = (f16)(i + 0x7c00);
    cast_loop(AD_FLOAT32, AD_FLOAT16)(wide, halves, NULL, NULL, COUNT);
    for (int i = 0; i < COUNT; i++)
        if (bits_of_f32(wide[i]) != bits_of_f32(widen_f16(halves[i]))) ck_abort_msg("widens %d", i);

    for (u32 low = 0; low < 1 << 16; low += low % 0x1000 == 1 ? 0xffe : 1) { /* around each tie */
        for (u32 i = 0; i < COUNT; i++)
            wide[i] = f32_of_bits(i << 16 | low);
        cast_loop(AD_FLOAT16, AD_FLOAT32)(halves, wide, NULL, NULL, COUNT);
        for (int i = 0; i < COUNT; i++)
            if (halves[i] != f16_from_f32(wide[i])) ck_abort_msg("narrows %a", wide[i]);
    }
}

/* Of any bits, so with infinities, NaNs and huge quotients. The result replaces an argument. */
#define CHECK_LOOP(function, dtype, T, expected)                                                 \
    do {                                                                                         \
        static T a[COUNT], b[COUNT], got[COUNT];                                                 \
        for (int i = 0; i < COUNT; i++) {                                                        \
            got[i] = a[i] = T##_of_bits(rng_bits(&r));                                           \
            b[i] =                                                                               \
                i % 2 ? T##_of_bits(rng_bits(&r)) : divide_##T(a[i], T##_from_i64(i % 99 - 49)); \
        }                                                                                        \
        function_loop(function, dtype)(got, got, b, NULL, COUNT);                                \
        for (int i = 0; i < COUNT; i++)                                                          \
            EXPECT_SAME(T, got[i], expected, i);                                                 \
    } while (0)

TEST(float16_arithmetic_rounds_once) {
    rng r = {1};
    CHECK_LOOP(AD_ADD, AD_FLOAT16, f16, add_f16(a[i], b[i]));
    CHECK_LOOP(AD_SUBTRACT, AD_FLOAT16, f16, subtract_f16(a[i], b[i]));
    CHECK_LOOP(AD_MULTIPLY, AD_FLOAT16, f16, multiply_f16(a[i], b[i]));
    CHECK_LOOP(AD_DIVIDE, AD_FLOAT16, f16, divide_f16(a[i], b[i]));
    CHECK_LOOP(AD_SQRT, AD_FLOAT16, f16, sqrt_f16(a[i]));
    CHECK_LOOP(AD_RECIPROCAL, AD_FLOAT16, f16, reciprocal_f16(a[i]));
}

#define TEST_DIVISION(dtype, T, unused)                                      \
    TEST(quotients_of_##T##_are_mended_where_the_quick_way_fails) {          \
        rng r = {2};                                                         \
        CHECK_LOOP(AD_REMAINDER, dtype, T, remainder_##T(a[i], b[i]));       \
        CHECK_LOOP(AD_FLOOR_DIVIDE, dtype, T, floor_divide_##T(a[i], b[i])); \
    }
TYPES_FLOAT(TEST_DIVISION, )

/* The exponents grow by a bit every 1024 elements, and end with every value of the type. */
#define TEST_POWER(dtype, T, unused)                                                           \
    TEST(powers_of_##T##_use_every_bit_of_the_exponent) {                                      \
        static T a[COUNT], b[COUNT], got[COUNT];                                               \
        rng r = {4};                                                                           \
        for (int i = 0; i < COUNT; i++) {                                                      \
            got[i] = a[i] = (T)(i % 3 ? rng_bits(&r) : rng_bits(&r) % 5 - 2);                  \
            b[i] = (T)(i % 601 ? rng_bits(&r) >> (63 - i / 1024 % 64) : 1ULL << i / 601 % 64); \
        }                                                                                      \
        function_loop(AD_POW, dtype)(got, got, b, NULL, COUNT);                                \
        for (int i = 0; i < COUNT; i++)                                                        \
            if (got[i] != pow_##T(a[i], b[i])) ck_abort_msg("power %d", i);                    \
    }
TYPES_INTEGER(TEST_POWER, )

TEST(draws_take_each_elements_own_seed_and_counter) {
    enum { DRAWS = 519 };
    rng r = {3};
    u64 seed[DRAWS], counter[DRAWS], most[DRAWS], got[DRAWS];
    for (int i = 0; i < DRAWS; i++) {
        seed[i] = rng_bits(&r);
        counter[i] = rng_bits(&r);
        most[i] = rng_bits(&r) >> i % 64;
    }
    draw_loop(DRAW_INTEGER)(got, seed, counter, most, DRAWS);
    for (int i = 0; i < DRAWS; i++)
        if (got[i] != draw_integer_u64(seed[i], counter[i], most[i])) ck_abort_msg("draw %d", i);
}
