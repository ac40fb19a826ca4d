/* The parameters of fold.cu are a fold_header, a fold_access for the output, one for each input (at
 * least one), and then the constants of the terms and of `finish`.
 *
 * A pack is FOLD_LANES terms: of neighbouring lines if `across`, and otherwise neighbours along one
 * line. An item is the lines that one thread works on. A team of threads takes one chunk of the
 * length of one band of items, and 2^depth_bits of its threads share each item. */
#pragma once

#include "constant_slot.h"
#include "divisor.h"

#define FOLD_THREADS 256
#define FOLD_LANES 4
#define FOLD_MAX_AXES 18 /* an array's, and one more for each group that has none */

typedef struct __attribute__((aligned(16))) fold_header {
    constant_slot identity;

    /* Arrays of running or partial totals, indexed by (place or chunk, line); or 0. */
    u64 partials; /* stands in for the terms; a scan leaves its results here too */
    u64 totals;   /* takes each chunk's total, in place of any results */
    u64 carries;  /* a scan's totals up to the end of each chunk */

    u64 line_count, line_length, chunk_length, item_count;
    u64 row_lines; /* along the innermost kept axis */
    u32 team_count, across, depth_bits;
    u32 split_packs; /* a pack may straddle the end of an axis */
    divisor band_count;

    /* Kept axes come first. Each group runs from the innermost outwards, and axis 0 counts items.
     */
    u32 kept, rank;
    u64 length[FOLD_MAX_AXES];
    divisor narrow_length[FOLD_MAX_AXES];
} fold_header;

/* A counter's value stands where another operand's address does, so it counts in ones. */
typedef struct __attribute__((aligned(16))) fold_access {
    u64 address;
    i64 stride[FOLD_MAX_AXES]; /* in bytes */
    i64 step;                  /* bytes from one term of a pack to the next */
    u32 whole_packs;           /* its packs are contiguous and aligned */
} fold_access;
