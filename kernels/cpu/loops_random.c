/* Draws take two passes: one makes Philox's blocks, and the other turns each into a number. */
#include "common/random.h"
#include "cpu/avx512.h"
#include "cpu/loops.h"
#include "rules/functions.h"

#define CHUNK 256

typedef struct blocks {
    _Alignas(CACHE_LINE) u32 w0[CHUNK], w1[CHUNK], w2[CHUNK], w3[CHUNK];
} blocks;

#ifdef __x86_64__
#include <immintrin.h>

typedef u64 __attribute__((vector_size(64), aligned(8), may_alias)) lanes;

AVX512 INLINE lanes product_of_lanes(lanes a, u32 b) {
    return (lanes)_mm512_mul_epu32((__m512i)a, _mm512_set1_epi64(b));
}

AVX512 INLINE void store_words(u32 *to, lanes words) {
    _mm256_store_si256((__m256i *)to, _mm512_cvtepi64_epi32((__m512i)words));
}

/* Words stay in 64-bit lanes, where the vectoriser would pack and unpack them in every round.
 * Returns how many blocks it made. */
AVX512 static int64_t make_by_eights(blocks *out, const u64 *seeds, const u64 *counters,
                                     int64_t count) {
    int64_t i = 0;
    for (; i + 8 <= count; i += 8) {
        const lanes key = *(const lanes *)(seeds + i), counter = *(const lanes *)(counters + i);
        struct {
            lanes w0, w1, w2, w3;
        } x = {counter, counter >> 32};
        PHILOX_ROUNDS(x, key, lanes, lanes, product_of_lanes)
        store_words(out->w0 + i, x.w0);
        store_words(out->w1 + i, x.w1);
        store_words(out->w2 + i, x.w2);
        store_words(out->w3 + i, x.w3);
    }
    return i;
}
#else
#define make_by_eights(...) 0
#endif

VECTORISED static void make_blocks(blocks *restrict out, const u64 *seeds, const u64 *counters,
                                   int64_t count) {
    for (int64_t i = has_avx512() ? make_by_eights(out, seeds, counters, count) : 0; i < count;
         i++) {
        const philox_block x = draw_block(seeds[i], counters[i]);
        out->w0[i] = x.w0;
        out->w1[i] = x.w1;
        out->w2[i] = x.w2;
        out->w3[i] = x.w3;
    }
}

#define ARGUMENTS_2 x
#define ARGUMENTS_3 x, ((const u64 *)c)[at + i]

#define DEFINE_LOOP(function, name, arity, result)                                       \
    BLOCK_LOOP(name##_loop) {                                                            \
        for (int64_t at = 0; at < count; at += CHUNK) {                                  \
            const int64_t some = min64(CHUNK, count - at);                               \
            blocks made;                                                                 \
            make_blocks(&made, (const u64 *)a + at, (const u64 *)b + at, some);          \
            INDEPENDENT for (int64_t i = 0; i < some; i++) {                             \
                const philox_block x = {made.w0[i], made.w1[i], made.w2[i], made.w3[i]}; \
                typedef __typeof__(name##_from(ARGUMENTS_##arity)) value;                \
                ((value *)out)[at + i] = name##_from(ARGUMENTS_##arity);                 \
            }                                                                            \
        }                                                                                \
    }
DRAW_FUNCTIONS(DEFINE_LOOP)

#define ENTRY(function, name, arity, result) [(function)-FUNCTION_END] = name##_loop,
static block_loop *const loops[] = {DRAW_FUNCTIONS(ENTRY)};

block_loop *draw_loop(ad_function function) {
    return loops[function - FUNCTION_END];
}
