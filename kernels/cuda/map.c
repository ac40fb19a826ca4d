/* Choosing how to run a map. Copies and fills move bits, so they go by width and not by dtype. */
#include "cuda/map.h"

#include <string.h>

#include "common/constant.h"
#include "common/map_plan.h"
#include "cuda/runtime.h"

static ad_dtype dtype_of_width(size_t bytes) {
    return bytes == 16 ? AD_COMPLEX128 : dtype_unsigned(bytes);
}

static bool is_contiguous(const map_plan *plan, const map_operand *operand) {
    return plan->rank == 1 && operand->stride[0] == 1;
}

static bool pairs_up(const map_plan *copy, const map_operand *operand) {
    const int inner = copy->rank - 1;
    for (int axis = 0; axis < inner; axis++)
        if (operand->stride[axis] % 2 != 0) return false;
    return operand->stride[inner] == 1 && copy->dim[inner] % 2 == 0 &&
           (uintptr_t)operand->data % (2 * ad_dtype_size(operand->dtype)) == 0;
}

/* Joins neighbours into elements of up to 16 bytes, which may use up the innermost axis. */
static void widen_elements(map_plan *copy) {
    size_t bytes = ad_dtype_size(copy->out.dtype);
    while (bytes < 16 && pairs_up(copy, &copy->out) && pairs_up(copy, &copy->in[0])) {
        bytes *= 2;
        copy->out.dtype = copy->in[0].dtype = dtype_of_width(bytes);
        copy->dim[copy->rank - 1] /= 2;
        for (int axis = 0; axis < copy->rank - 1; axis++) {
            copy->out.stride[axis] /= 2;
            copy->in[0].stride[axis] /= 2;
        }
    }
    map_plan_simplify(copy);
}

static ad_status run_copy(stream *s, const map_plan *plan, const map_operand *source,
                          ad_error *err) {
    const size_t width = ad_dtype_size(source->dtype);
    if (is_contiguous(plan, &plan->out) && is_contiguous(plan, source)) {
        if (source->data == plan->out.data) return AD_OK;
        return cuda_check(cudaMemcpyAsync(plan->out.data, source->data, width * plan->dim[0],
                                          cudaMemcpyDeviceToDevice, cuda_stream_of(s)),
                          "copying", err);
    }

    map_plan copy = *plan;
    copy.input_count = 1;
    copy.in[0] = *source;
    copy.out.dtype = copy.in[0].dtype = dtype_of_width(width);
    widen_elements(&copy);

    transpose_plan tiled;
    if (transpose_plan_copy(&copy, &tiled)) return transpose_launch(s, &tiled, err);

    expression identity;
    expr_init(&identity);
    expr_input(&identity, 0, copy.out.dtype);
    copy.expr = &identity;
    return map_evaluate(s, &copy, MAP_MAX_ELEMENTS, err);
}

ad_status cuda_map(stream *s, const map_plan *plan, ad_error *err) {
    const expression *e = plan->expr;
    const instruction *only = e->count == 1 ? &e->code[0] : NULL;
    if (only && only->kind == INSTRUCTION_INPUT && plan->in[only->arg[0]].data)
        return run_copy(s, plan, &plan->in[only->arg[0]], err);

    /* New arrays are zeroed, and that should not wait for a compile. */
    if (only && only->kind == INSTRUCTION_CONSTANT && is_contiguous(plan, &plan->out)) {
        const size_t width = ad_dtype_size(only->dtype);
        const element value = constant_value(&e->constants[only->arg[0]], only->dtype);
        if (memcmp(value.bytes, value.bytes + 1, width - 1) == 0)
            return cuda_check(cudaMemsetAsync(plan->out.data, value.bytes[0], width * plan->dim[0],
                                              cuda_stream_of(s)),
                              "filling", err);
    }
    return map_evaluate(s, plan, MAP_MAX_ELEMENTS, err);
}
