/* Check tests that register themselves. Each file is one executable, and each test a process of
 * its own. CK_RUN_CASE=name runs one test. */
#pragma once

#include <check.h>
#include <stdint.h>

void test_register(const TTest *test, int count);

/* TEST_EACH runs its body `count` times, with _i from 0. */
#define TEST_EACH(name, count)                                       \
    static void name(int _i);                                        \
    __attribute__((constructor)) static void register_##name(void) { \
        static const TTest test = {#name, name, __FILE__, __LINE__}; \
        test_register(&test, (int)(count));                          \
    }                                                                \
    static void name(__attribute__((unused)) int _i)

#define TEST(name) TEST_EACH(name, 1)

/* Seeded random numbers: the same seed gives the same test. */
typedef struct rng {
    uint64_t state;
} rng;

uint64_t rng_bits(rng *r);
int64_t rng_range(rng *r, int64_t low, int64_t high); /* both included */

/* Hooks for a support library that needs them; weak, so unit tests do without. test_suite_start()
 * runs once before all tests, in their parent. Both return the exit status so far. */
__attribute__((weak)) int test_suite_start(void);
__attribute__((weak)) int test_suite_stop(void);

#define EXIT_SKIPPED 77
