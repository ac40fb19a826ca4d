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

#define TALLY_THREADS 512
#define TALLY_SLOTS 4096
#define RUN_CHUNK 8

/* One level of a scatter by sorted keys. */
typedef struct run_params {
    pick_params chunks; /* the picks are the keys, and the outermost axis counts chunks of them */
    const u32 *order;   /* which value goes with each key, or NULL if they are in step */
    i64 value_step;
    u32 count, slice;                    /* keys, and elements for each */
    void *carried_keys, *carried_values; /* dense; NULL if this level is the last */
} run_params;

#define COMPACT_THREADS 256
#define COMPACT_ITEMS 16

typedef struct compact_params {
    const u8 *flags;
    i64 length;
    i64 *tallies;
    void *whole, *kept;
    i64 kept_stride;
} compact_params;
