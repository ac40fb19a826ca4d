/* The launch arguments of the ordering kernels, and the sizes that host and device agree on. The C
 * compiler and NVRTC both read this file. */
#pragma once

#include "common/scalar.h"

#define NO_POSITION 0xffffffffU /* no row is long enough to have it */

enum {
    ORDER_THREADS = 256, /* in a block, unless a kernel says otherwise */
    ORDER_WARPS = ORDER_THREADS / 32,
    IN_FLIGHT = 8, /* loads that a streaming thread issues before it uses the first */

    TILE_MAX_THREADS = 512,
    RECIPROCAL_BITS = 20, /* divides exactly by multiplying, for operands up to 1,024 */

    MERGE_ITEMS = 8,
    MERGE_TILE = ORDER_THREADS * MERGE_ITEMS,

    TOURNAMENT_MAX_LENGTH = 32 * 32,
    TOURNAMENT_MAX_KEEP = 32,
    TOURNAMENT_PITCH = 33,
    TOURNAMENT_WARPS = 4,

    GROUP_LENGTH = 64,
    GROUPS_PER_WARP = 8,

    SELECT_MAX_THREADS = 1024,
    SELECT_BINS = 256 + 1, /* one for each value of a byte, and one for NaNs */
};

/* A tournament holds a row in lines of 32, as many as its loads fill. */
#define TOURNAMENT_LINES(length) (((length) + 32 * IN_FLIGHT - 1) / (32 * IN_FLIGHT) * IN_FLIGHT)

typedef struct key_rows {
    const void *data;
    i64 count, stride;
    u32 length;
    u32 descending;
} key_rows;

/* Dense rows of `keep` elements. Either pointer may be NULL. */
typedef struct sorted_rows {
    void *values, *order;
    u32 keep;
    u32 order_bytes; /* 4 or 8 */
} sorted_rows;

/* A sort of every row. If there are labels, which are dense, an element's entry in `order` is its
 * label and not its position. */
typedef struct row_sort {
    key_rows in;
    const u32 *labels;
    sorted_rows out;
} row_sort;

/* A block sorts `rows_per_block` rows, each with a team of threads; or, of rows too long for that,
 * one of `pieces` pieces. */
typedef struct tile_params {
    row_sort sort;
    u32 team, rows_per_block, pieces;
    u32 length_reciprocal, keep_reciprocal; /* 0 if a block has one row */
} tile_params;

/* Merges pairs of sorted runs, whose length is a multiple of MERGE_TILE. */
typedef struct merge_params {
    row_sort sort;
    i64 run;
    u32 tiles_per_row;
} merge_params;

/* How many elements in one warp's piece of a long row have the top key: NaN, or true. */
typedef struct top_tally {
    u32 all, negative;
} top_tally;

/* CUB runs after the first. Only floats need the second. */
typedef enum radix_step { RADIX_PREPARE, RADIX_STASH, RADIX_FINISH } radix_step;

/* The sort has one row. */
typedef struct radix_params {
    row_sort sort;
    u32 step;
    u32 piece;     /* elements to a warp */
    u8 *bool_keys; /* CUB's input, for booleans */
    const void *sorted_keys;
    const u32 *sorted_positions;
    void *stash;
    top_tally *tallies; /* one for each warp */
    u32 *has_nans;
} radix_params;

/* `best` has a dense row for each row of `in`, with the first in order of every group. */
typedef struct group_params {
    key_rows in;
    u32 groups, blocks_per_row;
    void *best;
} group_params;

/* What one warp's piece of a row holds, compared with the key that was selected. */
typedef struct select_tally {
    u32 before, equal;
    u64 next; /* the least key after it */
} select_tally;

typedef struct bracket_rows_out {
    double q;
    void *low, *high;
    i64 *numbers;
} bracket_rows_out;

/* Finds a bracket if one is asked for, and else the first `out.keep` of each row, which it leaves
 * in their input order. With `groups`, only those groups of the row take part: `out.keep` of them,
 * in ascending order. */
typedef struct select_params {
    key_rows in;
    const u32 *groups;
    sorted_rows out;
    bracket_rows_out bracket;
    u32 piece; /* elements to a warp */

    /* A row that has several blocks takes a launch for each step, and keeps its state here. */
    u32 blocks_per_row;
    i32 step;
    u32 *histograms;
    select_tally *tallies;
} select_params;

/* The steps of a selection: this, a histogram for each byte of the key, a tally, and the result. */
enum { SELECT_CLEAR = -1, SELECT_LAST_STEPS = 2 };

typedef struct sorted_bracket_params {
    key_rows in; /* sorted already */
    bracket_rows_out bracket;
} sorted_bracket_params;

typedef struct search_params {
    const void *table, *values;
    i64 *out;
    i64 table_length, value_count;
    u32 right;
} search_params;

enum { ROW_MAX_OPERANDS = 16, ROW_MAX_CAPTURES = 16 };

/* The operands that an expression reads, called its fields, and the captures that it reads. Its
 * constants follow the kernel's other parameters. */
typedef struct row_inputs {
    const void *fields[ROW_MAX_OPERANDS];
    i64 strides[ROW_MAX_OPERANDS];
    const void *captures[ROW_MAX_CAPTURES];
} row_inputs;

/* The tile gives the shape and the direction, and no addresses. */
typedef struct keyed_params {
    tile_params tile;
    row_inputs inputs;
    const void *operands[ROW_MAX_OPERANDS];
    void *sorted[ROW_MAX_OPERANDS];
    u32 element_bytes[ROW_MAX_OPERANDS];
    u32 operand_count;
} keyed_params;

/* A step compares slots that differ in one bit. Merge number `level` is the steps on bits level - 1
 * down to 0; a launch begins at the step on bit `top` of that merge. */
typedef struct network_params {
    row_inputs inputs;
    u32 *order;
    i64 count;
    u32 length;
    u32 blocks_per_row;
    i32 level, top;
    i32 span_bits; /* a row, or a tile of a longer one, takes 2^span_bits slots */
} network_params;
