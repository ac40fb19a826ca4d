/* gemm and conv against plain loops. Operands are small integers, so every sum is exact in any
 * order and results must be equal. Outputs start as NaNs or junk. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "common/scalar.h"
#include "cpu_fixture.h"

#define PRODUCT_TYPES(X) \
    X(AD_FLOAT32, f32)   \
    X(AD_FLOAT64, f64)   \
    X(AD_COMPLEX64, c64) X(AD_COMPLEX128, c128) X(AD_UINT32, u32) X(AD_UINT64, u64)

#define DTYPE_ENTRY(code, T) code,
static const ad_dtype dtypes[] = {PRODUCT_TYPES(DTYPE_ENTRY)};

static c128 load(ad_dtype dtype, const void *data, int64_t at) {
#define LOAD(code, T) \
    case code: return SCALAR_CAST(c128, T, ((const T *)data)[at]);
    switch (dtype) {
        PRODUCT_TYPES(LOAD)
    default: abort();
    }
}

static void store(ad_dtype dtype, void *data, int64_t at, c128 value) {
#define STORE(code, T) \
    case code: ((T *)data)[at] = T##_from_c128(value); break;
    switch (dtype) {
        PRODUCT_TYPES(STORE)
    default: abort();
    }
}

static void *random_values(rng *r, ad_dtype dtype, int64_t count) {
    void *data = malloc((size_t)count * ad_dtype_size(dtype));
    for (int64_t i = 0; i < count; i++) {
        const uint64_t bits = rng_bits(r);
        store(dtype, data, i, make_c128((f64)(bits & 3), (f64)(bits >> 2 & 3) - 1));
    }
    return data;
}

static void *junk(ad_dtype dtype, int64_t count) {
    if (count <= 0) abort();
    const size_t bytes = (size_t)count * ad_dtype_size(dtype);
    return memset(malloc(bytes), 0xff, bytes);
}

/* ---- gemm ---------------------------------------------------------------------------------- */

static gemm_operand random_matrices(rng *r, const gemm_plan *plan, int64_t rows, int64_t cols) {
    gemm_operand x = {.transposed = rng_range(r, 0, 1)};
    const int64_t lines = x.transposed ? cols : rows, length = x.transposed ? rows : cols;
    x.ld = length + rng_range(r, 0, 1);
    x.batch_stride = rng_range(r, 0, 3) ? lines * x.ld + 1 : 0;
    const int64_t span = (plan->batch - 1) * x.batch_stride + (lines - 1) * x.ld + length;
    x.data = random_values(r, plan->dtype, span);
    return x;
}

static int64_t index_in(const gemm_operand *x, int64_t batch, int64_t i, int64_t j) {
    return batch * x->batch_stride + (x->transposed ? j * x->ld + i : i * x->ld + j);
}

static c128 element_at(ad_dtype dtype, const gemm_operand *x, int64_t batch, int64_t i, int64_t j) {
    return load(dtype, x->data, index_in(x, batch, i, j));
}

/* Freivalds' check, c v = a (b v), which is quadratic and so allows large products. No element of v
 * is 0, so one wrong element always shows. */
static void check_product(rng *r, const gemm_plan *p, int64_t batch) {
    const gemm_operand c = {p->c, false, p->n, p->c_batch_stride};
    c128 *v = calloc((size_t)(p->n + p->k), sizeof *v), *bv = v + p->n;
    for (int64_t j = 0; j < p->n; j++) {
        v[j] = c128_from_i64(rng_range(r, 1, 999));
        for (int64_t l = 0; l < p->k; l++)
            bv[l] = add_c128(bv[l], multiply_c128(element_at(p->dtype, &p->b, batch, l, j), v[j]));
    }
    for (int64_t i = 0; i < p->m; i++) {
        c128 cv = {0}, abv = {0};
        for (int64_t j = 0; j < p->n; j++)
            cv = add_c128(cv, multiply_c128(element_at(p->dtype, &c, batch, i, j), v[j]));
        for (int64_t l = 0; l < p->k; l++)
            abv = add_c128(abv, multiply_c128(element_at(p->dtype, &p->a, batch, i, l), bv[l]));
        if (!equal_c128(cv, abv))
            ck_abort_msg("%s %ldx%ldx%ld: row %ld of product %ld", ad_dtype_name(p->dtype), p->m,
                         p->n, p->k, i, batch);
    }
    free(v);
}

static void check_gemm(const cpu_fixture *f, rng *r, gemm_plan *plan) {
    plan->c_batch_stride = plan->m * plan->n + rng_range(r, 0, 1);
    plan->c = junk(plan->dtype, (plan->batch - 1) * plan->c_batch_stride + plan->m * plan->n);
    CPU_RUN(f, gemm, plan);
    for (int64_t batch = 0; batch < plan->batch; batch++)
        check_product(r, plan, batch);
    free(plan->c);
}

static void check_shape(const cpu_fixture *f, rng *r, ad_dtype dtype, const int64_t *bmnk) {
    gemm_plan plan = {.dtype = dtype, .batch = bmnk[0], .m = bmnk[1], .n = bmnk[2], .k = bmnk[3]};
    plan.a = random_matrices(r, &plan, plan.m, plan.k);
    plan.b = random_matrices(r, &plan, plan.k, plan.n);
    check_gemm(f, r, &plan);
    free((void *)plan.a.data);
    free((void *)plan.b.data);
}

TEST_EACH(gemm_is_exact_for_small_shapes_in_any_layout, COUNT_OF(dtypes)) {
    static const int64_t lengths[] = {1, 1, 2, 3, 4, 7, 8, 33, 65};
    const cpu_fixture f = cpu_fixture_open(3, NULL);
    rng r = {_i};
    for (int round = 0; round < 200; round++) {
        int64_t shape[4] = {rng_range(&r, 1, 3)};
        for (int i = 1; i < 4; i++)
            shape[i] = PICK(&r, lengths);
        check_shape(&f, &r, dtypes[_i], shape);
    }
    cpu_fixture_close(&f);
}

TEST_EACH(gemm_is_exact_however_it_is_cut_up, COUNT_OF(dtypes)) {
    static const int64_t shapes[][4] = {
        {1, 301, 259, 130}, {2, 33, 2051, 65}, {1, 1, 1, 300007}, {1, 1, 20011, 37},
        {1, 20011, 1, 37},  {1, 1, 517, 1031}, {3, 9, 17, 10007}, {20011, 3, 2, 3},
        {1, 1100, 700, 1},  {1, 2, 1025, 700},
    };
    const cpu_fixture f = cpu_fixture_open(3, NULL);
    rng r = {_i};
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        check_shape(&f, &r, dtypes[_i], shapes[i]);
    cpu_fixture_close(&f);
}

TEST_EACH(gemm_is_exact_for_every_edge_of_a_patch, 2) {
    const cpu_fixture f = cpu_fixture_open(3, NULL);
    rng r = {_i};
    for (int64_t m = 4; m <= 15; m++)
        for (int64_t n = 251 + m; n < 330; n += 16)
            check_shape(&f, &r, dtypes[_i], (int64_t[]){1, m, n, 1000 + m});
    for (int round = 0; round < 8; round++) /* some of these have rows that alias in a cache */
        check_shape(&f, &r, dtypes[_i], (int64_t[]){1, 9, 4096, 130});
    cpu_fixture_close(&f);
}

/* Large tiles have their own loops, with edges in all three directions. */
TEST_EACH(gemm_is_exact_for_large_row_major_floats, 2) {
    static const int64_t shapes[][4] = {
        {1, 263, 277, 131}, {1, 530, 1101, 515}, {9, 129, 561, 257}};
    const cpu_fixture f = cpu_fixture_open(3, NULL);
    rng r = {_i};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        gemm_plan p = {dtypes[_i],   AD_PRECISION_FULL, shapes[i][0],
                       shapes[i][1], shapes[i][2],      shapes[i][3]};
        p.a = (gemm_operand){random_values(&r, p.dtype, p.m * p.k), false, p.k};
        p.b = (gemm_operand){random_values(&r, p.dtype, p.k * p.n), false, p.n};
        check_gemm(&f, &r, &p);
        free((void *)p.a.data), free((void *)p.b.data);
    }
    cpu_fixture_close(&f);
}

TEST(gemm_adds_up_the_rounds_of_a_long_product) {
    const cpu_fixture f = cpu_fixture_open(3, NULL);
    check_shape(&f, &(rng){1}, AD_COMPLEX128, (int64_t[]){1, 1030, 1020, 2063});
    cpu_fixture_close(&f);
}

/* Only the few pages that are written take memory. */
TEST_EACH(gemm_takes_a_leading_dimension_beyond_32_bits, 4) {
    const cpu_fixture f = cpu_fixture_open(3, NULL);
    const int64_t side = 9, ld = (INT64_C(1) << 32) + 1;
    const size_t bytes = (size_t)(side * ld) * sizeof(f32);
    f32 *sparse = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ck_assert_ptr_ne(sparse, MAP_FAILED);
    rng r = {_i};
    for (int64_t i = 0; i < side * side; i++)
        sparse[i / side * ld + i % side] = (f32)rng_range(&r, 0, 9);

    gemm_plan plan = {.dtype = AD_FLOAT32, .batch = 1, .m = side, .n = side, .k = side};
    const gemm_operand wide = {sparse, _i % 2, ld}, dense = random_matrices(&r, &plan, side, side);
    plan.a = _i < 2 ? wide : dense;
    plan.b = _i < 2 ? dense : wide;
    check_gemm(&f, &r, &plan);
    free((void *)dense.data);
    munmap(sparse, bytes);
    cpu_fixture_close(&f);
}

TEST_EACH(gemm_gives_the_same_bits_with_any_number_of_threads, 2) {
    const int64_t side = _i ? 30 : 500, k = _i ? 20000 : 500;
    f32 *a = junk(AD_FLOAT32, side * k), *c[2];
    rng r = {_i};
    for (int64_t i = 0; i < side * k; i++)
        a[i] = (f32)rng_range(&r, -999, 999) / 7;
    for (int i = 0; i < 2; i++) {
        const cpu_fixture f = cpu_fixture_open(i ? 5 : 1, NULL);
        c[i] = junk(AD_FLOAT32, side * side);
        const gemm_plan plan = {AD_FLOAT32,    AD_PRECISION_FULL, 1,    side,       side, k,
                                {a, false, k}, {a, false, side},  c[i], side * side};
        CPU_RUN(&f, gemm, &plan);
        cpu_fixture_close(&f);
    }
    ck_assert(memcmp(c[0], c[1], (size_t)(side * side) * sizeof(f32)) == 0);
    free(a), free(c[0]), free(c[1]);
}

/* ---- conv ---------------------------------------------------------------------------------- */

static int64_t volume(const int64_t *dim) {
    return dim[0] * dim[1] * dim[2];
}

static double conv_element(const conv_plan *p, int64_t number) {
    const int64_t position = number % volume(p->out), plane = number / volume(p->out);
    const int64_t channel = plane % p->out_channels, depth = p->in_channels / p->groups;
    const int64_t first_in =
        plane / p->out_channels * p->in_channels + channel / (p->out_channels / p->groups) * depth;
    const int64_t taps = volume(p->kernel);
    double sum = p->bias ? load(p->dtype, p->bias, channel).re : 0;
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t offset = 0, pitch = 1, o = position, k = tap;
        bool inside = true;
        for (int axis = 2; axis >= 0 && inside; axis--) {
            const int64_t at = o % p->out[axis] * p->stride[axis] +
                               k % p->kernel[axis] * p->dilation[axis] - p->pad_low[axis];
            inside = at >= 0 && at < p->in[axis];
            offset += inside ? at * pitch : 0;
            pitch *= p->in[axis], o /= p->out[axis], k /= p->kernel[axis];
        }
        for (int64_t c = 0; inside && c < depth; c++)
            sum += load(p->dtype, p->input, (first_in + c) * pitch + offset).re *
                   load(p->dtype, p->weight, (channel * depth + c) * taps + tap).re;
    }
    return sum;
}

/* Returns the number of multiply-adds, or 0 if the kernel does not fit. */
static double set_output_shape(conv_plan *p) {
    double work = (double)p->batch * p->out_channels * p->in_channels / p->groups;
    for (int axis = 0; axis < 3; axis++) {
        const int64_t slack = p->in[axis] + p->pad_low[axis] + p->pad_high[axis] - 1 -
                              (p->kernel[axis] - 1) * p->dilation[axis];
        if (slack < 0) return 0;
        p->out[axis] = slack / p->stride[axis] + 1;
        work *= (double)p->out[axis] * (double)p->kernel[axis];
    }
    return work;
}

/* Checks every `step`th element. */
static void check_conv(const cpu_fixture *f, rng *r, conv_plan p, int64_t step) {
    p.dtype = rng_range(r, 0, 1) ? AD_FLOAT32 : AD_FLOAT64;
    const int64_t size = p.batch * p.out_channels * volume(p.out);
    p.input = random_values(r, p.dtype, p.batch * p.in_channels * volume(p.in));
    p.weight =
        random_values(r, p.dtype, p.out_channels * p.in_channels / p.groups * volume(p.kernel));
    p.bias = rng_range(r, 0, 1) ? random_values(r, p.dtype, p.out_channels) : NULL;
    p.output = junk(p.dtype, size);
    CPU_RUN(f, conv, &p);
    for (int64_t i = 0; i < size; i += step)
        if (load(p.dtype, p.output, i).re != conv_element(&p, i))
            ck_abort_msg("element %ld of %ld is wrong", i, size);
    free((void *)p.input), free((void *)p.weight), free((void *)p.bias), free(p.output);
}

static conv_plan trivial_conv(int64_t in_channels, int64_t out_channels) {
    conv_plan p = {
        .batch = 1, .in_channels = in_channels, .out_channels = out_channels, .groups = 1};
    for (int axis = 0; axis < 3; axis++)
        p.in[axis] = p.kernel[axis] = p.stride[axis] = p.dilation[axis] = 1;
    return p;
}

TEST_EACH(conv_is_exact_for_any_geometry, 3) {
    static const int64_t depths[] = {1, 1, 2, 3, 30, 260}, widths[] = {1, 1, 2, 4, 5, 17, 259};
    static const int64_t lengths[] = {1, 2, 3, 5, 8, 14, 23, 40, 257, 1030},
                         steps[] = {1, 1, 1, 2, 3};
    const cpu_fixture f = cpu_fixture_open(3, NULL);
    rng r = {_i};
    for (int done = 0; done < 150;) {
        const int64_t groups = rng_range(&r, 1, 3), depth = PICK(&r, depths);
        conv_plan p = trivial_conv(groups * depth, groups * PICK(&r, widths));
        p.groups = groups;
        p.batch = rng_range(&r, 0, 5) ? rng_range(&r, 1, 3) : 71;
        const bool same = rng_range(&r, 0, 2) == 0;
        for (int axis = 2 - _i; axis < 3; axis++) {
            p.in[axis] = PICK(&r, lengths);
            p.kernel[axis] = rng_range(&r, 1, 4);
            p.stride[axis] = same ? 1 : PICK(&r, steps);
            p.dilation[axis] = PICK(&r, steps);
            const int64_t reach = (p.kernel[axis] - 1) * p.dilation[axis];
            p.pad_low[axis] = rng_range(&r, 0, same ? reach : 3);
            p.pad_high[axis] = same ? reach - p.pad_low[axis] : rng_range(&r, 0, 3);
        }
        const double work = set_output_shape(&p);
        if (work == 0 || work > 1e6) continue;
        check_conv(&f, &r, p, 1);
        done++;
    }
    cpu_fixture_close(&f);
}

TEST_EACH(conv_is_exact_for_the_layers_of_a_network, 4) {
    static const int64_t layers[][3] = {{70, 30, 3}, {258, 14, 3}, {300, 7, 3}, {130, 23, 1}};
    const cpu_fixture f = cpu_fixture_open(3, NULL);
    conv_plan p = trivial_conv(61, layers[_i][0]);
    for (int axis = 1; axis < 3; axis++) {
        p.in[axis] = layers[_i][1], p.kernel[axis] = layers[_i][2];
        p.pad_low[axis] = p.pad_high[axis] = p.kernel[axis] / 2;
    }
    set_output_shape(&p);
    for (rng r = {_i}; p.batch <= 3; p.batch++)
        check_conv(&f, &r, p, 7);
    cpu_fixture_close(&f);
}

TEST_EACH(conv_is_exact_where_taps_share_a_layout, 6) {
    const cpu_fixture f = cpu_fixture_open(3, NULL);
    rng r = {_i};
    static const int64_t longest[][3] = {{0, 0, 3000}, {0, 40, 300}, {20, 6, 6}};
    const bool wide = _i % 2;
    const int rank = 1 + _i / 2;
    for (int done = 0; done < 20;) {
        conv_plan p = wide ? trivial_conv(29, 32) : trivial_conv(2, 2);
        for (int axis = 3 - rank; axis < 3; axis++) {
            p.in[axis] = rng_range(&r, 3, longest[rank - 1][axis]);
            p.kernel[axis] = rng_range(&r, 2, wide || rank == 3 ? 4 : 18);
            p.stride[axis] = rng_range(&r, 1, 2), p.dilation[axis] = rng_range(&r, 1, 3);
            p.pad_low[axis] = rng_range(&r, 0, 9), p.pad_high[axis] = rng_range(&r, 0, 9);
        }
        if (set_output_shape(&p) == 0) continue;
        check_conv(&f, &r, p, wide ? 97 : 7);
        done++;
    }
    cpu_fixture_close(&f);
}

TEST_EACH(conv_is_exact_for_depthwise_layers, 3) {
    const cpu_fixture f = cpu_fixture_open(3, NULL);
    rng r = {_i};
    for (int round = 0; round < 40; round++) {
        const int64_t groups = round == 0 ? 300 : rng_range(&r, 1, 5);
        conv_plan p = trivial_conv(groups * rng_range(&r, 1, 2), groups * rng_range(&r, 1, 3));
        p.groups = groups;
        p.batch = rng_range(&r, 1, 3);
        for (int axis = 2 - _i; axis < 3; axis++) {
            p.in[axis] = rng_range(&r, 1, _i == 0 ? 200 : 40 >> _i);
            p.kernel[axis] = rng_range(&r, 1, 5), p.dilation[axis] = rng_range(&r, 1, 3);
            const int64_t reach = (p.kernel[axis] - 1) * p.dilation[axis];
            p.pad_low[axis] = rng_range(&r, 0, reach), p.pad_high[axis] = reach - p.pad_low[axis];
        }
        set_output_shape(&p);
        check_conv(&f, &r, p, round == 0 ? 31 : 1);
    }
    cpu_fixture_close(&f);
}

TEST_EACH(conv_adds_up_the_rounds_of_a_deep_kernel, 2) {
    const cpu_fixture f = cpu_fixture_open(3, NULL);
    conv_plan p = trivial_conv(101, 200);
    p.batch = _i ? 41 : 1;
    p.in[2] = _i ? 90 : 1100, p.kernel[2] = 67;
    set_output_shape(&p);
    check_conv(&f, &(rng){1}, p, 997);
    cpu_fixture_close(&f);
}

TEST_EACH(conv_is_exact_under_a_long_kernel, 4) {
    const cpu_fixture f = cpu_fixture_open(3, NULL);
    conv_plan p = trivial_conv(3, 2);
    p.batch = 2;
    p.in[1] = 3, p.kernel[1] = 2, p.pad_low[1] = 1;
    p.kernel[2] = _i < 2 ? 600 : 4201;
    p.in[2] = p.kernel[2] + (_i < 2 ? 1100 : 8);
    p.pad_low[2] = _i % 2 * (p.kernel[2] + 3), p.pad_high[2] = _i % 2 ? 5 : 0;
    ck_assert(set_output_shape(&p) > 0);
    check_conv(&f, &(rng){_i}, p, _i == 2 ? 1 : 97);
    cpu_fixture_close(&f);
}

TEST_EACH(conv_takes_huge_padding_stride_and_dilation, 4) {
    const cpu_fixture f = cpu_fixture_open(3, NULL);
    const int64_t huge = INT64_C(1) << 61;
    conv_plan p = trivial_conv(2, _i % 2 ? 1 : 8);
    for (int axis = 0; axis < 3; axis++) {
        p.in[axis] = 5, p.kernel[axis] = 3;
        p.pad_low[axis] = p.pad_high[axis] = huge;
        (_i < 2 ? p.stride : p.dilation)[axis] = huge;
    }
    ck_assert(set_output_shape(&p) > 0);
    check_conv(&f, &(rng){_i}, p, 1);
    cpu_fixture_close(&f);
}

TEST(a_cancelled_owner_gets_an_error_and_no_work_is_done) {
    const atomic_bool cancelled = true;
    const cpu_fixture f = cpu_fixture_open(3, &cancelled);
    f32 in = 2, out = 0;
    conv_plan conv = trivial_conv(1, 1);
    set_output_shape(&conv);
    conv.dtype = AD_FLOAT32, conv.input = conv.weight = &in, conv.output = &out;
    const gemm_operand one = {&in, false, 1};
    const gemm_plan gemm = {AD_FLOAT32, AD_PRECISION_FULL, 1, 1, 1, 1, one, one, &out, 1};
    ad_error err;
    ck_assert_int_eq(f.backend->ops->conv(f.stream, &conv, &err), AD_CANCELLED);
    ck_assert_int_eq(f.backend->ops->gemm(f.stream, &gemm, &err), AD_CANCELLED);
    ck_assert(out == 0);
    cpu_fixture_close(&f);
}
