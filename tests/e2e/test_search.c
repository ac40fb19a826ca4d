/* Thin products, top-k, and the passes that clients share. Back ends: cpu, deferred, cuda. */
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "process.h"
#include "sort_reference.h"

enum { ROWS = 32768 + 100, DEPTH = 32, MAX_KEEP = 40 };

static ad_array *transposed(const ad_array *x) {
    return MUST(ad_permute(x, 2, (const int[]){1, 0}));
}

/* Multiples of `unit` from -4 to 4. With a unit of 1, products are exact and many tie. */
static float *random_floats(int64_t count, float unit, uint64_t seed) {
    float *data = malloc((size_t)count * sizeof *data);
    rng r = {seed};
    for (int64_t i = 0; i < count; i++)
        data[i] = (float)rng_range(&r, (int64_t)(-4 / unit), (int64_t)(4 / unit)) * unit;
    return data;
}

static ad_array *upload(ad_client *c, const float *data, int64_t rows) {
    return MUST(
        ad_upload(c, AD_FLOAT32, AD_SHAPE(rows, DEPTH), data, (size_t)rows * DEPTH * sizeof *data));
}

static ad_array *random_rows(ad_client *c, int64_t rows, uint64_t seed) {
    float *data = random_floats(rows * DEPTH, 0.001F, seed);
    ad_array *x = upload(c, data, rows);
    free(data);
    return x;
}

static double metric(ad_client *c, const char *name) {
    char *text, line[64];
    OK(ad_get_metrics(c, &text));
    const int length = snprintf(line, sizeof line, "\narrayd_table_%s_total ", name);
    const double value = strtod(MUST(strstr(text, line)) + length, NULL);
    free(text);
    return value;
}

/* ---- One client ---------------------------------------------------------------------------- */

static void assert_exact(const ad_array *scores, const float *queries, int count,
                         const float *table, int64_t rows) {
    float *got = download(MUST(ad_cast(scores, AD_FLOAT32)));
    for (int64_t i = 0; i < count * rows; i++) {
        float sum = 0;
        for (int d = 0; d < DEPTH; d++)
            sum += queries[i / rows * DEPTH + d] * table[i % rows * DEPTH + d];
        if (got[i] != sum) ck_abort_msg("score %lld is %g, not %g", (long long)i, got[i], sum);
    }
    free(got);
}

/* All three have a row for each query. */
static void assert_top(const ad_array *scores, ad_direction direction, const ad_array *values,
                       const ad_array *indices) {
    void *all = download(scores), *kept = download(values), *order = download(indices);
    const ad_shape shape = ad_shape_of(scores);
    reference_check_sort(ad_dtype_of(scores), all, shape.dim[0], shape.dim[1],
                         direction == AD_DESCENDING, ad_shape_of(values).dim[1], kept, order);
    free(all);
    free(kept);
    free(order);
}

static const struct form {
    ad_dtype table, queries;
    int count; /* 0 for one query of rank 1 */
    bool table_first, by_columns;
    int first_row, keep;
    ad_direction direction;
} forms[] = {
    {AD_FLOAT32, AD_FLOAT32, 1, false, false, 0, 10, AD_DESCENDING},
    {AD_FLOAT32, AD_FLOAT32, 0, true, false, 7, 32, AD_ASCENDING},
    {AD_FLOAT32, AD_INT8, 3, true, true, 3, 1, AD_DESCENDING},
    {AD_FLOAT16, AD_FLOAT16, 2, false, false, 0, MAX_KEEP, AD_DESCENDING},
    {AD_BFLOAT16, AD_FLOAT32, 0, false, true, 0, 5, AD_ASCENDING},
};

static ad_array *by_query(const struct form *f, const ad_array *x) {
    if (f->count == 0)
        return MUST(ad_reshape(x, AD_SHAPE(1, ad_size_of(x)), AD_ROW_MAJOR, AD_COPY_NEVER));
    return f->table_first ? transposed(x) : (ad_array *)x;
}

TEST_EACH(scores_and_top_k_are_right_with_the_scores_held_released_or_sent_ahead,
          LENGTH_OF(forms)) {
    const struct form *f = &forms[_i];
    const int count = f->count ? f->count : 1, axis = f->table_first ? 0 : -1;
    float *rows = random_floats((int64_t)ROWS * DEPTH, 1, 1);
    float *asked = random_floats((int64_t)count * DEPTH, 1, 2);
    ad_array *table = upload(client(), rows, ROWS);
    table =
        f->by_columns ? transposed(ad_cast(transposed(table), f->table)) : ad_cast(table, f->table);
    table = MUST(ad_slice(table, 0, f->first_row, ROWS, 1));
    ad_array *queries = ad_cast(upload(client(), asked, count), f->queries);
    queries = f->count == 0    ? ad_index(queries, 0, 0)
              : f->table_first ? transposed(queries)
                               : queries;

    const double served = metric(client(), "queries");
    ad_array *held = NULL;
    for (int way = 0; way < 3; way++) {
        ad_array *values, *indices;
        ad_array *scores =
            f->table_first ? ad_matmul(table, queries) : ad_matmul(queries, transposed(table));
        if (way == 2) OK(ad_flush(client()));
        OK(ad_topk(scores, f->keep, axis, f->direction, &values, &indices));
        if (way == 0)
            held = by_query(f, scores);
        else
            ad_release(scores);
        assert_top(held, f->direction, by_query(f, values), by_query(f, indices));
    }
    ck_assert_double_eq(metric(client(), "queries") - served, 3 * count);
    assert_exact(held, asked, count, rows + (ptrdiff_t)f->first_row * DEPTH, ROWS - f->first_row);
    free(rows);
    free(asked);
}

TEST(a_product_and_its_top_k_are_one_launch) {
    ad_array *table = transposed(random_rows(client(), ROWS, 1)),
             *query = random_rows(client(), 1, 2);
    const uint64_t before = info_of(client()).launches;
    ad_array *scores = ad_matmul(query, table), *best;
    OK(ad_topk(scores, 10, 1, AD_DESCENDING, NULL, &best));
    ad_release(scores);
    ck_assert_uint_eq(info_of(client()).launches - before, 1);
}

TEST(other_uses_of_the_scores_keep_their_order) {
    ad_array *table = transposed(random_rows(client(), ROWS, 1)),
             *two = random_rows(client(), 2, 2);
    ad_array *plain = MUST(ad_matmul(two, table)), *values[4], *indices[4];
    OK(ad_sync(client()));

    ad_array *written = ad_matmul(two, table), *part = ad_index(written, 1, 77);
    OK(ad_fill(part, ad_int(1000)));
    OK(ad_topk(written, 1, 1, AD_DESCENDING, &values[0], &indices[0]));
    ad_array *reused = ad_matmul(two, table);
    OK(ad_topk(reused, 2, 0, AD_DESCENDING, &values[1], &indices[1]));
    OK(ad_topk(reused, 3, 1, AD_DESCENDING, &values[2], &indices[2]));
    ad_array *negated = ad_unary(AD_NEGATIVE, reused);
    OK(ad_topk(reused, 4, 1, AD_ASCENDING, &values[3], &indices[3]));
    ad_release(reused);

    ASSERT_VALUES(indices[0], 77, 77);
    assert_top(transposed(plain), AD_DESCENDING, transposed(values[1]), transposed(indices[1]));
    assert_top(plain, AD_DESCENDING, values[2], indices[2]);
    assert_top(ad_unary(AD_NEGATIVE, negated), AD_ASCENDING, values[3], indices[3]);
}

/* Each is replayed as a rehearsal, as it is recorded, and from its recording. */
TEST_EACH(a_graph_searches_between_its_other_ops, 3) {
    ad_array *table = MUST(ad_cast(transposed(random_rows(client(), ROWS, 1)), AD_FLOAT32));
    ad_graph *g = ad_graph_new(client());
    ad_array *in = ad_graph_input(g, AD_FLOAT32, AD_SHAPE(1, DEPTH)), *out[2];
    ad_array *inner = _i == 2 ? ad_graph_input(g, AD_FLOAT32, AD_SHAPE(DEPTH, ROWS)) : table;
    OK(ad_topk(ad_matmul(_i ? ad_unary(AD_NEGATIVE, in) : in, inner), 5, 1,
               _i ? AD_ASCENDING : AD_DESCENDING, &out[0], &out[1]));
    if (_i) out[0] = ad_unary(AD_NEGATIVE, out[0]);
    OK(ad_graph_finish(g, 2, out));
    for (int replay = 0; replay < 3; replay++) {
        ad_array *inputs[] = {random_rows(client(), 1, 2 + replay), table};
        OK(ad_graph_replay(g, _i == 2 ? 2 : 1, inputs, 2, out));
        assert_top(ad_matmul(inputs[0], table), AD_DESCENDING, out[0], out[1]);
    }
}

TEST(a_search_that_the_quota_refuses_fails_alone) {
    test_daemon d = {.flags = (const char *const[]){"--user-quota", "5M", NULL}};
    daemon_start(&d);
    ad_client *c = daemon_connect(&d);
    ad_array *table = transposed(random_rows(c, ROWS, 1)), *eight = random_rows(c, 8, 2);
    ad_token token;
    OK(ad_share(table, AD_ACCESS_READ, 0, &token));
    ad_array *scores = ad_matmul(eight, table), *best, *values;
    OK(ad_topk(scores, 1, 1, AD_DESCENDING, NULL, &best));
    FAILS(ad_read(best, (int64_t[8]){0}, 8 * sizeof(int64_t)), AD_QUOTA_EXCEEDED);
    ERROR_SAYS("matmul");

    ad_client *other = daemon_connect(&d);
    scores = ad_matmul(random_rows(other, 1, 2), ad_attach(other, &token));
    OK(ad_topk(scores, 3, 1, AD_DESCENDING, &values, &best));
    assert_top(scores, AD_DESCENDING, values, best);
    daemon_remove(&d);
}

/* ---- Several clients ----------------------------------------------------------------------- */

typedef struct answer {
    uint32_t values[8 * MAX_KEEP];
    int64_t indices[8 * MAX_KEEP];
} answer;

/* Searchers differ in their queries, how many they have and keep, and their direction. */
static void search(int searcher, const ad_array *queries, const ad_array *table, ad_array **out) {
    ad_array *scores = ad_matmul(queries, table);
    OK(ad_topk(scores, searcher % 4 == 3 ? MAX_KEEP : 1 + searcher, 1,
               searcher % 2 ? AD_ASCENDING : AD_DESCENDING, &out[0], &out[1]));
    ad_release(scores);
}

static ad_array *queries_of(ad_client *c, int searcher) {
    return random_rows(c, searcher % 3 == 2 ? 8 : 1, 10 + searcher);
}

static answer answer_of(ad_array **out) {
    answer a = {0};
    OK(ad_read(out[0], a.values, (size_t)ad_size_of(out[0]) * sizeof a.values[0]));
    OK(ad_read(out[1], a.indices, (size_t)ad_size_of(out[1]) * sizeof a.indices[0]));
    ad_release(out[0]);
    ad_release(out[1]);
    return a;
}

static answer answer_alone(int searcher, const ad_array *table) {
    ad_array *queries = queries_of(client(), searcher), *out[2];
    search(searcher, queries, table, out);
    ad_release(queries);
    return answer_of(out);
}

typedef struct crowd {
    _Atomic int64_t answers[12];
    atomic_int wrong;
    atomic_bool stop;
} crowd;

static crowd *crowd_create(void) {
    return mmap(NULL, sizeof(crowd), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static void keep_searching(crowd *all, int searcher, const ad_array *table, bool in_graph,
                           const answer *expected) {
    ad_array *queries = queries_of(client(), searcher), *out[2];
    ad_graph *g = ad_graph_new(client());
    if (in_graph) {
        search(searcher, ad_graph_input(g, AD_FLOAT32, ad_shape_of(queries)), table, out);
        OK(ad_graph_finish(g, 2, out));
    }
    for (; !all->stop; all->answers[searcher]++) {
        /* The queries are made by queued work, and their memory goes straight after the search. */
        ad_array *fresh = ad_cast(queries, AD_FLOAT32);
        if (in_graph)
            OK(ad_graph_replay(g, 1, &fresh, 2, out));
        else
            search(searcher, fresh, table, out);
        ad_release(fresh);
        const answer got = answer_of(out);
        all->wrong += memcmp(&got, expected, sizeof got) != 0;
    }
}

static void await_answers(const crowd *all, int searchers, int64_t more) {
    for (int i = 0; i < searchers; i++) {
        const int64_t goal = all->answers[i] + more;
        EVENTUALLY(all->answers[i] >= goal);
    }
}

static void disperse(crowd *all, const pid_t *children, int count) {
    all->stop = true;
    for (int i = 0; i < count; i++)
        child_join(children[i]);
    ck_assert_int_eq(all->wrong, 0);
}

/* Above 0 only if some pass has served more than one client, given that each has one query. */
static double reads_saved(void) {
    const double queries = metric(client(), "queries"); /* first, since passes count sooner */
    return queries - metric(client(), "passes");
}

enum { OPENED, INHERITED, ATTACHED, IN_GRAPHS, WAYS };

TEST_EACH(clients_share_passes_and_get_the_bits_that_they_would_alone, WAYS) {
    enum { SEARCHERS = 2 };
    ad_array *rows = random_rows(client(), ROWS, 1);
    OK(ad_publish("table", rows, AD_TRANSIENT));
    crowd *all = crowd_create();
    pid_t children[SEARCHERS];
    answer alone[SEARCHERS];
    for (int i = 0; i < SEARCHERS; i++)
        alone[i] = answer_alone(i, transposed(rows));
    const double before = reads_saved();
    for (int i = 0; i < SEARCHERS; i++) {
        ad_token token;
        if (_i == ATTACHED) OK(ad_share(rows, AD_ACCESS_READ, 0, &token));
        CHILD (children[i]) {
            const ad_array *own = _i == INHERITED  ? rows
                                  : _i == ATTACHED ? ad_attach(client(), &token)
                                                   : ad_open(client(), "table");
            keep_searching(all, i, transposed(own), _i == IN_GRAPHS, &alone[i]);
        }
    }
    await_answers(all, SEARCHERS, 3);
    const double warm = fmax(before, reads_saved()); /* graphs are recorded by now */
    EVENTUALLY(reads_saved() > warm + 2);
    disperse(all, children, SEARCHERS);
    OK(ad_remove(client(), "table"));
}

/* They have more queries than a pass has seats, and two views of the table. */
TEST(searchers_are_unharmed_by_deaths_failures_and_a_new_table) {
    enum { SEARCHERS = LENGTH_OF(((crowd *)0)->answers) - 1 };
    ad_array *rows = random_rows(client(), ROWS, 1);
    OK(ad_publish("table", rows, AD_TRANSIENT));
    ad_array *views[] = {transposed(rows), transposed(ad_slice(rows, 0, 50, ROWS, 1))};
    crowd *all = crowd_create();
    pid_t children[SEARCHERS];
    for (int i = 0; i < SEARCHERS; i++) {
        const answer alone = answer_alone(i, views[i % 5 == 1]);
        CHILD (children[i])
            keep_searching(all, i, views[i % 5 == 1], false, &alone);
    }

    const answer doomed_answer = answer_alone(SEARCHERS, views[0]);
    for (int64_t round = 0; round < scaled(10, 500); round++) {
        pid_t doomed;
        all->answers[SEARCHERS] = 0;
        CHILD (doomed)
            keep_searching(all, SEARCHERS, views[0], false, &doomed_answer);
        EVENTUALLY(all->answers[SEARCHERS] > 0);
        child_kill(doomed);
    }

    ad_array *too_large =
        ad_full(client(), AD_FLOAT32, AD_SHAPE(INT64_C(1) << 34, DEPTH), ad_int(1), AD_DEVICE);
    ad_array *out[2];
    search(0, ad_slice(too_large, 0, 0, 1, 1), views[0], out);
    ck_assert_int_ne(ad_read(out[1], &(int64_t){0}, sizeof(int64_t)), AD_OK);
    ERROR_SAYS("this earlier call failed");

    publish_filled(client(), "table", 1, 0, AD_TRANSIENT);
    await_answers(all, SEARCHERS, 2);
    disperse(all, children, SEARCHERS);
    OK(ad_remove(client(), "table"));
}
