/* The public face of the elementwise functions. */
#include "client.h"

ad_array *ad_apply(ad_function function, int count, const ad_operand *operands) {
    if (!operands) return report_null("apply"), NULL;
    op_node node; /* large, so only the parts in use are set */
    node.code = OP_APPLY;
    node.params.elementwise = (elementwise_params){function};
    const ad_array *arrays[MAX_ARITY];
    int array_count = 0;
    for (int i = 0; i < count && i < MAX_ARITY; i++) {
        node.params.elementwise.literals[i] = operands[i].scalar;
        if (!operands[i].scalar.dtype) arrays[array_count++] = operands[i].array;
    }
    if (array_count > 0 && count <= MAX_ARITY) {
        ad_array *result;
        submit(NULL, &node, array_count, arrays, 1, &result);
        return result;
    }
    ad_error err;
    report(fail(&err, AD_INVALID_ARGUMENT,
                "a function takes 1 to %d operands, and at least one must be an array.", MAX_ARITY),
           "apply", &err);
    return NULL;
}

ad_array *ad_unary(ad_function function, const ad_array *x) {
    return ad_apply(function, 1, &(ad_operand){x});
}

ad_array *ad_binary(ad_function function, const ad_array *a, const ad_array *b) {
    return ad_apply(function, 2, (ad_operand[]){{a}, {b}});
}

ad_array *ad_binary_scalar(ad_function function, const ad_array *a, ad_scalar b) {
    return ad_apply(function, 2, (ad_operand[]){{a}, {.scalar = b}});
}

ad_array *ad_where(const ad_array *condition, const ad_array *a, const ad_array *b) {
    return ad_apply(AD_WHERE, 3, (ad_operand[]){{condition}, {a}, {b}});
}

ad_array *ad_clip(const ad_array *x, ad_scalar low, ad_scalar high) {
    return ad_apply(AD_CLIP, 3, (ad_operand[]){{x}, {.scalar = low}, {.scalar = high}});
}

ad_array *ad_map(const ad_expr *expr, int count, ad_array *const *arrays) {
    if (!expr || !arrays) return report_null("map"), NULL;
    const ad_array *inputs[OP_MAX_INPUTS];
    ad_error err;
    if (report(expr_inputs(expr, count, arrays, inputs, &err), "map", &err) != AD_OK) return NULL;
    const op_params params = {
        .elementwise = {.map = {expr->term_count, expr->terms}, .captures = expr->capture_count}};
    return submit_one(NULL, OP_MAP, &params, count + expr->capture_count, inputs);
}
