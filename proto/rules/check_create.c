/* Ops that make an array from nothing. */
#include <assert.h>
#include <math.h>

#include "rules/checks.h"

static ad_status choose_home(op_node *node, ad_dtype dtype, ad_placement placement, ad_error *err) {
    TRY(check_dtype(dtype, err));
    TRY(check_placement(placement, err));
    node->placement = placement;
    return AD_OK;
}

ad_status check_alloc(op_node *node, ad_error *err) {
    const form_params *form = &node->params.form;
    TRY(choose_home(node, form->dtype, form->placement, err));
    TRY(check_order(form->order, err));
    return add_output(node, form->dtype, form->shape.rank, form->shape.dim, form->order, err);
}

ad_status check_full(op_node *node, ad_error *err) {
    TRY(check_alloc(node, err));
    return literal_check(&node->params.form.value, node->params.form.dtype, err);
}

static ad_status too_long(ad_error *err) {
    return fail(err, AD_LIMIT_EXCEEDED, "the range is past the limit of 2^40 elements.");
}

static __int128 exact(const ad_scalar *integer) {
    return integer->dtype == AD_INT64 ? (__int128)integer->as.i : (__int128)integer->as.u;
}

static ad_status count_integers(const range_params *range, int64_t *length, ad_error *err) {
    const __int128 start = exact(&range->start), step = exact(&range->step);
    assert(step != 0);
    const __int128 span = exact(&range->stop) - start;
    const __int128 count = (span + step - (step > 0 ? 1 : -1)) / step;
    if (count > MAX_ELEMENTS) return too_long(err);
    *length = count > 0 ? (int64_t)count : 0;
    if (*length == 0) return AD_OK;

    const __int128 last = start + (count - 1) * step;
    const ad_scalar last_literal = last < 0 ? ad_int((int64_t)last) : ad_uint((uint64_t)last);
    TRY(literal_check(&range->start, range->dtype, err));
    return literal_check(&last_literal, range->dtype, err);
}

static ad_status count_floats(const range_params *range, int64_t *length, ad_error *err) {
    const double span = literal_real(&range->stop) - literal_real(&range->start);
    const double step = literal_real(&range->step), count = ceil(span / step);
    if (isnan(count)) return fail(err, AD_INVALID_ARGUMENT, "the range's length is not a number.");
    if (count > (double)MAX_ELEMENTS) return too_long(err);
    /* A step so long that the quotient underflows still leaves the start. */
    const bool not_empty = step > 0 ? span > 0 : span < 0;
    *length = not_empty ? (int64_t)fmax(count, 1) : 0;
    return AD_OK;
}

ad_status check_arange(op_node *node, ad_error *err) {
    const range_params *range = &node->params.range;
    TRY(choose_home(node, range->dtype, range->placement, err));
    if (range->dtype == AD_BOOL) return fail(err, AD_DTYPE_MISMATCH, "there is no range of bool.");

    bool integers = true;
    const ad_scalar *const arguments[] = {&range->start, &range->stop, &range->step};
    for (size_t i = 0; i < COUNT_OF(arguments); i++) {
        TRY(literal_check(arguments[i], AD_FLOAT64, err));
        integers &= dtype_is_integer(arguments[i]->dtype);
    }
    if (literal_real(&range->step) == 0) return fail(err, AD_INVALID_ARGUMENT, "the step is 0.");
    if (!integers && dtype_is_integer(range->dtype))
        return fail_hint(err, AD_DTYPE_MISMATCH, "Make a float range and cast it.",
                         "a range of %s needs an integer start, stop and step.",
                         ad_dtype_name(range->dtype));

    int64_t length;
    TRY(integers ? count_integers(range, &length, err) : count_floats(range, &length, err));
    return add_output(node, range->dtype, 1, &length, AD_ROW_MAJOR, err);
}

ad_status check_linspace(op_node *node, ad_error *err) {
    const range_params *range = &node->params.range;
    TRY(choose_home(node, range->dtype, range->placement, err));
    TRY(literal_check(&range->start, range->dtype, err));
    TRY(literal_check(&range->stop, range->dtype, err));
    return add_output(node, range->dtype, 1, &range->count, AD_ROW_MAJOR, err);
}

ad_status check_eye(op_node *node, ad_error *err) {
    const shaping_params *params = &node->params.shaping;
    TRY(choose_home(node, params->dtype, params->placement, err));
    if (params->lengths.rank != 2)
        return fail(err, AD_INVALID_ARGUMENT, "a matrix has 2 lengths, not %d.",
                    params->lengths.rank);
    return add_output(node, params->dtype, 2, params->lengths.dim, AD_ROW_MAJOR, err);
}
