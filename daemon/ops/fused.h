/* Elementwise chains. An op joins one by being lowered into a fused tensor: lower_map() then adds
 * its expression to the chain instead of launching it. */
#pragma once

#include "ops/lower.h"

/* What the planner lets a chain hold. The rest of an expression is for the op that ends it. */
#define CHAIN_MAX_LEAVES (EXPR_MAX_INPUTS - 16)
#define CHAIN_MAX_TERMS (MAX_TERMS / 2)

typedef struct fused {
    computation *chain; /* its expression is unfinished, and holds the value of every op so far */
    int value;          /* the instruction that gives this tensor's elements */
} fused;

void fused_define(fused *out, const expression *expr, int input_count, const tensor *in);
