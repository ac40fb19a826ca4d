/* For the few loops that are written for AVX-512 alone, because no compiler finds them. */
#pragma once

#include "cpu/cpu.h"

#ifdef __x86_64__

#define AVX512 __attribute__((target("avx512f"))) /* call it only if has_avx512() */

/* Unrolled, with a check on every access, these loops take many times as long to compile. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#undef UNROLLED
#define UNROLLED
#endif

INLINE bool has_avx512(void) {
    return __builtin_cpu_supports("avx512f");
}

/* The mask of the 32-bit lanes of a vector that lie within `bytes` of its start. */
INLINE uint16_t lanes_within(int64_t bytes) {
    return (uint16_t)((1U << min64(max64(bytes, 0) / 4, 16)) - 1);
}

#else

INLINE bool has_avx512(void) {
    return false;
}

#endif
