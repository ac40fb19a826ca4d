/* The vector types and steps that sweep_template.h is built on. Multiply-adds are fused by name and
 * never at the compiler's choice, which might differ between a lone query's loop and a group's. */
#include <string.h>

#include "common/scalar.h"
#include "cpu/avx512.h"
#include "cpu/sweep.h"

#define ROW_GROUP 4
#define COLUMN_GROUP 8
#define MAX_LANES 16
#define PREFETCH_BYTES 8192

typedef float quad __attribute__((vector_size(16)));

static const int32_t tail_masks[2 * MAX_LANES] = {
    [MAX_LANES] = -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1};

/* ROW_GROUP places to prefetch, `pitch` bytes apart. They may lie past the table's end. */
typedef struct lookahead {
    uintptr_t next;
    int64_t pitch, step;
} lookahead;

INLINE void prefetch(uintptr_t address) {
    __builtin_prefetch((const void *)address); // NOLINT(performance-no-int-to-ptr)
}

INLINE int64_t element_bytes(ad_dtype dtype) {
    return dtype == AD_FLOAT32 ? 4 : 2;
}

INLINE quad quad_totals(quad a, quad b, quad c, quad d) {
    const quad ab = (quad){a[0], b[0], a[1], b[1]} + (quad){a[2], b[2], a[3], b[3]};
    const quad cd = (quad){c[0], d[0], c[1], d[1]} + (quad){c[2], d[2], c[3], d[3]};
    return (quad){ab[0], ab[1], cd[0], cd[1]} + (quad){ab[2], ab[3], cd[2], cd[3]};
}

/* ---- Any CPU ------------------------------------------------------------------------------- */

typedef quad floats_plain;
typedef int32_t bits_plain __attribute__((vector_size(16)));

INLINE quad fused_plain(quad a, quad b, quad c) {
    return a * b + c;
}

INLINE quad widen_plain(ad_dtype dtype, const void *data, int64_t at) {
    quad wide = {0};
    UNROLLED for (int i = 0; i < 4; i++) {
        wide[i] = dtype == AD_FLOAT32   ? ((const f32 *)data)[at + i]
                  : dtype == AD_FLOAT16 ? widen_f16(((const f16 *)data)[at + i])
                                        : widen_bf16(((const bf16 *)data)[at + i]);
    }
    return wide;
}

INLINE quad fold_plain(quad x) {
    return x;
}

#define NAMED(name) name##_plain
#define TARGET
#define LANES 4
#define QUERY_GROUP 2
#include "cpu/sweep_template.h"

#ifdef __x86_64__

#include <immintrin.h>

/* ---- AVX2 ---------------------------------------------------------------------------------- */

#define NAMED(name) name##_avx2
#define TARGET __attribute__((target("avx2,fma,f16c")))
#define LANES 8
#define QUERY_GROUP 2

typedef __m256 floats_avx2;
typedef int32_t bits_avx2 __attribute__((vector_size(32)));

TARGET INLINE __m256 fused_avx2(__m256 a, __m256 b, __m256 c) {
    return _mm256_fmadd_ps(a, b, c);
}

TARGET INLINE __m256 widen_avx2(ad_dtype dtype, const void *data, int64_t at) {
    if (dtype == AD_FLOAT32) return _mm256_loadu_ps((const f32 *)data + at);
    const __m128i halves = _mm_loadu_si128((const void *)((const u16 *)data + at));
    return dtype == AD_FLOAT16 ? _mm256_cvtph_ps(halves)
                               : (__m256)_mm256_slli_epi32(_mm256_cvtepu16_epi32(halves), 16);
}

TARGET INLINE quad fold_avx2(__m256 x) {
    return _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
}

#include "cpu/sweep_template.h"

/* ---- AVX-512 ------------------------------------------------------------------------------- */

#define NAMED(name) name##_avx512
#define TARGET AVX512
#define LANES 16
#define QUERY_GROUP 4

typedef __m512 floats_avx512;
typedef int32_t bits_avx512 __attribute__((vector_size(64)));

TARGET INLINE __m512 fused_avx512(__m512 a, __m512 b, __m512 c) {
    return _mm512_fmadd_ps(a, b, c);
}

TARGET INLINE __m512 widen_avx512(ad_dtype dtype, const void *data, int64_t at) {
    if (dtype == AD_FLOAT32) return _mm512_loadu_ps((const f32 *)data + at);
    const __m256i halves = _mm256_loadu_si256((const void *)((const u16 *)data + at));
    return dtype == AD_FLOAT16 ? _mm512_cvtph_ps(halves)
                               : (__m512)_mm512_slli_epi32(_mm512_cvtepu16_epi32(halves), 16);
}

TARGET INLINE quad fold_avx512(__m512 x) {
    const __m256 half = _mm512_castps512_ps256(x) + (__m256)_mm512_extractf64x4_pd((__m512d)x, 1);
    return _mm256_castps256_ps128(half) + _mm256_extractf128_ps(half, 1);
}

#include "cpu/sweep_template.h"

#endif

int tile_scorers(tile_scorer **out) {
    int count = 0;
#ifdef __x86_64__
    if (has_avx512()) out[count++] = score_tile_avx512;
    /* Every CPU with these two has F16C, which Clang cannot ask about. */
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        out[count++] = score_tile_avx2;
#endif
    out[count++] = score_tile_plain;
    return count;
}
