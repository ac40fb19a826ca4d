#include "rules/formula.h"

typedef struct compiler {
    const term *terms;
    bool compares;
    int operands, captures;
    const ad_dtype *dtypes;
    expression *out;
    ad_error *err;
    int *value; /* each term's instruction; a constant's latest, or -1 before its first
                             use */
} compiler;

static bool is_literal(const compiler *c, int index) {
    return c->terms[index].kind == TERM_CONSTANT;
}

static ad_dtype dtype_of(const compiler *c, int index) {
    if (is_literal(c, index)) return c->terms[index].constant.dtype;
    return (ad_dtype)c->out->code[c->value[index]].dtype;
}

/* A literal has no dtype until it is used, and then takes `dtype`. */
static int use(compiler *c, int index, ad_dtype dtype) {
    int *value = &c->value[index];
    if (is_literal(c, index) && (*value < 0 || c->out->code[*value].dtype != dtype))
        *value = expr_constant(c->out, c->terms[index].constant, dtype);
    return *value;
}

/* Literals adapt to the other terms, if there are any. */
static ad_dtype promote_terms(const compiler *c, const int32_t *terms, int count) {
    ad_dtype typed = 0, all = dtype_of(c, terms[0]);
    for (int i = 0; i < count; i++) {
        const ad_dtype dtype = dtype_of(c, terms[i]);
        all = dtype_promote(all, dtype);
        if (!is_literal(c, terms[i])) typed = typed ? dtype_promote(typed, dtype) : dtype;
    }
    for (int i = 0; typed && i < count; i++)
        if (is_literal(c, terms[i]))
            typed = dtype_promote_literal(typed, &c->terms[terms[i]].constant);
    return typed ? typed : all;
}

static ad_status check_args(const compiler *c, int index, int count) {
    const term *t = &c->terms[index];
    if (t->arg_count != count)
        return fail(c->err, AD_INVALID_ARGUMENT, "it takes %d argument%s, not %d.", count,
                    count == 1 ? "" : "s", t->arg_count);
    for (int i = 0; i < count; i++)
        if (t->arg[i] < 0 || t->arg[i] >= index)
            return fail(c->err, AD_INVALID_ARGUMENT, "argument %d is not an earlier term.",
                        t->arg[i]);
    return AD_OK;
}

static ad_status compile_input(compiler *c, int index) {
    const term *t = &c->terms[index];
    const bool captured = t->kind == TERM_CAPTURE;
    if (!captured && c->compares == (t->kind == TERM_INPUT))
        return fail(c->err, AD_INVALID_ARGUMENT, "%s",
                    c->compares ? "a comparator reads left and right elements, not inputs."
                                : "a map reads inputs, not left and right elements.");
    const int which = t->arg[0], available = captured ? c->captures : c->operands;
    if (which < 0 || which >= available)
        return fail(c->err, AD_INVALID_ARGUMENT, "it reads %s %d, but there are %d.",
                    captured ? "capture" : "operand", which, available);
    const int input = which + (captured                ? (1 + c->compares) * c->operands
                               : t->kind == TERM_RIGHT ? c->operands
                                                       : 0);
    c->value[index] = expr_input(c->out, input, c->dtypes[captured ? c->operands + which : which]);
    return AD_OK;
}

static ad_status compile_cast(compiler *c, int index) {
    const term *t = &c->terms[index];
    TRY(check_args(c, index, 1));
    if (!dtype_valid(t->dtype))
        return fail(c->err, AD_INVALID_ARGUMENT, "%d is not a dtype.", (int)t->dtype);
    const ad_dtype from = dtype_of(c, t->arg[0]);
    TRY(dtype_check_cast(from, t->dtype, c->err));
    c->value[index] = expr_cast(c->out, use(c, t->arg[0], from), t->dtype);
    return AD_OK;
}

static ad_status compile_call(compiler *c, int index) {
    const term *t = &c->terms[index];
    const ad_function function = t->function;
    if (!function_valid(function))
        return fail(c->err, AD_INVALID_ARGUMENT, "%d is not a function.", (int)function);
    const int arity = function_arity(function);
    TRY(check_args(c, index, arity));

    const int first = function == AD_WHERE ? 1 : 0; /* its condition is not promoted */
    const ad_dtype promoted = promote_terms(c, t->arg + first, arity - first);
    const ad_dtype dtype = function_dtype(function, promoted);
    if (!dtype) {
        error_set(c->err, AD_DTYPE_MISMATCH, "%s does not take %s.", function_name(function),
                  ad_dtype_name(promoted));
        c->err->actual.dtype = promoted;
        return AD_DTYPE_MISMATCH;
    }

    int args[3] = {0};
    for (int i = 0; i < arity; i++) {
        const int arg = t->arg[i];
        ad_dtype wanted = i < first ? AD_BOOL : dtype;
        if (is_literal(c, arg) && literal_check(&c->terms[arg].constant, wanted, c->err) != AD_OK) {
            /* uint8 + 300 is an error, but uint8 < 300 is true, and 300 bounds it from above. */
            if (function == AD_CLIP && i == (literal_real(&c->terms[arg].constant) < 0 ? 1 : 2)) {
                args[i] = expr_cast(c->out, use(c, arg, AD_FLOAT64), dtype); /* saturates */
                continue;
            }
            if (function < AD_EQUAL || function > AD_GREATER_EQUAL) return c->err->code;
            wanted = dtype_of(c, arg);
        }
        args[i] = use(c, arg, wanted);
    }
    c->value[index] = arity == 1   ? expr_unary(c->out, function, args[0])
                      : arity == 2 ? expr_binary(c->out, function, args[0], args[1])
                                   : expr_ternary(c->out, function, args[0], args[1], args[2]);
    return AD_OK;
}

static ad_status compile_term(compiler *c, int index) {
    const term *t = &c->terms[index];
    c->value[index] = -1;
    switch (t->kind) {
    case TERM_INPUT:
    case TERM_LEFT:
    case TERM_RIGHT:
    case TERM_CAPTURE: return compile_input(c, index);
    case TERM_CONSTANT: return literal_check(&t->constant, AD_COMPLEX128, c->err);
    case TERM_CAST: return compile_cast(c, index);
    case TERM_CALL: return compile_call(c, index);
    default: return fail(c->err, AD_INVALID_ARGUMENT, "it is of no known kind.");
    }
}

ad_status formula_check_length(int count, ad_error *err) {
    if (count <= MAX_TERMS) return AD_OK;
    return fail(err, AD_LIMIT_EXCEEDED, "the expression is past the limit of %d terms.", MAX_TERMS);
}

static ad_status check_is_bool(ad_dtype dtype, ad_error *err) {
    if (dtype == AD_BOOL) return AD_OK;
    error_set(err, AD_DTYPE_MISMATCH, "the comparator's last term is %s, not bool.",
              ad_dtype_name(dtype));
    error_hint(err, AD_FIX_NONE, "End it with a comparison.");
    err->expected.dtype = AD_BOOL;
    err->actual.dtype = dtype;
    return AD_DTYPE_MISMATCH;
}

ad_status formula_compile(const formula *f, formula_use purpose, int operands, int captures,
                          const ad_dtype *dtypes, expression *out, ad_error *err) {
    const char *noun = purpose == FORMULA_COMPARATOR ? "comparator" : "expression";
    if (f->count < 1) return fail(err, AD_INVALID_ARGUMENT, "the %s has no terms.", noun);
    TRY(formula_check_length(f->count, err));

    int values[MAX_TERMS];
    compiler c = {f->terms, purpose == FORMULA_COMPARATOR, operands, captures, dtypes, out, err,
                  values};
    expr_init(out);
    for (int i = 0; i < f->count && !out->overflowed; i++) {
        const ad_status status = compile_term(&c, i);
        if (status != AD_OK && purpose != FORMULA_CALL)
            error_prefix(err, "term %d of the %s: ", i, noun);
        TRY(status);
    }
    const int last = f->count - 1, value = out->overflowed ? 0 : use(&c, last, dtype_of(&c, last));
    if (out->overflowed)
        return fail(err, AD_LIMIT_EXCEEDED,
                    "with its casts, the %s is past the limit of %d instructions or %d constants.",
                    noun, EXPR_MAX_INSTRUCTIONS, EXPR_MAX_CONSTANTS);
    if (c.compares) TRY(check_is_bool(dtype_of(&c, last), err));
    expr_finish(out, value);
    return AD_OK;
}
