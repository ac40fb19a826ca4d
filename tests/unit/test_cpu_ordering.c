/* What the daemon's tests cannot arrange: more workers than cores, and input that changes. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "cpu_fixture.h"
#include "sort_reference.h"

#define LONG_ROW 300000

static void *held[16];
static int held_count;

static ad_status take_scratch(void *context, size_t bytes, void **out, ad_error *err) {
    (void)context, (void)err;
    ck_assert_int_lt(held_count, COUNT_OF(held));
    ck_assert_int_eq(posix_memalign(out, 256, bytes), 0);
    held[held_count++] = *out;
    return AD_OK;
}

static void free_scratch(void) {
    while (held_count > 0)
        free(held[--held_count]);
}

static cpu_fixture open_with_scratch(int slots) {
    const cpu_fixture f = cpu_fixture_open(slots, NULL);
    f.stream->owner.scratch = take_scratch;
    return f;
}

static void sort_or_select(const cpu_fixture *f, const sort_plan *plan) {
    if (plan->keep < plan->keys.length)
        CPU_RUN(f, select_rows, plan);
    else
        CPU_RUN(f, sort_rows, plan);
    free_scratch();
}

TEST(any_number_of_workers_gives_the_stable_order) {
    rng r = {1};
    void *data = pattern_data(PATTERN_CROWDED, AD_FLOAT64, LONG_ROW, &r);
    int64_t *order = malloc(LONG_ROW * sizeof *order);
    const int slots[] = {1, 7, 3};
    const int64_t keep[] = {LONG_ROW, LONG_ROW, 1000};
    for (size_t i = 0; i < COUNT_OF(slots); i++) {
        const cpu_fixture f = open_with_scratch(slots[i]);
        sort_or_select(&f, &(sort_plan){{data, AD_FLOAT64, 1, LONG_ROW, LONG_ROW},
                                        .keep = keep[i],
                                        .order = order,
                                        .order_dtype = AD_INT64});
        reference_check_sort(AD_FLOAT64, data, 1, LONG_ROW, false, keep[i], NULL, order);
        cpu_fixture_close(&f);
    }
    free(order);
    free(data);
}

/* Every way to fill a vector and a block of them, and counts of blocks that are no power of two. */
TEST_EACH(rows_of_any_length_sort, 2) {
    enum { ROWS = 35, LONGEST = 3400 };
    const ad_dtype dtype = _i ? AD_INT64 : AD_INT32;
    const cpu_fixture f = open_with_scratch(1);
    rng r = {(uint64_t)_i};
    void *data = pattern_data(PATTERN_RANDOM, dtype, 2 * LONGEST, &r);
    void *values = malloc(sizeof(int64_t) * 2 * LONGEST);
    for (int64_t length = 1; length <= LONGEST; length += length < 270 ? 1 : 111) {
        const int64_t rows = length < 70 ? ROWS : 2;
        sort_or_select(&f,
                       &(sort_plan){{data, dtype, rows, length, length}, false, length, values});
        reference_check_sort(dtype, data, rows, length, false, length, values, NULL);
    }
    cpu_fixture_close(&f);
    free(values);
    free(data);
}

/* Crowded keys and ties leave buckets that are too long, which wait in the keys and the order. */
TEST_EACH(spare_keys_serve_as_scratch, 2) {
    enum { ROWS = 2, COUNT = ROWS * LONG_ROW };
    uint32_t *data = pattern_data(PATTERN_CROWDED, AD_UINT32, COUNT, &(rng){1});
    uint32_t *keys = malloc(COUNT * sizeof *keys), *order = malloc(COUNT * sizeof *order);
    int64_t *wide_order = malloc(COUNT * sizeof *wide_order);
    for (int64_t i = 0; i < COUNT; i++)
        keys[i] = data[i] = _i ? data[i] % 2 : data[i];
    const cpu_fixture f = open_with_scratch(3);
    sort_or_select(&f, &(sort_plan){{keys, AD_UINT32, ROWS, LONG_ROW, LONG_ROW},
                                    .keep = LONG_ROW,
                                    .order = order,
                                    .order_dtype = AD_UINT32,
                                    .keys_are_spare = true});
    for (int64_t i = 0; i < COUNT; i++)
        wide_order[i] = order[i];
    reference_check_sort(AD_UINT32, data, ROWS, LONG_ROW, false, LONG_ROW, NULL, wide_order);
    cpu_fixture_close(&f);
    free(wide_order), free(order), free(keys), free(data);
}

typedef struct scribbler {
    volatile uint32_t *data;
    atomic_bool stop;
} scribbler;

/* Each sweep moves the keys to another range, so that counts from one pass misfit the next. */
static void *scribble(void *context) {
    scribbler *s = context;
    rng r = {2};
    while (!s->stop) {
        const int shift = (int)rng_range(&r, 0, 31);
        for (uint32_t i = 0; i < LONG_ROW; i++)
            s->data[i] = i * 2654435761U >> shift;
    }
    return NULL;
}

/* A client may write to a host array at any time. Positions go on to index memory. */
TEST(input_that_changes_during_a_sort_gives_positions_within_the_row) {
    scribbler s = {.data = calloc(LONG_ROW, sizeof *s.data)};
    uint32_t *order = malloc(LONG_ROW * sizeof *order), *values = malloc(LONG_ROW * sizeof *values);
    const cpu_fixture f = open_with_scratch(2);
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, scribble, &s), 0);

    const int64_t keep[] = {LONG_ROW, 100, LONG_ROW / 2};
    for (int round = 0; round < 30; round++) {
        const sort_plan plan = {{(const void *)s.data, AD_UINT32, 1, LONG_ROW, LONG_ROW},
                                .keep = keep[round % 3],
                                .values = values,
                                .order = order,
                                .order_dtype = AD_UINT32};
        memset(order, 0xff, LONG_ROW * sizeof *order);
        sort_or_select(&f, &plan);
        for (int64_t i = 0; i < plan.keep; i++)
            if (order[i] >= LONG_ROW) ck_abort_msg("position %u is outside the row", order[i]);
    }

    s.stop = true;
    pthread_join(thread, NULL);
    cpu_fixture_close(&f);
    free(values);
    free(order);
    free((void *)s.data);
}
