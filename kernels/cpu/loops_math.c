/* Loops over the math library. On x86-64, GCC vectorises the real ones into calls of glibc's
 * libmvec, whose last bits differ from libm's. An element's bits must not depend on its place, so
 * there is no scalar remainder: every element goes through one loop of constant length. */
#include <assert.h>
#include <string.h>

#include "common/complex_math.h"
#include "cpu/cpu.h"
#include "cpu/loops.h"
#include "rules/functions.h"

/* math.h says this itself, but only under -ffast-math. libmvec is complete from glibc 2.35. */
#if defined(__x86_64__) && !defined(__clang__) && __GLIBC_PREREQ(2, 35)
#define VECTOR_FORM(name) __typeof__(name) name __attribute__((simd("notinbranch")));
#define VECTOR_FORMS(name, ...) VECTOR_FORM(name) VECTOR_FORM(name##f)
LIBRARY_UNARY(VECTOR_FORMS, )
LIBRARY_LONG_UNARY(VECTOR_FORMS, )
LIBRARY_BINARY(VECTOR_FORMS, )
VECTOR_FORMS(erfc, )
VECTOR_FORMS(exp, )
VECTOR_FORMS(log10, )
VECTOR_FORMS(pow, )
#endif

#define CHUNK 64 /* a multiple of every vector's length, and too long to be unrolled instead */

typedef void chunk_loop(void *out, const void *a, const void *b);

/* The last chunk is filled up with ones, which no function is slow on. */
static void run_in_chunks(chunk_loop *loop, size_t size, char *out, const char *a, const char *b,
                          int64_t count) {
    const size_t bytes = (size_t)count * size, rest = bytes % (CHUNK * size), whole = bytes - rest;
    for (size_t at = 0; at < whole; at += CHUNK * size)
        loop(out + at, a + at, b + at);
    if (!rest) return;

    union {
        f32 narrow[CHUNK];
        f64 wide[CHUNK];
    } last[2];
    for (int i = 0; i < CHUNK; i++)
        if (size == sizeof(f32))
            last[0].narrow[i] = last[1].narrow[i] = 1;
        else
            last[0].wide[i] = last[1].wide[i] = 1;
    memcpy(&last[0], a + whole, rest);
    memcpy(&last[1], b + whole, rest);
    loop(&last[0], &last[0], &last[1]);
    memcpy(out + whole, &last[0], rest);
}

#define ARGUMENTS_1(T) ((const T *)a)[i]
#define ARGUMENTS_2(T) ((const T *)a)[i], ((const T *)b)[i]

#define DEFINE_REAL_LOOP(T, name, arity)                                                   \
    VECTORISED static void name##_##T##_chunk(void *out, const void *a,                    \
                                              __attribute__((unused)) const void *b) {     \
        INDEPENDENT for (int i = 0; i < CHUNK; i++) {                                      \
            ((T *)out)[i] = name##_##T(ARGUMENTS_##arity(T));                              \
        }                                                                                  \
    }                                                                                      \
    PLAIN_LOOP(name##_##T##_loop) {                                                        \
        run_in_chunks(name##_##T##_chunk, sizeof(T), out, a, (arity) == 2 ? b : a, count); \
    }
#define DEFINE_LOOP_f32 DEFINE_REAL_LOOP
#define DEFINE_LOOP_f64 DEFINE_REAL_LOOP
#define DEFINE_LOOP_c128(T, name, arity)                      \
    PLAIN_LOOP(name##_##T##_loop) {                           \
        for (int64_t i = 0; i < count; i++)                   \
            ((T *)out)[i] = name##_##T(ARGUMENTS_##arity(T)); \
    }

#define DEFINE_LOOP(dtype, T, name, arity) DEFINE_LOOP_##T(T, name, arity)
#define DEFINE_LOOPS(function, name, arity, takes, result, basic, math) \
    TYPES_##math(DEFINE_LOOP, name, arity)
SCALAR_FUNCTIONS(DEFINE_LOOPS)

/* x ** 2 is common, and pow_T() gives it as a product, so a block of such skips the library. */
#define DEFINE_POWER_LOOP(dtype, T, unused)                                                      \
    BLOCK_LOOP(power_##T##_loop) {                                                               \
        int others = 0;                                                                          \
        for (int64_t i = 0; i < count; i++)                                                      \
            others |= ((const T *)b)[i] != 2;                                                    \
        (others ? pow_##T##_loop : function_loop(AD_MULTIPLY, dtype))(out, a, others ? b : a, c, \
                                                                      count);                    \
    }
TYPES_WIDE_REAL(DEFINE_POWER_LOOP, )

INLINE bool just_misses_a_whole_number(f64 x) {
    const f64 off = fabs(x - rint(x));
    return (off > 0) & (off < 1e-13);
}

/* libmvec's forms for AVX2 and older miss some powers of 10 by a bit. log10l() has no such form. */
BLOCK_LOOP(exact_log10_f64_loop) {
    f64 logs[CHUNK] = {0};
    for (int64_t at = 0; at < count; at += CHUNK) {
        const f64 *x = (const f64 *)a + at;
        const int64_t length = min64(CHUNK, count - at);
        log10_f64_loop(logs, x, NULL, NULL, length);
        int64_t misses = 0;
        for (int64_t i = 0; i < length; i++)
            misses |= just_misses_a_whole_number(logs[i]);
        for (int64_t i = 0; misses && i < length; i++)
            if (just_misses_a_whole_number(logs[i])) logs[i] = (f64)log10l(x[i]);
        memcpy((f64 *)out + at, logs, (size_t)length * sizeof(f64));
    }
}

#define ENTRY(dtype, T, name) [dtype] = name##_##T##_loop,
#define ROW(function, name, arity, takes, result, basic, math) \
    [function] = {NULL, TYPES_##math(ENTRY, name)},
static block_loop *const loops[FUNCTION_END][DTYPE_END] = {SCALAR_FUNCTIONS(ROW)};

block_loop *math_loop(ad_function function, ad_dtype arg_dtype) {
    if (function == AD_POW && arg_dtype == AD_FLOAT32) return power_f32_loop;
    if (function == AD_POW && arg_dtype == AD_FLOAT64) return power_f64_loop;
    if (function == AD_LOG10 && arg_dtype == AD_FLOAT64) return exact_log10_f64_loop;
    if (arg_dtype == AD_COMPLEX128 && complex_loop(function)) return complex_loop(function);
    assert(loops[function][arg_dtype]);
    return loops[function][arg_dtype];
}
