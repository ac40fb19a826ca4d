#include "rules/expr.h"

#include <string.h>

#include "rules/functions.h"

typedef enum result_rule {
    RESULT_SAME,
    RESULT_BOOL,
    RESULT_PART,
    RESULT_KEY,
    RESULT_F32,
    RESULT_F64
} result_rule;

#define TYPE_BIT(code, T, unused) | 1U << (code)
#define SET(types) (0 types(TYPE_BIT, ))
#define FUNCTION_ROW(code, name, arity, takes, result, basic, math) \
    [code] = {                                                      \
        #name, arity, RESULT_##result, SET(TYPES_##takes), SET(TYPES_##basic), SET(TYPES_##math)},
#define DRAW_ROW(code, name, arity, result) \
    [code] = {#name, arity, RESULT_##result, 1U << AD_UINT64, 1U << AD_UINT64},

static const struct {
    const char *name;
    int arity;
    result_rule result;
    uint32_t takes, basic, math;
} functions[] = {SCALAR_FUNCTIONS(FUNCTION_ROW) DRAW_FUNCTIONS(DRAW_ROW)};

static bool has(uint32_t set, ad_dtype dtype) {
    return set >> dtype & 1;
}

bool function_valid(ad_function function) {
    return function >= 1 && function < FUNCTION_END;
}

const char *function_name(ad_function function) {
    return functions[function].name;
}

int function_arity(ad_function function) {
    return functions[function].arity;
}

static bool needs_floats(ad_function function) {
    return has(functions[function].takes, AD_FLOAT64) && !has(functions[function].takes, AD_INT64);
}

/* What NumPy makes of bools in arithmetic that is not defined for them. */
static ad_dtype dtype_for_bool(ad_function function) {
    switch (function) {
    case AD_NEGATIVE:
    case AD_POSITIVE:
    case AD_SIGN:
    case AD_SUBTRACT: return 0;
    case AD_ROUND: return AD_FLOAT16;
    default: return AD_INT8;
    }
}

ad_dtype function_dtype(ad_function function, ad_dtype dtype) {
    const uint32_t takes = functions[function].takes;
    if (has(takes, dtype)) return dtype;
    if (takes == SET(TYPES_BOOL)) return AD_BOOL;
    if (!has(SET(TYPES_BITS), dtype)) return 0;
    if (!needs_floats(function)) return dtype_for_bool(function);
    /* NumPy divides integers in float64, and gives the rest the narrowest float that fits. */
    return function == AD_DIVIDE ? AD_FLOAT64 : dtype_promote(dtype, AD_FLOAT16);
}

const char *instruction_header(const instruction *in) {
    if (in->kind != INSTRUCTION_CALL) return NULL;
    if (in->function >= FUNCTION_END) return "random.h";
    if (!has(functions[in->function].math, in->arg_dtype)) return NULL;
    return in->arg_dtype == AD_COMPLEX128 ? "complex_math.h" : "real_math.h";
}

void expr_init(expression *e) {
    e->count = e->constant_count = 0;
    e->overflowed = false;
}

static ad_dtype dtype_at(const expression *e, int index) {
    return (ad_dtype)e->code[index].dtype;
}

ad_dtype expr_dtype(const expression *e) {
    return dtype_at(e, e->count - 1);
}

int instruction_arity(const instruction *in) {
    if (in->kind == INSTRUCTION_CALL) return functions[in->function].arity;
    return in->kind == INSTRUCTION_CAST ? 1 : 0;
}

/* Equal instructions are shared, so equal values have equal indices. */
static int emit(expression *e, instruction in) {
    for (int i = 0; i < e->count; i++)
        if (memcmp(&e->code[i], &in, sizeof in) == 0) return i;
    if (e->count == EXPR_MAX_INSTRUCTIONS) {
        e->overflowed = true;
        return 0;
    }
    e->code[e->count] = in;
    return e->count++;
}

int expr_input(expression *e, int input, ad_dtype dtype) {
    return emit(e, (instruction){.kind = INSTRUCTION_INPUT, .dtype = dtype, .arg = {input}});
}

int expr_constant(expression *e, ad_scalar value, ad_dtype dtype) {
    if (e->constant_count == EXPR_MAX_CONSTANTS) {
        e->overflowed = true;
        return 0;
    }
    const int slot = e->constant_count++;
    e->constants[slot] = value;
    return emit(e, (instruction){.kind = INSTRUCTION_CONSTANT, .dtype = dtype, .arg = {slot}});
}

int expr_cast(expression *e, int a, ad_dtype dtype) {
    const ad_dtype from = dtype_at(e, a);
    if (from == dtype) return a;
    return emit(
        e, (instruction){.kind = INSTRUCTION_CAST, .dtype = dtype, .arg_dtype = from, .arg = {a}});
}

static ad_dtype result_dtype(ad_function function, ad_dtype dtype) {
    switch (functions[function].result) {
    case RESULT_BOOL: return AD_BOOL;
    case RESULT_PART: return dtype_real_part(dtype);
    case RESULT_KEY: return dtype_unsigned(ad_dtype_size(dtype));
    case RESULT_F32: return AD_FLOAT32;
    case RESULT_F64: return AD_FLOAT64;
    default: return dtype;
    }
}

static int call(expression *e, ad_function function, ad_dtype promoted, const int *args);

/* A function of `dtype` that no back end defines, in terms of those that they do. */
static int derive(expression *e, ad_function function, ad_dtype dtype, const int *args) {
    const int x = args[0];
    const ad_dtype wide = dtype == AD_COMPLEX64 ? AD_COMPLEX128 : AD_FLOAT32;
    if (has(functions[function].math, wide))
        return expr_cast(e, call(e, function, wide, args), dtype);

    switch (function) {
    case AD_ABS: {
        const int re = expr_unary(e, AD_REAL, x), im = expr_unary(e, AD_IMAG, x);
        return expr_binary(e, AD_HYPOT, re, im);
    }
    case AD_CLIP:
        return expr_binary(e, AD_MINIMUM, expr_binary(e, AD_MAXIMUM, x, args[1]), args[2]);
    case AD_LOGICAL_XOR: return expr_binary(e, AD_NOT_EQUAL, x, args[1]);
    case AD_SQUARE: return expr_binary(e, AD_MULTIPLY, x, x);
    case AD_IMAG: return expr_constant(e, ad_int(0), dtype);
    case AD_ISFINITE: return expr_constant(e, ad_bool(true), AD_BOOL);
    case AD_ISINF: return expr_constant(e, ad_bool(false), AD_BOOL);
    default: /* positive, real or conj of a real, or the rounding of an integer */
        return dtype == AD_BOOL ? expr_binary(e, AD_LOGICAL_OR, x, x) : x;
    }
}

static int call(expression *e, ad_function function, ad_dtype promoted, const int *args) {
    if (e->overflowed) return 0;
    const ad_dtype dtype = function_dtype(function, promoted);
    int cast[3] = {0};
    for (int i = 0; i < functions[function].arity; i++)
        cast[i] = expr_cast(e, args[i], function == AD_WHERE && i == 0 ? AD_BOOL : dtype);
    if (!has(functions[function].basic | functions[function].math, dtype))
        return derive(e, function, dtype, cast);
    return emit(e, (instruction){.kind = INSTRUCTION_CALL,
                                 .function = function,
                                 .dtype = result_dtype(function, dtype),
                                 .arg_dtype = dtype,
                                 .arg = {cast[0], cast[1], cast[2]}});
}

int expr_unary(expression *e, ad_function function, int a) {
    return call(e, function, dtype_at(e, a), (int[3]){a});
}

int expr_where(expression *e, int condition, int a, int b) {
    return expr_ternary(e, AD_WHERE, condition, a, b);
}

int expr_ternary(expression *e, ad_function function, int a, int b, int c) {
    const ad_dtype later = dtype_promote(dtype_at(e, b), dtype_at(e, c));
    const ad_dtype promoted = function == AD_WHERE ? later : dtype_promote(dtype_at(e, a), later);
    return call(e, function, promoted, (int[3]){a, b, c});
}

/* Signed integers and uint64 promote to float64, where distinct values can tie. A negative value
 * is less than any uint64; otherwise both fit uint64. */
static int compare_signed_with_uint64(expression *e, ad_function function, int a, int b) {
    const int signed_side = dtype_at(e, a) == AD_UINT64 ? b : a;
    const int zero = expr_constant(e, ad_int(0), AD_INT64);
    const int negative = call(e, AD_LESS, AD_INT64, (int[3]){signed_side, zero});
    const int rounded = call(e, function, AD_FLOAT64, (int[3]){a, b});
    return expr_where(e, negative, rounded, call(e, function, AD_UINT64, (int[3]){a, b}));
}

int expr_binary(expression *e, ad_function function, int a, int b) {
    const ad_dtype promoted = dtype_promote(dtype_at(e, a), dtype_at(e, b));
    const bool compares = function >= AD_EQUAL && function <= AD_GREATER_EQUAL;
    if (compares && promoted == AD_FLOAT64 && dtype_is_integer(dtype_at(e, a)) &&
        dtype_is_integer(dtype_at(e, b)))
        return compare_signed_with_uint64(e, function, a, b);
    if (needs_floats(function) && dtype_is_integer(promoted) && !e->overflowed) {
        /* int8 and uint8 both fit float16, though the int16 that they promote to does not. */
        a = expr_cast(e, a, function_dtype(function, dtype_at(e, a)));
        b = expr_cast(e, b, function_dtype(function, dtype_at(e, b)));
        return expr_binary(e, function, a, b);
    }
    return call(e, function, promoted, (int[3]){a, b});
}

int expr_splice(expression *e, const expression *part, const int *inputs) {
    uint16_t moved_to[EXPR_MAX_INSTRUCTIONS];
    int value = 0;
    for (int i = 0; i < part->count; i++) {
        instruction in = part->code[i];
        for (int a = 0; a < instruction_arity(&in); a++)
            in.arg[a] = moved_to[in.arg[a]];
        value = in.kind == INSTRUCTION_INPUT ? inputs[in.arg[0]]
                : in.kind == INSTRUCTION_CONSTANT
                    ? expr_constant(e, part->constants[in.arg[0]], (ad_dtype)in.dtype)
                    : emit(e, in);
        moved_to[i] = (uint16_t)value;
    }
    return value;
}

void expr_copy(expression *to, const expression *from) {
    to->count = from->count;
    to->constant_count = from->constant_count;
    to->overflowed = from->overflowed;
    memcpy(to->code, from->code, (size_t)from->count * sizeof from->code[0]);
    memcpy(to->constants, from->constants,
           (size_t)from->constant_count * sizeof from->constants[0]);
}

void expr_finish(expression *e, int value) {
    enum { UNUSED = -1, NEEDED = 0 };
    int16_t moved_to[EXPR_MAX_INSTRUCTIONS];
    for (int i = 0; i <= value; i++)
        moved_to[i] = i == value ? NEEDED : UNUSED;
    for (int i = value; i >= 0; i--)
        for (int a = 0; moved_to[i] != UNUSED && a < instruction_arity(&e->code[i]); a++)
            moved_to[e->code[i].arg[a]] = NEEDED;

    e->count = e->constant_count = 0;
    for (int i = 0; i <= value; i++) {
        if (moved_to[i] == UNUSED) continue;
        instruction in = e->code[i];
        for (int a = 0; a < instruction_arity(&in); a++)
            in.arg[a] = (uint16_t)moved_to[in.arg[a]];
        if (in.kind == INSTRUCTION_CONSTANT) {
            e->constants[e->constant_count] = e->constants[in.arg[0]];
            in.arg[0] = (uint16_t)e->constant_count++;
        }
        moved_to[i] = (int16_t)e->count;
        e->code[e->count++] = in;
    }
}
