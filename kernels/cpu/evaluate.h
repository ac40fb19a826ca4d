/* Runs an expression a block of elements at a time, one vectorised loop for each instruction. */
#pragma once

#include "rules/expr.h"

/* Long enough to hide the cost of a call, short enough for a few blocks to stay in L1. */
#define BLOCK_LENGTH 512

typedef struct evaluator evaluator;

/* Prepares a finished expression, which need not outlive the call, for `workers` threads. Each gets
 * one block for every value that is alive at once. */
ad_status evaluator_create(const expression *expr, int workers, evaluator **out, ad_error *err);
void evaluator_destroy(evaluator *e); /* accepts NULL */

/* out[i] = expr(inputs[0][i], inputs[1][i], ...) for i below `count`, which is at most
 * BLOCK_LENGTH. Each array is contiguous, in its own dtype; inputs that the expression does not use
 * are not looked at. `out` is exactly an input or apart from them all. No two threads may use one
 * `worker` at once. */
void evaluator_run(const evaluator *e, int worker, const void *const *inputs, int64_t count,
                   void *out);
