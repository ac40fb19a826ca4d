#include "ops/pick.h"

#include <string.h>
#include <sys/param.h>

#include "common/pick_plan.h"
#include "ops/fold.h"

static void plan_picks(const tensor *direct, const tensor *picked, int axis, const tensor *picks,
                       pick_plan *plan) {
    tensor first = *picked;
    first.desc.dim[axis] = 1;
    plan->rank = direct->desc.rank;
    memcpy(plan->dim, direct->desc.dim, sizeof plan->dim);
    map_operand_set(&plan->direct, direct, &direct->desc);
    map_operand_set(&plan->picked, &first, &direct->desc);
    map_operand_set(&plan->picks, picks, &direct->desc);
    if (picks->desc.dtype == AD_UINT64) plan->picks.dtype = AD_INT64;
    plan->length = picked->desc.dim[axis];
    plan->step = picked->desc.stride[axis];
}

ad_status lower_pick(job *j, const tensor *out, const tensor *source, int axis,
                     const tensor *picks) {
    if (desc_size(&out->desc) == 0) return AD_OK;
    pick_plan plan;
    plan_picks(out, source, axis, picks, &plan);
    pick_plan_simplify(&plan);
    return LAUNCH(j, gather, &plan);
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

tensor list_counter(int64_t length) {
    return (tensor){{.dtype = AD_INT64, .rank = 1, .dim = {length}, .stride = {1}}};
}

ad_status lower_flat(job *j, const tensor *t, tensor *out) {
    const int64_t size = desc_size(&t->desc);
    *out = *t;
    if (desc_reshape(&out->desc, 1, &size) < 0) return AD_OK;
    TRY(lower_pack(j, out, out->desc.dtype, out));
    desc_reshape(&out->desc, 1, &size);
    return AD_OK;
}

ad_status lower_largest_pick(job *j, const tensor *picks, int64_t bias, const tensor *out) {
    tensor distinct = *picks;
    for (int axis = 0; axis < distinct.desc.rank; axis++)
        if (distinct.desc.stride[axis] == 0) distinct.desc.dim[axis] = 1;
    if (distinct.desc.dtype == AD_INT64) distinct.desc.dtype = AD_UINT64; /* spares a cast */
    if (bias == 0 && dtype_kind_of(distinct.desc.dtype) != KIND_SIGNED)
        return lower_reduce(j, &(fold){FOLD_MAX, EVERY_AXIS, NULL, 1, &distinct}, out);
    expression e;
    expr_init(&e);
    const int pick = expr_cast(&e, expr_input(&e, 0, distinct.desc.dtype), AD_UINT64);
    expr_finish(&e, expr_binary(&e, AD_ADD, pick, expr_constant(&e, ad_int(bias), AD_UINT64)));
    return lower_reduce(j, &(fold){FOLD_MAX, EVERY_AXIS, &e, 1, &distinct}, out);
}

/* ---- Scatter ------------------------------------------------------------------------------- */

static ad_status launch_scatter(job *j, const tensor *target, int axis, const tensor *picks,
                                const tensor *value, scatter_mode mode) {
    const tensor laid = list_along(picks, axis, target->desc.rank);
    scatter_plan plan = {.mode = mode};
    plan_picks(value, target, axis, &laid, &plan.pairs);
    scatter_plan_simplify(&plan, axis);
    return job_scattered(j, target, LAUNCH(j, scatter, &plan));
}

/* Each element's sum is kept in float32, in the place of the last pick that names it. Assigning the
 * sums in order then leaves the right one. */
static ad_status add_in_float32(job *j, const tensor *target, int axis, const tensor *picks,
                                const tensor *value) {
    const tensor counter = list_counter(picks->desc.dim[0]);
    const ad_dtype place_dtype = desc_size(&picks->desc) <= INT32_MAX ? AD_INT32 : AD_INT64;
    tensor places, last_place, narrow, sums, terms = *value;
    TRY(job_temporary(j, place_dtype, 1, picks->desc.dim, &places));
    TRY(lower_copy(j, &places, &counter));
    TRY(job_temporary(j, place_dtype, 1, &target->desc.dim[axis], &last_place));
    TRY(lower_put_list(j, &last_place, 0, picks, &places, SCATTER_LAST));
    TRY(lower_pick(j, &places, &last_place, 0, picks));

    TRY(job_temporary(j, value->desc.dtype, value->desc.rank, value->desc.dim, &narrow));
    TRY(lower_pick_list(j, &narrow, target, axis, picks));
    TRY(lower_pack(j, &narrow, AD_FLOAT32, &sums));
    TRY(lower_pack_unique(j, &terms, AD_FLOAT32, terms.desc.rank));
    TRY(lower_put_list(j, &sums, axis, &places, &terms, SCATTER_ADD));
    TRY(lower_copy(j, &narrow, &sums));
    return lower_put_list(j, target, axis, picks, &narrow, SCATTER_LAST);
}

ad_status lower_put_list(job *j, const tensor *target, int axis, const tensor *picks,
                         const tensor *value, scatter_mode mode) {
    const ad_dtype dtype = target->desc.dtype;
    if (desc_size(&value->desc) == 0 || desc_size(&target->desc) == 0) return AD_OK;
    if (mode == SCATTER_ADD && (dtype == AD_FLOAT16 || dtype == AD_BFLOAT16))
        return add_in_float32(j, target, axis, picks, value);

    for (int64_t first = 0, count; first < picks->desc.dim[0]; first += count) {
        const int mark = job_mark(j);
        tensor some_picks = *picks, some_values = *value;
        count = MIN(picks->desc.dim[0] - first, MAX_SCATTER_PICKS);
        desc_narrow(&some_picks.desc, 0, first, count, 1);
        desc_narrow(&some_values.desc, axis, first, count, 1);
        TRY(launch_scatter(j, target, axis, &some_picks, &some_values, mode));
        job_rewind(j, mark);
    }
    return AD_OK;
}

/* ---- Compaction ---------------------------------------------------------------------------- */

static compact_plan compact_plan_of(const marks *m) {
    return (compact_plan){.flags = tensor_data(&m->flags),
                          .length = desc_size(&m->flags.desc),
                          .tallies = tensor_data(&m->ends)};
}

ad_status marks_count(job *j, const tensor *t, marks *out) {
    const int64_t tiles = howmany(desc_size(&t->desc), COMPACT_TILE);
    *out = (marks){.flags = *t};
    if (tiles == 0) return AD_OK;
    if (t->desc.dtype != AD_BOOL || !desc_is_dense(&t->desc) ||
        t->desc.offset % COMPACT_ALIGNMENT != 0)
        TRY(lower_pack(j, t, AD_BOOL, &out->flags));

    TRY(job_temporary(j, AD_INT64, 1, &tiles, &out->ends));
    const compact_plan plan = compact_plan_of(out);
    TRY(LAUNCH(j, count_flags, &plan));
    if (tiles > 1) {
        const tensor counts = out->ends;
        TRY(job_temporary(j, AD_INT64, 1, &tiles, &out->ends));
        TRY(lower_scan(j, &(fold){FOLD_SUM, AXIS_BIT(0), NULL, 1, &counts}, &out->ends));
    }
    tensor total = out->ends;
    desc_narrow(&total.desc, 0, tiles - 1, 1, 1);
    return job_download(j, &total, &out->count);
}

ad_status marks_collect(job *j, const marks *m, const tensor *source, const tensor *out) {
    if (m->count == 0) return AD_OK;
    const int mark = job_mark(j);
    compact_plan plan = compact_plan_of(m);
    plan.dtype = out->desc.dtype;
    plan.kept = tensor_data(out);
    if (source) {
        tensor dense;
        TRY((source->base ? lower_dense : lower_pack)(j, source, plan.dtype, &dense));
        plan.whole = tensor_data(&dense);
    }
    TRY(LAUNCH(j, compact, &plan));
    job_rewind(j, mark);
    return AD_OK;
}

ad_status marks_assign(job *j, const marks *m, const tensor *target, const tensor *values) {
    compact_plan plan = compact_plan_of(m);
    plan.dtype = target->desc.dtype;
    plan.whole = tensor_data(target);
    plan.kept = tensor_data(values);
    plan.kept_stride = values->desc.stride[0];
    return job_scattered(j, target, LAUNCH(j, expand, &plan));
}
