/* Elementwise calls, and the chains that they fuse into. */
#include <math.h>
#include <stdlib.h>

#include "model.h"

/* These release the operands that are temporaries, as a language binding would. */
static ad_array *then(ad_function function, ad_array *temporary, const ad_array *other) {
    ad_array *result = MUST(ad_binary(function, temporary, other));
    ad_release(temporary);
    return result;
}

static ad_array *then_scalar(ad_function function, ad_array *temporary, double literal) {
    ad_array *result = MUST(ad_binary_scalar(function, temporary, ad_float(literal)));
    ad_release(temporary);
    return result;
}

TEST(operands_broadcast_and_promote_as_in_numpy) {
    ad_array *column = ramp(client(), AD_UINT8, AD_SHAPE(2, 1)),
             *row = ramp(client(), AD_INT8, AD_SHAPE(3));
    ad_array *difference = ad_binary(AD_SUBTRACT, column, row);
    ASSERT_SHAPE(difference, AD_SHAPE(2, 3));
    ck_assert_int_eq(ad_dtype_of(difference), AD_INT16);
    ASSERT_VALUES(difference, 0, -1, -2, 1, 0, -1);

    ad_array *wrapped = ad_apply(AD_SUBTRACT, 2, (ad_operand[]){{.scalar = ad_int(0)}, {column}});
    ASSERT_VALUES(wrapped, 0, 255);
    ASSERT_VALUES(ad_binary_scalar(AD_LESS, column, ad_int(300)), 1, 1);
    ad_array *flags = ad_apply(
        AD_WHERE, 3, (ad_operand[]){{row}, {.scalar = ad_bool(false)}, {.scalar = ad_bool(true)}});
    ck_assert_int_eq(ad_dtype_of(flags), AD_BOOL);
    ASSERT_VALUES(flags, 1, 0, 0);
}

TEST(an_elementwise_error_names_the_function) {
    ad_array *x = ramp(client(), AD_FLOAT32, AD_SHAPE(2, 3));
    REFUSED(ad_binary(AD_ADD, x, ramp(client(), AD_FLOAT32, AD_SHAPE(2))), AD_SHAPE_MISMATCH);
    ck_assert_str_eq(
        ad_last_error()->text,
        "SHAPE_MISMATCH add: shapes (2, 3) and (2) do not broadcast together; axis -1 differs.");
    REFUSED(ad_binary(AD_BITWISE_AND, x, x), AD_DTYPE_MISMATCH);
    REFUSED(ad_unary(AD_ADD, x), AD_INVALID_ARGUMENT);
    REFUSED(ad_binary(AD_SQRT, x, x), AD_INVALID_ARGUMENT);
    REFUSED(ad_unary((ad_function)9999, x), AD_INVALID_ARGUMENT);
    REFUSED(ad_binary(AD_MULTIPLY, x, ad_to(x, AD_HOST)), AD_PLACEMENT_MISMATCH);
    ck_assert_int_eq(ad_last_error()->operand, 1);
}

TEST(map_runs_an_expression_with_captures_in_one_launch) {
    ad_array *x = ramp(client(), AD_INT32, AD_SHAPE(2, 2)),
             *scale = ramp(client(), AD_INT32, AD_SHAPE(2));
    ad_expr *e = ad_expr_new();
    const ad_term input = ad_expr_input(e, 0), captured = ad_expr_capture(e, scale);
    const ad_term scaled = ad_expr_binary(e, AD_MULTIPLY, input, captured);
    ad_expr_binary(e, AD_ADD, scaled, ad_expr_constant(e, ad_int(10)));
    const ad_info before = info_of(client());
    ad_array *y = ad_map(e, 1, &x);
    ck_assert_uint_eq(info_of(client()).launches, before.launches + 1);
    ASSERT_VALUES(y, 10, 11, 10, 13);

    ad_expr_left(e, 0);
    REFUSED(ad_map(e, 1, &x), AD_INVALID_ARGUMENT);
    ERROR_SAYS("term 5 of the expression");
    ad_expr_free(e);
}

static const char *const small_quota[] = {"--user-quota", "13M", NULL};

TEST(a_chain_is_one_kernel_with_no_temporaries) {
    test_daemon d = {.flags = small_quota}; /* room for three of these arrays, and not for four */
    daemon_start(&d);
    ad_client *c = daemon_connect(&d);
    ad_array *x = ad_full(c, AD_FLOAT32, AD_SHAPE(1 << 20), ad_int(3), AD_DEVICE);
    ad_array *z = ad_full(c, AD_FLOAT32, AD_SHAPE(1 << 20), ad_int(5), AD_DEVICE);
    const ad_info before = info_of(c);

    ad_array *half = ad_binary_scalar(AD_MULTIPLY, z, ad_float(0.5));
    ad_array *y =
        then(AD_SUBTRACT,
             then(AD_MULTIPLY, then_scalar(AD_ADD, ad_binary(AD_MULTIPLY, x, z), 1), x), half);
    ad_release(half);
    ck_assert_uint_eq(info_of(c).launches, before.launches + 1);

    ad_array *sum = then_scalar(AD_ADD, ad_binary(AD_ADD, y, x), 1); /* y += x + 1 */
    OK(ad_assign(y, sum));
    ad_release(sum);
    ck_assert_uint_eq(info_of(c).launches, before.launches + 2);
    ASSERT_VALUES(ad_index(y, 0, -1), 49.5);
    OK(ad_disconnect(c));
    daemon_remove(&d);
}

TEST_EACH(a_large_chain_is_not_sent_ahead_of_the_release_that_follows_its_reduction, 2) {
    ad_array *x = ad_full(client(), AD_FLOAT32, AD_SHAPE(1 << 18), ad_int(3), AD_DEVICE);
    uint64_t launches[2];
    for (int fused = 0; fused < 2; fused++) {
        const ad_info before = info_of(client());
        ad_array *squares = ad_binary(AD_MULTIPLY, x, x);
        if (!fused) OK(ad_sync(client()));
        ad_array *result = _i == 0 ? ad_reduce(AD_MEAN, squares, AD_ALL_AXES, NULL)
                                   : ad_histogram(squares, 1, 8, 10);
        ad_release(squares);
        launches[fused] = info_of(client()).launches - before.launches;
        ASSERT_VALUES(result, _i == 0 ? 9 : 1 << 18);
    }
    ck_assert_uint_eq(launches[1], launches[0] - 1);
}

TEST_EACH(a_row_that_is_broadcast_is_computed_once_if_it_is_costly, 2) {
    ad_array *x = ramp(client(), AD_FLOAT32, AD_SHAPE(256, 256));
    ad_array *zeros = ad_alloc(client(), AD_FLOAT32, AD_SHAPE(256), AD_ROW_MAJOR, AD_DEVICE);
    const ad_info before = info_of(client());
    ad_array *ones = _i ? ad_unary(AD_EXP, zeros) : ad_binary_scalar(AD_ADD, zeros, ad_int(1));
    ad_array *y = then(AD_ADD, ones, x);
    ck_assert_uint_eq(info_of(client()).launches - before.launches, _i ? 2 : 1);
    ASSERT_VALUES(ad_index(ad_index(y, 0, -1), 0, -1), 256 * 256);
}

TEST(a_bias_and_an_activation_after_a_product_need_no_second_array) {
    test_daemon d = {.flags = small_quota};
    daemon_start(&d);
    ad_client *c = daemon_connect(&d);
    ad_array *a = ad_full(c, AD_FLOAT32, AD_SHAPE(2048, 1), ad_float(NAN), AD_DEVICE);
    ad_array *b = ramp(c, AD_FLOAT32, AD_SHAPE(1, 1024));
    OK(ad_fill(ad_index(a, 0, 1), ad_int(-2)));
    ad_graph *g = ad_graph_new(c); /* a graph, because so large a product is sent at once */
    ad_array *product = ad_matmul(ad_graph_input(g, AD_FLOAT32, AD_SHAPE(2048, 1)), b);
    ad_array *y = then_scalar(AD_MAXIMUM, then(AD_ADD, product, b), -1);
    ad_array *corner = ad_slice(ad_slice(y, 0, 0, 2, 1), 1, 0, 3, 1), *result;
    OK(ad_graph_finish(g, 1, &corner));
    OK(ad_graph_replay(g, 1, &a, 1, &result));
    ASSERT_VALUES(result, NAN, NAN, NAN, 0, -1, -1);
    OK(ad_disconnect(c));
    daemon_remove(&d);
}

TEST(fusion_keeps_the_order_of_reads_and_writes) {
    ad_array *x = ramp(client(), AD_INT32, AD_SHAPE(4));
    ad_array *doubled = ad_binary(AD_ADD, x, x);
    OK(ad_fill(ad_slice(x, 0, 0, 2, 1), ad_int(100)));
    ASSERT_VALUES(then(AD_ADD, doubled, x), 100, 102, 6, 9);

    ad_array *long_ramp = ramp(client(), AD_INT32, AD_SHAPE(5000));
    ad_array *mirrored = ad_binary(AD_ADD, ad_flip(long_ramp, 0), long_ramp);
    OK(ad_assign(long_ramp, mirrored));
    ad_release(mirrored);
    ASSERT_VALUES(ad_slice(long_ramp, 0, 0, AD_NONE, 2499), 4999, 4999, 4999);
}

#define POOL 6

/* A random run of elementwise calls, views, writes and releases. With `stepwise`, a sync after each
 * call keeps anything from fusing. */
static void random_run(uint64_t seed, bool stepwise, ad_array **pool) {
    static const ad_function functions[] = {AD_ADD, AD_SUBTRACT, AD_MULTIPLY, AD_DIVIDE,
                                            AD_MAXIMUM};
    rng r = {seed};
    for (int i = 0; i < POOL; i++) {
        ad_array *counts = ramp(client(), AD_INT32, AD_SHAPE(7, 7));
        pool[i] =
            then_scalar(AD_ADD, ad_cast(counts, i % 2 ? AD_FLOAT16 : AD_FLOAT32), 0.3 * (i + 1));
        ad_release(counts);
    }
    for (int call = 0; call < (backend_is("sim") ? 6 : 150); call++) {
        ad_array **slot = &pool[rng_range(&r, 0, POOL - 1)], *a = pool[rng_range(&r, 0, POOL - 1)];
        ad_array *next = NULL;
        switch (rng_range(&r, 0, seed % 2 ? 11 : 8)) {
        case 0: next = ad_binary_scalar(AD_REMAINDER, *slot, ad_float(7.7)); break;
        case 1: next = ad_cast(a, call % 2 ? AD_FLOAT16 : AD_FLOAT32); break;
        case 9: next = ad_permute(a, 2, (const int[]){1, 0}); break;
        case 10: next = ad_sort(a, 0, AD_ASCENDING); break;
        case 11: OK(ad_assign(*slot, a)); break;
        default: next = ad_binary(functions[rng_range(&r, 0, LENGTH_OF(functions) - 1)], *slot, a);
        }
        if (stepwise) OK(ad_sync(client()));
        if (!next) continue;
        ad_release(*slot);
        *slot = next;
    }
    for (int i = 1 + (int)(seed % 3); i < POOL; i++) { /* fewer results make longer chains */
        ad_release(pool[i]);
        pool[i] = NULL;
    }
}

TEST_EACH(fusing_changes_no_bits, backend_is("sim") ? 2 : 40) {
    ad_array *fused[POOL], *stepwise[POOL];
    const uint64_t start = info_of(client()).launches;
    random_run((uint64_t)_i, false, fused);
    const uint64_t fused_launches = info_of(client()).launches - start;
    random_run((uint64_t)_i, true, stepwise);
    ck_assert_uint_lt(fused_launches, info_of(client()).launches - start - fused_launches);
    for (int i = 0; i < POOL && fused[i]; i++) {
        double *got = download(ad_cast(fused[i], AD_FLOAT64)),
               *expected = download(ad_cast(stepwise[i], AD_FLOAT64));
        for (int at = 0; at < 49; at++)
            ck_assert(got[at] == expected[at] || (isnan(got[at]) && isnan(expected[at])));
        free(got);
        free(expected);
    }
}

TEST(a_chain_longer_or_wider_than_one_kernel_is_cut_into_several) {

    ad_array *sum = ramp(client(), AD_INT32, AD_SHAPE(2)), *terms[100];
    for (size_t i = 0; i < LENGTH_OF(terms); i++)
        terms[i] = ad_full(client(), AD_INT32, AD_SHAPE(2), ad_int((int64_t)i), AD_DEVICE);
    const ad_info before = info_of(client());
    for (size_t i = 0; i < 400; i++)
        sum = then(AD_ADD, sum, terms[i < LENGTH_OF(terms) ? i : 1]);
    ck_assert_uint_lt(info_of(client()).launches - before.launches, 10);
    ASSERT_VALUES(sum, 5250, 5251);
}

TEST(a_chain_of_the_longest_functions_is_cut_where_its_expression_is_full) {
    ad_array *z = ad_full(client(), AD_COMPLEX64, AD_SHAPE(3), ad_complex(1, 0), AD_DEVICE);
    for (int i = 0; i < (backend_is("sim") ? 2 : 300); i++) {
        ad_array *power = then_scalar(AD_POW, z, 1);
        z = MUST(ad_unary(i % 2 ? AD_SIGN : AD_RECIPROCAL, power));
        ad_release(power);
    }
    ASSERT_VALUES(ad_unary(AD_REAL, z), 1, 1, 1);
}

/* Eight such maps have 2,048 instructions, which is all that one kernel holds. */
TEST(arrays_that_a_map_ignores_do_not_overfill_its_chain) {
    ad_expr *e = ad_expr_new();
    ad_term value = ad_expr_input(e, 0);
    for (int i = 0; i < 255; i++)
        value = ad_expr_unary(e, AD_BITWISE_INVERT, value);
    ad_array *arrays[16];
    for (size_t i = 0; i < LENGTH_OF(arrays); i++)
        arrays[i] = ramp(client(), AD_INT32, AD_SHAPE(2));
    OK(ad_sync(client()));
    for (int i = 0; i < 8; i++) {
        ad_array *inverted = MUST(ad_map(e, LENGTH_OF(arrays), arrays));
        if (i > 0) ad_release(arrays[0]);
        arrays[0] = inverted;
    }
    ASSERT_VALUES(arrays[0], 0, 1);
    ad_expr_free(e);
}

TEST(a_large_array_that_is_replaced_step_by_step_takes_one_launch) {
    ad_array *x = ad_full(client(), AD_FLOAT32, AD_SHAPE(1 << 18), ad_int(1), AD_DEVICE);
    const uint64_t launches = info_of(client()).launches;
    for (int i = 0; i < 5; i++)
        x = then_scalar(AD_MULTIPLY, x, 2);
    ck_assert_uint_eq(info_of(client()).launches, launches + 1);
    ASSERT_VALUES(ad_slice(x, 0, -1, AD_NONE, 1), 32);
}
