/* What a fuzz target gives its driver, which is libFuzzer or a seeded loop. */
#pragma once

#include "choices.h"

#define MAX_INPUT_BYTES 4096

/* Runs one input, and aborts if a promise is broken. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Makes an input that gets far, for the driver to mutate. Returns its size. */
size_t fuzz_example(choices *random, uint8_t out[MAX_INPUT_BYTES]);

/* Aborts unless the inputs so far have reached what the target is there to test. */
void fuzz_require_reach(void);

#define require(condition, ...) ((condition) ? (void)0 : broken(__FILE__, __LINE__, __VA_ARGS__))
__attribute__((format(printf, 3, 4), noreturn)) void broken(const char *file, int line,
                                                            const char *format, ...);
