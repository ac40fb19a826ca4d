#include "ops/fold.h"

#include <assert.h>
#include <stdlib.h>

/* A plan with what it points to. Large, so only the parts in use are set. */
typedef struct prepared_fold {
    computation term;
    expression finish;
    fold_plan plan;
} prepared_fold;

static bool is_folded(const fold *f, int axis) {
    return f->axes & AXIS_BIT(axis);
}

static void build_term(const fold *f, ad_dtype out_dtype, computation *out) {
    expression plain;
    if (!f->term) {
        expr_init(&plain);
        const int x = expr_input(&plain, 0, f->in[0].desc.dtype);
        expr_finish(&plain, fold_is_arithmetic(f->op) ? expr_cast(&plain, x, out_dtype) : x);
    }
    computation_resolve(f->term ? f->term : &plain, f->input_count, f->in, out);
    expression *e = &out->expr;
    expr_finish(e, expr_cast(e, e->count - 1, fold_term_dtype(f->op, expr_dtype(e))));
}

/* Completes `e`, whose last instruction so far is the total. */
static void build_finish(const fold *f, ad_dtype out_dtype, expression *e) {
    const int total = e->count - 1, value = f->finish ? expr_splice(e, f->finish, &total) : total;
    expr_finish(e, expr_cast(e, value, out_dtype));
}

/* How far apart an axis's elements lie. A broadcast is best left to the outer loops. */
static int64_t spacing(const array_desc *x, int axis) {
    return x->stride[axis] ? llabs(x->stride[axis]) : INT64_MAX;
}

/* Lists the folded or the kept axes that are longer than 1. Returns how many there are. */
static int list_axes(const fold *f, bool folded, int *axes) {
    const array_desc *x = &f->in[0].desc;
    const bool may_reorder = !folded || !fold_gives_position(f->op);
    int count = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        if (is_folded(f, axis) != folded || x->dim[axis] == 1) continue;
        int at = count++;
        for (; may_reorder && at > 0 && spacing(x, axes[at - 1]) < spacing(x, axis); at--)
            axes[at] = axes[at - 1];
        axes[at] = axis;
    }
    return count;
}

static int64_t count_neighbours(const fold *f) {
    const array_desc *x = &f->in[0].desc;
    int64_t closest = INT64_MAX, neighbours = 1;
    for (int axis = 0; axis < x->rank && !f->windows; axis++)
        if (is_folded(f, axis) && x->dim[axis] > 1 && spacing(x, axis) < closest)
            closest = spacing(x, axis);
    for (int axis = 0; axis < x->rank; axis++)
        if (!is_folded(f, axis) && spacing(x, axis) < closest) neighbours *= x->dim[axis];
    return neighbours;
}

/* Operand -1 is the output. */
static map_operand *operand_at(map_plan *terms, int index) {
    return index < 0 ? &terms->out : &terms->in[index];
}

/* Puts the operands' axes in the order given, and merges those that can be, within each group. */
static void arrange(fold_plan *plan, const array_desc *x, const int *axes, int kept, int count) {
    map_plan *terms = &plan->terms;
    bool merges[AD_MAX_RANK]; /* with the one before */
    terms->rank = plan->kept = 0;
    for (int at = 0; at < count; at++) {
        merges[at] = at != 0 && at != kept;
        for (int i = -1; i < terms->input_count && merges[at]; i++) {
            const int64_t *stride = operand_at(terms, i)->stride;
            merges[at] = stride[axes[at - 1]] == stride[axes[at]] * x->dim[axes[at]];
        }
        if (!merges[at]) terms->dim[terms->rank++] = 1;
        terms->dim[terms->rank - 1] *= x->dim[axes[at]];
        if (at < kept) plan->kept = terms->rank;
    }
    for (int i = -1; i < terms->input_count; i++) {
        const map_operand before = *operand_at(terms, i);
        for (int at = 0, axis = -1; at < count; at++) {
            axis += !merges[at];
            operand_at(terms, i)->stride[axis] = before.stride[axes[at]];
        }
    }
}

/* The order comes from the description of in[0], which is the same whether or not it is fused. */
static void prepare(const fold *f, const tensor *out, bool from_zero, prepared_fold *p) {
    const array_desc *x = &f->in[0].desc;
    build_term(f, out->desc.dtype, &p->term);
    expr_init(&p->finish);
    const ad_dtype dtype = fold_total_dtype(f->op, expr_dtype(&p->term.expr));
    const int total = expr_input(&p->finish, 0, dtype);
    if (from_zero && dtype_kind_of(dtype) >= KIND_FLOAT)
        expr_binary(&p->finish, AD_ADD, total, expr_constant(&p->finish, ad_int(0), dtype));
    build_finish(f, out->desc.dtype, &p->finish);

    fold_plan *plan = &p->plan;
    plan->op = f->op;
    plan->finish = &p->finish;
    plan->neighbours = count_neighbours(f);
    plan->terms.expr = &p->term.expr;
    plan->terms.input_count = p->term.count;
    map_operand_set(&plan->terms.out, out, x);
    for (int i = 0; i < p->term.count; i++)
        map_operand_set(&plan->terms.in[i], &p->term.in[i], x);

    int axes[AD_MAX_RANK];
    const int kept = list_axes(f, false, axes);
    arrange(plan, x, axes, kept, kept + list_axes(f, true, axes + kept));
}

static ad_status reduce_nothing(job *j, const fold *f, const tensor *out) {
    assert(fold_is_arithmetic(f->op));
    const ad_dtype dtype = f->term ? expr_dtype(f->term) : out->desc.dtype;
    expression e;
    expr_init(&e);
    expr_constant(&e, ad_int(f->op == FOLD_PRODUCT), fold_total_dtype(f->op, dtype));
    build_finish(f, out->desc.dtype, &e);
    return lower_map(j, &e, out, 0, NULL);
}

tensor with_folded_axes(const tensor *totals, uint32_t axes, int rank) {
    tensor full = *totals;
    for (int axis = 0; axis < rank && totals->desc.rank < rank; axis++)
        if (axes & AXIS_BIT(axis)) desc_insert_axis(&full.desc, axis);
    return full;
}

ad_status lower_reduce(job *j, const fold *f, const tensor *out) {
    const array_desc *x = &f->in[0].desc;
    if (desc_size(&out->desc) == 0) return AD_OK;
    if (desc_size(x) == 0) return reduce_nothing(j, f, out);

    const tensor totals = with_folded_axes(out, f->axes, x->rank);
    prepared_fold p;
    prepare(f, &totals, f->op == FOLD_SUM, &p); /* as in NumPy, a sum of -0.0 is +0.0 */
    return LAUNCH(j, reduce, &p.plan);
}

ad_status lower_scan(job *j, const fold *f, const tensor *out) {
    assert(fold_is_arithmetic(f->op));
    if (desc_size(&out->desc) == 0) return AD_OK;
    prepared_fold p;
    prepare(f, out, false, &p);
    return LAUNCH(j, scan, &p.plan);
}
