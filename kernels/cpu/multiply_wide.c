/* OpenBLAS packs both operands of every call, which costs a tenth of the time when a product is cut
 * into tiles, and nearly half when a has few rows. Here a is read where it lies, a few rows at a
 * time. b is packed into L2, unless the caller has laid it out there already.
 *
 * `doubles` says that elements are float64. It and a patch's size are constants wherever a function
 * is inlined. */
#include "cpu/avx512.h"
#include "cpu/move.h"
#include "cpu/multiply.h"

#define LEAST_ROWS 4
#define LEAST_SIDE 32
#define LEAST_WORK 1000000 /* below this, OpenBLAS does not pack either */

#ifdef __x86_64__

#include <immintrin.h>

/* The sums of a patch of c fill 24 of the 32 registers. */
#define PATCH_ROWS 6
#define SHORT_PATCH_ROWS 4
#define PATCH_VECTORS 4
#define PATCH_BYTES (PATCH_VECTORS * (int64_t)sizeof(vector))

#define PACKED_DEPTH 256
#define PACKED_ROW_BYTES (PACKING_BYTES / PACKED_DEPTH)

/* With this few rows, reading b from memory takes about as long as using it. So it is read where it
 * lies, in shallow blocks, and each is fetched while the one before it is in use. */
#define FEW_ROWS 96
#define SHALLOW_DEPTH 64
#define ALIASING_PITCH \
    16384 /* a block of rows this far apart would not stay in L2, so it is packed */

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

/* Rows of b that are wanted soon. Sizes here and below are in bytes. */
typedef struct fetch {
    const char *row;
    int64_t pitch, width, rows;
} fetch;

/* Up to PATCH_ROWS rows of the product, as far as one block of b takes them. */
typedef struct strip {
    const char *a;
    const void *const *b_rows;
    char *c;
    int64_t a_pitch, c_pitch, width;
    int64_t b_first, b_patch_pitch; /* from the start of a row to the first patch, and onward */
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

static void pack_transposed(char *packed, const char *b, int64_t col, int64_t size, int64_t depth,
                            int64_t width) {
    for (int64_t j = 0; j < width; j += PATCH_BYTES)
        move_matrix((size_t)size, &(matrix_move){packed + j * depth, b + j * col, depth,
                                                 min64(PATCH_BYTES, width - j) / size,
                                                 PATCH_BYTES / size, 1, 1, col});
}

AVX512 INLINE void multiply_patch(bool doubles, int rows, int vectors, const strip *s, int64_t j,
                                  const char *ahead, int64_t ahead_lines) {
    const char *a[PATCH_ROWS]; /* surplus rows repeat the last */
    sum sums[PATCH_ROWS][PATCH_VECTORS];
    UNROLLED for (int i = 0; i < rows; i++) {
        const int64_t row = min64(i, s->rows - 1);
        a[i] = s->a + row * s->a_pitch;
        UNROLLED for (int v = 0; v < vectors; v++) {
            clear(doubles, &sums[i][v]);
            __builtin_prefetch(s->c + row * s->c_pitch + j + v * sizeof(vector));
        }
    }
    const __mmask16 last = lanes_within(s->width - j - (vectors - 1) * (int64_t)sizeof(vector));
    const void *const *b_rows = s->b_rows;
    const int64_t depth = s->depth, start = s->b_first + j / PATCH_BYTES * s->b_patch_pitch;
#pragma GCC unroll 2
    for (int64_t l = 0; l < depth; l++) {
        const char *b = (const char *)b_rows[l] + start;
        vector row[PATCH_VECTORS];
        UNROLLED for (int v = 0; v < vectors; v++) row[v] =
            v < vectors - 1 ? _mm512_loadu_ps(b + v * sizeof(vector))
                            : _mm512_maskz_loadu_ps(last, b + v * sizeof(vector));
        if (l < ahead_lines) __builtin_prefetch(ahead + l * CACHE_LINE, 0, 2);
        UNROLLED for (int i = 0; i < rows; i++) {
            UNROLLED for (int v = 0; v < vectors; v++) {
                add_product(doubles, &sums[i][v], a[i], l, row[v]);
            }
        }
    }
    UNROLLED for (int v = 0; v < vectors; v++) {
        const __mmask16 lanes = v < vectors - 1 ? (__mmask16)~0U : last;
        UNROLLED for (int i = 0; i < rows; i++) {
            if (i >= s->rows) continue;
            char *c = s->c + i * s->c_pitch + j + v * sizeof(vector);
            const vector before = _mm512_maskz_loadu_ps(s->accumulate ? lanes : 0, c);
            _mm512_mask_storeu_ps(c, lanes, total(doubles, &sums[i][v], before));
        }
    }
}

/* Each patch also fetches one of the rows in `soon`. */
AVX512 INLINE void multiply_strip(bool doubles, int rows, const strip *s, fetch *soon) {
    for (int64_t j = 0; j < s->width; j += PATCH_BYTES) {
        const char *ahead = soon->row;
        const int64_t lines = soon->rows > 0 ? divide_up(soon->width, CACHE_LINE) : 0;
        if (--soon->rows > 0) soon->row += soon->pitch;
        switch (divide_up(s->width - j, sizeof(vector))) {
        case 1: multiply_patch(doubles, rows, 1, s, j, ahead, lines); break;
        case 2: multiply_patch(doubles, rows, 2, s, j, ahead, lines); break;
        case 3: multiply_patch(doubles, rows, 3, s, j, ahead, lines); break;
        default: multiply_patch(doubles, rows, 4, s, j, ahead, lines);
        }
    }
}

/* Runs every row of a past one block of b. Without rows of b to fetch, it fetches those of a. */
AVX512 INLINE void multiply_block(bool doubles, strip s, int64_t m, fetch next_b) {
    const int64_t size = doubles ? sizeof(double) : sizeof(float);
    for (int64_t left = m; left > 0; left -= s.rows) {
        const bool is_short = left <= SHORT_PATCH_ROWS || left == 2 * SHORT_PATCH_ROWS;
        s.rows = min64(is_short ? SHORT_PATCH_ROWS : PATCH_ROWS, left);
        const int64_t step = left > s.rows ? s.rows : 0;
        fetch next_a = {s.a + step * s.a_pitch, s.a_pitch, s.depth * size,
                        min64(PATCH_ROWS, left - s.rows)};
        fetch *soon = next_b.rows > 0 ? &next_b : &next_a;
        if (is_short)
            multiply_strip(doubles, SHORT_PATCH_ROWS, &s, soon);
        else
            multiply_strip(doubles, PATCH_ROWS, &s, soon);
        s.a += step * s.a_pitch;
        s.c += step * s.c_pitch;
    }
}

AVX512 INLINE void multiply_packed(bool doubles, const product *p) {
    const int64_t size = doubles ? sizeof(double) : sizeof(float);
    const bool fetches_b = p->packing && p->m <= FEW_ROWS && p->b.col == 1;
    const int64_t depth =
        divide_up(p->k, divide_up(p->k, fetches_b ? SHALLOW_DEPTH : PACKED_DEPTH));
    const int64_t pitch = p->b.row * size;
    const bool packs = p->packing && !(fetches_b && pitch % ALIASING_PITCH != 0);
    const void *rows[PACKED_DEPTH];
    for (int64_t first = 0; first < p->n * size; first += PACKED_ROW_BYTES)
        for (int64_t l = 0; l < p->k; l += depth) {
            strip s = {.a = (const char *)p->a.data + l * size,
                       .b_rows = p->packing ? rows : p->b_rows + l,
                       .c = (char *)p->c + first,
                       .a_pitch = p->a.row * size,
                       .c_pitch = p->c_row * size,
                       .width = min64(PACKED_ROW_BYTES, p->n * size - first),
                       .b_first = p->packing ? 0 : first,
                       .depth = min64(depth, p->k - l),
                       .accumulate = p->accumulate || l > 0};
            s.b_patch_pitch = packs ? s.depth * PATCH_BYTES : PATCH_BYTES;
            fetch next_b = {0};
            if (p->packing) {
                const char *b = (const char *)p->b.data + l * pitch + first * p->b.col;
                for (int64_t i = 0; i < s.depth; i++)
                    rows[i] = packs ? (const char *)p->packing + i * PATCH_BYTES : b + i * pitch;
                if (p->b.col != 1)
                    pack_transposed(p->packing, b, p->b.col, size, s.depth, s.width);
                else if (packs)
                    pack(p->packing, b, pitch, s.depth, s.width);
                const int64_t more = fetches_b ? min64(depth, p->k - l - s.depth) : 0;
                if (more) next_b = (fetch){b + depth * pitch, pitch, s.width, more};
            }
            multiply_block(doubles, s, p->m, next_b);
        }
}

AVX512 static void multiply_f32(const product *p) {
    multiply_packed(false, p);
}

AVX512 static void multiply_f64(const product *p) {
    multiply_packed(true, p);
}

multiplier *wide_multiplier(ad_dtype dtype) {
    if (!has_avx512()) return NULL;
    return dtype == AD_FLOAT32 ? multiply_f32 : dtype == AD_FLOAT64 ? multiply_f64 : NULL;
}

#else

multiplier *wide_multiplier(ad_dtype dtype) {
    (void)dtype;
    return NULL;
}

#endif

multiplier *wide_multiplier_for(ad_dtype dtype, int64_t m, int64_t n, int64_t k) {
    const bool pays =
        m >= LEAST_ROWS && n >= LEAST_SIDE && k >= LEAST_SIDE && m * n * k >= LEAST_WORK;
    return pays ? wide_multiplier(dtype) : NULL;
}
