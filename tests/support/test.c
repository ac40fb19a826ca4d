#include "test.h"

#include <errno.h>
#include <stdlib.h>

#define TIMEOUT_SECONDS 300 /* catches hangs; it measures nothing */

static Suite *suite;

void test_register(const TTest *test, int count) {
    if (!suite) suite = suite_create(program_invocation_short_name);
    TCase *group = tcase_create(test->name);
    tcase_set_timeout(group, TIMEOUT_SECONDS);
    tcase_add_loop_test(group, test, 0, count);
    suite_add_tcase(suite, group);
}

/* SplitMix64. */
uint64_t rng_bits(rng *r) {
    uint64_t z = r->state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

int64_t rng_range(rng *r, int64_t low, int64_t high) {
    return low + (int64_t)(rng_bits(r) % (uint64_t)(high - low + 1));
}

int main(void) {
    SRunner *runner = srunner_create(suite);
    int status = test_suite_start ? test_suite_start() : EXIT_SUCCESS;
    if (status == EXIT_SUCCESS) {
        srunner_run_all(runner, CK_ENV);
        if (test_suite_stop) status = test_suite_stop();
        if (srunner_ntests_failed(runner) > 0 || srunner_ntests_run(runner) == 0)
            status = EXIT_FAILURE;
    }
    srunner_free(runner);
    return status;
}
