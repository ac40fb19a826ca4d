/* Which path an ordering primitive takes, and at what sizes. Pure functions of shapes and limits;
 * docs/sorting.md has the thresholds as a table. */
#pragma once

#include "cuda/device/order_params.h"
#include "kernel.h"

typedef enum sort_path { SORT_IN_TILES, SORT_BY_MERGING, SORT_BY_RADIX } sort_path;

sort_path sort_path_for(const key_rows *rows, size_t key_bytes, const device_limits *limits);

/* The launch of sort_tile.cu that sorts whole rows or, if they are too long, the runs to merge. */
typedef struct tile_launch {
    int items;
    launch_shape shape;
    tile_params params;
} tile_launch;

tile_launch tile_launch_for(const row_sort *sort, size_t key_bytes, const device_limits *limits);

/* Whether sort_keyed.cu can take these rows, and is worth compiling for a key of this size. */
bool keyed_sort_pays(const key_rows *rows, size_t key_bytes, int instructions,
                     const device_limits *limits);

/* A launch in which each warp takes `piece` elements of a row. */
typedef struct piece_launch {
    launch_shape shape;
    uint32_t piece, blocks_per_row;
} piece_launch;

piece_launch radix_launch_for(uint32_t length, const device_limits *limits);
piece_launch select_launch_for(int64_t count, uint32_t length, const device_limits *limits);

typedef enum select_path { SELECT_BY_TOURNAMENT, SELECT_BY_SORTING, SELECT_BY_RADIX } select_path;

select_path select_path_for(uint32_t length, uint32_t keep);
bool select_narrows_to_groups(uint32_t length, uint32_t keep);
bool bracket_sorts(uint32_t length);

/* A thread of a network holds 2^item_bits records at a time, and a block 2^tile_bits. */
typedef struct network_shape {
    int item_bits, tile_bits;
} network_shape;

/* A record is a position and the fields that the comparator reads. */
network_shape network_shape_for(size_t record_bytes, int instructions, const device_limits *limits);

int64_t ceil_div(int64_t a, int64_t b);
int ceil_log2(int64_t x);
