/* What a client cannot see of the ordering primitives: scratch, launches and compiles, and rows
 * that are not dense. tests/e2e/test_sort_kernels.c has the thresholds and the kinds of data. */
#include <stdlib.h>
#include <string.h>

#include "fixture.h"
#include "lib/sim.h"
#include "sort_reference.h"

#define FREE_SCRATCH ((size_t)512 << 10)

typedef struct sort_case {
    int64_t rows, length, keep, stride;
} sort_case;

static ad_status run_plan(const sort_plan *plan) {
    return plan->keep == plan->keys.length ? gpu.ops->sort_rows(gpu.stream, plan, &gpu.err)
                                           : gpu.ops->select_rows(gpu.stream, plan, &gpu.err);
}

static size_t scratch_allowed(const sort_plan *plan) {
    const size_t count = (size_t)plan->keys.count, key = ad_dtype_size(plan->keys.dtype);
    const size_t length = (size_t)plan->keys.length, keep = (size_t)plan->keep;
    if (keep < length) return count * (length * key + keep * (2 * key + 16)) + FREE_SCRATCH;
    return count * length * 2 * (key + (plan->order ? sizeof(uint32_t) : 0)) * 9 / 8 + FREE_SCRATCH;
}

/* Sorts float32 rows with 32-bit positions, checks the answer and the scratch, and returns the
 * number of launches. */
static int check_sort(sort_case c, bool with_order) {
    rng r = {(uint64_t)c.length};
    const int64_t reach = (c.rows - 1) * llabs(c.stride), first = c.stride < 0 ? reach : 0;
    float *data = pattern_data(PATTERN_SMOOTH, AD_FLOAT32, reach + c.length, &r);
    const float *device = gpu_upload(data, (size_t)(reach + c.length) * sizeof(float));
    const size_t kept = (size_t)(c.rows * c.keep);
    const sort_plan plan = {.keys = {device + first, AD_FLOAT32, c.rows, c.length, c.stride},
                            .keep = c.keep,
                            .values = gpu_alloc(kept * sizeof(float)),
                            .order = with_order ? gpu_alloc(kept * sizeof(uint32_t)) : NULL,
                            .order_dtype = AD_UINT32};
    const int before = sim_launch_count();
    ASSERT_OK(run_plan(&plan));
    const int launches = sim_launch_count() - before;
    ck_assert_uint_le(gpu.scratch_bytes, scratch_allowed(&plan));

    float *values = malloc(kept * sizeof *values);
    uint32_t *narrow = malloc(kept * sizeof *narrow);
    int64_t *order = malloc(kept * sizeof *order);
    gpu_download(values, plan.values, kept * sizeof *values);
    if (with_order) gpu_download(narrow, plan.order, kept * sizeof *narrow);
    for (size_t i = 0; with_order && i < kept; i++)
        order[i] = narrow[i];
    for (int64_t row = 0; row < c.rows; row++)
        reference_check_sort(AD_FLOAT32, data + first + row * c.stride, 1, c.length, false, c.keep,
                             values + row * c.keep, with_order ? order + row * c.keep : NULL);
    free(order);
    free(narrow);
    free(values);
    free(data);
    gpu_free_all();
    return launches;
}

TEST(rows_may_be_spaced_reversed_overlapping_or_repeated) {
    static const int64_t shapes[][3] = {{70, 32, 32},      {9, 250, 250}, {9, 256, 8},
                                        {3, 17000, 17000}, {3, 5000, 9},  {3, 2000, 900}};
    gpu_open();
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        const int64_t length = shapes[i][1], strides[] = {length + 3, -length, 1, 0};
        for (size_t j = 0; j < COUNT_OF(strides); j++)
            check_sort((sort_case){shapes[i][0], length, shapes[i][2], strides[j]}, true);
    }
    gpu_close();
}

TEST(scratch_keeps_to_the_contract_on_rows_that_dwarf_its_allowance) {
    enum { LENGTH = 150000 };
    gpu_open();
    check_sort((sort_case){1, LENGTH, LENGTH, 0}, true);
    check_sort((sort_case){1, LENGTH, LENGTH, 0}, false);
    check_sort((sort_case){1, LENGTH, LENGTH - 1, 0}, true);
    check_sort((sort_case){4, LENGTH / 4, LENGTH / 4, LENGTH / 4}, true);
    gpu_close();
}

TEST(the_number_of_launches_does_not_grow_with_the_rows) {
    gpu_open();
    ck_assert_int_eq(check_sort((sort_case){100, 1000, 1000, 1}, true), 1);
    ck_assert_int_eq(check_sort((sort_case){100, 256, 8, 1}, true), 1);
    ck_assert_int_eq(check_sort((sort_case){6, 17000, 17000, 1}, false), 3);
    ck_assert_int_eq(check_sort((sort_case){6, 17000, 64, 1}, true), 4);
    gpu_close();
}

TEST(a_gpu_with_little_shared_memory_merges_shorter_runs) {
    setenv("ARRAYD_SIM_DEVICE", "sm_75", true);
    gpu_open();
    ck_assert_int_eq(check_sort((sort_case){2, 7168, 7168, 1}, true), 1);
    ck_assert_int_eq(check_sort((sort_case){2, 8193, 8193, 1}, true), 3);
    gpu_close();
}

/* Sorts 0, 1, ... by whether (a - centre)^2 + margin < (b - centre)^2, and returns which comes
 * first. Operand 1 has no memory, and capture 0 none either: neither is read. */
static uint32_t nearest(int32_t centre, int64_t margin) {
    enum { LENGTH = 100, OPERANDS = 2, CENTRE_INPUT = 2 * OPERANDS + 1 };
    static expression less;
    expr_init(&less);
    int squares[2];
    for (int side = 0; side < 2; side++) {
        const int offset =
            expr_binary(&less, AD_SUBTRACT, expr_input(&less, side * OPERANDS, AD_INT32),
                        expr_input(&less, CENTRE_INPUT, AD_INT32));
        squares[side] = expr_binary(&less, AD_MULTIPLY, offset, offset);
    }
    const ad_scalar literal = {.dtype = AD_INT64, .as.i = margin};
    const int left =
        expr_binary(&less, AD_ADD, squares[0], expr_constant(&less, literal, AD_INT32));
    expr_finish(&less, expr_binary(&less, AD_LESS, left, squares[1]));

    int32_t data[LENGTH];
    for (int32_t i = 0; i < LENGTH; i++)
        data[i] = i;
    const network_plan plan = {
        .less = &less,
        .operand_count = OPERANDS,
        .capture_count = 2,
        .operands = {{gpu_upload(data, sizeof data), AD_INT32, 1, LENGTH},
                     {NULL, AD_FLOAT64, 1, LENGTH}},
        .captures = {NULL, gpu_upload(&centre, sizeof centre)},
        .order = gpu_alloc(LENGTH * sizeof(uint32_t)),
    };
    ASSERT_OK(gpu.ops->sort_network(gpu.stream, &plan, &gpu.err));
    uint32_t first;
    gpu_download(&first, plan.order, sizeof first);
    return first;
}

TEST(new_constants_and_captures_compile_nothing) {
    gpu_open();
    ck_assert_uint_eq(nearest(40, 0), 40);
    const int compiles = sim_compile_count();
    ck_assert_int_gt(compiles, 0);
    ck_assert_uint_eq(nearest(77, 0), 77);
    ck_assert_uint_eq(nearest(77, 1000000), 0); /* nothing is less, so nothing moves */
    ck_assert_int_eq(sim_compile_count(), compiles);
    gpu_close();
}
