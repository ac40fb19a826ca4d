/* An expression: a flat, typed, loop-free list of scalar instructions whose last is its value.
 * One type serves fill, assign, cast, sort keys and comparators. */
#pragma once

#include "rules/bounds.h"
#include "rules/dtype.h"

#define EXPR_MAX_INPUTS (2 * MAX_SORT_OPERANDS + MAX_CAPTURES)
#define EXPR_MAX_CONSTANTS (2 * MAX_TERMS)
#define EXPR_MAX_INSTRUCTIONS (8 * MAX_TERMS) /* promotion adds casts to a client's terms */

typedef enum instruction_kind {
    INSTRUCTION_INPUT,    /* the element of input arg[0] */
    INSTRUCTION_CONSTANT, /* constants[arg[0]] */
    INSTRUCTION_CAST,     /* instruction arg[0], which has another dtype */
    INSTRUCTION_CALL      /* `function` of the instructions in arg */
} instruction_kind;

/* Has no padding and unused fields are 0, so `code` can be hashed and compared as bytes. */
typedef struct instruction {
    uint8_t kind;
    uint8_t function;  /* an ad_function */
    uint8_t dtype;     /* of the result */
    uint8_t arg_dtype; /* of a cast's argument, or of a call's last: picks the variant to run */
    uint16_t arg[3];
} instruction;

/* Constants stand apart from the code, because they are launch arguments: two expressions with the
 * same code share a kernel. Each is still a literal; constant_value() gives it its dtype. */
typedef struct expression {
    int count;
    int constant_count;
    bool overflowed; /* something did not fit; the rest is then meaningless but safe to extend */
    instruction code[EXPR_MAX_INSTRUCTIONS];
    ad_scalar constants[EXPR_MAX_CONSTANTS];
} expression;

/* Each builder returns the index of the instruction that holds its value. */
void expr_init(expression *e);
int expr_input(expression *e, int input, ad_dtype dtype);
int expr_constant(expression *e, ad_scalar value, ad_dtype dtype);
int expr_cast(expression *e, int a, ad_dtype dtype); /* adds nothing if `a` has that dtype */

/* These promote their arguments, to a dtype that function_dtype() must accept. */
int expr_unary(expression *e, ad_function function, int a);
int expr_binary(expression *e, ad_function function, int a, int b);
int expr_ternary(expression *e, ad_function function, int a, int b, int c);
int expr_where(expression *e, int condition, int a, int b);

/* Adds a finished expression, with instruction inputs[i] in place of its input i. */
int expr_splice(expression *e, const expression *part, const int *inputs);

void expr_copy(expression *to, const expression *from); /* only the parts in use */

/* Makes `value` the expression's value, and drops the instructions that it does not need. */
void expr_finish(expression *e, int value);

ad_dtype expr_dtype(const expression *e);     /* of a finished expression's value */
int instruction_arity(const instruction *in); /* how many of arg are instructions */

/* The file in kernels/common that defines an instruction, or NULL for scalar.h. */
const char *instruction_header(const instruction *in);

bool function_valid(ad_function function);
const char *function_name(ad_function function);
int function_arity(ad_function function);

/* The dtype that arguments promoted to `dtype` are cast to, or 0 if the function takes no such. */
ad_dtype function_dtype(ad_function function, ad_dtype dtype);
