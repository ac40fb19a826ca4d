/* The kernels of a sweep. */
#include <stdlib.h>

#include "fixture.h"
#include "sweep_reference.h"

static const struct {
    sweep_table table;
    int offset, queries;
} cases[] = {
    {{NULL, AD_FLOAT32, AD_FLOAT32, 1500, 96, 96, 1}, 0, 16},
    {{NULL, AD_FLOAT32, AD_FLOAT32, 513, 36, 40, 1}, 4, 7},
    {{NULL, AD_FLOAT32, AD_FLOAT32, 1030, 33, 35, 1}, 1, 3},
    {{NULL, AD_FLOAT32, AD_FLOAT32, 1100, 45, 1, 1101}, 1, 4},
    {{NULL, AD_FLOAT16, AD_FLOAT16, 700, 72, 80, 1}, 0, 4},
    {{NULL, AD_BFLOAT16, AD_FLOAT32, 600, 67, 67, 1}, 3, 4},
    {{NULL, AD_BFLOAT16, AD_BFLOAT16, 600, 32, 1, 600}, 0, 2},
};

TEST_EACH(any_company_and_legs_give_the_results_of_a_lone_query, COUNT_OF(cases)) {
    gpu_open();
    rng r = {_i};
    for (int trial = 0; trial < 4; trial++)
        sweep_trial(gpu.stream, cases[_i].table, cases[_i].offset, cases[_i].queries, &r);
    gpu_close();
}

TEST(queries_that_do_not_fit_shared_memory_take_more_launches) {
    setenv("ARRAYD_SIM_DEVICE", "sm_75", 1);
    gpu_open();
    sweep_trial(gpu.stream, (sweep_table){NULL, AD_FLOAT32, AD_FLOAT32, 512, 2052, 2052, 1}, 0, 5,
                &(rng){1});
    gpu_close();
}

TEST(selection_narrows_twice_where_tiles_outnumber_threads) {
    gpu_open();
    sweep_trial(gpu.stream, (sweep_table){NULL, AD_FLOAT32, AD_FLOAT32, 70001, 32, 1, 70001}, 0, 3,
                &(rng){3});
    gpu_close();
}
