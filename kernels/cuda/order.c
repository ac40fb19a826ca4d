/* What the ordering primitives share, and the one that is a single launch. */
#include "order.h"

#include <stdio.h>
#include <sys/param.h>

order_call order_call_of(stream *s, ad_dtype dtype, ad_error *err) {
    return (order_call){s, dtype, ad_dtype_size(dtype), device_limits_of(s), err};
}

key_rows key_rows_of(const row_set *rows, bool descending) {
    return (key_rows){rows->data, rows->count, rows->stride, (uint32_t)rows->length, descending};
}

row_sort row_sort_of(const sort_plan *plan) {
    return (row_sort){.in = key_rows_of(&plan->keys, plan->descending),
                      .out = {plan->values, plan->order, (uint32_t)plan->keep,
                              plan->order_dtype == AD_INT64 ? 8 : 4}};
}

order_defines order_defines_of(const order_call *call, int items) {
    order_defines defines = {{0}};
    snprintf(defines.text, sizeof defines.text,
             "#define KEY %s\n#define KEY_BITS %zu\n#define KEY_IS_FLOAT %d\n"
             "#define KEY_IS_BOOL %d\n#define ITEMS %d\n",
             dtype_tag(call->dtype), 8 * call->key_bytes, dtype_kind_of(call->dtype) == KIND_FLOAT,
             call->dtype == AD_BOOL, items);
    return defines;
}

ad_status order_launch(const order_call *call, const char *name, int items, launch_shape shape,
                       const void *params, size_t params_bytes) {
    char file[32];
    snprintf(file, sizeof file, "%s.cu", name);
    const order_defines defines = order_defines_of(call, items);
    const kernel_spec spec = {file, name, defines.text};
    return kernel_launch(call->stream, &spec, shape, params, params_bytes, call->err);
}

ad_status order_scratch(const order_call *call, int64_t count, size_t element_bytes, void **out) {
    const stream_owner *owner = &call->stream->owner;
    return owner->scratch(owner->context, (size_t)count * element_bytes, out, call->err);
}

ad_status order_scratch_rows(const order_call *call, int64_t count, uint32_t keep, bool with_order,
                             sorted_rows *out) {
    *out = (sorted_rows){.keep = keep, .order_bytes = sizeof(uint32_t)};
    TRY(order_scratch(call, count * keep, call->key_bytes, &out->values));
    return with_order ? order_scratch(call, count * keep, sizeof(uint32_t), &out->order) : AD_OK;
}

ad_status cuda_search(stream *s, const search_plan *plan, ad_error *err) {
    const order_call call = order_call_of(s, plan->dtype, err);
    const search_params params = {plan->table,        plan->values,      (i64 *)plan->out,
                                  plan->table_length, plan->value_count, plan->right};
    const int64_t blocks = ceil_div(plan->value_count, ORDER_THREADS);
    const launch_shape shape = {MIN(blocks, MAX_GRID_BLOCKS), ORDER_THREADS, 0};
    return order_launch(&call, "search", 0, shape, &params, sizeof params);
}
