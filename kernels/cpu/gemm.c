/* gemm: each c is cut into tiles, which are tasks. If they are too few, k is cut into parts as
 * well, whose results are added up at the end. A long part is done in rounds, to keep tasks short.
 *
 * The cuts depend on the problem alone, not on the load or the number of cores, because OpenBLAS
 * rounds differently for different shapes. */
#include <limits.h>

#include "cpu/cpu.h"
#include "cpu/loops.h"
#include "cpu/multiply.h"

/* Costs are in float32 multiply-adds, of which a core does some 50 a nanosecond. */
#define TOUCH_COST 32 /* of reading or writing an element */
#define CALL_COST 512
#define SMALL_TASK 0x1p23 /* barely worth waking a thread */
#define LARGE_TASK 0x1p30

/* Each tile packs its own operands, so smaller tiles waste more. */
#define LARGE_SIDE 1024
#define SMALL_SIDE 64
#define MAX_SHARES 64
#define MAX_PARTIAL_BYTES (4 << 20)

typedef struct gemm_job {
    const gemm_plan *plan;
    int64_t size; /* of an element */
    matrix a, b;
    multiplier *multiply;
    int64_t tile_m, tile_n;
    int64_t parts, part_k, round_k;
    int64_t units_per_task; /* a unit is one part of one tile */
    char *partials;         /* dense results of the parts after the first */
    char *packings;         /* for each worker, if the multiplier is wide */
    int64_t done_k;         /* of each part, by earlier rounds */
} gemm_job;

static matrix matrix_of(const gemm_operand *x) {
    return x->transposed ? (matrix){x->data, 1, x->ld} : (matrix){x->data, x->ld, 1};
}

static double cost(const gemm_job *job, int64_t m, int64_t n, int64_t k) {
    const dtype_kind kind = dtype_kind_of(job->plan->dtype);
    const double slowness = kind == KIND_FLOAT ? 1 : kind == KIND_COMPLEX ? 2 : 8;
    const double work = slowness * (double)(m * n * k) + TOUCH_COST * (double)((m + n) * k + m * n);
    return CALL_COST + work * (double)job->size / 4;
}

static int64_t tile_count(const gemm_job *job) {
    const gemm_plan *plan = job->plan;
    return plan->batch * divide_up(plan->m, job->tile_m) * divide_up(plan->n, job->tile_n);
}

static int64_t unit_count(const gemm_job *job) {
    return tile_count(job) * job->parts;
}

/* Halves the longer side if that is more than `side`. */
static bool halve_tile(gemm_job *job, int64_t side) {
    int64_t *longer = job->tile_m >= job->tile_n ? &job->tile_m : &job->tile_n;
    if (*longer <= side) return false;
    *longer = round_up(divide_up(*longer, 2), 16);
    return true;
}

/* How many threads the problem should be able to use: twice as many for eight times the work. */
static int64_t share_count(double total) {
    int64_t shares = 1;
    while (shares < MAX_SHARES && total >= SMALL_TASK * (double)(shares * shares * shares))
        shares *= 2;
    return shares;
}

static void choose_tiles(gemm_job *job, int64_t shares) {
    const gemm_plan *plan = job->plan;
    job->tile_m = plan->m;
    job->tile_n = plan->n;
    /* A stride too long for BLAS does not matter along an axis of length 1. */
    if (job->a.row > INT_MAX || plan->n > INT_MAX) job->tile_m = 1;
    if (job->b.col > INT_MAX) job->tile_n = 1;

    /* Narrow tiles of a matrix that is read just once, across its rows, would break up the reads.
     */
    const bool streams = (plan->m == 1 && job->b.col == 1) || (plan->n == 1 && job->a.row == 1);
    const int64_t large = streams ? 8 * LARGE_SIDE : LARGE_SIDE;
    while (cost(job, job->tile_m, job->tile_n, plan->k) > 2 * SMALL_TASK && halve_tile(job, large))
        continue;
    const bool deep = plan->k >= 16 * max64(plan->m, plan->n);
    while (!streams && !deep && tile_count(job) < shares && halve_tile(job, SMALL_SIDE))
        continue;
}

static void choose_cuts(gemm_job *job) {
    const gemm_plan *plan = job->plan;
    const int64_t shares = share_count((double)plan->batch * cost(job, plan->m, plan->n, plan->k));
    choose_tiles(job, shares);

    const int64_t room = 1 + MAX_PARTIAL_BYTES / (plan->batch * plan->m * plan->n * job->size);
    job->part_k = divide_up(plan->k, min64(divide_up(shares, tile_count(job)), room));
    job->parts = divide_up(plan->k, job->part_k);

    const double part_cost = cost(job, job->tile_m, job->tile_n, job->part_k);
    job->round_k = divide_up(job->part_k, 1 + (int64_t)(part_cost / LARGE_TASK));
    if (job->a.col > INT_MAX || job->b.row > INT_MAX) job->round_k = 1;
    job->units_per_task = max64(1, (int64_t)(SMALL_TASK / part_cost));
    job->multiply = multiplier_for(plan->dtype, job->tile_m, job->tile_n, job->round_k);
}

/* Returns whether it has chosen a wide multiplier. */
static bool choose_wide(gemm_job *job) {
    multiplier *wide =
        wide_multiplier_for(job->plan->dtype, job->tile_m, job->tile_n, job->round_k);
    if (!wide || job->a.col != 1) return false;
    job->multiply = wide;
    return true;
}

static char *result_of(const gemm_job *job, int64_t part, int64_t batch) {
    const gemm_plan *plan = job->plan;
    if (part == 0) return (char *)plan->c + batch * plan->c_batch_stride * job->size;
    return job->partials + ((part - 1) * plan->batch + batch) * plan->m * plan->n * job->size;
}

static matrix corner(const gemm_job *job, matrix x, int64_t start, int64_t i, int64_t j) {
    x.data = (const char *)x.data + (start + i * x.row + j * x.col) * job->size;
    return x;
}

/* Units count through the batch first, so a task's tiny matrices share all but their addresses. */
static void gemm_task(void *context, int64_t index, int worker) {
    const gemm_job *job = context;
    const gemm_plan *plan = job->plan;
    const int64_t across = divide_up(plan->n, job->tile_n);
    const int64_t end = min64((index + 1) * job->units_per_task, unit_count(job));
    for (int64_t unit = index * job->units_per_task; unit < end;) {
        const int64_t first = unit % plan->batch, last = min64(plan->batch, first + end - unit);
        const int64_t part = unit / plan->batch % job->parts,
                      tile = unit / plan->batch / job->parts;
        const int64_t i = tile / across * job->tile_m, j = tile % across * job->tile_n;
        const int64_t l = part * job->part_k + job->done_k;
        product p = {.m = min64(job->tile_m, plan->m - i),
                     .n = min64(job->tile_n, plan->n - j),
                     .k = min64(job->round_k, min64(job->part_k - job->done_k, plan->k - l)),
                     .c_row = plan->n,
                     .accumulate = job->done_k > 0};
        if (job->packings) p.packing = job->packings + (size_t)worker * PACKING_BYTES;
        for (int64_t batch = first; batch < last && p.k > 0; batch++) {
            p.a = corner(job, job->a, batch * plan->a.batch_stride, i, l);
            p.b = corner(job, job->b, batch * plan->b.batch_stride, l, j);
            p.c = result_of(job, part, batch) + (i * plan->n + j) * job->size;
            job->multiply(&p);
        }
        unit += last - first;
    }
}

static void add_parts_task(void *context, int64_t batch, int worker) {
    (void)worker;
    const gemm_job *job = context;
    block_loop *add = function_loop(AD_ADD, job->plan->dtype);
    char *c = result_of(job, 0, batch);
    for (int64_t part = 1; part < job->parts; part++)
        add(c, c, result_of(job, part, batch), NULL, job->plan->m * job->plan->n);
}

ad_status cpu_gemm(stream *s, const gemm_plan *plan, ad_error *err) {
    gemm_job job = {.plan = plan,
                    .size = (int64_t)ad_dtype_size(plan->dtype),
                    .a = matrix_of(&plan->a),
                    .b = matrix_of(&plan->b)};
    choose_cuts(&job);

    const int64_t tasks = divide_up(unit_count(&job), job.units_per_task);
    const size_t packings = choose_wide(&job) ? (size_t)cpu_width(s, tasks) * PACKING_BYTES : 0;
    const size_t bytes =
        packings + (size_t)((job.parts - 1) * plan->batch * plan->m * plan->n * job.size);
    void *memory = NULL;
    if (bytes) TRY(cpu_alloc(s, bytes, &memory, err));
    if (packings) job.packings = memory;
    if (job.parts > 1) job.partials = (char *)memory + packings;

    ad_status status = AD_OK;
    for (; status == AD_OK && job.done_k < job.part_k; job.done_k += job.round_k)
        status = cpu_run(s, tasks, gemm_task, &job, err);
    if (status == AD_OK && job.partials)
        status = cpu_run(s, plan->batch, add_parts_task, &job, err);
    cpu_release(s, memory, bytes);
    return status;
}
