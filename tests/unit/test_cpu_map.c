/* Random layouts go through map_plan_simplify() and cpu_map(), against element-by-element loops
 * over the plan as it was. Buffers fit exactly, so the sanitizer sees any stray access. */
#include <stdlib.h>
#include <string.h>

#include "common/map_plan.h"
#include "common/scalar.h"
#include "cpu_fixture.h"

#define MAX_SIZE 300000

static expression expr;

typedef struct buffer {
    char *bytes;
    size_t length;
} buffer;

static int64_t size_of(const map_plan *plan) {
    int64_t size = 1;
    for (int axis = 0; axis < plan->rank; axis++)
        size *= plan->dim[axis];
    return size;
}

/* Lengths on both sides of the vector, block and tile sizes. */
static map_plan random_shape(rng *r) {
    static const int64_t lengths[] = {1,  2,  2,  3,  3,  4,   4,   5,   7,   8,    9,    15,
                                      16, 17, 33, 64, 65, 127, 129, 257, 513, 4097, 70001};
    map_plan plan = {.expr = &expr};
    do {
        plan.rank = (int)rng_range(r, 0, 5) ? (int)rng_range(r, 2, 3) : (int)rng_range(r, 0, 6);
        double size = 1;
        for (int axis = 0; axis < plan.rank; axis++)
            size *= (double)(plan.dim[axis] = PICK(r, lengths));
        if (size <= MAX_SIZE) return plan;
    } while (true);
}

/* Axes in any order, some of them reversed, stepped, padded or, in an input, broadcast. */
static buffer random_operand(rng *r, const map_plan *plan, ad_dtype dtype, map_operand *operand) {
    int order[AD_MAX_RANK] = {0};
    for (int axis = 0; axis < plan->rank; axis++) {
        const int64_t other = rng_range(r, 0, axis);
        order[axis] = order[other];
        order[other] = axis;
    }
    *operand = (map_operand){.dtype = dtype};
    int64_t pitch = 1, start = 0, span = 1;
    for (int i = 0; i < plan->rank; i++) {
        const int axis = order[i];
        const int64_t twist = rng_range(r, 0, 11), length = plan->dim[axis];
        if (twist == 0 && operand != &plan->out) continue;
        pitch = twist == 1 ? pitch * rng_range(r, 2, 3) : twist == 2 ? pitch + 1 : pitch;
        operand->stride[axis] = twist == 3 ? -pitch : pitch;
        start += twist == 3 ? (length - 1) * pitch : 0;
        span += (length - 1) * pitch;
        pitch *= length;
    }
    const size_t size = ad_dtype_size(dtype);
    const buffer b = {malloc((size_t)span * size), (size_t)span * size};
    for (size_t at = 0; at < b.length; at += 8) {
        const uint64_t bits = rng_bits(r);
        memcpy(b.bytes + at, &bits, b.length - at < 8 ? b.length - at : 8);
    }
    operand->data = b.bytes + (size_t)start * size;
    return b;
}

static int64_t offset_at(const map_plan *plan, const map_operand *operand, int64_t number) {
    int64_t offset = 0;
    for (int axis = plan->rank - 1; axis >= 0; number /= plan->dim[axis--])
        offset += number % plan->dim[axis] * operand->stride[axis];
    return offset;
}

static void *address_at(const map_plan *plan, const map_operand *operand, int64_t number) {
    return (char *)operand->data +
           offset_at(plan, operand, number) * (int64_t)ad_dtype_size(operand->dtype);
}

static void check_simplified(const map_plan *plan) {
    ck_assert_int_ge(plan->rank, 1);
    for (int axis = 0; axis < plan->rank; axis++) {
        ck_assert(plan->out.stride[axis] > 0 && (plan->dim[axis] > 1 || plan->rank == 1));
        if (axis == 0) continue;
        ck_assert_int_gt(plan->out.stride[axis - 1], plan->out.stride[axis]);
        bool mergeable = true;
        for (int i = -1; i < plan->input_count; i++) {
            const int64_t *stride = i < 0 ? plan->out.stride : plan->in[i].stride;
            mergeable &= stride[axis - 1] == stride[axis] * plan->dim[axis];
        }
        ck_assert(!mergeable);
    }
}

typedef void reference(const map_plan *plan, int64_t number, void *result);

/* Compares the whole buffer, so what lies between the output's elements must be untouched. */
static void check_map(const cpu_fixture *f, map_plan plan, buffer out, reference *expected_at) {
    char *expected = memcpy(malloc(out.length), out.bytes, out.length);
    for (int64_t i = 0, size = size_of(&plan); i < size; i++)
        expected_at(&plan, i, expected + ((char *)address_at(&plan, &plan.out, i) - out.bytes));
    map_plan_simplify(&plan);
    check_simplified(&plan);
    CPU_RUN(f, map, &plan);
    ck_assert(memcmp(out.bytes, expected, out.length) == 0);
    free(expected);
}

static void copied(const map_plan *plan, int64_t number, void *result) {
    memcpy(result, address_at(plan, &plan->in[0], number), ad_dtype_size(plan->out.dtype));
}

static const ad_dtype one_of_each_size[] = {AD_BOOL, AD_FLOAT16, AD_FLOAT32, AD_FLOAT64,
                                            AD_COMPLEX128};

TEST_EACH(a_copy_between_any_layouts_changes_no_bits, COUNT_OF(one_of_each_size)) {
    const cpu_fixture f = cpu_fixture_open(3, NULL);
    const ad_dtype dtype = one_of_each_size[_i];
    expr_init(&expr);
    expr_finish(&expr, expr_input(&expr, 0, dtype));
    rng r = {_i};
    for (int round = 0; round < 250; round++) {
        map_plan plan = random_shape(&r);
        plan.input_count = 1;
        const buffer out = random_operand(&r, &plan, dtype, &plan.out);
        const buffer in = random_operand(&r, &plan, dtype, &plan.in[0]);
        check_map(&f, plan, out, copied);
        free(in.bytes);
        free(out.bytes);
    }
    cpu_fixture_close(&f);
}

static void sevens(const map_plan *plan, int64_t number, void *result) {
    (void)plan, (void)number;
    *(i16 *)result = 7;
}

TEST(a_fill_writes_every_element_and_nothing_between) {
    const cpu_fixture f = cpu_fixture_open(3, NULL);
    expr_init(&expr);
    expr_finish(&expr, expr_constant(&expr, ad_int(7), AD_INT16));
    rng r = {10};
    for (int round = 0; round < 100; round++) {
        map_plan plan = random_shape(&r);
        const buffer out = random_operand(&r, &plan, AD_INT16, &plan.out);
        check_map(&f, plan, out, sevens);
        free(out.bytes);
    }
    cpu_fixture_close(&f);
}

/* With s = out + in: in < 9 ? s * s : s - counter. */
static void mixed(const map_plan *plan, int64_t number, void *result) {
    const u8 in = *(u8 *)address_at(plan, &plan->in[1], number);
    const u32 sum = *(u32 *)address_at(plan, &plan->in[0], number) + in;
    const int64_t counter = plan->in[2].origin + offset_at(plan, &plan->in[2], number);
    *(u32 *)result = in < 9 ? sum * sum : sum - (u32)counter;
}

TEST(an_expression_reads_any_layouts_counters_and_its_own_output) {
    const cpu_fixture f = cpu_fixture_open(3, NULL);
    expression *e = &expr;
    expr_init(e);
    const int in = expr_input(e, 1, AD_UINT8);
    const int sum = expr_binary(e, AD_ADD, expr_input(e, 0, AD_UINT32), in);
    const int small = expr_binary(e, AD_LESS, in, expr_constant(e, ad_int(9), AD_UINT8));
    const int rest = expr_binary(e, AD_SUBTRACT, sum, expr_input(e, 2, AD_INT64));
    const int square = expr_binary(e, AD_MULTIPLY, sum, sum);
    expr_finish(e, expr_cast(e, expr_where(e, small, square, rest), AD_UINT32));

    rng r = {11};
    for (int round = 0; round < 150; round++) {
        map_plan plan = random_shape(&r);
        plan.input_count = 3;
        const buffer out = random_operand(&r, &plan, AD_UINT32, &plan.out);
        const buffer bytes = random_operand(&r, &plan, AD_UINT8, &plan.in[1]);
        plan.in[0] = plan.out;
        plan.in[2] = (map_operand){.origin = rng_range(&r, -99, 99), .dtype = AD_INT64};
        for (int axis = 0; axis < plan.rank; axis++)
            plan.in[2].stride[axis] = rng_range(&r, -9, 9);
        check_map(&f, plan, out, mixed);
        free(bytes.bytes);
        free(out.bytes);
    }
    cpu_fixture_close(&f);
}

enum { LIVE_VALUES = 200 };

static void sum_of_multiples(const map_plan *plan, int64_t number, void *result) {
    const u64 x = *(u64 *)address_at(plan, &plan->in[0], number);
    *(u64 *)result = x * (LIVE_VALUES * (LIVE_VALUES + 1) / 2);
}

TEST(values_that_are_alive_together_keep_their_own_blocks) {
    const cpu_fixture f = cpu_fixture_open(3, NULL);
    expression *e = &expr;
    expr_init(e);
    int terms[LIVE_VALUES];
    for (int i = 0; i < LIVE_VALUES; i++)
        terms[i] = expr_binary(e, AD_MULTIPLY, expr_constant(e, ad_int(i + 1), AD_UINT64),
                               expr_input(e, 0, AD_UINT64));
    int sum = terms[0];
    for (int i = 1; i < LIVE_VALUES; i++)
        sum = expr_binary(e, AD_ADD, sum, terms[i]);
    expr_finish(e, sum);

    rng r = {12};
    map_plan plan = {.expr = e, .rank = 1, .dim = {9001}, .input_count = 1};
    const buffer out = random_operand(&r, &plan, AD_UINT64, &plan.out);
    const buffer in = random_operand(&r, &plan, AD_UINT64, &plan.in[0]);
    check_map(&f, plan, out, sum_of_multiples);
    free(in.bytes);
    free(out.bytes);
    cpu_fixture_close(&f);
}
