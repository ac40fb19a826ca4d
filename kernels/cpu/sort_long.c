/* A long row is split by the leading bits of its keys into buckets that fit the cache, and each
 * bucket is then sorted as a span. Every chunk is split within itself, so the scatter stays in the
 * cache too, and memory sees only runs. */
#include "cpu/sort_long.h"

#include <string.h>

#include "cpu/avx512.h"
#include "cpu/gather.h"

/* Aimed for: a bitonic sort does best within L1, and two 11-bit passes on more, within L2. */
#define BUCKET_LENGTH (has_avx512() ? 8192 : 24576)
#define MAX_BUCKETS 4095
#define SAMPLE_RUN 256

/* Buckets hold at most this many elements, unless one cell has more. Two neighbours hold more than
 * that together, which bounds their number. */
static int64_t bucket_limit(int64_t count) {
    return max64(BUCKET_LENGTH, divide_up(count, MAX_BUCKETS / 2));
}

static int64_t most_buckets(int64_t count) {
    return min64(2 * divide_up(count, BUCKET_LENGTH) + 1, MAX_BUCKETS);
}

static ad_status take_scratch(const sorter *s, int64_t bytes, void **out, ad_error *err) {
    const stream_owner *owner = &s->stream->owner;
    return owner->scratch(owner->context, (size_t)bytes, out, err);
}

ad_status take_span(const sorter *s, int64_t count, span *out, ad_error *err) {
    void *values = NULL, *positions = NULL;
    TRY(take_scratch(s, count * s->codec->element_bytes, &values, err));
    if (s->plan->order) TRY(take_scratch(s, count * (int64_t)sizeof(uint32_t), &positions, err));
    *out = (span){values, positions};
    return AD_OK;
}

ad_status long_sorter_open(long_sorter *l, const sorter *s, int64_t count, ad_error *err) {
    const size_t counts = (size_t)s->workers << CELL_BITS;
    *l = (long_sorter){.sorter = s,
                       .memory_bytes = counts * sizeof(uint32_t) + (sizeof(uint16_t) << CELL_BITS)};
    void *memory = NULL;
    TRY(cpu_alloc(s->stream, l->memory_bytes, &memory, err));
    l->counts = memory;
    l->bucket_of = (uint16_t *)(l->counts + counts);
    if (count > 0 && !s->plan->keys_are_spare) TRY(take_span(s, count, &l->whole, err));
    if (count <= SPAN_LENGTH) return AD_OK;

    TRY(take_span(s, count, &l->chunked, err));
    const int64_t pieces = divide_up(count, SPAN_LENGTH) * (most_buckets(count) + 1);
    TRY(take_scratch(s, pieces * (int64_t)sizeof(uint32_t), &memory, err));
    l->pieces = memory;
    return AD_OK;
}

void long_sorter_close(long_sorter *l) {
    cpu_release(l->sorter->stream, l->counts, l->memory_bytes);
}

/* ---- Passes over the keys ------------------------------------------------------------------- */

typedef struct chunk_run {
    const sorter *sorter;
    span from;
    int64_t count;
    int sampling;
    chunk_task *task;
    void *context;
} chunk_run;

static void run_chunk(void *context, int64_t index, int worker) {
    const chunk_run *run = context;
    const sorter *s = run->sorter;
    const workspace w = workspace_of(s, worker);
    const int64_t first = index * SPAN_LENGTH, count = min64(SPAN_LENGTH, run->count - first);
    span_set read = {span_from(s, run->from, first), .rows = 1, .length = count};
    if (run->sampling > 1) {
        read.length = SAMPLE_RUN;
        read.stride = SAMPLE_RUN * run->sampling;
        read.rows = count / read.stride;
    }
    encode_spans(s, &w, &read);
    run->task(s, run->context, &(chunk){index, first, read.rows * read.length, worker, &w});
}

static ad_status run_chunks(chunk_run run, ad_error *err) {
    return cpu_run(run.sorter->stream, divide_up(run.count, SPAN_LENGTH), run_chunk, &run, err);
}

ad_status for_each_chunk(const sorter *s, span from, int64_t count, chunk_task *task, void *context,
                         ad_error *err) {
    return run_chunks((chunk_run){s, from, count, 1, task, context}, err);
}

typedef struct cell_counting {
    const key_cells *cells;
    uint32_t *counts;
} cell_counting;

static void count_chunk(const sorter *s, void *context, const chunk *c) {
    const cell_counting *counting = context;
    s->codec->words->count_cells(c->w->keys, c->count, counting->cells,
                                 counting->counts + c->worker * cell_count(counting->cells));
}

ad_status count_cells(const long_sorter *l, span from, int64_t count, const key_cells *cells,
                      int sampling, ad_error *err) {
    const int64_t total = cell_count(cells);
    const int workers = cpu_width(l->sorter->stream, divide_up(count, SPAN_LENGTH));
    uint32_t *counts = l->counts;
    memset(counts, 0, (size_t)(workers * total) * sizeof *counts);
    cell_counting counting = {cells, counts};
    TRY(run_chunks((chunk_run){l->sorter, from, count, sampling, count_chunk, &counting}, err));
    for (int worker = 1; worker < workers; worker++)
        for (int64_t cell = 0; cell < total; cell++)
            counts[cell] += counts[worker * total + cell];
    return AD_OK;
}

typedef struct shared_range {
    _Atomic uint64_t low, high;
} shared_range;

static void widen_range(const sorter *s, void *context, const chunk *c) {
    shared_range *all = context;
    const key_range own = s->codec->words->range(c->w->keys, c->count);
    atomic_lower(&all->low, own.low);
    atomic_raise(&all->high, own.high);
}

/* ---- One split ------------------------------------------------------------------------------ */

typedef struct splitting {
    const long_sorter *l;
    span from, chunked, whole;
    int64_t count, at;
    key_cells cells;
    int64_t buckets;
    int64_t joining;                  /* the bucket that join_long_bucket() works on */
    uint32_t starts[MAX_BUCKETS + 1]; /* of each bucket in the sorted order */
} splitting;

static void group_cells(splitting *p, int sampling) {
    const int64_t limit = bucket_limit(p->count);
    int64_t bucket = 0, filled = 0;
    for (int64_t cell = 0; cell < cell_count(&p->cells); cell++) {
        const int64_t size = (int64_t)p->l->counts[cell] * sampling;
        if (filled > 0 && filled + size > limit) {
            bucket++;
            filled = 0;
        }
        filled += size;
        p->l->bucket_of[cell] = (uint16_t)bucket;
    }
    p->buckets = bucket + 1;
}

static uint32_t *pieces_of(const splitting *p, int64_t chunk_index) {
    return p->l->pieces + chunk_index * (p->buckets + 1);
}

INLINE void scatter(char *restrict out, const char *in, size_t size, const uint16_t *buckets,
                    int64_t count, uint32_t *restrict next) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        memcpy(out + next[buckets[i]]++ * size, in + (size_t)i * size, size);
}

static void split_chunk(const sorter *s, void *context, const chunk *c) {
    const splitting *p = context;
    const int64_t bytes = s->codec->element_bytes, count = c->count;
    uint16_t *restrict buckets = c->w->words;
    uint32_t *restrict pieces = pieces_of(p, c->index), next[MAX_BUCKETS + 1];
    const size_t table_bytes = (size_t)(p->buckets + 1) * sizeof *pieces;

    s->codec->words->find_cells(c->w->keys, count, &p->cells, buckets);
    memset(pieces, 0, table_bytes);
    const uint16_t *bucket_of = p->l->bucket_of;
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) {
        buckets[i] = bucket_of[buckets[i]];
        pieces[buckets[i] + 1]++;
    }
    for (int64_t bucket = 0; bucket < p->buckets; bucket++)
        pieces[bucket + 1] += pieces[bucket];

    const span in = span_from(s, p->from, c->first), out = span_from(s, p->chunked, c->first);
    memcpy(next, pieces, table_bytes);
    if (!out.positions) {
        WITH_ELEMENT_SIZE(bytes, scatter(c->w->keys, in.values, size, buckets, count, next))
        memcpy(out.values, c->w->keys, (size_t)(count * bytes));
        return;
    }
    uint32_t *restrict picks = c->w->keys;
    for (int64_t i = 0; i < count; i++)
        picks[next[buckets[i]]++] = (uint32_t)i;
    gather_elements(out.values, in.values, bytes, picks, count);
    if (in.positions)
        gather_elements(out.positions, in.positions, sizeof *picks, picks, count);
    else
        for (int64_t i = 0; i < count; i++)
            out.positions[i] = (uint32_t)c->first + picks[i];
}

static int64_t bucket_size(const splitting *p, int64_t bucket) {
    return p->starts[bucket + 1] - p->starts[bucket];
}

static void copy_span(const sorter *s, span to, span from, int64_t count) {
    memcpy(to.values, from.values, (size_t)(count * s->codec->element_bytes));
    if (to.positions && from.positions)
        memcpy(to.positions, from.positions, (size_t)count * sizeof(uint32_t));
}

static span piece_at(const splitting *p, int64_t chunk_index, int64_t bucket) {
    return span_from(p->l->sorter, p->chunked,
                     chunk_index * SPAN_LENGTH + pieces_of(p, chunk_index)[bucket]);
}

/* Copies elements [first, end) of a bucket, whose pieces follow in order of chunk, to `to`. */
static void join_pieces(const splitting *p, int64_t bucket, int64_t first, int64_t end, span to) {
    const sorter *s = p->l->sorter;
    const int64_t chunks = divide_up(p->count, SPAN_LENGTH);
    for (int64_t c = 0, at = 0; at < end; c++) {
        const span ahead = piece_at(p, min64(c + 4, chunks - 1), bucket);
        __builtin_prefetch(ahead.values);
        __builtin_prefetch(ahead.positions);
        const int64_t next = at + pieces_of(p, c)[bucket + 1] - pieces_of(p, c)[bucket];
        const int64_t start = max64(at, first);
        if (next > start)
            copy_span(s, span_from(s, to, start), span_from(s, piece_at(p, c, bucket), start - at),
                      min64(next, end) - start);
        at = next;
    }
}

static void sort_short_bucket(void *context, int64_t bucket, int worker) {
    const splitting *p = context;
    const sorter *s = p->l->sorter;
    const workspace w = workspace_of(s, worker);
    const int64_t size = bucket_size(p, bucket);
    if (size == 0 || size > SPAN_LENGTH) return;
    join_pieces(p, bucket, 0, size, w.staged);
    sort_spans(s, &w, &(span_set){w.staged, .rows = 1, .length = size, .is_bucket = true}, size,
               p->at + p->starts[bucket]);
}

static void join_long_bucket(void *context, int64_t index, int worker) {
    (void)worker;
    const splitting *p = context;
    const int64_t bucket = p->joining, first = index * SPAN_LENGTH;
    join_pieces(p, bucket, first, min64(first + SPAN_LENGTH, bucket_size(p, bucket)),
                span_from(p->l->sorter, p->whole, p->starts[bucket]));
}

/* A chunk that is in order already, and follows the one before it. */
static void emit_chunk(void *context, int64_t index, int worker) {
    const splitting *p = context;
    const sorter *s = p->l->sorter;
    const int64_t first = index * SPAN_LENGTH, count = min64(SPAN_LENGTH, p->count - first);
    uint32_t *picks = workspace_of(s, worker).spare;
    for (int64_t i = 0; i < count; i++)
        picks[i] = (uint32_t)(first + i);
    emit_picks(s, p->from, picks, count, p->at + first);
}

static void sort_alone(void *context, int64_t index, int worker) {
    (void)index;
    const splitting *p = context;
    const workspace w = workspace_of(p->l->sorter, worker);
    sort_spans(p->l->sorter, &w, &(span_set){p->from, .rows = 1, .length = p->count}, p->count,
               p->at);
}

/* Sorts the elements that belong at [offset, offset + count) of the row. A sample is enough to lay
 * out the first split. Later ones count every key, so each bucket that is still too long has far
 * fewer bits or far fewer elements left. */
static ad_status split_and_sort(const long_sorter *l, span from, int64_t count, int64_t row_at,
                                int64_t offset, int sampling, ad_error *err) {
    const sorter *s = l->sorter;
    splitting p = {.l = l, .from = from, .count = count, .at = row_at + offset};
    if (count <= SPAN_LENGTH) return cpu_run(s->stream, 1, sort_alone, &p, err);

    const int64_t chunks = divide_up(count, SPAN_LENGTH);
    shared_range range = {UINT64_MAX, 0};
    TRY(for_each_chunk(s, from, count, widen_range, &range, err));
    if (range.low == range.high) return cpu_run(s->stream, chunks, emit_chunk, &p, err);

    p.chunked = span_from(s, l->chunked, offset);
    p.whole = span_from(s, l->whole, offset);
    p.cells = cells_of((key_range){range.low, range.high},
                       (int)min64(bit_length((uint64_t)count) - 4, CELL_BITS));
    TRY(count_cells(l, from, count, &p.cells, sampling, err));
    group_cells(&p, sampling);
    TRY(for_each_chunk(s, from, count, split_chunk, &p, err));
    for (int64_t c = 0; c < chunks; c++)
        for (int64_t bucket = 0; bucket <= p.buckets; bucket++)
            p.starts[bucket] += pieces_of(&p, c)[bucket];
    TRY(cpu_run(s->stream, p.buckets, sort_short_bucket, &p, err));

    /* Splitting a long bucket reuses the table of pieces, so all are joined first. */
    for (; p.joining < p.buckets; p.joining++)
        if (bucket_size(&p, p.joining) > SPAN_LENGTH)
            TRY(cpu_run(s->stream, divide_up(bucket_size(&p, p.joining), SPAN_LENGTH),
                        join_long_bucket, &p, err));
    for (int64_t bucket = 0; bucket < p.buckets; bucket++)
        if (bucket_size(&p, bucket) > SPAN_LENGTH)
            TRY(split_and_sort(l, span_from(s, p.whole, p.starts[bucket]), bucket_size(&p, bucket),
                               row_at, offset + p.starts[bucket], 1, err));
    return AD_OK;
}

ad_status sort_long(const long_sorter *l, span from, int64_t count, int64_t at, ad_error *err) {
    return split_and_sort(l, from, count, at, 0, 8, err);
}
