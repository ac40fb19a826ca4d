/* select_rows and bracket_rows. */
#include <sys/param.h>

#include "order.h"

/* Fills in the rest of `params`, and runs it over at most `candidates` elements of each row. */
static ad_status select_by_radix(const order_call *call, select_params params,
                                 uint32_t candidates) {
    const piece_launch launch = select_launch_for(params.in.count, candidates, call->limits);
    params.piece = launch.piece;
    params.blocks_per_row = launch.blocks_per_row;
    if (launch.blocks_per_row == 1)
        return order_launch(call, "select_radix", 0, launch.shape, &params, sizeof params);

    const int passes = (int)call->key_bytes;
    void *histograms, *tallies;
    TRY(order_scratch(call, params.in.count * passes, SELECT_BINS * sizeof(uint32_t), &histograms));
    TRY(order_scratch(call, launch.shape.blocks * ORDER_WARPS, sizeof(select_tally), &tallies));
    params.histograms = histograms;
    params.tallies = tallies;
    for (params.step = SELECT_CLEAR; params.step < passes + SELECT_LAST_STEPS; params.step++)
        TRY(order_launch(call, "select_radix", 0, launch.shape, &params, sizeof params));
    return AD_OK;
}

static ad_status best_of_groups(const order_call *call, const key_rows *in, key_rows *best) {
    const uint32_t groups = (uint32_t)ceil_div(in->length, GROUP_LENGTH);
    group_params params = {*in, groups,
                           (uint32_t)ceil_div(groups, (int64_t)ORDER_WARPS * GROUPS_PER_WARP)};
    TRY(order_scratch(call, in->count * groups, call->key_bytes, &params.best));
    *best = (key_rows){params.best, in->count, groups, groups, in->descending};
    const launch_shape shape = {in->count * params.blocks_per_row, ORDER_THREADS, 0};
    return order_launch(call, "select_groups", 0, shape, &params, sizeof params);
}

/* Leaves the first `out->keep` of each row in their input order. A long row is first reduced, level
 * by level, to the best of its groups; the choice at each level says where to look in the next. */
static ad_status choose(const order_call *call, const key_rows *in, const sorted_rows *out) {
    enum { MAX_LEVELS = 6 }; /* each is GROUP_LENGTH times shorter, from under 2^32 */
    key_rows levels[MAX_LEVELS] = {*in};
    int top = 0;
    for (; select_narrows_to_groups(levels[top].length, out->keep); top++)
        TRY(best_of_groups(call, &levels[top], &levels[top + 1]));

    const uint32_t *groups = NULL;
    for (int level = top; level >= 0; level--) {
        select_params params = {.in = levels[level], .groups = groups, .out = *out};
        if (level > 0) {
            params.out.values = NULL;
            TRY(order_scratch(call, in->count * out->keep, sizeof *groups, &params.out.order));
        }
        TRY(select_by_radix(call, params, groups ? out->keep * GROUP_LENGTH : params.in.length));
        groups = params.out.order;
    }
    return AD_OK;
}

static ad_status select_by_tournament(const order_call *call, const row_sort *select) {
    const size_t lines = TOURNAMENT_LINES(select->in.length);
    const launch_shape shape = {ceil_div(select->in.count, TOURNAMENT_WARPS), 32 * TOURNAMENT_WARPS,
                                lines * TOURNAMENT_PITCH * TOURNAMENT_WARPS *
                                    MAX(call->key_bytes, 4)};
    return order_launch(call, "select_tournament", 0, shape, select, sizeof *select);
}

ad_status cuda_select_rows(stream *s, const sort_plan *plan, ad_error *err) {
    const order_call call = order_call_of(s, plan->keys.dtype, err);
    const row_sort select = row_sort_of(plan);
    const uint32_t keep = select.out.keep;
    const select_path path = select_path_for(select.in.length, keep);
    if (path == SELECT_BY_TOURNAMENT) return select_by_tournament(&call, &select);
    if (path == SELECT_BY_SORTING) return order_sort(&call, &select);

    sorted_rows chosen;
    TRY(order_scratch_rows(&call, select.in.count, keep, plan->order, &chosen));
    TRY(choose(&call, &select.in, &chosen));
    const row_sort sort = {
        {chosen.values, select.in.count, keep, keep, plan->descending}, chosen.order, select.out};
    return order_sort(&call, &sort);
}

ad_status cuda_bracket_rows(stream *s, const bracket_plan *plan, ad_error *err) {
    const order_call call = order_call_of(s, plan->keys.dtype, err);
    const key_rows in = key_rows_of(&plan->keys, false);
    const bracket_rows_out bracket = {plan->q, plan->low, plan->high, (i64 *)plan->numbers};
    if (!bracket_sorts(in.length))
        return select_by_radix(&call, (select_params){.in = in, .bracket = bracket}, in.length);

    row_sort sort = {.in = in};
    TRY(order_scratch_rows(&call, in.count, in.length, false, &sort.out));
    TRY(order_sort(&call, &sort));
    const sorted_bracket_params params = {{sort.out.values, in.count, in.length, in.length},
                                          bracket};
    const launch_shape shape = {ceil_div(in.count, ORDER_THREADS), ORDER_THREADS, 0};
    return order_launch(&call, "bracket_sorted", 0, shape, &params, sizeof params);
}
