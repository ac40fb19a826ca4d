/* Planning and launching device/transpose.cu. */
#include <stdlib.h>

#include "cuda/map.h"

_Static_assert(TRANSPOSE_MAX_RANK == AD_MAX_RANK, "device code cannot read arrayd.h");

#define MIN_ELEMENTS 1024 /* smaller copies sit in a cache, in whatever order they are read */
#define LINE_BYTES 128    /* a run this long is coalesced already */
#define SECTOR_BYTES 32   /* the unit in which memory is read and written */

/* The source or the target, with its axes from the most closely spaced outwards. */
typedef struct side {
    const map_operand *operand;
    int order[AD_MAX_RANK];
} side;

typedef struct tiling {
    const map_plan *copy;
    side source, target;
    int64_t width, lanes; /* bytes an element, and elements a pack */
    int64_t extent[AD_MAX_RANK];
} tiling;

static int64_t min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static int64_t divide_up(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

static side side_of(const map_plan *copy, const map_operand *operand) {
    side s = {operand};
    for (int axis = 0; axis < copy->rank; axis++) {
        int at = axis;
        for (; at > 0 && llabs(operand->stride[s.order[at - 1]]) >= llabs(operand->stride[axis]);
             at--)
            s.order[at] = s.order[at - 1];
        s.order[at] = axis;
    }
    return s;
}

static bool is_worth_tiling(const tiling *t) {
    const map_plan *copy = t->copy;
    int64_t elements = 1;
    for (int axis = 0; axis < copy->rank; axis++) {
        if (copy->in[0].stride[axis] == 0 || copy->dim[axis] > INT32_MAX) return false;
        elements *= copy->dim[axis];
    }
    int64_t common_bytes = t->width;
    int common = 0;
    for (; common < copy->rank && t->source.order[common] == t->target.order[common]; common++)
        common_bytes *= copy->dim[t->source.order[common]];
    return elements >= MIN_ELEMENTS && common < copy->rank && common_bytes < LINE_BYTES;
}

/* ---- The tile ------------------------------------------------------------------------------ */

static int64_t tile_elements(const tiling *t) {
    int64_t elements = 1;
    for (int axis = 0; axis < t->copy->rank; axis++)
        elements *= t->extent[axis];
    return elements;
}

/* How many elements in a row the side visits, and the axis that ends the run, or -1. */
static int64_t run_length(const tiling *t, const side *s, int *open_axis) {
    int64_t run = 1;
    *open_axis = -1;
    for (int i = 0; i < t->copy->rank && *open_axis < 0; i++) {
        run *= t->extent[s->order[i]];
        if (t->extent[s->order[i]] < t->copy->dim[s->order[i]]) *open_axis = s->order[i];
    }
    return run;
}

static bool grow(tiling *t, int axis, int64_t capacity) {
    if (axis < 0) return false;
    const int64_t now = t->extent[axis], room = capacity / (tile_elements(t) / now);
    int64_t next = min(min(2 * now, room), t->copy->dim[axis]);
    if (next < t->copy->dim[axis]) next -= next % min(now, SECTOR_BYTES);
    if (next > now) t->extent[axis] = next;
    return next > now;
}

/* Lengthens the shorter of the two sides' runs for as long as a block can hold the tile. */
static void choose_extents(tiling *t) {
    const int64_t capacity = TRANSPOSE_THREADS * TRANSPOSE_ITEMS(t->lanes * t->width) * t->lanes;
    for (int axis = 0; axis < t->copy->rank; axis++)
        t->extent[axis] = 1;
    for (bool grew = true; grew;) {
        int in, out;
        const bool source_first = run_length(t, &t->source, &in) < run_length(t, &t->target, &out);
        grew = grow(t, source_first ? in : out, capacity) ||
               grow(t, source_first ? out : in, capacity);
    }

    /* As many tiles, but smaller if they can be, so that the last repeats little. */
    const int64_t sector = SECTOR_BYTES / t->width;
    for (int axis = 0; axis < t->copy->rank; axis++) {
        const int64_t dim = t->copy->dim[axis],
                      even = divide_up(dim, divide_up(dim, t->extent[axis]));
        t->extent[axis] = min(t->extent[axis], divide_up(even, sector) * sector);
    }
}

/* ---- Walks --------------------------------------------------------------------------------- */

static bool starts_on_packs(const tiling *t, const side *s) {
    for (int axis = 0; axis < t->copy->rank; axis++) {
        const int64_t stride = s->operand->stride[axis], dim = t->copy->dim[axis];
        if (t->extent[axis] < dim &&
            (t->extent[axis] * stride % t->lanes != 0 || dim * stride % t->lanes != 0))
            return false;
    }
    return (uintptr_t)s->operand->data % (t->lanes * t->width) == 0;
}

/* False if the side cannot be cut into aligned packs, or a tile spans too much of it. */
static bool make_walk(const tiling *t, const side *s, const int64_t *shared_stride,
                      tile_walk *walk) {
    struct run {
        int64_t length, global, shared;
    } runs[AD_MAX_RANK];
    int rank = 0;
    for (int i = 0; i < t->copy->rank; i++) {
        const int axis = s->order[i];
        const struct run next = {t->extent[axis], s->operand->stride[axis], shared_stride[axis]};
        struct run *last = rank > 0 ? &runs[rank - 1] : NULL;
        if (last && next.global == last->global * last->length &&
            next.shared == last->shared * last->length)
            last->length *= next.length;
        else if (next.length > 1)
            runs[rank++] = next;
    }
    if (rank == 0 || !starts_on_packs(t, s)) return false;
    if (t->lanes > 1 && (runs[0].global != 1 || runs[0].length % t->lanes != 0)) return false;

    *walk = (tile_walk){.rank = (u32)rank, .shared_step = (u32)runs[0].shared};
    runs[0] = (struct run){runs[0].length / t->lanes, runs[0].global * t->lanes,
                           runs[0].shared * t->lanes};
    int64_t span = 0;
    for (int i = 0; i < rank; i++) {
        const int64_t stride = runs[i].global / t->lanes;
        span += runs[i].length * llabs(stride);
        if (runs[i].global % t->lanes != 0 || span > INT32_MAX) return false;
        walk->axis[i] = (tile_axis){divisor_of(runs[i].length), (i32)stride, (u32)runs[i].shared};
    }
    return true;
}

/* Threads that cross the tile stand a group apart. An odd number of banks' worth spreads them. */
static void pad_shared(const tiling *t, const tile_walk *crossing, transpose_plan *plan) {
    const bool first_runs_along = crossing->shared_step == 1 && crossing->rank > 1;
    const int64_t group = crossing->axis[first_runs_along].shared_stride;
    const int64_t bank = t->width < 4 ? 4 / t->width : 1, elements = tile_elements(t);
    plan->params.group = divisor_of(group);
    plan->params.padding = group % (2 * bank) == 0 ? (u32)bank : 0;
    plan->shared_bytes = (size_t)((elements + elements / group * plan->params.padding) * t->width);
}

static bool make_grid(const tiling *t, transpose_params *params) {
    int64_t tiles = 1;
    for (int i = 0; i < t->copy->rank; i++) {
        const int axis = t->target.order[i];
        const int64_t dim = t->copy->dim[axis], extent = t->extent[axis];
        if (extent == dim) continue;
        tiles *= divide_up(dim, extent);
        params->grid[params->grid_rank++] = (grid_axis){
            .tiles = divisor_of(divide_up(dim, extent)),
            .extent = (u32)extent,
            .last_start = (u32)(dim - extent),
            .source_stride = t->source.operand->stride[axis] * t->width,
            .target_stride = t->target.operand->stride[axis] * t->width,
        };
    }
    params->tiles = (u32)tiles;
    return tiles <= INT32_MAX;
}

/* Shared memory holds the tile in the order of side `kept`, whose packs may then span narrow axes.
 */
static bool make_plan(const tiling *t, const side *kept, transpose_plan *plan) {
    int64_t shared_stride[AD_MAX_RANK], elements = 1;
    for (int i = 0; i < t->copy->rank; i++) {
        shared_stride[kept->order[i]] = elements;
        elements *= t->extent[kept->order[i]];
    }
    *plan = (transpose_plan){
        .element_bytes = (int)t->width,
        .pack_bytes = (int)(t->lanes * t->width),
        .params = {.source = t->source.operand->data,
                   .target = t->target.operand->data,
                   .packs_in_tile = (u32)(elements / t->lanes)},
    };
    transpose_params *params = &plan->params;
    if (!make_walk(t, &t->source, shared_stride, &params->read) ||
        !make_walk(t, &t->target, shared_stride, &params->write))
        return false;
    pad_shared(t, kept == &t->source ? &params->write : &params->read, plan);
    return make_grid(t, params);
}

bool transpose_plan_copy(const map_plan *copy, transpose_plan *out) {
    tiling t = {copy, side_of(copy, &copy->in[0]), side_of(copy, &copy->out),
                (int64_t)ad_dtype_size(copy->out.dtype)};
    if (!is_worth_tiling(&t)) return false;

    const int64_t pack_bytes[] = {16, 4, t.width};
    for (size_t i = 0; i < COUNT_OF(pack_bytes); i++) {
        t.lanes = pack_bytes[i] / t.width;
        if (t.lanes == 0) continue;
        choose_extents(&t);
        if (make_plan(&t, &t.source, out) || make_plan(&t, &t.target, out)) return true;
    }
    return false;
}

ad_status transpose_launch(stream *s, const transpose_plan *plan, ad_error *err) {
    const int width = plan->element_bytes;
    char prelude[96];
    snprintf(prelude, sizeof prelude,
             "#define ELEMENT %s\n#define ELEMENT_BYTES %d\n#define PACK_BYTES %d\n",
             width == 16 ? "uint4" : dtype_tag(dtype_unsigned(width)), width, plan->pack_bytes);
    const int64_t resident =
        TRANSPOSE_RESIDENT(plan->pack_bytes) * device_limits_of(s)->multiprocessors;
    const launch_shape shape = {min(plan->params.tiles, resident), TRANSPOSE_THREADS,
                                plan->shared_bytes};
    return kernel_launch(s, &(kernel_spec){"transpose.cu", "transpose", prelude}, shape,
                         &plan->params, sizeof plan->params, err);
}
