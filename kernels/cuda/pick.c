#include "cuda/pick.h"

#include <sys/param.h>

#include "common/pick_plan.h"
#include "cuda/device/pick_params.h"
#include "cuda/order.h"
#include "cuda/runtime.h"

#define MAX_ITEMS (INT64_C(1) << 30) /* of one launch, so that indices fit 32 bits */
#define TALLY_BLOCKS INT64_C(4)      /* for each multiprocessor */

static ad_dtype dtype_of_width(size_t bytes) {
    return bytes == 16 ? AD_COMPLEX128 : dtype_unsigned(bytes);
}

static bool pairs_up(const pick_plan *plan, const map_operand *operand) {
    const int inner = plan->rank - 1;
    for (int axis = 0; axis < inner; axis++)
        if (operand->stride[axis] % 2 != 0) return false;
    return operand->stride[inner] == 1 &&
           (uintptr_t)operand->data % (2 * ad_dtype_size(operand->dtype)) == 0;
}

/* Joins neighbours that share a pick into elements of up to 16 bytes, which are only bits. */
static void widen_elements(pick_plan *plan) {
    const int inner = plan->rank - 1;
    for (size_t bytes = ad_dtype_size(plan->direct.dtype);; bytes *= 2) {
        plan->direct.dtype = plan->picked.dtype = dtype_of_width(bytes);
        if (bytes == 16 || plan->picks.stride[inner] != 0 || plan->dim[inner] % 2 != 0 ||
            plan->step % 2 != 0 || !pairs_up(plan, &plan->direct) || !pairs_up(plan, &plan->picked))
            return;
        plan->dim[inner] /= 2;
        plan->step /= 2;
        for (int axis = 0; axis < inner; axis++) {
            plan->direct.stride[axis] /= 2;
            plan->picked.stride[axis] /= 2;
        }
    }
}

static pick_params pick_params_of(const pick_plan *plan) {
    pick_params params = {.direct = plan->direct.data,
                          .picked = plan->picked.data,
                          .picks = plan->picks.data,
                          .length = plan->length,
                          .step = plan->step,
                          .items = (u32)pick_plan_size(plan),
                          .rank = (u32)plan->rank};
    for (int axis = 0; axis < plan->rank; axis++)
        params.axis[plan->rank - 1 - axis] =
            (pick_axis){divisor_of(plan->dim[axis]), plan->direct.stride[axis],
                        plan->picked.stride[axis], plan->picks.stride[axis]};
    return params;
}

typedef struct defines {
    char text[112];
} defines;

static defines defines_of(ad_dtype element, ad_dtype pick, bool adds) {
    defines d;
    snprintf(d.text, sizeof d.text, "#define ELEMENT %s\n#define PICK %s\n%s%s\n",
             dtype_tag(element), dtype_tag(pick), adds ? "#define ADD add_" : "",
             adds ? dtype_tag(element) : "");
    return d;
}

/* For a kernel whose threads take PICK_ITEMS elements each. */
static ad_status launch_each(stream *s, const char *file, const char *entry, const pick_plan *plan,
                             ad_error *err) {
    if (pick_plan_size(plan) > MAX_ITEMS) {
        pick_plan low, high;
        pick_plan_halve(plan, 0, &low, &high);
        TRY(launch_each(s, file, entry, &low, err));
        return launch_each(s, file, entry, &high, err);
    }
    const defines d = defines_of(plan->direct.dtype, plan->picks.dtype, false);
    const pick_params params = pick_params_of(plan);
    const launch_shape shape = {howmany(params.items, PICK_THREADS * PICK_ITEMS), PICK_THREADS, 0};
    return kernel_launch(s, &(kernel_spec){file, entry, d.text}, shape, &params, sizeof params,
                         err);
}

ad_status cuda_gather(stream *s, const pick_plan *plan, ad_error *err) {
    pick_plan wide = *plan;
    widen_elements(&wide);
    return launch_each(s, "gather.cu", "gather", &wide, err);
}

/* ---- Scatter ------------------------------------------------------------------------------- */

static ad_status scratch_list(stream *s, int64_t count, ad_dtype dtype, map_operand *out,
                              ad_error *err) {
    *out = (map_operand){.dtype = dtype, .stride = {1}};
    return s->owner.scratch(s->owner.context, (size_t)count * ad_dtype_size(dtype), &out->data,
                            err);
}

/* Replaces the plan's picks with their positions in ascending order. */
static ad_status sort_picks(stream *s, pick_plan *plan, map_operand *order, ad_error *err) {
    const int64_t count = plan->dim[0];
    const ad_dtype dtype = plan->length <= UINT32_MAX ? AD_UINT32 : AD_UINT64;
    pick_plan keys = {1, {count}, .picks = plan->picks, .length = plan->length};
    TRY(scratch_list(s, count, dtype, &keys.direct, err));
    TRY(scratch_list(s, count, dtype, &plan->picks, err));
    TRY(scratch_list(s, count, AD_UINT32, order, err));
    TRY(launch_each(s, "scatter.cu", "scatter_keys", &keys, err));
    const sort_plan sort = {.keys = {keys.direct.data, dtype, 1, count, count},
                            .keep = count,
                            .values = plan->picks.data,
                            .order = order->data,
                            .order_dtype = AD_UINT32};
    return cuda_sort_rows(s, &sort, err);
}

static size_t list_bytes(int64_t count, ad_dtype dtype) {
    return roundup((size_t)count * ad_dtype_size(dtype), 256);
}

/* What make_carried() takes at every level together. */
static size_t carried_bytes(const pick_plan *sorted) {
    const int64_t slice = pick_plan_size(sorted) / sorted->dim[0];
    size_t bytes = 0;
    for (int64_t chunks = howmany(sorted->dim[0], RUN_CHUNK); chunks > 1;
         chunks = howmany(chunks, RUN_CHUNK))
        bytes += list_bytes(chunks, sorted->picks.dtype) +
                 list_bytes(chunks * slice, sorted->direct.dtype);
    return bytes;
}

static map_operand take_list(char **room, int64_t count, ad_dtype dtype) {
    const map_operand list = {*room, .dtype = dtype, .stride = {1}};
    *room += list_bytes(count, dtype);
    return list;
}

/* Gives `carried` a key for each of the plan's chunks, and a dense slice of sums for each. */
static void make_carried(char **room, const pick_plan *chunks, pick_plan *carried) {
    *carried = *chunks;
    carried->picks = take_list(room, chunks->dim[0], chunks->picks.dtype);
    carried->direct = take_list(room, pick_plan_size(chunks), chunks->direct.dtype);
    for (int64_t axis = chunks->rank - 1, inner = 1; axis >= 0; inner *= chunks->dim[axis--])
        carried->direct.stride[axis] = inner;
}

static ad_status scatter_runs(stream *s, const pick_plan *sorted, const uint32_t *order, bool adds,
                              char *room, ad_error *err) {
    pick_plan chunks = *sorted, carried = {0};
    chunks.dim[0] = howmany(sorted->dim[0], RUN_CHUNK);
    if (pick_plan_size(&chunks) > MAX_ITEMS) {
        pick_plan low, high;
        pick_plan_halve(sorted, 1, &low, &high);
        TRY(scatter_runs(s, &low, order, adds, room, err));
        return scatter_runs(s, &high, order, adds, room, err);
    }
    chunks.direct.stride[0] = 0;
    chunks.picks.stride[0] = RUN_CHUNK;
    const bool carries = adds && chunks.dim[0] > 1;
    if (carries) make_carried(&room, &chunks, &carried);

    const run_params params = {.chunks = pick_params_of(&chunks),
                               .order = order,
                               .value_step = sorted->direct.stride[0],
                               .count = (u32)sorted->dim[0],
                               .slice = (u32)(pick_plan_size(&chunks) / chunks.dim[0]),
                               .carried_keys = carried.picks.data,
                               .carried_values = carried.direct.data};
    const defines d = defines_of(sorted->direct.dtype, sorted->picks.dtype, adds);
    const launch_shape shape = {howmany(params.chunks.items, PICK_THREADS), PICK_THREADS, 0};
    TRY(kernel_launch(s, &(kernel_spec){"scatter.cu", "scatter_runs", d.text}, shape, &params,
                      sizeof params, err));
    return carries ? scatter_runs(s, &carried, NULL, adds, room, err) : AD_OK;
}

/* The grid stays resident, so that each table is cleared and flushed once. */
static ad_status scatter_tally(stream *s, const pick_plan *plan, ad_error *err) {
    const defines d = defines_of(plan->direct.dtype, plan->picks.dtype, true);
    const pick_params params = pick_params_of(plan);
    const int64_t tiles = howmany(params.items, TALLY_THREADS * PICK_ITEMS);
    const launch_shape shape = {MIN(tiles, TALLY_BLOCKS * device_limits_of(s)->multiprocessors),
                                TALLY_THREADS, 0};
    return kernel_launch(s, &(kernel_spec){"scatter.cu", "scatter_tally", d.text}, shape, &params,
                         sizeof params, err);
}

ad_status cuda_scatter(stream *s, const scatter_plan *plan, ad_error *err) {
    pick_plan pairs = plan->pairs;
    const ad_dtype dtype = pairs.direct.dtype;
    const bool adds = plan->mode == SCATTER_ADD;
    if (adds && pairs.rank == 1 && pairs.length < UINT32_MAX &&
        (dtype == AD_UINT32 || dtype == AD_UINT64))
        return scatter_tally(s, &pairs, err);

    if (!adds) widen_elements(&pairs);
    if (!adds && (plan->mode == SCATTER_DISTINCT || pairs.dim[0] == 1))
        return launch_each(s, "scatter.cu", "scatter_distinct", &pairs, err);
    map_operand order;
    TRY(sort_picks(s, &pairs, &order, err));
    workspace room = {0};
    if (adds) TRY(workspace_reserve(s, &room, carried_bytes(&pairs), err));
    return scatter_runs(s, &pairs, order.data, adds, room.memory, err);
}

/* ---- Compaction ---------------------------------------------------------------------------- */

_Static_assert(COMPACT_TILE == COMPACT_THREADS * COMPACT_ITEMS, "a block takes a tile");

static ad_status launch_tiles(stream *s, const char *entry, const char *prelude,
                              const compact_plan *plan, ad_error *err) {
    const compact_params params = {plan->flags, plan->length, (i64 *)plan->tallies,
                                   plan->whole, plan->kept,   plan->kept_stride};
    const launch_shape shape = {howmany(plan->length, COMPACT_TILE), COMPACT_THREADS, 0};
    return kernel_launch(s, &(kernel_spec){"compact.cu", entry, prelude}, shape, &params,
                         sizeof params, err);
}

ad_status cuda_count_flags(stream *s, const compact_plan *plan, ad_error *err) {
    return launch_tiles(s, "count_flags", "", plan, err);
}

ad_status cuda_compact(stream *s, const compact_plan *plan, ad_error *err) {
    const defines d = defines_of(dtype_of_width(ad_dtype_size(plan->dtype)), AD_INT64, false);
    return launch_tiles(
        s, "compact", plan->whole ? d.text : "#define POSITIONS\n#define ELEMENT i64\n", plan, err);
}

ad_status cuda_expand(stream *s, const compact_plan *plan, ad_error *err) {
    const defines d = defines_of(dtype_of_width(ad_dtype_size(plan->dtype)), AD_INT64, false);
    return launch_tiles(s, "expand", d.text, plan, err);
}
