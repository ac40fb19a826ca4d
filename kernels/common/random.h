/* Random numbers as pure functions of a seed and a counter. They use only arithmetic that IEEE 754
 * fixes, so back ends agree to the bit. Philox is written out here because NVRTC cannot read
 * Random123's headers, which need the C library's; tests/unit/test_random.c holds it to that
 * library's known answers. */
#pragma once

#include "common/scalar.h"

#ifdef __CUDACC__
#define EVERY_ROUND _Pragma("unroll")
#else
#define EVERY_ROUND _Pragma("GCC unroll 16")
#endif

typedef struct philox_block {
    u32 w0, w1, w2, w3;
} philox_block;

/* Philox4x32-10, of Salmon, Moraes, Dror and Shaw (2011). It turns the block `x`, whose words are
 * the low 32 bits of a W. `product` multiplies such a word by a u32, and gives all 64 bits in a
 * Wide. */
#define PHILOX_ROUNDS(x, key, W, Wide, product)                                                 \
    EVERY_ROUND for (u32 step = 0; step < 10; step++) {                                         \
        const W key0 = (W)(key) + step * 0x9e3779b9U,                                           \
                key1 = (W)((key) >> 32) + step * 0xbb67ae85U;                                   \
        const Wide first = product((x).w0, 0xd2511f53U), second = product((x).w2, 0xcd9e8d57U); \
        (x).w0 = (W)(second >> 32) ^ (x).w1 ^ key0;                                             \
        (x).w1 = (W)second;                                                                     \
        (x).w2 = (W)(first >> 32) ^ (x).w3 ^ key1;                                              \
        (x).w3 = (W)first;                                                                      \
    }

SCALAR u64 product_of_words(u32 a, u32 b) {
    return (u64)a * b;
}

SCALAR philox_block philox(u64 key, philox_block x) {
    PHILOX_ROUNDS(x, key, u32, u64, product_of_words)
    return x;
}

SCALAR philox_block draw_block(u64 seed, u64 counter) {
    const philox_block x = {(u32)counter, (u32)(counter >> 32), 0, 0};
    return philox(seed, x);
}

SCALAR u64 join_words(u32 high, u32 low) {
    return (u64)high << 32 | low;
}

SCALAR u64 draw_bits_from(philox_block x) {
    return join_words(x.w0, x.w1);
}

/* The upper half of (high, low) * n, in pieces that vector units can multiply. */
SCALAR u64 product_above_64(u32 high, u32 low, u64 n) {
    const u32 n_high = (u32)(n >> 32), n_low = (u32)n;
    const u64 middle = (u64)high * n_low + ((u64)low * n_low >> 32);
    return (u64)high * n_high + (middle >> 32) + (((u64)low * n_high + (u32)middle) >> 32);
}

/* In [0, most]: the block, as a fraction of 128 bits, times the number of values. No value is more
 * likely than another by over 2^-64 of its probability, so no draw need be rejected. */
SCALAR u64 draw_integer_from(philox_block x, u64 most) {
    const u64 count = most + 1, leading = join_words(x.w0, x.w1), fraction = leading * count;
    const u64 carry = fraction + product_above_64(x.w2, x.w3, count) < fraction;
    return count == 0 ? leading : product_above_64(x.w0, x.w1, count) + carry;
}

SCALAR u64 draw_bits_u64(u64 seed, u64 counter) {
    return draw_bits_from(draw_block(seed, counter));
}

SCALAR u64 draw_integer_u64(u64 seed, u64 counter, u64 most) {
    return draw_integer_from(draw_block(seed, counter), most);
}

/* Box and Muller's transform: sqrt(-2 log u) sin(pi t), for u in (0, 1] and t in [-1/2, 1/2]. u is
 * at least 2^-63, so the result is within 9.4 of 0. `terms` of each series reach T's precision. */
#define DEFINE_NORMAL(T, U, f, mantissa_bits, terms)                                             \
    SCALAR T log_by_series_##T(T u) {                                                            \
        const U offset = bits_of_##T(1) - bits_of_##T((T)0.70710678118654752);                   \
        const U exponent = (bits_of_##T(u) + offset) >> (mantissa_bits);                         \
        const U shift = exponent - (bits_of_##T(1) >> (mantissa_bits));                          \
        const T near_1 = T##_of_bits(bits_of_##T(u) - (shift << (mantissa_bits)));               \
        const T s = (near_1 - 1) / (near_1 + 1); /* log is 2 atanh(s) */                         \
        T sum = 0;                                                                               \
        EVERY_ROUND for (int k = (terms); k >= 0; k--) {                                         \
            sum = (T)(2.0 / (2 * k + 1)) + s * s * sum;                                          \
        }                                                                                        \
        return (T)(i32)shift * (T)0.69314718055994531 + s * sum;                                 \
    }                                                                                            \
    SCALAR T sin_by_series_##T(T x) {                                                            \
        T sum = 1;                                                                               \
        EVERY_ROUND for (int k = (terms); k >= 1; k--) {                                         \
            sum = 1 - x * x * (T)(1.0 / (2 * k * (2 * k + 1))) * sum;                            \
        }                                                                                        \
        return x * sum;                                                                          \
    }                                                                                            \
    SCALAR T with_fraction_##T(i32 whole, u32 bits) {                                            \
        return (T)whole + ((T)(i32)(bits >> 1) + (T)0.5) * (T)0x1p-31;                           \
    }                                                                                            \
    SCALAR T draw_normal_##T##_from(philox_block x) {                                            \
        const T u = with_fraction_##T((i32)(x.w0 >> 1), x.w1) * (T)0x1p-31;                      \
        const T angle = with_fraction_##T((i32)x.w2, x.w3) * (T)(0x1p-32 * 3.14159265358979324); \
        return sqrt##f(-2 * log_by_series_##T(u)) * sin_by_series_##T(angle);                    \
    }                                                                                            \
    SCALAR T draw_normal_##T##_u64(u64 seed, u64 counter) {                                      \
        return draw_normal_##T##_from(draw_block(seed, counter));                                \
    }

DEFINE_NORMAL(f32, u32, f, 23, 6)
DEFINE_NORMAL(f64, u64, , 52, 10)
