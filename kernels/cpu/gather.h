#pragma once

#include "cpu/cpu.h"

/* out[i] = source[picks[i]], for elements of any dtype's size. */
void gather_elements(void *out, const void *source, int64_t element_bytes, const uint32_t *picks,
                     int64_t count);

/* Runs `statement` with `size` a constant equal to `bytes`, so that a memcpy of it is one move. */
#define WITH_ELEMENT_SIZE(bytes, statement) \
    switch (bytes) {                        \
    case 1: {                               \
        enum { size = 1 };                  \
        statement;                          \
    } break;                                \
    case 2: {                               \
        enum { size = 2 };                  \
        statement;                          \
    } break;                                \
    case 4: {                               \
        enum { size = 4 };                  \
        statement;                          \
    } break;                                \
    case 8: {                               \
        enum { size = 8 };                  \
        statement;                          \
    } break;                                \
    default: {                              \
        enum { size = 16 };                 \
        statement;                          \
    } break;                                \
    }
