/* Specialising and launching device/fold.cu. A long line is cut into chunks, whose totals a further
 * launch treats as a line of their own, so no block waits for another. All that decides the order
 * of folding comes from the lines' count and length and from plan->neighbours. */
#include "cuda/fold.h"

#include <assert.h>
#include <stddef.h>
#include <string.h>

#include "common/constant.h"
#include "common/fold_plan.h"
#include "cuda/codegen.h"
#include "cuda/device/fold_params.h"
#include "cuda/runtime.h"

#define WARP_BITS 5
#define BLOCK_BITS 8
#define LEAF_TERMS 16     /* the most that a lane of reduce adds one after another */
#define BUSY_WARPS 8192   /* enough to fill any GPU */
#define MIN_CHUNK_STEPS 4 /* of a scan's warp */

_Static_assert(FOLD_THREADS == 1 << BLOCK_BITS, "a team of reduce is a block");

/* All that the kernel's text depends on. `code` holds the terms' instructions, then finish's. */
typedef struct fold_recipe {
    uint16_t term_count, finish_count;
    uint8_t op, input_count, wide, unused;
    uint8_t dtype[EXPR_MAX_INPUTS];
    bool is_counter[EXPR_MAX_INPUTS];
    instruction code[2 * EXPR_MAX_INSTRUCTIONS];
} fold_recipe;

typedef struct fold_launch {
    fold_header header;
    fold_access access[1 + EXPR_MAX_INPUTS];
    constant_slot room[2 * EXPR_MAX_CONSTANTS]; /* the constants follow the accesses in use */
} fold_launch;

typedef struct fold_job {
    stream *stream;
    const fold_plan *plan;
    bool scan;
    ad_error *err;
    fold_recipe recipe;
    fold_launch params;
} fold_job;

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static int64_t greatest(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static int64_t divide_up(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

static int bits_to_count(int64_t n) {
    return n > 1 ? 64 - __builtin_clzll((uint64_t)n - 1) : 0;
}

/* ---- The kernel's text --------------------------------------------------------------------- */

/* The expression is inlined once a term, and every input of a batch is in registers at once. Gives
 * 0 if even one pack is too much. */
static int packs_at_once(const fold_recipe *recipe) {
    size_t bytes = ad_dtype_size(recipe->code[recipe->term_count - 1].dtype) / 2;
    int cost = 0, packs = 4;
    for (int i = 0; i < recipe->input_count; i++)
        bytes += (size_t)greatest(4, (int64_t)ad_dtype_size(recipe->dtype[i]));
    for (int i = 0; i < recipe->term_count; i++)
        cost += instruction_header(&recipe->code[i]) ? 16 : 1;
    while (packs > 0 && (packs * bytes > 64 || packs * cost > 64))
        packs /= 2;
    return packs;
}

static void write_prelude(FILE *out, const void *context) {
    static const char *const joins[] = {
        [FOLD_SUM] = "JOIN sum",           [FOLD_PRODUCT] = "JOIN product",
        [FOLD_MIN] = "JOIN min",           [FOLD_MAX] = "JOIN max",
        [FOLD_ARGMIN] = "BEATS min_beats", [FOLD_ARGMAX] = "BEATS max_beats"};
    const fold_recipe *recipe = context;
    const instruction *finish = recipe->code + recipe->term_count;
    const ad_dtype term = finish[-1].dtype, total = fold_total_dtype(recipe->op, term);
    const int term_slots = codegen_constant_count(recipe->code, recipe->term_count);
    const int packs = packs_at_once(recipe);

    ad_dtype dtypes[EXPR_MAX_INPUTS];
    fputs("#define INPUTS(X)", out);
    for (int i = 0; i < recipe->input_count; i++) {
        dtypes[i] = recipe->dtype[i];
        fprintf(out, " X(%d, %s, %s)", i, dtype_tag(dtypes[i]),
                recipe->is_counter[i] ? "COUNTER" : "MEMORY");
    }
    fprintf(out, "\n#define INPUT_COUNT %d\n#define TERM %s\n#define OUT %s\n#define %s_%s\n",
            recipe->input_count, dtype_tag(term), dtype_tag(finish[recipe->finish_count - 1].dtype),
            joins[recipe->op], dtype_tag(term));
    fprintf(out, "#define TERM_SLOTS %d\n#define CONSTANT_SLOTS %d\n", term_slots,
            (int)greatest(1, term_slots + codegen_constant_count(finish, recipe->finish_count)));
    fprintf(out, "#define BATCH %d\n#define LIGHT %d\n#define WIDE %d\n", packs ? packs : 1,
            packs > 0, recipe->wide);
    codegen_function(out, "evaluate", recipe->code, recipe->term_count, dtypes,
                     recipe->input_count);
    codegen_function(out, "finish", finish, recipe->finish_count, &total, 1);
}

static void make_recipe(const fold_plan *plan, bool wide, fold_recipe *recipe) {
    const expression *terms = plan->terms.expr, *finish = plan->finish;
    memset(recipe, 0, offsetof(fold_recipe, code));
    recipe->term_count = (uint16_t)terms->count;
    recipe->finish_count = (uint16_t)finish->count;
    recipe->op = (uint8_t)plan->op;
    recipe->input_count = (uint8_t)plan->terms.input_count;
    recipe->wide = wide;
    for (int i = 0; i < plan->terms.input_count; i++) {
        recipe->dtype[i] = plan->terms.in[i].dtype;
        recipe->is_counter[i] = !plan->terms.in[i].data;
    }
    memcpy(recipe->code, terms->code, terms->count * sizeof(instruction));
    memcpy(recipe->code + terms->count, finish->code, finish->count * sizeof(instruction));
}

/* ---- Parameters ---------------------------------------------------------------------------- */

/* The plan's axis for one of the kernel's, or -1 for one that stands for an empty group. */
static int plan_axis(const fold_plan *plan, const fold_header *h, u32 axis) {
    if (axis < h->kept) return plan->kept - 1 - (int)axis;
    return plan->terms.rank > plan->kept ? plan->terms.rank - 1 - (int)(axis - h->kept) : -1;
}

static void describe_axes(const fold_plan *plan, bool wide, fold_header *h) {
    h->kept = (u32)greatest(1, plan->kept);
    h->rank = h->kept + (u32)greatest(1, plan->terms.rank - plan->kept);
    h->item_count = 1;
    for (u32 axis = 0; axis < h->rank; axis++) {
        const int from = plan_axis(plan, h, axis);
        int64_t length = from < 0 ? 1 : plan->terms.dim[from];
        if (axis == 0) h->row_lines = (u64)length;
        if (axis == 0 && h->across) length = divide_up(length, FOLD_LANES);
        if (axis < h->kept) h->item_count *= (u64)length;
        h->length[axis] = (u64)length;
        if (!wide) h->narrow_length[axis] = divisor_of(length);
    }
    h->split_packs = !h->across && h->rank > h->kept + 1 && h->length[h->kept] % FOLD_LANES != 0;
}

static fold_access access_of(const fold_plan *plan, const fold_header *h,
                             const map_operand *operand) {
    const int64_t unit = operand->data ? (int64_t)ad_dtype_size(operand->dtype) : 1;
    assert(unit > 0);
    const u32 pack_axis = h->across ? 0 : h->kept;
    fold_access access = {operand->data ? (uintptr_t)operand->data : (u64)operand->origin};
    u64 low_bits = access.address;
    for (u32 axis = 0; axis < h->rank; axis++) {
        const int from = plan_axis(plan, h, axis);
        access.stride[axis] = from < 0 ? 0 : operand->stride[from] * unit;
        if (axis != pack_axis) low_bits |= (u64)access.stride[axis];
    }
    access.step = access.stride[pack_axis];
    access.whole_packs = operand->data && access.step == unit &&
                         (low_bits & (u64)(least(16, FOLD_LANES * unit) - 1)) == 0;
    if (h->across) access.stride[0] *= FOLD_LANES;
    return access;
}

static void describe(const fold_plan *plan, bool wide, fold_launch *params) {
    const map_plan *terms = &plan->terms;
    const int64_t length = fold_line_length(plan);
    fold_header *h = &params->header;
    *h = (fold_header){.line_count = (u64)fold_line_count(plan),
                       .across = plan->neighbours > 1 ||
                                 (length < 2 * (int64_t)FOLD_LANES && length != FOLD_LANES)};
    const ad_scalar identity = fold_identity(plan->op, expr_dtype(terms->expr));
    memcpy(&h->identity, constant_value(&identity, expr_dtype(terms->expr)).bytes,
           sizeof h->identity);
    describe_axes(plan, wide, h);

    params->access[0] = access_of(plan, h, &terms->out);
    for (int i = 0; i < terms->input_count; i++)
        params->access[1 + i] = access_of(plan, h, &terms->in[i]);
    char *const after_accesses = (char *)params + offsetof(fold_launch, access) +
                                 (1 + greatest(1, terms->input_count)) * sizeof(fold_access);
    constant_slot *constants = (constant_slot *)after_accesses;
    codegen_constants(terms->expr, constants);
    codegen_constants(plan->finish,
                      constants + codegen_constant_count(terms->expr->code, terms->expr->count));
}

/* ---- Passes -------------------------------------------------------------------------------- */

/* How one launch shares out lines of some length. */
typedef struct pass {
    int64_t length, chunk_length, chunk_count;
    int team_bits, depth_bits;
} pass;

static pass plan_pass(const fold_job *job, int64_t length) {
    const fold_header *h = &job->params.header;
    const int64_t pack_places = h->across ? 1 : FOLD_LANES, packs = divide_up(length, pack_places);
    pass p = {length, .team_bits = job->scan ? WARP_BITS : BLOCK_BITS};

    /* A warp should read neighbouring memory, and beyond that each thread should have much to do.
     */
    const int64_t width_bits =
        h->across ? least(WARP_BITS, bits_to_count(divide_up(job->plan->neighbours, FOLD_LANES)))
                  : 0;
    const int64_t wanted = h->across   ? divide_up(packs, LEAF_TERMS)
                           : job->scan ? packs
                                       : greatest(least(packs, 4), divide_up(packs, LEAF_TERMS));
    p.depth_bits = (int)least(p.team_bits - width_bits, bits_to_count(wanted));

    const int64_t step = pack_places << p.depth_bits, steps = divide_up(length, step);
    int64_t chunk_steps = LEAF_TERMS;
    if (job->scan) { /* chunks cost a second read, so they are only for when lines are few */
        const int64_t team_lines = FOLD_LANES / pack_places << (p.team_bits - p.depth_bits);
        const int64_t teams = divide_up((int64_t)h->line_count, team_lines);
        chunk_steps = teams >= BUSY_WARPS / 4 || steps <= 4 * (int64_t)MIN_CHUNK_STEPS
                          ? steps
                          : greatest(MIN_CHUNK_STEPS, divide_up(steps * teams, BUSY_WARPS));
    }
    p.chunk_length = chunk_steps * step;
    p.chunk_count = divide_up(steps, chunk_steps);
    return p;
}

static ad_status launch(fold_job *job, const pass *p, void *partials, void *totals, void *carries) {
    fold_header *h = &job->params.header;
    const int64_t bands = divide_up((int64_t)h->item_count, 1 << (p->team_bits - p->depth_bits));
    const int64_t teams = bands * p->chunk_count;
    if (teams > MAX_GRID_BLOCKS)
        return fail(job->err, AD_LIMIT_EXCEEDED, "the array has too many lines for one launch.");
    h->partials = (uintptr_t)partials;
    h->totals = (uintptr_t)totals;
    h->carries = (uintptr_t)carries;
    h->line_length = (u64)p->length;
    h->chunk_length = (u64)p->chunk_length;
    h->depth_bits = (u32)p->depth_bits;
    h->band_count = divisor_of(bands);
    h->team_count = (u32)teams;

    const fold_recipe *recipe = &job->recipe;
    const kernel_spec spec = {
        .file = "fold.cu",
        .entry = job->scan ? "scan" : "reduce",
        .recipe = recipe,
        .recipe_bytes = offsetof(fold_recipe, code) +
                        (size_t)(recipe->term_count + recipe->finish_count) * sizeof(instruction),
        .write_prelude = write_prelude,
    };
    const launch_shape shape = {divide_up(teams, FOLD_THREADS >> p->team_bits), FOLD_THREADS};
    return kernel_launch(job->stream, &spec, shape, &job->params, sizeof job->params, job->err);
}

/* Folds lines of `length` partial totals, or of the plan's own terms if `partials` is NULL. */
static ad_status fold_lines(fold_job *job, int64_t length, void *partials) {
    const pass p = plan_pass(job, length);
    if (p.chunk_count == 1) return launch(job, &p, partials, NULL, NULL);

    const int64_t value_bytes = (int64_t)ad_dtype_size(expr_dtype(job->plan->terms.expr));
    const int64_t bytes =
        fold_gives_position(job->plan->op) ? 2 * greatest(value_bytes, 8) : value_bytes;
    const stream_owner *owner = &job->stream->owner;
    void *totals;
    TRY(owner->scratch(owner->context,
                       (size_t)(p.chunk_count * bytes) * job->params.header.line_count, &totals,
                       job->err));
    TRY(launch(job, &p, partials, totals, NULL));
    TRY(fold_lines(job, p.chunk_count, totals));
    return job->scan ? launch(job, &p, partials, NULL, totals) : AD_OK;
}

ad_status fold_run(stream *s, const fold_plan *plan, bool scan, int64_t narrow_limit,
                   ad_error *err) {
    const bool wide = greatest(fold_line_count(plan), fold_line_length(plan)) > narrow_limit;
    fold_job job; /* large, so only the parts in use are set */
    job.stream = s;
    job.plan = plan;
    job.scan = scan;
    job.err = err;
    make_recipe(plan, wide, &job.recipe);
    describe(plan, wide, &job.params);
    return fold_lines(&job, fold_line_length(plan), NULL);
}

ad_status cuda_reduce(stream *s, const fold_plan *plan, ad_error *err) {
    return fold_run(s, plan, false, FOLD_NARROW_LIMIT, err);
}

ad_status cuda_scan(stream *s, const fold_plan *plan, ad_error *err) {
    return fold_run(s, plan, true, FOLD_NARROW_LIMIT, err);
}
