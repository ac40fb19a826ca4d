#include "sweep_reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/scalar.h"
#include "sort_reference.h"

#define MAX_BLOCKS (8 * SWEEP_MAX_QUERIES)

typedef struct trial {
    stream *stream;
    sweep_table table;
    void *elements; /* the table's, on the host */
    size_t score_size;
    int block_count;
    void *blocks[MAX_BLOCKS];
    size_t block_bytes[MAX_BLOCKS];
} trial;

static ad_error err;

#define CALL(t, entry, ...)                                                                        \
    ck_assert_msg((t)->stream->backend->ops->entry((t)->stream, __VA_ARGS__, &err) == AD_OK, "%s", \
                  err.message)

static void *device_block(trial *t, size_t bytes, const void *contents) {
    if (bytes == 0) return NULL;
    void **block = &t->blocks[t->block_count];
    t->block_bytes[t->block_count++] = bytes;
    CALL(t, alloc, bytes, block);
    if (contents) CALL(t, copy, COPY_TO_DEVICE, *block, contents, bytes, false);
    return *block;
}

/* Every `stride`th element of a block, for the caller to free. */
static void *fetch(trial *t, const void *block, int64_t count, int64_t stride, size_t size) {
    char *all = malloc((size_t)(count * stride) * size);
    CALL(t, copy, COPY_TO_HOST, all, block, (size_t)(count * stride) * size, false);
    for (int64_t i = 0; i < count; i++)
        memmove(all + i * size, all + i * stride * size, size);
    return all;
}

static void store(ad_dtype dtype, void *data, int64_t i, float value) {
    if (dtype == AD_FLOAT32)
        ((f32 *)data)[i] = value;
    else
        ((u16 *)data)[i] = dtype == AD_FLOAT16 ? f16_from_f32(value) : bf16_from_f32(value);
}

static float uniform(rng *r) {
    return (float)rng_range(r, -(1 << 20), 1 << 20) * 0x1p-20F;
}

/* Gaps hold NaN, so reading one shows. Some tables have many ties, rising scores or specials. */
static void fill_table(trial *t, int64_t offset, rng *r) {
    sweep_table *table = &t->table;
    const size_t size = reference_size(table->dtype);
    const int64_t span = offset + (table->rows - 1) * table->row_stride +
                         (table->depth - 1) * table->depth_stride + 1;
    char *all = memset(malloc((size_t)span * size), 0xff, (size_t)span * size);
    const int64_t kind = rng_range(r, 0, 4);
    const float specials[] = {NAN, -NAN, INFINITY, -INFINITY};
    for (int64_t row = 0; row < table->rows; row++) {
        for (int64_t d = 0; d < table->depth; d++) {
            float value = kind == 0 ? (float)(row % 3) : kind == 1 ? (float)row / 64 : uniform(r);
            if (kind == 2 && rng_range(r, 0, 40 * table->depth) == 0)
                value = specials[rng_range(r, 0, 3)];
            store(table->dtype, all, offset + row * table->row_stride + d * table->depth_stride,
                  value);
        }
    }
    table->data = (char *)device_block(t, (size_t)span * size, all) + offset * size;
    t->elements = memmove(all, all + offset * size, (size_t)(span - offset) * size);
}

static void check_scores(const trial *t, const long double *query, const void *scores) {
    const sweep_table *table = &t->table;
    const long double rounding = table->score_dtype == AD_FLOAT32   ? 0
                                 : table->score_dtype == AD_FLOAT16 ? 0x1p-11L
                                                                    : 0x1p-8L;
    for (int64_t row = 0; row < table->rows; row++) {
        long double sum = 0, size = 0;
        for (int64_t d = 0; d < table->depth; d++) {
            const int64_t at = row * table->row_stride + d * table->depth_stride;
            const long double product = query[d] * reference_value(table->dtype, t->elements, at);
            sum += product;
            size += fabsl(product);
        }
        const long double score = reference_value(table->score_dtype, scores, row);
        const long double allowed =
            size * table->depth * 0x1p-24L + fabsl(sum) * rounding + 0x1p-24L;
        if (isnan(sum) ? isnan(score) : isinf(sum) ? score == sum : fabsl(score - sum) <= allowed)
            continue;
        ck_abort_msg("row %lld scores %Lg, not %Lg", (long long)row, score, sum);
    }
}

static void give_scratch(trial *t, sweep_query *q) {
    q->scratch = device_block(t, t->stream->backend->ops->sweep_scratch(&t->table, q), NULL);
}

/* Makes a random query, and gives its checked scores for the caller to free. */
static void *score_alone(trial *t, sweep_query *q, rng *r) {
    const sweep_table *table = &t->table;
    const int64_t strides[] = {1, 2, -1}, stride = strides[rng_range(r, 0, 2)];
    const int64_t first = stride < 0 ? table->depth - 1 : 0;
    char *elements = calloc(2 * (size_t)table->depth, t->score_size);
    long double *exact = calloc((size_t)table->depth, sizeof *exact);
    for (int64_t d = 0; d < table->depth; d++) {
        store(table->score_dtype, elements, first + d * stride, uniform(r));
        exact[d] = reference_value(table->score_dtype, elements, first + d * stride);
    }
    char *data = device_block(t, 2 * (size_t)table->depth * t->score_size, elements);
    *q = (sweep_query){data + first * t->score_size, stride};

    sweep_plan plan = {*table, 0, table->rows, 1, {*q}};
    sweep_query *alone = &plan.queries[0];
    alone->scores = device_block(t, (size_t)table->rows * t->score_size, NULL);
    alone->score_stride = 1;
    alone->begins = alone->ends = true;
    give_scratch(t, alone);
    CALL(t, sweep, &plan);
    void *scores = fetch(t, alone->scores, table->rows, 1, t->score_size);
    check_scores(t, exact, scores);
    free(exact);
    free(elements);
    return scores;
}

static void choose_results(trial *t, sweep_query *q, rng *r) {
    const int keeps[] = {0, 1, 10, SWEEP_MAX_KEEP};
    q->keep = keeps[rng_range(r, 0, 3)];
    q->descending = rng_range(r, 0, 1);
    q->score_stride = rng_range(r, 1, 2);
    q->kept_stride = rng_range(r, 1, 2);
    if (!q->keep || rng_range(r, 0, 1))
        q->scores =
            device_block(t, (size_t)(t->table.rows * q->score_stride) * t->score_size, NULL);
    q->values = device_block(t, (size_t)(q->keep * q->kept_stride) * t->score_size, NULL);
    q->order = device_block(t, (size_t)(q->keep * q->kept_stride) * sizeof(int64_t), NULL);
    give_scratch(t, q);
}

/* Queries board before different legs, and some legs run twice. */
static void ride_together(trial *t, const sweep_query *queries, int count, rng *r) {
    const int64_t rows = t->table.rows, tiles = (rows - 1) / SWEEP_ROW_MULTIPLE + 1;
    const int64_t leg_rows = rng_range(r, (tiles + 2) / 3, tiles) * SWEEP_ROW_MULTIPLE;
    const int64_t legs = (rows - 1) / leg_rows + 1;
    for (int64_t leg = 0; leg < 2 * legs - 1; leg++) {
        sweep_plan plan = {t->table, leg % legs * leg_rows};
        plan.end_row = plan.first_row + leg_rows < rows ? plan.first_row + leg_rows : rows;
        for (int i = 0; i < count; i++) {
            const int64_t seen = leg - i % legs;
            if (seen < 0 || seen >= legs) continue;
            sweep_query *q = &plan.queries[plan.query_count++];
            *q = queries[i];
            q->begins = seen == 0;
            q->ends = seen == legs - 1;
        }
        for (int64_t runs = rng_range(r, 1, 2); plan.query_count > 0 && runs > 0; runs--)
            CALL(t, sweep, &plan);
    }
}

static void check_results(trial *t, const sweep_query *q, const void *alone) {
    const int64_t rows = t->table.rows;
    if (q->scores) {
        void *scores = fetch(t, q->scores, rows, q->score_stride, t->score_size);
        ck_assert_msg(memcmp(scores, alone, (size_t)rows * t->score_size) == 0,
                      "scores differ in company");
        free(scores);
    }
    if (!q->keep) return;
    void *values = fetch(t, q->values, q->keep, q->kept_stride, t->score_size);
    int64_t *order = fetch(t, q->order, q->keep, q->kept_stride, sizeof *order);
    reference_check_sort(t->table.score_dtype, alone, 1, rows, q->descending, q->keep, values,
                         order);
    free(values);
    free(order);
}

void sweep_trial(stream *s, sweep_table table, int64_t offset, int query_count, rng *r) {
    trial t = {s, table, .score_size = reference_size(table.score_dtype)};
    sweep_query queries[SWEEP_MAX_QUERIES];
    void *alone[SWEEP_MAX_QUERIES];
    fill_table(&t, offset, r);
    for (int i = 0; i < query_count; i++) {
        alone[i] = score_alone(&t, &queries[i], r);
        choose_results(&t, &queries[i], r);
    }
    ride_together(&t, queries, query_count, r);
    for (int i = 0; i < query_count; i++) {
        check_results(&t, &queries[i], alone[i]);
        free(alone[i]);
    }
    for (int i = 0; i < t.block_count; i++)
        s->backend->ops->release(s, t.blocks[i], t.block_bytes[i]);
    free(t.elements);
}
