#include "common/pick_plan.h"

#include <string.h>

#include "common/map_plan.h"

int64_t pick_plan_size(const pick_plan *plan) {
    int64_t size = 1;
    for (int axis = 0; axis < plan->rank; axis++)
        size *= plan->dim[axis];
    return size;
}

void pick_plan_simplify(pick_plan *plan) {
    map_plan map; /* large, so only the parts in use are set */
    map.rank = plan->rank;
    memcpy(map.dim, plan->dim, sizeof map.dim);
    map.input_count = 2;
    map.out = plan->direct;
    map.in[0] = plan->picked;
    map.in[1] = plan->picks;
    map_plan_simplify(&map);
    plan->rank = map.rank;
    memcpy(plan->dim, map.dim, sizeof map.dim);
    plan->direct = map.out;
    plan->picked = map.in[0];
    plan->picks = map.in[1];
}

static void skip(map_operand *operand, int axis, int64_t count) {
    operand->data = (char *)operand->data +
                    count * operand->stride[axis] * (int64_t)ad_dtype_size(operand->dtype);
}

void pick_plan_halve(const pick_plan *plan, pick_plan *low, pick_plan *high) {
    int axis = 0;
    while (plan->dim[axis] == 1)
        axis++;
    *low = *high = *plan;
    low->dim[axis] /= 2;
    high->dim[axis] -= low->dim[axis];
    skip(&high->direct, axis, low->dim[axis]);
    skip(&high->picked, axis, low->dim[axis]);
    skip(&high->picks, axis, low->dim[axis]);
}
