#include "ops/pick.h"

#include <string.h>

#include "common/pick_plan.h"

/* Primitives read three dtypes of picks. */
static ad_status prepare_picks(job *j, tensor *picks) {
    if (picks->desc.dtype == AD_UINT64) picks->desc.dtype = AD_INT64;
    if (ad_dtype_size(picks->desc.dtype) >= sizeof(int32_t)) return AD_OK;
    return lower_pack_unique(j, picks, AD_INT32, picks->desc.rank);
}

static void plan_picks(const tensor *direct, const tensor *picked, int axis, const tensor *picks,
                       pick_plan *plan) {
    tensor first = *picked;
    first.desc.dim[axis] = 1;
    plan->rank = direct->desc.rank;
    memcpy(plan->dim, direct->desc.dim, sizeof plan->dim);
    map_operand_set(&plan->direct, direct, &direct->desc);
    map_operand_set(&plan->picked, &first, &direct->desc);
    map_operand_set(&plan->picks, picks, &direct->desc);
    plan->length = picked->desc.dim[axis];
    plan->step = picked->desc.stride[axis];
}

ad_status lower_pick(job *j, const tensor *out, const tensor *source, int axis,
                     const tensor *picks) {
    if (desc_size(&out->desc) == 0) return AD_OK;
    const int mark = job_mark(j);
    tensor ready = *picks;
    TRY(prepare_picks(j, &ready));
    pick_plan plan;
    plan_picks(out, source, axis, &ready, &plan);
    pick_plan_simplify(&plan);
    TRY(LAUNCH(j, gather, &plan));
    job_rewind(j, mark);
    return AD_OK;
}

/* A rank-1 tensor laid along `axis` of `rank` axes. */
static tensor list_along(const tensor *list, int axis, int rank) {
    tensor laid = *list;
    while (laid.desc.rank < rank)
        desc_insert_axis(&laid.desc, laid.desc.rank);
    desc_move_axis(&laid.desc, 0, axis);
    return laid;
}

ad_status lower_pick_list(job *j, const tensor *out, const tensor *source, int axis,
                          const tensor *picks) {
    const tensor laid = list_along(picks, axis, out->desc.rank);
    return lower_pick(j, out, source, axis, &laid);
}
