/* Lowering: turning one checked node into back-end primitives. It runs on the connection's thread,
 * after the gates have admitted the node's operands. */
#pragma once

#include "backend.h"
#include "rules/op.h"

/* A description with an address. Its element 0 is at base + offset. Two kinds have a NULL base, and
 * can only be inputs of an expression, through lower_map() or computation_resolve():
 *   a counter     an int64 whose value is its own offset
 *   a fused one   whose elements an elementwise chain computes on the spot. It may be broadcast, by
 *                 those functions, but its description must not be changed. Only ops marked
 *                 `takes_fused` in lowerings.c get one. */
typedef struct tensor {
    array_desc desc;
    char *base;
    struct fused *fused;
    struct block *block; /* the one that it lies in, if it is an operand from a storage */
} tensor;

void *tensor_data(const tensor *t);
bool tensor_may_overlap(const tensor *a, const tensor *b); /* neither is empty or fused */

/* A counter of that shape, whose value is the index along `axis`. */
tensor counter_along(const array_desc *shape, int axis);

typedef struct lane lane;

/* One op being lowered. Its temporaries form a stack that is emptied when the op is over, so
 * lowering needs no clean-up code. */
typedef struct job {
    lane *lane;
    stream *stream;
    const backend *backend;
    ad_error *err;
    int64_t work; /* about how many elements each launch handles; see lane_pace() */
    int mark_before_launch;
    struct run *run;         /* for job_output() */
    const char *target;      /* the base of in[0], if the op writes it */
    struct player *recorder; /* whose graph is being recorded, or NULL */
} job;

job job_begin(lane *l, int64_t work, ad_error *err);

/* Queues a primitive: LAUNCH(j, sort_rows, &plan). Scratch that it asked for is freed behind it. */
#define LAUNCH(j, primitive, plan) \
    (job_before_launch(j),         \
     job_after_launch((j), (j)->backend->ops->primitive((j)->stream, (plan), (j)->err)))
void job_before_launch(job *j);
ad_status job_after_launch(job *j, ad_status status);

/* Passes on the status of each launch that writes `t` by picks or marks. An op that depends on
 * data, and fails before the first such write to its target, leaves that as it was. */
ad_status job_scattered(job *j, const tensor *t, ad_status launch);

/* A dense, row-major temporary with any contents. */
ad_status job_temporary(job *j, ad_dtype dtype, int rank, const int64_t *dim, tensor *out);

/* For an op that is sized_by_data: allocates output `index`, dense and row-major, once its shape is
 * known. Such an op's lowering must not use its `out` argument, and is called even on empty input.
 */
ad_status job_output(job *j, int index, int rank, const int64_t *dim, tensor *out);

/* Waits for a small dense tensor's elements. Only ops that depend on data may do this. */
ad_status job_download(job *j, const tensor *t, void *to);

/* Frees, in stream order, the temporaries made since a mark was taken. */
int job_mark(const job *j);
void job_rewind(job *j, int mark);

/* out = expr(in...), with the inputs broadcast to the shape of `out`, which may be empty. An input
 * overlaps `out` exactly or not at all. */
ad_status lower_map(job *j, const expression *expr, const tensor *out, int input_count,
                    const tensor *in);

/* Appends function(a, number), with the number in the dtype of `a`. */
int with_number(expression *e, ad_function function, int a, double number);

/* An expression over tensors that are not fused. */
typedef struct computation {
    expression expr;
    int count;
    tensor in[EXPR_MAX_INPUTS];
} computation;

/* Splices the chains behind any fused inputs into a copy of `expr`. */
void computation_resolve(const expression *expr, int input_count, const tensor *in,
                         computation *out);

/* Describes a tensor that is not fused to a primitive, broadcast to `shape`. */
void map_operand_set(map_operand *operand, const tensor *t, const array_desc *shape);

/* target = value, broadcast and cast. The two must not overlap. */
ad_status lower_copy(job *j, const tensor *target, const tensor *value);
ad_status lower_fill(job *j, const tensor *target, ad_scalar value);

/* *out is `shape` full of ones, which all lie in one temporary element. */
ad_status lower_ones(job *j, ad_dtype dtype, ad_shape shape, tensor *out);

/* Repeats each element of `in` along every axis, to fill `out`: dense, not empty, of the same dtype
 * and rank, and with lengths that are multiples of its own. */
ad_status lower_repeated(job *j, const tensor *out, const tensor *in);

/* The one step that serves a primitive which cannot take a layout or a dtype: *out is a dense,
 * row-major temporary holding `t` as `dtype`. `out` may be `t`. */
ad_status lower_pack(job *j, const tensor *t, ad_dtype dtype, tensor *out);

/* lower_pack(), unless `t` is dense and has that dtype already. */
ad_status lower_dense(job *j, const tensor *t, ad_dtype dtype, tensor *out);

/* lower_pack() in place, except that a broadcast along any of the first `axes` axes stays one. */
ad_status lower_pack_unique(job *j, tensor *t, ad_dtype dtype, int axes);

/* One function for each op that computes. `out` holds the node's outputs, allocated and unwritten,
 * and at least one is not empty; inputs may be. An op that writes in[0] gets it as out[0] too. */
typedef ad_status lower_fn(job *j, const op_node *node, const tensor *in, const tensor *out);

lower_fn lower_alloc, lower_constant, lower_arange, lower_cast, lower_reshape, lower_assign;
lower_fn lower_elementwise;
lower_fn lower_random;
lower_fn lower_concat, lower_stack, lower_roll, lower_pad, lower_repeat, lower_repeat_each,
    lower_tile, lower_triangle, lower_eye, lower_linspace, lower_resize;
lower_fn lower_matmul, lower_conv, lower_conv_transpose;
lower_fn lower_gather, lower_take_along_axis, lower_scatter, lower_gather_masked,
    lower_scatter_masked;
lower_fn lower_nonzero, lower_unique, lower_bincount, lower_histogram;
lower_fn lower_reduction, lower_cumulative, lower_normalization;
lower_fn lower_max_pool, lower_avg_pool;
lower_fn lower_sort, lower_argsort, lower_topk, lower_quantile, lower_searchsorted;
