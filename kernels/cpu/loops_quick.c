/* Loops for what the vectoriser does badly or not at all, given only the scalar function. */
#include "common/scalar.h"
#include "cpu/avx512.h"
#include "cpu/loops.h"
#include "rules/functions.h"

#define CHUNK 256 /* elements that wait on the stack between two passes */

/* ---- Casts of float16 ---------------------------------------------------------------------- */

#ifdef __x86_64__
#include <immintrin.h>

AVX512 PLAIN_LOOP(widen_halves) {
    int64_t i = 0;
    for (; i + 16 <= count; i += 16) {
        const __m256i x = _mm256_loadu_si256((const __m256i *)((const f16 *)a + i));
        _mm512_storeu_ps((f32 *)out + i, _mm512_cvtph_ps(x));
    }
    for (; i < count; i++)
        ((f32 *)out)[i] = widen_f16(((const f16 *)a)[i]);
}

/* A NaN loses its payload first, as it does in f16_from_f32(). */
AVX512 PLAIN_LOOP(narrow_to_halves) {
    int64_t i = 0;
    for (; i + 16 <= count; i += 16) {
        const __m512 x = _mm512_loadu_ps((const f32 *)a + i);
        const __mmask16 nans = _mm512_cmp_ps_mask(x, x, _CMP_UNORD_Q);
        const __m512i bits = _mm512_castps_si512(_mm512_mask_add_ps(x, nans, x, x)); /* quiet */
        const __m512i bare =
            _mm512_mask_andnot_epi32(bits, nans, _mm512_set1_epi32(0x3fffff), bits);
        _mm256_storeu_si256((__m256i *)((f16 *)out + i),
                            _mm512_cvtps_ph(_mm512_castsi512_ps(bare), _MM_FROUND_TO_NEAREST_INT));
    }
    for (; i < count; i++)
        ((f16 *)out)[i] = f16_from_f32(((const f32 *)a)[i]);
}
#else
#define widen_halves NULL
#define narrow_to_halves NULL
#endif

block_loop *quick_cast_loop(ad_dtype to, ad_dtype from) {
    if (!has_avx512()) return NULL;
    if (to == AD_FLOAT32 && from == AD_FLOAT16) return widen_halves;
    return to == AD_FLOAT16 && from == AD_FLOAT32 ? narrow_to_halves : NULL;
}

/* ---- Arithmetic of 16-bit floats ----------------------------------------------------------- */

/* `b` is NULL for a function of one argument. */
static void through_f32(ad_function function, ad_dtype dtype, u16 *out, const u16 *a, const u16 *b,
                        int64_t count) {
    block_loop *widen = cast_loop(AD_FLOAT32, dtype), *narrow = cast_loop(dtype, AD_FLOAT32);
    block_loop *compute = function_loop(function, AD_FLOAT32);
    _Alignas(CACHE_LINE) f32 x[CHUNK], y[CHUNK];
    for (int64_t at = 0; at < count; at += CHUNK) {
        const int64_t some = min64(CHUNK, count - at);
        widen(x, a + at, NULL, NULL, some);
        if (b) widen(y, b + at, NULL, NULL, some);
        compute(x, x, y, NULL, some);
        narrow(out + at, x, NULL, NULL, some);
    }
}

// clang-format off
#define THROUGH_F32(X) \
    X(AD_FLOAT16, AD_ADD, 2)           X(AD_FLOAT16, AD_SUBTRACT, 2)     X(AD_FLOAT16, AD_MULTIPLY, 2) \
    X(AD_FLOAT16, AD_DIVIDE, 2)        X(AD_FLOAT16, AD_SQRT, 1)         X(AD_FLOAT16, AD_RECIPROCAL, 1) \
    X(AD_FLOAT16, AD_REMAINDER, 2)     X(AD_FLOAT16, AD_FLOOR_DIVIDE, 2) \
    X(AD_BFLOAT16, AD_REMAINDER, 2)    X(AD_BFLOAT16, AD_FLOOR_DIVIDE, 2)
// clang-format on

#define DEFINE_HALF_LOOP(dtype, function, arity)                              \
    PLAIN_LOOP(loop_##function##_##dtype) {                                   \
        through_f32(function, dtype, out, a, (arity) == 2 ? b : NULL, count); \
    }
THROUGH_F32(DEFINE_HALF_LOOP)

/* ---- remainder and floor_divide ------------------------------------------------------------ */

/* The few rests that need the library are mended in a pass of their own, so the others vectorise.
 */
#define DEFINE_FMOD_LOOP(T, name, ...)                                           \
    BLOCK_LOOP(name##_##T##_loop) {                                              \
        for (int64_t at = 0; at < count; at += CHUNK) {                          \
            const T *x = (const T *)a + at, *y = (const T *)b + at;              \
            const int64_t some = min64(CHUNK, count - at);                       \
            T rest[CHUNK];                                                       \
            int unsure = 0;                                                      \
            for (int64_t i = 0; i < some; i++) {                                 \
                rest[i] = quick_fmod_##T(x[i], y[i]);                            \
                unsure |= rest[i] != rest[i];                                    \
            }                                                                    \
            for (int64_t i = 0; unsure && i < some; i++)                         \
                if (rest[i] != rest[i]) rest[i] = fmod_##T(x[i], y[i]);          \
            INDEPENDENT for (int64_t i = 0; i < some; i++) {                     \
                ((T *)out)[at + i] = name##_from_fmod_##T(rest[i], __VA_ARGS__); \
            }                                                                    \
        }                                                                        \
    }
#define DEFINE_FMOD_LOOPS(dtype, T, unused) \
    DEFINE_FMOD_LOOP(T, remainder, y[i])    \
    DEFINE_FMOD_LOOP(T, floor_divide, x[i], y[i])
TYPES_WIDE_REAL(DEFINE_FMOD_LOOPS, )

/* ---- Powers of integers ---------------------------------------------------------------------- */

/* Squares and multiplies a whole chunk at a time, for as many bits as its largest exponent has. */
#define DEFINE_POWER_LOOP(dtype, T, unused)                                             \
    BLOCK_LOOP(pow_##T##_loop) {                                                        \
        for (int64_t at = 0; at < count; at += CHUNK) {                                 \
            const T *x = (const T *)a + at, *y = (const T *)b + at;                     \
            const int64_t some = min64(CHUNK, count - at);                              \
            _Alignas(CACHE_LINE) T base[CHUNK], exponent[CHUNK];                        \
            T *power = (T *)out + at, bits = 0;                                         \
            INDEPENDENT for (int64_t i = 0; i < some; i++) {                            \
                base[i] = less_##T(y[i], 0) ? reciprocal_##T(x[i]) : x[i];              \
                exponent[i] = abs_##T(y[i]);                                            \
                bits |= exponent[i];                                                    \
                power[i] = exponent[i] & 1 ? base[i] : 1;                               \
            }                                                                           \
            for (T bit = 2; bits & negative_##T(bit); bit = add_##T(bit, bit))          \
                for (int64_t i = 0; i < some; i++) {                                    \
                    base[i] = multiply_##T(base[i], base[i]);                           \
                    power[i] = multiply_##T(power[i], exponent[i] & bit ? base[i] : 1); \
                }                                                                       \
        }                                                                               \
    }
TYPES_INTEGER(DEFINE_POWER_LOOP, )

#define POWER_ENTRY(dtype, T, unused) [AD_POW][dtype] = pow_##T##_loop,
#define HALF_ENTRY(dtype, function, arity) [function][dtype] = loop_##function##_##dtype,
#define FMOD_ENTRIES(dtype, T, unused)            \
    [AD_REMAINDER][dtype] = remainder_##T##_loop, \
    [AD_FLOOR_DIVIDE][dtype] = floor_divide_##T##_loop,
static block_loop *const loops[FUNCTION_END][DTYPE_END] = {
    THROUGH_F32(HALF_ENTRY) TYPES_WIDE_REAL(FMOD_ENTRIES, ) TYPES_INTEGER(POWER_ENTRY, )};

block_loop *quick_function_loop(ad_function function, ad_dtype arg_dtype) {
    return loops[function][arg_dtype];
}
