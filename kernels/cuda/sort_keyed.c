/* sort_by_key: one launch that computes keys, sorts them and moves the operands. */
#include "cuda/row_expr.h"

typedef struct keyed_launch {
    keyed_params keyed;
    constant_slot constants[EXPR_MAX_CONSTANTS];
} keyed_launch;

static key_rows shape_of(const keyed_plan *plan) {
    key_rows rows = key_rows_of(&plan->operands[0], plan->descending);
    rows.data = NULL;
    rows.stride = rows.length;
    return rows;
}

bool cuda_can_sort_by_key(const stream *s, const keyed_plan *plan) {
    for (int i = 0; i < plan->operand_count; i++)
        if (plan->operands[i].count > 1 && plan->operands[i].stride != plan->operands[i].length)
            return false;
    const key_rows rows = shape_of(plan);
    return keyed_sort_pays(&rows, ad_dtype_size(expr_dtype(plan->key)), plan->key->count,
                           device_limits_of(s));
}

ad_status cuda_sort_by_key(stream *s, const keyed_plan *plan, ad_error *err) {
    const order_call call = order_call_of(s, expr_dtype(plan->key), err);
    const row_sort sort = {.in = shape_of(plan), .out.keep = (uint32_t)plan->operands[0].length};
    const tile_launch tiles = tile_launch_for(&sort, call.key_bytes, call.limits);

    keyed_launch launch = {{.tile = tiles.params, .operand_count = (uint32_t)plan->operand_count}};
    for (int i = 0; i < plan->operand_count; i++) {
        launch.keyed.operands[i] = plan->operands[i].data;
        launch.keyed.sorted[i] = plan->sorted[i];
        launch.keyed.element_bytes[i] = (uint32_t)ad_dtype_size(plan->operands[i].dtype);
    }
    row_expr key;
    row_expr_bind(plan->key, plan->operand_count, plan->operands, plan->captures, &key,
                  &launch.keyed.inputs);
    codegen_constants(plan->key, launch.constants);
    key.defines = order_defines_of(&call, tiles.items);
    const kernel_spec spec = row_expr_kernel(&key, "sort_keyed.cu", "sort_keyed");
    return kernel_launch(s, &spec, tiles.shape, &launch, sizeof launch, err);
}
