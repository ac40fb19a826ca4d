/* OpenBLAS packs both operands of every call, which costs a tenth of the time when a product is cut
 * into tiles. Here only b is packed, into L2, and a few rows of a at a time are read where they
 * lie.
 *
 * `doubles` says that elements are float64. It is a constant wherever a function is inlined. */
#include "cpu/avx512.h"
#include "cpu/multiply.h"

#ifdef __x86_64__

#include <immintrin.h>

/* The sums of a patch of c fill 24 of the 32 registers. */
#define PATCH_ROWS 6
#define PATCH_VECTORS 4
#define PATCH_BYTES (PATCH_VECTORS * (int64_t)sizeof(vector))

#define PACKED_DEPTH 256
#define PACKED_ROW_BYTES (PACKING_BYTES / PACKED_DEPTH)

typedef __m512 vector; /* of either type */

/* Casts would do, but GCC then keeps each sum in two registers. */
typedef union sum {
    __m512 floats;
    __m512d doubles;
} sum;

AVX512 INLINE void clear(bool doubles, sum *s) {
    if (doubles)
        s->doubles = _mm512_setzero_pd();
    else
        s->floats = _mm512_setzero_ps();
}

/* Adds element `at` of `row` times `b`. */
AVX512 INLINE void add_product(bool doubles, sum *s, const void *row, int64_t at, vector b) {
    if (doubles)
        s->doubles =
            _mm512_fmadd_pd(_mm512_set1_pd(((const double *)row)[at]), (__m512d)b, s->doubles);
    else
        s->floats = _mm512_fmadd_ps(_mm512_set1_ps(((const float *)row)[at]), b, s->floats);
}

AVX512 INLINE vector total(bool doubles, const sum *s, vector more) {
    return doubles ? (vector)_mm512_add_pd(s->doubles, (__m512d)more)
                   : _mm512_add_ps(s->floats, more);
}

/* Up to PATCH_ROWS rows of the product, as far as one packing of b takes them. Sizes are in bytes.
 */
typedef struct strip {
    const char *a;
    char *c;
    int64_t a_pitch, c_pitch, width;
    int64_t rows, depth;
    bool accumulate;
} strip;

/* Each patch's columns become one run of memory, padded with zeros. */
AVX512 static void pack(vector *packed, const char *b, int64_t pitch, int64_t depth,
                        int64_t width) {
    for (int64_t l = 0; l < depth; l++, b += pitch)
        for (int64_t j = 0; j < width; j += PATCH_BYTES) {
            vector *to = packed + (j / PATCH_BYTES * depth + l) * PATCH_VECTORS;
            UNROLLED for (int v = 0; v < PATCH_VECTORS; v++) {
                const int64_t at = min64(j + v * (int64_t)sizeof(vector), width);
                if (l + 2 < depth) __builtin_prefetch(b + 2 * pitch + at);
                to[v] = _mm512_maskz_loadu_ps(lanes_within(width - at), b + at);
            }
        }
}

AVX512 INLINE void multiply_patch(bool doubles, const strip *s, const vector *b, int64_t j) {
    const char *a[PATCH_ROWS]; /* surplus rows repeat the last */
    sum sums[PATCH_ROWS][PATCH_VECTORS];
    UNROLLED for (int i = 0; i < PATCH_ROWS; i++) {
        const int64_t row = min64(i, s->rows - 1);
        a[i] = s->a + row * s->a_pitch;
        UNROLLED for (int v = 0; v < PATCH_VECTORS; v++) {
            clear(doubles, &sums[i][v]);
            __builtin_prefetch(s->c + row * s->c_pitch + j + v * sizeof(vector));
        }
    }
#pragma GCC unroll 4
    for (int64_t l = 0; l < s->depth; l++, b += PATCH_VECTORS) {
        UNROLLED for (int i = 0; i < PATCH_ROWS; i++) {
            UNROLLED for (int v = 0; v < PATCH_VECTORS; v++) {
                add_product(doubles, &sums[i][v], a[i], l, b[v]);
            }
        }
    }
    UNROLLED for (int v = 0; v < PATCH_VECTORS; v++) {
        const int64_t at = min64(j + v * (int64_t)sizeof(vector), s->width);
        const __mmask16 lanes = lanes_within(s->width - at);
        UNROLLED for (int i = 0; i < PATCH_ROWS; i++) {
            if (i >= s->rows) continue;
            char *c = s->c + i * s->c_pitch + at;
            const vector before = _mm512_maskz_loadu_ps(s->accumulate ? lanes : 0, c);
            _mm512_mask_storeu_ps(c, lanes, total(doubles, &sums[i][v], before));
        }
    }
}

AVX512 INLINE void multiply_packed(bool doubles, const product *p) {
    const int64_t size = doubles ? sizeof(double) : sizeof(float);
    const int64_t depth = divide_up(p->k, divide_up(p->k, PACKED_DEPTH));
    vector *packed = p->packing;
    strip s = {.a_pitch = p->a.row * size, .c_pitch = p->c_row * size};
    for (int64_t first = 0; first < p->n * size; first += PACKED_ROW_BYTES)
        for (int64_t l = 0; l < p->k; l += depth) {
            s.width = min64(PACKED_ROW_BYTES, p->n * size - first);
            s.depth = min64(depth, p->k - l);
            s.accumulate = p->accumulate || l > 0;
            pack(packed, (const char *)p->b.data + l * p->b.row * size + first, p->b.row * size,
                 s.depth, s.width);
            for (int64_t i = 0; i < p->m; i += PATCH_ROWS) {
                s.rows = min64(PATCH_ROWS, p->m - i);
                s.a = (const char *)p->a.data + i * s.a_pitch + l * size;
                s.c = (char *)p->c + i * s.c_pitch + first;
                for (int64_t j = 0; j < s.width; j += PATCH_BYTES) {
                    const int64_t ahead =
                        j / PATCH_BYTES + PATCH_ROWS; /* a row of the next strip */
                    if (ahead < min64(2 * PATCH_ROWS, p->m - i))
                        for (int64_t at = 0; at < s.depth * size; at += CACHE_LINE)
                            __builtin_prefetch(s.a + ahead * s.a_pitch + at, 0, 2);
                    multiply_patch(doubles, &s, packed + j / (int64_t)sizeof(vector) * s.depth, j);
                }
            }
        }
}

AVX512 static void multiply_f32(const product *p) {
    multiply_packed(false, p);
}

AVX512 static void multiply_f64(const product *p) {
    multiply_packed(true, p);
}

multiplier *wide_multiplier_for(ad_dtype dtype) {
    if (!has_avx512()) return NULL;
    return dtype == AD_FLOAT32 ? multiply_f32 : dtype == AD_FLOAT64 ? multiply_f64 : NULL;
}

#else

multiplier *wide_multiplier_for(ad_dtype dtype) {
    (void)dtype;
    return NULL;
}

#endif
