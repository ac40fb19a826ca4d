/* Specialising and launching device/map.cu. */
#include <stddef.h>
#include <string.h>

#include "cuda/codegen.h"
#include "cuda/device/map_params.h"
#include "cuda/map.h"

_Static_assert(MAP_MAX_RANK == AD_MAX_RANK, "device code cannot read arrayd.h");

/* Below this many elements, packs do not repay a second launch for those left over. */
#define MIN_ELEMENTS_FOR_TAIL (1 << 16)

/* All that the kernel's text depends on. `code` is used only as far as `count`. */
typedef struct map_recipe {
    uint16_t count;
    uint8_t input_count, lanes, items, unused;
    uint8_t dtype[EXPR_MAX_INPUTS];
    bool is_counter[EXPR_MAX_INPUTS];
    instruction code[EXPR_MAX_INSTRUCTIONS];
} map_recipe;

typedef struct map_launch {
    map_header header;
    map_access access[1 + EXPR_MAX_INPUTS];
    constant_slot room[EXPR_MAX_CONSTANTS]; /* the constants follow the accesses in use */
} map_launch;

static int at_least_one(int count) {
    return count > 0 ? count : 1;
}

static void write_prelude(FILE *out, const void *context) {
    const map_recipe *recipe = context;
    ad_dtype dtypes[EXPR_MAX_INPUTS];
    fputs("#define INPUTS(X)", out);
    for (int i = 0; i < recipe->input_count; i++) {
        dtypes[i] = recipe->dtype[i];
        fprintf(out, " X(%d, %s, %s)", i, dtype_tag(dtypes[i]),
                recipe->is_counter[i] ? "COUNTER" : "MEMORY");
    }
    fprintf(out,
            "\n#define INPUT_COUNT %d\n#define CONSTANT_SLOTS %d\n#define OUT %s\n"
            "#define LANES %d\n#define ITEMS %d\n",
            recipe->input_count, at_least_one(codegen_constant_count(recipe->code, recipe->count)),
            dtype_tag(recipe->code[recipe->count - 1].dtype), recipe->lanes, recipe->items);
    codegen_function(out, "evaluate", recipe->code, recipe->count, dtypes, recipe->input_count);
}

/* A thread does as much as its registers allow. The expression is inlined once an element, so a
 * long one, which is not bound by memory anyway, does less to keep its compile short. */
static void make_recipe(const map_plan *plan, map_recipe *recipe) {
    const expression *e = plan->expr;
    memset(recipe, 0, offsetof(map_recipe, code));
    memcpy(recipe->code, e->code, e->count * sizeof *e->code);
    recipe->count = (uint16_t)e->count;
    recipe->input_count = (uint8_t)plan->input_count;

    size_t widest = ad_dtype_size(plan->out.dtype);
    for (int i = 0; i < plan->input_count; i++) {
        recipe->dtype[i] = plan->in[i].dtype;
        recipe->is_counter[i] = !plan->in[i].data;
        if (widest < ad_dtype_size(plan->in[i].dtype)) widest = ad_dtype_size(plan->in[i].dtype);
    }
    int lanes = (int)(16 / widest), items = 4;
    while (lanes * items > 1 &&
           (lanes * items * e->count > 256 || lanes * items * plan->input_count > 32 ||
            (items > 1 && items * plan->input_count > 6)))
        *(items > 1 ? &items : &lanes) /= 2;
    recipe->lanes = (uint8_t)lanes;
    recipe->items = (uint8_t)items;
}

static bool has_whole_packs(const map_plan *plan, const map_operand *operand, int lanes) {
    const int inner = plan->rank - 1;
    for (int axis = 0; axis < inner; axis++)
        if (operand->stride[axis] % lanes != 0) return false;
    return operand->stride[inner] == 1 &&
           (uintptr_t)operand->data % (lanes * ad_dtype_size(operand->dtype)) == 0;
}

/* A part of a plan: along each axis, `dim` indices from `first`. */
typedef struct box {
    int64_t first[AD_MAX_RANK], dim[AD_MAX_RANK];
} box;

static map_access access_of(const map_plan *plan, const map_operand *operand, const box *part,
                            int lanes) {
    const int64_t unit = operand->data ? (int64_t)ad_dtype_size(operand->dtype) : 1;
    const int inner = plan->rank - 1;
    map_access access = {
        .address = operand->data ? (uintptr_t)operand->data : (uint64_t)operand->origin,
        .step = operand->stride[inner] * unit,
        .whole_packs = has_whole_packs(plan, operand, lanes),
    };
    for (int axis = 0; axis <= inner; axis++) {
        access.address += (uint64_t)(part->first[axis] * operand->stride[axis] * unit);
        access.stride[inner - axis] = operand->stride[axis] * unit;
    }
    access.stride[0] *= lanes;
    return access;
}

/* Along the innermost axis, `part` starts and ends on multiples of `lanes`. */
static ad_status launch(stream *s, const map_plan *plan, const map_recipe *recipe, const box *part,
                        int lanes, ad_error *err) {
    map_launch params;
    params.header = (map_header){.items = 1, .rank = (u32)plan->rank, .packs = lanes > 1};
    for (int i = 0; i < plan->rank; i++) {
        const int64_t length = part->dim[plan->rank - 1 - i] / (i == 0 ? lanes : 1);
        params.header.length[i] = divisor_of(length);
        params.header.items *= (u32)length;
    }
    params.access[0] = access_of(plan, &plan->out, part, lanes);
    for (int i = 0; i < plan->input_count; i++)
        params.access[1 + i] = access_of(plan, &plan->in[i], part, lanes);
    char *const constants = (char *)&params + offsetof(map_launch, access) +
                            (1 + at_least_one(plan->input_count)) * sizeof(map_access);
    codegen_constants(plan->expr, (constant_slot *)constants);

    const kernel_spec spec = {
        .file = "map.cu",
        .entry = "map",
        .recipe = recipe,
        .recipe_bytes = offsetof(map_recipe, code) + recipe->count * sizeof(instruction),
        .write_prelude = write_prelude,
    };
    const int64_t per_block = MAP_THREADS * recipe->items;
    const launch_shape shape = {(params.header.items + per_block - 1) / per_block, MAP_THREADS};
    return kernel_launch(s, &spec, shape, &params, sizeof params, err);
}

/* Halves the outermost axis that can be halved until each part is small enough. */
static ad_status launch_parts(stream *s, const map_plan *plan, const map_recipe *recipe, box part,
                              int lanes, int64_t max_elements, ad_error *err) {
    int64_t elements = 1;
    int axis = 0;
    for (int i = plan->rank - 1; i >= 0; i--) {
        elements *= part.dim[i];
        if (part.dim[i] > 1) axis = i;
    }
    if (elements <= max_elements) return launch(s, plan, recipe, &part, lanes, err);

    const int64_t unit = axis == plan->rank - 1 ? lanes : 1, whole = part.dim[axis];
    part.dim[axis] = whole / unit / 2 * unit;
    TRY(launch_parts(s, plan, recipe, part, lanes, max_elements, err));
    part.first[axis] += part.dim[axis];
    part.dim[axis] = whole - part.dim[axis];
    return launch_parts(s, plan, recipe, part, lanes, max_elements, err);
}

ad_status map_evaluate(stream *s, const map_plan *plan, int64_t max_elements, ad_error *err) {
    map_recipe recipe;
    make_recipe(plan, &recipe);
    box part = {0};
    memcpy(part.dim, plan->dim, plan->rank * sizeof *plan->dim);

    const int inner = plan->rank - 1;
    const int64_t length = plan->dim[inner], tail = length % recipe.lanes;
    if (has_whole_packs(plan, &plan->out, recipe.lanes) &&
        (tail == 0 || length >= MIN_ELEMENTS_FOR_TAIL)) {
        part.dim[inner] = length - tail;
        TRY(launch_parts(s, plan, &recipe, part, recipe.lanes, max_elements, err));
        if (tail == 0) return AD_OK;
        part.first[inner] = length - tail;
        part.dim[inner] = tail;
    }
    return launch_parts(s, plan, &recipe, part, 1, max_elements, err);
}
