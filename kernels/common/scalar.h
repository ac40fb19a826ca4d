/* Scalar types, casts and functions, written once. The C compiler and NVRTC both read this file,
 * so that the back ends agree to the bit; both compile it with fused multiply-add off.
 * rules/functions.h lists which name_type() exist. Nothing here is undefined for any argument. */
#pragma once

/* A kernel holds many copies of its expression, so inlining what is long would slow its compile. */
#ifdef __CUDACC__
#define SCALAR static __device__ __forceinline__
#define LONG_SCALAR static __device__ __noinline__
#else
#include <math.h>
#define SCALAR static inline __attribute__((always_inline, unused))
#define LONG_SCALAR SCALAR
#endif

/* NVRTC has no stdint.h. */
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef u8 b8; /* any value but 0 is true; results are 0 or 1 */
typedef u16 f16;
typedef u16 bf16;
typedef float f32;
typedef double f64;
typedef struct __attribute__((aligned(8))) c64 {
    f32 re, im;
} c64;
typedef struct __attribute__((aligned(16))) c128 {
    f64 re, im;
} c128;

/* ---- Bits ---------------------------------------------------------------------------------- */

#define DEFINE_BITS(T, U)          \
    typedef union T##_pun {        \
        T value;                   \
        U bits;                    \
    } T##_pun;                     \
    SCALAR U bits_of_##T(T x) {    \
        T##_pun pun;               \
        pun.value = x;             \
        return pun.bits;           \
    }                              \
    SCALAR T T##_of_bits(U bits) { \
        T##_pun pun;               \
        pun.bits = bits;           \
        return pun.value;          \
    }

DEFINE_BITS(f16, u16)
DEFINE_BITS(bf16, u16)
DEFINE_BITS(f32, u32)
DEFINE_BITS(f64, u64)

/* ---- Casts. A value widens exactly to i64, u64, f32, f64 or c128, and rounds once from there. */

#define SCALAR_CAST(to, from, x) SCALAR_CAST_VIA(to, WIDE_##from, widen_##from(x))
#define SCALAR_CAST_VIA(to, wide, x) SCALAR_CAST_PASTED(to, wide, x)
#define SCALAR_CAST_PASTED(to, wide, x) to##_from_##wide(x)

#define WIDE_b8 i64
#define WIDE_i8 i64
#define WIDE_i16 i64
#define WIDE_i32 i64
#define WIDE_i64 i64
#define WIDE_u8 i64
#define WIDE_u16 i64
#define WIDE_u32 i64
#define WIDE_u64 u64
#define WIDE_f16 f32
#define WIDE_bf16 f32
#define WIDE_f32 f32
#define WIDE_f64 f64
#define WIDE_c64 c128
#define WIDE_c128 c128

#ifdef __CUDA_ARCH__
SCALAR f32 widen_f16(f16 x) {
    f32 wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x));
    return wide;
}

SCALAR f16 f16_from_f32(f32 x) {
    f16 narrow;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow) : "f"(x));
    return narrow;
}
#else
/* Both directions work out every case and then choose, so that loops over them vectorise. */
SCALAR f32 widen_f16(f16 x) {
    const u32 magnitude = x & 0x7fffU;
    const u32 normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 224U << 23 : 112U << 23);
    const u32 subnormal = bits_of_f32((f32)(i32)magnitude * 0x1p-24F);
    const u32 quiet = magnitude > 0x7c00 ? 1U << 22 : 0; /* as a processor's own cast makes a NaN */
    return f32_of_bits((x & 0x8000U) << 16 | quiet | (magnitude < 0x400 ? subnormal : normal));
}

SCALAR f16 f16_from_f32(f32 x) {
    const u32 bits = bits_of_f32(x), magnitude = bits & 0x7fffffff;
    const u32 normal = (magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    /* Floats near 0.5 are 2^-24 apart, as float16's subnormals are, so the addition rounds. */
    const u32 subnormal = bits_of_f32(f32_of_bits(magnitude) + 0.5F) - bits_of_f32(0.5F);
    const u32 finite = magnitude < 0x38800000 ? subnormal : normal;
    const u32 beyond = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
    return (f16)((bits >> 16 & 0x8000) | (magnitude < 0x47800000 ? finite : beyond));
}
#endif

SCALAR f32 widen_bf16(bf16 x) {
    return f32_of_bits((u32)x << 16);
}

SCALAR bf16 bf16_from_f32(f32 x) {
    const u32 bits = bits_of_f32(x);
    return (bf16)(x != x ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

/* Rounding to odd on the way to a 16-bit float keeps the second rounding correct. */
SCALAR f32 odd_f32_from_f64(f64 x) {
    const f32 near = (f32)x;
    const u32 toward_zero = bits_of_f32(near) - (fabs((f64)near) > fabs(x));
    return f32_of_bits(toward_zero | ((f64)near != x));
}

SCALAR f64 odd_f64_from_u64(u64 x) {
    return (f64)(x >> 53 ? (x | ((x & 0x7ff) + 0x7ff)) & ~0x7ffULL : x);
}

#define DEFINE_HALF_CASTS(T)                                                          \
    SCALAR T T##_from_f64(f64 x) {                                                    \
        return T##_from_f32(odd_f32_from_f64(x));                                     \
    }                                                                                 \
    SCALAR T T##_from_u64(u64 x) {                                                    \
        return T##_from_f64(odd_f64_from_u64(x));                                     \
    }                                                                                 \
    SCALAR T T##_from_i64(i64 x) {                                                    \
        return (T)(T##_from_u64(x < 0 ? 0 - (u64)x : (u64)x) | (x < 0 ? 0x8000 : 0)); \
    }                                                                                 \
    SCALAR T T##_from_c128(c128 x) {                                                  \
        return T##_from_f64(x.re);                                                    \
    }

#define DEFINE_FLOAT_CASTS(T)        \
    SCALAR T widen_##T(T x) {        \
        return x;                    \
    }                                \
    SCALAR T T##_from_i64(i64 x) {   \
        return (T)x;                 \
    }                                \
    SCALAR T T##_from_u64(u64 x) {   \
        return (T)x;                 \
    }                                \
    SCALAR T T##_from_f32(f32 x) {   \
        return (T)x;                 \
    }                                \
    SCALAR T T##_from_f64(f64 x) {   \
        return (T)x;                 \
    }                                \
    SCALAR T T##_from_c128(c128 x) { \
        return (T)x.re;              \
    }

#define SATURATE(T, F, x, min, max) \
    ((x) != (x) ? (T)0 : (x) <= (F)(min) ? (T)(min) : (x) >= (F)(max) ? (T)(max) : (T)(x))

#define DEFINE_INTEGER_CASTS(T, min, max)     \
    SCALAR WIDE_##T widen_##T(T x) {          \
        return x;                             \
    }                                         \
    SCALAR T T##_from_i64(i64 x) {            \
        return (T)x;                          \
    }                                         \
    SCALAR T T##_from_u64(u64 x) {            \
        return (T)x;                          \
    }                                         \
    SCALAR T T##_from_f32(f32 x) {            \
        return SATURATE(T, f32, x, min, max); \
    }                                         \
    SCALAR T T##_from_f64(f64 x) {            \
        return SATURATE(T, f64, x, min, max); \
    }                                         \
    SCALAR T T##_from_c128(c128 x) {          \
        return T##_from_f64(x.re);            \
    }

#define DEFINE_COMPLEX_CASTS(T, P)         \
    SCALAR T make_##T(P re, P im) {        \
        const T z = {re, im};              \
        return z;                          \
    }                                      \
    SCALAR c128 widen_##T(T x) {           \
        return make_c128(x.re, x.im);      \
    }                                      \
    SCALAR T T##_from_i64(i64 x) {         \
        return make_##T((P)x, 0);          \
    }                                      \
    SCALAR T T##_from_u64(u64 x) {         \
        return make_##T((P)x, 0);          \
    }                                      \
    SCALAR T T##_from_f32(f32 x) {         \
        return make_##T((P)x, 0);          \
    }                                      \
    SCALAR T T##_from_f64(f64 x) {         \
        return make_##T((P)x, 0);          \
    }                                      \
    SCALAR T T##_from_c128(c128 x) {       \
        return make_##T((P)x.re, (P)x.im); \
    }

// clang-format off
SCALAR i64 widen_b8(b8 x) { return x != 0; }
SCALAR b8 b8_from_i64(i64 x) { return x != 0; }
SCALAR b8 b8_from_u64(u64 x) { return x != 0; }
SCALAR b8 b8_from_f32(f32 x) { return x != 0; }
SCALAR b8 b8_from_f64(f64 x) { return x != 0; }
SCALAR b8 b8_from_c128(c128 x) { return (x.re != 0) | (x.im != 0); }
// clang-format on

DEFINE_INTEGER_CASTS(i8, -0x80, 0x7f)
DEFINE_INTEGER_CASTS(i16, -0x8000, 0x7fff)
DEFINE_INTEGER_CASTS(i32, -0x7fffffff - 1, 0x7fffffff)
DEFINE_INTEGER_CASTS(i64, -0x7fffffffffffffffLL - 1, 0x7fffffffffffffffLL)
DEFINE_INTEGER_CASTS(u8, 0, 0xff)
DEFINE_INTEGER_CASTS(u16, 0, 0xffff)
DEFINE_INTEGER_CASTS(u32, 0, 0xffffffffU)
DEFINE_INTEGER_CASTS(u64, 0, 0xffffffffffffffffULL)
DEFINE_HALF_CASTS(f16)
DEFINE_HALF_CASTS(bf16)
DEFINE_FLOAT_CASTS(f32)
DEFINE_FLOAT_CASTS(f64)
DEFINE_COMPLEX_CASTS(c128, f64)
DEFINE_COMPLEX_CASTS(c64, f32)

/* ---- Functions, with NumPy's values -------------------------------------------------------- */

#define DEFINE_WHERE(T)                          \
    SCALAR T where_##T(b8 condition, T a, T b) { \
        return condition ? a : b;                \
    }

/* minimum and maximum propagate NaN. */
#define DEFINE_ORDERED(T)                             \
    DEFINE_WHERE(T)                                   \
    SCALAR b8 equal_##T(T a, T b) {                   \
        return widen_##T(a) == widen_##T(b);          \
    }                                                 \
    SCALAR b8 not_equal_##T(T a, T b) {               \
        return widen_##T(a) != widen_##T(b);          \
    }                                                 \
    SCALAR b8 less_##T(T a, T b) {                    \
        return widen_##T(a) < widen_##T(b);           \
    }                                                 \
    SCALAR b8 less_equal_##T(T a, T b) {              \
        return widen_##T(a) <= widen_##T(b);          \
    }                                                 \
    SCALAR b8 greater_##T(T a, T b) {                 \
        return less_##T(b, a);                        \
    }                                                 \
    SCALAR b8 greater_equal_##T(T a, T b) {           \
        return less_equal_##T(b, a);                  \
    }                                                 \
    SCALAR b8 isnan_##T(T a) {                        \
        return not_equal_##T(a, a);                   \
    }                                                 \
    SCALAR T minimum_##T(T a, T b) {                  \
        return less_##T(a, b) | isnan_##T(a) ? a : b; \
    }                                                 \
    SCALAR T maximum_##T(T a, T b) {                  \
        return less_##T(b, a) | isnan_##T(a) ? a : b; \
    }

/* a / b. A CPU has no vector division of integers, and float64's is exact for those of 32 bits. */
#ifdef __CUDACC__
#define QUOTIENT(T, a, b) ((T)((a) / (b)))
#else
#define QUOTIENT(T, a, b) (sizeof(T) <= 4 ? (T)((f64)(a) / (f64)(b)) : (T)((a) / (b)))
#endif

/* Arithmetic wraps, so it is done in A, an unsigned type that C does not promote to int. */
#define DEFINE_INTEGER(T, U, A, is_signed)                                               \
    DEFINE_ORDERED(T)                                                                    \
    SCALAR T negative_##T(T a) {                                                         \
        return (T)(0 - (A)a);                                                            \
    }                                                                                    \
    SCALAR T abs_##T(T a) {                                                              \
        return less_##T(a, 0) ? negative_##T(a) : a;                                     \
    }                                                                                    \
    SCALAR T sign_##T(T a) {                                                             \
        return (T)(less_##T(0, a) - less_##T(a, 0));                                     \
    }                                                                                    \
    SCALAR T relu_##T(T a) {                                                             \
        return maximum_##T(a, 0);                                                        \
    }                                                                                    \
    SCALAR T reciprocal_##T(T a) {                                                       \
        return abs_##T(a) == 1 ? a : (T)0;                                               \
    }                                                                                    \
    SCALAR T bitwise_invert_##T(T a) {                                                   \
        return (T)~a;                                                                    \
    }                                                                                    \
    SCALAR U sort_key_##T(T a) {                                                         \
        return (U)((U)a ^ (U)(is_signed) << (8 * sizeof(T) - 1));                        \
    }                                                                                    \
    SCALAR U total_order_key_##T(T a) {                                                  \
        return sort_key_##T(a);                                                          \
    }                                                                                    \
    SCALAR T add_##T(T a, T b) {                                                         \
        return (T)((A)a + (A)b);                                                         \
    }                                                                                    \
    SCALAR T subtract_##T(T a, T b) {                                                    \
        return (T)((A)a - (A)b);                                                         \
    }                                                                                    \
    SCALAR T multiply_##T(T a, T b) {                                                    \
        return (T)((A)a * (A)b);                                                         \
    }                                                                                    \
    SCALAR T floor_divide_##T(T a, T b) {                                                \
        const b8 may_trap = (b == 0) | ((is_signed) && b == (T)-1);                      \
        const T divisor = may_trap ? (T)1 : b, whole = QUOTIENT(T, a, divisor);          \
        const b8 inexact = multiply_##T(whole, b) != a,                                  \
                 negative = less_##T(a, 0) != less_##T(b, 0);                            \
        return may_trap ? multiply_##T(a, b) : subtract_##T(whole, inexact & negative);  \
    }                                                                                    \
    SCALAR T remainder_##T(T a, T b) {                                                   \
        return b == 0 ? (T)0 : subtract_##T(a, multiply_##T(floor_divide_##T(a, b), b)); \
    }                                                                                    \
    LONG_SCALAR T pow_##T(T a, T b) {                                                    \
        A power = 1, base = (A)(less_##T(b, 0) ? reciprocal_##T(a) : a);                 \
        for (U n = (U)abs_##T(b); n; n >>= 1, base *= base)                              \
            power *= n & 1 ? base : 1;                                                   \
        return (T)power;                                                                 \
    }                                                                                    \
    SCALAR T bitwise_and_##T(T a, T b) {                                                 \
        return (T)(a & b);                                                               \
    }                                                                                    \
    SCALAR T bitwise_or_##T(T a, T b) {                                                  \
        return (T)(a | b);                                                               \
    }                                                                                    \
    SCALAR T bitwise_xor_##T(T a, T b) {                                                 \
        return (T)(a ^ b);                                                               \
    }                                                                                    \
    SCALAR T shift_left_##T(T a, T b) {                                                  \
        return (U)b < 8 * sizeof(T) ? (T)((A)a << b) : (T)0;                             \
    }                                                                                    \
    SCALAR T shift_right_##T(T a, T b) {                                                 \
        return (U)b < 8 * sizeof(T) ? (T)(a >> b) : (T)(less_##T(a, 0) ? -1 : 0);        \
    }

/* fmod() is slow. A quotient below `limit` is right, or one too far, and fma() is then exact. Where
 * that does not give the rest, quick_fmod_T() gives NaN. Only fmod_T() branches. */
#define DEFINE_FMOD(T, f, limit)                                                                   \
    SCALAR T quick_fmod_##T(T a, T b) {                                                            \
        const T whole = trunc##f(a / b), rest = fma##f(-whole, b, a);                              \
        const b8 overshot = (rest != 0) & ((rest < 0) != (a < 0));                                 \
        const b8 right = (fabs##f(whole) < (limit)) & !overshot;                                   \
        return right ? copysign##f(rest, a) : (T)f32_of_bits(0x7fc00000);                          \
    }                                                                                              \
    LONG_SCALAR T fmod_##T(T a, T b) {                                                             \
        const T rest = quick_fmod_##T(a, b);                                                       \
        return rest == rest ? rest : fmod##f(a, b);                                                \
    }                                                                                              \
    SCALAR b8 has_wrong_sign_##T(T rest, T b) {                                                    \
        return (rest != 0) & ((rest < 0) != (b < 0));                                              \
    }                                                                                              \
    SCALAR T remainder_from_fmod_##T(T rest, T b) {                                                \
        return has_wrong_sign_##T(rest, b) ? rest + b : copysign##f(rest, b);                      \
    }                                                                                              \
    SCALAR T floor_divide_from_fmod_##T(T rest, T a, T b) {                                        \
        const T whole = (a - rest) / b - (has_wrong_sign_##T(rest, b) ? 1 : 0); /* or nearly so */ \
        const T below = floor##f(whole), ratio = a / b;                                            \
        return b == 0 ? ratio : copysign##f(whole - below > (T)0.5 ? below + 1 : below, ratio);    \
    }

DEFINE_FMOD(f32, f, 0x1p23F)
DEFINE_FMOD(f64, , 0x1p52)

/* A 16-bit float computes in W, float32, and rounds after every function. `f` is the suffix of W's
 * functions in math.h, and `infinity` the bits of T's. */
#define DEFINE_FLOAT(T, U, W, f, infinity)                                                    \
    DEFINE_ORDERED(T)                                                                         \
    SCALAR U sign_bit_##T(void) {                                                             \
        return (U)((U)1 << (8 * sizeof(T) - 1));                                              \
    }                                                                                         \
    SCALAR T negative_##T(T a) {                                                              \
        return T##_of_bits((U)(bits_of_##T(a) ^ sign_bit_##T()));                             \
    }                                                                                         \
    SCALAR T abs_##T(T a) {                                                                   \
        return T##_of_bits((U)(bits_of_##T(a) & ~sign_bit_##T()));                            \
    }                                                                                         \
    SCALAR T sqrt_##T(T a) {                                                                  \
        return T##_from_##W(sqrt##f(widen_##T(a)));                                           \
    }                                                                                         \
    SCALAR T floor_##T(T a) {                                                                 \
        return T##_from_##W(floor##f(widen_##T(a)));                                          \
    }                                                                                         \
    SCALAR T ceil_##T(T a) {                                                                  \
        return T##_from_##W(ceil##f(widen_##T(a)));                                           \
    }                                                                                         \
    SCALAR T trunc_##T(T a) {                                                                 \
        return T##_from_##W(trunc##f(widen_##T(a)));                                          \
    }                                                                                         \
    SCALAR T round_##T(T a) {                                                                 \
        return T##_from_##W(rint##f(widen_##T(a)));                                           \
    }                                                                                         \
    SCALAR T reciprocal_##T(T a) {                                                            \
        return T##_from_##W(1 / widen_##T(a));                                                \
    }                                                                                         \
    SCALAR T relu_##T(T a) {                                                                  \
        return maximum_##T(a, 0);                                                             \
    }                                                                                         \
    SCALAR b8 signbit_##T(T a) {                                                              \
        return bits_of_##T(a) >= sign_bit_##T();                                              \
    }                                                                                         \
    SCALAR b8 isinf_##T(T a) {                                                                \
        return bits_of_##T(abs_##T(a)) == (infinity);                                         \
    }                                                                                         \
    SCALAR b8 isfinite_##T(T a) {                                                             \
        return bits_of_##T(abs_##T(a)) < (infinity);                                          \
    }                                                                                         \
    SCALAR T copysign_##T(T a, T b) {                                                         \
        return T##_of_bits((U)(bits_of_##T(abs_##T(a)) | (bits_of_##T(b) & sign_bit_##T()))); \
    }                                                                                         \
    SCALAR T sign_##T(T a) {                                                                  \
        return isnan_##T(a) ? a : equal_##T(a, 0) ? 0 : copysign_##T(T##_from_##W(1), a);     \
    }                                                                                         \
    SCALAR T nextafter_##T(T a, T b) {                                                        \
        const U step = less_##T(a, b) == less_##T(0, a) ? 1 : (U)-1;                          \
        const T next = equal_##T(a, 0) ? copysign_##T(T##_of_bits(1), b)                      \
                                       : T##_of_bits((U)(bits_of_##T(a) + step));             \
        return isnan_##T(a) ? a : less_##T(a, b) | less_##T(b, a) ? next : b;                 \
    }                                                                                         \
    SCALAR U total_order_key_##T(T a) {                                                       \
        const U bits = bits_of_##T(a);                                                        \
        return (U)(bits ^ ((U)(0 - (bits >> (8 * sizeof(T) - 1))) | sign_bit_##T()));         \
    }                                                                                         \
    SCALAR U sort_key_##T(T a) {                                                              \
        const U magnitude = bits_of_##T(abs_##T(a));                                          \
        const U key = magnitude == 0 ? sign_bit_##T() : total_order_key_##T(a);               \
        return magnitude > (infinity) ? (U)-1 : key;                                          \
    }                                                                                         \
    SCALAR T add_##T(T a, T b) {                                                              \
        return T##_from_##W(widen_##T(a) + widen_##T(b));                                     \
    }                                                                                         \
    SCALAR T subtract_##T(T a, T b) {                                                         \
        return T##_from_##W(widen_##T(a) - widen_##T(b));                                     \
    }                                                                                         \
    SCALAR T multiply_##T(T a, T b) {                                                         \
        return T##_from_##W(widen_##T(a) * widen_##T(b));                                     \
    }                                                                                         \
    SCALAR T divide_##T(T a, T b) {                                                           \
        return T##_from_##W(widen_##T(a) / widen_##T(b));                                     \
    }                                                                                         \
    SCALAR T remainder_##T(T a, T b) {                                                        \
        const W x = widen_##T(a), y = widen_##T(b);                                           \
        return T##_from_##W(remainder_from_fmod_##W(fmod_##W(x, y), y));                      \
    }                                                                                         \
    LONG_SCALAR T floor_divide_##T(T a, T b) {                                                \
        const W x = widen_##T(a), y = widen_##T(b);                                           \
        return T##_from_##W(floor_divide_from_fmod_##W(fmod_##W(x, y), x, y));                \
    }

/* Division scales by the divisor's larger part (Smith, 1962), so that no square overflows. */
#define DEFINE_COMPLEX(T, P)                                                        \
    DEFINE_WHERE(T)                                                                 \
    SCALAR P real_##T(T a) {                                                        \
        return a.re;                                                                \
    }                                                                               \
    SCALAR P imag_##T(T a) {                                                        \
        return a.im;                                                                \
    }                                                                               \
    SCALAR b8 equal_##T(T a, T b) {                                                 \
        return (a.re == b.re) & (a.im == b.im);                                     \
    }                                                                               \
    SCALAR b8 not_equal_##T(T a, T b) {                                             \
        return !equal_##T(a, b);                                                    \
    }                                                                               \
    SCALAR b8 isnan_##T(T a) {                                                      \
        return not_equal_##T(a, a);                                                 \
    }                                                                               \
    SCALAR T negative_##T(T a) {                                                    \
        return make_##T(-a.re, -a.im);                                              \
    }                                                                               \
    SCALAR T add_##T(T a, T b) {                                                    \
        return make_##T(a.re + b.re, a.im + b.im);                                  \
    }                                                                               \
    SCALAR T subtract_##T(T a, T b) {                                               \
        return make_##T(a.re - b.re, a.im - b.im);                                  \
    }                                                                               \
    SCALAR T multiply_##T(T a, T b) {                                               \
        return make_##T(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);      \
    }                                                                               \
    SCALAR T divide_##T(T a, T b) {                                                 \
        const b8 turn = abs_##P(b.re) < abs_##P(b.im); /* both, by a right angle */ \
        const P p = turn ? a.im : a.re, q = turn ? -a.re : a.im;                    \
        const P large = turn ? b.im : b.re, small = turn ? -b.re : b.im;            \
        const P ratio = small == 0 && large == 0 ? 0 : small / large,               \
                scale = large + small * ratio;                                      \
        return make_##T((p + q * ratio) / scale, (q - p * ratio) / scale);          \
    }                                                                               \
    SCALAR T reciprocal_##T(T a) {                                                  \
        return divide_##T(make_##T(1, 0), a);                                       \
    }                                                                               \
    SCALAR T conj_##T(T a) {                                                        \
        return make_##T(a.re, -a.im);                                               \
    }                                                                               \
    SCALAR T round_##T(T a) {                                                       \
        return make_##T(round_##P(a.re), round_##P(a.im));                          \
    }                                                                               \
    SCALAR b8 isinf_##T(T a) {                                                      \
        return isinf_##P(a.re) | isinf_##P(a.im);                                   \
    }                                                                               \
    SCALAR b8 isfinite_##T(T a) {                                                   \
        return isfinite_##P(a.re) & isfinite_##P(a.im);                             \
    }

// clang-format off
DEFINE_ORDERED(b8)
SCALAR b8 abs_b8(b8 a) { return a != 0; }
SCALAR b8 bitwise_invert_b8(b8 a) { return a == 0; }
SCALAR u8 sort_key_b8(b8 a) { return a != 0; }
SCALAR u8 total_order_key_b8(b8 a) { return a != 0; }
SCALAR b8 logical_not_b8(b8 a) { return a == 0; }
SCALAR b8 logical_and_b8(b8 a, b8 b) { return (a != 0) & (b != 0); }
SCALAR b8 logical_or_b8(b8 a, b8 b) { return (a | b) != 0; }
SCALAR b8 add_b8(b8 a, b8 b) { return logical_or_b8(a, b); }
SCALAR b8 multiply_b8(b8 a, b8 b) { return logical_and_b8(a, b); }
SCALAR b8 bitwise_and_b8(b8 a, b8 b) { return logical_and_b8(a, b); }
SCALAR b8 bitwise_or_b8(b8 a, b8 b) { return logical_or_b8(a, b); }
SCALAR b8 bitwise_xor_b8(b8 a, b8 b) { return not_equal_b8(a, b); }
// clang-format on

DEFINE_INTEGER(i8, u8, u32, 1)
DEFINE_INTEGER(i16, u16, u32, 1)
DEFINE_INTEGER(i32, u32, u32, 1)
DEFINE_INTEGER(i64, u64, u64, 1)
DEFINE_INTEGER(u8, u8, u32, 0)
DEFINE_INTEGER(u16, u16, u32, 0)
DEFINE_INTEGER(u32, u32, u32, 0)
DEFINE_INTEGER(u64, u64, u64, 0)
DEFINE_FLOAT(f16, u16, f32, f, 0x7c00)
DEFINE_FLOAT(bf16, u16, f32, f, 0x7f80)
DEFINE_FLOAT(f32, u32, f32, f, 0x7f800000U)
DEFINE_FLOAT(f64, u64, f64, , 0x7ff0000000000000ULL)
DEFINE_COMPLEX(c64, f32)
DEFINE_COMPLEX(c128, f64)
