/* Dtypes: kinds, promotion, and which literals fit them. */
#pragma once

#include "rules/error.h"

#define DTYPE_END (AD_COMPLEX128 + 1)

/* In promotion order. */
typedef enum dtype_kind {
    KIND_BOOL,
    KIND_UNSIGNED,
    KIND_SIGNED,
    KIND_FLOAT,
    KIND_COMPLEX
} dtype_kind;

bool dtype_valid(ad_dtype dtype);

/* The functions below take valid dtypes only. */
dtype_kind dtype_kind_of(ad_dtype dtype);
bool dtype_is_integer(ad_dtype dtype);    /* signed or unsigned; not bool */
const char *dtype_tag(ad_dtype dtype);    /* its type in scalar.h: "f32" */
ad_dtype dtype_unsigned(size_t bytes);    /* of 1, 2, 4 or 8 bytes */
ad_dtype dtype_real_part(ad_dtype dtype); /* a real dtype is its own real part */

/* NumPy 2's result_type. bfloat16 promotes like float16, and the two together give float32. */
ad_dtype dtype_promote(ad_dtype a, ad_dtype b);

/* The same for all whose bit, 1 << dtype, is set. Promoting them in pairs would depend on their
 * order: int8 and uint8 give int16, which float16 does not hold, though it holds both. */
ad_dtype dtype_promote_set(uint32_t set);

/* The dtype in which an array meets a literal: the array's, unless the literal's kind is higher. */
ad_dtype dtype_promote_literal(ad_dtype array, const ad_scalar *literal);

/* Refuses complex to real, which would drop the imaginary part. */
ad_status dtype_check_cast(ad_dtype from, ad_dtype to, ad_error *err);

/* Refuses a malformed literal, and one whose value `dtype` cannot hold. Floats round, and a
 * fraction is cut off for an integer dtype, as in NumPy. */
ad_status literal_check(const ad_scalar *literal, ad_dtype dtype, ad_error *err);

/* The real part of a well-formed literal, rounded to a double. */
double literal_real(const ad_scalar *literal);
