/* Lowering onto the reduce and scan primitives. */
#pragma once

#include "common/fold_plan.h"
#include "ops/lower.h"

#define EVERY_AXIS UINT32_MAX

/* The terms are term(in...), in the shape of in[0]; the other inputs are broadcast to it. Inputs
 * may be fused, counters or empty. Terms are folded in fold_term_dtype(). */
typedef struct fold {
    fold_op op;
    uint32_t axes;          /* an AXIS_BIT() for each one folded; a scan has exactly one */
    const expression *term; /* NULL for in[0], cast to out's dtype if summed or multiplied */
    int input_count;        /* at least 1 */
    const tensor *in;

    /* Of one input, of fold_total_dtype(); NULL for none. Its value is cast to out's dtype. */
    const expression *finish;

    bool windows; /* the lines are short and overlap, so read across them whatever the strides */
} fold;

/* The totals of an array of that rank, with any folded axes that they lack put back. */
tensor with_folded_axes(const tensor *totals, uint32_t axes, int rank);

/* `out` has the shape of in[0], with the folded axes either gone or of length 1. A sum of nothing
 * is 0 and a product 1; the other ops need a term. */
ad_status lower_reduce(job *j, const fold *f, const tensor *out);

/* Running sums or products, each including its own term. `out` has the shape of in[0]. */
ad_status lower_scan(job *j, const fold *f, const tensor *out);
