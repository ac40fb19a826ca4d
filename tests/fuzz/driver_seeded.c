/* fuzz_NAME COUNT [FILE...] runs the files, and then COUNT seeded examples, half of them damaged.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"

/* From a block of its exact size, so that AddressSanitizer sees a read past the end. */
static void run(const uint8_t *data, size_t size) {
    uint8_t *exact = malloc(size ? size : 1);
    require(exact, "no memory");
    LLVMFuzzerTestOneInput(memcpy(exact, data, size), size);
    free(exact);
}

static void run_file(const char *path) {
    uint8_t input[MAX_INPUT_BYTES];
    FILE *file = fopen(path, "re");
    require(file, "cannot open %s", path);
    const size_t size = fread(input, 1, sizeof input, file);
    fclose(file);
    run(input, size);
}

static size_t damage(choices *c, uint8_t *data, size_t size) {
    for (int edits = 1 + choose(c, 4); edits > 0 && size > 0; edits--) {
        uint16_t where;
        choose_bytes(c, &where, sizeof where);
        const size_t at = where % size;
        switch (choose(c, 8)) {
        case 0: size = at; break;
        case 1: memmove(data + at, data + at + 1, --size - at); break;
        case 2:
        case 3: data[at] = (uint8_t)choose(c, 256); break;
        default: data[at] ^= 1 << choose(c, 8);
        }
    }
    return size;
}

int main(int argc, char **argv) {
    require(argc >= 2, "usage: %s COUNT [FILE...]", argv[0]);
    const uint64_t count = strtoull(argv[1], NULL, 10);
    for (int i = 2; i < argc; i++)
        run_file(argv[i]);
    for (uint64_t seed = 0; seed < count; seed++) {
        uint8_t random[MAX_INPUT_BYTES], input[MAX_INPUT_BYTES];
        fill_random(seed, random, sizeof random);
        const size_t size = fuzz_example(&(choices){random + 32, random + sizeof random}, input);
        run(input, seed % 2 ? damage(&(choices){random, random + 32}, input, size) : size);
    }
    if (count > 0) fuzz_require_reach();
    return EXIT_SUCCESS;
}
