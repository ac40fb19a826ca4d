/* The kernels of map and gemm, through the real NVRTC. */
#include "cuda/map.h"
#include "dry_run.h"
#include "rules/functions.h"

static expression e;
static ad_error err;

#define ASSERT_OK(call) ck_assert_msg((call) == AD_OK, "%s", err.message)

static void compile_map(int device, int input_count, const ad_dtype *dtypes, bool counters) {
    ck_assert(!e.overflowed);
    map_plan plan = {&e, 1, {4096}, {DRY_RUN_MEMORY, 0, expr_dtype(&e), {1}}, input_count};
    for (int i = 0; i < input_count; i++)
        plan.in[i] = (map_operand){counters ? NULL : DRY_RUN_MEMORY, 0, dtypes[i], {1}};
    ASSERT_OK(map_evaluate(dry_run_stream(device), &plan, MAP_MAX_ELEMENTS, &err));
}

/* Folds a value of any dtype into a checksum, so that the compiler must keep it. */
static int fold(int sum, int value) {
    const ad_dtype dtype = e.code[value].dtype;
    if (dtype_kind_of(dtype) == KIND_COMPLEX)
        return fold(fold(sum, expr_unary(&e, AD_REAL, value)), expr_unary(&e, AD_IMAG, value));
    const int bits = expr_cast(&e, expr_unary(&e, AD_TOTAL_ORDER_KEY, value), AD_UINT64);
    return expr_binary(&e, AD_ADD, sum, bits);
}

TEST_EACH(every_function_and_cast_compiles_for_every_dtype, DRY_RUN_DEVICES) {
    for (ad_dtype dtype = AD_BOOL; dtype < DTYPE_END; dtype++) {
        expr_init(&e);
        const int a = expr_input(&e, 0, dtype), b = expr_input(&e, 1, dtype);
        int sum = expr_constant(&e, (ad_scalar){AD_INT64}, AD_UINT64);
        sum = fold(sum, expr_where(&e, a, b, expr_constant(&e, (ad_scalar){AD_INT64}, dtype)));
        for (ad_function f = AD_NEGATIVE; f < FUNCTION_END; f++)
            if (function_dtype(f, dtype) == dtype && function_arity(f) < 3)
                sum = fold(sum, function_arity(f) == 1 ? expr_unary(&e, f, a)
                                                       : expr_binary(&e, f, a, b));
        for (ad_dtype to = AD_BOOL; to < DTYPE_END; to++)
            sum = fold(sum, expr_cast(&e, b, to));
        expr_finish(&e, sum);
        compile_map(_i, 2, (ad_dtype[]){dtype, dtype}, false);
    }
    ck_assert_int_eq(dry_run_kernel_count(), DTYPE_END - AD_BOOL);
}

TEST_EACH(random_numbers_compile, DRY_RUN_DEVICES) {
    expr_init(&e);
    const int counter = expr_cast(&e, expr_input(&e, 0, AD_INT64), AD_UINT64);
    const int seed = expr_constant(&e, (ad_scalar){AD_INT64}, AD_UINT64);
    int sum = expr_ternary(&e, DRAW_INTEGER, seed, counter, seed);
    sum = fold(sum, expr_binary(&e, DRAW_BITS, seed, counter));
    sum = fold(sum, expr_binary(&e, DRAW_NORMAL_F32, seed, counter));
    expr_finish(&e, fold(sum, expr_binary(&e, DRAW_NORMAL_F64, seed, counter)));
    compile_map(_i, 1, (ad_dtype[]){AD_INT64}, true);
    ck_assert_int_eq(dry_run_kernel_count(), 1);
}

static const ad_dtype widths[] = {AD_UINT8, AD_UINT16, AD_UINT32, AD_UINT64, AD_COMPLEX128};

TEST_EACH(map_fits_its_registers_with_any_number_of_inputs, DRY_RUN_DEVICES) {
    static const struct {
        ad_dtype dtype;
        int inputs;
    } cases[] = {{AD_UINT8, 0},      {AD_UINT8, 1},
                 {AD_UINT8, 3},      {AD_FLOAT16, 2},
                 {AD_FLOAT32, 0},    {AD_FLOAT32, 1},
                 {AD_FLOAT32, 12},   {AD_INT64, 1},
                 {AD_COMPLEX128, 1}, {AD_COMPLEX128, EXPR_MAX_INPUTS}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ad_dtype dtypes[EXPR_MAX_INPUTS];
        expr_init(&e);
        int sum = expr_constant(&e, (ad_scalar){AD_INT64}, cases[i].dtype);
        for (int input = 0; input < cases[i].inputs; input++)
            sum =
                expr_binary(&e, AD_ADD, sum, expr_input(&e, input, dtypes[input] = cases[i].dtype));
        compile_map(_i, cases[i].inputs, dtypes, cases[i].dtype == AD_INT64);
    }
    ck_assert_int_eq(dry_run_kernel_count(), COUNT_OF(cases));
}

TEST_EACH(every_transpose_compiles, DRY_RUN_DEVICES) {
    for (size_t i = 0; i < COUNT_OF(widths); i++)
        for (int64_t n = 4096; n <= 4096 + 5; n += n == 4096 ? 4 : 1) {
            expr_init(&e);
            expr_input(&e, 0, widths[i]);
            const map_plan plan = {&e,     2,
                                   {n, n}, {DRY_RUN_MEMORY, 0, widths[i], {n, 1}},
                                   1,      {{DRY_RUN_MEMORY, 0, widths[i], {1, n}}}};
            ASSERT_OK(cuda_map(dry_run_stream(_i), &plan, &err));
        }
    ck_assert_int_eq(dry_run_kernel_count(), 3 + 3 + 2 + 2 + 1); /* sizes of pack, by width */
}

TEST_EACH(integer_products_compile, DRY_RUN_DEVICES) {
    for (ad_dtype dtype = AD_UINT32; dtype <= AD_UINT64; dtype++)
        ASSERT_OK(cuda_gemm(dry_run_stream(_i), &(gemm_plan){dtype, .batch = 1, 1, 1, 1}, &err));
    ck_assert_int_eq(dry_run_kernel_count(), 2);
}
