/* A formula is an expression as a client writes it: untyped, and not yet trusted. */
#pragma once

#include "rules/expr.h"

#define MAX_ARITY 3

/* Equal to the field numbers of Term in arrayd.proto. */
typedef enum term_kind {
    TERM_LEFT = 1, /* the left element of sort operand arg[0] */
    TERM_RIGHT,
    TERM_CAPTURE, /* captured array arg[0] */
    TERM_CONSTANT,
    TERM_CAST,
    TERM_CALL,
    TERM_INPUT = 8 /* the element of a map's operand arg[0] */
} term_kind;

typedef struct term {
    term_kind kind;
    ad_function function; /* for TERM_CALL */
    ad_dtype dtype;       /* for TERM_CAST */
    int arg_count;
    int32_t arg[MAX_ARITY];
    ad_scalar constant;
} term;

typedef struct formula {
    int count; /* 0 for no formula */
    const term *terms;
} formula;

ad_status formula_check_length(int count, ad_error *err);

typedef enum formula_use {
    FORMULA_COMPARATOR,
    FORMULA_MAP,
    FORMULA_CALL /* a map of one call */
} formula_use;

/* Checks and types a formula over `operands` operands and `captures` captured arrays, whose dtypes
 * stand in that order in `dtypes`. A map's inputs are numbered in that order too. In a comparator,
 * input i is the left element of operand i, input operands + i is the right, and input
 * 2 * operands + j is capture j. */
ad_status formula_compile(const formula *f, formula_use purpose, int operands, int captures,
                          const ad_dtype *dtypes, expression *out, ad_error *err);

static inline ad_status comparator_compile(const formula *less, int operands, int captures,
                                           const ad_dtype *dtypes, expression *out, ad_error *err) {
    return formula_compile(less, FORMULA_COMPARATOR, operands, captures, dtypes, out, err);
}
