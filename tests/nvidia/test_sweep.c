/* The kernels of a sweep under the real compiler. Their sums must stay in registers. */
#include "dry_run.h"

static void compile(int device, sweep_table table, int queries) {
    table.data = DRY_RUN_MEMORY;
    sweep_plan plan = {table, 0, table.rows, queries};
    for (int i = 0; i < queries; i++)
        plan.queries[i] = (sweep_query){.keep = 10, .scratch = DRY_RUN_MEMORY, .ends = true};
    ad_error err;
    ck_assert_msg(cuda_sweep(dry_run_stream(device), &plan, &err) == AD_OK, "%s", err.message);
}

TEST_EACH(every_layout_compiles_without_spills, DRY_RUN_DEVICES) {
    const int64_t rows = INT32_MAX;
    for (int queries = 8; queries <= SWEEP_MAX_QUERIES; queries *= 2) {
        for (int wide = 0; wide < 2; wide++) {
            const ad_dtype dtype = wide ? AD_FLOAT32 : _i ? AD_FLOAT16 : AD_BFLOAT16;
            compile(_i, (sweep_table){NULL, dtype, dtype, rows, 384, 384, 1}, queries);
            compile(_i, (sweep_table){NULL, dtype, dtype, rows, 383, 383, 1}, queries);
            compile(_i, (sweep_table){NULL, dtype, dtype, rows, 384, 1, rows}, queries);
        }
    }
    compile(_i, (sweep_table){NULL, AD_FLOAT32, AD_FLOAT32, rows, 4096, 4096, 1}, 16);
}
