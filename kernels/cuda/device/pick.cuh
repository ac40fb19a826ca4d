/* From an item of a pick_params to its place in each operand. */
#pragma once

#include "common.cuh"
#include "common/pick.h"
#include "pick_params.h"

typedef struct place {
    i64 direct, picked, picks;
} place;

DEVICE void advance(place *at, const pick_axis *axis, u32 index) {
    at->direct += index * axis->direct;
    at->picked += index * axis->picked;
    at->picks += index * axis->picks;
}

/* Places up to PICK_ITEMS items, PICK_THREADS apart. One past the end stands for the last, so that
 * no branch parts the loads. */
DEVICE void locate(const pick_params *p, u32 first, int count, place *at) {
    u32 rest[PICK_ITEMS];
    UNROLL for (int k = 0; k < count; k++) {
        rest[k] = MIN(first + k * PICK_THREADS, p->items - 1);
        at[k].direct = at[k].picked = at[k].picks = 0;
    }
    NO_UNROLL for (u32 axis = 0; axis < p->rank - 1; axis++) {
        UNROLL for (int k = 0; k < count; k++) {
            advance(&at[k], &p->axis[axis], take_digit(&rest[k], p->axis[axis].length));
        }
    }
    UNROLL for (int k = 0; k < count; k++) {
        advance(&at[k], &p->axis[p->rank - 1], rest[k]);
    }
}
