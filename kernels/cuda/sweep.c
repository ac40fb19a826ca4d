/* sweep: one launch scores the rows and notes each tile's best, and another selects for the queries
 * that end. Scores are always stored, which costs a query one element a row. */
#include <sys/param.h>

#include "cuda/device/sweep_params.h"
#include "cuda/order.h"
#include "cuda/runtime.h"

#define FEWEST_SEATS 4 /* a kernel for fewer would be no faster, and one more to compile */

_Static_assert(SWEEP_SEATS == SWEEP_MAX_QUERIES && SWEEP_MAX_KEEP <= SWEEP_SELECT_THREADS / 32 &&
                   SWEEP_ROW_MULTIPLE % SWEEP_TILE == 0,
               "the kernels take every plan");

static size_t tile_key_bytes(const sweep_table *table) {
    return (size_t)roundup(ceil_div(table->rows, SWEEP_TILE) * (int64_t)sizeof(u32), 256);
}

size_t cuda_sweep_scratch(const sweep_table *table, const sweep_query *query) {
    if (!query->keep) return 0;
    return tile_key_bytes(table) +
           (query->scores ? 0 : (size_t)table->rows * ad_dtype_size(table->score_dtype));
}

static sweep_seat seat_of(const sweep_table *table, const sweep_query *q) {
    return (sweep_seat){.query = q->data,
                        .scores =
                            q->scores ? q->scores : (char *)q->scratch + tile_key_bytes(table),
                        .tile_keys = q->scratch,
                        .values = q->values,
                        .order = (i64 *)q->order,
                        .query_stride = q->stride,
                        .score_stride = q->scores ? q->score_stride : 1,
                        .kept_stride = q->kept_stride,
                        .keep = (u32)q->keep,
                        .flip = q->descending ? UINT32_MAX : 0};
}

static bool rows_are_aligned(const sweep_table *table) {
    const int64_t per_load = 16 / (int64_t)ad_dtype_size(table->dtype);
    return table->depth_stride == 1 && alignment_of(table->data, 16) == 16 &&
           table->depth % per_load == 0 && table->row_stride % per_load == 0;
}

static size_t shared_bytes_for(const sweep_table *table, int seats) {
    const int64_t step = SWEEP_STEP(table->depth_stride == 1, (int64_t)ad_dtype_size(table->dtype));
    return (size_t)(roundup(table->depth, step) * seats) * sizeof(f32);
}

/* The fewest that hold `count` queries, or else the most that fit. */
static int seats_for(const sweep_table *table, int count, const device_limits *limits) {
    int seats = FEWEST_SEATS;
    while (seats < count && shared_bytes_for(table, 2 * seats) <= limits->shared_bytes_per_block)
        seats *= 2;
    return seats;
}

static ad_status score(const order_call *call, const sweep_table *table, int seats,
                       const sweep_params *params) {
    char prelude[sizeof(order_defines) + 160];
    snprintf(prelude, sizeof prelude,
             "%s#define ELEMENT %s\n#define ELEMENT_BYTES %zu\n#define ROWS_ARE_CONTIGUOUS %d\n"
             "#define ROWS_ARE_ALIGNED %d\n#define QUERIES %d\n",
             order_defines_of(call, 0).text, dtype_tag(table->dtype), ad_dtype_size(table->dtype),
             table->depth_stride == 1, rows_are_aligned(table), seats);

    /* One block a multiprocessor, with warps that share the tiles evenly: a last round with few
     * warps in it would have too few loads in flight. */
    const int blocks = call->limits->multiprocessors;
    const int64_t tiles = ceil_div(params->end_tile - params->first_tile, blocks);
    const int64_t rounds = ceil_div(tiles, SWEEP_THREADS(seats) / 32);
    const launch_shape shape = {blocks, 32 * (int)ceil_div(tiles, rounds),
                                shared_bytes_for(table, seats)};
    return kernel_launch(call->stream, &(kernel_spec){"sweep.cu", "sweep", prelude}, shape, params,
                         sizeof *params, call->err);
}

ad_status cuda_sweep(stream *s, const sweep_plan *plan, ad_error *err) {
    const sweep_table *table = &plan->table;
    const order_call call = order_call_of(s, table->score_dtype, err);
    sweep_params params = {.table = table->data,
                           .pitch = MAX(table->row_stride, table->depth_stride),
                           .rows = (u32)table->rows,
                           .depth = (u32)table->depth,
                           .first_tile = (u32)(plan->first_row / SWEEP_TILE),
                           .end_tile = (u32)ceil_div(plan->end_row, SWEEP_TILE)};
    for (int done = 0; done < plan->query_count;) {
        const int seats = seats_for(table, plan->query_count - done, call.limits);
        for (params.count = 0; (int)params.count < seats && done < plan->query_count; done++)
            params.seats[params.count++] = seat_of(table, &plan->queries[done]);
        TRY(score(&call, table, seats, &params));
    }

    params.count = 0;
    for (const sweep_query *q = plan->queries; q < plan->queries + plan->query_count; q++)
        if (q->ends && q->keep) params.seats[params.count++] = seat_of(table, q);
    if (params.count == 0) return AD_OK;
    const launch_shape shape = {params.count, SWEEP_SELECT_THREADS};
    return order_launch(&call, "sweep_select", 0, shape, &params, sizeof params);
}
