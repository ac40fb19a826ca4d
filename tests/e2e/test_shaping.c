/* Joining, padding, repeating and patterns, each held against its definition by index. */
#include <assert.h>
#include <complex.h>
#include <math.h>
#include <stdlib.h>

#include "model.h"

/* Runs the statement after it for each element `i` of a model, whose indices are in `at`. */
#define EACH_ELEMENT(m) \
    for (int64_t i = 0, at[AD_MAX_RANK] = {0}; i < (m).size && (unravel(i, (m).shape, at), 1); i++)

static ad_shape random_shape(rng *r, int least_rank) {
    ad_shape shape = {(int)rng_range(r, least_rank, 3)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dim[axis] = rng_range(r, rng_range(r, 0, 5) > 0, 4);
    return shape;
}

/* The simulator compiles a kernel for each dtype. */
static model random_input(rng *r, int least_rank) {
    const ad_dtype dtype =
        backend_is("sim") ? AD_INT16 : (ad_dtype)rng_range(r, AD_BOOL, AD_COMPLEX128);
    const ad_placement placement = rng_range(r, 0, 4) == 0 ? AD_HOST : AD_DEVICE;
    return model_disguised(r, dtype, random_shape(r, least_rank), placement, -99, 99);
}

static int rounds(void) {
    return backend_is("sim") ? 20 : 120;
}

static double complex element(const model *m, const int64_t *at) {
    return model_get(m, ravel(at, m->shape));
}

static int64_t modulo(int64_t a, int64_t n) {
    assert(n > 0);
    return (a % n + n) % n;
}

/* ---- Joining ------------------------------------------------------------------------------- */

/* Returns how many launches it took. */
static uint64_t check_concat(const model *pieces, int count, int axis, ad_dtype dtype) {
    ad_array *arrays[100] = {0};
    ad_shape shape = pieces[0].shape;
    shape.dim[axis] = 0;
    for (int k = 0; k < count; k++) {
        arrays[k] = pieces[k].array;
        shape.dim[axis] += pieces[k].shape.dim[axis];
    }
    const uint64_t before = info_of(client()).launches;
    const model y = model_dense(ad_concat(count, arrays, axis - shape.rank), dtype, shape);
    const uint64_t launches = info_of(client()).launches - before;
    EACH_ELEMENT(y) {
        const model *piece = pieces;
        for (; at[axis] >= piece->shape.dim[axis]; piece++)
            at[axis] -= piece->shape.dim[axis];
        model_set(&y, i, element(piece, at));
    }
    model_check(&y, "concat");
    return launches;
}

TEST(concat_takes_every_dtype_view_and_count) {
    rng r = {1};
    for (int round = 0; round < rounds(); round++, models_reset()) {
        model pieces[100] = {random_input(&r, 1)};
        const int count = (int)(round % 20 == 0 ? rng_range(&r, 31, 70) : rng_range(&r, 1, 4));
        ad_shape shape = pieces[0].shape;
        const int axis = (int)rng_range(&r, 0, shape.rank - 1);
        for (int k = 1; k < count; k++) {
            shape.dim[axis] = rng_range(&r, 0, 3);
            pieces[k] = model_disguised(&r, pieces[0].dtype, shape,
                                        ad_placement_of(pieces[0].array), -99, 99);
        }
        check_concat(pieces, count, axis, pieces[0].dtype);
    }
}

TEST(large_joins_of_narrow_pieces_are_right) {
    static const struct {
        ad_dtype first, rest;
        int64_t inner;
        int count, widths[10];
    } cases[] = {
        {AD_FLOAT32, AD_FLOAT32, 1, 3, {1, 1, 1}},
        {AD_INT8, AD_FLOAT32, 2, 3, {4, 0, 2}},
        {AD_UINT8, AD_UINT8, 1, 2, {3, 1}},
        {AD_INT32, AD_INT32, 1, 10, {1, 2, 1, 1, 3, 1, 1, 1, 1, 1}},
    };
    rng r = {2};
    for (size_t c = 0; c < LENGTH_OF(cases); c++, models_reset()) {
        int64_t row = 0;
        for (int k = 0; k < cases[c].count; k++)
            row += cases[c].widths[k] * cases[c].inner;
        model pieces[10] = {0};
        for (int k = 0; k < cases[c].count; k++)
            pieces[k] = model_random(&r, k == 0 ? cases[c].first : cases[c].rest,
                                     AD_SHAPE(33001 / row, cases[c].widths[k], cases[c].inner),
                                     AD_DEVICE, -99, 99);
        pieces[0] = model_flip(&pieces[0], 0);
        const uint64_t launches = check_concat(pieces, cases[c].count, 1, cases[c].rest);
        if (c < 2 && strcmp(info_of(client()).backend, "cuda") == 0) ck_assert_uint_eq(launches, 1);
    }
}

TEST(stack_puts_each_array_at_its_index) {
    rng r = {3};
    for (int round = 0; round < rounds(); round++, models_reset()) {
        model pieces[40] = {random_input(&r, 0)};
        ad_array *arrays[40] = {pieces[0].array};
        const int count = (int)(round % 20 == 0 ? 33 : rng_range(&r, 1, 4));
        for (int k = 1; k < count; k++) {
            pieces[k] = model_disguised(&r, pieces[0].dtype, pieces[0].shape,
                                        ad_placement_of(arrays[0]), -99, 99);
            arrays[k] = pieces[k].array;
        }
        ad_shape shape = pieces[0].shape;
        const int axis = (int)rng_range(&r, 0, shape.rank++);
        memmove(&shape.dim[axis + 1], &shape.dim[axis], 4 * sizeof shape.dim[0]);
        shape.dim[axis] = count;
        const model y = model_dense(ad_stack(count, arrays, axis - round % 2 * shape.rank),
                                    pieces[0].dtype, shape);
        EACH_ELEMENT(y) {
            const model *piece = &pieces[at[axis]];
            memmove(&at[axis], &at[axis + 1], 4 * sizeof at[0]);
            model_set(&y, i, element(piece, at));
        }
        model_check(&y, "stack");
    }
}

TEST(a_join_of_many_promotes_over_all_and_numbers_its_operands_truly) {
    enum { COUNT = 1100 }; /* three levels */
    ad_array *values = ramp(client(), AD_FLOAT16, AD_SHAPE(COUNT)), *arrays[COUNT];
    for (int k = 0; k < COUNT; k++)
        arrays[k] = MUST(ad_index(values, 0, k));
    arrays[0] = MUST(ad_cast(arrays[0], AD_INT8));
    for (int k = 1; k < 32; k++)
        arrays[k] = MUST(ad_cast(arrays[k], AD_UINT8));
    ck_assert_int_eq(ad_dtype_of(MUST(ad_stack(32, arrays, 0))), AD_INT16);

    const uint64_t handles = info_of(client()).handles;
    ad_array *all = MUST(ad_stack(COUNT, arrays, 0));
    ck_assert_uint_eq(info_of(client()).handles, handles + 1);
    ck_assert_int_eq(ad_dtype_of(all), AD_FLOAT16);
    void *joined = download(all), *expected = download(values);
    ck_assert_mem_eq(joined, expected, COUNT * sizeof(uint16_t));
    free(joined);
    free(expected);

    arrays[77] = values;
    REFUSED(ad_stack(COUNT, arrays, 0), AD_SHAPE_MISMATCH);
    ERROR_SAYS("'operand 77' has shape (1100");
    ck_assert_int_eq(ad_last_error()->operand, 77);
    arrays[64] = MUST(ad_to(arrays[64], AD_HOST));
    REFUSED(ad_stack(COUNT, arrays, 0), AD_PLACEMENT_MISMATCH);
    ERROR_SAYS("'operand 64' is on the host");
}

TEST(a_graph_records_a_join_of_many) {
    ad_graph *graph = MUST(ad_graph_new(client()));
    ad_array *x = MUST(ad_graph_input(graph, AD_INT16, AD_SHAPE(2))), *arrays[40];
    for (int k = 0; k < 40; k++)
        arrays[k] = k == 39 ? ramp(client(), AD_INT16, AD_SHAPE(3)) : x;
    ad_array *y = MUST(ad_slice(ad_concat(40, arrays, 0), 0, -7, AD_NONE, 1));
    OK(ad_graph_finish(graph, 1, &y));
    ad_array *input = MUST(ad_upload(client(), AD_INT16, AD_SHAPE(2), (int16_t[]){8, 9}, 4));
    OK(ad_graph_replay(graph, 1, &input, 1, &y));
    ASSERT_VALUES(y, 8, 9, 8, 9, 0, 1, 2);
}

TEST(roll_takes_any_shift) {
    rng r = {4};
    for (int round = 0; round < rounds(); round++, models_reset()) {
        const model x = random_input(&r, 1);
        const int axis = (int)rng_range(&r, 0, x.shape.rank - 1);
        const int64_t shift = round % 10 == 0 ? INT64_MIN : rng_range(&r, -9, 9);
        const model y = model_dense(ad_roll(x.array, shift, axis), x.dtype, x.shape);
        EACH_ELEMENT(y) {
            at[axis] = modulo(at[axis] - shift % x.shape.dim[axis], x.shape.dim[axis]);
            model_set(&y, i, element(&x, at));
        }
        model_check(&y, "roll");
    }
}

/* ---- Padding and repeating ----------------------------------------------------------------- */

/* Where index `i` of a padded axis comes from, or -1. */
static int64_t padded_from(int64_t i, int64_t n, ad_pad_mode mode) {
    if (i >= 0 && i < n) return i;
    if (mode == AD_PAD_CONSTANT) return -1;
    if (mode == AD_PAD_WRAP) return modulo(i, n);
    if (mode == AD_PAD_EDGE || n == 1) return i < 0 ? 0 : n - 1;
    return padded_from(i < 0 ? -i : 2 * (n - 1) - i, n, mode);
}

TEST_EACH(pad_fills_borders_of_any_length, 4) {
    const ad_pad_mode mode = (ad_pad_mode)_i;
    rng r = {5 + (uint64_t)_i};
    for (int round = 0; round < rounds() / 2; round++, models_reset()) {
        const model x = random_input(&r, 0);
        ad_shape low = {x.shape.rank}, high = low, shape = x.shape;
        for (int axis = 0; axis < shape.rank; axis++) {
            if (shape.dim[axis] == 0 && mode != AD_PAD_CONSTANT) continue;
            const int64_t longest = axis == round % 3 ? 25 : 2;
            shape.dim[axis] += low.dim[axis] = rng_range(&r, 0, longest);
            shape.dim[axis] += high.dim[axis] = rng_range(&r, 0, longest);
        }
        const model y = model_dense(ad_pad(x.array, low, high, mode, ad_int(100)), x.dtype, shape);
        EACH_ELEMENT(y) {
            bool inside = true;
            for (int axis = 0; axis < shape.rank; axis++) {
                at[axis] = padded_from(at[axis] - low.dim[axis], x.shape.dim[axis], mode);
                inside &= at[axis] >= 0;
            }
            model_set(&y, i, inside ? element(&x, at) : 100);
        }
        model_check(&y, "pad");
    }
}

TEST(repeat_takes_one_count_or_one_for_each) {
    rng r = {9};
    for (int round = 0; round < rounds(); round++, models_reset()) {
        const model x = random_input(&r, 1);
        const int axis = (int)rng_range(&r, 0, x.shape.rank - 1), form = round % 4;
        const ad_dtype dtype =
            backend_is("sim") ? AD_INT16 : (ad_dtype)rng_range(&r, AD_BOOL, AD_UINT64);
        const ad_shape counts = form < 2 ? AD_RANK0 : AD_SHAPE(x.shape.dim[axis]);
        const model times = model_disguised(&r, dtype, counts, ad_placement_of(x.array), 0, 3);

        int64_t from[12] = {0};
        ad_shape shape = x.shape;
        shape.dim[axis] = 0;
        for (int64_t k = 0; k < x.shape.dim[axis]; k++)
            for (int n = (int)creal(model_get(&times, k % times.size)); n > 0; n--)
                from[shape.dim[axis]++] = k;
        const model y =
            model_dense(form == 0 ? ad_repeat(x.array, (int64_t)creal(model_get(&times, 0)), axis)
                                  : ad_repeat_each(x.array, times.array, axis),
                        x.dtype, shape);
        EACH_ELEMENT(y) {
            at[axis] = from[at[axis]];
            model_set(&y, i, element(&x, at));
        }
        model_check(&y, "repeat");
    }
}

static void check_tile(const model *x, ad_shape times) {
    ad_shape shape = {x->shape.rank > times.rank ? x->shape.rank : times.rank};
    for (int back = 1; back <= shape.rank; back++)
        shape.dim[shape.rank - back] =
            (back <= x->shape.rank ? x->shape.dim[x->shape.rank - back] : 1) *
            (back <= times.rank ? times.dim[times.rank - back] : 1);
    const model y = model_dense(ad_tile(x->array, times), x->dtype, shape);
    EACH_ELEMENT(y) {
        int64_t *own = at + shape.rank - x->shape.rank;
        for (int axis = 0; axis < x->shape.rank; axis++)
            own[axis] %= x->shape.dim[axis];
        model_set(&y, i, element(x, own));
    }
    model_check(&y, "tile");
}

TEST(tile_takes_counts_of_any_rank) {
    rng r = {10};
    for (int round = 0; round < rounds(); round++, models_reset()) {
        const model x = random_input(&r, 0);
        check_tile(&x, random_shape(&r, 0));
    }
}

TEST(tile_may_need_more_axes_than_an_array_has) {
    rng r = {11};
    const ad_shape twos = AD_SHAPE(2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2);
    const model x = model_random(&r, AD_INT16, twos, AD_DEVICE, -99, 99);
    const model flipped = model_flip(&x, 0);
    check_tile(&flipped, AD_SHAPE(2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2));
    models_reset();
}

/* ---- Patterns ------------------------------------------------------------------------------ */

TEST(tril_triu_and_eye_take_any_diagonal) {
    rng r = {12};
    for (int round = 0; round < rounds(); round++, models_reset()) {
        const model x = random_input(&r, 2);
        const int last = x.shape.rank - 1;
        const int64_t k = round == 0 ? INT64_MIN : round == 1 ? INT64_MAX : rng_range(&r, -4, 4);
        const model lower = model_dense(ad_tril(x.array, k), x.dtype, x.shape);
        const model upper = model_dense(ad_triu(x.array, k), x.dtype, x.shape);
        EACH_ELEMENT(x) {
            if (at[last] - at[last - 1] <= k) model_set(&lower, i, model_get(&x, i));
            if (at[last] - at[last - 1] >= k) model_set(&upper, i, model_get(&x, i));
        }
        model_check(&lower, "tril");
        model_check(&upper, "triu");

        const ad_shape shape = AD_SHAPE(x.shape.dim[0], x.shape.dim[1]);
        const model eye = model_dense(
            ad_eye(client(), x.dtype, shape.dim[0], shape.dim[1], k, ad_placement_of(x.array)),
            x.dtype, shape);
        EACH_ELEMENT(eye) model_set(&eye, i, at[1] - at[0] == k);
        model_check(&eye, "eye");
    }
}

TEST(a_triangle_of_nans_has_true_zeros_and_fuses) {
    const uint64_t launches = info_of(client()).launches;
    ad_array *nans = ad_full(client(), AD_FLOAT32, AD_SHAPE(2, 2), ad_float(NAN), AD_DEVICE);
    ad_array *upper = ad_triu(nans, 1), *neither = ad_tril(upper, 0);
    ad_release(nans);
    ad_release(upper);
    ck_assert_uint_eq(info_of(client()).launches, launches + 1);
    ASSERT_VALUES(MUST(neither), 0, 0, 0, 0);
}

static ad_array *linspace(ad_dtype dtype, double start, double stop, int64_t count, bool endpoint) {
    return ad_linspace(client(), dtype, ad_float(start), ad_float(stop), count, endpoint,
                       AD_DEVICE);
}

TEST(linspace_has_the_values_of_numpy) {
    ASSERT_VALUES(MUST(linspace(AD_FLOAT64, 1, 2, 5, true)), 1, 1.25, 1.5, 1.75, 2);
    ASSERT_VALUES(MUST(linspace(AD_FLOAT64, 1, 2, 4, false)), 1, 1.25, 1.5, 1.75);
    ASSERT_VALUES(MUST(linspace(AD_FLOAT64, 7, 9, 1, true)), 7);
    ASSERT_SHAPE(MUST(linspace(AD_FLOAT64, 7, 9, 0, true)), AD_SHAPE(0));
    ASSERT_VALUES(MUST(linspace(AD_INT16, -2, 1, 5, true)), -2, -2, -1, 0, 1);

    /* 49 * (1 / 49) is below 1, and the second step underflows. */
    ASSERT_VALUES(MUST(ad_index(linspace(AD_FLOAT64, 0, 1, 50, true), 0, -1)), 1);
    ASSERT_VALUES(MUST(linspace(AD_FLOAT64, 0, 0x1p-1074, 5, true)), 0, 0, 0, 0x1p-1074, 0x1p-1074);

    ad_array *z =
        ad_linspace(client(), AD_COMPLEX64, ad_int(1), ad_complex(2, -4), 3, true, AD_DEVICE);
    ASSERT_VALUES(MUST(ad_reinterpret(z, AD_FLOAT32)), 1, 0, 1.5, -2, 2, -4);
}

TEST(each_refusal_names_its_cause) {
    ad_array *x = ramp(client(), AD_INT16, AD_SHAPE(2, 3)), *row = MUST(ad_index(x, 0, 0));
    ad_array *one = MUST(ad_index(row, 0, 0)), *empty = MUST(ad_slice(row, 0, 0, 0, 1));
    REFUSED(ad_concat(2, (ad_array *[]){x, ad_slice(x, 1, 0, 2, 1)}, 0), AD_SHAPE_MISMATCH);
    ERROR_SAYS("only axis 0 may differ");
    ck_assert_int_eq(ad_last_error()->expected.shape.dim[1], 3);
    REFUSED(ad_concat(2, (ad_array *[]){x, row}, 1), AD_SHAPE_MISMATCH);
    REFUSED(ad_concat(1, &one, 0), AD_SHAPE_MISMATCH);
    REFUSED(ad_concat(-1, &x, 0), AD_INVALID_ARGUMENT);
    REFUSED(ad_stack(1, &x, 3), AD_INDEX_OUT_OF_RANGE);
    ad_array *deep = ad_tile(one, AD_SHAPE(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1));
    REFUSED(ad_stack(1, &deep, 0), AD_LIMIT_EXCEEDED);

    const ad_shape two = AD_SHAPE(2);
    REFUSED(ad_pad(x, two, two, AD_PAD_EDGE, ad_int(0)), AD_SHAPE_MISMATCH);
    REFUSED(ad_pad(row, two, AD_SHAPE(-1), AD_PAD_EDGE, ad_int(0)), AD_INVALID_ARGUMENT);
    REFUSED(ad_pad(row, two, AD_SHAPE(INT64_MAX), AD_PAD_EDGE, ad_int(0)), AD_LIMIT_EXCEEDED);
    REFUSED(ad_pad(row, two, two, AD_PAD_CONSTANT, ad_int(1 << 20)), AD_INVALID_ARGUMENT);
    REFUSED(ad_pad(empty, two, two, AD_PAD_WRAP, ad_int(0)), AD_SHAPE_MISMATCH);
    ERROR_SAYS("only a constant can pad it");

    REFUSED(ad_repeat(x, -1, 0), AD_INVALID_ARGUMENT);
    REFUSED(ad_tile(x, AD_SHAPE(INT64_C(1) << 40)), AD_LIMIT_EXCEEDED);
    REFUSED(ad_repeat_each(x, row, 0), AD_SHAPE_MISMATCH);
    REFUSED(ad_repeat_each(x, ad_cast(row, AD_FLOAT32), 1), AD_DTYPE_MISMATCH);
    ad_array *counts = ad_upload(client(), AD_INT64, AD_SHAPE(3), (int64_t[]){5, -1, 2}, 24);
    REFUSED(ad_repeat_each(x, counts, 1), AD_INVALID_ARGUMENT);
    ERROR_SAYS("a negative count");
    OK(ad_write(counts, (int64_t[]){INT64_MAX, INT64_MAX, 3}, 24)); /* the sum wraps to 1 */
    REFUSED(ad_repeat_each(x, counts, 1), AD_LIMIT_EXCEEDED);

    REFUSED(ad_tril(row, 0), AD_SHAPE_MISMATCH);
    REFUSED(ad_eye(client(), AD_INT16, -1, 1, 0, AD_DEVICE), AD_INVALID_ARGUMENT);
    REFUSED(linspace(AD_FLOAT64, 0, 1, -1, true), AD_INVALID_ARGUMENT);
    REFUSED(ad_linspace(client(), AD_FLOAT64, ad_int(0), ad_complex(0, 1), 2, true, AD_DEVICE),
            AD_DTYPE_MISMATCH);
    OK(ad_sync(client()));
}
