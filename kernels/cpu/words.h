/* Elements as plain bits, for code that moves them and cares only for their size. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef uint8_t word1;
typedef uint16_t __attribute__((may_alias)) word2;
typedef uint32_t __attribute__((may_alias)) word4;
typedef uint64_t __attribute__((may_alias)) word8;
typedef uint64_t __attribute__((may_alias, vector_size(16))) word16;

#define WORD_SIZES(X) X(1) X(2) X(4) X(8) X(16)

/* The initialiser of a table of name1, name2, ... name16, and the index into it. */
#define BY_WORD_SIZE(name) \
    { name##1, name##2, name##4, name##8, name##16 }

static inline int word_index(size_t size) {
    return __builtin_ctzl(size);
}
