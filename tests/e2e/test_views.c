#include <stdlib.h>

#include "model.h"

#define CHAINS 12

static ad_shape random_shape(rng *r, int max_rank, int64_t max_length) {
    ad_shape shape = {.rank = (int)rng_range(r, 0, max_rank)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dim[axis] = rng_range(r, rng_range(r, 0, 19) > 0, max_length);
    return shape;
}

static ad_shape random_factors(rng *r, int64_t size) {
    ad_shape shape = {.rank = (int)rng_range(r, size != 1, 5)};
    for (int axis = 0; axis < shape.rank - 1; axis++) {
        int64_t factor = rng_range(r, 1, 6);
        while (size % factor != 0)
            factor--;
        size /= shape.dim[axis] = factor;
    }
    if (shape.rank > 0) shape.dim[shape.rank - 1] = size;
    return shape;
}

static int64_t random_bound(rng *r, int64_t length) {
    return rng_range(r, 0, 1) ? AD_NONE : rng_range(r, -length - 2, length + 2);
}

static model random_view(rng *r, model m) {
    static const ad_dtype integers[] = {AD_UINT8, AD_INT16, AD_INT32, AD_UINT32, AD_INT64};
    const int rank = m.shape.rank, axis = rank ? (int)rng_range(r, 0, rank - 1) : 0;
    const int64_t length = rank ? m.shape.dim[axis] : 0;
    model view = m;
    switch (rng_range(r, rank ? 0 : 5, 7)) {
    case 0: {
        const int64_t start = random_bound(r, length), stop = random_bound(r, length),
                      step = rng_range(r, -3, 2);
        return model_slice(&m, axis, start, stop, step >= 0 ? step + 1 : step);
    }
    case 1: return length > 0 ? model_index(&m, axis, rng_range(r, -length, length - 1)) : m;
    case 2: return model_flip(&m, axis);
    case 3: {
        int axes[AD_MAX_RANK];
        for (int i = 0; i < rank; i++)
            axes[i] = i == axis ? rank - 1 : i == rank - 1 ? axis : i;
        return model_permute(&m, axes);
    }
    case 4: {
        const ad_dtype dtype = integers[rng_range(r, 0, LENGTH_OF(integers) - 1)];
        if ((size_t)m.shape.dim[rank - 1] * ad_dtype_size(m.dtype) % ad_dtype_size(dtype) == 0)
            model_reinterpret(&m, dtype, &view);
        return view;
    }
    case 5: {
        ad_shape shape = {.rank = rank + 1, .dim = {rng_range(r, 1, 2)}};
        for (int i = 0; i < rank; i++)
            shape.dim[i + 1] = m.shape.dim[i] == 1 ? rng_range(r, 1, 3) : m.shape.dim[i];
        return rank < 5 && m.size < 200 ? model_broadcast(&m, shape) : m;
    }
    default: {
        const ad_shape shape = random_factors(r, m.size);
        model_reshape(&m, shape, (ad_order)rng_range(r, 0, 1), &view);
        return view;
    }
    }
}

static bool repeats_an_element(const model *m) {
    for (int64_t i = 0; i < m->size; i++)
        for (int64_t j = 0; j < i; j++)
            if (m->at[i] == m->at[j]) return true;
    return false;
}

/* Writes a random range through the view, and reads another back. */
static void exercise_ranges(rng *r, const model *view) {
    const size_t size = ad_dtype_size(view->dtype);
    unsigned char *bytes = malloc((size_t)view->size * size + 1);
    int64_t first = rng_range(r, 0, view->size), count = rng_range(r, 0, view->size - first);
    for (size_t i = 0; i < (size_t)count * size; i++)
        bytes[i] = (unsigned char)rng_bits(r);
    if (repeats_an_element(view)) {
        FAILS(ad_write_range(view->array, first, count, bytes), AD_OVERLAPPING_WRITE);
    } else {
        OK(ad_write_range(view->array, first, count, bytes));
        for (int64_t i = 0; i < count; i++)
            memcpy(view->at[first + i], bytes + (size_t)i * size, size);
    }

    first = rng_range(r, 0, view->size);
    count = rng_range(r, 0, view->size - first);
    OK(ad_read_range(view->array, first, count, bytes));
    for (int64_t i = 0; i < count; i++)
        ck_assert_mem_eq(bytes + (size_t)i * size, view->at[first + i], size);
    free(bytes);
}

TEST_EACH(random_chains_of_views_read_and_write_as_the_model_does, 25) {
    rng r = {(uint64_t)_i};
    for (int chain = 0; chain < (backend_is("sim") ? 2 : CHAINS); chain++) {
        const ad_placement placement = chain % 4 == 3 ? AD_HOST : AD_DEVICE;
        const model base =
            model_random(&r, AD_INT32, random_shape(&r, 4, 6), placement, -99999, 99999);
        model view = base;
        for (int step = 0; step < 6; step++) {
            view = random_view(&r, view);
            model_check(&view, "a view");
        }
        exercise_ranges(&r, &view);
        model_check(&base, "the array under a written view");
        models_reset();
    }
}

TEST(reshape_names_the_axes_that_do_not_merge_and_copies_only_when_allowed) {
    ad_array *x = ramp(client(), AD_INT32, AD_SHAPE(2, 3));
    ad_array *turned = ad_permute(x, 2, (const int[]){1, 0});
    REFUSED(ad_reshape(turned, AD_SHAPE(6), AD_ROW_MAJOR, AD_COPY_NEVER), AD_NEEDS_COPY);
    ERROR_SAYS("axes 0 and 1");
    ERROR_SAYS("AD_COPY_IF_NEEDED");

    ad_array *copied = ad_reshape(turned, AD_SHAPE(-1), AD_ROW_MAJOR, AD_COPY_IF_NEEDED);
    ad_array *viewed = ad_reshape(turned, AD_SHAPE(-1), AD_COLUMN_MAJOR, AD_COPY_IF_NEEDED);
    ad_array *forced = ad_reshape(x, AD_SHAPE(3, 2), AD_COLUMN_MAJOR, AD_COPY_ALWAYS);
    OK(ad_fill(x, ad_int(9)));
    ASSERT_VALUES(copied, 0, 3, 1, 4, 2, 5);
    ASSERT_VALUES(viewed, 9, 9, 9, 9, 9, 9);
    ASSERT_VALUES(forced, 0, 4, 3, 2, 1, 5);
}

TEST(slices_take_any_bounds_and_any_step) {
    ad_array *x = ramp(client(), AD_INT32, AD_SHAPE(5));
    ASSERT_VALUES(ad_slice(x, 0, INT64_MIN + 1, INT64_MAX, INT64_MAX), 0);
    ASSERT_VALUES(ad_slice(x, 0, INT64_MAX, INT64_MIN + 1, INT64_MIN + 1), 4);
    ASSERT_VALUES(ad_slice(ad_slice(x, -1, AD_NONE, AD_NONE, -1), 0, 3, 0, -2), 1, 3);
    ASSERT_SHAPE(ad_slice(x, 0, 4, 2, 1), AD_SHAPE(0));
    REFUSED(ad_slice(x, 0, 0, 5, 0), AD_INVALID_ARGUMENT);
    REFUSED(ad_slice(x, 1, 0, 5, 1), AD_INDEX_OUT_OF_RANGE);
    REFUSED(ad_index(x, 0, 5), AD_INDEX_OUT_OF_RANGE);
    REFUSED(ad_index(x, 0, INT64_MIN), AD_INDEX_OUT_OF_RANGE);
}

TEST(a_view_outlives_the_array_that_it_came_from) {
    ad_array *x = ramp(client(), AD_INT32, AD_SHAPE(4));
    ad_array *tail = ad_slice(x, 0, 2, AD_NONE, 1);
    ad_release(x);
    MUST(ad_full(client(), AD_INT32, AD_SHAPE(4), ad_int(-1), AD_DEVICE));
    ASSERT_VALUES(tail, 2, 3);
}

TEST(sixteen_axes_work_and_a_seventeenth_is_refused) {
    ad_shape shape = {.rank = AD_MAX_RANK};
    int reversed[AD_MAX_RANK];
    for (int axis = 0; axis < AD_MAX_RANK; axis++) {
        shape.dim[axis] = 2;
        reversed[axis] = AD_MAX_RANK - 1 - axis;
    }
    int32_t *got = download(ad_permute(ramp(client(), AD_INT32, shape), AD_MAX_RANK, reversed));
    for (int32_t i = 0; i < 1 << AD_MAX_RANK; i++) {
        int32_t mirrored = 0;
        for (int bit = 0; bit < AD_MAX_RANK; bit++)
            mirrored |= (i >> bit & 1) << (AD_MAX_RANK - 1 - bit);
        if (got[i] != mirrored) ck_abort_msg("element %d is %d", i, got[i]);
    }
    free(got);
    shape.rank++;
    REFUSED(ad_alloc(client(), AD_INT8, shape, AD_ROW_MAJOR, AD_DEVICE), AD_LIMIT_EXCEEDED);
}
