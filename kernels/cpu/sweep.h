/* The dot products of a sweep, written once in sweep_template.h and built for each vector width. */
#pragma once

#include "cpu/cpu.h"

#define TILE_ROWS SWEEP_ROW_MULTIPLE

typedef struct score_tile {
    _Alignas(CACHE_LINE) float of[SWEEP_MAX_QUERIES][TILE_ROWS];
} score_tile;

/* Scores TILE_ROWS rows, from `first` on, against dense queries. */
typedef void tile_scorer(const sweep_table *table, int64_t first, const float *const *queries,
                         int count, score_tile *out);

#define MAX_TILE_SCORERS 3

/* Lists those that this CPU can run, the fastest first, and returns how many there are. */
int tile_scorers(tile_scorer **out);
