/* Reduce and scan see their terms as a matrix with one line for each result or running total, and
 * work through it in tiles that stay in cache. This brings a tile's terms in and its results out.
 */
#pragma once

#include "cpu/cpu.h"
#include "cpu/evaluate.h"
#include "cpu/fold_loops.h"

typedef struct span {
    int64_t first, count;
} span;

typedef struct tile {
    span lines, places; /* places along each line */
} tile;

typedef struct tiling {
    const fold_plan *plan;
    const fold_loops *loops;
    size_t term_size;
    int64_t line_count, line_length;
    int64_t tile_lines, tile_places;
    int64_t band_count; /* of tile_lines lines each */

    /* A tile is stored [place][line], so that vectors run across lines, and not [line][place]. */
    bool across;

    evaluator *term, *finish; /* NULL for an expression that only passes an input on */
    char *memory;             /* for each worker: buffers, then the caller's own bytes */
    size_t buffer_bytes, worker_bytes;
} tiling;

/* Chooses the tiles. The direction and, unless `across`, tile_places follow from the line length,
 * plan->neighbours, the op and the terms' dtype alone. */
tiling tiling_of(const fold_plan *plan, int64_t most_lines);

/* Runs tasks that may call the functions below, with `own_bytes` for each worker to use. */
ad_status tiling_run(tiling *t, stream *s, size_t own_bytes, int64_t task_count, pool_task *task,
                     void *context, ad_error *err);
char *tiling_own_bytes(const tiling *t, int worker);

span tiling_band(const tiling *t, int64_t band);

/* The tile's terms, valid until that worker's next call. */
const char *tile_load(const tiling *t, int worker, tile part);

/* The terms of a tile that is `across`, if they are an input's own elements and each place's lie in
 * a row, *pitch elements after the last; else NULL. The tile may have any number of places. */
const char *tile_in_rows(const tiling *t, tile part, int64_t *pitch);

/* Where totals may be written so that tile_store() has nothing to do; else `buffer`. */
char *tile_target(const tiling *t, tile part, char *buffer);
void tile_store(const tiling *t, int worker, tile part, const void *totals);
