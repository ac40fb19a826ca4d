/* The public face of the ops that order arrays, and of the comparators that they take. */
#include <stdlib.h>

#include "client.h"

/* Counts stop one past their limits, so that the call which uses it can report that. */
struct ad_expr {
    int term_count, capture_count;
    term terms[MAX_TERMS];
    const ad_array *captures[MAX_CAPTURES];
};

ad_expr *ad_expr_new(void) {
    ad_expr *expr = calloc(1, sizeof *expr);
    ad_error err;
    if (!expr) report(fail_memory(&err), "expr", &err);
    return expr;
}

void ad_expr_free(ad_expr *expr) {
    free(expr);
}

static ad_term append(ad_expr *expr, term t) {
    if (!expr || expr->term_count > MAX_TERMS) return -1;
    if (expr->term_count < MAX_TERMS) expr->terms[expr->term_count] = t;
    return expr->term_count++;
}

ad_term ad_expr_left(ad_expr *expr, int operand) {
    return append(expr, (term){TERM_LEFT, .arg = {operand}});
}

ad_term ad_expr_right(ad_expr *expr, int operand) {
    return append(expr, (term){TERM_RIGHT, .arg = {operand}});
}

ad_term ad_expr_constant(ad_expr *expr, ad_scalar value) {
    return append(expr, (term){TERM_CONSTANT, .constant = value});
}

ad_term ad_expr_capture(ad_expr *expr, const ad_array *x) {
    if (!expr || expr->capture_count > MAX_CAPTURES) return -1;
    int slot = 0;
    while (slot < expr->capture_count && expr->captures[slot] != x)
        slot++;
    if (slot == expr->capture_count) expr->capture_count++;
    if (slot < MAX_CAPTURES) expr->captures[slot] = x;
    return append(expr, (term){TERM_CAPTURE, .arg = {slot}});
}

ad_term ad_expr_cast(ad_expr *expr, ad_term a, ad_dtype dtype) {
    return append(expr, (term){TERM_CAST, .dtype = dtype, .arg_count = 1, .arg = {a}});
}

ad_term ad_expr_unary(ad_expr *expr, ad_function function, ad_term a) {
    return append(expr, (term){TERM_CALL, function, .arg_count = 1, .arg = {a}});
}

ad_term ad_expr_binary(ad_expr *expr, ad_function function, ad_term a, ad_term b) {
    return append(expr, (term){TERM_CALL, function, .arg_count = 2, .arg = {a, b}});
}

ad_term ad_expr_where(ad_expr *expr, ad_term condition, ad_term a, ad_term b) {
    return append(expr, (term){TERM_CALL, AD_WHERE, .arg_count = 3, .arg = {condition, a, b}});
}

static ad_array *order_one(const ad_array *x, op_code code, ordering_params ordering) {
    return submit_one(NULL, code, &(op_params){.ordering = ordering}, 1, &x);
}

ad_array *ad_sort(const ad_array *x, int axis, ad_direction direction) {
    return order_one(x, OP_SORT, (ordering_params){axis, direction, .num_keys = 1});
}

ad_array *ad_argsort(const ad_array *x, int axis, ad_direction direction) {
    return order_one(x, OP_ARGSORT, (ordering_params){axis, direction});
}

ad_array *ad_median(const ad_array *x, int axis, ad_nan_policy nans) {
    return order_one(x, OP_MEDIAN, (ordering_params){axis, .nans = nans});
}

ad_array *ad_quantile(const ad_array *x, double q, int axis, ad_nan_policy nans) {
    return order_one(x, OP_QUANTILE, (ordering_params){axis, .q = q, .nans = nans});
}

ad_array *ad_searchsorted(const ad_array *sorted, const ad_array *values, ad_side side) {
    return submit_one(NULL, OP_SEARCHSORTED, &(op_params){.ordering = {.side = side}}, 2,
                      (const ad_array *[]){sorted, values});
}

ad_status ad_topk(const ad_array *x, int64_t k, int axis, ad_direction direction, ad_array **values,
                  ad_array **indices) {
    op_node node; /* large, so only the parts in use are set */
    node.code = OP_TOPK;
    node.params.ordering = (ordering_params){axis, direction, .k = k};
    ad_array *results[2];
    const ad_status status = submit(NULL, &node, 1, &x, 2, results);
    ad_array **const wanted[2] = {values, indices};
    for (int i = 0; i < 2; i++) {
        if (wanted[i])
            *wanted[i] = results[i];
        else
            ad_release(results[i]);
    }
    return status;
}

static ad_status sort_operands(int count, ad_array *const *operands, const ad_expr *less,
                               ordering_params ordering, ad_array **sorted) {
    ad_error err;
    TRY(report(sort_check_counts(count, ordering.captures, &err), "sort", &err));
    if (less && less->term_count == 0)
        return report(fail(&err, AD_INVALID_ARGUMENT, "the comparator has no terms."), "sort",
                      &err);

    const ad_array *inputs[OP_MAX_INPUTS];
    for (int i = 0; i < count + ordering.captures; i++)
        inputs[i] = i < count ? operands[i] : less->captures[i - count];
    op_node node;
    node.code = OP_SORT;
    node.params.ordering = ordering;
    return submit(NULL, &node, count + ordering.captures, inputs, count, sorted);
}

static ad_status with_no_results(ad_status status, int count, ad_array **sorted) {
    for (int i = 0; status != AD_OK && sorted && i < count; i++)
        sorted[i] = NULL;
    return status;
}

ad_status ad_sort_together(int count, ad_array *const *operands, int num_keys, int axis,
                           ad_direction direction, ad_array **sorted) {
    if (!operands || !sorted) return with_no_results(report_null("sort"), count, sorted);
    const ordering_params ordering = {axis, direction, num_keys};
    return with_no_results(sort_operands(count, operands, NULL, ordering, sorted), count, sorted);
}

ad_status ad_sort_by(int count, ad_array *const *operands, const ad_expr *less, int axis,
                     ad_direction direction, ad_array **sorted) {
    if (!operands || !less || !sorted) return with_no_results(report_null("sort"), count, sorted);
    const ordering_params ordering = {axis, direction, .captures = less->capture_count,
                                      .less = {less->term_count, less->terms}};
    return with_no_results(sort_operands(count, operands, less, ordering, sorted), count, sorted);
}
