#include "cpu/fold_loops.h"

#include <assert.h>
#include <string.h>

#include "common/fold.h"
#include "cpu/cpu.h"

/* The terms that go into the lanes before those are added to the row's. */
#define GROUP_TERMS (INT64_C(8) * FOLD_LANES)

/* The lanes of so many rows are joined pair by pair in one loop, which fills its vectors. */
#define BATCH_ROWS 32

/* GCC would unroll a loop over lanes before vectorising it, and then fail to. */
#define OVER_LANES _Pragma("GCC unroll 1")

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define DEFINE_JOIN_AND_ROWS(T, op)                                                          \
    VECTORISED static void op##_##T##_join(void *out, const void *a, const void *b,          \
                                           int64_t count) {                                  \
        INDEPENDENT for (int64_t i = 0; i < count; i++) {                                    \
            ((T *)out)[i] = op##_##T(((const T *)a)[i], ((const T *)b)[i]);                  \
        }                                                                                    \
    }                                                                                        \
    INLINE void op##_##T##_lanes(T *restrict lanes, const T *restrict terms, int first) {    \
        OVER_LANES for (int i = 0; i < FOLD_LANES; i++) {                                    \
            const T held = lanes[i], joined = op##_##T(held, terms[i]);                      \
            lanes[i] = i >= first ? joined : held;                                           \
        }                                                                                    \
    }                                                                                        \
    INLINE void op##_##T##_into_lanes(T *restrict lanes, const T *row, int64_t length) {     \
        const int64_t whole = length - length % FOLD_LANES;                                  \
        T total[FOLD_LANES], group[FOLD_LANES];                                              \
        read_ahead(row, sizeof total);                                                       \
        memcpy(total, row, sizeof total);                                                    \
        for (int64_t at = FOLD_LANES; at < whole;) {                                         \
            const int64_t end = min64(at + GROUP_TERMS, whole);                              \
            read_ahead(row + at, sizeof group);                                              \
            memcpy(group, row + at, sizeof group);                                           \
            for (at += FOLD_LANES; at < end; at += FOLD_LANES) {                             \
                read_ahead(row + at, sizeof group);                                          \
                op##_##T##_lanes(group, row + at, 0);                                        \
            }                                                                                \
            op##_##T##_lanes(total, group, 0);                                               \
        }                                                                                    \
        read_ahead(row + whole, (size_t)(length - whole) * sizeof(T));                       \
        if (whole < length)                                                                  \
            op##_##T##_lanes(total, row + length - FOLD_LANES,                               \
                             (int)(whole + FOLD_LANES - length));                            \
        memcpy(lanes, total, sizeof total);                                                  \
    }                                                                                        \
    VECTORISED static void op##_##T##_rows(void *out, const void *terms, int64_t rows,       \
                                           int64_t length) {                                 \
        for (int64_t r = 0; r < rows && length < FOLD_LANES; r++) {                          \
            const T *row = (const T *)terms + r * length;                                    \
            T few = row[0];                                                                  \
            OVER_LANES for (int64_t i = 1; i < length; i++) few = op##_##T(few, row[i]);     \
            ((T *)out)[r] = few;                                                             \
        }                                                                                    \
        for (int64_t first = 0; first < rows && length >= FOLD_LANES; first += BATCH_ROWS) { \
            _Alignas(CACHE_LINE) T tree[2 * BATCH_ROWS * FOLD_LANES];                        \
            const int64_t count = min64(BATCH_ROWS, rows - first);                           \
            for (int64_t r = 0; r < count; r++)                                              \
                op##_##T##_into_lanes(tree + r * FOLD_LANES,                                 \
                                      (const T *)terms + (first + r) * length, length);      \
            T *level = tree;                                                                 \
            for (int64_t pairs = count * FOLD_LANES / 2; pairs >= count; pairs /= 2) {       \
                T *next = pairs == count ? (T *)out + first : level + 2 * pairs;             \
                INDEPENDENT for (int64_t i = 0; i < pairs; i++) {                            \
                    next[i] = op##_##T(level[2 * i], level[2 * i + 1]);                      \
                }                                                                            \
                level = next;                                                                \
            }                                                                                \
        }                                                                                    \
    }

#define DEFINE_ARITHMETIC(dtype, T, op)                                                         \
    DEFINE_JOIN_AND_ROWS(T, op)                                                                 \
    VECTORISED static void op##_##T##_leaf(void *out, const void *terms, int64_t pitch,         \
                                           int64_t count) {                                     \
        INDEPENDENT for (int64_t i = 0; i < count; i++) {                                       \
            T total = ((const T *)terms)[i];                                                    \
            UNROLLED for (int64_t at = 1; at < LEAF_PLACES; at++) {                             \
                total = op##_##T(total, ((const T *)terms)[at * pitch + i]);                    \
            }                                                                                   \
            ((T *)out)[i] = total;                                                              \
        }                                                                                       \
    }                                                                                           \
    static void op##_##T##_scan(void *out, const void *terms, const void *before, int64_t rows, \
                                int64_t length) {                                               \
        for (int64_t r = 0; r < rows; r++) {                                                    \
            const T *row = (const T *)terms + r * length;                                       \
            T *result = (T *)out + r * length;                                                  \
            T total = result[0] = before ? op##_##T(((const T *)before)[r], row[0]) : row[0];   \
            for (int64_t i = 1; i < length; i++)                                                \
                result[i] = total = op##_##T(total, row[i]);                                    \
        }                                                                                       \
    }

#define DEFINE_EXTREME(dtype, T, op)                                                     \
    DEFINE_JOIN_AND_ROWS(T, op)                                                          \
    VECTORISED static void op##_##T##_challenge(void *best, int64_t *at, const void *b,  \
                                                const int64_t *b_at, int64_t position,   \
                                                int64_t count) {                         \
        INDEPENDENT for (int64_t i = 0; i < count; i++) {                                \
            const T holder = ((T *)best)[i], challenger = ((const T *)b)[i];             \
            const int64_t held = at[i], offered = b_at ? b_at[i] : position;             \
            const b8 wins = op##_beats_##T(challenger, holder);                          \
            ((T *)best)[i] = wins ? challenger : holder;                                 \
            at[i] = wins ? offered : held;                                               \
        }                                                                                \
    }                                                                                    \
    VECTORISED static int64_t op##_##T##_find(const void *terms, const void *best,       \
                                              int64_t length) {                          \
        const T wanted = *(const T *)best;                                               \
        const int32_t last = (int32_t)length - 1;                                        \
        int32_t first = last;                                                            \
        for (int32_t i = 0; i <= last; i++) {                                            \
            const int32_t at = op##_beats_##T(wanted, ((const T *)terms)[i]) ? last : i; \
            first = at < first ? at : first;                                             \
        }                                                                                \
        return first;                                                                    \
    }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
#define ARITHMETIC_TYPES(X, op) \
    X(AD_INT32, i32, op)   X(AD_INT64, i64, op)     X(AD_FLOAT32, f32, op) \
    X(AD_FLOAT64, f64, op) X(AD_COMPLEX64, c64, op) X(AD_COMPLEX128, c128, op)
#define EXTREME_TYPES(X, op) \
    ARITHMETIC_TYPES(X, op) \
    X(AD_INT8, i8, op)    X(AD_INT16, i16, op)  X(AD_UINT8, u8, op) \
    X(AD_UINT16, u16, op) X(AD_UINT32, u32, op) X(AD_UINT64, u64, op)
// clang-format on

ARITHMETIC_TYPES(DEFINE_ARITHMETIC, sum)
ARITHMETIC_TYPES(DEFINE_ARITHMETIC, product)
EXTREME_TYPES(DEFINE_EXTREME, min)
EXTREME_TYPES(DEFINE_EXTREME, max)

#define ARITHMETIC_ENTRY(dtype, T, op) \
    [dtype] = {op##_##T##_join, op##_##T##_rows, .leaf = op##_##T##_leaf, .scan = op##_##T##_scan},
#define EXTREME_ENTRY(dtype, T, op)                                                 \
    [dtype] = {op##_##T##_join, op##_##T##_rows, .challenge = op##_##T##_challenge, \
               .find = op##_##T##_find},

static const fold_loops loops[][DTYPE_END] = {
    [FOLD_SUM] = {ARITHMETIC_TYPES(ARITHMETIC_ENTRY, sum)},
    [FOLD_PRODUCT] = {ARITHMETIC_TYPES(ARITHMETIC_ENTRY, product)},
    [FOLD_MIN] = {EXTREME_TYPES(EXTREME_ENTRY, min)},
    [FOLD_MAX] = {EXTREME_TYPES(EXTREME_ENTRY, max)},
};

const fold_loops *fold_loops_for(fold_op op, ad_dtype term_dtype) {
    const fold_op joins = op == FOLD_ARGMIN ? FOLD_MIN : op == FOLD_ARGMAX ? FOLD_MAX : op;
    assert(loops[joins][term_dtype].join);
    return &loops[joins][term_dtype];
}
