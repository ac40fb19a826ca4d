/* What a client cannot reach of reduce and scan: counting in 64 bits, and that the order of folding
 * does not depend on how terms are loaded. tests/e2e/test_reduce.c has the values. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/fold.h"
#include "fixture.h"

#define HEAVY_INPUTS 16 /* too many to load a pack of each at once */

typedef enum loading { PLAIN, WIDE, HEAVY, UNALIGNED, LOADINGS } loading;

/* Axis 0 is kept and axis 1 folded, with these strides. */
static const struct {
    int64_t lines, length, line_stride, place_stride;
} cases[] = {
    {2, 17000, 17000, 1}, {70, 36, 36, 1}, {3, 4500, 1, 3}, {132, 140, 1, 132}, {300, 3, 3, 1}};

/* The caller frees the results. Every term is x[i], which a heavy expression gets as max(x, x...).
 */
static float *sums(size_t number, bool scan, loading how, const float *data) {
    const int64_t lines = cases[number].lines, length = cases[number].length;
    const size_t bytes = (size_t)(lines * length) * sizeof(float);
    const size_t out_bytes = scan ? bytes : (size_t)lines * sizeof(float);
    float *shifted = calloc(1, bytes + sizeof(float)), *results = malloc(out_bytes);
    const int shift = how == UNALIGNED;
    memcpy(shifted + shift, data, bytes);
    float *x = (float *)gpu_upload(shifted, bytes + (size_t)shift * sizeof(float)) + shift;
    free(shifted);

    static expression terms, finish;
    fold_plan plan = {FOLD_SUM,
                      1,
                      cases[number].line_stride == 1 ? lines : 1,
                      &finish,
                      {&terms,
                       2,
                       {lines, length},
                       {gpu_alloc(out_bytes), 0, AD_FLOAT32, {scan ? length : 1, scan}},
                       how == HEAVY ? HEAVY_INPUTS : 1}};
    expr_init(&finish);
    expr_input(&finish, 0, AD_FLOAT32);
    expr_init(&terms);
    for (int i = 0, value = 0; i < plan.terms.input_count; i++) {
        const int input = expr_input(&terms, i, AD_FLOAT32);
        value = i ? expr_binary(&terms, AD_MAXIMUM, value, input) : input;
        plan.terms.in[i] = (map_operand){
            x, 0, AD_FLOAT32, {cases[number].line_stride, cases[number].place_stride}};
    }
    ASSERT_OK(fold_run(gpu.stream, &plan, scan, how == WIDE ? 0 : FOLD_NARROW_LIMIT, &gpu.err));
    gpu_download(results, plan.terms.out.data, out_bytes);
    gpu_free_all();
    return results;
}

static void check_sums(size_t number, bool scan, const float *data, const float *results) {
    const int64_t length = cases[number].length;
    for (int64_t line = 0; line < cases[number].lines; line++) {
        double total = 0;
        for (int64_t at = 0; at < length; at++) {
            total += data[line * cases[number].line_stride + at * cases[number].place_stride];
            if (!scan && at + 1 < length) continue;
            if (!(fabs(results[scan ? line * length + at : line] / total - 1) < 1e-6))
                ck_abort_msg("case %zu is wrong at line %ld, place %ld", number, line, at);
        }
    }
}

TEST_EACH(every_way_of_loading_gives_the_same_bits, 2) {
    const bool scan = _i;
    rng r = {7};
    gpu_open();
    for (size_t number = 0; number < COUNT_OF(cases); number++) {
        const int64_t size = cases[number].lines * cases[number].length;
        float *data = calloc((size_t)size, sizeof *data);
        for (int64_t i = 0; i < size; i++)
            data[i] = (float)rng_range(&r, 1000000, 2000000) / 7;
        float *expected = sums(number, scan, PLAIN, data);
        check_sums(number, scan, data, expected);
        for (loading how = WIDE; how < LOADINGS; how++) {
            float *actual = sums(number, scan, how, data);
            ck_assert_mem_eq(actual, expected,
                             (size_t)(scan ? size : cases[number].lines) * sizeof(float));
            free(actual);
        }
        free(expected);
        free(data);
    }
    gpu_close();
}
