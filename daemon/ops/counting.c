/* nonzero, unique, bincount and histogram. */
#include <inttypes.h>

#include "ops/fold.h"
#include "ops/pick.h"
#include "ops/rows.h"
#include "rules/checks.h"

static int real_constant(expression *e, double value) {
    return expr_constant(e, ad_float(value), AD_FLOAT64);
}

/* ---- nonzero ------------------------------------------------------------------------------- */

static tensor row_of(const tensor *matrix, int row) {
    tensor t = *matrix;
    desc_narrow(&t.desc, 0, row, 1, 1);
    desc_drop_axis(&t.desc, 0);
    return t;
}

static int floor_quotient(expression *e, int a, int64_t b) {
    return expr_unary(e, AD_FLOOR, expr_binary(e, AD_DIVIDE, a, real_constant(e, (double)b)));
}

/* index = position / inner % length. That is exact in float64, where division vectorises. */
static ad_status unravel(job *j, const tensor *positions, int64_t inner, int64_t length,
                         const tensor *index) {
    expression e;
    expr_init(&e);
    const int outer = floor_quotient(&e, expr_input(&e, 0, AD_INT64), inner);
    const int whole = expr_binary(&e, AD_MULTIPLY, floor_quotient(&e, outer, length),
                                  real_constant(&e, (double)length));
    expr_finish(&e, expr_cast(&e, expr_binary(&e, AD_SUBTRACT, outer, whole), AD_INT64));
    return lower_map(j, &e, index, 1, positions);
}

ad_status lower_nonzero(job *j, const op_node *node, const tensor *in, const tensor *out) {
    (void)node, (void)out;
    const int rank = in->desc.rank;
    marks m;
    tensor result;
    TRY(marks_count(j, in, &m));
    TRY(job_output(j, 0, 2, AD_SHAPE(rank, m.count).dim, &result));
    if (m.count == 0) return AD_OK;

    const tensor positions = row_of(&result, 0); /* overwritten last */
    TRY(marks_collect(j, &m, NULL, &positions));
    int64_t inner = 1;
    for (int axis = rank - 1; rank > 1 && axis >= 0; inner *= in->desc.dim[axis--]) {
        const tensor index = row_of(&result, axis);
        TRY(unravel(j, &positions, inner, in->desc.dim[axis], &index));
    }
    return AD_OK;
}

/* ---- unique -------------------------------------------------------------------------------- */

/* A sorted list, cut into runs of equal values. */
typedef struct runs {
    tensor sorted, order;
    marks starts;
} runs;

static ad_status sort_list(job *j, const tensor *list, bool with_order, runs *r) {
    op_node sort; /* large, so only the parts in use are set */
    sort.code = with_order ? OP_TOPK : OP_SORT;
    sort.input_count = 1;
    sort.in[0] = &list->desc;
    sort.params.ordering = (ordering_params){.num_keys = 1, .k = row_length(list)};
    TRY(op_check(&sort, j->err));
    TRY(job_temporary(j, list->desc.dtype, 1, list->desc.dim, &r->sorted));
    if (with_order) TRY(job_temporary(j, AD_INT64, 1, list->desc.dim, &r->order));
    return lower_sort(j, &sort, list, (tensor[]){r->sorted, r->order});
}

/* out[i] = function(list[i + 1], list[i]) */
static ad_status map_neighbours(job *j, ad_function function, const tensor *list,
                                const tensor *out) {
    const int64_t count = row_length(out);
    if (count == 0) return AD_OK;
    expression e;
    expr_init(&e);
    const int later = expr_input(&e, 0, list->desc.dtype);
    expr_finish(&e, expr_binary(&e, function, later, expr_input(&e, 1, list->desc.dtype)));
    return lower_map(j, &e, out, 2,
                     (tensor[]){rows_narrow(list, 1, count, 1), rows_narrow(list, 0, count, 1)});
}

static ad_status find_runs(job *j, const tensor *x, bool with_order, runs *r) {
    tensor list, starts;
    TRY(lower_flat(j, x, &list));
    TRY(sort_list(j, &list, with_order, r));
    TRY(job_temporary(j, AD_BOOL, 1, list.desc.dim, &starts));
    const tensor first = rows_narrow(&starts, 0, 1, 1);
    const tensor rest = rows_narrow(&starts, 1, row_length(&list) - 1, 1);
    TRY(lower_fill(j, &first, ad_bool(true)));
    TRY(map_neighbours(j, AD_NOT_EQUAL, &r->sorted, &rest));
    return marks_count(j, &starts, &r->starts);
}

static ad_status write_inverse(job *j, const runs *r, const tensor *inverse) {
    expression less_one;
    expr_init(&less_one);
    const int begun = expr_input(&less_one, 0, AD_INT64);
    expr_finish(&less_one, expr_binary(&less_one, AD_SUBTRACT, begun,
                                       expr_constant(&less_one, ad_int(1), AD_INT64)));
    tensor numbers, list;
    TRY(job_temporary(j, AD_INT64, 1, r->order.desc.dim, &numbers));
    TRY(lower_scan(j, &(fold){FOLD_SUM, AXIS_BIT(0), NULL, 1, &r->starts.flags, &less_one},
                   &numbers));
    TRY(lower_flat(j, inverse, &list));
    return lower_put_list(j, &list, 0, &r->order, &numbers, SCATTER_DISTINCT);
}

static ad_status write_counts(job *j, const runs *r, const tensor *counts) {
    tensor bounds;
    TRY(job_temporary(j, AD_INT64, 1, &(int64_t){r->starts.count + 1}, &bounds));
    const tensor end = rows_narrow(&bounds, r->starts.count, 1, 1);
    TRY(marks_collect(j, &r->starts, NULL, &bounds));
    TRY(lower_fill(j, &end, ad_int(row_length(&r->sorted))));
    return map_neighbours(j, AD_SUBTRACT, &bounds, counts);
}

ad_status lower_unique(job *j, const op_node *node, const tensor *in, const tensor *out) {
    (void)out;
    const indexing_params *p = &node->params.indexing;
    const bool any = desc_size(&in->desc) > 0;
    runs r = {0};
    if (any) TRY(find_runs(j, in, p->with_indices || p->with_inverse, &r));

    tensor result;
    int next = 0;
    TRY(job_output(j, next++, 1, &r.starts.count, &result));
    TRY(marks_collect(j, &r.starts, &r.sorted, &result));
    if (p->with_indices) {
        TRY(job_output(j, next++, 1, &r.starts.count, &result));
        TRY(marks_collect(j, &r.starts, &r.order, &result));
    }
    if (p->with_inverse) {
        TRY(job_output(j, next++, in->desc.rank, in->desc.dim, &result));
        if (any) TRY(write_inverse(j, &r, &result));
    }
    if (p->with_counts) {
        TRY(job_output(j, next, 1, &r.starts.count, &result));
        if (any) TRY(write_counts(j, &r, &result));
    }
    return AD_OK;
}

/* ---- bincount and histogram ---------------------------------------------------------------- */

/* Sets each bin to the sum of its weights, or with none to its count. */
static ad_status tally(job *j, const tensor *bins, const tensor *picks, const tensor *weights) {
    tensor terms;
    TRY(lower_fill(j, bins, ad_int(0)));
    if (weights) {
        terms = *weights;
        if (terms.desc.dtype != AD_FLOAT64) TRY(lower_pack_unique(j, &terms, AD_FLOAT64, 1));
    } else {
        TRY(lower_ones(j, AD_INT64, desc_shape(&picks->desc), &terms));
    }
    return lower_put_list(j, bins, 0, picks, &terms, SCATTER_ADD);
}

static ad_status bins_needed(job *j, const op_node *node, const tensor *x, int64_t *bins) {
    tensor largest;
    uint64_t found;
    TRY(job_temporary(j, AD_UINT64, 0, x->desc.dim, &largest));
    TRY(lower_largest_pick(j, x, 0, &largest));
    TRY(job_download(j, &largest, &found));
    if (dtype_kind_of(x->desc.dtype) == KIND_SIGNED && found > INT64_MAX)
        return fail_input(node, 0, j->err, AD_INVALID_ARGUMENT,
                          "'x' holds %" PRId64 ", and negative numbers have no bin.",
                          (int64_t)found);
    if (found >= (uint64_t)MAX_ELEMENTS)
        return fail_input(node, 0, j->err, AD_LIMIT_EXCEEDED,
                          "'x' holds %" PRIu64 ", which is past the limit of %" PRId64 " bins.",
                          found, MAX_ELEMENTS);
    if ((int64_t)found >= *bins) *bins = (int64_t)found + 1;
    return AD_OK;
}

ad_status lower_bincount(job *j, const op_node *node, const tensor *in, const tensor *out) {
    (void)out;
    int64_t length = node->params.indexing.bins;
    tensor bins, x = *in;
    const bool any = desc_size(&in->desc) > 0;
    if (any && x.desc.dtype == AD_BOOL) TRY(lower_pack_unique(j, &x, AD_UINT8, 1));
    if (any) TRY(bins_needed(j, node, &x, &length));
    TRY(job_output(j, 0, 1, &length, &bins));
    if (!any) return lower_fill(j, &bins, ad_int(0));
    return tally(j, &bins, &x, node->input_count == 2 ? &in[1] : NULL);
}

/* NumPy's edges are those of linspace, rounded to a floating x's dtype. A value lies in the bin on
 * one side or the other of the edge nearest to it. One in no bin gets a pick out of range. */
static void bin_of(expression *e, const indexing_params *p, ad_dtype dtype, ad_dtype pick_dtype) {
    const ad_dtype edge_dtype = dtype_kind_of(dtype) == KIND_FLOAT ? dtype : AD_FLOAT64;
    expr_init(e);
    const int x = expr_cast(e, expr_input(e, 0, dtype), edge_dtype);
    const int low = real_constant(e, p->low), high = real_constant(e, p->high);
    const int width = real_constant(e, (p->high - p->low) / (double)p->bins);
    const int along = expr_binary(e, AD_DIVIDE, expr_binary(e, AD_SUBTRACT, x, low), width);
    const int nearest = expr_unary(e, AD_ROUND, along);
    const int edge = expr_binary(e, AD_ADD, expr_binary(e, AD_MULTIPLY, nearest, width), low);
    const int below = expr_binary(e, AD_LESS, x, expr_cast(e, edge, edge_dtype));

    int bin = expr_binary(e, AD_SUBTRACT, expr_cast(e, nearest, pick_dtype), below);
    bin = expr_binary(e, AD_MAXIMUM, bin, expr_constant(e, ad_int(0), pick_dtype));
    bin = expr_binary(e, AD_MINIMUM, bin, expr_constant(e, ad_int(p->bins - 1), pick_dtype));
    const int inside = expr_binary(
        e, AD_LOGICAL_AND, expr_binary(e, AD_GREATER_EQUAL, x, expr_cast(e, low, edge_dtype)),
        expr_binary(e, AD_LESS_EQUAL, x, expr_cast(e, high, edge_dtype)));
    expr_finish(e, expr_where(e, inside, bin, expr_constant(e, ad_int(p->bins), pick_dtype)));
}

ad_status lower_histogram(job *j, const op_node *node, const tensor *in, const tensor *out) {
    const indexing_params *p = &node->params.indexing;
    if (desc_size(&in->desc) == 0) return lower_fill(j, out, ad_int(0));
    expression e;
    tensor picks;
    bin_of(&e, p, in->desc.dtype, p->bins <= INT32_MAX ? AD_INT32 : AD_INT64);
    TRY(job_temporary(j, expr_dtype(&e), in->desc.rank, in->desc.dim, &picks));
    TRY(lower_map(j, &e, &picks, 1, in));
    TRY(lower_flat(j, &picks, &picks));
    return tally(j, out, &picks, NULL);
}
