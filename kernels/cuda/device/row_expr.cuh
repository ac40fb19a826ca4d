/* An expression over the elements of sort operands. row_expr.c writes the prelude: the function
 * row_expr(), CONSTANT_SLOTS, and FIELDS(X) and CAPTURES(X), which list X(number, type). */
#pragma once

#include "common.cuh"
#include "order_params.h"

/* What the expression reads besides elements. */
#define DECLARE_CAPTURE(n, T) T capture##n;
typedef struct row_state {
    const constant_slot *constants;
    CAPTURES(DECLARE_CAPTURE)
} row_state;

DEVICE row_state row_state_of(const row_inputs *inputs, const constant_slot *constants) {
    row_state state;
    state.constants = constants;
#define LOAD_CAPTURE(n, T) state.capture##n = *(const T *)inputs->captures[n];
    CAPTURES(LOAD_CAPTURE)
    return state;
}

/* The last arguments of row_expr(), after the left and right fields. Needs `state` in scope. */
#define CAPTURED(n, T) state->capture##n,
#define STATE_ARGUMENTS CAPTURES(CAPTURED) state->constants
