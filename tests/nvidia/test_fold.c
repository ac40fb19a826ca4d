/* The kernels of reduce and scan, through the real NVRTC. */
#include "common/fold_plan.h"
#include "cuda/fold.h"
#include "dry_run.h"

static ad_status give_scratch(void *context, size_t bytes, void **out, ad_error *err) {
    (void)context, (void)bytes, (void)err;
    *out = DRY_RUN_MEMORY;
    return AD_OK;
}

typedef struct variant {
    fold_op op;
    ad_dtype dtype;
    bool scan;
    int inputs;
    bool exponential;
} variant;

static void compile(int device, variant v, int64_t lines, int64_t length, int64_t neighbours) {
    static expression terms, finish;
    expr_init(&terms);
    int value = expr_input(&terms, 0, v.dtype);
    for (int i = 1; i < v.inputs; i++)
        value = expr_binary(&terms, AD_SUBTRACT, value, expr_input(&terms, i, v.dtype));
    if (v.exponential) value = expr_unary(&terms, AD_EXP, value);
    expr_finish(&terms, expr_cast(&terms, value, fold_term_dtype(v.op, v.dtype)));
    expr_init(&finish);
    expr_input(&finish, 0, fold_total_dtype(v.op, v.dtype));

    fold_plan plan = {
        v.op,
        1,
        neighbours,
        &finish,
        {&terms, 2, {lines, length}, {DRY_RUN_MEMORY, 0, expr_dtype(&finish), {1}}, v.inputs}};
    for (int i = 0; i < v.inputs; i++)
        plan.terms.in[i] = (map_operand){DRY_RUN_MEMORY, 0, v.dtype, {length, 1}};
    stream *s = dry_run_stream(device);
    s->owner.scratch = give_scratch;
    ad_error err;
    ck_assert_msg((v.scan ? cuda_scan : cuda_reduce)(s, &plan, &err) == AD_OK, "%s", err.message);
}

TEST_EACH(folds_fit_their_registers, DRY_RUN_DEVICES) {
    static const variant variants[] = {
        {FOLD_SUM, AD_FLOAT32, false, 2, true}, {FOLD_SUM, AD_FLOAT32, false, 12},
        {FOLD_SUM, AD_FLOAT64, false, 24},      {FOLD_PRODUCT, AD_COMPLEX64, false, 1},
        {FOLD_MIN, AD_UINT8, false, 1},         {FOLD_MAX, AD_FLOAT16, false, 1},
        {FOLD_ARGMAX, AD_FLOAT32, false, 1},    {FOLD_ARGMIN, AD_COMPLEX128, false, 1},
        {FOLD_SUM, AD_FLOAT32, true, 1},        {FOLD_PRODUCT, AD_COMPLEX128, true, 1},
    };
    for (size_t i = 0; i < COUNT_OF(variants); i++)
        compile(_i, variants[i], 2, 1000, 1);
    ck_assert_int_eq(dry_run_kernel_count(), COUNT_OF(variants));
}

TEST(only_a_count_past_32_bits_needs_another_kernel) {
    const variant sum = {FOLD_SUM, AD_FLOAT32, false, 1};
    for (int64_t length = 2; length <= FOLD_NARROW_LIMIT; length *= 8) {
        compile(1, sum, 2, length, 1);
        compile(1, sum, 500, length, 500);
    }
    ck_assert_int_eq(dry_run_kernel_count(), 1);
    compile(1, sum, 2, INT64_C(1) << 33, 1);
    ck_assert_int_eq(dry_run_kernel_count(), 2);
}
