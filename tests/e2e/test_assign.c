/* Making arrays, and copying between them. */
#include <complex.h>
#include <math.h>
#include <stdlib.h>

#include "model.h"

static ad_shape random_shape(rng *r) {
    ad_shape shape = {.rank = (int)rng_range(r, 0, 3)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dim[axis] = rng_range(r, rng_range(r, 0, 19) > 0, 7);
    return shape;
}

/* The simulator compiles a kernel for each pair of dtypes, so it gets a few. */
static ad_dtype random_dtype(rng *r) {
    static const ad_dtype few[] = {AD_UINT8, AD_FLOAT16, AD_INT32};
    return backend_is("sim") ? few[rng_range(r, 0, 2)]
                             : (ad_dtype)rng_range(r, AD_BOOL, AD_COMPLEX128);
}

TEST_EACH(assign_broadcasts_and_casts_between_any_two_views, 10) {
    rng r = {(uint64_t)_i + 100};
    for (int round = 0; round < (backend_is("sim") ? 2 : 30); round++, models_reset()) {
        const ad_placement placement = round % 5 == 4 ? AD_HOST : AD_DEVICE;
        const ad_shape shape = random_shape(&r);
        ad_shape smaller = {.rank = (int)rng_range(&r, 0, shape.rank)};
        for (int axis = 0; axis < smaller.rank; axis++)
            smaller.dim[axis] =
                rng_range(&r, 0, 3) ? shape.dim[axis + shape.rank - smaller.rank] : 1;
        const ad_dtype to = random_dtype(&r), from = random_dtype(&r);
        const model target = model_disguised(&r, to, shape, placement, 0, 99);
        const model value = model_disguised(&r, from, smaller, placement, 0, 99);

        const ad_status status = ad_assign(target.array, value.array);
        bool repeats = false;
        for (int axis = 0; axis < shape.rank; axis++)
            repeats |=
                target.size > 0 && shape.dim[axis] > 1 && ad_strides_of(target.array)[axis] == 0;
        if (repeats) {
            FAILS(status, AD_OVERLAPPING_WRITE);
        } else if (from >= AD_COMPLEX64 && to < AD_COMPLEX64 && to != AD_BOOL) {
            FAILS(status, AD_DTYPE_MISMATCH);
        } else {
            OK(status);
            const model spread = model_broadcast(&value, shape);
            for (int64_t i = 0; i < target.size; i++)
                model_set(&target, i, model_get(&spread, i));
        }
        model_check(&target, "the target");
    }
}

TEST_EACH(overlapping_assignment_reads_its_source_first, 4) {
    rng r = {(uint64_t)_i};
    const model x = model_random(&r, AD_INT32, AD_SHAPE(300, 300), AD_DEVICE, -99999, 99999);
    const model upper = model_slice(&x, 0, 0, -37, 1), lower = model_slice(&x, 0, 37, AD_NONE, 1);
    const model column = model_index(&x, 1, 5);
    const model targets[] = {upper, lower, x, x};
    const model values[] = {lower, upper, model_permute(&x, (const int[]){1, 0}),
                            model_broadcast(&column, x.shape)};
    double complex *before = malloc((size_t)x.size * sizeof *before);
    for (int64_t i = 0; i < targets[_i].size; i++)
        before[i] = model_get(&values[_i], i);
    for (int64_t i = 0; i < targets[_i].size; i++)
        model_set(&targets[_i], i, before[i]);
    free(before);
    OK(ad_assign(targets[_i].array, values[_i].array));
    model_check(&x, "the array");
}

TEST(an_assigned_value_may_have_extra_leading_ones) {
    ad_array *x = ad_alloc(client(), AD_INT32, AD_SHAPE(2, 2), AD_ROW_MAJOR, AD_DEVICE);
    OK(ad_assign(x, ramp(client(), AD_INT32, AD_SHAPE(1, 1, 2, 1))));
    ASSERT_VALUES(x, 0, 0, 1, 1);
}

TEST_EACH(new_memory_reads_as_zeros_after_other_values_held_it, 2) {
    const ad_shape shape = AD_SHAPE(_i ? 1 << 20 : 100);
    for (ad_placement placement = AD_DEVICE; placement <= AD_HOST; placement++) {
        ad_release(MUST(ad_full(client(), AD_UINT8, shape, ad_int(77), placement)));
        unsigned char *got = download(ad_alloc(client(), AD_UINT8, shape, AD_ROW_MAJOR, placement));
        ck_assert(got[0] == 0 && memcmp(got, got + 1, (size_t)shape.dim[0] - 1) == 0);
        free(got);
    }
}

TEST(arange_has_numpys_length_and_values) {
    ad_client *c = client();
    ASSERT_VALUES(ad_arange(c, AD_INT32, ad_int(5), ad_int(-2), ad_int(-3), AD_DEVICE), 5, 2, -1);
    ASSERT_VALUES(ad_arange(c, AD_UINT8, ad_int(253), ad_int(256), ad_int(1), AD_HOST), 253, 254,
                  255);
    ASSERT_VALUES(ad_arange(c, AD_FLOAT64, ad_int(1), ad_float(1.3), ad_float(0.1), AD_DEVICE), 1,
                  1.1, 1.2000000000000002, 1.3000000000000003);
    ASSERT_VALUES(ad_arange(c, AD_FLOAT64, ad_int(2), ad_int(3), ad_float(INFINITY), AD_DEVICE), 2);
    ASSERT_SHAPE(ad_arange(c, AD_INT32, ad_int(3), ad_int(3), ad_int(1), AD_DEVICE), AD_SHAPE(0));

    uint64_t *top = download(
        ad_arange(c, AD_UINT64, ad_uint(UINT64_MAX), ad_uint(UINT64_MAX - 2), ad_int(-1), AD_HOST));
    ck_assert(top[0] == UINT64_MAX && top[1] == UINT64_MAX - 1);
    free(top);
    REFUSED(ad_arange(c, AD_UINT8, ad_int(0), ad_int(257), ad_int(1), AD_DEVICE),
            AD_INVALID_ARGUMENT);
    REFUSED(ad_arange(c, AD_INT32, ad_int(0), ad_int(5), ad_int(0), AD_DEVICE),
            AD_INVALID_ARGUMENT);
    REFUSED(ad_arange(c, AD_FLOAT64, ad_int(0), ad_float(INFINITY), ad_int(1), AD_DEVICE),
            AD_LIMIT_EXCEEDED);
}

TEST(a_literal_that_does_not_fit_is_refused_and_changes_nothing) {
    ad_array *x = ad_full(client(), AD_UINT8, AD_SHAPE(2), ad_int(255), AD_DEVICE);
    FAILS(ad_fill(x, ad_int(256)), AD_INVALID_ARGUMENT);
    ERROR_SAYS("256 does not fit in uint8");
    FAILS(ad_fill(x, ad_int(-1)), AD_INVALID_ARGUMENT);
    FAILS(ad_fill(x, ad_float(NAN)), AD_INVALID_ARGUMENT);
    FAILS(ad_fill(x, ad_complex(1, 1)), AD_DTYPE_MISMATCH);
    ASSERT_VALUES(x, 255, 255);
}

TEST(negative_zeros_survive_the_wire) {
    double *parts =
        download(ad_full(client(), AD_COMPLEX128, AD_RANK0, ad_complex(-0.0, -0.0), AD_DEVICE));
    ck_assert(parts[0] == 0 && signbit(parts[0]) && signbit(parts[1]));
    free(parts);
}

TEST(floats_saturate_as_integers_and_are_true_unless_zero) {
    const float values[] = {0, -0.0F, 0.25F, -6.9F, 3e9F, -INFINITY, NAN};
    ad_array *x = ad_upload(client(), AD_FLOAT32, AD_SHAPE(7), values, sizeof values);
    ASSERT_VALUES(ad_cast(x, AD_INT32), 0, 0, 0, -6, INT32_MAX, INT32_MIN, 0);
    ASSERT_VALUES(ad_cast(x, AD_BOOL), 0, 0, 1, 1, 1, 1, 1);
}

TEST_EACH(to_and_transfer_cross_between_any_two_views, 4) {
    rng r = {(uint64_t)_i + 200};
    const ad_placement from = _i & 1 ? AD_HOST : AD_DEVICE, to = _i & 2 ? AD_HOST : AD_DEVICE;
    for (int round = 0; round < 15; round++, models_reset()) {
        const ad_shape shape = random_shape(&r);
        const model source = model_disguised(&r, AD_INT32, shape, from, -999, 999);
        const model moved = model_dense(ad_to(source.array, to), AD_INT32, shape);
        const model target = model_disguised(&r, AD_INT32, shape, to, 0, 0);
        const ad_status status = ad_transfer(target.array, source.array);
        ck_assert(status == AD_OK || status == AD_OVERLAPPING_WRITE);
        for (int64_t i = 0; i < source.size; i++) {
            model_set(&moved, i, model_get(&source, i));
            if (status == AD_OK) model_set(&target, i, model_get(&source, i));
        }
        ck_assert_int_eq(ad_placement_of(moved.array), to);
        model_check(&moved, "to");
        model_check(&target, "transfer");
    }
}

TEST(a_call_on_host_memory_is_over_when_it_returns) {
    enum { COUNT = 1 << 19 }; /* large enough to be pinned, and so copied asynchronously */
    ad_array *host = ad_alloc(client(), AD_INT32, AD_SHAPE(COUNT), AD_ROW_MAJOR, AD_HOST);
    int32_t *data = MUST(ad_host_data(host));
    for (int round = 1; round <= 8; round++) {
        data[COUNT - 1] = round;
        ad_array *device = MUST(ad_to(host, AD_DEVICE));
        data[COUNT - 1] = -1;
        OK(ad_transfer(host, device));
        ck_assert_int_eq(data[COUNT - 1], round);
        ad_release(device);
    }
    ad_array *backwards = ad_flip(host, 0);
    ck_assert_ptr_eq(ad_host_data(backwards), data + COUNT - 1);
    REFUSED(ad_host_data(ad_to(host, AD_DEVICE)), AD_PLACEMENT_MISMATCH);
    ERROR_SAYS("ad_to(x, AD_HOST)");
}

TEST(bulk_data_passes_through_a_strided_view_in_many_pieces) {
    enum { ROWS = 1031, COLUMNS = 1301 }; /* more than two halves of the staging buffer */
    const size_t bytes = sizeof(int32_t) * ROWS * COLUMNS;
    int32_t *data = malloc(bytes);
    for (int i = 0; i < ROWS * COLUMNS; i++)
        data[i] = i;
    ad_array *x = ad_alloc(client(), AD_INT32, AD_SHAPE(ROWS, COLUMNS), AD_COLUMN_MAJOR, AD_DEVICE);
    OK(ad_write(x, data, bytes));
    int32_t *same = download(x), *turned = download(ad_permute(x, 2, (const int[]){1, 0}));
    ck_assert_int_eq(memcmp(same, data, bytes), 0);
    for (int i = 0; i < ROWS * COLUMNS; i++)
        if (turned[i] != i % ROWS * COLUMNS + i / ROWS)
            ck_abort_msg("element %d is %d", i, turned[i]);
    FAILS(ad_read(x, data, bytes - 1), AD_SHAPE_MISMATCH);
    FAILS(ad_read_range(x, 1, (int64_t)ROWS * COLUMNS, data), AD_INDEX_OUT_OF_RANGE);
    free(data);
    free(same);
    free(turned);
}

TEST(reversing_the_channels_of_an_image_keeps_each_pixel_in_place) {
    enum { PIXELS = 7 * 101 };
    ad_array *image = ramp(client(), AD_INT16, AD_SHAPE(7, 101, 3));
    int16_t reversed[PIXELS][3];
    OK(ad_read(ad_copy(ad_flip(image, -1), AD_ROW_MAJOR), reversed, sizeof reversed));
    for (int pixel = 0; pixel < PIXELS; pixel++)
        for (int channel = 0; channel < 3; channel++)
            ck_assert_int_eq(reversed[pixel][channel], 3 * pixel + 2 - channel);
}
