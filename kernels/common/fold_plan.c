#include "common/fold_plan.h"

#include <math.h>

bool fold_is_arithmetic(fold_op op) {
    return op == FOLD_SUM || op == FOLD_PRODUCT;
}

bool fold_gives_position(fold_op op) {
    return op == FOLD_ARGMIN || op == FOLD_ARGMAX;
}

ad_dtype fold_term_dtype(fold_op op, ad_dtype dtype) {
    if (dtype_kind_of(dtype) >= KIND_FLOAT) return dtype_promote(dtype, AD_FLOAT32);
    if (fold_is_arithmetic(op))
        return dtype == AD_BOOL || ad_dtype_size(dtype) == 8 ? AD_INT64 : AD_INT32;
    return dtype == AD_BOOL ? AD_UINT8 : dtype;
}

ad_dtype fold_total_dtype(fold_op op, ad_dtype dtype) {
    return fold_gives_position(op) ? AD_INT64 : fold_term_dtype(op, dtype);
}

ad_scalar fold_identity(fold_op op, ad_dtype dtype) {
    if (op == FOLD_SUM) return ad_complex(-0.0, -0.0); /* +0.0 would change the sign of -0.0 */
    if (op == FOLD_PRODUCT) return ad_int(1);

    const bool highest = op == FOLD_MIN || op == FOLD_ARGMIN;
    const double infinity = highest ? INFINITY : -INFINITY;
    const int64_t signed_max = INT64_MAX >> (64 - 8 * ad_dtype_size(dtype_real_part(dtype)));
    switch (dtype_kind_of(dtype)) {
    case KIND_BOOL: return ad_bool(highest);
    case KIND_UNSIGNED: return ad_uint(highest ? 2 * (uint64_t)signed_max + 1 : 0);
    case KIND_SIGNED: return ad_int(highest ? signed_max : -signed_max - 1);
    default: return ad_complex(infinity, infinity);
    }
}

static int64_t product(const int64_t *dim, int first, int end) {
    int64_t size = 1;
    for (int axis = first; axis < end; axis++)
        size *= dim[axis];
    return size;
}

int64_t fold_line_count(const fold_plan *plan) {
    return product(plan->terms.dim, 0, plan->kept);
}

int64_t fold_line_length(const fold_plan *plan) {
    return product(plan->terms.dim, plan->kept, plan->terms.rank);
}
