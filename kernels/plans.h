/* What each primitive is asked to do. Plans arrive checked: no length is 0, every pointer is in the
 * back end's own memory and aligned to its element (and to nothing more), and outputs overlap no
 * input unless a plan says so. A plan and its expression last only for the call. */
#pragma once

#include "common/quantile.h"
#include "rules/expr.h"

typedef struct map_operand {
    /* The element at index 0 of every axis. An input with NULL here is a counter: its int64
     * element is `origin` plus its own offset under `stride`, and no memory is read. */
    void *data;
    int64_t origin;
    ad_dtype dtype;
    int64_t stride[AD_MAX_RANK]; /* in elements; an input's may be negative or 0 */
} map_operand;

/* out[i] = expr(in[0][i], in[1][i], ...) for every index i. map_plan_simplify() has run: the rank
 * is at least 1, no axis has length 1 unless it is the only one, axes that could merge have merged,
 * and out's strides are positive and decrease. An input may be exactly `out`, element for element.
 * A lone INSTRUCTION_INPUT is a copy, and changes no bits. */
typedef struct map_plan {
    const expression *expr;
    int rank;
    int64_t dim[AD_MAX_RANK];
    map_operand out;
    int input_count;
    map_operand in[EXPR_MAX_INPUTS];
} map_plan;

/* Extremes propagate NaN. A position is that of the first NaN, or else of the first extreme. */
typedef enum fold_op {
    FOLD_SUM,
    FOLD_PRODUCT,
    FOLD_MIN,
    FOLD_MAX,
    FOLD_ARGMIN,
    FOLD_ARGMAX
} fold_op;

/* Each index of the first `kept` axes names a line of terms, which runs over the other axes in
 * row-major order. Either group may have no axes, and no axis has length 1. The terms are the
 * values of terms.expr, which has a fold_term_dtype(). Any strides will do.
 *   reduce  stores finish(the fold of the line); out's strides along the line are 0
 *   scan    stores finish(the fold so far) for every term, of a sum or product along one axis
 * The order of folding follows from the lines' count and length, `neighbours` and the terms' dtype
 * alone. A reduce sums floats at least as accurately as pairwise summation with leaves of 16. */
typedef struct fold_plan {
    fold_op op;
    int kept;
    int64_t neighbours;       /* how many lines lie closer in memory than one line's terms do */
    const expression *finish; /* of one input, of fold_total_dtype() */
    map_plan terms;
} fold_plan;

/* Element (i, j) is at i * ld + j, or at j * ld + i if transposed. ld is at least the length of the
 * axis with stride 1. */
typedef struct gemm_operand {
    const void *data;
    bool transposed;
    int64_t ld;
    int64_t batch_stride; /* not negative; 0 repeats one matrix */
} gemm_operand;

/* c = a b for each of `batch` products: a is m by k, b is k by n, and each c is dense and
 * row-major. 16-bit floats accumulate in float32. Integers wrap. */
typedef struct gemm_plan {
    ad_dtype dtype; /* one of the back end's gemm_dtypes */
    ad_precision precision;
    int64_t batch, m, n, k;
    gemm_operand a, b;
    void *c;
    int64_t c_batch_stride; /* at least m * n */
} gemm_plan;

/* Cross-correlation of dense, row-major arrays. The spatial arrays always have three entries: with
 * fewer spatial axes the first are trivial (length, stride and dilation 1, padding 0). */
typedef struct conv_plan {
    ad_dtype dtype; /* one of the back end's conv_dtypes */
    ad_precision precision;
    int64_t batch, in_channels, out_channels, groups;
    int64_t in[3], kernel[3], out[3];
    int64_t stride[3], dilation[3], pad_low[3], pad_high[3];
    const void *input;  /* (batch, in_channels, in...) */
    const void *weight; /* (out_channels, in_channels / groups, kernel...) */
    const void *bias;   /* (out_channels), or NULL */
    void *output;       /* (batch, out_channels, out...) */
} conv_plan;

/* The rows that an ordering primitive works on. Each is contiguous. */
typedef struct row_set {
    const void *data;
    ad_dtype dtype;
    int64_t count;
    int64_t length; /* at most MAX_SORT_LENGTH */
    int64_t stride; /* from one row to the next, in elements; may be negative or 0 */
} row_set;

/* The first `keep` of a stable sort of each row by sort_key_T(), ascending or descending; ties keep
 * their input order either way. Keys are not complex. Outputs are dense, (count, keep); one of
 * them may be NULL. `values` are the keys' own bits. */
typedef struct sort_plan {
    row_set keys;
    bool descending;
    int64_t keep; /* keys.length for sort_rows; less than that for select_rows */
    void *values;
    void *order;          /* each element's position in its input row */
    ad_dtype order_dtype; /* AD_INT64 or AD_UINT32 */
    bool keys_are_spare;  /* sort_rows may overwrite them; only with no values and a uint32 order */

    /* NULL, or dense words that `order` gets in place of positions. Only with spare keys, and for a
     * back end that uses them. */
    const uint32_t *labels;
} sort_plan;

/* Sorts each row's positions with a comparator, in a network: which slots meet does not depend on
 * the data, so any comparator gives a permutation. Position i goes before a later position j unless
 * less(j, i), which makes the sort stable at one evaluation a comparison. `less` numbers its inputs
 * as comparator_compile() does. The operands have one count and one length. */
typedef struct network_plan {
    const expression *less;
    int operand_count, capture_count;
    row_set operands[MAX_SORT_OPERANDS];
    const void *captures[MAX_CAPTURES]; /* one element each */
    uint32_t *order;                    /* dense, (count, length) */
} network_plan;

/* A stable sort of each row of the operands, which have one count and one length, by an unsigned
 * `key`. That numbers its inputs as network_plan's `less` does, and reads no right element. */
typedef struct keyed_plan {
    const expression *key;
    bool descending;
    int operand_count;
    row_set operands[MAX_SORT_OPERANDS];
    const void *captures[MAX_CAPTURES];
    void *sorted[MAX_SORT_OPERANDS]; /* dense */
} keyed_plan;

/* The neighbours of a quantile, by selection. With n elements that are not NaN in a row, low is the
 * one of rank quantile_rank(q, n) in ascending order and high the next, or low again if there is no
 * next. If n is 0 both are NaN. A zero may come back with either sign. Outputs have one element a
 * row. Keys are not complex. */
typedef struct bracket_plan {
    row_set keys;
    double q;
    void *low, *high;
    int64_t *numbers; /* n */
} bracket_plan;

/* Linear interpolation along the middle axis of dense float32 or float64 arrays, none empty:
 *   out[o][t][i] = (1 - weights[t]) * source[o][picks[0][t]][i] +
 *                  weights[t] * source[o][picks[1][t]][i]
 * Every pick is below `from`, and not negative. */
typedef struct blend_plan {
    ad_dtype dtype;
    int64_t outer, from, to, inner;
    const void *source, *weights;
    const int64_t *picks;
    void *out;
} blend_plan;

/* Pairs direct[i], for every index i, with the element of `picked` that lies picks[i] * step beyond
 * picked[i]. The two have one dtype; picks are any integers but uint64, and pick_position()
 * reads them. The rank is at least 1.
 *
 * gather copies from `picked` to `direct`. A pick out of range counts as 0. */
typedef struct pick_plan {
    int rank;
    int64_t dim[AD_MAX_RANK];
    map_operand direct, picked, picks; /* none is a counter */
    int64_t length, step;
} pick_plan;

typedef enum scatter_mode {
    SCATTER_LAST,     /* of repeated picks, the last wins */
    SCATTER_DISTINCT, /* the same if none repeats; otherwise any may */
    SCATTER_ADD       /* in an order that the plan and the picks decide; not for 16-bit floats */
} scatter_mode;

#define MAX_SCATTER_PICKS                                                  \
    (INT64_C(1) << 26) /* bounds the scratch of a back end that sorts them \
                        */

/* Writes from `direct` to `picked`, skipping picks that are out of range. Axis 0 is the list of
 * picks, and `picked` has stride 0 along it. Along the other axes the picks do, and `picked` has
 * positive strides that decrease. Integer elements are unsigned. */
typedef struct scatter_plan {
    scatter_mode mode;
    pick_plan pairs;
} scatter_plan;

#define COMPACT_TILE 4096
#define COMPACT_ALIGNMENT 16

/* Keeps the elements whose flag is not 0, in two steps with a running sum of the tallies between.
 *   count_flags  sets each tile's tally, and reads nothing after it in this plan
 *   compact      writes them; if flags have changed since, a tile gives as many as it was counted
 *   expand       copies the other way, to as many of those elements as are still flagged */
typedef struct compact_plan {
    const uint8_t *flags; /* aligned to COMPACT_ALIGNMENT */
    int64_t length;
    int64_t *tallies; /* one for each COMPACT_TILE flags */
    void *whole;      /* dense; for compact, NULL stands for each element's position, as int64 */
    ad_dtype dtype;
    void *kept;
    int64_t kept_stride; /* for expand; compact writes densely */
} compact_plan;

/* out[i] is how many elements of `table` order before values[i], or with `right` before or with it,
 * by sort_key_T(). All are dense. An unsorted table gives some number in [0, table_length]. */
typedef struct search_plan {
    ad_dtype dtype; /* not complex */
    bool right;
    const void *table, *values;
    int64_t table_length, value_count;
    int64_t *out;
} search_plan;

#define SWEEP_MAX_QUERIES 16
#define SWEEP_MAX_KEEP 32
#define SWEEP_ROW_MULTIPLE 512

/* Element d of row r is at r * row_stride + d * depth_stride. One stride is 1, and the other is at
 * least the length that it steps over. */
typedef struct sweep_table {
    const void *data;
    ad_dtype dtype;       /* float32, float16 or bfloat16 */
    ad_dtype score_dtype; /* of queries and scores: the table's, or float32 */
    int64_t rows;         /* from SWEEP_ROW_MULTIPLE to INT32_MAX */
    int64_t depth;        /* from THIN_MIN_DEPTH to THIN_MAX_DEPTH */
    int64_t row_stride, depth_stride;
} sweep_table;

/* A row's score is its dot product with the query. Strides are in elements. */
typedef struct sweep_query {
    const void *data;
    int64_t stride; /* may be negative or 0 */
    void *scores;   /* one for each row of the table; may be NULL if some are kept */
    int64_t score_stride;

    int keep; /* 0, or how many of the best scores to select, as select_rows would */
    bool descending;
    void *values;
    int64_t *order;
    int64_t kept_stride;

    void *scratch;     /* sweep_scratch() bytes, aligned to 256, which last from leg to leg */
    bool begins, ends; /* this is its first leg, or its last, which writes `values` and `order` */
} sweep_query;

/* One leg of a pass over a table: scores some of its rows against every query, reading them once.
 * A query's legs cover all rows, in any order, and a leg that failed may be run again. A score is
 * summed in float32, in an order that follows from the table's dtype, depth and layout alone. */
typedef struct sweep_plan {
    sweep_table table;
    int64_t first_row, end_row; /* multiples of SWEEP_ROW_MULTIPLE, or the table's end */
    int query_count;
    sweep_query queries[SWEEP_MAX_QUERIES];
} sweep_plan;
