/* The ordering kernels under the real compiler, at sizes that no test could hold. */
#include "cuda/order.h"
#include "dry_run.h"

#define SM_90 1
#define HUGE_COUNT (INT64_C(3) << 30) /* elements: more than an int can count */

static ad_error err;

#define ASSERT_OK(call) ck_assert_msg((call) == AD_OK, "%s: %s", #call, err.message)

static row_set rows_of(ad_dtype dtype, int64_t length) {
    return (row_set){DRY_RUN_MEMORY, dtype, HUGE_COUNT / length, length, length};
}

static void sort_or_select(stream *s, ad_dtype dtype, int64_t length, int64_t keep) {
    const sort_plan plan = {rows_of(dtype, length), false,          keep,
                            DRY_RUN_MEMORY,         DRY_RUN_MEMORY, AD_INT64};
    ASSERT_OK((keep == length ? cuda_sort_rows : cuda_select_rows)(s, &plan, &err));
}

/* The widest keys press hardest on registers. */
static const struct {
    int device;
    ad_dtype dtype;
} targets[] = {{0, AD_FLOAT64}, {SM_90, AD_FLOAT64}, {SM_90, AD_FLOAT32}, {SM_90, AD_BOOL}};

TEST_EACH(every_path_compiles_without_spills, COUNT_OF(targets)) {
    stream *s = dry_run_stream(targets[_i].device);
    const ad_dtype dtype = targets[_i].dtype;
    sort_or_select(s, dtype, 768, 768);
    sort_or_select(s, dtype, 131072, 131072);
    sort_or_select(s, dtype, HUGE_COUNT, HUGE_COUNT);
    sort_or_select(s, dtype, 256, 8);
    sort_or_select(s, dtype, HUGE_COUNT, 64);

    bracket_plan bracket = {rows_of(dtype, 1024), 0.5, DRY_RUN_MEMORY, DRY_RUN_MEMORY,
                            (int64_t *)DRY_RUN_MEMORY};
    ASSERT_OK(cuda_bracket_rows(s, &bracket, &err));
    bracket.keys = rows_of(dtype, HUGE_COUNT);
    ASSERT_OK(cuda_bracket_rows(s, &bracket, &err));
    const search_plan search = {.dtype = dtype, .table_length = 9, .value_count = MAX_ELEMENTS};
    ASSERT_OK(cuda_search(s, &search, &err));
    ck_assert_int_eq(dry_run_kernel_count(), 9);
}

TEST(four_kernels_sort_every_length_that_fits_a_block) {
    for (int64_t length = 1; length <= 16384; length += 1 + length / 64)
        sort_or_select(dry_run_stream(SM_90), AD_FLOAT32, length, length);
    ck_assert_int_eq(dry_run_kernel_count(), 4);
}

/* A 32-bit key and a 64-bit one. */
TEST_EACH(sorts_by_key_compile_without_spills, 2) {
    static expression key;
    keyed_plan plan = {&key, false, _i + 1, {rows_of(AD_FLOAT32, 4096), rows_of(AD_FLOAT64, 4096)}};
    expr_init(&key);
    int product = expr_unary(&key, AD_SQRT, expr_input(&key, 0, AD_FLOAT32));
    if (_i) product = expr_binary(&key, AD_MULTIPLY, product, expr_input(&key, 1, AD_FLOAT64));
    expr_finish(&key, expr_unary(&key, AD_SORT_KEY, product));
    ck_assert(cuda_can_sort_by_key(dry_run_stream(SM_90), &plan));
    ASSERT_OK(cuda_sort_by_key(dry_run_stream(SM_90), &plan, &err));
    ck_assert_int_eq(dry_run_kernel_count(), 1);
}

/* Comparators that read every one of their operands, from the smallest record to the largest. */
static const struct {
    int device;
    ad_dtype dtype;
    int operands;
} networks[] = {{SM_90, AD_FLOAT32, 1},
                {SM_90, AD_FLOAT64, 1},
                {SM_90, AD_INT8, 8},
                {SM_90, AD_COMPLEX128, MAX_SORT_OPERANDS},
                {0, AD_COMPLEX128, MAX_SORT_OPERANDS}};

TEST_EACH(networks_compile_without_spills, COUNT_OF(networks)) {
    static expression less;
    const ad_dtype dtype = networks[_i].dtype;
    network_plan plan = {&less, networks[_i].operands, 1, .captures = {DRY_RUN_MEMORY}};
    expr_init(&less);
    int sum = expr_input(&less, 2 * plan.operand_count, dtype);
    for (int i = 0; i < plan.operand_count; i++) {
        plan.operands[i] = rows_of(dtype, HUGE_COUNT);
        sum = expr_binary(&less, AD_MULTIPLY, sum, expr_input(&less, i, dtype));
        sum = expr_binary(&less, AD_ADD, sum, expr_input(&less, plan.operand_count + i, dtype));
    }
    expr_finish(&less, expr_binary(&less, AD_EQUAL, sum, expr_constant(&less, ad_int(3), dtype)));
    ASSERT_OK(cuda_sort_network(dry_run_stream(networks[_i].device), &plan, &err));
    ck_assert_int_eq(dry_run_kernel_count(), 2);
}
