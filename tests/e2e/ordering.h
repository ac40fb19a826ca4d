/* What the tests of the ordering ops share. Small arrays are left for the disconnect to free. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "daemon.h"
#include "sort_reference.h"

#define DTYPE_COUNT AD_COMPLEX128
#define REAL_DTYPE_COUNT AD_FLOAT64 /* they come first */

/* The simulator is slow, and compiles each kernel that it has not seen. */
static inline bool on_simulator(void) {
    return backend_is("sim");
}

#define DTYPE_CASES (on_simulator() ? 3 : DTYPE_COUNT)
#define REAL_DTYPE_CASES (on_simulator() ? 2 : REAL_DTYPE_COUNT)

static inline ad_dtype dtype_case(int i) {
    static const ad_dtype few[] = {AD_FLOAT32, AD_BOOL, AD_COMPLEX128};
    return on_simulator() ? few[i] : (ad_dtype)(i + 1);
}

/* Large inputs are too slow for the simulator, and the deferring back end runs the CPU's kernels.
 */
#define LARGE_TEST(name, count) \
    TEST_EACH(name, backend_is("cpu") || backend_is("cuda") ? (count) : 0)

static inline int64_t shape_size(ad_shape shape) {
    int64_t size = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        size *= shape.dim[axis];
    return size;
}

static inline ad_array *array_of(ad_dtype dtype, ad_shape shape, const void *data) {
    return MUST(
        ad_upload(client(), dtype, shape, data, (size_t)shape_size(shape) * reference_size(dtype)));
}

static inline ad_array *patterned(pattern kind, ad_dtype dtype, ad_shape shape, rng *r) {
    void *data = pattern_data(kind, dtype, shape_size(shape), r);
    ad_array *x = array_of(dtype, shape, data);
    free(data);
    return x;
}

/* The elements of `x` with `axis` moved last, which the caller frees. NULL gives NULL. */
static inline void *read_rows(const ad_array *x, int axis) {
    if (!x) return NULL;
    const int rank = ad_shape_of(x).rank;
    int axes[AD_MAX_RANK];
    for (int i = 0; i < rank; i++)
        axes[i] = i == rank - 1 ? axis : i + (i >= axis);
    ad_array *rows = MUST(ad_permute(x, rank, axes));
    void *data = download(rows);
    ad_release(rows);
    return data;
}

/* Holds the latest op, which had these operands and results, to its bound on temporary memory. */
static inline void check_scratch(int count, ad_array *const *arrays) {
    uint64_t bound = 1 << 20;
    for (int i = 0; i < count; i++)
        if (arrays[i])
            bound += 2 * (uint64_t)ad_size_of(arrays[i]) * reference_size(ad_dtype_of(arrays[i]));
    ck_assert_uint_le(info_of(client()).scratch_bytes, bound);
}

/* Checks the shape and contents of the first `keep` of a sort. Either result may be NULL. */
static inline void check_results(const ad_array *x, int axis, ad_direction direction, int64_t keep,
                                 ad_array *values, ad_array *indices) {
    ad_shape shape = ad_shape_of(x);
    const int64_t length = shape.dim[axis];
    shape.dim[axis] = keep;
    ad_array *const results[] = {values, indices};
    for (int i = 0; i < 2; i++) {
        if (!results[i]) continue;
        const ad_shape actual = ad_shape_of(results[i]);
        ck_assert_int_eq(ad_dtype_of(results[i]), i == 0 ? ad_dtype_of(x) : AD_INT64);
        ck_assert_int_eq(actual.rank, shape.rank);
        ck_assert_mem_eq(actual.dim, shape.dim, (size_t)shape.rank * sizeof *shape.dim);
    }
    void *data = read_rows(x, axis), *sorted = read_rows(values, axis);
    int64_t *order = read_rows(indices, axis);
    reference_check_sort(ad_dtype_of(x), data, length ? ad_size_of(x) / length : 0, length,
                         direction == AD_DESCENDING, keep, sorted, order);
    free(order);
    free(sorted);
    free(data);
    ad_release(values);
    ad_release(indices);
}

static inline void check_sort(ad_array *x, int axis, ad_direction direction) {
    ad_array *values = MUST(ad_sort(x, axis, direction));
    check_scratch(2, (ad_array *[]){x, values});
    ad_array *indices = MUST(ad_argsort(x, axis, direction));
    check_scratch(2, (ad_array *[]){x, indices});
    check_results(x, axis, direction, ad_shape_of(x).dim[axis], values, indices);
}

static inline void check_topk(ad_array *x, int64_t k, int axis, ad_direction direction) {
    ad_array *values, *indices;
    OK(ad_topk(x, k, axis, direction, &values, &indices));
    if (ad_size_of(values) > 0) check_scratch(3, (ad_array *[]){x, values, indices});
    check_results(x, axis, direction, k, values, indices);
}

/* An array of this shape whose axes are rotated in memory, and stepped, flipped or broadcast. */
static inline ad_array *random_view(pattern kind, ad_dtype dtype, ad_shape shape, rng *r) {
    static const int64_t steps[] = {1, 1, 1, -1, 2, -3, 0};
    const int rank = shape.rank, turn = (int)rng_range(r, 0, rank - 1);
    ad_shape stored = shape;
    int64_t step[AD_MAX_RANK];
    int axes[AD_MAX_RANK];
    for (int i = 0; i < rank; i++) {
        axes[i] = (i + turn) % rank;
        step[i] = steps[rng_range(r, 0, 6)];
        stored.dim[axes[i]] = shape.dim[i] * llabs(step[i]) + 1;
    }
    ad_array *x = ad_permute(patterned(kind, dtype, stored, r), rank, axes);
    for (int i = 0; i < rank; i++)
        if (step[i] != 0) x = ad_slice(ad_slice(x, i, 1, AD_NONE, 1), i, AD_NONE, AD_NONE, step[i]);
    return MUST(ad_broadcast(x, shape));
}

static inline ad_direction random_direction(rng *r) {
    return rng_range(r, 0, 1) ? AD_DESCENDING : AD_ASCENDING;
}

/* Sorting several operands together. `less` compares two elements of `rows`, which are the
 * operands as read_rows() gives them. */
typedef struct operand_rows {
    int count;
    ad_dtype dtype[16];
    void *data[16];
    const void *state;
} operand_rows;

typedef bool operand_less(const operand_rows *rows, int64_t left, int64_t right);

typedef struct row_order {
    const operand_rows *rows;
    operand_less *less;
    int64_t first;
    bool descending;
} row_order;

static inline bool less_within_row(const void *context, int64_t left, int64_t right) {
    const row_order *o = context;
    return o->less(o->rows, o->first + (o->descending ? right : left),
                   o->first + (o->descending ? left : right));
}

static inline void check_together(int count, ad_array *const *operands, ad_array *const *sorted,
                                  int axis, ad_direction direction, operand_less *less,
                                  const void *state) {
    ad_array *all[32];
    for (int i = 0; i < 2 * count; i++)
        all[i] = i < count ? operands[i] : sorted[i - count];
    check_scratch(2 * count, all);

    operand_rows rows = {.count = count, .state = state};
    char *actual[16];
    for (int i = 0; i < count; i++) {
        rows.dtype[i] = ad_dtype_of(operands[i]);
        rows.data[i] = read_rows(operands[i], axis);
        actual[i] = read_rows(sorted[i], axis);
        ad_release(sorted[i]);
    }
    const int64_t length = ad_shape_of(operands[0]).dim[axis];
    int64_t *order = calloc((size_t)length + 1, sizeof *order);
    for (int64_t first = 0; first < ad_size_of(operands[0]); first += length) {
        const row_order o = {&rows, less, first, direction == AD_DESCENDING};
        reference_order_by(less_within_row, &o, length, order);
        for (int i = 0; i < count; i++) {
            const int64_t size = (int64_t)reference_size(rows.dtype[i]);
            for (int64_t at = 0; at < length; at++)
                if (memcmp(actual[i] + (first + at) * size,
                           (char *)rows.data[i] + (first + order[at]) * size, (size_t)size) != 0)
                    ck_abort_msg("operand %d is wrong at %lld in a row of %lld", i, (long long)at,
                                 (long long)length);
        }
    }
    free(order);
    for (int i = 0; i < count; i++) {
        free(rows.data[i]);
        free(actual[i]);
    }
}
