#include "cpu/move.h"

#include <stdlib.h>
#include <string.h>

#include "cpu/cpu.h"
#include "cpu/words.h"

#define SHORT_AXIS 8 /* below this, starting a loop costs more than running it */
#define STAGE_BYTES 16384

#define PASTE(a, b) PASTE_EXPANDED(a, b)
#define PASTE_EXPANDED(a, b) a##b

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (__typeof__(a)){__VA_ARGS__})
#endif

/* The lanes that interleave the low halves, or the high halves, of two 16-byte vectors. */
#define LOW_LANES1 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define HIGH_LANES1 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31
#define LOW_LANES2 0, 8, 1, 9, 2, 10, 3, 11
#define HIGH_LANES2 4, 12, 5, 13, 6, 14, 7, 15
#define LOW_LANES4 0, 4, 1, 5
#define HIGH_LANES4 2, 6, 3, 7
#define LOW_LANES8 0, 2
#define HIGH_LANES8 1, 3

#define SIZE 1
#include "cpu/move_typed.h"
#define SIZE 2
#include "cpu/move_typed.h"
#define SIZE 4
#include "cpu/move_typed.h"
#define SIZE 8
#include "cpu/move_typed.h"
#define SIZE 16
#include "cpu/move_typed.h"

void move_matrix(size_t size, const matrix_move *move) {
    static void (*const movers[])(const matrix_move *) = BY_WORD_SIZE(move);
    movers[word_index(size)](move);
}

int densest_axis(int rank, const int64_t *dim, const int64_t *stride) {
    int best = -1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (dim[axis] == 1 || stride[axis] == 0) continue;
        if (best < 0 || llabs(stride[axis]) < llabs(stride[best])) best = axis;
    }
    return best < 0 ? rank - 1 : best;
}

/* The axis that joins the last to make matrices: the source's densest, for a transpose, unless the
 * matrices would be tiny; otherwise the longest. */
static int row_axis(int rank, const int64_t *dim, const int64_t *from_stride) {
    const int last = rank - 1, densest = densest_axis(rank, dim, from_stride);
    if (densest != last && dim[densest] * dim[last] >= SHORT_AXIS * 2) return densest;
    int longest = last - 1;
    for (int axis = last - 2; axis >= 0; axis--)
        if (dim[axis] > dim[longest]) longest = axis;
    return longest;
}

void move_box(size_t size, int rank, const int64_t *dim, void *to, const int64_t *to_stride,
              const void *from, const int64_t *from_stride) {
    const int last = rank - 1, rows = row_axis(rank, dim, from_stride);
    matrix_move move = {
        .rows = 1, .cols = dim[last], .to_col = to_stride[last], .from_col = from_stride[last]};
    if (rows >= 0) {
        move.rows = dim[rows];
        move.to_row = to_stride[rows];
        move.from_row = from_stride[rows];
    }

    int64_t index[AD_MAX_RANK] = {0}, to_at = 0, from_at = 0;
    for (int axis = 0; axis >= 0;) {
        move.to = (char *)to + to_at * (int64_t)size;
        move.from = (const char *)from + from_at * (int64_t)size;
        move_matrix(size, &move);
        for (axis = last - 1; axis >= 0; axis--) {
            if (axis == rows) continue;
            const bool wraps = index[axis] + 1 == dim[axis];
            const int64_t step = wraps ? -index[axis] : 1;
            index[axis] += step;
            to_at += step * to_stride[axis];
            from_at += step * from_stride[axis];
            if (!wraps) break;
        }
    }
}
