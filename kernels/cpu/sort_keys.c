#include "cpu/sort_keys.h"

#include "common/scalar.h"
#include "rules/functions.h"

/* bits_of_key_T() undoes sort_key_T(), which for an integer only toggles a sign. */
#define DEFINE_INTEGER_INVERSE(T, U)  \
    INLINE U bits_of_key_##T(U key) { \
        return key ^ sort_key_##T(0); \
    }

#define DEFINE_FLOAT_INVERSE(T, U)                                                     \
    INLINE U bits_of_key_##T(U key) {                                                  \
        const U bits = key ^ ((U)((key >> (8 * sizeof(U) - 1)) - 1) | sign_bit_##T()); \
        return key == (U)-1 ? bits_of_##T(T##_from_f32(NAN)) : bits;                   \
    }

/* Without -0.0 and NaN, a float's key is its place in the total order, which takes a third of the
 * work. Returns false, with the keys spoilt, if there is either. */
#define DEFINE_FLOAT_SHORTCUT(T, U, W)                                                           \
    INLINE bool encode_plain_##T(const T *restrict in, int64_t count, U flip, W *restrict out) { \
        U largest = 0, from_minus_zero = (U)-1;                                                  \
        for (int64_t i = 0; i < count; i++) {                                                    \
            const T x = in[i];                                                                   \
            const U magnitude = bits_of_##T(abs_##T(x)), away = bits_of_##T(x) ^ sign_bit_##T(); \
            largest = magnitude > largest ? magnitude : largest;                                 \
            from_minus_zero = away < from_minus_zero ? away : from_minus_zero;                   \
            out[i] = (U)(total_order_key_##T(x) ^ flip);                                         \
        }                                                                                        \
        return from_minus_zero > 0 && largest <= bits_of_##T(T##_from_f32(INFINITY));            \
    }

#define DEFINE_INTEGER_SHORTCUT(T, U, W)
#define TRY_FLOAT_SHORTCUT(T, ...) \
    if (encode_plain_##T(__VA_ARGS__)) return true
#define TRY_INTEGER_SHORTCUT(T, ...) (void)0

#define DEFINE_CODEC(T, U, KIND, word_bits, nan)                                              \
    DEFINE_##KIND##_SHORTCUT(T, U, u##word_bits) DEFINE_##KIND##_INVERSE(T, U)                \
        VECTORISED static bool encode_##T(const void *elements, int64_t count, uint64_t flip, \
                                          void *keys) {                                       \
        const T *restrict in = elements;                                                      \
        u##word_bits *restrict out = keys;                                                    \
        TRY_##KIND##_SHORTCUT(T, in, count, (U)flip, out);                                    \
        U lost = 0;                                                                           \
        for (int64_t i = 0; i < count; i++) {                                                 \
            const union {                                                                     \
                T value;                                                                      \
                U bits;                                                                       \
            } x = {in[i]};                                                                    \
            const U key = sort_key_##T(x.value);                                              \
            lost |= x.bits ^ bits_of_key_##T(key);                                            \
            out[i] = (U)(key ^ (U)flip);                                                      \
        }                                                                                     \
        return lost == 0;                                                                     \
    }                                                                                         \
    VECTORISED static void decode_##T(const void *keys, int64_t count, uint64_t flip,         \
                                      void *elements) {                                       \
        const u##word_bits *restrict in = keys;                                               \
        U *restrict out = elements;                                                           \
        for (int64_t i = 0; i < count; i++)                                                   \
            out[i] = bits_of_key_##T((U)((U)in[i] ^ (U)flip));                                \
    }                                                                                         \
    static const key_codec codec_##T = {sizeof(T), &words_##word_bits, (U)-1,                 \
                                        nan,       encode_##T,         decode_##T};

DEFINE_CODEC(b8, u8, INTEGER, 32, false)
DEFINE_CODEC(i8, u8, INTEGER, 32, false)
DEFINE_CODEC(i16, u16, INTEGER, 32, false)
DEFINE_CODEC(i32, u32, INTEGER, 32, false)
DEFINE_CODEC(i64, u64, INTEGER, 64, false)
DEFINE_CODEC(u8, u8, INTEGER, 32, false)
DEFINE_CODEC(u16, u16, INTEGER, 32, false)
DEFINE_CODEC(u32, u32, INTEGER, 32, false)
DEFINE_CODEC(u64, u64, INTEGER, 64, false)
DEFINE_CODEC(f16, u16, FLOAT, 32, true)
DEFINE_CODEC(bf16, u16, FLOAT, 32, true)
DEFINE_CODEC(f32, u32, FLOAT, 32, true)
DEFINE_CODEC(f64, u64, FLOAT, 64, true)

#define CODEC_ROW(code, T, unused) [code] = &codec_##T,

const key_codec *key_codec_of(ad_dtype dtype) {
    static const key_codec *const codecs[] = {TYPES_ORDERED(CODEC_ROW, )};
    return codecs[dtype];
}
