#include "rules/dtype.h"

#include <inttypes.h>
#include <math.h>

static const struct {
    const char *name, *tag;
    size_t size;
    dtype_kind kind;
} dtypes[DTYPE_END] = {
    [AD_BOOL] = {"bool", "b8", 1, KIND_BOOL},
    [AD_INT8] = {"int8", "i8", 1, KIND_SIGNED},
    [AD_INT16] = {"int16", "i16", 2, KIND_SIGNED},
    [AD_INT32] = {"int32", "i32", 4, KIND_SIGNED},
    [AD_INT64] = {"int64", "i64", 8, KIND_SIGNED},
    [AD_UINT8] = {"uint8", "u8", 1, KIND_UNSIGNED},
    [AD_UINT16] = {"uint16", "u16", 2, KIND_UNSIGNED},
    [AD_UINT32] = {"uint32", "u32", 4, KIND_UNSIGNED},
    [AD_UINT64] = {"uint64", "u64", 8, KIND_UNSIGNED},
    [AD_FLOAT16] = {"float16", "f16", 2, KIND_FLOAT},
    [AD_BFLOAT16] = {"bfloat16", "bf16", 2, KIND_FLOAT},
    [AD_FLOAT32] = {"float32", "f32", 4, KIND_FLOAT},
    [AD_FLOAT64] = {"float64", "f64", 8, KIND_FLOAT},
    [AD_COMPLEX64] = {"complex64", "c64", 8, KIND_COMPLEX},
    [AD_COMPLEX128] = {"complex128", "c128", 16, KIND_COMPLEX},
};

bool dtype_valid(ad_dtype dtype) {
    return dtype >= AD_BOOL && dtype < DTYPE_END;
}

const char *ad_dtype_name(ad_dtype dtype) {
    return dtype_valid(dtype) ? dtypes[dtype].name : "invalid";
}

size_t ad_dtype_size(ad_dtype dtype) {
    return dtype_valid(dtype) ? dtypes[dtype].size : 0;
}

dtype_kind dtype_kind_of(ad_dtype dtype) {
    return dtypes[dtype].kind;
}

bool dtype_is_integer(ad_dtype dtype) {
    return dtypes[dtype].kind == KIND_SIGNED || dtypes[dtype].kind == KIND_UNSIGNED;
}

const char *dtype_tag(ad_dtype dtype) {
    return dtypes[dtype].tag;
}

ad_dtype dtype_unsigned(size_t bytes) {
    return (ad_dtype)(AD_UINT8 + __builtin_ctzl(bytes));
}

ad_dtype dtype_real_part(ad_dtype dtype) {
    return dtype == AD_COMPLEX64 ? AD_FLOAT32 : dtype == AD_COMPLEX128 ? AD_FLOAT64 : dtype;
}

static ad_dtype complex_of(ad_dtype real) {
    return real == AD_FLOAT64 ? AD_COMPLEX128 : AD_COMPLEX64;
}

ad_dtype dtype_promote(ad_dtype a, ad_dtype b) {
    if (a == b) return a;
    const ad_dtype low = dtypes[a].kind <= dtypes[b].kind ? a : b, high = low == a ? b : a;
    const dtype_kind kind = dtypes[high].kind;
    const size_t low_size = dtypes[dtype_real_part(low)].size;
    const size_t high_size = dtypes[dtype_real_part(high)].size;
    if (low == AD_BOOL) return high;
    if (dtypes[low].kind == kind) {
        if (low_size == high_size) return AD_FLOAT32; /* float16 and bfloat16 */
        return low_size > high_size ? low : high;
    }

    /* It takes twice an integer's width to hold it in a higher kind. */
    const size_t needed = dtype_is_integer(low) ? 2 * low_size : low_size;
    if (needed <= high_size) return high;
    if (kind == KIND_SIGNED)
        return needed > 8 ? AD_FLOAT64 : (ad_dtype)(AD_INT8 + __builtin_ctzl(needed));
    const ad_dtype real = needed > 4 ? AD_FLOAT64 : AD_FLOAT32;
    return kind == KIND_COMPLEX ? complex_of(real) : real;
}

ad_dtype dtype_promote_set(uint32_t set) {
    ad_dtype promoted = AD_BOOL;
    for (ad_dtype dtype = DTYPE_END - 1; dtype > AD_BOOL; dtype--) /* the highest kinds first */
        if (set & 1U << dtype) promoted = dtype_promote(promoted, dtype);
    return promoted;
}

ad_dtype dtype_promote_literal(ad_dtype array, const ad_scalar *literal) {
    const dtype_kind kind = dtypes[array].kind;
    if (dtype_is_integer(literal->dtype)) return kind == KIND_BOOL ? literal->dtype : array;
    if (kind >= dtypes[literal->dtype].kind) return array;
    return kind == KIND_FLOAT ? complex_of(array) : literal->dtype;
}

ad_dtype ad_result_type(int dtype_count, const ad_dtype *given, int literal_count,
                        const ad_scalar *literals) {
    uint32_t set = 0;
    for (int i = 0; i < dtype_count; i++) {
        if (!dtype_valid(given[i])) return 0;
        set |= 1U << given[i];
    }
    if (!set) return 0;
    ad_dtype promoted = dtype_promote_set(set);
    for (int i = 0; i < literal_count; i++) {
        if (!dtype_valid(literals[i].dtype)) return 0;
        promoted = dtype_promote_literal(promoted, &literals[i]);
    }
    return promoted;
}

ad_status dtype_check_cast(ad_dtype from, ad_dtype to, ad_error *err) {
    if (dtypes[from].kind != KIND_COMPLEX || dtypes[to].kind == KIND_COMPLEX || to == AD_BOOL)
        return AD_OK;
    error_set(err, AD_DTYPE_MISMATCH, "a cast from %s to %s would drop the imaginary part.",
              ad_dtype_name(from), ad_dtype_name(to));
    error_hint(err, AD_FIX_NONE, "Take the real part first, if that is what you want.");
    err->expected.dtype = to;
    err->actual.dtype = from;
    return AD_DTYPE_MISMATCH;
}

double literal_real(const ad_scalar *literal) {
    if (literal->dtype == AD_INT64 || literal->dtype == AD_BOOL) return (double)literal->as.i;
    return literal->dtype == AD_UINT64 ? (double)literal->as.u : literal->as.f[0];
}

static bool integer_holds(ad_dtype dtype, const ad_scalar *literal) {
    const bool is_signed = dtypes[dtype].kind == KIND_SIGNED;
    const int bits = 8 * (int)dtypes[dtype].size - is_signed;
    const uint64_t max = UINT64_MAX >> (64 - bits);
    if (literal->dtype == AD_FLOAT64) {
        const double whole = trunc(literal->as.f[0]), end = ldexp(1, bits);
        return whole < end && whole >= (is_signed ? -end : 0);
    }
    if (literal->dtype == AD_INT64 && literal->as.i < 0) return is_signed && ~literal->as.u <= max;
    return literal->as.u <= max;
}

ad_status literal_check(const ad_scalar *literal, ad_dtype dtype, ad_error *err) {
    const ad_dtype own = literal->dtype;
    if (own != AD_BOOL && own != AD_INT64 && own != AD_UINT64 && own != AD_FLOAT64 &&
        own != AD_COMPLEX128)
        return fail(err, AD_INVALID_ARGUMENT,
                    "a number is missing, or is not a bool, int, uint, float or complex.");
    TRY(dtype_check_cast(own, dtype, err));
    if (!dtype_is_integer(dtype) || integer_holds(dtype, literal)) return AD_OK;

    const char *name = ad_dtype_name(dtype);
    if (own == AD_INT64)
        return fail(err, AD_INVALID_ARGUMENT, "%" PRId64 " does not fit in %s.", literal->as.i,
                    name);
    if (own == AD_UINT64)
        return fail(err, AD_INVALID_ARGUMENT, "%" PRIu64 " does not fit in %s.", literal->as.u,
                    name);
    return fail(err, AD_INVALID_ARGUMENT, "%g does not fit in %s.", literal->as.f[0], name);
}

ad_scalar ad_bool(bool value) {
    return (ad_scalar){.dtype = AD_BOOL, .as.i = value};
}

ad_scalar ad_int(int64_t value) {
    return (ad_scalar){.dtype = AD_INT64, .as.i = value};
}

ad_scalar ad_uint(uint64_t value) {
    return (ad_scalar){.dtype = AD_UINT64, .as.u = value};
}

ad_scalar ad_float(double value) {
    return (ad_scalar){.dtype = AD_FLOAT64, .as.f = {value, 0}};
}

ad_scalar ad_complex(double real, double imag) {
    return (ad_scalar){.dtype = AD_COMPLEX128, .as.f = {real, imag}};
}
