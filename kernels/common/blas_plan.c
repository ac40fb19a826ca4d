#include "common/blas_plan.h"

/* The stride along an axis of length 1 is never used, so it may be taken for whatever suits. */
static bool find_layout(const array_desc *stack, gemm_operand *out) {
    const int64_t *dim = &stack->dim[stack->rank - 2], *stride = &stack->stride[stack->rank - 2];
    for (int inner = 1; inner >= 0; inner--) {
        const int outer = 1 - inner;
        out->transposed = inner == 0;
        out->ld = dim[outer] == 1 ? dim[inner] : stride[outer];
        if ((dim[inner] == 1 || stride[inner] == 1) && out->ld >= dim[inner]) return true;
    }
    return false;
}

bool blas_takes(const array_desc *stack) {
    for (int axis = 0; axis < stack->rank - 2; axis++)
        if (stack->dim[axis] > 1 && stack->stride[axis] < 0) return false;
    gemm_operand layout;
    return find_layout(stack, &layout);
}

/* Lists the batch axes from the innermost out, merging those that continue one another. */
static int batch_axes(const array_desc *a, const array_desc *b, int64_t c_stride,
                      blas_loop *loops) {
    int count = 0;
    for (int axis = a->rank - 3; axis >= 0; c_stride *= a->dim[axis--]) {
        const blas_loop next = {a->dim[axis], a->stride[axis], b->stride[axis], c_stride};
        blas_loop *last = count > 0 ? &loops[count - 1] : NULL;
        if (next.length == 1) continue;
        if (last && next.a == last->a * last->length && next.b == last->b * last->length)
            last->length *= next.length;
        else
            loops[count++] = next;
    }
    return count;
}

/* Many products with one b are one taller product, if the rows of a are evenly spaced throughout.
 */
static bool fold_into_rows(gemm_plan *plan, const blas_loop *innermost) {
    const int64_t ld = plan->m == 1 ? innermost->a : plan->a.ld;
    if (innermost->b != 0 || plan->a.transposed || ld < plan->k || innermost->a != plan->m * ld)
        return false;
    plan->a.ld = ld;
    plan->m *= innermost->length;
    return true;
}

int blas_plan(const array_desc *a, const array_desc *b, gemm_plan *plan, blas_loop *loops) {
    plan->dtype = a->dtype;
    plan->m = a->dim[a->rank - 2];
    plan->k = a->dim[a->rank - 1];
    plan->n = b->dim[b->rank - 1];
    find_layout(a, &plan->a);
    find_layout(b, &plan->b);

    int count = batch_axes(a, b, plan->m * plan->n, loops);
    if (count > 0 && fold_into_rows(plan, &loops[0])) loops[0] = loops[--count];

    int longest = 0;
    for (int i = 1; i < count; i++)
        if (loops[i].length > loops[longest].length) longest = i;
    const blas_loop batch = count > 0 ? loops[longest] : (blas_loop){1, 0, 0, plan->m * plan->n};
    if (count > 0) loops[longest] = loops[--count];
    plan->batch = batch.length;
    plan->a.batch_stride = batch.a;
    plan->b.batch_stride = batch.b;
    plan->c_batch_stride = batch.c;
    return count;
}
