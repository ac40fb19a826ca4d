#include "ops/rows.h"

static ad_status search_part(job *j, const tensor *table, const tensor *values, bool right,
                             const tensor *out) {
    const int mark = job_mark(j);
    tensor dense;
    TRY(lower_dense(j, table, values->desc.dtype, &dense));
    const search_plan plan = {.dtype = values->desc.dtype,
                              .right = right,
                              .table = tensor_data(&dense),
                              .values = tensor_data(values),
                              .table_length = row_length(table),
                              .value_count = desc_size(&values->desc),
                              .out = tensor_data(out)};
    TRY(LAUNCH(j, search, &plan));
    job_rewind(j, mark);
    return AD_OK;
}

static ad_status add_to(job *j, const tensor *total, const tensor *part) {
    expression e;
    expr_init(&e);
    const int a = expr_input(&e, 0, AD_INT64), b = expr_input(&e, 1, AD_INT64);
    expr_finish(&e, expr_binary(&e, AD_ADD, a, b));
    const tensor in[] = {*total, *part};
    return lower_map(j, &e, total, 2, in);
}

/* A table that must be widened may not fit the budget whole. The answers for its parts add up. */
static ad_status search_in_parts(job *j, const tensor *table, const tensor *values, bool right,
                                 size_t budget, const tensor *out) {
    const int64_t length = row_length(table);
    const size_t room = budget - desc_bytes(&values->desc) - desc_bytes(&out->desc);
    const int64_t step = (int64_t)(room / ad_dtype_size(values->desc.dtype));
    if (length <= step) return search_part(j, table, values, right, out);

    tensor counts;
    TRY(job_temporary(j, AD_INT64, out->desc.rank, out->desc.dim, &counts));
    for (int64_t start = 0; start < length; start += step) {
        const tensor part =
            rows_narrow(table, start, length - start < step ? length - start : step, 1);
        TRY(search_part(j, &part, values, right, start == 0 ? out : &counts));
        if (start > 0) TRY(add_to(j, out, &counts));
    }
    return AD_OK;
}

/* A value with its top bit set has wrapped on its way to the table's signedness. It lies before an
 * unsigned table, and after a signed one. */
static ad_status place_wrapped(job *j, const tensor *table, const tensor *values,
                               const tensor *out) {
    const bool after = dtype_kind_of(table->desc.dtype) == KIND_SIGNED;
    const ad_scalar zero = {.dtype = AD_INT64};
    const ad_scalar end = {.dtype = AD_INT64, .as.i = after ? row_length(table) : 0};
    expression e;
    expr_init(&e);
    const int found = expr_input(&e, 0, AD_INT64);
    const int value = expr_cast(&e, expr_input(&e, 1, values->desc.dtype), AD_INT64);
    const int wrapped = expr_binary(&e, AD_LESS, value, expr_constant(&e, zero, AD_INT64));
    expr_finish(&e, expr_where(&e, wrapped, expr_constant(&e, end, AD_INT64), found));
    const tensor in[] = {*out, *values};
    return lower_map(j, &e, out, 2, in);
}

ad_status lower_searchsorted(job *j, const op_node *node, const tensor *in, const tensor *out) {
    const tensor *table = &in[0];
    if (row_length(table) == 0) return lower_fill(j, out, (ad_scalar){.dtype = AD_INT64});

    /* uint64 and a signed integer promote to float64, which would tie distinct large values. */
    ad_dtype dtype = dtype_promote(table->desc.dtype, in[1].desc.dtype);
    const bool wraps = dtype_is_integer(table->desc.dtype) && dtype_is_integer(in[1].desc.dtype) &&
                       !dtype_is_integer(dtype);
    if (wraps) dtype = table->desc.dtype == AD_UINT64 ? AD_UINT64 : AD_INT64;

    tensor values;
    TRY(lower_dense(j, &in[1], dtype, &values));
    const bool right = node->params.ordering.side == AD_SIDE_RIGHT;
    TRY(search_in_parts(j, table, &values, right, scratch_budget(node), out));
    return wraps ? place_wrapped(j, table, &values, out) : AD_OK;
}
