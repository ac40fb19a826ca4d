/* Everything that lowers to one map: fill, arange, cast, assign and packing. */
#include <assert.h>
#include <string.h>

#include "common/map_plan.h"
#include "ops/fused.h"
#include "store/tenant.h"

void map_operand_set(map_operand *operand, const tensor *t, const array_desc *shape) {
    array_desc desc = t->desc;
    const int misfit = desc_broadcast(&desc, shape->rank, shape->dim);
    assert(misfit < 0);
    operand->data = t->base ? tensor_data(t) : NULL;
    operand->origin = t->base ? 0 : desc.offset;
    operand->dtype = desc.dtype;
    memcpy(operand->stride, desc.stride, sizeof operand->stride);
}

ad_status lower_map(job *j, const expression *expr, const tensor *out, int input_count,
                    const tensor *in) {
    if (desc_size(&out->desc) == 0) return AD_OK;
    if (out->fused) {
        fused_define(out->fused, expr, input_count, in);
        return AD_OK;
    }
    computation resolved; /* both are large, so only the parts in use are set */
    map_plan plan;
    computation_resolve(expr, input_count, in, &resolved);
    plan.expr = &resolved.expr;
    plan.rank = out->desc.rank;
    plan.input_count = resolved.count;
    memcpy(plan.dim, out->desc.dim, sizeof plan.dim);
    map_operand_set(&plan.out, out, &out->desc);
    for (int i = 0; i < resolved.count; i++)
        map_operand_set(&plan.in[i], &resolved.in[i], &out->desc);
    map_plan_simplify(&plan);
    return LAUNCH(j, map, &plan);
}

int with_number(expression *e, ad_function function, int a, double number) {
    return expr_binary(e, function, a, expr_constant(e, ad_float(number), e->code[a].dtype));
}

ad_status lower_copy(job *j, const tensor *target, const tensor *value) {
    expression e;
    expr_init(&e);
    expr_finish(&e, expr_cast(&e, expr_input(&e, 0, value->desc.dtype), target->desc.dtype));
    return lower_map(j, &e, target, 1, value);
}

ad_status lower_fill(job *j, const tensor *target, ad_scalar value) {
    expression e;
    expr_init(&e);
    expr_finish(&e, expr_constant(&e, value, target->desc.dtype));
    return lower_map(j, &e, target, 0, NULL);
}

ad_status lower_ones(job *j, ad_dtype dtype, ad_shape shape, tensor *out) {
    TRY(job_temporary(j, dtype, 0, shape.dim, out));
    TRY(lower_fill(j, out, ad_int(1)));
    desc_broadcast(&out->desc, shape.rank, shape.dim);
    return AD_OK;
}

ad_status lower_pack(job *j, const tensor *t, ad_dtype dtype, tensor *out) {
    const tensor original = *t;
    j->lane->tenant->counters.packs++;
    TRY(job_temporary(j, dtype, original.desc.rank, original.desc.dim, out));
    return lower_copy(j, out, &original);
}

ad_status lower_dense(job *j, const tensor *t, ad_dtype dtype, tensor *out) {
    if (t->desc.dtype != dtype || !desc_is_dense(&t->desc)) return lower_pack(j, t, dtype, out);
    *out = *t;
    return AD_OK;
}

ad_status lower_pack_unique(job *j, tensor *t, ad_dtype dtype, int axes) {
    const array_desc full = t->desc;
    for (int axis = 0; axis < axes; axis++)
        if (full.stride[axis] == 0 && full.dim[axis] > 1) t->desc.dim[axis] = 1;
    TRY(lower_pack(j, t, dtype, t));
    desc_broadcast(&t->desc, full.rank, full.dim);
    return AD_OK;
}

ad_status lower_alloc(job *j, const op_node *node, const tensor *in, const tensor *out) {
    (void)in;
    return node->placement == AD_HOST ? AD_OK /* zeros already */ : lower_fill(j, out, ad_int(0));
}

ad_status lower_constant(job *j, const op_node *node, const tensor *in, const tensor *out) {
    (void)in;
    return lower_fill(j, out, node->params.form.value);
}

ad_status lower_cast(job *j, const op_node *node, const tensor *in, const tensor *out) {
    (void)node;
    return lower_copy(j, out, in);
}

ad_status lower_reshape(job *j, const op_node *node, const tensor *in, const tensor *out) {
    tensor target = *out;
    desc_dense(&target.desc, in->desc.dtype, node->placement, in->desc.rank, in->desc.dim,
               node->params.form.order);
    return lower_copy(j, &target, in);
}

/* Whether computing `value` straight into `target` could read an element that is already written.
 */
static bool reads_what_it_writes(const tensor *target, const tensor *value) {
    expression identity;
    computation sources;
    expr_init(&identity);
    expr_finish(&identity, expr_input(&identity, 0, value->desc.dtype));
    computation_resolve(&identity, 1, value, &sources);
    for (tensor *source = sources.in; source < sources.in + sources.count; source++) {
        if (!tensor_may_overlap(target, source)) continue;
        desc_broadcast(&source->desc, target->desc.rank, target->desc.dim);
        if (!tensor_equal(source, target)) return true;
    }
    return false;
}

ad_status lower_assign(job *j, const op_node *node, const tensor *in, const tensor *out) {
    (void)node;
    tensor value = in[1];
    if (reads_what_it_writes(out, &value))
        TRY(lower_pack_unique(j, &value, value.desc.dtype, value.desc.rank));
    return lower_copy(j, out, &value);
}

ad_status lower_elementwise(job *j, const op_node *node, const tensor *in, const tensor *out) {
    expression e;
    TRY(elementwise_compile(node, &e, j->err));
    return lower_map(j, &e, out, node->input_count, in);
}

/* As NumPy does it: the first two values are rounded to the dtype, and their difference is the step
 * for the rest. 16-bit floats count in float32. */
static int float_range(expression *e, const range_params *range, int index) {
    const ad_dtype real = dtype_real_part(range->dtype), wide = dtype_promote(real, AD_FLOAT32);
    const double start = literal_real(&range->start), next = start + literal_real(&range->step);
    const int first = expr_cast(e, expr_constant(e, ad_float(start), real), wide);
    const int second = expr_cast(e, expr_constant(e, ad_float(next), real), wide);
    const int step = expr_binary(e, AD_SUBTRACT, second, first), count = expr_cast(e, index, wide);
    const int later = expr_binary(e, AD_ADD, first, expr_binary(e, AD_MULTIPLY, count, step));
    const int is_second = expr_binary(e, AD_EQUAL, count, expr_constant(e, ad_int(1), wide));
    return expr_where(e, count, expr_where(e, is_second, second, later), first);
}

ad_status lower_arange(job *j, const op_node *node, const tensor *in, const tensor *out) {
    (void)in;
    const range_params *range = &node->params.range;
    const tensor counter = counter_along(&out->desc, 0);
    expression e;
    expr_init(&e);
    int value = expr_input(&e, 0, AD_INT64);
    if (dtype_is_integer(range->dtype)) { /* wrapping arithmetic is exact, since every value fits */
        value = expr_binary(&e, AD_MULTIPLY, value, expr_constant(&e, range->step, AD_INT64));
        value = expr_binary(&e, AD_ADD, value, expr_constant(&e, range->start, AD_INT64));
    } else {
        value = float_range(&e, range, value);
    }
    expr_finish(&e, expr_cast(&e, value, range->dtype));
    return lower_map(j, &e, out, 1, &counter);
}
