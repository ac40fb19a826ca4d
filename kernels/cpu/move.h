/* Strided copies that change no bits, on the calling thread. Target and source do not overlap. They
 * are fast for any strides if the elements fit in cache; cutting larger ones up is cpu_map's job.
 */
#pragma once

#include "arrayd.h"

/* Strides are in elements. */
typedef struct matrix_move {
    void *to;
    const void *from;
    int64_t rows, cols;
    int64_t to_row, to_col, from_row, from_col;
} matrix_move;

void move_matrix(size_t size, const matrix_move *move);

/* The same for any rank from 1 up. The last axis should be the target's densest. */
void move_box(size_t size, int rank, const int64_t *dim, void *to, const int64_t *to_stride,
              const void *from, const int64_t *from_stride);

/* The axis along which memory is closest together, among those that are longer than 1 and do not
 * repeat one element; the last if there is none. */
int densest_axis(int rank, const int64_t *dim, const int64_t *stride);
