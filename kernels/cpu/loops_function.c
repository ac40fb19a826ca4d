#include "common/scalar.h"
#include "cpu/cpu.h"
#include "cpu/loops.h"
#include "rules/functions.h"

#define ARGUMENTS_1(T) ((const T *)a)[i]
#define ARGUMENTS_2(T) ((const T *)a)[i], ((const T *)b)[i]
#define ARGUMENTS_3(T) ((const b8 *)a)[i], ((const T *)b)[i], ((const T *)c)[i]

#define DEFINE_LOOP(dtype, T, name, arity)                              \
    BLOCK_LOOP(name##_##T##_loop) {                                     \
        INDEPENDENT for (int64_t i = 0; i < count; i++) {               \
            typedef __typeof__(name##_##T(ARGUMENTS_##arity(T))) value; \
            ((value *)out)[i] = name##_##T(ARGUMENTS_##arity(T));       \
        }                                                               \
    }
#define DEFINE_LOOPS(function, name, arity, takes, result, basic, math) \
    TYPES_##basic(DEFINE_LOOP, name, arity)
SCALAR_FUNCTIONS(DEFINE_LOOPS)

#define ENTRY(dtype, T, name) [dtype] = name##_##T##_loop,
#define ROW(function, name, arity, takes, result, basic, math) \
    [function] = {NULL, TYPES_##basic(ENTRY, name)},
static block_loop *const loops[FUNCTION_END][DTYPE_END] = {SCALAR_FUNCTIONS(ROW)};

block_loop *function_loop(ad_function function, ad_dtype arg_dtype) {
    if (function >= FUNCTION_END) return draw_loop(function);
    block_loop *quick = quick_function_loop(function, arg_dtype);
    if (quick) return quick;
    return loops[function][arg_dtype] ? loops[function][arg_dtype] : math_loop(function, arg_dtype);
}
