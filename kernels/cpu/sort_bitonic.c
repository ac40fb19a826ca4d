/* A block is 16 vectors, which stay in registers for every step that does not reach beyond them.
 * Each merge starts by pairing words with their mirror images, so all comparisons point the same
 * way, and those with blocks past the end of a row can be skipped.
 *
 * `wide` says that words have 64 bits. It is a constant wherever a function is inlined. */
#include "cpu/sort_bitonic.h"

#ifdef __x86_64__

#include <immintrin.h>
#include <string.h>

#define BLOCK_LEVELS 4
#define BLOCK_VECTORS (1 << BLOCK_LEVELS)

typedef __m512i vector;

#define BLOCK_BYTES ((int64_t)(BLOCK_VECTORS * sizeof(vector)))

/* ---- Steps in registers --------------------------------------------------------------------- */

INLINE int lane_levels(bool wide) {
    return wide ? 3 : 4;
}

AVX512 INLINE void exchange(bool wide, vector *low, vector *high) {
    const vector a = *low, b = *high;
    *low = wide ? _mm512_min_epu64(a, b) : _mm512_min_epu32(a, b);
    *high = wide ? _mm512_max_epu64(a, b) : _mm512_max_epu32(a, b);
}

/* Leaves `high` reversed, which the rest of a merge does not mind. */
AVX512 INLINE void exchange_mirrored(bool wide, vector *low, vector *high) {
    const vector from =
        wide ? _mm512_set_epi32(1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14)
             : _mm512_set_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    *high = _mm512_permutexvar_epi32(from, *high);
    exchange(wide, low, high);
}

/* Interleaves two vectors, which rotates the bits of each word's position left by one. */
AVX512 INLINE void zip(bool wide, vector *first, vector *second) {
    const vector from =
        wide ? _mm512_setr_epi32(0, 1, 16, 17, 2, 3, 18, 19, 4, 5, 20, 21, 6, 7, 22, 23)
             : _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const vector a = *first, b = *second;
    *first = _mm512_permutex2var_epi32(a, from, b);
    *second = _mm512_permutex2var_epi32(a, _mm512_add_epi32(from, _mm512_set1_epi32(8)), b);
}

/* The same for the two halves of a block, `times` over. */
AVX512 INLINE void zip_block(bool wide, vector *v, int times) {
    UNROLLED for (int round = 0; round < times; round++) {
        vector before[BLOCK_VECTORS];
        UNROLLED for (int i = 0; i < BLOCK_VECTORS; i++) before[i] = v[i];
        UNROLLED for (int i = 0; i < BLOCK_VECTORS; i += 2) {
            v[i] = before[i / 2];
            v[i + 1] = before[(BLOCK_VECTORS + i) / 2];
            zip(wide, &v[i], &v[i + 1]);
        }
    }
}

/* The steps between vectors that are 2^(levels - 1), ... 2, 1 apart. */
AVX512 INLINE void exchange_vectors(bool wide, vector *v, int levels) {
    UNROLLED for (int level = levels - 1; level >= 0; level--) {
        UNROLLED for (int i = 0; i < BLOCK_VECTORS; i++) {
            if (!(i >> level & 1)) exchange(wide, &v[i], &v[i + (1 << level)]);
        }
    }
}

/* The steps within each of two vectors. Before each, a shuffle puts one partner of every comparison
 * in `a` and the other in `b`. One permutation at the end undoes all the shuffles. */
AVX512 INLINE void exchange_lanes(bool wide, vector *first, vector *second) {
    enum { LOW = 0x44, HIGH = 0xee, EVEN = 0x88, ODD = 0xdd }; /* two of four parts of each */
    vector a = _mm512_shuffle_i32x4(*first, *second, LOW);
    vector b = _mm512_shuffle_i32x4(*first, *second, HIGH);
    exchange(wide, &a, &b);
    vector c = _mm512_shuffle_i32x4(a, b, EVEN), d = _mm512_shuffle_i32x4(a, b, ODD);
    exchange(wide, &c, &d);
    a = _mm512_unpacklo_epi64(c, d);
    b = _mm512_unpackhi_epi64(c, d);
    exchange(wide, &a, &b);
    vector from = _mm512_setr_epi32(0, 1, 16, 17, 2, 3, 18, 19, 8, 9, 24, 25, 10, 11, 26, 27);
    if (!wide) {
        c = (vector)_mm512_shuffle_ps((__m512)a, (__m512)b, EVEN);
        b = (vector)_mm512_shuffle_ps((__m512)a, (__m512)b, ODD);
        a = c;
        exchange(wide, &a, &b);
        from = _mm512_setr_epi32(0, 16, 2, 18, 1, 17, 3, 19, 8, 24, 10, 26, 9, 25, 11, 27);
    }
    *first = _mm512_permutex2var_epi32(a, from, b);
    *second = _mm512_permutex2var_epi32(a, _mm512_add_epi32(from, _mm512_set1_epi32(4)), b);
}

/* Sorts each run of 2^levels vectors that is bitonic. */
AVX512 INLINE void finish_runs(bool wide, vector *v, int levels) {
    exchange_vectors(wide, v, levels);
    UNROLLED for (int i = 0; i < BLOCK_VECTORS; i += 2) exchange_lanes(wide, &v[i], &v[i + 1]);
}

/* Merges pairs of runs of 2^level vectors: in each lane apart, or as the words lie in memory. */
AVX512 INLINE void merge_runs(bool wide, vector *v, int level, bool by_lane) {
    UNROLLED for (int i = 0; i < BLOCK_VECTORS; i++) {
        vector *mirror = &v[i ^ ((2 << level) - 1)];
        if (i >> level & 1) continue;
        if (by_lane)
            exchange(wide, &v[i], mirror);
        else
            exchange_mirrored(wide, &v[i], mirror);
    }
    if (by_lane)
        exchange_vectors(wide, v, level);
    else
        finish_runs(wide, v, level);
}

/* Sorts each run of 2^levels vectors. Runs of 16 words are sorted in a lane each, transposed. */
AVX512 INLINE void sort_runs(bool wide, vector *v, int levels) {
    if (levels < BLOCK_LEVELS)
        zip_block(wide, v, lane_levels(wide)); /* else any 16 may share a lane */
    UNROLLED for (int level = 0; level < BLOCK_LEVELS; level++) merge_runs(wide, v, level, true);
    zip_block(wide, v, BLOCK_LEVELS);
    UNROLLED for (int level = wide; level < BLOCK_LEVELS; level++) {
        if (level < levels) merge_runs(wide, v, level, false);
    }
}

/* ---- Rows of up to a block ------------------------------------------------------------------ */

/* Each row is padded with the highest word to a power of two, and several share a block. */
AVX512 INLINE void sort_short_rows(bool wide, char *words, int64_t rows, int64_t row_bytes) {
    int levels = wide;
    while ((int64_t)sizeof(vector) << levels < row_bytes)
        levels++;
    int64_t offsets[BLOCK_VECTORS];
    __mmask16 masks[BLOCK_VECTORS];
    for (int i = 0; i < BLOCK_VECTORS; i++) {
        const int64_t in_row = (i & ((1 << levels) - 1)) * (int64_t)sizeof(vector);
        masks[i] = lanes_within(row_bytes - in_row);
        offsets[i] = masks[i] ? (i >> levels) * row_bytes + in_row : 0;
    }
    for (int64_t row = 0; row < rows; row += BLOCK_VECTORS >> levels) {
        for (int64_t i = (rows - row) << levels; i < BLOCK_VECTORS; i++)
            offsets[i] = masks[i] = 0;
        char *first = words + row * row_bytes;
        vector v[BLOCK_VECTORS];
        UNROLLED for (int i = 0; i < BLOCK_VECTORS; i++) {
            v[i] = _mm512_mask_loadu_epi32(_mm512_set1_epi32(-1), masks[i], first + offsets[i]);
        }
        sort_runs(wide, v, levels);
        UNROLLED for (int i = 0; i < BLOCK_VECTORS; i++) {
            _mm512_mask_storeu_epi32(first + offsets[i], masks[i], v[i]);
        }
    }
}

/* ---- Longer rows ---------------------------------------------------------------------------- */

typedef __m512i_u stored_vector; /* at any address */

typedef struct long_row {
    bool wide;
    char *words;
    int64_t whole_blocks;
    stored_vector *rest; /* a padded copy of what follows them */
} long_row;

INLINE stored_vector *block_at(const long_row *row, int64_t index) {
    return index < row->whole_blocks ? (stored_vector *)(row->words + index * BLOCK_BYTES)
                                     : row->rest;
}

/* All steps of a sort, or the last steps of a merge. */
AVX512 INLINE void order_block(bool wide, stored_vector *block, bool is_bitonic) {
    vector v[BLOCK_VECTORS];
    UNROLLED for (int i = 0; i < BLOCK_VECTORS; i++) v[i] = block[i];
    if (is_bitonic)
        finish_runs(wide, v, BLOCK_LEVELS);
    else
        sort_runs(wide, v, BLOCK_LEVELS);
    UNROLLED for (int i = 0; i < BLOCK_VECTORS; i++) block[i] = v[i];
}

AVX512 INLINE void exchange_blocks(bool wide, stored_vector *low, stored_vector *high,
                                   bool mirrored) {
    UNROLLED for (int i = 0; i < BLOCK_VECTORS; i++) {
        const int partner = mirrored ? BLOCK_VECTORS - 1 - i : i;
        vector a = low[i], b = high[partner];
        if (mirrored)
            exchange_mirrored(wide, &a, &b);
        else
            exchange(wide, &a, &b);
        low[i] = a;
        high[partner] = b;
    }
}

/* Two steps for one load and store, on four whole blocks that lie `apart` vectors apart. */
AVX512 INLINE void exchange_four_blocks(bool wide, stored_vector *first, int64_t apart) {
    for (stored_vector *at = first; at < first + BLOCK_VECTORS; at++) {
        vector v[4] = {at[0], at[apart], at[2 * apart], at[3 * apart]};
        exchange(wide, &v[0], &v[2]);
        exchange(wide, &v[1], &v[3]);
        exchange(wide, &v[0], &v[1]);
        exchange(wide, &v[2], &v[3]);
        UNROLLED for (int i = 0; i < 4; i++) at[i * apart] = v[i];
    }
}

#define FOR_WIDTH(wide, function, ...) \
    ((wide) ? function(true, __VA_ARGS__) : function(false, __VA_ARGS__))

/* The highest power of two below `count`. */
static int64_t first_part(int64_t count) {
    return INT64_C(1) << (63 - __builtin_clzll((uint64_t)count - 1));
}

/* Sorts blocks that hold a bitonic sequence. Going depth first keeps most steps within L1. */
AVX512 static void finish_merge(const long_row *row, int64_t first, int64_t count) {
    if (count == 1) {
        FOR_WIDTH(row->wide, order_block, block_at(row, first), true);
        return;
    }
    const int64_t half = first_part(count), quarter = half / 2;
    if (count == 4 * quarter && first + count <= row->whole_blocks) {
        for (int64_t i = first; i < first + quarter; i++)
            FOR_WIDTH(row->wide, exchange_four_blocks, block_at(row, i), quarter * BLOCK_VECTORS);
        for (int64_t i = first; i < first + count; i += quarter)
            finish_merge(row, i, quarter);
        return;
    }
    for (int64_t i = first; i + half < first + count; i++)
        FOR_WIDTH(row->wide, exchange_blocks, block_at(row, i), block_at(row, i + half), false);
    finish_merge(row, first, half);
    finish_merge(row, first + half, count - half);
}

AVX512 static void sort_blocks(const long_row *row, int64_t first, int64_t count) {
    if (count == 1) {
        FOR_WIDTH(row->wide, order_block, block_at(row, first), false);
        return;
    }
    const int64_t half = first_part(count), middle = first + half;
    sort_blocks(row, first, half);
    sort_blocks(row, middle, count - half);
    for (int64_t i = 0; i < count - half; i++)
        FOR_WIDTH(row->wide, exchange_blocks, block_at(row, middle - 1 - i),
                  block_at(row, middle + i), true);
    finish_merge(row, first, half);
    finish_merge(row, middle, count - half);
}

static void sort_long_row(bool wide, char *words, int64_t bytes) {
    vector rest[BLOCK_VECTORS];
    const size_t rest_bytes = (size_t)(bytes % BLOCK_BYTES);
    char *after_whole = words + bytes - rest_bytes;
    if (rest_bytes) memcpy(memset(rest, 0xff, sizeof rest), after_whole, rest_bytes);
    sort_blocks(&(long_row){wide, words, bytes / BLOCK_BYTES, rest}, 0,
                divide_up(bytes, BLOCK_BYTES));
    if (rest_bytes) memcpy(after_whole, rest, rest_bytes);
}

AVX512 void bitonic_sort(void *words, int64_t word_bytes, int64_t rows, int64_t length) {
    const bool wide = word_bytes == 8;
    const int64_t row_bytes = length * word_bytes;
    if (row_bytes < BLOCK_BYTES) {
        FOR_WIDTH(wide, sort_short_rows, words, rows, row_bytes);
        return;
    }
    for (int64_t row = 0; row < rows; row++)
        sort_long_row(wide, (char *)words + row * row_bytes, row_bytes);
}

#else

#include <assert.h>

void bitonic_sort(void *words, int64_t word_bytes, int64_t rows, int64_t length) {
    (void)words, (void)word_bytes, (void)rows, (void)length;
    assert(has_avx512());
}

#endif
