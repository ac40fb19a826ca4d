#pragma once

#include "plans.h"

int64_t pick_plan_size(const pick_plan *plan);

/* As map_plan_simplify(), with `direct` for the output. Elements may be visited in another order.
 */
void pick_plan_simplify(pick_plan *plan);

/* Cuts the first axis from `axis` on that is longer than 1. */
void pick_plan_halve(const pick_plan *plan, int axis, pick_plan *low, pick_plan *high);

/* Puts a plan whose picks run along `axis` in the form that plans.h describes. */
void scatter_plan_simplify(scatter_plan *plan, int axis);

void pick_plan_move_axis(pick_plan *plan, int from, int to); /* the others keep their order */
