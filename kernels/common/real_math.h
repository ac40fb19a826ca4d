/* Transcendental functions of float32 and float64. Each back end has its own math library, so they
 * differ in the last few bits. Nothing here branches around a call, so that the CPU's loops
 * vectorise. */
#pragma once

#include "common/scalar.h"

#define LN_2 0.693147180559945309417
#define SQRT_HALF 0.707106781186547524401

// clang-format off
#define LIBRARY_UNARY(X, ...) \
    X(acos, __VA_ARGS__)  X(acosh, __VA_ARGS__) X(asin, __VA_ARGS__)  X(asinh, __VA_ARGS__) \
    X(atan, __VA_ARGS__)  X(atanh, __VA_ARGS__) X(cos, __VA_ARGS__)   X(cosh, __VA_ARGS__)  \
    X(erf, __VA_ARGS__)   X(erfc, __VA_ARGS__)  X(exp, __VA_ARGS__)   X(expm1, __VA_ARGS__) \
    X(log, __VA_ARGS__)   X(log10, __VA_ARGS__) X(log1p, __VA_ARGS__) X(log2, __VA_ARGS__)  \
    X(sin, __VA_ARGS__)   X(sinh, __VA_ARGS__)  X(tan, __VA_ARGS__)   X(tanh, __VA_ARGS__)
#define LIBRARY_BINARY(X, ...) X(atan2, __VA_ARGS__) X(hypot, __VA_ARGS__) X(pow, __VA_ARGS__)
// clang-format on

#define DEFINE_UNARY(name, T, f) \
    SCALAR T name##_##T(T x) {   \
        return name##f(x);       \
    }
#define DEFINE_BINARY(name, T, f)   \
    SCALAR T name##_##T(T a, T b) { \
        return name##f(a, b);       \
    }

/* `f` is the suffix of T's functions in math.h. gelu goes by erfc, since 1 + erf cancels. */
#define DEFINE_MATH(T, f)                                                           \
    LIBRARY_UNARY(DEFINE_UNARY, T, f)                                               \
    LIBRARY_BINARY(DEFINE_BINARY, T, f)                                             \
    SCALAR T sigmoid_##T(T x) {                                                     \
        const T small = exp_##T(-abs_##T(x));                                       \
        return (x < 0 ? small : 1) / (1 + small);                                   \
    }                                                                               \
    SCALAR T gelu_##T(T x) {                                                        \
        const T share = erfc_##T(x * (T)-SQRT_HALF) / 2;                            \
        return (share == 0 ? -1 : x) * share; /* -infinity too gives -0 */          \
    }                                                                               \
    SCALAR T logaddexp_##T(T a, T b) {                                              \
        const T gap = a == b ? 0 : abs_##T(a - b); /* equal infinities have none */ \
        return maximum_##T(a, b) + log1p_##T(exp_##T(-gap));                        \
    }

DEFINE_MATH(f32, f)
DEFINE_MATH(f64, )
