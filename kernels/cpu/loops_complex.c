/* Complex functions through the vectorised real ones, a pass over each part at a time. The formulas
 * here hold for ordinary elements only: the others are left to the scalar function, which knows the
 * special cases. Which way an element goes depends on its own value alone. */
#include "common/complex_math.h"
#include "cpu/cpu.h"
#include "cpu/loops.h"
#include "rules/functions.h"

#define CHUNK 128 /* elements that wait on the stack between passes */

typedef struct parts {
    _Alignas(CACHE_LINE) f64 re[CHUNK], im[CHUNK];
} parts;

/* ---- Formulas, which replace each element with its result ------------------------------------ */

static void real_pass(ad_function function, f64 *out, const f64 *x, int64_t count) {
    math_loop(function, AD_FLOAT64)(out, x, NULL, NULL, count);
}

/* The cosines and sines of the imaginary parts. */
static void find_turns(parts *turn, const parts *z, int64_t count) {
    real_pass(AD_COS, turn->re, z->im, count);
    real_pass(AD_SIN, turn->im, z->im, count);
}

/* (f(x) cos y, g(x) sin y) */
INLINE void scale_turns(ad_function f, ad_function g, parts *z, int64_t count) {
    parts turn;
    find_turns(&turn, z, count);
    if (g != f) real_pass(g, z->im, z->re, count);
    real_pass(f, z->re, z->re, count);
    for (int64_t i = 0; i < count; i++) {
        z->im[i] = (g != f ? z->im[i] : z->re[i]) * turn.im[i];
        z->re[i] *= turn.re[i];
    }
}

VECTORISED static void exp_formula(parts *z, int64_t count) {
    scale_turns(AD_EXP, AD_EXP, z, count);
}

VECTORISED static void sinh_formula(parts *z, int64_t count) {
    scale_turns(AD_SINH, AD_COSH, z, count);
}

VECTORISED static void cosh_formula(parts *z, int64_t count) {
    scale_turns(AD_COSH, AD_SINH, z, count);
}

VECTORISED static void tanh_formula(parts *z, int64_t count) {
    real_pass(AD_SINH, z->re, z->re, count);
    real_pass(AD_TAN, z->im, z->im, count);
    for (int64_t i = 0; i < count; i++) {
        const f64 s = z->re[i], t = z->im[i], scaled = s * (1 + t * t), divisor = 1 + s * scaled;
        z->re[i] = scaled * sqrt(1 + s * s) / divisor;
        z->im[i] = t / divisor;
    }
}

VECTORISED static void sqrt_formula(parts *z, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        const f64 x = z->re[i], y = z->im[i];
        const f64 large = sqrt((fabs(x) + sqrt(x * x + y * y)) / 2), small = fabs(y) / (2 * large);
        z->re[i] = x < 0 ? small : large;
        z->im[i] = copysign(x < 0 ? large : small, y);
    }
}

/* ---- Where they hold ----------------------------------------------------------------------- */

INLINE bool turns_within(c128 z, f64 limit) {
    return (fabs(z.re) < limit) & (z.im != 0) & (fabs(z.im) < INFINITY_F64);
}

INLINE bool exp_is_ordinary(c128 z) {
    return turns_within(z, EXP_LIMIT);
}

INLINE bool tanh_is_ordinary(c128 z) {
    return turns_within(z, 18); /* further out the real part is 1, which rounding might miss */
}

INLINE bool sqrt_is_ordinary(c128 z) {
    const f64 size = fabs(z.re) + fabs(z.im);
    return (size > 1 / SQUARE_LIMIT) & (size < SQUARE_LIMIT);
}

/* ---- Loops --------------------------------------------------------------------------------- */

INLINE c128 as_is(c128 z) {
    return z;
}

INLINE c128 times_i(c128 z) {
    return make_c128(-z.im, z.re);
}

/* name(z) is after(base(before(z))), wherever before(z) is in the domain. */
// clang-format off
#define FUNCTIONS(X) \
    /*         name  base  domain before      after */ \
    X(AD_SQRT, sqrt, sqrt, sqrt,  as_is,      as_is) \
    X(AD_EXP,  exp,  exp,  exp,   as_is,      as_is) \
    X(AD_SINH, sinh, sinh, exp,   as_is,      as_is) \
    X(AD_COSH, cosh, cosh, exp,   as_is,      as_is) \
    X(AD_TANH, tanh, tanh, tanh,  as_is,      as_is) \
    X(AD_SIN,  sin,  sinh, exp,   swap_parts, swap_parts) \
    X(AD_COS,  cos,  cosh, exp,   times_i,    as_is) \
    X(AD_TAN,  tan,  tanh, tanh,  swap_parts, swap_parts)
// clang-format on

/* Ones stand in for the other elements, on which the real functions would be slow. Those are
 * mended before anything is written, since `out` may be `a`. */
#define DEFINE_LOOP(function, name, base, domain, before, after)      \
    BLOCK_LOOP(name##_loop) {                                         \
        for (int64_t at = 0; at < count; at += CHUNK) {               \
            const c128 *in = (const c128 *)a + at;                    \
            const int64_t some = min64(CHUNK, count - at);            \
            parts z;                                                  \
            int64_t others = 0;                                       \
            for (int64_t i = 0; i < some; i++) {                      \
                const c128 w = before(make_c128(in[i].re, in[i].im)); \
                const bool ordinary = domain##_is_ordinary(w);        \
                z.re[i] = ordinary ? w.re : 1;                        \
                z.im[i] = ordinary ? w.im : 1;                        \
                others += !ordinary;                                  \
            }                                                         \
            if (others < some) base##_formula(&z, some);              \
            for (int64_t i = 0; others && i < some; i++) {            \
                if (domain##_is_ordinary(before(in[i]))) continue;    \
                const c128 w = base##_c128(before(in[i]));            \
                z.re[i] = w.re;                                       \
                z.im[i] = w.im;                                       \
            }                                                         \
            for (int64_t i = 0; i < some; i++) {                      \
                const c128 w = after(make_c128(z.re[i], z.im[i]));    \
                ((c128 *)out)[at + i].re = w.re;                      \
                ((c128 *)out)[at + i].im = w.im;                      \
            }                                                         \
        }                                                             \
    }
FUNCTIONS(DEFINE_LOOP)

#define ENTRY(function, name, ...) [function] = name##_loop,
static block_loop *const loops[FUNCTION_END] = {FUNCTIONS(ENTRY)};

block_loop *complex_loop(ad_function function) {
    return loops[function];
}
