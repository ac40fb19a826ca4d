/* Building expressions. Nothing is checked here: the op that takes one does that. */
#include <stdlib.h>

#include "client.h"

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

ad_term ad_expr_input(ad_expr *expr, int operand) {
    return append(expr, (term){TERM_INPUT, .arg = {operand}});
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

ad_term ad_expr_clip(ad_expr *expr, ad_term x, ad_term low, ad_term high) {
    return append(expr, (term){TERM_CALL, AD_CLIP, .arg_count = 3, .arg = {x, low, high}});
}

ad_status expr_inputs(const ad_expr *expr, int count, ad_array *const *operands,
                      const ad_array **inputs, ad_error *err) {
    const int captures = expr ? expr->capture_count : 0;
    TRY(operands_check_counts(count, captures, err));
    if (expr && expr->term_count == 0)
        return fail(err, AD_INVALID_ARGUMENT, "the expression has no terms.");
    for (int i = 0; i < count + captures; i++)
        inputs[i] = i < count ? operands[i] : expr->captures[i - count];
    return AD_OK;
}
