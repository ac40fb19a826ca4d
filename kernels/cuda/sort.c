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

typedef struct radix_steps {
    launch_shape shape;
    radix_params params;
} radix_steps;

static ad_status radix_steps_open(const order_call *call, uint32_t length, radix_steps *steps) {
    const piece_launch pieces = radix_launch_for(length, call->limits);
    const int64_t warps = pieces.shape.blocks * ORDER_WARPS;
    void *scratch;
    TRY(order_scratch(call, warps + 1, sizeof(tie_tally), &scratch));
    tie_tally *tallies = scratch;
    *steps = (radix_steps){
        pieces.shape,
        {.piece = pieces.piece, .tallies = tallies, .has_nans = (uint32_t *)&tallies[warps]}};
    return AD_OK;
}

static ad_status run_step(const order_call *call, radix_steps *steps, radix_step step, void *keys,
                          uint32_t *positions) {
    steps->params.step = step;
    steps->params.keys = keys;
    steps->params.positions = positions;
    return order_launch(call, "sort_radix", 0, steps->shape, &steps->params, sizeof steps->params);
}

static ad_status check_cub(const order_call *call, int cuda_error) {
    return cuda_check(cuda_error, "sorting with CUB", call->err);
}

static ad_status sort_by_radix_keys(const order_call *call, const row_sort *sort) {
    void *cuda_stream = cuda_stream_of(call->stream);
    radix_key_sort cub = {.key_bytes = call->key_bytes, .length = sort->in.length};
    for (int i = 0; i < 2; i++) {
        sorted_rows buffers;
        TRY(order_scratch_rows(call, 1, cub.length, sort->out.order, &buffers));
        cub.keys[i] = buffers.values;
        cub.positions[i] = buffers.order;
    }
    TRY(check_cub(call, radix_sort_keys(&cub, cuda_stream)));
    TRY(order_scratch(call, 1, cub.temp_bytes, &cub.temp));
    radix_steps steps;
    TRY(radix_steps_open(call, cub.length, &steps));

    for (int64_t row = 0; row < sort->in.count; row++) {
        steps.params.sort = one_row(call, sort, row);
        TRY(run_step(call, &steps, RADIX_MAKE_KEYS, cub.keys[0], cub.positions[0]));
        TRY(check_cub(call, radix_sort_keys(&cub, cuda_stream)));
        TRY(run_step(call, &steps, RADIX_WRITE_RESULT, cub.keys[0], cub.positions[0]));
    }
    return AD_OK;
}

static ad_status sort_by_radix_values(const order_call *call, const row_sort *sort) {
    void *cuda_stream = cuda_stream_of(call->stream);
    radix_value_sort cub = {call->dtype, sort->in.descending, sort->in.length};
    TRY(check_cub(call, radix_sort_values(&cub, cuda_stream)));
    /* Once CUB is done with its memory, that is the stash. */
    TRY(order_scratch(call, 1, MAX(cub.temp_bytes, cub.length * call->key_bytes), &cub.temp));
    radix_steps steps;
    TRY(radix_steps_open(call, cub.length, &steps));

    for (int64_t row = 0; row < sort->in.count; row++) {
        steps.params.sort = one_row(call, sort, row);
        cub.in = steps.params.sort.in.data;
        cub.out = steps.params.sort.out.values;
        TRY(check_cub(call, radix_sort_values(&cub, cuda_stream)));
        if (dtype_kind_of(call->dtype) != KIND_FLOAT) continue;
        TRY(run_step(call, &steps, RADIX_STASH, cub.temp, NULL));
        TRY(run_step(call, &steps, RADIX_MOVE_NANS, cub.temp, NULL));
    }
    return AD_OK;
}

ad_status order_sort(const order_call *call, const row_sort *sort) {
    const sort_path path = sort_path_for(&sort->in, call->key_bytes, call->limits);
    if (path == SORT_IN_TILES) {
        const tile_launch tiles = tile_launch_for(sort, call->key_bytes, call->limits);
        return launch_tiles(call, &tiles);
    }
    if (path == SORT_BY_MERGING) return sort_by_merging(call, sort);
    if (!sort->out.order && call->dtype != AD_BOOL) return sort_by_radix_values(call, sort);
    return sort_by_radix_keys(call, sort);
}

ad_status cuda_sort_rows(stream *s, const sort_plan *plan, ad_error *err) {
    const order_call call = order_call_of(s, plan->keys.dtype, err);
    const row_sort sort = row_sort_of(plan);
    return order_sort(&call, &sort);
}
