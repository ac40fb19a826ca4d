/* The check behind each row of the op table, and what they share. op_check() has already counted
 * the inputs, matched their placements, and set node->placement to theirs. */
#pragma once

#include "rules/op.h"

typedef ad_status check_fn(op_node *node, ad_error *err);

check_fn check_alloc, check_full, check_arange, check_eye, check_linspace;
check_fn check_random_floats, check_random_integers;
check_fn check_slice, check_index, check_permute, check_flip, check_broadcast, check_reinterpret,
    check_reshape;
check_fn check_cast, check_to, check_transfer, check_assign, check_fill;
check_fn check_elementwise, check_snapshot;
check_fn check_concat, check_stack, check_roll, check_pad, check_repeat, check_repeat_each,
    check_tile, check_triangle, check_resize;
check_fn check_matmul, check_conv, check_conv_transpose;
check_fn check_gather, check_take_along_axis, check_scatter, check_gather_masked,
    check_scatter_masked;
check_fn check_nonzero, check_unique, check_bincount, check_histogram;
check_fn check_reduce, check_cumulative, check_normalize, check_pool;
check_fn check_sort, check_argsort, check_topk, check_median, check_quantile, check_searchsorted;

/* fail(), blaming input `index`. The error's `actual` describes that input. */
#define fail_input(node, index, err, code, ...) \
    (error_set((err), (code), __VA_ARGS__), blame_input((node), (index), (err)), (code))
void blame_input(const op_node *node, int index, ad_error *err);

/* Refuses a value of the enum `what` outside [first, last]. */
ad_status check_enum(int value, int first, int last, const char *what, ad_error *err);
ad_status check_dtype(ad_dtype dtype, ad_error *err);
ad_status check_placement(ad_placement placement, ad_error *err);
ad_status check_order(ad_order order, ad_error *err);

/* A value of 0 selects `fallback`. Libraries take these as 32-bit integers. */
ad_status check_spatial(int64_t *value, int64_t fallback, const char *what, ad_error *err);

ad_status check_same_shape(const op_node *node, int index, int as, ad_error *err);
ad_status check_cast_of(const op_node *node, int index, ad_dtype to, ad_error *err);

/* Refuses a first input that is not (batch, channels) followed by 1 to 3 spatial axes. */
ad_status check_images(const op_node *node, ad_error *err);

/* Broadcasts *desc, a copy of input `index`, or explains why it cannot; `to` words the shape. */
ad_status broadcast_input(const op_node *node, int index, array_desc *desc, const ad_shape *shape,
                          const char *to, ad_error *err);

/* The shape that the inputs from `first` on broadcast to. */
ad_status common_shape(const op_node *node, int first, ad_shape *shape, ad_error *err);

ad_status refuse_complex(const op_node *node, int index, ad_error *err);

/* Appends a dense output in node->placement. */
ad_status add_output(op_node *node, ad_dtype dtype, int rank, const int64_t *dim, ad_order order,
                     ad_error *err);
