/* Random numbers. */
#include "rules/checks.h"

static ad_status refuse_dtype(ad_dtype dtype, const char *wanted, ad_error *err) {
    error_set(err, AD_DTYPE_MISMATCH, "it draws %s, not %s.", wanted, ad_dtype_name(dtype));
    error_hint(err, AD_FIX_NONE, "Draw those and cast them.");
    err->actual.dtype = dtype;
    return AD_DTYPE_MISMATCH;
}

static ad_status add_draws(op_node *node, ad_error *err) {
    const random_params *p = &node->params.random;
    TRY(check_dtype(p->dtype, err));
    TRY(check_placement(p->placement, err));
    node->placement = p->placement;
    return add_output(node, p->dtype, p->shape.rank, p->shape.dim, AD_ROW_MAJOR, err);
}

ad_status check_random_floats(op_node *node, ad_error *err) {
    TRY(add_draws(node, err));
    const ad_dtype dtype = node->params.random.dtype;
    return dtype_kind_of(dtype) == KIND_FLOAT ? AD_OK : refuse_dtype(dtype, "real floats", err);
}

static ad_status check_bound(const ad_scalar *bound, ad_dtype dtype, ad_error *err) {
    TRY(literal_check(bound, dtype, err));
    if (dtype_kind_of(bound->dtype) >= KIND_FLOAT)
        return fail(err, AD_DTYPE_MISMATCH, "low and high must be integers.");
    if (dtype == AD_BOOL && bound->as.u > 1)
        return fail(err, AD_INVALID_ARGUMENT, "for bool, low and high must be 0 or 1.");
    return AD_OK;
}

ad_status check_random_integers(op_node *node, ad_error *err) {
    TRY(add_draws(node, err));
    const random_params *p = &node->params.random;
    const dtype_kind kind = dtype_kind_of(p->dtype);
    if (kind >= KIND_FLOAT) return refuse_dtype(p->dtype, "integers or bools", err);
    TRY(check_bound(&p->low, p->dtype, err));
    TRY(check_bound(&p->high, p->dtype, err));
    if (kind == KIND_SIGNED ? p->low.as.i <= p->high.as.i : p->low.as.u <= p->high.as.u)
        return AD_OK;
    return fail_hint(err, AD_INVALID_ARGUMENT, "Both are included in the range.",
                     "low is above high, so there is nothing to draw.");
}
