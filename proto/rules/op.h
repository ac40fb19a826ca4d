/* The op table. Every op is one row with one pure check, which sees descriptions and no data, so
 * the daemon runs it to decide and the client library runs it to predict. */
#pragma once

#include "rules/desc.h"
#include "rules/formula.h"

/* Raise this with any change to what a check accepts or to the strides that it gives. A client
 * with other rules than its daemon's predicts nothing. */
#define RULES_VERSION 1

#define OP_MAX_INPUTS (MAX_SORT_OPERANDS + MAX_CAPTURES)
#define OP_MAX_OUTPUTS MAX_SORT_OPERANDS

/* Equal to OpCode in arrayd.proto, which documents each. */
typedef enum op_code {
    OP_ALLOC = 1,
    OP_FULL,
    OP_ARANGE,
    OP_SLICE,
    OP_INDEX,
    OP_PERMUTE,
    OP_FLIP,
    OP_BROADCAST,
    OP_REINTERPRET,
    OP_RESHAPE,
    OP_CAST,
    OP_TO,
    OP_TRANSFER,
    OP_ASSIGN,
    OP_FILL,
    OP_MATMUL,
    OP_CONV,
    OP_SORT,
    OP_ARGSORT,
    OP_TOPK,
    OP_MEDIAN,
    OP_QUANTILE,
    OP_SEARCHSORTED,
    OP_APPLY,
    OP_MAP,
    OP_SNAPSHOT,
    OP_RANDOM_UNIFORM,
    OP_RANDOM_NORMAL,
    OP_RANDOM_INTEGERS,
    OP_CONCAT,
    OP_STACK,
    OP_PAD,
    OP_ROLL,
    OP_REPEAT,
    OP_REPEAT_EACH,
    OP_TILE,
    OP_TRIL,
    OP_TRIU,
    OP_EYE,
    OP_LINSPACE,
    OP_RESIZE,
    OP_CONV_TRANSPOSE,
    OP_GATHER,
    OP_TAKE_ALONG_AXIS,
    OP_SCATTER,
    OP_SCATTER_ADD,
    OP_GATHER_MASKED,
    OP_SCATTER_MASKED,
    OP_NONZERO,
    OP_UNIQUE,
    OP_BINCOUNT,
    OP_HISTOGRAM,
    OP_SUM,
    OP_PROD,
    OP_MIN,
    OP_MAX,
    OP_ARGMIN,
    OP_ARGMAX,
    OP_MEAN,
    OP_VAR,
    OP_STD,
    OP_ANY,
    OP_ALL,
    OP_COUNT_NONZERO,
    OP_CUMULATIVE_SUM,
    OP_CUMULATIVE_PROD,
    OP_SOFTMAX,
    OP_LOG_SOFTMAX,
    OP_LAYER_NORM,
    OP_L2_NORMALIZE,
    OP_MAX_POOL,
    OP_AVG_POOL,
    OP_END
} op_code;

/* Ops of a family share their parameters, here and on the wire. */
typedef enum op_family {
    FAMILY_NONE,
    FAMILY_FORM,
    FAMILY_RANGE,
    FAMILY_SHAPING,
    FAMILY_RANDOM,
    FAMILY_AXIS,
    FAMILY_PRODUCT,
    FAMILY_INDEXING,
    FAMILY_ORDERING,
    FAMILY_ELEMENTWISE,
    FAMILY_REDUCTION,
    FAMILY_POOLING
} op_family;

/* What the result looks like. Each op reads only the parts that it lets its caller choose. */
typedef struct form_params {
    ad_dtype dtype;
    ad_placement placement;
    ad_order order;
    ad_copy_policy copy;
    ad_scalar value;
    ad_shape shape; /* for permute, the axes */
} form_params;

typedef struct range_params {
    ad_dtype dtype;
    ad_placement placement;
    ad_scalar start, stop, step;
    int64_t count; /* linspace takes these two in place of step */
    bool endpoint;
} range_params;

typedef struct shaping_params {
    ad_dtype dtype; /* for a join, 0 promotes */
    ad_placement placement;
    int axis;
    int skipped;    /* operands between inputs 0 and 1, for errors to count; never on the wire */
    int64_t amount; /* a shift, a count or a diagonal */
    ad_pad_mode pad_mode;
    ad_resize_mode resize_mode;
    ad_scalar value;
    ad_shape lengths, high; /* pad's low side is in `lengths` */
} shaping_params;

typedef struct random_params {
    ad_dtype dtype;
    ad_placement placement;
    ad_shape shape;
    ad_scalar low, high; /* for integers */
    ad_random state;
} random_params;

typedef struct axis_params {
    int axis;
    int64_t start, stop, step; /* index uses start alone */
} axis_params;

typedef struct indexing_params {
    int axis;
    int64_t bins; /* for bincount, the least */
    double low, high;
    bool with_indices, with_inverse, with_counts;
} indexing_params;

typedef struct ordering_params {
    int axis;
    ad_direction direction;
    int num_keys; /* sort without a comparator */
    int captures; /* how many of the last inputs belong to the comparator */
    formula less;
    int64_t k;
    double q;
    ad_nan_policy nans;
    ad_side side;
} ordering_params;

typedef struct elementwise_params {
    ad_function function;          /* for apply */
    ad_scalar literals[MAX_ARITY]; /* its arguments, with a dtype of 0 where the next input goes */
    formula map;
    int captures; /* how many of a map's last inputs its formula reads as captures */
} elementwise_params;

typedef struct reduction_params {
    ad_axes axes;
    ad_reduce_options options;
    double epsilon;
    uint32_t mask; /* an AXIS_BIT() for each of the axes; set by the check */
} reduction_params;

typedef union op_params {
    form_params form;
    range_params range;
    shaping_params shaping;
    random_params random;
    axis_params axis;
    ad_conv_options product; /* matmul uses precision alone */
    indexing_params indexing;
    ordering_params ordering;
    elementwise_params elementwise;
    reduction_params reduction;
    ad_pool_options pooling;
} op_params;

/* An op with no handles or addresses in it. Nothing in `code`, `input_count` or `params` is trusted
 * until op_check() has passed it and filled in the rest; it is then a node, ready to lower. Checks
 * also put parameters in normal form: axes count from 0, and defaults are filled in. */
typedef struct op_node {
    op_code code;
    int input_count;
    const array_desc *in[OP_MAX_INPUTS];
    op_params params;

    ad_placement placement; /* where it runs */
    bool is_view;           /* out[0] describes the storage of in[0], and there is nothing to run */
    int instructions, constants; /* at most, for an apply or a map */
    bool costly;                 /* such an op calls the maths library */
    int output_count;
    array_desc out[OP_MAX_OUTPUTS]; /* dense, at offset 0, but for views and snapshots */
} op_node;

typedef struct op_def {
    const char *name;
    ad_status (*check)(op_node *node, ad_error *err);
    op_family family;
    int min_inputs, max_inputs;
    const char *input_names[3];
    bool writes_first;    /* it changes in[0] and has no output */
    bool crosses;         /* its operands may differ in placement */
    bool depends_on_data; /* its verdict does, so a client waits for it */

    /* So do its outputs' shapes. The check gives their dtypes and ranks, with 0 for unknown
     * lengths, and lowering makes each with job_output(). It cannot be in a graph. */
    bool sized_by_data;

    bool elementwise; /* the client never sends its queue because of this op's size */
} op_def;

const op_def *op_lookup(op_code code); /* NULL if there is no such op */

/* The first step of op_check(), for callers that must know before they fill in node->in. */
ad_status op_check_arity(const op_def *def, int64_t input_count, ad_error *err);

ad_status operands_check_counts(int operands, int captures, ad_error *err); /* likewise */

/* On failure the error names the op. */
ad_status op_check(op_node *node, ad_error *err);

const char *op_name(const op_node *node); /* for apply, its function's */

/* The formula among an op's parameters, or NULL. It is all that they point to. */
formula *op_formula(op_code code, op_params *params);

/* The expression of a checked apply or map, over its inputs. */
ad_status elementwise_compile(const op_node *node, expression *out, ad_error *err);

/* Whether a checked node has nothing to compute: its results, or its target, are empty. */
bool op_is_idle(const op_node *node);

/* What errors call input `index`: "weight", "operand 2", "capture 0". */
short_text op_input_name(const op_node *node, int index);

/* The most elements in any operand or result of a checked node; 0 for a view. */
int64_t op_work(const op_node *node);

/* Whether a checked node reads or writes host memory, so that its caller must wait for it. */
bool op_touches_host(const op_node *node);

/* Refuses a read-only array, and a view that overlaps itself. */
ad_status check_writable(const array_desc *desc, ad_error *err);

/* Checks a read or a write of `count` elements from element `first`. */
ad_status range_check(const array_desc *desc, int64_t first, int64_t count, bool writing,
                      ad_error *err);
