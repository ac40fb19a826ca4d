/* reduce: each line is cut into leaves, whose totals are joined in a balanced binary tree. Long
 * lines are shared among tasks in sections of a power of two of leaves, which are whole subtrees,
 * so the way that work is divided changes no bits. */
#include <string.h>

#include "common/fold_plan.h"
#include "cpu/fold_tiles.h"

#define MOST_LINES 4096
#define TASK_TERMS (1 << 18)   /* enough work to be worth waking a thread */
#define MIN_SECTION_PLACES 256 /* keeps the sections' totals small beside the terms */

typedef struct reduce_job {
    tiling tiling;
    bool positions;
    int64_t section_places, section_count, sections_per_task;
    size_t positions_offset, totals_bytes; /* the layout of a band's totals: values, positions */
    char *sections; /* the totals of each, by band and then section, if lines have several */
} reduce_job;

/* The totals of the subtrees that still lack a sibling, earliest first. */
typedef struct tree {
    const reduce_job *job;
    char *stack;
    int64_t lines, leaves;
    int depth;
} tree;

static tree tree_for(const reduce_job *job, int worker, span lines) {
    return (tree){job, tiling_own_bytes(&job->tiling, worker), lines.count};
}

static char *totals_at(const tree *t, int level) {
    return t->stack + (size_t)level * t->job->totals_bytes;
}

static int64_t *positions_of(const reduce_job *job, char *totals) {
    return (int64_t *)(totals + job->positions_offset);
}

static void join_top(tree *t) {
    const reduce_job *job = t->job;
    char *later = totals_at(t, --t->depth), *earlier = totals_at(t, t->depth - 1);
    if (job->positions)
        job->tiling.loops->challenge(earlier, positions_of(job, earlier), later,
                                     positions_of(job, later), 0, t->lines);
    else
        job->tiling.loops->join(earlier, earlier, later, t->lines);
}

/* Takes in the leaf that was written to totals_at(t, t->depth). */
static void push(tree *t) {
    t->depth++;
    for (int64_t carried = t->leaves++; carried & 1; carried >>= 1)
        join_top(t);
}

static char *root_of(tree *t) {
    while (t->depth > 1)
        join_top(t);
    return t->stack;
}

/* Whether the line has no earlier extreme that is at least as good as this one. */
static bool may_win(const tree *t, int64_t line, const char *value) {
    const tiling *tiles = &t->job->tiling;
    for (int level = 0; level < t->depth; level++) {
        _Alignas(16) char best[16];
        int64_t wins = 0;
        memcpy(best, totals_at(t, level) + (size_t)line * tiles->term_size, tiles->term_size);
        tiles->loops->challenge(best, &wins, value, NULL, 1, 1);
        if (!wins) return false;
    }
    return true;
}

static void fold_along(tree *t, const char *terms, span places) {
    const reduce_job *job = t->job;
    const size_t size = job->tiling.term_size;
    char *leaf = totals_at(t, t->depth);
    job->tiling.loops->rows(leaf, terms, t->lines, places.count);
    for (int64_t line = 0; job->positions && line < t->lines; line++) {
        const char *row = terms + (size_t)(line * places.count) * size;
        const char *best = leaf + (size_t)line * size;
        positions_of(job, leaf)[line] =
            places.first +
            (may_win(t, line, best) ? job->tiling.loops->find(row, best, places.count) : 0);
    }
    push(t);
}

/* A leaf may go on from one tile into the next. `end` is where the section stops. */
static void fold_across(tree *t, const char *terms, span places, int64_t end) {
    const reduce_job *job = t->job;
    const size_t row_bytes = (size_t)t->lines * job->tiling.term_size;
    const bool short_leaves = job->tiling.loops->leaf; /* extremes gain nothing by them */
    const int64_t leaf_mask = (short_leaves ? LEAF_PLACES : MIN_SECTION_PLACES) - 1;
    const int64_t stop = places.first + places.count;
    for (int64_t at = places.first; at < stop; at++, terms += row_bytes) {
        char *leaf = totals_at(t, t->depth);
        const bool starts = (at & leaf_mask) == 0 && !job->positions;
        const bool whole = starts && short_leaves && at + LEAF_PLACES <= stop;
        if (row_bytes < READ_AHEAD_BYTES) read_ahead(terms, row_bytes * (whole ? LEAF_PLACES : 1));
        if (whole) {
            job->tiling.loops->leaf(leaf, terms, t->lines, t->lines);
            terms += (LEAF_PLACES - 1) * row_bytes;
            at += LEAF_PLACES - 1;
        } else if (starts && at + 1 < stop) {
            job->tiling.loops->join(leaf, terms, terms + row_bytes, t->lines);
            terms += row_bytes;
            at++;
        } else if ((at & leaf_mask) == 0) {
            memcpy(leaf, terms, row_bytes);
            for (int64_t line = 0, lines = job->positions ? t->lines : 0; line < lines; line++)
                positions_of(job, leaf)[line] = at;
        } else if (job->positions) {
            job->tiling.loops->challenge(leaf, positions_of(job, leaf), terms, NULL, at, t->lines);
        } else {
            job->tiling.loops->join(leaf, leaf, terms, t->lines);
        }
        if ((at & leaf_mask) == leaf_mask || at + 1 == end) push(t);
    }
}

/* A whole leaf of wide rows would not fit a tile, but can be read where it lies. */
static bool fold_leaf_in_place(tree *t, span lines, int64_t at, int64_t end) {
    const tiling *tiles = &t->job->tiling;
    if (!tiles->across || !tiles->loops->leaf || tiles->tile_places >= LEAF_PLACES) return false;
    if (at + LEAF_PLACES > end) return false;
    int64_t pitch;
    const char *terms = tile_in_rows(tiles, (tile){lines, {at, LEAF_PLACES}}, &pitch);
    if (!terms) return false;
    tiles->loops->leaf(totals_at(t, t->depth), terms, pitch, lines.count);
    push(t);
    return true;
}

static void store(const reduce_job *job, int worker, span lines, char *totals) {
    tile_store(&job->tiling, worker, (tile){lines, {0, 1}},
               job->positions ? (char *)positions_of(job, totals) : totals);
}

static void reduce_section(const reduce_job *job, int worker, int64_t number) {
    const tiling *tiles = &job->tiling;
    const span lines = tiling_band(tiles, number / job->section_count);
    const int64_t first = number % job->section_count * job->section_places;
    const int64_t end = min64(first + job->section_places, tiles->line_length);
    tree t = tree_for(job, worker, lines);
    int64_t at = first;
    while (fold_leaf_in_place(&t, lines, at, end))
        at += LEAF_PLACES;
    for (; at < end; at += tiles->tile_places) {
        const span places = {at, min64(tiles->tile_places, end - at)};
        const char *terms = tile_load(tiles, worker, (tile){lines, places});
        if (tiles->across)
            fold_across(&t, terms, places, end);
        else
            fold_along(&t, terms, places);
    }
    if (job->sections)
        memcpy(job->sections + (size_t)number * job->totals_bytes, root_of(&t), job->totals_bytes);
    else
        store(job, worker, lines, root_of(&t));
}

static void section_task(void *context, int64_t index, int worker) {
    const reduce_job *job = context;
    const int64_t end =
        min64((index + 1) * job->sections_per_task, job->tiling.band_count * job->section_count);
    for (int64_t number = index * job->sections_per_task; number < end; number++)
        reduce_section(job, worker, number);
}

static void band_task(void *context, int64_t band, int worker) {
    const reduce_job *job = context;
    const span lines = tiling_band(&job->tiling, band);
    const char *totals = job->sections + (size_t)(band * job->section_count) * job->totals_bytes;
    tree t = tree_for(job, worker, lines);
    for (int64_t i = 0; i < job->section_count; i++, totals += job->totals_bytes) {
        memcpy(totals_at(&t, t.depth), totals, job->totals_bytes);
        push(&t);
    }
    store(job, worker, lines, root_of(&t));
}

static size_t stack_bytes(const reduce_job *job, int64_t leaves) {
    return job->totals_bytes * (size_t)(65 - __builtin_clzll((uint64_t)leaves));
}

ad_status cpu_reduce(stream *s, const fold_plan *plan, ad_error *err) {
    reduce_job job = {tiling_of(plan, MOST_LINES), fold_gives_position(plan->op)};
    tiling *tiles = &job.tiling;
    job.positions_offset =
        (size_t)round_up(tiles->tile_lines * (int64_t)tiles->term_size, CACHE_LINE);
    job.totals_bytes = job.positions_offset;
    if (job.positions) job.totals_bytes += (size_t)round_up(tiles->tile_lines * 8, CACHE_LINE);

    const int64_t task_terms = TASK_TERMS / divide_up(plan->terms.expr->count, 4);
    job.section_places = tiles->across ? MIN_SECTION_PLACES : tiles->tile_places;
    while (job.section_places * tiles->tile_lines < task_terms)
        job.section_places *= 2;
    job.section_places = min64(job.section_places, tiles->line_length);
    job.section_count = divide_up(tiles->line_length, job.section_places);
    job.sections_per_task = divide_up(task_terms, job.section_places * tiles->tile_lines);

    const int64_t sections = tiles->band_count * job.section_count;
    if (job.section_count > 1) {
        void *memory;
        TRY(s->owner.scratch(s->owner.context, (size_t)sections * job.totals_bytes, &memory, err));
        job.sections = memory;
    }
    const int64_t leaves = divide_up(job.section_places, LEAF_PLACES);
    TRY(tiling_run(tiles, s, stack_bytes(&job, leaves), divide_up(sections, job.sections_per_task),
                   section_task, &job, err));
    if (!job.sections) return AD_OK;
    return tiling_run(tiles, s, stack_bytes(&job, job.section_count), tiles->band_count, band_task,
                      &job, err);
}
