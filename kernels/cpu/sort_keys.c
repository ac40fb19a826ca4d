#include "cpu/sort_keys.h"

#include "common/scalar.h"
#include "rules/functions.h"

/* bits_of_key_T() undoes sort_key_T(), which for an integer only toggles a sign. */
#define DEFINE_INTEGER_INVERSE(T, U)  \
    INLINE U bits_of_key_##T(U key) { \
        return key ^ sort_key_##T(0); \
    }

#define DEFINE_FLOAT_INVERSE(T, U)                                            \
    INLINE U bits_of_key_##T(U key) {                                         \
        const U bits = key & sign_bit_##T() ? key ^ sign_bit_##T() : (U)~key; \
        return key == (U)-1 ? bits_of_##T(T##_from_f32(NAN)) : bits;          \
    }

#define DEFINE_CODEC(T, U, KIND, word_bits, nan)                                      \
    DEFINE_##KIND##_INVERSE(T, U) VECTORISED static bool encode_##T(                  \
        const void *elements, int64_t count, uint64_t flip, void *keys) {             \
        const T *restrict in = elements;                                              \
        u##word_bits *restrict out = keys;                                            \
        U lost = 0;                                                                   \
        for (int64_t i = 0; i < count; i++) {                                         \
            const union {                                                             \
                T value;                                                              \
                U bits;                                                               \
            } x = {in[i]};                                                            \
            const U key = sort_key_##T(x.value);                                      \
            lost |= x.bits ^ bits_of_key_##T(key);                                    \
            out[i] = (U)(key ^ (U)flip);                                              \
        }                                                                             \
        return lost == 0;                                                             \
    }                                                                                 \
    VECTORISED static void decode_##T(const void *keys, int64_t count, uint64_t flip, \
                                      void *elements) {                               \
        const u##word_bits *restrict in = keys;                                       \
        U *restrict out = elements;                                                   \
        for (int64_t i = 0; i < count; i++)                                           \
            out[i] = bits_of_key_##T((U)((U)in[i] ^ (U)flip));                        \
    }                                                                                 \
    static const key_codec codec_##T = {sizeof(T), &words_##word_bits, (U)-1,         \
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
