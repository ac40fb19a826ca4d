/* An expression over the elements of sort operands, compiled into a kernel: see row_expr.cuh. */
#pragma once

#include "cuda/codegen.h"
#include "cuda/order.h"

/* All that the kernel's text depends on. Operands and captures that the expression does not read
 * are left out, and its inputs are renumbered to match. */
typedef struct row_expr {
    order_defines defines; /* the kernel's own, for the caller to fill in */
    int field_count, capture_count, instruction_count;
    ad_dtype inputs[EXPR_MAX_INPUTS]; /* left fields, right fields, captures */
    instruction code[EXPR_MAX_INSTRUCTIONS];
} row_expr;

/* `e` numbers its inputs as comparator_compile() does. */
void row_expr_bind(const expression *e, int operand_count, const row_set *operands,
                   const void *const *captures, row_expr *out, row_inputs *inputs);

size_t row_expr_field_bytes(const row_expr *r);

/* Points into `r`. */
kernel_spec row_expr_kernel(const row_expr *r, const char *file, const char *entry);
