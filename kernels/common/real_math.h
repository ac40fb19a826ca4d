/* Transcendental functions of float32 and float64. Each back end has its own math library, so they
 * differ in the last few bits. The CPU's loops over them must vectorise, so they choose between
 * values and never branch. */
#pragma once

#include "common/scalar.h"

#define LN_2 0.693147180559945309417
#define SQRT_HALF 0.707106781186547524401

/* The functions that are the library's as they stand. */
// clang-format off
#define LIBRARY_UNARY(X, ...) \
    X(acos, __VA_ARGS__)  X(asin, __VA_ARGS__)  X(atan, __VA_ARGS__)  X(cosh, __VA_ARGS__) \
    X(erf, __VA_ARGS__)   X(expm1, __VA_ARGS__) X(log, __VA_ARGS__)   X(log1p, __VA_ARGS__) \
    X(log2, __VA_ARGS__)  X(sinh, __VA_ARGS__)  X(tanh, __VA_ARGS__)
#define LIBRARY_LONG_UNARY(X, ...) \
    X(acosh, __VA_ARGS__) X(asinh, __VA_ARGS__) X(atanh, __VA_ARGS__) X(cos, __VA_ARGS__) \
    X(sin, __VA_ARGS__)   X(tan, __VA_ARGS__)
#define LIBRARY_BINARY(X, ...) X(atan2, __VA_ARGS__) X(hypot, __VA_ARGS__)
// clang-format on

#define DEFINE_UNARY(name, KIND, T, f) \
    KIND T name##_##T(T x) {           \
        return name##f(x);             \
    }
#define DEFINE_BINARY(name, T, f)        \
    LONG_SCALAR T name##_##T(T a, T b) { \
        return name##f(a, b);            \
    }

/* `f` is the suffix of T's functions in math.h. Below `underflow` exp is 0, and the library, which
 * is slow to say so, is not asked: masks put many -infinities through softmax. */
#define DEFINE_MATH(T, U, f, underflow)                                                     \
    LIBRARY_UNARY(DEFINE_UNARY, SCALAR, T, f)                                               \
    LIBRARY_LONG_UNARY(DEFINE_UNARY, LONG_SCALAR, T, f)                                     \
    LIBRARY_BINARY(DEFINE_BINARY, T, f)                                                     \
    SCALAR T exp_##T(T x) {                                                                 \
        const U keep = (U)(x < (underflow)) - 1;                                            \
        return T##_of_bits(bits_of_##T(exp##f(T##_of_bits(bits_of_##T(x) & keep))) & keep); \
    }                                                                                       \
    LONG_SCALAR T log10_##T(T x) {                                                          \
        return (T)log10((f64)x); /* float32's misses the powers of 10 */                    \
    }                                                                                       \
    LONG_SCALAR T pow_##T(T a, T b) {                                                       \
        return b == 2 ? a * a : pow##f(a, b);                                               \
    }                                                                                       \
    SCALAR T sigmoid_##T(T x) {                                                             \
        const T small = exp_##T(-abs_##T(x));                                               \
        return (x < 0 ? small : 1) / (1 + small);                                           \
    }                                                                                       \
    LONG_SCALAR T gelu_##T(T x) {                                                           \
        const T share = erfc##f(x * (T)-SQRT_HALF) / 2; /* 1 + erf would cancel */          \
        return (share == 0 ? -1 : x) * share;           /* -infinity too gives -0 */        \
    }                                                                                       \
    LONG_SCALAR T logaddexp_##T(T a, T b) {                                                 \
        const T gap = a == b ? 0 : abs_##T(a - b); /* equal infinities have none */         \
        return maximum_##T(a, b) + log1p_##T(exp_##T(-gap));                                \
    }

DEFINE_MATH(f32, u32, f, -104)
DEFINE_MATH(f64, u64, , -746)
