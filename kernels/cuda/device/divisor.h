/* Division by a number known at launch, as a multiply and a shift. Both are below 2^31. */
#pragma once

#include "common/scalar.h"

typedef struct divisor {
    u32 value, multiplier, shift;
} divisor;

#ifdef DEVICE
DEVICE u32 quotient(u32 n, divisor d) {
    return (__umulhi(n, d.multiplier) + n) >> d.shift;
}

/* Takes the last digit, in base d, off *n. */
DEVICE u32 take_digit(u32 *n, divisor d) {
    const u32 rest = quotient(*n, d), digit = *n - rest * d.value;
    *n = rest;
    return digit;
}
#else
static inline divisor divisor_of(i64 value) {
    u32 shift = 0;
    while ((1LL << shift) < value)
        shift++;
    const u64 excess = (1ULL << shift) - (u64)value;
    return (divisor){(u32)value, (u32)((excess << 32) / (u64)value + 1), shift};
}
#endif
