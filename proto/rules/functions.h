/* The table of scalar functions, as a macro, so that the rules and the CPU's loops come from one
 * list. kernels/common/scalar.h defines name_type() for each row and each of its types. */
#pragma once

/* Sets of dtypes. Each calls X(dtype, type in scalar.h, extra arguments...). */
// clang-format off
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
#define TYPES_ORDERED(X, ...) TYPES_BOOL(X, __VA_ARGS__)    TYPES_REAL(X, __VA_ARGS__)
#define TYPES_ALL(X, ...)     TYPES_BOOL(X, __VA_ARGS__)    TYPES_NUMBER(X, __VA_ARGS__)

/* X(ad_function, name, arity, set of argument types, result). All arguments have one type, except
 * that the first of `where` is b8. The result is the SAME type, BOOL, its real PART, or an unsigned
 * KEY of its width. */
#define SCALAR_FUNCTIONS(X) \
    X(AD_NEGATIVE,        negative,        1, TYPES_NUMBER,  SAME) \
    X(AD_ABS,             abs,             1, TYPES_ORDERED, SAME) \
    X(AD_SQRT,            sqrt,            1, TYPES_FLOAT,   SAME) \
    X(AD_FLOOR,           floor,           1, TYPES_ORDERED, SAME) \
    X(AD_ISNAN,           isnan,           1, TYPES_ALL,     BOOL) \
    X(AD_LOGICAL_NOT,     logical_not,     1, TYPES_BOOL,    BOOL) \
    X(AD_REAL,            real,            1, TYPES_COMPLEX, PART) \
    X(AD_IMAG,            imag,            1, TYPES_COMPLEX, PART) \
    X(AD_SORT_KEY,        sort_key,        1, TYPES_ORDERED, KEY)  \
    X(AD_TOTAL_ORDER_KEY, total_order_key, 1, TYPES_ORDERED, KEY)  \
    X(AD_ADD,             add,             2, TYPES_ALL,     SAME) \
    X(AD_SUBTRACT,        subtract,        2, TYPES_NUMBER,  SAME) \
    X(AD_MULTIPLY,        multiply,        2, TYPES_ALL,     SAME) \
    X(AD_DIVIDE,          divide,          2, TYPES_FLOAT,   SAME) \
    X(AD_REMAINDER,       remainder,       2, TYPES_REAL,    SAME) \
    X(AD_MINIMUM,         minimum,         2, TYPES_ORDERED, SAME) \
    X(AD_MAXIMUM,         maximum,         2, TYPES_ORDERED, SAME) \
    X(AD_BITWISE_AND,     bitwise_and,     2, TYPES_BITS,    SAME) \
    X(AD_BITWISE_OR,      bitwise_or,      2, TYPES_BITS,    SAME) \
    X(AD_BITWISE_XOR,     bitwise_xor,     2, TYPES_BITS,    SAME) \
    X(AD_SHIFT_LEFT,      shift_left,      2, TYPES_INTEGER, SAME) \
    X(AD_SHIFT_RIGHT,     shift_right,     2, TYPES_INTEGER, SAME) \
    X(AD_EQUAL,           equal,           2, TYPES_ALL,     BOOL) \
    X(AD_NOT_EQUAL,       not_equal,       2, TYPES_ALL,     BOOL) \
    X(AD_LESS,            less,            2, TYPES_ORDERED, BOOL) \
    X(AD_LESS_EQUAL,      less_equal,      2, TYPES_ORDERED, BOOL) \
    X(AD_GREATER,         greater,         2, TYPES_ORDERED, BOOL) \
    X(AD_GREATER_EQUAL,   greater_equal,   2, TYPES_ORDERED, BOOL) \
    X(AD_LOGICAL_AND,     logical_and,     2, TYPES_BOOL,    BOOL) \
    X(AD_LOGICAL_OR,      logical_or,      2, TYPES_BOOL,    BOOL) \
    X(AD_WHERE,           where,           3, TYPES_ALL,     SAME)
// clang-format on

#define FUNCTION_END (AD_WHERE + 1)
