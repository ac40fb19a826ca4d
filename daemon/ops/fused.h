/* Elementwise chains. An op joins one by being lowered into a fused tensor: lower_map() then adds
 * its expression to the chain instead of launching it. */
#pragma once

#include "ops/lower.h"

/* What the planner lets a chain hold. A term takes at most 16 instructions. */
#define CHAIN_MAX_TERMS (MAX_TERMS / 2)

typedef struct fused {
    computation *chain; /* its expression is unfinished, and holds the value of every op so far */
    int value;          /* the instruction that gives this tensor's elements */
} fused;

bool tensor_equal(const tensor *a, const tensor *b); /* the same elements at the same indices */

void fused_define(fused *out, const expression *expr, int input_count, const tensor *in);
