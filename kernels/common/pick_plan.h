#pragma once

#include "plans.h"

int64_t pick_plan_size(const pick_plan *plan);

/* As map_plan_simplify(), with `direct` for the output. Elements may be visited in another order.
 */
void pick_plan_simplify(pick_plan *plan);

/* Cuts the outermost axis that is longer than 1. */
void pick_plan_halve(const pick_plan *plan, pick_plan *low, pick_plan *high);
