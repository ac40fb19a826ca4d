/* Sort, argsort and sorting by several keys. Every check also holds scratch to its bound. */
#include <math.h>

#include "ordering.h"

TEST(sort_along_each_axis_of_a_3d_array_is_stable_with_no_elementwise_access) {
    rng r = {1};
    ad_array *x = patterned(PATTERN_SPECIALS, AD_FLOAT32, AD_SHAPE(11, 37, 29), &r);
    for (int axis = 0; axis < 3; axis++)
        for (ad_direction direction = AD_ASCENDING; direction <= AD_DESCENDING; direction++) {
            const uint64_t before = info_of(client()).launches;
            ad_array *values = MUST(ad_sort(x, axis, direction));
            ad_array *indices = MUST(ad_argsort(x, axis - 3, direction));
            /* Each is one sort, between two permuted copies unless the axis is contiguous. */
            ck_assert_uint_eq(info_of(client()).launches - before, axis == 2 ? 2 : 6);
            check_results(x, axis, direction, ad_shape_of(x).dim[axis], values, indices);
        }
}

TEST(nans_go_last_and_ties_keep_their_order_and_bits) {
    const float data[] = {-NAN, 0.0F, 1, NAN, -0.0F, -INFINITY, 0.0F};
    const float ascending[] = {-INFINITY, 0.0F, -0.0F, 0.0F, 1, -NAN, NAN};
    const float descending[] = {-NAN, NAN, 1, 0.0F, -0.0F, 0.0F, -INFINITY};
    ad_array *x = array_of(AD_FLOAT32, AD_SHAPE(7), data);
    float sorted[7];
    OK(ad_read(ad_sort(x, 0, AD_ASCENDING), sorted, sizeof sorted));
    ck_assert(memcmp(sorted, ascending, sizeof sorted) == 0);
    OK(ad_read(ad_sort(x, 0, AD_DESCENDING), sorted, sizeof sorted));
    ck_assert(memcmp(sorted, descending, sizeof sorted) == 0);
}

TEST_EACH(each_dtype_sorts_each_pattern, DTYPE_CASES) {
    const ad_dtype dtype = dtype_case(_i);
    const ad_shape shapes[] = {AD_SHAPE(3, 24), AD_SHAPE(1, 1),   AD_SHAPE(3, 25),
                               AD_SHAPE(33, 2), AD_SHAPE(35, 70), AD_SHAPE(2, 1500)};
    rng r = {dtype};
    for (pattern kind = 0; kind < PATTERN_COUNT; kind++)
        for (size_t i = 0; i < (on_simulator() ? 1 : LENGTH_OF(shapes)); i++)
            check_sort(patterned(kind, dtype, shapes[i], &r), 1, random_direction(&r));
}

TEST(empty_arrays_sort) {
    rng r = {1};
    for (int axis = 0; axis < 2; axis++)
        check_sort(patterned(PATTERN_RANDOM, AD_FLOAT32, AD_SHAPE(0, 3), &r), axis, AD_ASCENDING);
}

LARGE_TEST(rows_sort_on_both_sides_of_the_limits_of_the_cpu_network, 1) {
    const ad_shape shapes[] = {AD_SHAPE(31, 64),  AD_SHAPE(32, 64),   AD_SHAPE(32, 512),
                               AD_SHAPE(32, 513), AD_SHAPE(33, 1024), AD_SHAPE(33, 1025),
                               AD_SHAPE(9000, 9)};
    rng r = {1};
    for (size_t i = 0; i < LENGTH_OF(shapes); i++) {
        check_sort(patterned(PATTERN_SMOOTH, AD_FLOAT32, shapes[i], &r), 1, random_direction(&r));
        check_sort(patterned(PATTERN_CROWDED, AD_INT64, shapes[i], &r), 1, random_direction(&r));
    }
}

/* The CPU splits rows of over 131,072 into buckets, and splits a bucket again if it is as long. */
static const struct {
    ad_dtype dtype;
    pattern kind;
    int64_t rows, length;
} long_rows[] = {
    {AD_FLOAT32, PATTERN_RANDOM, 1, 131072},   {AD_FLOAT32, PATTERN_SMOOTH, 2, 131073},
    {AD_FLOAT32, PATTERN_SPECIALS, 1, 140000}, {AD_FLOAT64, PATTERN_SMOOTH, 1, 131072},
    {AD_FLOAT64, PATTERN_RANDOM, 1, 131073},   {AD_INT64, PATTERN_CROWDED, 1, 150000},
    {AD_UINT32, PATTERN_CROWDED, 1, 270000},   {AD_BOOL, PATTERN_SPECIALS, 1, 200000},
    {AD_INT8, PATTERN_RANDOM, 1, 140000},      {AD_FLOAT16, PATTERN_REVERSED, 1, 140000},
    {AD_INT32, PATTERN_SORTED, 1, 140000},     {AD_INT16, PATTERN_CONSTANT, 1, 140000},
};

LARGE_TEST(long_rows_sort, LENGTH_OF(long_rows)) {
    rng r = {(uint64_t)_i};
    const ad_shape shape = AD_SHAPE(long_rows[_i].rows, long_rows[_i].length);
    check_sort(patterned(long_rows[_i].kind, long_rows[_i].dtype, shape, &r), 1,
               random_direction(&r));
}

TEST(any_view_sorts_along_any_axis) {
    rng r = {1};
    for (int round = 0; round < (on_simulator() ? 6 : 200); round++) {
        ad_shape shape = {.rank = (int)rng_range(&r, 1, 4)};
        for (int axis = 0; axis < shape.rank; axis++)
            shape.dim[axis] = rng_range(&r, 1, 6);
        const ad_dtype dtype =
            on_simulator() ? AD_FLOAT32 : (ad_dtype)rng_range(&r, 1, DTYPE_COUNT);
        ad_array *x = random_view(PATTERN_SPECIALS, dtype, shape, &r);
        const int axis = (int)rng_range(&r, 0, shape.rank - 1);
        check_sort(x, axis, random_direction(&r));
        check_topk(x, rng_range(&r, 0, shape.dim[axis]), axis, random_direction(&r));
    }
}

TEST(evenly_spaced_rows_are_sorted_where_they_lie) {
    rng r = {1};
    ad_array *x = patterned(PATTERN_TIES, AD_FLOAT32, AD_SHAPE(9, 30), &r);
    ad_array *views[] = {ad_slice(x, 1, 3, 27, 1), ad_slice(x, 0, AD_NONE, AD_NONE, -2),
                         ad_broadcast(ad_index(x, 0, 4), AD_SHAPE(5, 30))};
    for (size_t i = 0; i < LENGTH_OF(views); i++) {
        const uint64_t before = info_of(client()).launches;
        ad_array *values = MUST(ad_sort(views[i], 1, AD_ASCENDING));
        ck_assert_uint_eq(info_of(client()).launches - before, 1);
        check_results(views[i], 1, AD_ASCENDING, ad_shape_of(views[i]).dim[1], values, NULL);
    }
}

TEST(host_arrays_sort_into_host_arrays) {
    rng r = {1};
    ad_array *x = ad_to(patterned(PATTERN_SPECIALS, AD_FLOAT64, AD_SHAPE(40, 50), &r), AD_HOST);
    ck_assert_int_eq(ad_placement_of(MUST(ad_sort(x, 0, AD_ASCENDING))), AD_HOST);
    check_sort(x, 0, AD_DESCENDING);
}

/* ---- Several operands ----------------------------------------------------------------------- */

static bool less_by_first_keys(const operand_rows *rows, int64_t left, int64_t right) {
    int order = 0;
    for (int i = 0; order == 0 && i < *(const int *)rows->state; i++)
        order = reference_compare(rows->dtype[i], rows->data[i], left, rows->data[i], right);
    return order < 0;
}

static void check_keys(int count, ad_array *const *operands, int keys, int axis,
                       ad_direction direction) {
    ad_array *sorted[16];
    OK(ad_sort_together(count, operands, keys, axis, direction, sorted));
    check_together(count, operands, sorted, axis, direction, less_by_first_keys, &keys);
}

TEST(operands_of_any_dtypes_and_views_sort_by_their_first_keys) {
    rng r = {1};
    for (int round = 0; round < (on_simulator() ? 2 : 120); round++) {
        const int count = round % 20 == 19 ? 16 : (int)rng_range(&r, 2, 4);
        const ad_shape shape =
            AD_SHAPE(rng_range(&r, 1, 3), rng_range(&r, 1, 60), rng_range(&r, 1, 2));
        ad_array *operands[16];
        for (int i = 0; i < count; i++)
            operands[i] = random_view(rng_range(&r, 0, 2) ? PATTERN_TIES : PATTERN_SPECIALS,
                                      (ad_dtype)rng_range(&r, 1, DTYPE_COUNT), shape, &r);
        check_keys(count, operands, (int)rng_range(&r, 1, count), 1, random_direction(&r));
    }
}

TEST(narrow_keys_share_one_sort) {
    rng r = {1};
    const ad_dtype dtypes[] = {AD_BOOL, AD_INT8, AD_FLOAT16, AD_FLOAT32};
    ad_array *operands[4], *sorted[4];
    for (int i = 0; i < 4; i++)
        operands[i] = patterned(PATTERN_TIES, dtypes[i], AD_SHAPE(200), &r);
    const uint64_t before = info_of(client()).launches;
    OK(ad_sort_together(4, operands, 4, 0, AD_ASCENDING, sorted));
    ck_assert_uint_eq(info_of(client()).launches - before,
                      2 + 4); /* a map, a sort and the gathers */
    check_together(4, operands, sorted, 0, AD_ASCENDING, less_by_first_keys, &(int){4});
}

TEST(operands_must_share_a_shape_and_have_enough_keys) {
    rng r = {1};
    ad_array *operands[] = {patterned(PATTERN_TIES, AD_INT32, AD_SHAPE(4), &r),
                            patterned(PATTERN_TIES, AD_INT32, AD_SHAPE(5), &r)};
    ad_array *sorted[2] = {operands[0], operands[1]};
    ck_assert_int_eq(ad_sort_together(2, operands, 1, 0, AD_ASCENDING, sorted), AD_SHAPE_MISMATCH);
    ck_assert_int_eq(ad_last_error()->operand, 1);
    ck_assert(!sorted[0] && !sorted[1]);
    ck_assert_int_eq(ad_sort_together(1, operands, 2, 0, AD_ASCENDING, sorted),
                     AD_INVALID_ARGUMENT);
}

/* ---- Sizes at which the bound on scratch binds ---------------------------------------------- */

static bool less_by_first_byte(const operand_rows *rows, int64_t left, int64_t right) {
    return ((const uint8_t *)rows->data[0])[left] < ((const uint8_t *)rows->data[0])[right];
}

LARGE_TEST(narrow_operands_are_sorted_in_parts_that_fit, 4) {
    const ad_shape shapes[] = {AD_SHAPE(400001), AD_SHAPE(200000, 2), AD_SHAPE(3, 100, 1500),
                               AD_SHAPE(3, 100, 1500)};
    const int axes[] = {0, 0, 1, 2};
    rng r = {(uint64_t)_i};
    ad_array *operands[] = {patterned(PATTERN_SPECIALS, AD_UINT8, shapes[_i], &r),
                            ad_flip(patterned(PATTERN_RANDOM, AD_INT8, shapes[_i], &r), 0)};
    ad_array *sorted[2];
    const ad_direction direction = (ad_direction)(_i % 2);
    OK(ad_sort_together(2, operands, 1, axes[_i], direction, sorted));
    check_together(2, operands, sorted, axes[_i], direction, less_by_first_byte, NULL);
}

LARGE_TEST(one_strided_row_of_wide_keys_fits, 3) {
    const ad_dtype dtypes[] = {AD_FLOAT64, AD_COMPLEX64, AD_COMPLEX128};
    rng r = {(uint64_t)_i};
    ad_array *x = ad_flip(patterned(PATTERN_SPECIALS, dtypes[_i], AD_SHAPE(140000), &r), 0);
    check_sort(x, 0, AD_ASCENDING);
    check_topk(x, 10, 0, AD_DESCENDING);
}

/* Zeros cost little to sort and nothing to check, so this can afford every dtype at a size where
 * the bound's 1 MiB hides less than a byte an element. */
LARGE_TEST(scratch_is_bounded_for_each_dtype_and_layout, DTYPE_COUNT) {
    const ad_dtype dtype = (ad_dtype)(_i + 1);
    const ad_shape shapes[] = {AD_SHAPE(1200000, 1), AD_SHAPE(400000, 3), AD_SHAPE(2, 600000)};
    for (size_t i = 0; i < LENGTH_OF(shapes); i++) {
        ad_array *zeros = ad_alloc(client(), dtype, shapes[i], AD_ROW_MAJOR, AD_DEVICE);
        ad_array *x = MUST(ad_flip(zeros, 0)), *results[2] = {0};
        for (int op = 0; op < (dtype <= REAL_DTYPE_COUNT ? 5 : 4); op++) {
            if (op == 0) results[0] = MUST(ad_sort(x, 0, AD_ASCENDING));
            if (op == 1) results[0] = MUST(ad_argsort(x, 0, AD_ASCENDING));
            if (op == 2 || op == 3)
                OK(ad_topk(x, op == 2 ? 1 : shapes[i].dim[0] / 2, 0, AD_ASCENDING, &results[0],
                           &results[1]));
            if (op == 4) results[0] = MUST(ad_median(x, 0, AD_NAN_SKIP));
            check_scratch(3, (ad_array *[]){x, results[0], results[1]});
            ad_release(results[0]);
            ad_release(results[1]);
            results[1] = NULL;
        }
        ad_release(x);
        ad_release(zeros);
    }
}
