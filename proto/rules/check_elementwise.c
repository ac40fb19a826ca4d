/* apply and map: a function or an expression, for each element of arrays that broadcast together.
 */
#include "rules/checks.h"

/* One call of a function is a formula too: its arguments, then the call. */
static ad_status compile_apply(const op_node *node, const ad_dtype *dtypes, expression *out,
                               ad_error *err) {
    const elementwise_params *p = &node->params.elementwise;
    if (!function_valid(p->function))
        return fail(err, AD_INVALID_ARGUMENT, "%d is not a function.", (int)p->function);
    const int arity = function_arity(p->function);
    int given = node->input_count, arrays = 0;
    for (int i = 0; i < MAX_ARITY; i++)
        given += p->literals[i].dtype != 0;

    term terms[MAX_ARITY + 1];
    for (int i = 0; i < arity; i++)
        terms[i] = p->literals[i].dtype ? (term){TERM_CONSTANT, .constant = p->literals[i]}
                                        : (term){TERM_INPUT, .arg = {arrays++}};
    if (given != arity || arrays != node->input_count)
        return fail(err, AD_INVALID_ARGUMENT, "it takes %d operand%s, not %d.", arity,
                    arity == 1 ? "" : "s", given);
    terms[arity] = (term){TERM_CALL, p->function, .arg_count = arity, .arg = {0, 1, 2}};
    return formula_compile(&(formula){arity + 1, terms}, FORMULA_CALL, arrays, 0, dtypes, out, err);
}

ad_status elementwise_compile(const op_node *node, expression *out, ad_error *err) {
    const elementwise_params *p = &node->params.elementwise;
    ad_dtype dtypes[OP_MAX_INPUTS];
    for (int i = 0; i < node->input_count; i++)
        dtypes[i] = node->in[i]->dtype;
    if (node->code == OP_APPLY) return compile_apply(node, dtypes, out, err);
    TRY(check_enum(p->captures, 0, node->input_count - 1, "number of captures", err));
    TRY(operands_check_counts(node->input_count - p->captures, p->captures, err));
    return formula_compile(&p->map, FORMULA_MAP, node->input_count - p->captures, p->captures,
                           dtypes, out, err);
}

ad_status check_elementwise(op_node *node, ad_error *err) {
    expression e;
    ad_shape shape;
    TRY(elementwise_compile(node, &e, err));
    node->instructions = e.count + node->input_count; /* a chain lists those it ignores, too */
    node->costly = false;
    for (int i = 0; i < e.count; i++)
        node->costly |= instruction_header(&e.code[i]) != NULL;
    node->constants = e.constant_count;
    TRY(common_shape(node, 0, &shape, err));
    return add_output(node, expr_dtype(&e), shape.rank, shape.dim, AD_ROW_MAJOR, err);
}
