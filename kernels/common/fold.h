/* How reduce and scan join two values. The C compiler and NVRTC both read this file.
 *   sum_T, product_T, min_T, max_T   the joined value; min and max propagate NaN
 *   min_beats_T, max_beats_T         whether a is strictly the better extreme; NaN beats a number
 */
#pragma once

#include "common/scalar.h"

#define DEFINE_ARITHMETIC_FOLDS(T)   \
    SCALAR T sum_##T(T a, T b) {     \
        return add_##T(a, b);        \
    }                                \
    SCALAR T product_##T(T a, T b) { \
        return multiply_##T(a, b);   \
    }

#define DEFINE_EXTREME_FOLDS(T, below)                             \
    SCALAR b8 min_beats_##T(T a, T b) {                            \
        return (b8)((below(a, b) | isnan_##T(a)) & !isnan_##T(b)); \
    }                                                              \
    SCALAR b8 max_beats_##T(T a, T b) {                            \
        return (b8)((below(b, a) | isnan_##T(a)) & !isnan_##T(b)); \
    }                                                              \
    SCALAR T min_##T(T a, T b) {                                   \
        return isnan_##T(a) ? a : below(a, b) ? a : b;             \
    }                                                              \
    SCALAR T max_##T(T a, T b) {                                   \
        return isnan_##T(a) ? a : below(b, a) ? a : b;             \
    }

#define REAL_BELOW(a, b) ((a) < (b))

/* As in NumPy, the real part decides, and then the imaginary. */
#define COMPLEX_BELOW(a, b)                    \
    (((a).im == (a).im) & ((b).im == (b).im) & \
     (((a).re < (b).re) | (((a).re == (b).re) & ((a).im < (b).im))))

DEFINE_ARITHMETIC_FOLDS(i32)
DEFINE_ARITHMETIC_FOLDS(i64)
DEFINE_ARITHMETIC_FOLDS(f32)
DEFINE_ARITHMETIC_FOLDS(f64)
DEFINE_ARITHMETIC_FOLDS(c64)
DEFINE_ARITHMETIC_FOLDS(c128)

DEFINE_EXTREME_FOLDS(i8, REAL_BELOW)
DEFINE_EXTREME_FOLDS(i16, REAL_BELOW)
DEFINE_EXTREME_FOLDS(i32, REAL_BELOW)
DEFINE_EXTREME_FOLDS(i64, REAL_BELOW)
DEFINE_EXTREME_FOLDS(u8, REAL_BELOW)
DEFINE_EXTREME_FOLDS(u16, REAL_BELOW)
DEFINE_EXTREME_FOLDS(u32, REAL_BELOW)
DEFINE_EXTREME_FOLDS(u64, REAL_BELOW)
DEFINE_EXTREME_FOLDS(f32, REAL_BELOW)
DEFINE_EXTREME_FOLDS(f64, REAL_BELOW)
DEFINE_EXTREME_FOLDS(c64, COMPLEX_BELOW)
DEFINE_EXTREME_FOLDS(c128, COMPLEX_BELOW)
