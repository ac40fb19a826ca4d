/* sort_rows: in a block's registers, by merging such runs, or through CUB a row at a time. */
#include <sys/param.h>

#include "order.h"
#include "radix.h"

static ad_status launch_tiles(const order_call *call, const tile_launch *tiles) {
    return order_launch(call, "sort_tile", tiles->items, tiles->shape, &tiles->params,
                        sizeof tiles->params);
}

static ad_status sort_by_merging(const order_call *call, const row_sort *sort) {
    const key_rows *in = &sort->in;
    sorted_rows from, to = {0};
    TRY(order_scratch_rows(call, in->count, in->length, sort->out.order, &from));
    const row_sort first = {*in, sort->labels, from};
    const tile_launch tiles = tile_launch_for(&first, call->key_bytes, call->limits);
    TRY(launch_tiles(call, &tiles));

    for (int64_t run = (int64_t)tiles.params.team * tiles.items; run < in->length; run *= 2) {
        if (2 * run >= in->length)
            to = sort->out;
        else if (!to.values)
            TRY(order_scratch_rows(call, in->count, in->length, sort->out.order, &to));
        const key_rows runs = {from.values, in->count, in->length, in->length, in->descending};
        const merge_params params = {
            {runs, from.order, to}, run, (uint32_t)ceil_div(to.keep, MERGE_TILE)};
        const launch_shape shape = {in->count * params.tiles_per_row, ORDER_THREADS, 0};
        TRY(order_launch(call, "sort_merge", 0, shape, &params, sizeof params));
        to = from;
        from = params.sort.out;
    }
    return AD_OK;
}

/* ---- Long rows. They take turns with one set of scratch buffers. ---------------------------- */

static void *offset_by(const void *base, int64_t count, size_t element_bytes) {
    return base ? (char *)base + count * (int64_t)element_bytes : NULL;
}

static row_sort one_row(const order_call *call, const row_sort *sort, int64_t row) {
    row_sort one = *sort;
    one.in.count = 1;
    one.in.data = offset_by(sort->in.data, row * sort->in.stride, call->key_bytes);
    one.labels = offset_by(sort->labels, row * sort->in.length, sizeof *sort->labels);
    one.out.values = offset_by(sort->out.values, row * sort->out.keep, call->key_bytes);
    one.out.order = offset_by(sort->out.order, row * sort->out.keep, sort->out.order_bytes);
    return one;
}

typedef struct long_sort {
    radix_job cub;
    launch_shape shape;
    radix_params params;
    void *spare_keys; /* takes the sorted keys if no values are wanted */
} long_sort;

static ad_status run_cub(const order_call *call, radix_job *job) {
    return cuda_check(radix_sort(job, cuda_stream_of(call->stream)), "sorting with CUB", call->err);
}

static ad_status long_sort_open(const order_call *call, const row_sort *sort, long_sort *l) {
    const uint32_t length = sort->in.length;
    const piece_launch pieces = radix_launch_for(length, call->limits);
    const int64_t warps = pieces.shape.blocks * ORDER_WARPS;
    void *tallies, *bool_keys = NULL, *positions = NULL, *spare_keys = NULL;
    TRY(order_scratch(call, warps + 1, sizeof(top_tally), &tallies));
    if (call->dtype == AD_BOOL) TRY(order_scratch(call, length, 1, &bool_keys));
    if (sort->out.order) TRY(order_scratch(call, length, sizeof(uint32_t), &positions));
    if (!sort->out.values) TRY(order_scratch(call, length, call->key_bytes, &spare_keys));

    radix_job cub = {.dtype = bool_keys ? AD_UINT8 : call->dtype,
                     .descending = sort->in.descending,
                     .length = length,
                     .positions = sort->out.order,
                     .sorted_positions = positions};
    TRY(run_cub(call, &cub));
    /* Once CUB is done with its memory, that is the stash. */
    const size_t stash_bytes =
        dtype_kind_of(call->dtype) == KIND_FLOAT ? length * call->key_bytes : 0;
    TRY(order_scratch(call, 1, MAX(cub.temp_bytes, stash_bytes), &cub.temp));

    const radix_params params = {.piece = pieces.piece,
                                 .bool_keys = bool_keys,
                                 .sorted_positions = positions,
                                 .stash = cub.temp,
                                 .tallies = tallies,
                                 .has_nans = offset_by(tallies, warps, sizeof(top_tally))};
    *l = (long_sort){cub, pieces.shape, params, spare_keys};
    return AD_OK;
}

static ad_status run_step(const order_call *call, long_sort *l, radix_step step) {
    l->params.step = step;
    return order_launch(call, "sort_radix", 0, l->shape, &l->params, sizeof l->params);
}

static ad_status sort_by_radix(const order_call *call, const row_sort *sort) {
    long_sort l;
    TRY(long_sort_open(call, sort, &l));
    const bool prepares = sort->out.order || call->dtype == AD_BOOL;
    const bool may_have_nans = dtype_kind_of(call->dtype) == KIND_FLOAT;
    for (int64_t row = 0; row < sort->in.count; row++) {
        const row_sort one = one_row(call, sort, row);
        l.cub.keys = l.params.bool_keys ? l.params.bool_keys : one.in.data;
        l.cub.sorted_keys = one.out.values ? one.out.values : l.spare_keys;
        l.cub.positions = one.out.order;
        l.params.sort = one;
        l.params.sorted_keys = l.cub.sorted_keys;

        if (prepares) TRY(run_step(call, &l, RADIX_PREPARE));
        TRY(run_cub(call, &l.cub));
        if (may_have_nans) TRY(run_step(call, &l, RADIX_STASH));
        if (prepares || may_have_nans) TRY(run_step(call, &l, RADIX_FINISH));
    }
    return AD_OK;
}

ad_status order_sort(const order_call *call, const row_sort *sort) {
    const sort_path path = sort_path_for(&sort->in, call->key_bytes, call->limits);
    if (path == SORT_IN_TILES) {
        const tile_launch tiles = tile_launch_for(sort, call->key_bytes, call->limits);
        return launch_tiles(call, &tiles);
    }
    return path == SORT_BY_MERGING ? sort_by_merging(call, sort) : sort_by_radix(call, sort);
}

ad_status cuda_sort_rows(stream *s, const sort_plan *plan, ad_error *err) {
    const order_call call = order_call_of(s, plan->keys.dtype, err);
    const row_sort sort = row_sort_of(plan);
    return order_sort(&call, &sort);
}
