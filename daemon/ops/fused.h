/* Elementwise chains. An op joins one by being lowered into a fused tensor: lower_map() then adds
 * its expression to the chain instead of launching it. */
#pragma once

#include "ops/lower.h"

#define CHAIN_MAX_LINKS 128

/* What the planner allows for the expression of an op other than apply and map. */
#define OP_INSTRUCTIONS 128
#define OP_CONSTANTS 32

typedef struct fused {
    computation *chain; /* its expression is unfinished, and holds the value of every op so far */
    int value;          /* the instruction that gives this tensor's elements */
} fused;

bool tensor_equal(const tensor *a, const tensor *b); /* the same elements at the same indices */

void fused_define(fused *out, const expression *expr, int input_count, const tensor *in);
