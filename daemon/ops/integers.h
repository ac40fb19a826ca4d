/* Arithmetic on lengths and positions, for lowerings. */
#pragma once

#include <stdint.h>

static inline int64_t gcd(int64_t a, int64_t b) {
    return b == 0 ? a : gcd(b, a % b);
}

/* Rounds towards minus infinity; `b` is positive. */
static inline int64_t divide_down(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}
