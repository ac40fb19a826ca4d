/* The vectorised loops of reduce and scan, for one op and one dtype. All arrays are contiguous. */
#pragma once

#include "cpu/cpu.h"

#define FOLD_LANES 32                       /* `rows` is slow on shorter ones */
#define FOLD_ROW_TERMS (FOLD_LANES * 8 * 8) /* the longest that it sums as well as pairwise */

#define LEAF_PLACES 8 /* joined one after another, when vectors run across lines */

#define READ_AHEAD_BYTES 4096

/* Keeps memory busy between the bursts in which terms are read. */
INLINE void read_ahead(const void *terms, size_t bytes) {
    for (size_t at = 0; at < bytes; at += CACHE_LINE)
        __builtin_prefetch((const char *)terms + at + READ_AHEAD_BYTES);
}

typedef struct fold_loops {
    /* out[i] = a[i] joined with b[i]. `out` is exactly an argument or apart from both. */
    void (*join)(void *out, const void *a, const void *b, int64_t count);

    /* out[r] = the fold of row r. */
    void (*rows)(void *out, const void *terms, int64_t rows, int64_t length);

    /* Sums and products: out[i] = terms[i] joined with terms[pitch + i], and so on in order for
     * LEAF_PLACES rows. */
    void (*leaf)(void *out, const void *terms, int64_t pitch, int64_t count);

    /* Sums and products: the running fold of each row, continued from before[r] if that is given.
     */
    void (*scan)(void *out, const void *terms, const void *before, int64_t rows, int64_t length);

    /* Extremes: where b[i] beats best[i] it takes its place, and at[i] becomes b_at[i], or
     * `position` if b_at is NULL. */
    void (*challenge)(void *best, int64_t *at, const void *b, const int64_t *b_at, int64_t position,
                      int64_t count);

    /* Extremes: the position of the first term that *best does not beat; the last if it beats all.
     */
    int64_t (*find)(const void *terms, const void *best, int64_t length);
} fold_loops;

const fold_loops *fold_loops_for(fold_op op, ad_dtype term_dtype);
