/* Transcendental functions of complex128, in terms of the real ones; complex64 is computed through
 * them. Infinities, NaNs and the signs of zeros on branch cuts are the array API standard's. The
 * inverse functions follow Kahan, "Branch Cuts for Complex Elementary Functions" (1987). */
#pragma once

#include "common/real_math.h"

/* These are long and call each other, so they are not inlined. */
#ifdef __CUDACC__
#define ROUTINE LONG_SCALAR
#else
#define ROUTINE static __attribute__((unused))
#endif

#define HALF_PI 1.57079632679489661923
#define LN_10 2.30258509299404568402
#define EXP_LIMIT 709.0      /* exp() overflows a little above this */
#define SQUARE_LIMIT 0x1p500 /* beyond this 1 is negligible, and squares come near overflow */
#define INFINITY_F64 f64_of_bits(0x7ff0000000000000ULL)
#define NAN_F64 f64_of_bits(0x7ff8000000000000ULL)

SCALAR c128 scale_parts(c128 z, f64 factor) {
    return make_c128(z.re * factor, z.im * factor);
}

/* i conj(z). An odd function, between two of these, turns from circular to hyperbolic or back. */
SCALAR c128 swap_parts(c128 z) {
    return make_c128(z.im, z.re);
}

SCALAR f64 larger_part(c128 z) {
    const f64 x = fabs(z.re), y = fabs(z.im);
    return x > y || y != y ? x : y; /* it passes over a NaN */
}

/* An even power of 2 that takes z away from overflow and from subnormals. */
SCALAR f64 safe_scale(c128 z) {
    const f64 size = larger_part(z);
    return size > 0x1p1000 ? 0x1p-4 : size < 0x1p-1000 ? 0x1p108 : 1;
}

ROUTINE f64 size_of(c128 z) {
    const f64 norm = z.re * z.re + z.im * z.im;
    return norm > 0x1p-1000 && norm < 0x1p1000 ? sqrt(norm) : hypot(z.re, z.im);
}

ROUTINE c128 sign_c128(c128 z) {
    if (z.re == 0 && z.im == 0) return make_c128(0, 0);
    if (isnan_c128(z) || (isinf_f64(z.re) && isinf_f64(z.im))) return make_c128(NAN_F64, NAN_F64);
    if (isinf_f64(z.re)) return make_c128(sign_f64(z.re), 0);
    if (isinf_f64(z.im)) return make_c128(0, sign_f64(z.im));
    z = scale_parts(z, safe_scale(z));
    const f64 size = size_of(z);
    return make_c128(z.re / size, z.im / size);
}

ROUTINE c128 sqrt_c128(c128 z) {
    if (isinf_f64(z.im)) return make_c128(INFINITY_F64, z.im);
    if (z.re == 0 && z.im == 0) return make_c128(0, z.im);
    const f64 scale = safe_scale(z), x = fabs(z.re) * scale;
    const f64 large = sqrt((x + size_of(scale_parts(z, scale))) / 2) / sqrt(scale);
    const f64 small = fabs(z.im) / (2 * large);
    return z.re < 0 ? make_c128(small, copysign(large, z.im))
                    : make_c128(large, copysign(small, z.im));
}

/* ---- Exponentials and logarithms ----------------------------------------------------------- */

/* z exp(x) times `share`, for x above EXP_LIMIT: the product may be finite even so. */
SCALAR c128 times_huge_exp(c128 z, f64 x, f64 share) {
    const f64 root = exp(x / 2);
    return scale_parts(scale_parts(z, root), root * share);
}

ROUTINE c128 cis(f64 angle) {
    return make_c128(cos(angle), sin(angle));
}

ROUTINE c128 exp_c128(c128 z) {
    if (z.im == 0) return make_c128(exp(z.re), z.im);
    if (isinf_f64(z.re) && !isfinite_f64(z.im))
        return z.re < 0 ? make_c128(0, copysign(0.0, z.im)) : make_c128(z.re, NAN_F64);
    const c128 turn = cis(z.im);
    return z.re > EXP_LIMIT ? times_huge_exp(turn, z.re, 1) : scale_parts(turn, exp(z.re));
}

ROUTINE c128 expm1_c128(c128 z) {
    if (z.im == 0) return make_c128(z.re == 0 ? 0 : expm1(z.re), z.im);
    if (!(fabs(z.re) < 1)) return subtract_c128(exp_c128(z), make_c128(1, 0));
    const c128 turn = cis(z.im);
    const f64 versine = turn.re > 0 ? turn.im * turn.im / (1 + turn.re) : 1 - turn.re;
    const f64 growth = expm1(z.re);
    return make_c128(growth * turn.re - versine, (1 + growth) * turn.im);
}

/* |z|^2 + c, with the squares' rounding errors put back, for when the sum cancels. */
SCALAR f64 norm_plus(c128 z, f64 c) {
    const f64 a = larger_part(z), b = fmin(fabs(z.re), fabs(z.im));
    const f64 aa = a * a, bb = b * b;
    return aa + c + bb + (fma(a, a, -aa) + fma(b, b, -bb));
}

ROUTINE f64 log_of_size(c128 z) {
    const f64 norm = z.re * z.re + z.im * z.im;
    if (norm > 0.5 && norm < 2) return log1p(norm_plus(z, -1)) / 2;
    if (norm > 0x1p-1000 && norm < 0x1p1000) return log(norm) / 2;
    const f64 scale = safe_scale(z);
    return log(hypot(z.re * scale, z.im * scale)) - log(scale);
}

ROUTINE c128 log_c128(c128 z) {
    return make_c128(log_of_size(z), atan2(z.im, z.re));
}

ROUTINE c128 log1p_c128(c128 z) {
    if (!(fabs(z.re) < 0.5 && fabs(z.im) < 1)) return log_c128(make_c128(1 + z.re, z.im));
    return make_c128(log1p(norm_plus(z, 2 * z.re)) / 2, atan2(z.im, 1 + z.re));
}

SCALAR c128 log2_c128(c128 z) {
    return scale_parts(log_c128(z), 1 / LN_2);
}

SCALAR c128 log10_c128(c128 z) {
    return scale_parts(log_c128(z), 1 / LN_10);
}

/* As in NumPy, a small whole power is a product, so that i^2 is exactly -1. */
ROUTINE c128 pow_c128(c128 a, c128 b) {
    if (b.re == 0 && b.im == 0) return make_c128(1, 0);
    if (a.re == 0 && a.im == 0) return b.re > 0 ? make_c128(0, 0) : make_c128(NAN_F64, NAN_F64);
    if (b.im != 0 || b.re != floor(b.re) || fabs(b.re) >= 100)
        return exp_c128(multiply_c128(b, log_c128(a)));

    int n = (int)fabs(b.re);
    for (; n % 2 == 0; n /= 2)
        a = multiply_c128(a, a);
    c128 power = a;
    while (n /= 2) {
        a = multiply_c128(a, a);
        if (n % 2) power = multiply_c128(power, a);
    }
    return b.re < 0 ? reciprocal_c128(power) : power;
}

/* ---- Hyperbolic and circular functions ----------------------------------------------------- */

/* (w.re cosh x, w.im sinh x) */
ROUTINE c128 times_cosh_sinh(c128 w, f64 x) {
    if (!(fabs(x) > EXP_LIMIT)) return make_c128(w.re * cosh(x), w.im * sinh(x));
    return times_huge_exp(make_c128(w.re, w.im * sign_f64(x)), fabs(x), 0.5);
}

ROUTINE c128 sinh_c128(c128 z) {
    if (z.im == 0) return make_c128(sinh(z.re), z.im);
    if (!isfinite_f64(z.im) && (z.re == 0 || isinf_f64(z.re))) return make_c128(z.re, NAN_F64);
    return swap_parts(times_cosh_sinh(swap_parts(cis(z.im)), z.re));
}

ROUTINE c128 cosh_c128(c128 z) {
    if (z.im == 0) return make_c128(cosh(z.re), copysign(0.0, z.re) * z.im);
    if (!isfinite_f64(z.im) && z.re == 0) return make_c128(NAN_F64, 0);
    if (!isfinite_f64(z.im) && isinf_f64(z.re)) return make_c128(INFINITY_F64, NAN_F64);
    return times_cosh_sinh(cis(z.im), z.re);
}

ROUTINE c128 tanh_c128(c128 z) {
    if (z.im == 0 || isinf_f64(z.re)) return make_c128(tanh(z.re), copysign(0.0, z.im));
    if (!isfinite_f64(z.im)) return make_c128(z.re == 0 ? z.re : NAN_F64, NAN_F64);
    const c128 turn = cis(z.im);
    if (fabs(z.re) > 22) /* where the real part rounds to 1 */
        return make_c128(sign_f64(z.re), 4 * turn.re * turn.im * exp(-2 * fabs(z.re)));
    const f64 s = sinh(z.re), divisor = s * s + turn.re * turn.re;
    return make_c128(s * sqrt(1 + s * s) / divisor, turn.re * turn.im / divisor);
}

SCALAR c128 sin_c128(c128 z) {
    return swap_parts(sinh_c128(swap_parts(z)));
}

SCALAR c128 cos_c128(c128 z) {
    return cosh_c128(make_c128(-z.im, z.re));
}

SCALAR c128 tan_c128(c128 z) {
    return swap_parts(tanh_c128(swap_parts(z)));
}

/* ---- Their inverses ------------------------------------------------------------------------ */

/* The imaginary part of asin(z), given the square roots of 1 - z and 1 + z. */
ROUTINE f64 asin_imag(c128 z, c128 minus, c128 plus) {
    if (larger_part(z) > SQUARE_LIMIT) return copysign(log_of_size(z) + LN_2, z.im);
    return asinh(minus.re * plus.im - minus.im * plus.re);
}

ROUTINE c128 asin_c128(c128 z) {
    const c128 minus = sqrt_c128(make_c128(1 - z.re, -z.im));
    const c128 plus = sqrt_c128(make_c128(1 + z.re, z.im));
    const f64 side = larger_part(z) > SQUARE_LIMIT ? fabs(z.im) : multiply_c128(minus, plus).re;
    return make_c128(z.re == 0 ? z.re : atan2(z.re, side), asin_imag(z, minus, plus));
}

ROUTINE c128 acos_c128(c128 z) {
    const c128 minus = sqrt_c128(make_c128(1 - z.re, -z.im));
    const c128 plus = sqrt_c128(make_c128(1 + z.re, z.im));
    const f64 angle =
        larger_part(z) > SQUARE_LIMIT ? atan2(fabs(z.im), z.re) : 2 * atan2(minus.re, plus.re);
    return make_c128(z.re == 0 ? HALF_PI : angle, -asin_imag(z, minus, plus));
}

ROUTINE c128 atanh_c128(c128 z) {
    const f64 x = fabs(z.re), y = z.im;
    if (x == 0) return make_c128(z.re, atan(y));
    if (isinf_c128(z))
        return make_c128(copysign(0.0, z.re), isnan_f64(y) ? y : copysign(HALF_PI, y));
    if (larger_part(z) > SQUARE_LIMIT && !isnan_c128(z))
        return make_c128(reciprocal_c128(scale_parts(z, 0.5)).re / 2, copysign(HALF_PI, y));

    const f64 distance = (1 - x) * (1 - x) + y * y; /* from 1, squared */
    const f64 re = distance < 0x1p-1000 ? (LN_2 - log(fabs(y))) / 2 : log1p(4 * x / distance) / 4;
    return make_c128(copysign(re, z.re), atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2);
}

SCALAR c128 asinh_c128(c128 z) {
    return swap_parts(asin_c128(swap_parts(z)));
}

SCALAR c128 acosh_c128(c128 z) {
    const c128 w = acos_c128(z);
    return make_c128(fabs(w.im), copysign(w.re, z.im));
}

SCALAR c128 atan_c128(c128 z) {
    return swap_parts(atanh_c128(swap_parts(z)));
}
