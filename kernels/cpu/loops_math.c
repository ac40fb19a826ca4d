#include <assert.h>

#include "common/complex_math.h"
#include "cpu/cpu.h"
#include "cpu/loops.h"
#include "rules/functions.h"

#define ARGUMENTS_1(T) ((const T *)a)[i]
#define ARGUMENTS_2(T) ((const T *)a)[i], ((const T *)b)[i]

#define DEFINE_LOOP(dtype, T, name, arity)                    \
    BLOCK_LOOP(name##_##T##_loop) {                           \
        for (int64_t i = 0; i < count; i++)                   \
            ((T *)out)[i] = name##_##T(ARGUMENTS_##arity(T)); \
    }
#define DEFINE_LOOPS(function, name, arity, takes, result, basic, math) \
    TYPES_##math(DEFINE_LOOP, name, arity)
SCALAR_FUNCTIONS(DEFINE_LOOPS)

#define ENTRY(dtype, T, name) [dtype] = name##_##T##_loop,
#define ROW(function, name, arity, takes, result, basic, math) \
    [function] = {NULL, TYPES_##math(ENTRY, name)},
static block_loop *const loops[FUNCTION_END][DTYPE_END] = {SCALAR_FUNCTIONS(ROW)};

block_loop *math_loop(ad_function function, ad_dtype arg_dtype) {
    assert(loops[function][arg_dtype]);
    return loops[function][arg_dtype];
}
