/* The ordering primitives of backend_ops, and what their launch code shares. */
#pragma once

#include "order_plan.h"

ad_status cuda_sort_rows(stream *s, const sort_plan *plan, ad_error *err);
ad_status cuda_select_rows(stream *s, const sort_plan *plan, ad_error *err);
ad_status cuda_bracket_rows(stream *s, const bracket_plan *plan, ad_error *err);
ad_status cuda_sort_network(stream *s, const network_plan *plan, ad_error *err);
bool cuda_can_sort_by_key(const stream *s, const keyed_plan *plan);
ad_status cuda_sort_by_key(stream *s, const keyed_plan *plan, ad_error *err);
ad_status cuda_search(stream *s, const search_plan *plan, ad_error *err);

/* One call of a primitive that compares keys. */
typedef struct order_call {
    stream *stream;
    ad_dtype dtype;
    size_t key_bytes;
    const device_limits *limits;
    ad_error *err;
} order_call;

order_call order_call_of(stream *s, ad_dtype dtype, ad_error *err);
key_rows key_rows_of(const row_set *rows, bool descending);
row_sort row_sort_of(const sort_plan *plan);

typedef struct order_defines {
    char text[160]; /* 0 after its end */
} order_defines;

/* What order.cuh and tile.cuh need. `items` is 0 for a kernel with no tile. */
order_defines order_defines_of(const order_call *call, int items);

/* Launches the kernel `name` of `name`.cu for the call's dtype. */
ad_status order_launch(const order_call *call, const char *name, int items, launch_shape shape,
                       const void *params, size_t params_bytes);

ad_status order_scratch(const order_call *call, int64_t count, size_t element_bytes, void **out);

/* Scratch for the values of `count` rows of `keep`, and for 32-bit positions if `with_order`. */
ad_status order_scratch_rows(const order_call *call, int64_t count, uint32_t keep, bool with_order,
                             sorted_rows *out);

/* Sorts rows of any length. Labels go only with an order, and only a sort in tiles can keep less
 * than the whole row. */
ad_status order_sort(const order_call *call, const row_sort *sort);
