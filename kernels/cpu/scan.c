/* scan: each line is folded strictly in order, as NumPy does it, and tasks share out the lines.
 * Long lines advance in rounds, so that no task is long. */
#include <assert.h>
#include <string.h>

#include "cpu/fold_tiles.h"

#define MOST_LINES 1024
#define TASK_TERMS (1 << 17)
#define ROUND_TERMS (1 << 21) /* of a band */

typedef struct scan_job {
    tiling tiling;
    span round;
    int64_t bands_per_task;
    char *carried; /* each line's total so far, if there are several rounds */
} scan_job;

/* `last` holds each line's total before the tile, unless that starts its line, and then after. */
static void scan_tile(const tiling *t, int worker, tile part, char *last, char *buffer) {
    const size_t size = t->term_size, row_bytes = (size_t)part.lines.count * size;
    const bool starts = part.places.first == 0;
    const char *terms = tile_load(t, worker, part), *before = last;
    char *totals = tile_target(t, part, buffer);
    assert(totals && last);
    if (t->across) {
        for (int64_t at = 0; at < part.places.count; at++, terms += row_bytes) {
            char *row = totals + (size_t)at * row_bytes;
            if (starts && at == 0)
                memcpy(row, terms, row_bytes);
            else
                t->loops->join(row, before, terms, part.lines.count);
            before = row;
        }
        memmove(last, before, row_bytes);
    } else {
        t->loops->scan(totals, terms, starts ? NULL : last, part.lines.count, part.places.count);
        for (int64_t line = 0; line < part.lines.count; line++)
            memcpy(last + (size_t)line * size,
                   totals + (size_t)((line + 1) * part.places.count - 1) * size, size);
    }
    tile_store(t, worker, part, totals);
}

static void scan_task(void *context, int64_t index, int worker) {
    const scan_job *job = context;
    const tiling *t = &job->tiling;
    char *buffer = tiling_own_bytes(t, worker);
    const int64_t end = job->round.first + job->round.count;
    const int64_t last_band = min64((index + 1) * job->bands_per_task, t->band_count);
    for (int64_t band = index * job->bands_per_task; band < last_band; band++) {
        const span lines = tiling_band(t, band);
        char *last = job->carried
                         ? job->carried + (size_t)lines.first * t->term_size
                         : buffer + (size_t)(t->tile_lines * t->tile_places) * t->term_size;
        for (int64_t at = job->round.first; at < end; at += t->tile_places)
            scan_tile(t, worker, (tile){lines, {at, min64(t->tile_places, end - at)}}, last,
                      buffer);
    }
}

ad_status cpu_scan(stream *s, const fold_plan *plan, ad_error *err) {
    scan_job job = {tiling_of(plan, MOST_LINES)};
    tiling *t = &job.tiling;
    const int64_t round_places = min64(t->line_length, ROUND_TERMS / t->tile_lines);
    if (round_places < t->line_length) {
        void *memory;
        TRY(s->owner.scratch(s->owner.context, (size_t)t->line_count * t->term_size, &memory, err));
        job.carried = memory;
    }
    job.bands_per_task = divide_up(TASK_TERMS, round_places * t->tile_lines);
    const size_t own_bytes = (size_t)(t->tile_lines * (t->tile_places + 1)) * t->term_size;
    for (int64_t first = 0; first < t->line_length; first += round_places) {
        job.round = (span){first, min64(round_places, t->line_length - first)};
        TRY(tiling_run(t, s, own_bytes, divide_up(t->band_count, job.bands_per_task), scan_task,
                       &job, err));
    }
    return AD_OK;
}
