/* Mixes fresh examples into libFuzzer's own mutations, so that no corpus need be kept. */
#include <string.h>

#include "fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    if (seed % 64 != 0) return LLVMFuzzerMutate(data, size, capacity);
    uint8_t random[MAX_INPUT_BYTES], example[MAX_INPUT_BYTES];
    fill_random(seed, random, sizeof random);
    size = fuzz_example(&(choices){random, random + sizeof random}, example);
    if (size > capacity) size = capacity;
    memcpy(data, example, size);
    return size;
}
