#include "common/scalar.h"
#include "cpu/cpu.h"
#include "cpu/loops.h"
#include "rules/functions.h"

/* TYPES_ALL for each of TYPES_ALL. A macro cannot expand inside itself, so the inner one is left
 * unexpanded by the outer, and EXPAND scans the result again. */
#define NOTHING()
#define TYPES_ALL_LATER() TYPES_ALL
#define EXPAND(...) __VA_ARGS__
#define FOR_EACH_SOURCE(dtype, T, X) TYPES_ALL_LATER NOTHING()()(X, dtype, T)
#define FOR_EACH_CAST(X) EXPAND(TYPES_ALL(FOR_EACH_SOURCE, X))

#define DEFINE_LOOP(from, F, to, T)                               \
    BLOCK_LOOP(F##_to_##T##_loop) {                               \
        INDEPENDENT for (int64_t i = 0; i < count; i++) {         \
            ((T *)out)[i] = SCALAR_CAST(T, F, ((const F *)a)[i]); \
        }                                                         \
    }
FOR_EACH_CAST(DEFINE_LOOP)

#define ENTRY(from, F, to, T) [to][from] = F##_to_##T##_loop,
static block_loop *const loops[DTYPE_END][DTYPE_END] = {FOR_EACH_CAST(ENTRY)};

block_loop *cast_loop(ad_dtype to, ad_dtype from) {
    block_loop *quick = quick_cast_loop(to, from);
    return quick ? quick : loops[to][from];
}
