/* resize and conv_transpose, each held against its definition. */
#include <complex.h>
#include <math.h>
#include <stdlib.h>

#include "model.h"

/* The result at `at`, whose indices before `axis` are the input's already. */
static double resized_element(const model *x, ad_shape shape, ad_resize_mode mode, int64_t *at,
                              int axis) {
    if (axis == shape.rank) return creal(model_get(x, ravel(at, x->shape)));
    const int64_t index = at[axis], from = x->shape.dim[axis], to = shape.dim[axis];
    double place = fmax(((double)index + 0.5) * (double)from / (double)to - 0.5, 0);
    if (mode == AD_RESIZE_NEAREST) place = floorf((float)index * ((float)from / (float)to));
    if (mode == AD_RESIZE_LINEAR_CORNERS)
        place = to > 1 ? (double)(index * (from - 1)) / (double)(to - 1) : 0;

    double sum = 0;
    for (at[axis] = 0; at[axis] < from; at[axis]++) {
        const double weight = 1 - fabs((double)at[axis] - fmin(place, (double)from - 1));
        if (weight > 0) sum += weight * resized_element(x, shape, mode, at, axis + 1);
    }
    at[axis] = index;
    return sum;
}

TEST_EACH(resize_takes_every_mode_and_view_in_one_to_three_dimensions, 9) {
    static const struct {
        ad_dtype dtype;
        double tolerance;
    } kinds[] = {{AD_FLOAT32, 1e-3},
                 {AD_UINT8, 0.501},
                 {AD_FLOAT64, 1e-11},
                 {AD_FLOAT16, 0.04},
                 {AD_INT32, 0.501}};
    const ad_resize_mode mode = (ad_resize_mode)(_i % 3);
    const int rank = 3 + _i / 3;
    rng r = {(uint64_t)_i};
    for (int round = 0; round < (backend_is("sim") ? 2 : 20); round++, models_reset()) {
        ad_shape from = {rank, {rng_range(&r, round != 7, 2), rng_range(&r, 1, 3)}}, shape = from;
        ad_shape size = {rank - 2};
        for (int axis = 2; axis < rank; axis++) {
            from.dim[axis] = rng_range(&r, 1, 6);
            shape.dim[axis] = size.dim[axis - 2] =
                round % 7 == 1 ? from.dim[axis] << rng_range(&r, 0, 2) : rng_range(&r, 1, 9);
        }
        if (round % 9 == 8) /* several of the deferred device's slabs */
            from.dim[1] = shape.dim[1] = 9000 / (shape_size(shape) / shape.dim[1]) + 2;
        const ad_dtype dtype = kinds[round % 5].dtype;
        const model x =
            model_disguised(&r, dtype, from, round % 6 == 5 ? AD_HOST : AD_DEVICE, -120, 120);
        const model y = model_dense(ad_resize(x.array, size, mode), dtype, shape);
        ASSERT_SHAPE(y.array, shape);
        ck_assert_int_eq(ad_dtype_of(y.array), dtype);

        const model wide = model_dense(ad_cast(y.array, AD_FLOAT64), AD_FLOAT64, shape);
        double *actual = download(wide.array);
        for (int64_t i = 0, at[AD_MAX_RANK] = {0}; i < y.size; i++) {
            unravel(i, shape, at);
            const double expected = resized_element(&x, shape, mode, at, 2);
            if (!(fabs(actual[i] - expected) <= kinds[round % 5].tolerance))
                ck_abort_msg("round %d: %g is not %g", round, actual[i], expected);
        }
        free(actual);
    }
}

/* Only dense floats are blended directly, and these take several tasks that start within a row. */
TEST_EACH(resize_gives_a_dense_image_the_bits_of_a_strided_one, 4) {
    const ad_dtype dtype = _i % 2 ? AD_FLOAT64 : AD_FLOAT32;
    const ad_shape size = _i < 2 ? AD_SHAPE(151, 307) : AD_SHAPE(401, 101);
    const model whole = model_random(&(rng){_i}, dtype, AD_SHAPE(2, 4, 97, 202), AD_HOST, -99, 99);
    const model strided = model_slice(&whole, 3, 0, 202, 2);
    const model dense = model_dense(ad_cast(strided.array, dtype), dtype, strided.shape);
    ad_array *results[] = {MUST(ad_resize(strided.array, size, AD_RESIZE_LINEAR)),
                           MUST(ad_resize(dense.array, size, AD_RESIZE_LINEAR))};
    void *expected = download(results[0]), *actual = download(results[1]);
    ck_assert(memcmp(expected, actual, 8 * (size_t)shape_size(size) * ad_dtype_size(dtype)) == 0);
    free(expected), free(actual);
    ad_release(results[0]), ad_release(results[1]);
    models_reset();
}

TEST(resize_explains_what_it_refuses) {
    ad_array *x = ramp(client(), AD_UINT8, AD_SHAPE(1, 1, 2)), *mask = ad_cast(x, AD_BOOL);
    ASSERT_VALUES(MUST(ad_resize(mask, AD_SHAPE(3), AD_RESIZE_NEAREST)), 0, 0, 1);
    REFUSED(ad_resize(mask, AD_SHAPE(3), AD_RESIZE_LINEAR), AD_DTYPE_MISMATCH);
    REFUSED(ad_resize(x, AD_SHAPE(3, 3), AD_RESIZE_LINEAR), AD_SHAPE_MISMATCH);
    ERROR_SAYS("has 1 spatial axes, but the size has 2");
    REFUSED(ad_resize(x, AD_SHAPE(-3), AD_RESIZE_LINEAR), AD_INVALID_ARGUMENT);
    REFUSED(ad_resize(ad_index(x, 0, 0), AD_RANK0, AD_RESIZE_LINEAR), AD_SHAPE_MISMATCH);
    REFUSED(ad_resize(ad_slice(x, 2, 0, 0, 1), AD_SHAPE(3), AD_RESIZE_NEAREST), AD_SHAPE_MISMATCH);
    ERROR_SAYS("nothing to sample");
}

/* The definition of conv_transpose: each input element adds its channel's filters to the result. */
static void spread(const model *x, const model *w, const ad_conv_options *o, const model *y) {
    const int64_t channels = w->shape.dim[0];
    for (int64_t i = 0, from[AD_MAX_RANK] = {0}, at[AD_MAX_RANK] = {0}; i < x->size; i++) {
        unravel(i, x->shape, from);
        const int64_t taps = w->size / channels, group = from[1] * o->groups / channels;
        for (int64_t tap = from[1] * taps; tap < (from[1] + 1) * taps; tap++) {
            unravel(tap, w->shape, at);
            at[0] = from[0];
            at[1] += group * w->shape.dim[1];
            bool inside = true;
            for (int axis = 2, s = 0; axis < x->shape.rank; axis++, s++) {
                const int64_t k = o->flip ? w->shape.dim[axis] - 1 - at[axis] : at[axis];
                at[axis] = from[axis] * o->stride[s] + k * o->dilation[s] - o->pad_low[s];
                inside &= at[axis] >= 0 && at[axis] < y->shape.dim[axis];
            }
            if (!inside) continue;
            const int64_t to = ravel(at, y->shape);
            model_set(y, to, model_get(y, to) + model_get(x, i) * model_get(w, tap));
        }
    }
}

TEST_EACH(conv_transpose_takes_every_option_and_view_in_one_to_three_dimensions, 3) {
    const int rank = 3 + _i;
    rng r = {(uint64_t)_i + 100};
    for (int round = 0; round < (backend_is("sim") ? 6 : 240 >> _i); round++, models_reset()) {
        const ad_dtype dtype = backend_is("sim") ? AD_FLOAT32 : (ad_dtype)(AD_FLOAT16 + round % 4);
        const ad_placement placement = round % 5 == 4 ? AD_HOST : AD_DEVICE;
        ad_conv_options o = {.groups = rng_range(&r, 1, 2), .flip = round % 3 == 0};
        const int64_t channels = o.groups * rng_range(&r, round % 16 != 9, 2);
        const int64_t filters = rng_range(&r, 1, 3), batch = rng_range(&r, 1, 2);
        ad_shape x_shape = {rank, {batch, channels}}, w_shape = {rank, {channels, filters}},
                 shape = {rank, {batch, filters * o.groups}};
        int64_t extra[3];
        for (int axis = 2, s = 0; axis < rank; axis++, s++) {
            o.stride[s] = rng_range(&r, 1, 4 - _i / 2);
            o.dilation[s] = rng_range(&r, 1, 4 - _i);
            x_shape.dim[axis] = rng_range(&r, 1, 5 - _i);
            w_shape.dim[axis] = rng_range(&r, 1, 6 - _i);
            extra[s] = round % 2 * rng_range(&r, 0, 4);
            int64_t length = (x_shape.dim[axis] - 1) * o.stride[s] +
                             (w_shape.dim[axis] - 1) * o.dilation[s] + 1 + extra[s];
            length -= o.pad_low[s] = rng_range(&r, 0, 1) * rng_range(&r, 0, length - 1);
            length -= o.pad_high[s] = rng_range(&r, 0, 1) * rng_range(&r, 0, length - 1);
            shape.dim[axis] = length;
        }
        const model x = model_disguised(&r, dtype, x_shape, placement, -2, 2);
        const model w = model_disguised(&r, dtype, w_shape, placement, -1, 1);
        const model y = model_dense(
            ad_conv_transpose(x.array, w.array, &o, round % 2 ? extra : NULL), dtype, shape);
        spread(&x, &w, &o, &y);
        model_check_values(&y, "conv_transpose");
    }
}

/* Zeros between the inputs would turn the infinity into NaNs. */
TEST(conv_transpose_multiplies_no_zeros_between_inputs) {
    ad_array *x = ad_full(client(), AD_FLOAT32, AD_SHAPE(1, 1, 2), ad_int(2), AD_DEVICE);
    ad_array *w = ad_upload(client(), AD_FLOAT32, AD_SHAPE(1, 1, 2), (float[]){3, INFINITY}, 8);
    ASSERT_VALUES(MUST(ad_conv_transpose(x, w, &(ad_conv_options){.stride = {3}}, NULL)), 6,
                  INFINITY, 0, 6, INFINITY);
}

TEST(conv_transpose_promotes_and_explains_what_it_refuses) {
    ad_array *x = ramp(client(), AD_UINT8, AD_SHAPE(1, 1, 3));
    ad_array *w = ramp(client(), AD_FLOAT32, AD_SHAPE(1, 1, 2));
    ASSERT_VALUES(MUST(ad_conv_transpose(x, w, NULL, NULL)), 0, 0, 1, 2);
    REFUSED(ad_conv_transpose(x, x, NULL, NULL), AD_DTYPE_MISMATCH);
    REFUSED(ad_conv_transpose(x, ad_tile(w, AD_SHAPE(2, 1, 1)), NULL, NULL), AD_SHAPE_MISMATCH);
    ERROR_SAYS("takes 2 channels");
    REFUSED(ad_conv_transpose(x, w, &(ad_conv_options){.pad_low = {4}}, NULL), AD_SHAPE_MISMATCH);
    ERROR_SAYS("leaves nothing");
    REFUSED(ad_conv_transpose(x, w, NULL, (int64_t[]){-1}), AD_INVALID_ARGUMENT);
    REFUSED(ad_conv_transpose(x, w, NULL, (int64_t[]){INT64_MAX}), AD_LIMIT_EXCEEDED);
}

static ad_array *decode(const ad_array *x, const ad_array *w) {
    const ad_shape border = AD_SHAPE(0, 0, 1, 2);
    x = ad_resize(ad_pad(x, border, border, AD_PAD_REFLECT, ad_int(0)), AD_SHAPE(7, 5),
                  AD_RESIZE_LINEAR);
    return MUST(ad_conv_transpose(x, w, &(ad_conv_options){.stride = {2, 2}}, NULL));
}

TEST(a_graph_of_these_replays_to_the_bits_of_an_eager_run) {
    const ad_shape shape = AD_SHAPE(1, 2, 3, 4);
    ad_array *w = ramp(client(), AD_FLOAT32, AD_SHAPE(2, 1, 3, 2));
    ad_graph *graph = MUST(ad_graph_new(client()));
    ad_array *y = decode(MUST(ad_graph_input(graph, AD_FLOAT32, shape)), w);
    OK(ad_graph_finish(graph, 1, &y));
    rng r = {7};
    for (int round = 0; round < 3; round++, models_reset()) {
        model x = model_random(&r, AD_FLOAT32, shape, AD_DEVICE, -9, 9);
        OK(ad_graph_replay(graph, 1, &x.array, 1, &y));
        void *replayed = download(y), *eager = download(decode(x.array, w));
        ck_assert_mem_eq(replayed, eager, (size_t)ad_size_of(y) * sizeof(float));
        free(replayed);
        free(eager);
    }
}
