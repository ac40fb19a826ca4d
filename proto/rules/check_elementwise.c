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

static ad_status common_shape(const op_node *node, ad_shape *shape, ad_error *err) {
    shape->rank = 0;
    for (int i = 0; i < node->input_count; i++)
        if (node->in[i]->rank > shape->rank) shape->rank = node->in[i]->rank;
    for (int back = 1; back <= shape->rank; back++) {
        int64_t *length = &shape->dim[shape->rank - back];
        int setter = 0;
        *length = 1;
        for (int i = 0; i < node->input_count; i++) {
            const array_desc *x = node->in[i];
            const int64_t own = back <= x->rank ? x->dim[x->rank - back] : 1;
            if (own == 1 || own == *length) continue;
            if (*length != 1) {
                error_set(err, AD_SHAPE_MISMATCH,
                          "shapes %s and %s do not broadcast together; axis %d differs.",
                          desc_shape_text(node->in[setter]).text, desc_shape_text(x).text, -back);
                blame_input(node, i, err);
                err->expected.shape = desc_shape(node->in[setter]);
                return AD_SHAPE_MISMATCH;
            }
            *length = own;
            setter = i;
        }
    }
    return AD_OK;
}

ad_status check_elementwise(op_node *node, ad_error *err) {
    expression e;
    ad_shape shape;
    TRY(elementwise_compile(node, &e, err));
    node->instructions = e.count;
    node->constants = e.constant_count;
    TRY(common_shape(node, &shape, err));
    return add_output(node, expr_dtype(&e), shape.rank, shape.dim, AD_ROW_MAJOR, err);
}
