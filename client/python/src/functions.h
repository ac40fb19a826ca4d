/* The elementwise functions, as X(name in Python, ad_function, arity, docstring). clip(), whose
 * bounds are optional, is written in Python. */
#pragma once

// clang-format off
#define FUNCTIONS(X) \
    X(abs, AD_ABS, 1, "The absolute value, or a complex number's modulus.") \
    X(acos, AD_ACOS, 1, "The inverse cosine.") \
    X(acosh, AD_ACOSH, 1, "The inverse hyperbolic cosine.") \
    X(asin, AD_ASIN, 1, "The inverse sine.") \
    X(asinh, AD_ASINH, 1, "The inverse hyperbolic sine.") \
    X(atan, AD_ATAN, 1, "The inverse tangent.") \
    X(atanh, AD_ATANH, 1, "The inverse hyperbolic tangent.") \
    X(bitwise_invert, AD_BITWISE_INVERT, 1, "~x: every bit flipped.") \
    X(ceil, AD_CEIL, 1, "The least whole number that is not below x.") \
    X(conj, AD_CONJ, 1, "The complex conjugate.") \
    X(cos, AD_COS, 1, "The cosine, of radians.") \
    X(cosh, AD_COSH, 1, "The hyperbolic cosine.") \
    X(erf, AD_ERF, 1, "The error function.") \
    X(exp, AD_EXP, 1, "e to the power x.") \
    X(expm1, AD_EXPM1, 1, "exp(x) - 1, accurate near 0.") \
    X(floor, AD_FLOOR, 1, "The greatest whole number that is not above x.") \
    X(gelu, AD_GELU, 1, "The Gaussian error linear unit: the exact one, by erf.") \
    X(imag, AD_IMAG, 1, "The imaginary part.") \
    X(isfinite, AD_ISFINITE, 1, "Whether x is neither infinite nor NaN.") \
    X(isinf, AD_ISINF, 1, "Whether x is infinite.") \
    X(isnan, AD_ISNAN, 1, "Whether x is NaN.") \
    X(log, AD_LOG, 1, "The natural logarithm.") \
    X(log10, AD_LOG10, 1, "The logarithm to base 10.") \
    X(log1p, AD_LOG1P, 1, "log(1 + x), accurate near 0.") \
    X(log2, AD_LOG2, 1, "The logarithm to base 2.") \
    X(logical_not, AD_LOGICAL_NOT, 1, "Whether x is false.") \
    X(negative, AD_NEGATIVE, 1, "-x.") \
    X(positive, AD_POSITIVE, 1, "+x: a copy.") \
    X(real, AD_REAL, 1, "The real part.") \
    X(reciprocal, AD_RECIPROCAL, 1, "1 / x, in the dtype of x.") \
    X(relu, AD_RELU, 1, "maximum(x, 0).") \
    X(round, AD_ROUND, 1, "The nearest whole number; halves go to the even one.") \
    X(sigmoid, AD_SIGMOID, 1, "1 / (1 + exp(-x)).") \
    X(sign, AD_SIGN, 1, "-1, 0 or 1; for a complex number, x / abs(x).") \
    X(signbit, AD_SIGNBIT, 1, "Whether the sign bit is set, as it is in -0.0.") \
    X(sin, AD_SIN, 1, "The sine, of radians.") \
    X(sinh, AD_SINH, 1, "The hyperbolic sine.") \
    X(sort_key, AD_SORT_KEY, 1, "An unsigned integer that orders as sort() does.") \
    X(sqrt, AD_SQRT, 1, "The square root.") \
    X(square, AD_SQUARE, 1, "x * x.") \
    X(tan, AD_TAN, 1, "The tangent, of radians.") \
    X(tanh, AD_TANH, 1, "The hyperbolic tangent.") \
    X(total_order_key, AD_TOTAL_ORDER_KEY, 1, "An unsigned integer in IEEE 754's total order.") \
    X(trunc, AD_TRUNC, 1, "The nearest whole number towards 0.") \
    X(add, AD_ADD, 2, "x1 + x2.") \
    X(atan2, AD_ATAN2, 2, "The angle of the point (x2, x1), in radians.") \
    X(bitwise_and, AD_BITWISE_AND, 2, "x1 & x2.") \
    X(bitwise_left_shift, AD_SHIFT_LEFT, 2, "x1 << x2.") \
    X(bitwise_or, AD_BITWISE_OR, 2, "x1 | x2.") \
    X(bitwise_right_shift, AD_SHIFT_RIGHT, 2, "x1 >> x2, which keeps the sign.") \
    X(bitwise_xor, AD_BITWISE_XOR, 2, "x1 ^ x2.") \
    X(copysign, AD_COPYSIGN, 2, "The magnitude of x1 with the sign of x2.") \
    X(divide, AD_DIVIDE, 2, "x1 / x2. Integers give floats.") \
    X(equal, AD_EQUAL, 2, "x1 == x2.") \
    X(floor_divide, AD_FLOOR_DIVIDE, 2, "x1 // x2. An integer divided by 0 gives 0.") \
    X(greater, AD_GREATER, 2, "x1 > x2.") \
    X(greater_equal, AD_GREATER_EQUAL, 2, "x1 >= x2.") \
    X(hypot, AD_HYPOT, 2, "sqrt(x1**2 + x2**2), without overflow on the way.") \
    X(less, AD_LESS, 2, "x1 < x2.") \
    X(less_equal, AD_LESS_EQUAL, 2, "x1 <= x2.") \
    X(logaddexp, AD_LOGADDEXP, 2, "log(exp(x1) + exp(x2)), without overflow on the way.") \
    X(logical_and, AD_LOGICAL_AND, 2, "Whether both are true.") \
    X(logical_or, AD_LOGICAL_OR, 2, "Whether either is true.") \
    X(logical_xor, AD_LOGICAL_XOR, 2, "Whether exactly one is true.") \
    X(maximum, AD_MAXIMUM, 2, "The greater of the two, or NaN if either is.") \
    X(minimum, AD_MINIMUM, 2, "The lesser of the two, or NaN if either is.") \
    X(multiply, AD_MULTIPLY, 2, "x1 * x2.") \
    X(nextafter, AD_NEXTAFTER, 2, "The float next to x1, towards x2.") \
    X(not_equal, AD_NOT_EQUAL, 2, "x1 != x2.") \
    X(pow, AD_POW, 2, "x1 ** x2. Negative powers of integers are truncated.") \
    X(remainder, AD_REMAINDER, 2, "x1 % x2, which has the sign of x2.") \
    X(subtract, AD_SUBTRACT, 2, "x1 - x2.") \
    X(where, AD_WHERE, 3, "x1 where the condition is true, and x2 elsewhere.")
// clang-format on
