#include "common/pick_plan.h"

#include <string.h>

#include "common/map_plan.h"

int64_t pick_plan_size(const pick_plan *plan) {
    int64_t size = 1;
    for (int axis = 0; axis < plan->rank; axis++)
        size *= plan->dim[axis];
    return size;
}

static void simplify_for(pick_plan *plan, map_operand *written, map_operand *read) {
    map_plan map; /* large, so only the parts in use are set */
    map.rank = plan->rank;
    memcpy(map.dim, plan->dim, sizeof map.dim);
    map.input_count = 2;
    map.out = *written;
    map.in[0] = *read;
    map.in[1] = plan->picks;
    map_plan_simplify(&map);
    plan->rank = map.rank;
    memcpy(plan->dim, map.dim, sizeof map.dim);
    *written = map.out;
    *read = map.in[0];
    plan->picks = map.in[1];
}

void pick_plan_simplify(pick_plan *plan) {
    simplify_for(plan, &plan->direct, &plan->picked);
}

static void skip(map_operand *operand, int axis, int64_t count) {
    operand->data = (char *)operand->data +
                    count * operand->stride[axis] * (int64_t)ad_dtype_size(operand->dtype);
}

void pick_plan_halve(const pick_plan *plan, int axis, pick_plan *low, pick_plan *high) {
    while (plan->dim[axis] == 1)
        axis++;
    *low = *high = *plan;
    low->dim[axis] /= 2;
    high->dim[axis] -= low->dim[axis];
    skip(&high->direct, axis, low->dim[axis]);
    skip(&high->picked, axis, low->dim[axis]);
    skip(&high->picks, axis, low->dim[axis]);
}

static void move_entry(int64_t *list, int from, int to) {
    const int64_t moved = list[from];
    for (const int step = to > from ? 1 : -1; from != to; from += step)
        list[from] = list[from + step];
    list[to] = moved;
}

void pick_plan_move_axis(pick_plan *plan, int from, int to) {
    move_entry(plan->dim, from, to);
    move_entry(plan->direct.stride, from, to);
    move_entry(plan->picked.stride, from, to);
    move_entry(plan->picks.stride, from, to);
}

void scatter_plan_simplify(scatter_plan *plan, int axis) {
    const pick_plan whole = plan->pairs;
    pick_plan *pairs = &plan->pairs;
    pairs->dim[axis] = 1;
    simplify_for(pairs, &pairs->picked, &pairs->direct);

    const int list = pick_plan_size(pairs) > 1 ? pairs->rank : 0;
    pairs->rank = list + 1;
    pairs->dim[list] = whole.dim[axis];
    pairs->direct.stride[list] = whole.direct.stride[axis];
    pairs->picked.stride[list] = 0;
    pairs->picks.stride[list] = whole.picks.stride[axis];
    pick_plan_move_axis(pairs, list, 0);

    const ad_dtype dtype = pairs->direct.dtype;
    if (dtype_is_integer(dtype))
        pairs->direct.dtype = pairs->picked.dtype = dtype_unsigned(ad_dtype_size(dtype));
}
