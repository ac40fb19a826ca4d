/* A permuted copy, cut into equal tiles. A tile is a box over any number of axes, so a narrow axis
 * is taken whole along with the next. Global memory is counted in packs, of one or more elements
 * that are neighbours there; shared memory is counted in elements. */
#pragma once

#include "divisor.h"

#define TRANSPOSE_THREADS 256
#define TRANSPOSE_MAX_RANK 16

/* Packs a thread, and blocks a multiprocessor. Small packs need more to keep memory busy, and their
 * offsets take more registers. */
#define TRANSPOSE_ITEMS(pack_bytes) ((pack_bytes) >= 8 ? 4 : 8)
#define TRANSPOSE_RESIDENT(pack_bytes) ((pack_bytes) >= 8 ? 4 : 3)

typedef struct tile_axis {
    divisor length;
    i32 global_stride;
    u32 shared_stride;
} tile_axis;

/* A tile's packs in the order of the source, or of the target. */
typedef struct tile_walk {
    u32 rank;
    u32 shared_step; /* from one element of a pack to the next */
    tile_axis axis[TRANSPOSE_MAX_RANK];
} tile_walk;

/* The last tile along an axis starts early enough to be whole, so no tile needs a bounds check. It
 * writes some of its neighbour's elements again, with the same values. */
typedef struct grid_axis {
    divisor tiles;
    u32 extent, last_start;           /* in elements */
    i64 source_stride, target_stride; /* in bytes */
} grid_axis;

typedef struct transpose_params {
    const char *source;
    char *target;
    u32 tiles, packs_in_tile;

    /* After every `group` elements of shared memory come `padding` unused ones, so that the threads
     * which walk across the tile meet different banks. No pack spans two groups. */
    divisor group;
    u32 padding;

    u32 grid_rank;
    tile_walk read, write;
    grid_axis grid[TRANSPOSE_MAX_RANK];
} transpose_params;
