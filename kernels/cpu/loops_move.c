#include <string.h>

#include "cpu/cpu.h"
#include "cpu/loops.h"
#include "cpu/words.h"

#define DEFINE_LOOPS(size)                                   \
    BLOCK_LOOP(copy##size) {                                 \
        if (out != a) memcpy(out, a, (size_t)count *(size)); \
    }                                                        \
    BLOCK_LOOP(fill##size) {                                 \
        const word##size value = *(const word##size *)a;     \
        for (int64_t i = 0; i < count; i++)                  \
            ((word##size *)out)[i] = value;                  \
    }
WORD_SIZES(DEFINE_LOOPS)

block_loop *copy_loop(size_t size) {
    static block_loop *const loops[] = BY_WORD_SIZE(copy);
    return loops[word_index(size)];
}

block_loop *fill_loop(size_t size) {
    static block_loop *const loops[] = BY_WORD_SIZE(fill);
    return loops[word_index(size)];
}
