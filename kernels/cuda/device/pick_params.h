/* The parameters of the kernels that read and write at picks. */
#pragma once

#include "divisor.h"

#define PICK_THREADS 256
#define PICK_ITEMS 4 /* a thread's loads in flight */
#define PICK_MAX_RANK 16

typedef struct pick_axis {
    divisor length;
    i64 direct, picked, picks; /* strides, in elements */
} pick_axis;

/* A pick_plan of fewer than 2^31 elements. Axes run from the innermost outwards. */
typedef struct pick_params {
    void *direct, *picked;
    const void *picks;
    i64 length, step;
    u32 items, rank;
    pick_axis axis[PICK_MAX_RANK];
} pick_params;
