#pragma once

#include "common/scalar.h"

#define SWEEP_SEATS 16
#define SWEEP_TILE 32 /* rows, one for each lane */
#define SWEEP_SELECT_THREADS 1024

/* At most: as many as leave each thread the registers for its sums and two steps' loads. */
#define SWEEP_THREADS(queries) ((queries) > 8 ? 256 : 384)

/* How many elements of each row a warp takes at a step. */
#define SWEEP_STEP(rows_are_contiguous, element_bytes) \
    ((rows_are_contiguous) ? 128 / (element_bytes) : 32)

/* A query and its results. Strides are in elements. */
typedef struct sweep_seat {
    const void *query;
    void *scores;
    u32 *tile_keys; /* the best key of each tile, if some are kept */
    void *values;
    i64 *order;
    i64 query_stride, score_stride, kept_stride;
    u32 keep;
    u32 flip; /* all ones for a descending order */
} sweep_seat;

typedef struct sweep_params {
    const void *table;
    i64 pitch; /* whichever of the table's strides is not 1 */
    u32 rows, depth;
    u32 first_tile, end_tile;
    u32 count;
    sweep_seat seats[SWEEP_SEATS];
} sweep_params;
