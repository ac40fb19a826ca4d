#include "cuda/device/gemm_params.h"
#include "cuda/gemm.h"
#include "cuda/kernel.h"

static gemm_factor factor_of(const gemm_operand *x, int64_t outer_length, bool k_is_contiguous) {
    return (gemm_factor){x->data, outer_length, k_is_contiguous ? x->ld : 1,
                         k_is_contiguous ? 1 : x->ld, x->batch_stride};
}

ad_status gemm_integers(stream *s, const gemm_plan *plan, ad_error *err) {
    const gemm_params params = {
        .a = factor_of(&plan->a, plan->m, !plan->a.transposed),
        .b = factor_of(&plan->b, plan->n, plan->b.transposed),
        .c = plan->c,
        .batch = plan->batch,
        .k = plan->k,
        .c_batch_stride = plan->c_batch_stride,
    };
    const int64_t tiles = plan->batch * ((plan->m + GEMM_TILE - 1) / GEMM_TILE) *
                          ((plan->n + GEMM_TILE - 1) / GEMM_TILE);
    const launch_shape shape = {tiles < MAX_GRID_BLOCKS ? tiles : MAX_GRID_BLOCKS, GEMM_THREADS};
    const char *prelude = plan->dtype == AD_UINT32 ? "typedef u32 T;" : "typedef u64 T;";
    return kernel_launch(s, &(kernel_spec){"gemm.cu", "gemm", prelude}, shape, &params,
                         sizeof params, err);
}
