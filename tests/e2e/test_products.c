/* matmul and conv. Values are small whole numbers, so every sum is exact in any order. */
#include <complex.h>
#include <stdlib.h>

#include "model.h"

static int64_t batch_length(ad_shape shape, int back) {
    return shape.rank - 2 - back >= 0 ? shape.dim[shape.rank - 2 - back] : 1;
}

/* Element (row, column) of the matrix at batch index `index`, which has `batch_rank` axes. */
static double complex matrix_element(const model *m, const int64_t *index, int batch_rank,
                                     int64_t row, int64_t column) {
    int64_t flat = 0;
    for (int back = m->shape.rank - 2; back > 0; back--)
        flat = flat * batch_length(m->shape, back) +
               index[batch_rank - back] % batch_length(m->shape, back);
    return model_get(
        m,
        (flat * m->shape.dim[m->shape.rank - 2] + row) * m->shape.dim[m->shape.rank - 1] + column);
}

static void check_matmul(const model *a, const model *b, ad_array *product, ad_shape shape) {
    const model c = model_dense(product, a->dtype, shape);
    const int batch_rank = shape.rank - 2;
    for (int64_t i = 0, index[AD_MAX_RANK]; i < c.size; i++) {
        unravel(i, shape, index);
        double complex sum = 0;
        for (int64_t k = 0; k < a->shape.dim[a->shape.rank - 1]; k++)
            sum += matrix_element(a, index, batch_rank, index[batch_rank], k) *
                   matrix_element(b, index, batch_rank, k, index[batch_rank + 1]);
        model_set(&c, i, sum);
    }
    model_check_values(&c, "matmul");
}

static ad_shape stack_shape(rng *r, const ad_shape *batch, int rank, int64_t rows,
                            int64_t columns) {
    ad_shape shape = {.rank = rank + 2};
    for (int axis = 0; axis < rank; axis++)
        shape.dim[axis] = batch->dim[batch->rank - rank + axis];
    for (int axis = 0; axis < rank; axis++)
        if (rng_range(r, 0, 2) == 0) shape.dim[axis] = 1;
    shape.dim[rank] = rows;
    shape.dim[rank + 1] = columns;
    return shape;
}

static int64_t random_length(rng *r, int64_t longest) {
    return rng_range(r, 0, 3) == 0 ? rng_range(r, 0, 15) > 0 : rng_range(r, 2, longest);
}

TEST_EACH(matmul_takes_every_dtype_batch_and_view, AD_COMPLEX128) {
    const ad_dtype dtype = (ad_dtype)(_i + 1);
    const bool slow = backend_is("sim") && dtype != AD_FLOAT32;
    rng r = {(uint64_t)dtype};
    for (int round = 0; round < (slow ? 1 : 40); round++, models_reset()) {
        const ad_placement placement = round % 5 == 4 ? AD_HOST : AD_DEVICE;
        const ad_shape batch =
            AD_SHAPE(random_length(&r, 3), random_length(&r, 3), random_length(&r, 4));
        const int64_t m = random_length(&r, 7), n = random_length(&r, 7), k = random_length(&r, 9);
        const ad_shape a_shape = stack_shape(&r, &batch, (int)rng_range(&r, 0, 3), m, k);
        const ad_shape b_shape = stack_shape(&r, &batch, (int)rng_range(&r, 0, 3), k, n);
        const model a = model_disguised(&r, dtype, a_shape, placement, -3, 3);
        const model b = model_disguised(&r, dtype, b_shape, placement, -3, 3);

        ad_shape shape = {.rank = a_shape.rank > b_shape.rank ? a_shape.rank : b_shape.rank};
        for (int back = 1; back <= shape.rank - 2; back++)
            shape.dim[shape.rank - 2 - back] =
                batch_length(batch_length(a_shape, back) == 1 ? b_shape : a_shape, back);
        shape.dim[shape.rank - 2] = m;
        shape.dim[shape.rank - 1] = n;
        check_matmul(&a, &b, ad_matmul(a.array, b.array), shape);
    }
}

TEST(matmul_treats_rank_one_as_a_vector_and_promotes) {
    ad_array *vector = ramp(client(), AD_INT32, AD_SHAPE(3));
    ad_array *left = ad_matmul(vector, ramp(client(), AD_FLOAT32, AD_SHAPE(2, 3, 2)));
    ad_array *right = ad_matmul(ramp(client(), AD_INT32, AD_SHAPE(2, 3)), vector);
    ASSERT_SHAPE(left, AD_SHAPE(2, 2));
    ck_assert_int_eq(ad_dtype_of(left), AD_FLOAT64);
    ASSERT_VALUES(left, 10, 13, 28, 31);
    ASSERT_SHAPE(right, AD_SHAPE(2));
    ASSERT_VALUES(right, 5, 14);
    ASSERT_SHAPE(ad_matmul(vector, vector), AD_RANK0);
    REFUSED(ad_matmul(right, vector), AD_SHAPE_MISMATCH);
    ck_assert_int_eq(ad_last_error()->expected.shape.dim[0], 2);
    ck_assert_int_eq(ad_last_error()->actual.shape.dim[0], 3);
}

TEST(a_batch_that_shares_its_weights_is_one_launch) {
    ad_array *a = ramp(client(), AD_FLOAT32, AD_SHAPE(4, 5, 2, 3)),
             *b = ramp(client(), AD_FLOAT32, AD_SHAPE(2, 3));
    const ad_info before = info_of(client());
    MUST(ad_matmul(a, ad_permute(b, 2, (const int[]){1, 0})));
    ck_assert_uint_eq(info_of(client()).launches, before.launches + 1);
}

TEST(float32_is_not_rounded_to_tf32_and_float16_sums_in_float32) {
    const double fine = 1 + 0x1p-20; /* TF32 would make it 1 */
    ad_array *x = ad_full(client(), AD_FLOAT32, AD_SHAPE(1, 64, 8, 8), ad_float(fine), AD_DEVICE);
    ad_array *pick =
        ad_alloc(client(), AD_FLOAT32, AD_SHAPE(64, 64, 1, 1), AD_ROW_MAJOR, AD_DEVICE);
    OK(ad_fill(ad_index(pick, 1, 0), ad_int(1)));
    const ad_shape square = AD_SHAPE(64, 64);
    float *products[] = {download(ad_conv(x, pick, NULL)),
                         download(ad_matmul(ad_reshape(pick, square, AD_ROW_MAJOR, AD_COPY_NEVER),
                                            ad_reshape(x, square, AD_ROW_MAJOR, AD_COPY_NEVER)))};
    for (int i = 0; i < 2; i++) {
        ck_assert(products[i][0] == fine && products[i][64 * 64 - 1] == fine);
        free(products[i]);
    }

    /* In float16, 2048 + 1 is 2048. */
    ad_array *ones = ad_full(client(), AD_FLOAT16, AD_SHAPE(1, 3, 1000), ad_int(1), AD_DEVICE);
    ad_array *flat = ad_reshape(ones, AD_SHAPE(-1), AD_ROW_MAJOR, AD_COPY_NEVER);
    ASSERT_VALUES(ad_conv(ones, ones, NULL), 3000);
    ASSERT_VALUES(ad_matmul(flat, flat), 3000);
}

/* The definition of conv, one output element at a time. */
static double conv_element(const model *x, const model *w, const ad_conv_options *o,
                           const int64_t *out) {
    const int64_t filters_per_group = w->shape.dim[0] / o->groups, taps = w->size / w->shape.dim[0];
    double sum = 0;
    for (int64_t tap = out[1] * taps, at[AD_MAX_RANK] = {0}; tap < (out[1] + 1) * taps; tap++) {
        unravel(tap, w->shape, at);
        at[0] = out[0];
        at[1] += out[1] / filters_per_group * w->shape.dim[1];
        bool inside = true;
        for (int axis = 2; axis < x->shape.rank; axis++) {
            const int64_t k = o->flip ? w->shape.dim[axis] - 1 - at[axis] : at[axis];
            at[axis] =
                out[axis] * o->stride[axis - 2] + k * o->dilation[axis - 2] - o->pad_low[axis - 2];
            inside &= at[axis] >= 0 && at[axis] < x->shape.dim[axis];
        }
        if (inside) sum += creal(model_get(x, ravel(at, x->shape)) * model_get(w, tap));
    }
    return sum;
}

TEST_EACH(conv_takes_every_option_and_view_in_one_to_three_dimensions, 12) {
    const ad_dtype dtype = (ad_dtype)(AD_FLOAT16 + _i % 4);
    const int rank = 3 + _i / 4;
    rng r = {(uint64_t)_i + 300};
    for (int round = 0; round < (backend_is("sim") ? 3 : 15); round++, models_reset()) {
        const ad_placement placement = round % 5 == 4 ? AD_HOST : AD_DEVICE;
        ad_conv_options o = {.groups = rng_range(&r, 1, 3)};
        o.flip = rng_range(&r, 0, 1);
        const int64_t batch = random_length(&r, 2), channels = random_length(&r, 3),
                      filters = o.groups * rng_range(&r, 1, 3);
        ad_shape x_shape = {rank, {batch, channels * o.groups}},
                 w_shape = {rank, {filters, channels}}, shape = {rank, {batch, filters}};
        for (int axis = 2, s = 0; axis < rank; axis++, s++) {
            o.stride[s] = rng_range(&r, 1, 3);
            o.dilation[s] = rng_range(&r, 1, 2);
            o.pad_low[s] = rng_range(&r, 0, 3);
            o.pad_high[s] = rng_range(&r, 0, 2);
            w_shape.dim[axis] = rng_range(&r, 1, 3);
            const int64_t shortest =
                (w_shape.dim[axis] - 1) * o.dilation[s] + 1 - o.pad_low[s] - o.pad_high[s];
            x_shape.dim[axis] =
                (shortest > 0 ? shortest : 0) + rng_range(&r, rng_range(&r, 0, 9) > 0, 4);
            shape.dim[axis] = (x_shape.dim[axis] - shortest) / o.stride[s] + 1;
        }
        const model x = model_disguised(&r, dtype, x_shape, placement, -2, 2);
        const model w = model_disguised(&r, dtype, w_shape, placement, -1, 1);
        const model bias = model_disguised(&r, dtype, AD_SHAPE(filters), placement, -9, 9);
        const bool biased = round % 2;
        const model y = model_dense(biased ? ad_conv_bias(x.array, w.array, bias.array, &o)
                                           : ad_conv(x.array, w.array, &o),
                                    dtype, shape);
        for (int64_t i = 0, index[AD_MAX_RANK]; i < y.size; i++) {
            unravel(i, shape, index);
            model_set(&y, i,
                      conv_element(&x, &w, &o, index) + (biased ? model_get(&bias, index[1]) : 0));
        }
        model_check_values(&y, "conv");
    }
}

TEST(conv_promotes_an_integer_image_and_explains_what_it_refuses) {
    ad_array *image = ramp(client(), AD_UINT8, AD_SHAPE(1, 1, 4));
    ad_array *filter = ramp(client(), AD_FLOAT32, AD_SHAPE(1, 1, 2));
    ASSERT_VALUES(ad_conv(image, filter, NULL), 1, 2, 3);
    REFUSED(ad_conv(image, image, NULL), AD_DTYPE_MISMATCH);
    ERROR_SAYS("ad_cast(weight, AD_FLOAT32)");
    REFUSED(ad_conv(filter, image, NULL), AD_SHAPE_MISMATCH);
    ERROR_SAYS("a kernel of 4");
    REFUSED(ad_conv(image, ramp(client(), AD_FLOAT32, AD_SHAPE(1, 2, 2)), NULL), AD_SHAPE_MISMATCH);
    ERROR_SAYS("takes 2 channels");
    REFUSED(ad_conv_bias(image, filter, filter, NULL), AD_SHAPE_MISMATCH);
    ck_assert_str_eq(ad_last_error()->operand_name, "bias");
    REFUSED(ad_conv(image, filter, &(ad_conv_options){.pad_low = {-1}}), AD_INVALID_ARGUMENT);
}
