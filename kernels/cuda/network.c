/* sort_network: writes the comparator's prelude, and walks the network's merges. */
#include <assert.h>
#include <stddef.h>
#include <string.h>
#include <sys/param.h>

#include "cuda/codegen.h"
#include "cuda/order.h"

static_assert(NETWORK_MAX_FIELDS == MAX_SORT_OPERANDS && NETWORK_MAX_CAPTURES == MAX_CAPTURES,
              "device code cannot read bounds.h");

/* All that the kernels' text depends on. Operands and captures that the comparator does not read
 * are left out, and its inputs are renumbered to match. */
typedef struct network_recipe {
    network_shape shape;
    int field_count, capture_count, instruction_count;
    ad_dtype inputs[EXPR_MAX_INPUTS]; /* left fields, right fields, captures */
    instruction code[EXPR_MAX_INSTRUCTIONS];
} network_recipe;

typedef struct network_launch {
    network_params network;
    constant_slot constants[EXPR_MAX_CONSTANTS];
} network_launch;

static void write_list(FILE *out, const char *name, const ad_dtype *dtypes, int count) {
    fprintf(out, "#define %s(X)", name);
    for (int i = 0; i < count; i++)
        fprintf(out, " X(%d, %s)", i, dtype_tag(dtypes[i]));
    fputc('\n', out);
}

static void write_prelude(FILE *out, const void *recipe) {
    const network_recipe *r = recipe;
    fprintf(out, "#define ITEM_BITS %d\n#define TILE_BITS %d\n#define CONSTANT_SLOTS %d\n",
            r->shape.item_bits, r->shape.tile_bits,
            MAX(codegen_constant_count(r->code, r->instruction_count), 1));
    write_list(out, "FIELDS", r->inputs, r->field_count);
    write_list(out, "CAPTURES", r->inputs + 2 * r->field_count, r->capture_count);
    codegen_function(out, "less", r->code, r->instruction_count, r->inputs,
                     2 * r->field_count + r->capture_count);
}

/* Fills in the recipe's inputs and code, and the pointers that go with them. */
static void bind_inputs(const network_plan *plan, network_recipe *r, network_params *params) {
    const expression *less = plan->less;
    const int operands = plan->operand_count;
    ad_dtype read[EXPR_MAX_INPUTS] = {0};
    for (int i = 0; i < less->count; i++)
        if (less->code[i].kind == INSTRUCTION_INPUT)
            read[less->code[i].arg[0]] = less->code[i].dtype;
    for (int i = 0; i < operands; i++)
        r->field_count += read[i] || read[operands + i];

    int renumbered[EXPR_MAX_INPUTS] = {0};
    for (int i = 0, field = 0; i < operands; i++) {
        if (!read[i] && !read[operands + i]) continue;
        renumbered[i] = field;
        renumbered[operands + i] = r->field_count + field;
        r->inputs[field] = r->inputs[r->field_count + field] = plan->operands[i].dtype;
        params->fields[field] = plan->operands[i].data;
        params->strides[field++] = plan->operands[i].stride;
    }
    for (int i = 0; i < plan->capture_count; i++) {
        const int input = 2 * operands + i;
        if (!read[input]) continue;
        renumbered[input] = 2 * r->field_count + r->capture_count;
        r->inputs[renumbered[input]] = read[input];
        params->captures[r->capture_count++] = plan->captures[i];
    }

    r->instruction_count = less->count;
    for (int i = 0; i < less->count; i++) {
        r->code[i] = less->code[i];
        if (r->code[i].kind == INSTRUCTION_INPUT)
            r->code[i].arg[0] = (uint16_t)renumbered[r->code[i].arg[0]];
    }
}

typedef struct network {
    stream *stream;
    size_t record_bytes;
    network_recipe recipe;
    network_launch launch;
} network;

static ad_status launch(network *n, const char *entry, launch_shape shape, ad_error *err) {
    const kernel_spec spec = {
        .file = "network.cu",
        .entry = entry,
        .recipe = &n->recipe,
        .recipe_bytes = offsetof(network_recipe, code) +
                        (size_t)n->recipe.instruction_count * sizeof(instruction),
        .write_prelude = write_prelude,
    };
    return kernel_launch(n->stream, &spec, shape, &n->launch, sizeof n->launch, err);
}

static ad_status launch_tiles(network *n, ad_error *err) {
    network_params *p = &n->launch.network;
    const network_shape shape = n->recipe.shape;
    p->blocks_per_row = (uint32_t)ceil_div(p->length, 1 << shape.tile_bits);
    const int64_t blocks =
        ceil_div(p->count, 1 << (shape.tile_bits - p->span_bits)) * p->blocks_per_row;
    const int threads = MIN(1 << (shape.tile_bits - shape.item_bits), ORDER_THREADS);
    return launch(n, "network_tiles",
                  (launch_shape){blocks, threads, n->record_bytes << shape.tile_bits}, err);
}

static ad_status launch_across(network *n, ad_error *err) {
    network_params *p = &n->launch.network;
    const int64_t reach = INT64_C(2) << p->top; /* the steps keep to blocks of this many slots */
    const int64_t units = ceil_div(p->length, reach) * reach >> n->recipe.shape.item_bits;
    p->blocks_per_row = (uint32_t)ceil_div(units, ORDER_THREADS);
    return launch(n, "network_across",
                  (launch_shape){p->count * p->blocks_per_row, ORDER_THREADS, 0}, err);
}

ad_status cuda_sort_network(stream *s, const network_plan *plan, ad_error *err) {
    network n = {.stream = s, .record_bytes = sizeof(uint32_t)};
    network_params *p = &n.launch.network;
    bind_inputs(plan, &n.recipe, p);
    codegen_constants(plan->less, n.launch.constants);
    for (int i = 0; i < n.recipe.field_count; i++)
        n.record_bytes += ad_dtype_size(n.recipe.inputs[i]);
    const network_shape shape =
        network_shape_for(n.record_bytes, plan->less->count, device_limits_of(s));
    n.recipe.shape = shape;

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
