/* sweep: a task scores a tile of rows at a time, which stays in the cache while each query takes
 * from it what beats its best so far. So a search needs no array of scores. */
#include "cpu/sweep.h"

#include <pthread.h>
#include <string.h>

#include "common/scalar.h"
#include "cpu/loops.h"

#define TASK_ELEMENTS (1 << 17)
#define TAKEN UINT32_MAX /* a key that no score has */

/* Ranks order scores totally, the best lowest, so the order of tiles does not matter. */
typedef struct candidate {
    uint64_t rank; /* the score's key, then its row */
    float score;
} candidate;

/* A query's scratch. */
typedef struct search_state {
    _Atomic uint64_t bar; /* the rank of the last of `best` */
    candidate best[SWEEP_MAX_KEEP];
    _Alignas(CACHE_LINE) float query[];
} search_state;

typedef struct sweep_job {
    const sweep_plan *plan;
    tile_scorer *score;
    const float *queries[SWEEP_MAX_QUERIES];
    int64_t task_rows, task_count, task_stride;
    pthread_mutex_t lock; /* guards every query's `best` */
} sweep_job;

size_t cpu_sweep_scratch(const sweep_table *table, const sweep_query *query) {
    (void)query;
    return sizeof(search_state) + (size_t)table->depth * sizeof(float);
}

static void begin_query(const sweep_table *table, const sweep_query *q) {
    search_state *state = q->scratch;
    atomic_init(&state->bar, UINT64_MAX);
    memset(state->best, 0xff, sizeof state->best);
    for (int64_t d = 0; d < table->depth; d++) {
        const int64_t at = d * q->stride;
        state->query[d] = table->score_dtype == AD_FLOAT32 ? ((const f32 *)q->data)[at]
                          : table->score_dtype == AD_FLOAT16
                              ? widen_f16(((const f16 *)q->data)[at])
                              : widen_bf16(((const bf16 *)q->data)[at]);
    }
}

static void end_query(ad_dtype dtype, const sweep_query *q) {
    const search_state *state = q->scratch;
    for (int i = 0; i < q->keep; i++) {
        char *value = (char *)q->values + i * q->kept_stride * (int64_t)ad_dtype_size(dtype);
        cast_loop(dtype, AD_FLOAT32)(value, &state->best[i].score, NULL, NULL, 1);
        q->order[i * q->kept_stride] = (uint32_t)state->best[i].rank;
    }
}

/* Which NaN a sum gives depends on the order of an instruction's operands. */
VECTORISED static void unify_nans(float *scores) {
    for (int i = 0; i < TILE_ROWS; i++)
        scores[i] = scores[i] != scores[i] ? NAN : scores[i];
}

/* Returns the least. */
VECTORISED static uint32_t make_keys(const float *scores, int count, bool descending,
                                     uint32_t *keys) {
    const uint32_t flip = descending ? UINT32_MAX : 0;
    uint32_t least = TAKEN;
    for (int i = 0; i < count; i++) {
        const uint32_t key = sort_key_f32(scores[i]) ^ flip;
        keys[i] = key < TAKEN ? key : TAKEN - 1;
        least = keys[i] < least ? keys[i] : least;
    }
    return least;
}

/* Takes the first key that equals *least, and sets that to the least of the others. */
VECTORISED static int take_least(uint32_t *keys, int count, uint32_t *least) {
    const uint32_t wanted = *least;
    int first = count;
    for (int i = 0; i < count; i++) {
        const int found = keys[i] == wanted ? i : count;
        first = found < first ? found : first;
    }
    keys[first] = TAKEN;
    uint32_t next = TAKEN;
    for (int i = 0; i < count; i++)
        next = keys[i] < next ? keys[i] : next;
    *least = next;
    return first;
}

/* Both lists are in order. A leg that runs again offers the same rows again. */
static void merge_best(search_state *state, int keep, const candidate *offers, int count) {
    candidate merged[SWEEP_MAX_KEEP];
    const candidate *old = state->best, *end = offers + count;
    for (int i = 0; i < keep; i++) {
        offers += offers < end && offers->rank == old->rank;
        merged[i] = offers < end && offers->rank < old->rank ? *offers++ : *old++;
    }
    memcpy(state->best, merged, (size_t)keep * sizeof *merged);
    atomic_store_explicit(&state->bar, state->best[keep - 1].rank, memory_order_relaxed);
}

/* Whatever the scores are, this reads them at most twice for each one that is kept. */
static void offer_scores(sweep_job *job, const sweep_query *q, const float *scores, int64_t row,
                         int count) {
    search_state *state = q->scratch;
    const uint64_t bar = atomic_load_explicit(&state->bar, memory_order_relaxed);
    _Alignas(CACHE_LINE) uint32_t keys[TILE_ROWS];
    candidate offers[SWEEP_MAX_KEEP];
    int offered = 0;
    uint32_t least = make_keys(scores, count, q->descending, keys);
    while (offered < q->keep && least != TAKEN && ((uint64_t)least << 32) + row < bar) {
        const uint64_t key = least;
        const int at = take_least(keys, count, &least);
        offers[offered++] = (candidate){(key << 32) + row + at, scores[at]};
    }
    if (offered == 0) return;
    pthread_mutex_lock(&job->lock);
    merge_best(state, q->keep, offers, offered);
    pthread_mutex_unlock(&job->lock);
}

static void store_scores(const sweep_query *q, const void *scores, size_t size, int64_t row,
                         int count) {
    char *to = (char *)q->scores + row * q->score_stride * (int64_t)size;
    if (q->score_stride == 1) {
        memcpy(to, scores, (size_t)count * size);
        return;
    }
    for (int i = 0; i < count; i++) {
        if (size == sizeof(f32))
            ((f32 *)to)[i * q->score_stride] = ((const f32 *)scores)[i];
        else
            ((u16 *)to)[i * q->score_stride] = ((const u16 *)scores)[i];
    }
}

/* Scores compete as they would be stored, since rounding makes ties. */
static void deliver(sweep_job *job, const sweep_query *q, float *scores, int64_t row, int count) {
    const ad_dtype dtype = job->plan->table.score_dtype;
    _Alignas(CACHE_LINE) u16 narrow[TILE_ROWS];
    const void *stored = scores;
    if (dtype != AD_FLOAT32) {
        cast_loop(dtype, AD_FLOAT32)(narrow, scores, NULL, NULL, count);
        if (q->keep) cast_loop(AD_FLOAT32, dtype)(scores, narrow, NULL, NULL, count);
        stored = narrow;
    }
    if (q->scores) store_scores(q, stored, ad_dtype_size(dtype), row, count);
    if (q->keep) offer_scores(job, q, scores, row, count);
}

static void sweep_task(void *context, int64_t index, int worker) {
    (void)worker;
    sweep_job *job = context;
    const sweep_plan *plan = job->plan;
    const int64_t first =
        plan->first_row + index * job->task_stride % job->task_count * job->task_rows;
    const int64_t end = min64(first + job->task_rows, plan->end_row);
    score_tile tile;
    for (int64_t row = first; row < end; row += TILE_ROWS) {
        /* The table's last tile is a whole one too, and overlaps the one before. */
        const int count = (int)min64(TILE_ROWS, end - row), overlap = TILE_ROWS - count;
        job->score(&plan->table, row - overlap, job->queries, plan->query_count, &tile);
        for (int q = 0; q < plan->query_count; q++) {
            unify_nans(tile.of[q]);
            deliver(job, &plan->queries[q], tile.of[q] + overlap, row, count);
        }
    }
}

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : a;
}

/* Taken in order, every tile of a sorted table would beat the bar. Steps of the golden ratio reach
 * its best parts early, whichever end they are at. */
static int64_t scattering_stride(int64_t count) {
    int64_t stride = count * 618 / 1000 + 1;
    while (common_divisor(count, stride) > 1)
        stride++;
    return stride;
}

ad_status cpu_sweep(stream *s, const sweep_plan *plan, ad_error *err) {
    tile_scorer *scorers[MAX_TILE_SCORERS];
    tile_scorers(scorers);
    sweep_job job = {.plan = plan,
                     .score = scorers[0],
                     .task_rows = round_up(TASK_ELEMENTS / plan->table.depth, TILE_ROWS),
                     .lock = PTHREAD_MUTEX_INITIALIZER};
    for (int i = 0; i < plan->query_count; i++) {
        const sweep_query *q = &plan->queries[i];
        if (q->begins) begin_query(&plan->table, q);
        job.queries[i] = ((const search_state *)q->scratch)->query;
    }
    job.task_count = divide_up(plan->end_row - plan->first_row, job.task_rows);
    job.task_stride = scattering_stride(job.task_count);
    TRY(cpu_run(s, job.task_count, sweep_task, &job, err));
    for (int i = 0; i < plan->query_count; i++)
        if (plan->queries[i].ends) end_query(plan->table.score_dtype, &plan->queries[i]);
    return AD_OK;
}
