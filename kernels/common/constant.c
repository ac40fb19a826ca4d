#include "common/constant.h"

#include <string.h>

#include "common/scalar.h"
#include "rules/functions.h"

#define DEFINE_CONVERTER(code, T, unused)                                                      \
    static void literal_to_##T(const ad_scalar *literal, element *out) {                       \
        const double *parts = literal->as.f;                                                   \
        const T value = literal->dtype <= AD_INT64 /* or bool */ ? T##_from_i64(literal->as.i) \
                        : literal->dtype == AD_UINT64            ? T##_from_u64(literal->as.u) \
                        : literal->dtype == AD_FLOAT64                                         \
                            ? T##_from_f64(parts[0])                                           \
                            : T##_from_c128(make_c128(parts[0], parts[1]));                    \
        memcpy(out->bytes, &value, sizeof value);                                              \
    }
TYPES_ALL(DEFINE_CONVERTER, )

#define CONVERTER_ROW(code, T, unused) [code] = literal_to_##T,
static void (*const converters[])(const ad_scalar *, element *) = {TYPES_ALL(CONVERTER_ROW, )};

element constant_value(const ad_scalar *literal, ad_dtype dtype) {
    element out = {{0}};
    converters[dtype](literal, &out);
    return out;
}
