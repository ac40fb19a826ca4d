#include "cuda/pick.h"

#include <sys/param.h>

#include "common/pick_plan.h"
#include "cuda/device/pick_params.h"

#define MAX_ITEMS (INT64_C(1) << 30) /* of one launch, so that indices fit 32 bits */

static ad_dtype dtype_of_width(size_t bytes) {
    return bytes == 16 ? AD_COMPLEX128 : dtype_unsigned(bytes);
}

static bool pairs_up(const pick_plan *plan, const map_operand *operand) {
    const int inner = plan->rank - 1;
    for (int axis = 0; axis < inner; axis++)
        if (operand->stride[axis] % 2 != 0) return false;
    return operand->stride[inner] == 1 &&
           (uintptr_t)operand->data % (2 * ad_dtype_size(operand->dtype)) == 0;
}

/* Joins neighbours that share a pick into elements of up to 16 bytes, which are only bits. */
static void widen_elements(pick_plan *plan) {
    const int inner = plan->rank - 1;
    for (size_t bytes = ad_dtype_size(plan->direct.dtype);; bytes *= 2) {
        plan->direct.dtype = plan->picked.dtype = dtype_of_width(bytes);
        if (bytes == 16 || plan->picks.stride[inner] != 0 || plan->dim[inner] % 2 != 0 ||
            plan->step % 2 != 0 || !pairs_up(plan, &plan->direct) || !pairs_up(plan, &plan->picked))
            return;
        plan->dim[inner] /= 2;
        plan->step /= 2;
        for (int axis = 0; axis < inner; axis++) {
            plan->direct.stride[axis] /= 2;
            plan->picked.stride[axis] /= 2;
        }
    }
}

static pick_params pick_params_of(const pick_plan *plan) {
    pick_params params = {.direct = plan->direct.data,
                          .picked = plan->picked.data,
                          .picks = plan->picks.data,
                          .length = plan->length,
                          .step = plan->step,
                          .items = (u32)pick_plan_size(plan),
                          .rank = (u32)plan->rank};
    for (int axis = 0; axis < plan->rank; axis++)
        params.axis[plan->rank - 1 - axis] =
            (pick_axis){divisor_of(plan->dim[axis]), plan->direct.stride[axis],
                        plan->picked.stride[axis], plan->picks.stride[axis]};
    return params;
}

static ad_status launch_gather(stream *s, const pick_plan *plan, ad_error *err) {
    if (pick_plan_size(plan) > MAX_ITEMS) {
        pick_plan low, high;
        pick_plan_halve(plan, &low, &high);
        TRY(launch_gather(s, &low, err));
        return launch_gather(s, &high, err);
    }
    char prelude[64];
    snprintf(prelude, sizeof prelude, "#define ELEMENT %s\n#define PICK %s\n",
             dtype_tag(plan->direct.dtype), dtype_tag(plan->picks.dtype));
    const pick_params params = pick_params_of(plan);
    const launch_shape shape = {howmany(params.items, PICK_THREADS * PICK_ITEMS), PICK_THREADS, 0};
    return kernel_launch(s, &(kernel_spec){"gather.cu", "gather", prelude}, shape, &params,
                         sizeof params, err);
}

ad_status cuda_gather(stream *s, const pick_plan *plan, ad_error *err) {
    pick_plan wide = *plan;
    widen_elements(&wide);
    return launch_gather(s, &wide, err);
}
