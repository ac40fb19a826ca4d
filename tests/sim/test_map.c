/* The CUDA back end's map, against the CPU back end's: the same bits, and none written elsewhere.
 */
#include <stdlib.h>
#include <string.h>

#include "common/map_plan.h"
#include "cuda/map.h"
#include "fixture.h"
#include "lib/sim.h"

/* An operand in a buffer just large enough for it. */
typedef struct view {
    ad_dtype dtype;
    bool is_counter;
    int64_t offset, size; /* in elements */
    int64_t stride[AD_MAX_RANK];
} view;

typedef struct map_case {
    expression expr;
    int rank, input_count;
    int64_t dim[AD_MAX_RANK];
    view views[1 + EXPR_MAX_INPUTS]; /* the output first */
    int64_t max_elements;            /* if not 0, for map_evaluate() */
} map_case;

static map_case c;
static rng dice;

/* `order` lists the axes from the outermost in. */
static view dense_view(ad_dtype dtype, const int *order) {
    view v = {dtype, .size = 1};
    for (int i = c.rank - 1; i >= 0; i--) {
        const int axis = order ? order[i] : i;
        v.stride[axis] = v.size;
        v.size *= c.dim[axis];
    }
    return v;
}

static bool one_in(int n) {
    return rng_range(&dice, 1, n) == 1;
}

/* Permuted, and now and then stepped, padded, flipped, shifted or broadcast. */
static view random_view(ad_dtype dtype, bool may_repeat) {
    int order[AD_MAX_RANK] = {0};
    const bool shuffle = !one_in(3);
    for (int i = 0; i < c.rank; i++) {
        const int other = shuffle ? (int)rng_range(&dice, 0, i) : i;
        order[i] = order[other];
        order[other] = i;
    }
    view v = {dtype, .offset = one_in(4) ? rng_range(&dice, 1, 4) : 0};
    v.size = v.offset + 1;
    int64_t stride = 1;
    for (int i = c.rank - 1; i >= 0; i--) {
        const int axis = order[i];
        if (may_repeat && one_in(12)) continue;
        if (one_in(10)) stride = one_in(2) ? 2 * stride : stride + rng_range(&dice, 1, 16);
        const int64_t span = stride * (c.dim[axis] - 1);
        const bool flip = one_in(10);
        v.stride[axis] = flip ? -stride : stride;
        v.offset += flip ? span : 0;
        v.size += span;
        stride += span;
    }
    return v;
}

static map_plan plan_over(char *const *buffers) {
    map_plan plan = {&c.expr, c.rank, .input_count = c.input_count};
    memcpy(plan.dim, c.dim, sizeof c.dim);
    for (int i = 0; i <= c.input_count; i++) {
        const view *v = &c.views[i];
        map_operand *operand = i ? &plan.in[i - 1] : &plan.out;
        *operand = (map_operand){NULL, v->offset, v->dtype};
        if (!v->is_counter) operand->data = buffers[i] + v->offset * ad_dtype_size(v->dtype);
        memcpy(operand->stride, v->stride, sizeof v->stride);
    }
    map_plan_simplify(&plan);
    return plan;
}

static void run_on_cpu(const map_plan *plan) {
    backend *cpu;
    stream *s;
    ASSERT_OK(cpu_backend_open(&gpu.config, &cpu, &gpu.err));
    ASSERT_OK(cpu->ops->stream_open(cpu, &gpu.stream->owner, &s, &gpu.err));
    ASSERT_OK(cpu->ops->map(s, plan, &gpu.err));
    cpu->ops->stream_close(s);
    cpu->ops->close(cpu);
}

/* Copies get any bits. Arithmetic gets no NaNs, whose payloads may differ. */
static char *random_bytes(size_t bytes) {
    char *data = malloc(bytes + 8);
    const uint64_t mask = c.expr.count == 1 ? UINT64_MAX : 0xbfbfbfbfbfbfbfbf;
    for (size_t i = 0; i < bytes; i += 8)
        memcpy(data + i, &(uint64_t){rng_bits(&dice) & mask}, 8);
    return data;
}

static void check_case(void) {
    char *host[1 + EXPR_MAX_INPUTS] = {0}, *device[1 + EXPR_MAX_INPUTS] = {0};
    const int operands = 1 + c.input_count;
    ck_assert_int_ge(operands, 1);
    for (int i = 0; i < operands; i++) {
        const size_t bytes = c.views[i].size * ad_dtype_size(c.views[i].dtype);
        host[i] = random_bytes(bytes);
        device[i] = gpu_upload(host[i], bytes);
    }
    const map_plan reference = plan_over(host), plan = plan_over(device);
    run_on_cpu(&reference);
    ASSERT_OK(c.max_elements ? map_evaluate(gpu.stream, &plan, c.max_elements, &gpu.err)
                             : gpu.ops->map(gpu.stream, &plan, &gpu.err));

    const size_t bytes = c.views[0].size * ad_dtype_size(c.views[0].dtype);
    char *actual = malloc(bytes);
    gpu_download(actual, device[0], bytes);
    ck_assert_msg(memcmp(actual, host[0], bytes) == 0, "%s %s differs",
                  ad_dtype_name(plan.out.dtype), shape_text(c.rank, c.dim).text);
    free(actual);
    for (int i = 0; i < operands; i++)
        free(host[i]);
    gpu_free_all();
}

static void random_shape(int64_t max_elements) {
    static const int64_t lengths[] = {1,  2,  3,  3,  4,  5,   7,   8,  12,
                                      16, 31, 32, 48, 65, 100, 128, 300};
    int64_t elements;
    do {
        c.rank = (int)rng_range(&dice, 1, 5);
        elements = 1;
        for (int axis = 0; axis < c.rank; axis++)
            elements *= c.dim[axis] = lengths[rng_range(&dice, 0, COUNT_OF(lengths) - 1)];
    } while (elements > max_elements);
}

static void express_copy(ad_dtype dtype) {
    expr_init(&c.expr);
    expr_input(&c.expr, 0, dtype);
    c.input_count = 1;
}

static const ad_dtype widths[] = {AD_BOOL, AD_FLOAT16, AD_FLOAT32, AD_COMPLEX64, AD_COMPLEX128};

TEST_EACH(copies_between_any_views_change_no_bits, COUNT_OF(widths)) {
    gpu_open();
    dice.state = _i;
    express_copy(widths[_i]);
    for (int round = 0; round < 120; round++) {
        random_shape(20000);
        c.views[0] = random_view(widths[_i], false);
        c.views[1] = random_view(widths[_i], true);
        check_case();
    }
    gpu_close();
}

/* The source's shape, and the order of its axes in the target. */
static const struct permutation {
    int rank;
    int64_t dim[4];
    int order[4];
    bool vectorises;
} permutations[] = {
    {2, {272, 400}, {1, 0}, true},
    {3, {2, 6416, 3}, {0, 2, 1}, true}, /* channels last to first */
    {3, {2, 3, 6416}, {0, 2, 1}, true}, /* and back */
    {2, {6416, 4}, {1, 0}, true},
    {3, {32, 48, 16}, {2, 1, 0}, true},
    {4, {3, 64, 7, 16}, {0, 2, 3, 1}, true},
    {2, {132, 260}, {1, 0}},
    {2, {131, 257}, {1, 0}},
    {3, {70, 90, 3}, {1, 0, 2}},
    {3, {1500, 3, 3}, {0, 2, 1}},
};

/* Turns that a warp takes for its first access to shared memory: the most words in one bank. */
static int bank_turns(const transpose_plan *plan, const tile_walk *walk) {
    const transpose_params *p = &plan->params;
    const int words = plan->element_bytes < 4 ? 1 : plan->element_bytes / 4;
    uint32_t seen[32][32], count[32] = {0}, most = 0;
    for (uint32_t lane = 0; lane < 32U / words; lane++) {
        uint32_t at = 0;
        for (uint32_t i = 0, rest = lane; i < walk->rank; rest /= walk->axis[i++].length.value)
            at += rest % walk->axis[i].length.value * walk->axis[i].shared_stride;
        const uint32_t word = (at + at / p->group.value * p->padding) * plan->element_bytes / 4;
        uint32_t bank = word % 32, i = 0;
        while (i < count[bank] && seen[bank][i] != word)
            i++;
        if (i == count[bank]) seen[bank][count[bank]++] = word;
        if (count[bank] > most) most = count[bank];
    }
    return (int)most;
}

TEST_EACH(permuted_copies_are_tiled_at_every_width, COUNT_OF(widths)) {
    gpu_open();
    express_copy(widths[_i]);
    for (const struct permutation *p = permutations; p < permutations + COUNT_OF(permutations);
         p++) {
        c.rank = p->rank;
        memcpy(c.dim, p->dim, sizeof p->dim);
        c.views[0] = dense_view(widths[_i], p->order);
        c.views[1] = dense_view(widths[_i], NULL);
        check_case();

        static _Alignas(16) char aligned[1];
        const map_plan plan = plan_over((char *[1 + EXPR_MAX_INPUTS]){aligned, aligned});
        transpose_plan tiled;
        ck_assert(transpose_plan_copy(&plan, &tiled));
        if (!p->vectorises) continue;
        ck_assert_int_eq(tiled.pack_bytes, 16);
        const int read = bank_turns(&tiled, &tiled.params.read);
        const int write = bank_turns(&tiled, &tiled.params.write);
        ck_assert_msg(read <= 4 && write <= 4, "%s: %d and %d turns",
                      shape_text(c.rank, c.dim).text, read, write);
    }
    gpu_close();
}

/* (in0 * constant + in1 + counter) as `result`. */
static void express_mixture(const ad_dtype *dtypes, double constant) {
    expression *e = &c.expr;
    expr_init(e);
    const int factor = expr_constant(e, (ad_scalar){AD_FLOAT64, {.f = {constant}}}, dtypes[1]);
    int value = expr_binary(e, AD_MULTIPLY, expr_input(e, 0, dtypes[1]), factor);
    value = expr_binary(e, AD_ADD, value, expr_input(e, 1, dtypes[2]));
    value = expr_binary(e, AD_ADD, value, expr_cast(e, expr_input(e, 2, AD_INT64), dtypes[2]));
    expr_finish(e, expr_cast(e, value, dtypes[0]));
    c.input_count = 3;
}

static const ad_dtype mixtures[][3] = {
    {AD_UINT8, AD_INT16, AD_UINT8},
    {AD_FLOAT32, AD_FLOAT16, AD_FLOAT32},
    {AD_COMPLEX128, AD_BFLOAT16, AD_COMPLEX64},
};

TEST_EACH(one_kernel_serves_an_expression_at_every_shape_and_constant, COUNT_OF(mixtures)) {
    gpu_open();
    dice.state = _i;
    for (int round = 0; round < 100; round++) {
        express_mixture(mixtures[_i], round);
        random_shape(6000);
        for (int i = 0; i < 4; i++)
            c.views[i] = random_view(i < 3 ? mixtures[_i][i] : AD_INT64, i > 0);
        c.views[3].is_counter = true;
        c.max_elements = round % 4 == 0 ? 500 : 0;
        check_case();
    }
    ck_assert_int_eq(sim_compile_count(), 1);
    gpu_close();
}

TEST(a_long_row_goes_in_packs_and_a_tail) {
    gpu_open();
    expr_init(&c.expr);
    expr_cast(&c.expr, expr_input(&c.expr, 0, AD_INT8), AD_FLOAT16);
    c.rank = c.input_count = 1;
    c.dim[0] = 70001;
    c.views[0] = dense_view(AD_FLOAT16, NULL);
    c.views[1] = dense_view(AD_INT8, NULL);
    check_case();
    ck_assert_int_eq(sim_launch_count(), 2);
    c.max_elements = 10000;
    check_case();
    ck_assert_int_eq(sim_launch_count(), 2 + 9);
    gpu_close();
}

TEST(the_widest_expression_fits_a_launch) {
    gpu_open();
    expression *e = &c.expr;
    expr_init(e);
    c.rank = 2, c.dim[0] = 5, c.dim[1] = 8;
    c.input_count = EXPR_MAX_INPUTS;
    int value = expr_input(e, 0, AD_INT32);
    for (int i = 0; i < EXPR_MAX_CONSTANTS; i++) {
        const int term = expr_binary(e, AD_MULTIPLY, expr_input(e, i % c.input_count, AD_INT32),
                                     expr_constant(e, (ad_scalar){AD_INT64, {.i = i}}, AD_INT32));
        value = expr_binary(e, AD_BITWISE_XOR, value, term);
    }
    ck_assert(!e->overflowed);
    for (int i = 0; i <= c.input_count; i++)
        c.views[i] = random_view(AD_INT32, i > 0);
    check_case();
    gpu_close();
}

TEST(zeroing_and_dense_copies_compile_nothing) {
    gpu_open();
    c.rank = 2, c.dim[0] = 30, c.dim[1] = 7;
    c.views[0] = c.views[1] = dense_view(AD_FLOAT32, NULL);
    express_copy(AD_FLOAT32);
    check_case();
    c.input_count = 0;
    for (int value = 0; value < 2; value++) {
        expr_init(&c.expr);
        expr_constant(&c.expr, (ad_scalar){AD_INT64, {.i = value}}, AD_FLOAT32);
        check_case();
        ck_assert_int_eq(sim_compile_count(), value);
    }
    gpu_close();
}
