/* apply and map: a function or an expression, for each element of arrays that broadcast together.
 */
#include <stdatomic.h>

#include "rules/checks.h"
#include "rules/functions.h"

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

/* What a check needs to know of a compiled expression. Its dtype is never 0. */
typedef struct summary {
    uint8_t dtype, costly;
    uint16_t constants;
    uint32_t instructions;
} summary;

/* Most calls are of a function on arrays of one dtype, and compiling it would be a fifth of their
 * cost. Threads that race to fill an entry store the same value. */
static _Atomic summary *remembered(const op_node *node) {
    static _Atomic summary known[FUNCTION_END][DTYPE_END];
    const elementwise_params *p = &node->params.elementwise;
    if (node->code != OP_APPLY || !function_valid(p->function) ||
        function_arity(p->function) != node->input_count)
        return NULL;
    for (int i = 0; i < MAX_ARITY; i++)
        if (p->literals[i].dtype ||
            (i < node->input_count && node->in[i]->dtype != node->in[0]->dtype))
            return NULL;
    return &known[p->function][node->in[0]->dtype];
}

static ad_status summarize(const op_node *node, summary *out, ad_error *err) {
    _Atomic summary *memory = remembered(node);
    *out = memory ? atomic_load_explicit(memory, memory_order_relaxed) : (summary){0};
    if (out->dtype) return AD_OK;
    expression e;
    TRY(elementwise_compile(node, &e, err));
    *out = (summary){expr_dtype(&e), .constants = e.constant_count, .instructions = e.count};
    for (int i = 0; i < e.count; i++)
        out->costly |= instruction_header(&e.code[i]) != NULL;
    if (memory) atomic_store_explicit(memory, *out, memory_order_relaxed);
    return AD_OK;
}

ad_status check_elementwise(op_node *node, ad_error *err) {
    summary s;
    ad_shape shape;
    TRY(summarize(node, &s, err));
    /* A chain lists the inputs that it ignores, too. */
    node->instructions = (int)s.instructions + node->input_count;
    node->costly = s.costly;
    node->constants = s.constants;
    TRY(common_shape(node, 0, &shape, err));
    return add_output(node, (ad_dtype)s.dtype, shape.rank, shape.dim, AD_ROW_MAJOR, err);
}
