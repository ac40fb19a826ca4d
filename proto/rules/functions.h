/* The table of scalar functions, as a macro, so that the rules and the CPU's loops come from one
 * list. */
#pragma once

/* Sets of dtypes. Each calls X(dtype, type in scalar.h, extra arguments...). */
// clang-format off
#define TYPES_NONE(X, ...)
#define TYPES_BOOL(X, ...) X(AD_BOOL, b8, __VA_ARGS__)
#define TYPES_INTEGER(X, ...) \
    X(AD_INT8, i8, __VA_ARGS__)   X(AD_INT16, i16, __VA_ARGS__) \
    X(AD_INT32, i32, __VA_ARGS__) X(AD_INT64, i64, __VA_ARGS__) \
    X(AD_UINT8, u8, __VA_ARGS__)   X(AD_UINT16, u16, __VA_ARGS__) \
    X(AD_UINT32, u32, __VA_ARGS__) X(AD_UINT64, u64, __VA_ARGS__)
#define TYPES_FLOAT(X, ...) \
    X(AD_FLOAT16, f16, __VA_ARGS__) X(AD_BFLOAT16, bf16, __VA_ARGS__) \
    X(AD_FLOAT32, f32, __VA_ARGS__) X(AD_FLOAT64, f64, __VA_ARGS__)
#define TYPES_COMPLEX(X, ...) X(AD_COMPLEX64, c64, __VA_ARGS__) X(AD_COMPLEX128, c128, __VA_ARGS__)

#define TYPES_BITS(X, ...)    TYPES_BOOL(X, __VA_ARGS__)    TYPES_INTEGER(X, __VA_ARGS__)
#define TYPES_REAL(X, ...)    TYPES_INTEGER(X, __VA_ARGS__) TYPES_FLOAT(X, __VA_ARGS__)
#define TYPES_NUMBER(X, ...)  TYPES_REAL(X, __VA_ARGS__)    TYPES_COMPLEX(X, __VA_ARGS__)
#define TYPES_INEXACT(X, ...) TYPES_FLOAT(X, __VA_ARGS__)   TYPES_COMPLEX(X, __VA_ARGS__)
#define TYPES_ORDERED(X, ...) TYPES_BOOL(X, __VA_ARGS__)    TYPES_REAL(X, __VA_ARGS__)
#define TYPES_ALL(X, ...)     TYPES_BOOL(X, __VA_ARGS__)    TYPES_NUMBER(X, __VA_ARGS__)

#define TYPES_C128(X, ...)      X(AD_COMPLEX128, c128, __VA_ARGS__)
#define TYPES_WIDE_REAL(X, ...) X(AD_FLOAT32, f32, __VA_ARGS__) X(AD_FLOAT64, f64, __VA_ARGS__)
#define TYPES_WIDE(X, ...)      TYPES_WIDE_REAL(X, __VA_ARGS__) TYPES_C128(X, __VA_ARGS__)

/* X(ad_function, name, arity, takes, result, basic, math)
 *   takes   The set of argument types. All arguments have one type, except that the first of
 *           `where` is b8.
 *   result  The SAME type, BOOL, its real PART, or an unsigned KEY of its width.
 *   basic   The types for which kernels/common/scalar.h defines name_type(). Back ends agree on
 *           these to the bit.
 *   math    Those for which real_math.h or complex_math.h does, through a back end's math library.
 * For the rest of `takes`, rules/expr.c writes the function in terms of others. */
#define SCALAR_FUNCTIONS(X) \
    X(AD_NEGATIVE,        negative,        1, NUMBER,  SAME, NUMBER,  NONE) \
    X(AD_ABS,             abs,             1, ALL,     PART, ORDERED, NONE) \
    X(AD_SQRT,            sqrt,            1, INEXACT, SAME, FLOAT,   C128) \
    X(AD_FLOOR,           floor,           1, ORDERED, SAME, FLOAT,   NONE) \
    X(AD_ISNAN,           isnan,           1, ALL,     BOOL, ALL,     NONE) \
    X(AD_LOGICAL_NOT,     logical_not,     1, BOOL,    BOOL, BOOL,    NONE) \
    X(AD_REAL,            real,            1, ALL,     PART, COMPLEX, NONE) \
    X(AD_IMAG,            imag,            1, ALL,     PART, COMPLEX, NONE) \
    X(AD_SORT_KEY,        sort_key,        1, ORDERED, KEY,  ORDERED, NONE) \
    X(AD_TOTAL_ORDER_KEY, total_order_key, 1, ORDERED, KEY,  ORDERED, NONE) \
    X(AD_ADD,             add,             2, ALL,     SAME, ALL,     NONE) \
    X(AD_SUBTRACT,        subtract,        2, NUMBER,  SAME, NUMBER,  NONE) \
    X(AD_MULTIPLY,        multiply,        2, ALL,     SAME, ALL,     NONE) \
    X(AD_DIVIDE,          divide,          2, INEXACT, SAME, INEXACT, NONE) \
    X(AD_REMAINDER,       remainder,       2, REAL,    SAME, REAL,    NONE) \
    X(AD_MINIMUM,         minimum,         2, ORDERED, SAME, ORDERED, NONE) \
    X(AD_MAXIMUM,         maximum,         2, ORDERED, SAME, ORDERED, NONE) \
    X(AD_BITWISE_AND,     bitwise_and,     2, BITS,    SAME, BITS,    NONE) \
    X(AD_BITWISE_OR,      bitwise_or,      2, BITS,    SAME, BITS,    NONE) \
    X(AD_BITWISE_XOR,     bitwise_xor,     2, BITS,    SAME, BITS,    NONE) \
    X(AD_SHIFT_LEFT,      shift_left,      2, INTEGER, SAME, INTEGER, NONE) \
    X(AD_SHIFT_RIGHT,     shift_right,     2, INTEGER, SAME, INTEGER, NONE) \
    X(AD_EQUAL,           equal,           2, ALL,     BOOL, ALL,     NONE) \
    X(AD_NOT_EQUAL,       not_equal,       2, ALL,     BOOL, ALL,     NONE) \
    X(AD_LESS,            less,            2, ORDERED, BOOL, ORDERED, NONE) \
    X(AD_LESS_EQUAL,      less_equal,      2, ORDERED, BOOL, ORDERED, NONE) \
    X(AD_GREATER,         greater,         2, ORDERED, BOOL, ORDERED, NONE) \
    X(AD_GREATER_EQUAL,   greater_equal,   2, ORDERED, BOOL, ORDERED, NONE) \
    X(AD_LOGICAL_AND,     logical_and,     2, BOOL,    BOOL, BOOL,    NONE) \
    X(AD_LOGICAL_OR,      logical_or,      2, BOOL,    BOOL, BOOL,    NONE) \
    X(AD_WHERE,           where,           3, ALL,     SAME, ALL,     NONE) \
    X(AD_CLIP,            clip,            3, ORDERED, SAME, NONE,    NONE) \
    X(AD_ATAN2,           atan2,           2, FLOAT,   SAME, NONE,    WIDE_REAL) \
    X(AD_COPYSIGN,        copysign,        2, FLOAT,   SAME, FLOAT,   NONE) \
    X(AD_FLOOR_DIVIDE,    floor_divide,    2, REAL,    SAME, REAL,    NONE) \
    X(AD_HYPOT,           hypot,           2, FLOAT,   SAME, NONE,    WIDE_REAL) \
    X(AD_LOGADDEXP,       logaddexp,       2, FLOAT,   SAME, NONE,    WIDE_REAL) \
    X(AD_LOGICAL_XOR,     logical_xor,     2, BOOL,    BOOL, NONE,    NONE) \
    X(AD_NEXTAFTER,       nextafter,       2, FLOAT,   SAME, FLOAT,   NONE) \
    X(AD_POW,             pow,             2, NUMBER,  SAME, INTEGER, WIDE) \
    X(AD_ACOS,            acos,            1, INEXACT, SAME, NONE,    WIDE) \
    X(AD_ACOSH,           acosh,           1, INEXACT, SAME, NONE,    WIDE) \
    X(AD_ASIN,            asin,            1, INEXACT, SAME, NONE,    WIDE) \
    X(AD_ASINH,           asinh,           1, INEXACT, SAME, NONE,    WIDE) \
    X(AD_ATAN,            atan,            1, INEXACT, SAME, NONE,    WIDE) \
    X(AD_ATANH,           atanh,           1, INEXACT, SAME, NONE,    WIDE) \
    X(AD_BITWISE_INVERT,  bitwise_invert,  1, BITS,    SAME, BITS,    NONE) \
    X(AD_CEIL,            ceil,            1, ORDERED, SAME, FLOAT,   NONE) \
    X(AD_CONJ,            conj,            1, NUMBER,  SAME, COMPLEX, NONE) \
    X(AD_COS,             cos,             1, INEXACT, SAME, NONE,    WIDE) \
    X(AD_COSH,            cosh,            1, INEXACT, SAME, NONE,    WIDE) \
    X(AD_ERF,             erf,             1, FLOAT,   SAME, NONE,    WIDE_REAL) \
    X(AD_EXP,             exp,             1, INEXACT, SAME, NONE,    WIDE) \
    X(AD_EXPM1,           expm1,           1, INEXACT, SAME, NONE,    WIDE) \
    X(AD_GELU,            gelu,            1, FLOAT,   SAME, NONE,    WIDE_REAL) \
    X(AD_ISFINITE,        isfinite,        1, ALL,     BOOL, INEXACT, NONE) \
    X(AD_ISINF,           isinf,           1, ALL,     BOOL, INEXACT, NONE) \
    X(AD_LOG,             log,             1, INEXACT, SAME, NONE,    WIDE) \
    X(AD_LOG10,           log10,           1, INEXACT, SAME, NONE,    WIDE) \
    X(AD_LOG1P,           log1p,           1, INEXACT, SAME, NONE,    WIDE) \
    X(AD_LOG2,            log2,            1, INEXACT, SAME, NONE,    WIDE) \
    X(AD_POSITIVE,        positive,        1, NUMBER,  SAME, NONE,    NONE) \
    X(AD_RECIPROCAL,      reciprocal,      1, NUMBER,  SAME, NUMBER,  NONE) \
    X(AD_RELU,            relu,            1, REAL,    SAME, REAL,    NONE) \
    X(AD_ROUND,           round,           1, NUMBER,  SAME, INEXACT, NONE) \
    X(AD_SIGMOID,         sigmoid,         1, FLOAT,   SAME, NONE,    WIDE_REAL) \
    X(AD_SIGN,            sign,            1, NUMBER,  SAME, REAL,    C128) \
    X(AD_SIGNBIT,         signbit,         1, FLOAT,   BOOL, FLOAT,   NONE) \
    X(AD_SIN,             sin,             1, INEXACT, SAME, NONE,    WIDE) \
    X(AD_SINH,            sinh,            1, INEXACT, SAME, NONE,    WIDE) \
    X(AD_SQUARE,          square,          1, NUMBER,  SAME, NONE,    NONE) \
    X(AD_TAN,             tan,             1, INEXACT, SAME, NONE,    WIDE) \
    X(AD_TANH,            tanh,            1, INEXACT, SAME, NONE,    WIDE) \
    X(AD_TRUNC,           trunc,           1, ORDERED, SAME, FLOAT,   NONE)

#define FUNCTION_END (AD_TRUNC + 1)

/* X(function, name, arity, result) for the functions of u64 in kernels/common/random.h. They are
 * numbered after the rest, where no client can name them. */
#define DRAW_FUNCTIONS(X) \
    X(DRAW_BITS,       draw_bits,       2, SAME) \
    X(DRAW_INTEGER,    draw_integer,    3, SAME) \
    X(DRAW_NORMAL_F32, draw_normal_f32, 2, F32) \
    X(DRAW_NORMAL_F64, draw_normal_f64, 2, F64)
// clang-format on

#define DRAW_BITS ((ad_function)FUNCTION_END)
#define DRAW_INTEGER ((ad_function)(FUNCTION_END + 1))
#define DRAW_NORMAL_F32 ((ad_function)(FUNCTION_END + 2))
#define DRAW_NORMAL_F64 ((ad_function)(FUNCTION_END + 3))
