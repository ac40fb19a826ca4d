/* The CUDA back end's gemm and conv, on small whole numbers, whose sums every dtype holds exactly.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/constant.h"
#include "cuda/conv.h"
#include "cuda/gemm.h"
#include "fixture.h"

static rng dice;

/* Values on the host, and the same on the device, `shift` elements into an allocation. */
typedef struct array {
    ad_dtype dtype;
    int64_t count;
    int64_t *values;
    char *device;
} array;

static char *encode(const array *x, int64_t shift) {
    const size_t width = ad_dtype_size(x->dtype);
    char *bytes = calloc(shift + x->count, width);
    for (int64_t i = 0; i < x->count; i++) {
        const element value = constant_value(&(ad_scalar){AD_INT64, {x->values[i]}}, x->dtype);
        memcpy(bytes + (shift + i) * width, value.bytes, width);
    }
    return bytes;
}

static array random_array(ad_dtype dtype, int64_t count) {
    array x = {dtype, count, malloc(count * sizeof(int64_t))};
    for (int64_t i = 0; i < count; i++)
        x.values[i] = rng_range(&dice, -1, 2);
    const size_t width = ad_dtype_size(dtype), shift = rng_range(&dice, 0, 1);
    char *bytes = encode(&x, (int64_t)shift);
    x.device = (char *)gpu_upload(bytes, (shift + count) * width) + shift * width;
    free(bytes);
    return x;
}

static void assert_device_holds_values(const array *x) {
    const size_t bytes = x->count * ad_dtype_size(x->dtype);
    char *expected = encode(x, 0), *actual = malloc(bytes);
    gpu_download(actual, x->device, bytes);
    ck_assert_msg(memcmp(actual, expected, bytes) == 0, "%s differs", ad_dtype_name(x->dtype));
    free(expected);
    free(actual);
}

/* ---- gemm ---------------------------------------------------------------------------------- */

static array random_factor(const gemm_plan *g, int64_t rows, int64_t columns, gemm_operand *x) {
    x->transposed = rng_range(&dice, 0, 1);
    const int64_t inner = x->transposed ? rows : columns, outer = x->transposed ? columns : rows;
    x->ld = inner + rng_range(&dice, 0, 2);
    x->batch_stride = rng_range(&dice, 0, 2) * outer * x->ld;
    const array a =
        random_array(g->dtype, (g->batch - 1) * x->batch_stride + (outer - 1) * x->ld + inner);
    x->data = a.device;
    return a;
}

static int64_t index_of(const gemm_operand *x, int64_t batch, int64_t i, int64_t j) {
    return batch * x->batch_stride + (x->transposed ? j * x->ld + i : i * x->ld + j);
}

static const ad_dtype gemm_dtypes[] = {AD_UINT32,  AD_UINT64,  AD_FLOAT16,   AD_BFLOAT16,
                                       AD_FLOAT32, AD_FLOAT64, AD_COMPLEX64, AD_COMPLEX128};

TEST_EACH(gemm_takes_every_layout_whole_or_in_slices, COUNT_OF(gemm_dtypes)) {
    gpu_open();
    dice.state = _i;
    const bool integers = dtype_is_integer(gemm_dtypes[_i]);
    for (int round = 0; round < 24; round++) {
        const int64_t longest = integers && round % 4 == 0 ? 140 : 12;
        gemm_plan g = {gemm_dtypes[_i], .batch = rng_range(&dice, 1, 3),
                       .m = rng_range(&dice, 1, longest), .n = rng_range(&dice, 1, longest),
                       .k = rng_range(&dice, 1, 40)};
        const array a = random_factor(&g, g.m, g.k, &g.a), b = random_factor(&g, g.k, g.n, &g.b);
        g.c_batch_stride = g.m * g.n + rng_range(&dice, 0, 1);
        const array c = random_array(g.dtype, g.batch * g.c_batch_stride);
        g.c = c.device;
        for (int64_t batch = 0; batch < g.batch; batch++)
            for (int64_t at = 0; at < g.m * g.n; at++) {
                int64_t sum = 0;
                for (int64_t k = 0; k < g.k; k++)
                    sum += a.values[index_of(&g.a, batch, at / g.n, k)] *
                           b.values[index_of(&g.b, batch, k, at % g.n)];
                c.values[batch * g.c_batch_stride + at] = sum;
            }
        ASSERT_OK(integers || round % 2
                      ? gpu.ops->gemm(gpu.stream, &g, &gpu.err)
                      : gemm_floats(gpu.stream, &g, (gemm_limits){2, 7}, &gpu.err));
        assert_device_holds_values(&c);
        free(a.values), free(b.values), free(c.values);
        gpu_free_all();
    }
    gpu_close();
}

TEST(half_precision_sums_are_kept_in_float32) {
    gpu_open();
    uint16_t ones[3000], sum;
    for (size_t i = 0; i < COUNT_OF(ones); i++)
        ones[i] = 0x3c00;
    const gemm_operand row = {gpu_upload(ones, sizeof ones), false, 3000};
    const gemm_plan g = {AD_FLOAT16,           .batch = 1,   1, 1, 3000, row,
                         {row.data, false, 1}, gpu_alloc(2), 1};
    ASSERT_OK(gpu.ops->gemm(gpu.stream, &g, &gpu.err));
    gpu_download(&sum, g.c, sizeof sum);
    ck_assert_uint_eq(sum, 0x69dc); /* 3000; a float16 total sticks at 2048 */
    gpu_close();
}

/* ---- conv ---------------------------------------------------------------------------------- */

static int64_t volume(const int64_t *dim) {
    return dim[0] * dim[1] * dim[2];
}

static conv_plan random_conv(ad_dtype dtype) {
    const int64_t groups = rng_range(&dice, 1, 2), first_axis = rng_range(&dice, 0, 2);
    conv_plan p = {dtype, .batch = rng_range(&dice, 1, 3),
                   .in_channels = groups * rng_range(&dice, 1, 2),
                   .out_channels = groups * rng_range(&dice, 1, 2), .groups = groups};
    for (int i = 0; i < 3; i++) {
        const int64_t real = i >= first_axis;
        p.kernel[i] = rng_range(&dice, 1, 1 + 2 * real);
        p.stride[i] = rng_range(&dice, 1, 1 + real);
        p.dilation[i] = rng_range(&dice, 1, 1 + real);
        p.pad_low[i] = rng_range(&dice, 0, 3 * real);
        p.pad_high[i] = rng_range(&dice, 0, 3 * real);
        const int64_t reach = (p.kernel[i] - 1) * p.dilation[i] + 1;
        p.in[i] = reach + rng_range(&dice, 0, real * (first_axis ? 20 : 4));
        p.out[i] = (p.in[i] + p.pad_low[i] + p.pad_high[i] - reach) / p.stride[i] + 1;
    }
    return p;
}

static int64_t correlate_at(const conv_plan *p, const array *x, const array *w, int64_t flat) {
    const int64_t per_group = p->in_channels / p->groups, taps = volume(p->kernel);
    const int64_t n = flat / volume(p->out) / p->out_channels;
    const int64_t o = flat / volume(p->out) % p->out_channels;
    const int64_t out[] = {flat / p->out[2] / p->out[1] % p->out[0], flat / p->out[2] % p->out[1],
                           flat % p->out[2]};
    int64_t sum = 0;
    for (int64_t i = 0; i < per_group * taps; i++) {
        const int64_t k[] = {i % taps / p->kernel[2] / p->kernel[1],
                             i / p->kernel[2] % p->kernel[1], i % p->kernel[2]};
        int64_t at = n * p->in_channels + o / (p->out_channels / p->groups) * per_group + i / taps;
        bool inside = true;
        for (int axis = 0; axis < 3; axis++) {
            const int64_t in =
                out[axis] * p->stride[axis] + k[axis] * p->dilation[axis] - p->pad_low[axis];
            inside &= in >= 0 && in < p->in[axis];
            at = at * p->in[axis] + in;
        }
        if (inside) sum += x->values[at] * w->values[o * per_group * taps + i];
    }
    return sum;
}

static const ad_dtype conv_dtypes[] = {AD_FLOAT16, AD_BFLOAT16, AD_FLOAT32, AD_FLOAT64};

TEST_EACH(conv_takes_every_geometry_whole_or_in_slices, COUNT_OF(conv_dtypes)) {
    gpu_open();
    dice.state = _i;
    int in_slabs = 0;
    for (int round = 0; round < 45; round++) {
        conv_plan p = random_conv(conv_dtypes[_i]);
        const array x = random_array(p.dtype, p.batch * p.in_channels * volume(p.in));
        const array w =
            random_array(p.dtype, p.out_channels * p.in_channels / p.groups * volume(p.kernel));
        const array y = random_array(p.dtype, p.batch * p.out_channels * volume(p.out));
        const array bias = random_array(p.dtype, p.out_channels);
        p.input = x.device, p.weight = w.device, p.output = y.device;
        p.bias = round % 2 ? bias.device : NULL;
        for (int64_t i = 0; i < y.count; i++)
            y.values[i] = correlate_at(&p, &x, &w, i) +
                          (p.bias ? bias.values[i / volume(p.out) % p.out_channels] : 0);

        const int64_t sample = (x.count > y.count ? x.count : y.count) / p.batch;
        const int64_t limits[] = {CONV_MAX_ELEMENTS, 2 * sample, sample / 2};
        const ad_status status = conv_sliced(gpu.stream, &p, limits[round % 3], &gpu.err);
        if (status != AD_LIMIT_EXCEEDED || round % 3 == 0) {
            ASSERT_OK(status);
            assert_device_holds_values(&y);
            in_slabs += round % 3 == 2;
        }
        free(x.values), free(w.values), free(y.values), free(bias.values);
        gpu_free_all();
    }
    ck_assert_int_ge(in_slabs, 5);
    gpu_close();
}

/* x times 1, by each primitive. */
static conv_plan scaling_conv(const float *x, const float *one, float *y, ad_precision precision) {
    return (conv_plan){AD_FLOAT32,    precision,  1,         1,         1,         1,
                       {1, 1, 1},     {1, 1, 1},  {1, 1, 1}, {1, 1, 1}, {1, 1, 1}, .input = x,
                       .weight = one, .output = y};
}

TEST_EACH(tf32_is_used_only_on_request, 2) {
    gpu_open();
    const ad_precision precision = _i ? AD_PRECISION_TF32 : AD_PRECISION_FULL;
    float values[] = {1 + 0x1p-20F, 1, 0, 0};
    float *d = gpu_upload(values, sizeof values);
    const gemm_plan g = {AD_FLOAT32,    precision,         1,     1, 1, 1,
                         {d, false, 1}, {d + 1, false, 1}, d + 2, 1};
    const conv_plan p = scaling_conv(d, d + 1, d + 3, precision);
    ASSERT_OK(gpu.ops->gemm(gpu.stream, &g, &gpu.err));
    ASSERT_OK(gpu.ops->conv(gpu.stream, &p, &gpu.err));
    gpu_download(values, d, sizeof values);
    ck_assert(values[2] == values[_i] && values[3] == values[_i]);
    gpu_close();
}

static void *convolve_often(void *memory) {
    float *d = memory;
    const conv_plan p = scaling_conv(d, d, d + 1, AD_PRECISION_FULL);
    const stream_owner owner = {gpu.stream->owner.client, gpu_lend_context, d + 64};
    ad_error err;
    stream *s;
    ad_status status = gpu.ops->stream_open(gpu.backend, &owner, &s, &err);
    if (status != AD_OK) return NULL;
    for (int i = 0; i < 500 && status == AD_OK; i++)
        status = gpu.ops->conv(s, &p, &err);
    gpu.ops->stream_close(s);
    return status == AD_OK ? memory : NULL;
}

TEST(more_threads_than_handles_share_one_plan_on_the_second_gpu) {
    gpu_open_device(1);
    pthread_t threads[24];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_create(&threads[i], NULL, convolve_often, gpu_alloc(4096));
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *result;
        pthread_join(threads[i], &result);
        ck_assert_ptr_nonnull(result);
    }
    gpu_close();
}
