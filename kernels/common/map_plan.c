#include "common/map_plan.h"

#include <stdlib.h>

/* Operand -1 is the output. */
static map_operand *operand_at(map_plan *plan, int index) {
    return index < 0 ? &plan->out : &plan->in[index];
}

static void swap(int64_t *a, int64_t *b) {
    const int64_t first = *a;
    *a = *b;
    *b = first;
}

static void swap_axes(map_plan *plan, int a, int b) {
    swap(&plan->dim[a], &plan->dim[b]);
    for (int i = -1; i < plan->input_count; i++)
        swap(&operand_at(plan, i)->stride[a], &operand_at(plan, i)->stride[b]);
}

static void reverse_axis(map_plan *plan, int axis) {
    for (int i = -1; i < plan->input_count; i++) {
        map_operand *operand = operand_at(plan, i);
        const int64_t last = (plan->dim[axis] - 1) * operand->stride[axis];
        if (operand->data)
            operand->data = (char *)operand->data + last * (int64_t)ad_dtype_size(operand->dtype);
        else
            operand->origin += last;
        operand->stride[axis] = -operand->stride[axis];
    }
}

static bool can_merge(map_plan *plan, int outer, int inner) {
    for (int i = -1; i < plan->input_count; i++) {
        const int64_t *stride = operand_at(plan, i)->stride;
        if (stride[outer] != stride[inner] * plan->dim[inner]) return false;
    }
    return true;
}

void map_plan_simplify(map_plan *plan) {
    int rank = 0;
    for (int axis = 0; axis < plan->rank; axis++) {
        if (plan->dim[axis] == 1) continue;
        if (plan->out.stride[axis] < 0) reverse_axis(plan, axis);
        swap_axes(plan, axis, rank);
        for (int at = rank++; at > 0 && plan->out.stride[at - 1] < plan->out.stride[at]; at--)
            swap_axes(plan, at - 1, at);
    }

    plan->rank = 1;
    for (int axis = 1; axis < rank; axis++) {
        const int last = plan->rank - 1;
        if (can_merge(plan, last, axis)) {
            plan->dim[axis] *= plan->dim[last];
            swap_axes(plan, axis, last);
        } else {
            swap_axes(plan, axis, plan->rank++);
        }
    }

    if (rank == 0) {
        plan->dim[0] = 1;
        for (int i = -1; i < plan->input_count; i++)
            operand_at(plan, i)->stride[0] = 1;
    }
}
