/* The parameters of map.cu are a map_header, a map_access for the output, one for each input (at
 * least one),
 * and the constants. Axes run from the innermost outwards. */
#pragma once

#include "divisor.h"

#define MAP_THREADS 256
#define MAP_MAX_RANK 16

/* An item is one element or, if `packs`, LANES neighbours along the innermost axis. */
typedef struct __attribute__((aligned(16))) map_header {
    u32 items;
    u32 rank;
    u32 packs;
    divisor length[MAP_MAX_RANK]; /* in items */
} map_header;

/* A counter's value stands where another operand's address does, so it counts in ones. */
typedef struct __attribute__((aligned(16))) map_access {
    u64 address;
    i64 stride[MAP_MAX_RANK]; /* bytes from one item to the next */
    i64 step;                 /* bytes from one element of a pack to the next */
    u32 whole_packs;          /* its packs are contiguous and aligned */
} map_access;
