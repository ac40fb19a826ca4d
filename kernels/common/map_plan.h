#pragma once

#include "plans.h"

/* Puts a plan of any rank, with no empty axis, in the form that plans.h describes. The result of
 * running it does not change. */
void map_plan_simplify(map_plan *plan);
