/* sort_network: walks the merges of the network. */
#include <assert.h>
#include <sys/param.h>

#include "cuda/row_expr.h"

typedef struct network_launch {
    network_params network;
    constant_slot constants[EXPR_MAX_CONSTANTS];
} network_launch;

typedef struct network {
    stream *stream;
    size_t record_bytes;
    network_shape shape;
    row_expr less;
    network_launch launch;
} network;

static ad_status launch(network *n, const char *entry, launch_shape shape, ad_error *err) {
    const kernel_spec spec = row_expr_kernel(&n->less, "network.cu", entry);
    return kernel_launch(n->stream, &spec, shape, &n->launch, sizeof n->launch, err);
}

static ad_status launch_tiles(network *n, ad_error *err) {
    network_params *p = &n->launch.network;
    const network_shape shape = n->shape;
    p->blocks_per_row = (uint32_t)ceil_div(p->length, 1 << shape.tile_bits);
    const int64_t blocks =
        ceil_div(p->count, 1 << (shape.tile_bits - p->span_bits)) * p->blocks_per_row;
    const int threads = MIN(1 << (shape.tile_bits - shape.item_bits), ORDER_THREADS);
    return launch(n, "network_tiles",
                  (launch_shape){blocks, threads, n->record_bytes << shape.tile_bits}, err);
}

static ad_status launch_across(network *n, ad_error *err) {
    network_params *p = &n->launch.network;
    assert(p->top >= 0 && p->top < 32);
    const int64_t reach = INT64_C(2) << p->top; /* the steps keep to blocks of this many slots */
    const int64_t units = ceil_div(p->length, reach) * reach >> n->shape.item_bits;
    p->blocks_per_row = (uint32_t)ceil_div(units, ORDER_THREADS);
    return launch(n, "network_across",
                  (launch_shape){p->count * p->blocks_per_row, ORDER_THREADS, 0}, err);
}

ad_status cuda_sort_network(stream *s, const network_plan *plan, ad_error *err) {
    network n = {.stream = s};
    network_params *p = &n.launch.network;
    row_expr_bind(plan->less, plan->operand_count, plan->operands, plan->captures, &n.less,
                  &p->inputs);
    codegen_constants(plan->less, n.launch.constants);
    n.record_bytes = sizeof(uint32_t) + row_expr_field_bytes(&n.less);
    const network_shape shape =
        network_shape_for(n.record_bytes, plan->less->count, device_limits_of(s));
    n.shape = shape;
    snprintf(n.less.defines.text, sizeof n.less.defines.text,
             "#define ITEM_BITS %d\n#define TILE_BITS %d\n", shape.item_bits, shape.tile_bits);

    const int levels = MAX(ceil_log2(plan->operands[0].length), 1);
    p->order = plan->order;
    p->count = plan->operands[0].count;
    p->length = (uint32_t)plan->operands[0].length;
    p->span_bits = MIN(levels, shape.tile_bits);
    p->level = 1;
    TRY(launch_tiles(&n, err));
    for (p->level = shape.tile_bits + 1; p->level <= levels; p->level++) {
        for (p->top = p->level - 1; p->top >= shape.tile_bits; p->top -= shape.item_bits)
            TRY(launch_across(&n, err));
        TRY(launch_tiles(&n, err));
    }
    return AD_OK;
}
