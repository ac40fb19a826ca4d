/* What lowering and the back ends know about folds. */
#pragma once

#include "plans.h"

bool fold_is_arithmetic(fold_op op); /* a sum or a product */
bool fold_gives_position(fold_op op);

/* The dtype in which terms of `dtype` are folded. A cast back to `dtype` gives the right result:
 * integers wrap alike at any width. */
ad_dtype fold_term_dtype(fold_op op, ad_dtype dtype);

/* The dtype that `finish` is given. */
ad_dtype fold_total_dtype(fold_op op, ad_dtype dtype);

/* A literal that leaves any term of that dtype as it is. */
ad_scalar fold_identity(fold_op op, ad_dtype dtype);

int64_t fold_line_count(const fold_plan *plan);
int64_t fold_line_length(const fold_plan *plan);
