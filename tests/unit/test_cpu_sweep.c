/* The CPU's sweep, and the loops for processors other than this one. */
#include <stdlib.h>
#include <string.h>

#include "common/scalar.h"
#include "cpu/sweep.h"
#include "cpu_fixture.h"
#include "sweep_reference.h"

static const ad_dtype dtypes[] = {AD_FLOAT32, AD_FLOAT16, AD_BFLOAT16};

static sweep_table random_table(ad_dtype dtype, bool by_rows, int64_t rows, rng *r) {
    const int64_t depth = rng_range(r, 32, 100), gap = rng_range(r, 0, 1) * 3;
    return (sweep_table){.dtype = dtype,
                         .score_dtype = rng_range(r, 0, 2) ? dtype : AD_FLOAT32,
                         .rows = rows,
                         .depth = depth,
                         .row_stride = by_rows ? depth + gap : 1,
                         .depth_stride = by_rows ? 1 : rows + gap};
}

TEST_EACH(any_company_and_legs_give_the_results_of_a_lone_query, 6) {
    const cpu_fixture f = cpu_fixture_open(3, NULL);
    rng r = {_i};
    for (int trial = 0; trial < 8; trial++) {
        const int64_t rows = trial == 0 ? 9000 : rng_range(&r, TILE_ROWS, 2000);
        sweep_trial(f.stream, random_table(dtypes[_i % 3], _i < 3, rows, &r), rng_range(&r, 0, 3),
                    trial == 0 ? 3 : 2 * trial + _i % 3, &r);
    }
    cpu_fixture_close(&f);
}

/* Small integers sum exactly in any order, and a query that is not one shows the order. */
TEST_EACH(every_vector_width_is_exact_and_ignores_company, 6) {
    rng r = {_i};
    sweep_table table = random_table(dtypes[_i % 3], _i < 3, TILE_ROWS, &r);
    enum { ELEMENTS = (TILE_ROWS + 3) * 103 };
    static f32 wide[ELEMENTS], queries[SWEEP_MAX_QUERIES][100];
    static u16 narrow[ELEMENTS];
    for (int i = 0; i < ELEMENTS; i++) {
        wide[i] = (f32)rng_range(&r, -9, 9);
        narrow[i] = table.dtype == AD_FLOAT16 ? f16_from_f32(wide[i]) : bf16_from_f32(wide[i]);
    }
    table.data = table.dtype == AD_FLOAT32 ? (void *)wide : (void *)narrow;
    const float *list[SWEEP_MAX_QUERIES];
    for (int q = 0; q < SWEEP_MAX_QUERIES; q++) {
        list[q] = queries[q];
        for (int d = 0; d < table.depth; d++)
            queries[q][d] = (f32)rng_range(&r, -99, 99) / (q == 0 ? 1.0F : 7.0F);
    }

    tile_scorer *scorers[MAX_TILE_SCORERS];
    static score_tile alone, together;
    for (int scorer = tile_scorers(scorers) - 1; scorer >= 0; scorer--) {
        for (int count = 1; count <= SWEEP_MAX_QUERIES; count++) {
            scorers[scorer](&table, 0, list, count, &together);
            for (int q = 0; q < count; q++) {
                scorers[scorer](&table, 0, &list[q], 1, &alone);
                ck_assert_mem_eq(alone.of[0], together.of[q], sizeof alone.of[0]);
            }
        }
        for (int row = 0; row < TILE_ROWS; row++) {
            f32 sum = 0;
            for (int d = 0; d < table.depth; d++)
                sum += queries[0][d] * wide[row * table.row_stride + d * table.depth_stride];
            ck_assert_float_eq(together.of[0][row], sum);
        }
    }
}
