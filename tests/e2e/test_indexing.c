/* Selecting by indices and masks, and counting, against the model. Back ends: cpu, deferred, cuda.
 */
#include <complex.h>
#include <math.h>
#include <stdlib.h>

#include "model.h"

#define ROUNDS 40

static ad_shape random_shape(rng *r, int least_rank, int most_rank) {
    ad_shape shape = {.rank = (int)rng_range(r, least_rank, most_rank)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dim[axis] = rng_range(r, rng_range(r, 0, 19) > 0, 4);
    return shape;
}

/* One that broadcasts to `shape`. */
static ad_shape smaller_shape(rng *r, ad_shape shape) {
    ad_shape smaller = {.rank = rng_range(r, 0, 1) ? shape.rank : (int)rng_range(r, 0, shape.rank)};
    for (int axis = 0; axis < smaller.rank; axis++)
        smaller.dim[axis] = rng_range(r, 0, 3) ? shape.dim[axis + shape.rank - smaller.rank] : 1;
    return smaller;
}

static ad_dtype any_dtype(rng *r) {
    return (ad_dtype)rng_range(r, AD_BOOL, AD_COMPLEX128);
}

static ad_placement any_placement(rng *r) {
    return rng_range(r, 0, 4) ? AD_DEVICE : AD_HOST;
}

static model any_indices(rng *r, ad_shape shape, int64_t length, ad_placement placement) {
    return model_disguised(r, (ad_dtype)rng_range(r, AD_INT8, AD_UINT64), shape, placement,
                           (int)-length, length ? (int)length - 1 : 0);
}

static int64_t position(const model *indices, int64_t flat, int64_t length) {
    const int64_t index = (int64_t)creal(model_get(indices, flat));
    return index < 0 ? index + length : index;
}

static model writable(rng *r, ad_dtype dtype, ad_shape shape, ad_placement placement) {
    for (;;) {
        const model x = model_disguised(r, dtype, shape, placement, 0, 9);
        bool repeats = false;
        for (int axis = 0; axis < shape.rank; axis++)
            repeats |= shape.dim[axis] > 1 && ad_strides_of(x.array)[axis] == 0;
        if (!repeats || x.size == 0) return x;
    }
}

/* Some elements of x: `covered` axes from `axis` on give way to `picked`, each of whose elements
 * names one of theirs in row-major order. */
typedef struct selection {
    model x;
    int axis, covered;
    ad_shape picked;
    int64_t named[256];
} selection;

static ad_shape selected_shape(const selection *s) {
    ad_shape shape = {0};
    for (int i = 0; i < s->axis; i++)
        shape.dim[shape.rank++] = s->x.shape.dim[i];
    for (int i = 0; i < s->picked.rank; i++)
        shape.dim[shape.rank++] = s->picked.dim[i];
    for (int i = s->axis + s->covered; i < s->x.shape.rank; i++)
        shape.dim[shape.rank++] = s->x.shape.dim[i];
    return shape;
}

/* Which element of x is element `flat` of the selection. */
static int64_t selected(const selection *s, int64_t flat) {
    int64_t inner = 1, covered = 1;
    for (int i = s->axis; i < s->x.shape.rank; i++)
        *(i < s->axis + s->covered ? &covered : &inner) *= s->x.shape.dim[i];
    const int64_t count = shape_size(s->picked), outer = flat / inner / count;
    return (outer * covered + s->named[flat / inner % count]) * inner + flat % inner;
}

static void check_read(const selection *s, ad_array *result) {
    const model expected = model_dense(MUST(result), s->x.dtype, selected_shape(s));
    for (int64_t i = 0; i < expected.size; i++)
        expected.at[i] = s->x.at[selected(s, i)];
    model_check(&expected, "the selection");
}

static model any_value(rng *r, const selection *s) {
    const ad_dtype dtype = rng_range(r, 0, 3) ? s->x.dtype : AD_UINT8;
    return model_disguised(r, dtype, smaller_shape(r, selected_shape(s)),
                           ad_placement_of(s->x.array), 0, 1 + (dtype != AD_BOOL));
}

static void check_written(const selection *s, const model *value, bool adds) {
    const model spread = model_broadcast(value, selected_shape(s));
    for (int64_t i = 0; i < spread.size; i++) {
        const int64_t at = selected(s, i);
        double complex term = model_get(&spread, i);
        if (adds) term += model_get(&s->x, at);
        model_set(&s->x, at, term);
    }
    model_check(&s->x, "the target");
}

/* Returns whether the indices are in range, which they cannot be on an empty axis. */
static bool select_by_indices(rng *r, selection *s, ad_array **indices) {
    const ad_placement placement = ad_placement_of(s->x.array);
    s->axis = (int)rng_range(r, 0, s->x.shape.rank - 1);
    s->covered = (int)rng_range(r, 1, s->x.shape.rank - s->axis);
    s->picked = random_shape(r, 0, 2);
    const int whole = (int)rng_range(r, 0, s->covered - 1);
    bool in_range = true;
    for (int k = 0; k < s->covered; k++) {
        const int64_t length = s->x.shape.dim[s->axis + k];
        const model own =
            any_indices(r, k == whole ? s->picked : smaller_shape(r, s->picked), length, placement);
        const model spread = model_broadcast(&own, s->picked);
        for (int64_t i = 0; i < spread.size; i++)
            s->named[i] = s->named[i] * length + position(&spread, i, length);
        in_range &= length > 0 || spread.size == 0;
        indices[k] = own.array;
    }
    return in_range;
}

static ad_array *select_by_mask(rng *r, selection *s) {
    s->axis = (int)rng_range(r, 0, s->x.shape.rank);
    s->covered = (int)rng_range(r, 0, s->x.shape.rank - s->axis);
    ad_shape shape = {s->covered};
    memcpy(shape.dim, &s->x.shape.dim[s->axis], (size_t)s->covered * sizeof(int64_t));
    const model mask = model_disguised(r, AD_BOOL, shape, ad_placement_of(s->x.array), 0, 1);
    s->picked = AD_SHAPE(0);
    for (int64_t i = 0; i < mask.size; i++)
        if (model_get(&mask, i) != 0) s->named[s->picked.dim[0]++] = i;
    return mask.array;
}

TEST_EACH(gather_reads_any_view_by_any_indices, 6) {
    rng r = {(uint64_t)_i};
    for (int round = 0; round < ROUNDS; round++, models_reset()) {
        selection s = {
            model_disguised(&r, any_dtype(&r), random_shape(&r, 1, 4), any_placement(&r), -99, 99)};
        ad_array *indices[4];
        const bool in_range = select_by_indices(&r, &s, indices);
        ad_array *result =
            ad_gather(s.x.array, s.axis - round % 2 * s.x.shape.rank, s.covered, indices);
        if (in_range)
            check_read(&s, result);
        else
            REFUSED(result, AD_INDEX_OUT_OF_RANGE);
    }
}

TEST_EACH(scatter_assigns_or_adds_to_any_view, 10) {
    rng r = {(uint64_t)_i + 100};
    const bool adds = _i % 2;
    for (int round = 0; round < ROUNDS; round++, models_reset()) {
        selection s = {writable(&r, any_dtype(&r), random_shape(&r, 1, 4), any_placement(&r))};
        ad_array *indices[4];
        const bool in_range = select_by_indices(&r, &s, indices);
        const model value = any_value(&r, &s);
        const ad_status status = (adds ? ad_scatter_add : ad_scatter)(s.x.array, s.axis, s.covered,
                                                                      indices, value.array);
        ck_assert_int_eq(status, in_range ? AD_OK : AD_INDEX_OUT_OF_RANGE);
        if (in_range) check_written(&s, &value, adds);
    }
}

TEST_EACH(masks_read_and_assign_any_view, 6) {
    rng r = {(uint64_t)_i + 200};
    for (int round = 0; round < ROUNDS; round++, models_reset()) {
        selection s = {writable(&r, any_dtype(&r), random_shape(&r, 0, 4), any_placement(&r))};
        const ad_array *mask = select_by_mask(&r, &s);
        check_read(&s, ad_gather_masked(s.x.array, s.axis, mask));
        const model value = any_value(&r, &s);
        OK(ad_scatter_masked(s.x.array, s.axis, mask, value.array));
        check_written(&s, &value, false);
    }
}

TEST_EACH(take_along_axis_broadcasts_both_ways, 3) {
    rng r = {(uint64_t)_i + 300};
    for (int round = 0; round < ROUNDS; round++, models_reset()) {
        const ad_shape shape = random_shape(&r, 1, 4);
        const int axis = (int)rng_range(&r, 0, shape.rank - 1);
        ad_shape of_x = shape, of_indices = shape, lines = shape;
        for (int i = 0; i < shape.rank; i++)
            if (i != axis && rng_range(&r, 0, 2) == 0)
                (round % 2 ? &of_x : &of_indices)->dim[i] = 1;
        const int64_t length = of_x.dim[axis] = lines.dim[axis] = rng_range(&r, 1, 5);
        const model x = model_disguised(&r, any_dtype(&r), of_x, AD_DEVICE, -99, 99);
        const model indices = any_indices(&r, of_indices, length, AD_DEVICE);
        const model all_x = model_broadcast(&x, lines), all = model_broadcast(&indices, shape);
        const model expected =
            model_dense(MUST(ad_take_along_axis(x.array, indices.array, axis)), x.dtype, shape);
        for (int64_t i = 0, index[AD_MAX_RANK]; i < expected.size; i++) {
            unravel(i, shape, index);
            index[axis] = position(&all, i, length);
            expected.at[i] = all_x.at[ravel(index, lines)];
        }
        model_check(&expected, "the result");
    }
}

TEST_EACH(nonzero_lists_indices_in_row_major_order, 3) {
    rng r = {(uint64_t)_i + 400};
    for (int round = 0; round < ROUNDS; round++, models_reset()) {
        const model x =
            model_disguised(&r, any_dtype(&r), random_shape(&r, 1, 4), any_placement(&r), -1, 1);
        int64_t count = 0, next = 0, index[AD_MAX_RANK];
        for (int64_t i = 0; i < x.size; i++)
            count += model_get(&x, i) != 0;
        const model expected =
            model_dense(MUST(ad_nonzero(x.array)), AD_INT64, AD_SHAPE(x.shape.rank, count));
        for (int64_t i = 0; i < x.size; i++) {
            if (model_get(&x, i) == 0) continue;
            unravel(i, x.shape, index);
            for (int axis = 0; axis < x.shape.rank; axis++)
                model_set(&expected, axis * count + next, (double)index[axis]);
            next++;
        }
        model_check(&expected, "the indices");
    }
}

static bool is_before(double complex a, double complex b) {
    return creal(a) != creal(b) ? creal(a) < creal(b) : cimag(a) < cimag(b);
}

TEST_EACH(unique_gives_whichever_results_are_wanted, 16) {
    rng r = {(uint64_t)_i + 500};
    for (int round = 0; round < ROUNDS / 4; round++, models_reset()) {
        const model x =
            model_disguised(&r, any_dtype(&r), random_shape(&r, 0, 3), any_placement(&r), -3, 3);
        int64_t firsts[64], count = 0;
        for (int64_t i = 0; i < x.size; i++) {
            int64_t seen = 0;
            while (seen < count && model_get(&x, firsts[seen]) != model_get(&x, i))
                seen++;
            if (seen == count) firsts[count++] = i;
        }
        ad_array *got[4] = {0};
        OK(ad_unique(x.array, _i & 1 ? &got[0] : NULL, _i & 2 ? &got[1] : NULL,
                     _i & 4 ? &got[2] : NULL, _i & 8 ? &got[3] : NULL));
        for (int i = 0; i < 4; i++) /* a model needs some array */
            if (!got[i]) got[i] = ad_copy(x.array, AD_ROW_MAJOR);
        const model expected[] = {model_dense(got[0], x.dtype, AD_SHAPE(count)),
                                  model_dense(got[1], AD_INT64, AD_SHAPE(count)),
                                  model_dense(got[2], AD_INT64, x.shape),
                                  model_dense(got[3], AD_INT64, AD_SHAPE(count))};
        for (int64_t i = x.size - 1; i >= 0; i--) {
            int64_t place = 0;
            for (int64_t k = 0; k < count; k++)
                place += is_before(model_get(&x, firsts[k]), model_get(&x, i));
            model_set(&expected[0], place, model_get(&x, i));
            model_set(&expected[1], place, (double)i);
            model_set(&expected[2], i, (double)place);
            model_set(&expected[3], place, model_get(&expected[3], place) + 1);
        }
        for (int i = 0; i < 4; i++)
            if (_i >> i & 1) model_check(&expected[i], "a result");
    }
}

TEST(bincount_counts_or_weighs) {
    rng r = {600};
    for (int round = 0; round < 2 * ROUNDS; round++, models_reset()) {
        const ad_shape shape = AD_SHAPE(rng_range(&r, 0, 20));
        const ad_placement placement = any_placement(&r);
        const model x = model_disguised(&r, (ad_dtype)rng_range(&r, AD_BOOL, AD_UINT64), shape,
                                        placement, 0, 9);
        const model weights = model_disguised(&r, (ad_dtype)rng_range(&r, AD_BOOL, AD_FLOAT64),
                                              shape, placement, -9, 9);
        const int64_t least = rng_range(&r, 0, 12);
        int64_t length = least;
        for (int64_t i = 0; i < x.size; i++)
            if (position(&x, i, 0) >= length) length = position(&x, i, 0) + 1;
        const model counts =
            model_dense(MUST(ad_bincount(x.array, least)), AD_INT64, AD_SHAPE(length));
        const model sums = model_dense(MUST(ad_bincount_weighted(x.array, weights.array, least)),
                                       AD_FLOAT64, AD_SHAPE(length));
        for (int64_t i = 0; i < x.size; i++) {
            const int64_t bin = position(&x, i, 0);
            model_set(&counts, bin, model_get(&counts, bin) + 1);
            model_set(&sums, bin, model_get(&sums, bin) + model_get(&weights, i));
        }
        model_check(&counts, "the counts");
        model_check(&sums, "the sums");
    }
}

#define LIST(dtype, T, ...)                                                                        \
    MUST(ad_upload(client(), dtype, AD_SHAPE(LENGTH_OF(((T[]){__VA_ARGS__}))), (T[]){__VA_ARGS__}, \
                   sizeof((T[]){__VA_ARGS__})))
#define INTEGERS(...) LIST(AD_INT64, int64_t, __VA_ARGS__)
#define REALS(...) LIST(AD_FLOAT64, double, __VA_ARGS__)

TEST(unique_parts_nans_and_joins_zeros) {
    ad_array *values, *indices, *inverse, *counts;
    OK(ad_unique(REALS(NAN, -0.0, 2, NAN, 0.0, 2), &values, &indices, &inverse, &counts));
    ASSERT_VALUES(indices, 1, 2, 0, 3);
    ASSERT_VALUES(inverse, 2, 0, 1, 3, 0, 1);
    ASSERT_VALUES(counts, 2, 2, 1, 1);
    ASSERT_VALUES(MUST(ad_unary(AD_ISNAN, values)), 0, 0, 1, 1);
}

TEST(histogram_has_numpys_edges) {
    /* The edge at 0.3 is 3 * 0.1, which is a little more. As float32 the two are equal. */
    ad_array *x = REALS(0, 0.3, 1, 1.0001, -0.0001, NAN, INFINITY, -INFINITY, 0.5);
    ASSERT_VALUES(MUST(ad_histogram(x, 10, 0, 1)), 1, 0, 1, 0, 0, 1, 0, 0, 0, 1);
    ASSERT_VALUES(MUST(ad_histogram(ad_cast(x, AD_FLOAT32), 10, 0, 1)), 1, 0, 0, 1, 0, 1, 0, 0, 0,
                  1);
    ASSERT_VALUES(MUST(ad_histogram(INTEGERS(2, 3, 3, 4), 2, 3, 3)), 0, 2);
    ASSERT_VALUES(MUST(ad_histogram(ad_index(x, 0, 8), 2, 0, 1)), 0, 1);
    ASSERT_VALUES(MUST(ad_histogram(ad_slice(x, 0, 0, 0, 1), 2, 0, 1)), 0, 0);
}

TEST(a_bad_index_is_named_and_nothing_is_written) {
    ad_array *x = ramp(client(), AD_INT32, AD_SHAPE(2, 3)), *value = INTEGERS(9);
    const struct {
        ad_array *indices;
        const char *text;
    } cases[] = {{INTEGERS(0, 3), "index 3 "},
                 {INTEGERS(-3, -4), "index -4 "},
                 {INTEGERS(INT64_MIN), "index -9223372036854775808 "},
                 {INTEGERS(INT64_MAX), "index 9223372036854775807 "},
                 {LIST(AD_UINT64, uint64_t, 1, UINT64_MAX), "index 18446744073709551615 "},
                 {LIST(AD_UINT32, uint32_t, UINT32_MAX), "index 4294967295 "},
                 {LIST(AD_INT8, int8_t, -128), "index -128 "}};
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        ad_array *both[] = {INTEGERS(1), cases[i].indices};
        REFUSED(ad_take(x, both[1], -1), AD_INDEX_OUT_OF_RANGE);
        ERROR_SAYS(cases[i].text);
        ERROR_SAYS("axis 1, of length 3");
        REFUSED(ad_take(ad_slice(x, 0, 0, 0, 1), both[1], 1), AD_INDEX_OUT_OF_RANGE);
        REFUSED(ad_take_along_axis(ad_index(x, 0, 0), both[1], 0), AD_INDEX_OUT_OF_RANGE);
        FAILS(ad_scatter(x, 1, 1, &both[1], value), AD_INDEX_OUT_OF_RANGE);
        FAILS(ad_scatter_add(x, 0, 2, both, value), AD_INDEX_OUT_OF_RANGE);
        ck_assert_int_eq(ad_last_error()->operand, 3);
    }
    FAILS(ad_scatter_masked(x, 0, ad_cast(x, AD_BOOL), INTEGERS(1, 2)), AD_SHAPE_MISMATCH);
    ERROR_SAYS("(5");
    ASSERT_VALUES(x, 0, 1, 2, 3, 4, 5);
    OK(ad_sync(client()));
}

TEST(operands_that_overlap_the_target_are_read_first) {
    ad_array *x = INTEGERS(1, 2, 3, 0);
    OK(ad_scatter(x, 0, 1, &x, x));
    ASSERT_VALUES(x, 0, 1, 2, 3);
    ad_array *reversed = ad_flip(x, 0);
    OK(ad_scatter_add(x, 0, 1, &reversed, x));
    ASSERT_VALUES(x, 3, 3, 3, 3);
    ad_array *flags = LIST(AD_BOOL, uint8_t, 1, 0, 7, 1);
    OK(ad_scatter_masked(ad_flip(flags, 0), 0, flags, ad_slice(flags, 0, 1, 4, 1)));
    ASSERT_VALUES(MUST(ad_nonzero(flags)), 0, 1, 2);
}

TEST(sixteen_bit_floats_are_added_in_float32) {
    for (ad_dtype dtype = AD_FLOAT16; dtype <= AD_BFLOAT16; dtype++) {
        ad_array *x = ad_cast(REALS(5, 0, 7), dtype);
        ad_array *indices = ad_broadcast(INTEGERS(1, -2), AD_SHAPE(4096, 2));
        OK(ad_scatter_add(x, 0, 1, &indices, REALS(1)));
        ASSERT_VALUES(MUST(ad_cast(x, AD_FLOAT32)), 5, 8192, 7);
    }
}

TEST(all_sixteen_axes_can_be_indexed) {
    ad_shape shape = {AD_MAX_RANK};
    ad_array *indices[AD_MAX_RANK];
    for (int axis = 0; axis < AD_MAX_RANK; axis++) {
        shape.dim[axis] = 2;
        indices[axis] = INTEGERS(axis % 2, -1);
    }
    ad_array *x = ramp(client(), AD_INT32, shape);
    OK(ad_scatter_add(x, 0, AD_MAX_RANK, indices, INTEGERS(1)));
    ASSERT_VALUES(MUST(ad_gather(x, 0, AD_MAX_RANK, indices)), 0x5556, 0x10000);
    REFUSED(ad_take(x, ad_broadcast(indices[0], AD_SHAPE(2, 2)), 0), AD_LIMIT_EXCEEDED);
}

TEST(mistakes_are_refused) {
    ad_array *x = ramp(client(), AD_FLOAT32, AD_SHAPE(2, 3)),
             *two[] = {INTEGERS(0, 1), INTEGERS(0, 1, 2)};
    ad_array *complex_x = ad_cast(two[0], AD_COMPLEX64), *mask = ad_cast(two[0], AD_BOOL);
    REFUSED(ad_take(x, REALS(0), 0), AD_DTYPE_MISMATCH);
    REFUSED(ad_take(x, mask, 0), AD_DTYPE_MISMATCH);
    REFUSED(ad_take(x, ad_to(two[0], AD_HOST), 0), AD_PLACEMENT_MISMATCH);
    REFUSED(ad_gather(x, 0, 2, two), AD_SHAPE_MISMATCH);
    REFUSED(ad_gather(x, 1, 2, two), AD_SHAPE_MISMATCH);
    REFUSED(ad_gather(x, 0, 0, two), AD_INVALID_ARGUMENT);
    REFUSED(ad_take_along_axis(x, two[0], 0), AD_SHAPE_MISMATCH);
    REFUSED(ad_gather_masked(x, 1, mask), AD_SHAPE_MISMATCH);
    REFUSED(ad_gather_masked(x, 0, two[0]), AD_DTYPE_MISMATCH);
    FAILS(ad_scatter(x, 0, 1, two, two[0]), AD_SHAPE_MISMATCH);
    FAILS(ad_scatter(x, 1, 1, two, complex_x), AD_DTYPE_MISMATCH);
    FAILS(ad_scatter(ad_broadcast(x, AD_SHAPE(2, 2, 3)), 0, 1, two, x), AD_OVERLAPPING_WRITE);
    REFUSED(ad_nonzero(ad_index(mask, 0, 0)), AD_SHAPE_MISMATCH);
    REFUSED(ad_bincount(INTEGERS(3, -2), 0), AD_INVALID_ARGUMENT);
    ERROR_SAYS("holds -2");
    REFUSED(ad_bincount(INTEGERS(INT64_MAX), 0), AD_LIMIT_EXCEEDED);
    REFUSED(ad_bincount(two[0], -1), AD_INVALID_ARGUMENT);
    REFUSED(ad_bincount_weighted(two[0], two[1], 0), AD_SHAPE_MISMATCH);
    REFUSED(ad_histogram(complex_x, 2, 0, 1), AD_DTYPE_MISMATCH);
    REFUSED(ad_histogram(x, 0, 0, 1), AD_INVALID_ARGUMENT);
    REFUSED(ad_histogram(x, 2, 1, 0), AD_INVALID_ARGUMENT);
    REFUSED(ad_histogram(x, 2, 0, INFINITY), AD_INVALID_ARGUMENT);
    REFUSED(ad_histogram(x, 2, NAN, 1), AD_INVALID_ARGUMENT);
}
