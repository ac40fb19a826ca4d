#include "common/random.h"
#include "cpu/cpu.h"
#include "cpu/loops.h"
#include "rules/functions.h"

#define ARGUMENTS_2 ((const u64 *)a)[i], ((const u64 *)b)[i]
#define ARGUMENTS_3 ARGUMENTS_2, ((const u64 *)c)[i]

#define DEFINE_LOOP(function, name, arity, result)                   \
    BLOCK_LOOP(name##_loop) {                                        \
        INDEPENDENT for (int64_t i = 0; i < count; i++) {            \
            typedef __typeof__(name##_u64(ARGUMENTS_##arity)) value; \
            ((value *)out)[i] = name##_u64(ARGUMENTS_##arity);       \
        }                                                            \
    }
DRAW_FUNCTIONS(DEFINE_LOOP)

#define ENTRY(function, name, arity, result) [(function)-FUNCTION_END] = name##_loop,
static block_loop *const loops[] = {DRAW_FUNCTIONS(ENTRY)};

block_loop *draw_loop(ad_function function) {
    return loops[function - FUNCTION_END];
}
