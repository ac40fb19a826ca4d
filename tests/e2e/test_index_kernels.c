/* Indexing at sizes that take several blocks, tasks, tiles and levels of carries. */
#include <stdlib.h>

#include "daemon.h"

/* The simulator is slow, and its blocks are smaller than the CPU's tasks. */
static int64_t scaled(int64_t count) {
    return backend_is("sim") ? count : count * 37;
}

static void *random_bytes(rng *r, size_t bytes) {
    unsigned char *data = malloc(bytes);
    for (size_t i = 0; i < bytes; i++)
        data[i] = (unsigned char)rng_bits(r);
    return data;
}

static ad_array *upload(ad_dtype dtype, ad_shape shape, const void *data) {
    size_t bytes = ad_dtype_size(dtype);
    for (int axis = 0; axis < shape.rank; axis++)
        bytes *= (size_t)shape.dim[axis];
    return MUST(ad_upload(client(), dtype, shape, data, bytes));
}

static void assert_bytes(const ad_array *x, const void *expected) {
    void *got = download(x);
    ck_assert(memcmp(got, expected, (size_t)ad_size_of(x) * ad_dtype_size(ad_dtype_of(x))) == 0);
    free(got);
}

/* Rows of a table, picked evenly or nearly always the same. */
static const struct table_case {
    int64_t length, width, count;
    bool crowded;
} tables[] = {{1, 1, 5000},  {300, 1, 9001},     {20000, 1, 9001}, {20000, 1, 9001, true},
              {70, 3, 1500}, {9, 40, 333, true}, {500, 64, 130},   {5, 8, 1}};

static int64_t *random_picks(rng *r, const struct table_case *t, int64_t count) {
    int64_t *picks = malloc((size_t)count * sizeof *picks);
    for (int64_t i = 0; i < count; i++)
        picks[i] = t->crowded && rng_range(r, 0, 30) ? 7 : rng_range(r, -t->length, t->length - 1);
    return picks;
}

TEST_EACH(rows_are_read_and_the_last_write_wins, LENGTH_OF(tables)) {
    rng r = {(uint64_t)_i};
    const struct table_case *t = &tables[_i];
    const int64_t count = scaled(t->count);
    const size_t row = (size_t)t->width * sizeof(float);
    int64_t *picks = random_picks(&r, t, count);
    char *table = random_bytes(&r, row * (size_t)t->length),
         *rows = random_bytes(&r, row * (size_t)count);
    ad_array *x = upload(AD_FLOAT32, AD_SHAPE(t->length, t->width), table);
    ad_array *indices = upload(AD_INT64, AD_SHAPE(count), picks);

    OK(ad_scatter(x, 0, 1, &indices, upload(AD_FLOAT32, AD_SHAPE(count, t->width), rows)));
    for (int64_t i = 0; i < count; i++)
        memcpy(table + (picks[i] + t->length) % t->length * row, rows + i * row, row);
    assert_bytes(x, table);

    for (int64_t i = 0; i < count; i++)
        memcpy(rows + i * row, table + (picks[i] + t->length) % t->length * row, row);
    assert_bytes(MUST(ad_take(x, indices, 0)), rows);
    free(picks);
    free(table);
    free(rows);
}

/* The table is longer than the narrowest picks can count. */
TEST(narrow_picks_are_read_as_they_are) {
    enum { LENGTH = 300, COUNT = 256 };
    const ad_dtype dtypes[] = {AD_INT8, AD_UINT8, AD_INT16, AD_UINT16};
    int32_t numbers[LENGTH], picks[COUNT], positions[COUNT], written[LENGTH];
    for (int i = 0; i < LENGTH; i++)
        numbers[i] = i;
    for (size_t d = 0; d < LENGTH_OF(dtypes); d++) {
        memcpy(written, numbers, sizeof written);
        for (int i = 0; i < COUNT; i++) {
            picks[i] = d % 2 ? i : i - 128;
            positions[i] = (picks[i] + LENGTH) % LENGTH;
            written[positions[i]] = picks[i];
        }
        ad_array *x = upload(AD_INT32, AD_SHAPE(LENGTH), numbers);
        ad_array *wide = upload(AD_INT32, AD_SHAPE(COUNT), picks);
        ad_array *narrow = MUST(ad_cast(wide, dtypes[d]));
        assert_bytes(MUST(ad_take(x, narrow, 0)), positions);
        OK(ad_scatter(x, 0, 1, &narrow, wide));
        assert_bytes(x, written);
    }
}

/* Integers use all 64 bits, and floats are whole numbers whose sums are exact in any order. */
TEST_EACH(every_repeat_is_added, 2 * LENGTH_OF(tables)) {
    rng r = {(uint64_t)_i};
    const struct table_case *t = &tables[_i / 2];
    const ad_dtype dtype = _i % 2 ? AD_FLOAT64 : AD_INT64;
    const int64_t count = scaled(t->count);
    int64_t *picks = random_picks(&r, t, count);
    uint64_t *sums = calloc((size_t)(t->length * t->width), sizeof *sums);
    uint64_t *terms = random_bytes(&r, (size_t)(count * t->width) * sizeof *terms);
    for (int64_t i = 0; i < count * t->width; i++) {
        if (dtype == AD_FLOAT64) terms[i] >>= 40;
        sums[(picks[i / t->width] + t->length) % t->length * t->width + i % t->width] +=
            2 * terms[i];
    }

    ad_array *x = ad_alloc(client(), dtype, AD_SHAPE(t->length, t->width), AD_ROW_MAJOR, AD_DEVICE);
    ad_array *indices = upload(AD_INT64, AD_SHAPE(count), picks);
    ad_array *value = ad_cast(upload(AD_INT64, AD_SHAPE(count, t->width), terms), dtype);
    OK(ad_scatter_add(x, 0, 1, &indices, value));
    OK(ad_scatter_add(x, 0, 1, &indices, value));
    assert_bytes(MUST(ad_cast(x, AD_INT64)), sums);
    free(picks);
    free(sums);
    free(terms);
}

/* Each row of the target gets the same terms, so each must come to the same bits. */
TEST(rounded_sums_repeat_to_the_bit) {
    rng r = {1};
    const int64_t count = scaled(3000);
    int64_t *picks = random_picks(&r, &(struct table_case){9, .crowded = true}, count);
    double *terms = malloc((size_t)count * sizeof *terms);
    for (int64_t i = 0; i < count; i++)
        terms[i] = 1 / (double)rng_range(&r, 1, 99999);
    ad_array *indices = upload(AD_INT64, AD_SHAPE(count), picks);
    ad_array *value = upload(AD_FLOAT64, AD_SHAPE(count), terms);
    ad_array *x = ad_alloc(client(), AD_FLOAT64, AD_SHAPE(3, 9), AD_ROW_MAJOR, AD_DEVICE);
    OK(ad_scatter_add(ad_slice(x, 0, 0, 2, 1), 1, 1, &indices, value));
    OK(ad_scatter_add(ad_index(x, 0, 2), 0, 1, &indices, value));
    double *first = download(ad_index(x, 0, 0));
    ck_assert(first[7] > 0);
    assert_bytes(ad_index(x, 0, 1), first);
    assert_bytes(ad_index(x, 0, 2), first);
    free(first);
    free(picks);
    free(terms);
}

/* Stretches that are empty, full, sparse and mixed, with flags of any value, at any alignment. */
TEST_EACH(masks_keep_their_order_across_tiles, 2) {
    rng r = {(uint64_t)_i};
    const int64_t length = scaled(37003);
    uint8_t *flags = random_bytes(&r, (size_t)length);
    uint32_t *values = random_bytes(&r, (size_t)length * sizeof *values);
    uint32_t *kept = malloc((size_t)length * sizeof *kept);
    int64_t *positions = malloc((size_t)length * sizeof *positions), count = 0;
    for (int64_t i = _i; i < length; i++) {
        const int percent = (const int[]){50, 0, 100, 1}[i / 9000 % 4];
        flags[i] = rng_range(&r, 0, 99) < percent ? (uint8_t)(1 << flags[i] % 8) : 0;
        if (!flags[i]) continue;
        kept[count] = values[i];
        positions[count++] = i - _i;
    }
    ad_array *mask = ad_slice(upload(AD_BOOL, AD_SHAPE(length), flags), 0, _i, AD_NONE, 1);
    ad_array *x = ad_slice(upload(AD_UINT32, AD_SHAPE(length), values), 0, _i, AD_NONE, 1);
    ad_array *found = MUST(ad_nonzero(mask)), *selected = MUST(ad_gather_masked(x, 0, mask));
    ASSERT_SHAPE(found, AD_SHAPE(1, count));
    assert_bytes(found, positions);
    ASSERT_SHAPE(selected, AD_SHAPE(count));
    assert_bytes(selected, kept);

    OK(ad_scatter_masked(x, 0, mask, ad_flip(selected, 0)));
    for (int64_t i = 0; i < count; i++)
        values[positions[i] + _i] = kept[count - 1 - i];
    assert_bytes(x, values + _i);
    free(flags);
    free(values);
    free(kept);
    free(positions);
}

TEST(unique_bincount_and_histogram_agree) {
    rng r = {5};
    enum { BINS = 50 };
    const int64_t count = scaled(9000);
    int64_t *numbers = malloc((size_t)count * sizeof *numbers), expected[BINS] = {0};
    for (int64_t i = 0; i < count; i++)
        expected[numbers[i] = rng_range(&r, 0, BINS - 1)]++;
    ad_array *x = upload(AD_INT64, AD_SHAPE(count), numbers), *inverse, *counts;
    OK(ad_unique(x, NULL, NULL, &inverse, &counts));
    ASSERT_SHAPE(counts, AD_SHAPE(BINS));
    assert_bytes(counts, expected);
    assert_bytes(inverse, numbers);
    for (ad_dtype dtype = AD_INT8; dtype <= AD_UINT64; dtype++)
        assert_bytes(MUST(ad_bincount(ad_cast(x, dtype), BINS)), expected);
    assert_bytes(MUST(ad_histogram(x, BINS - 20, 10, BINS - 10.001)), expected + 10);
    free(numbers);
}

/* Only the CUDA back end sorts its indices, so only it runs short here. */
TEST(a_scatter_that_is_refused_scratch_leaves_its_target_whole) {
    test_daemon d = {.flags = (const char *const[]){"--user-quota", "1M", NULL}};
    daemon_start(&d);
    ad_client *c = daemon_connect(&d);
    ad_array *x = ramp(c, AD_FLOAT32, AD_SHAPE(2));
    ad_array *indices = ad_full(c, AD_INT64, AD_SHAPE(50000), ad_int(1), AD_DEVICE);
    const ad_status status =
        ad_scatter_add(x, 0, 1, &indices, ad_full(c, AD_FLOAT32, AD_RANK0, ad_int(1), AD_DEVICE));
    const bool sorts = backend_is("sim") || backend_is("cuda");
    ck_assert_int_eq(status, sorts ? AD_QUOTA_EXCEEDED : AD_OK);
    ASSERT_VALUES(x, 0, sorts ? 1 : 50001);
    OK(ad_disconnect(c));
    daemon_remove(&d);
}
