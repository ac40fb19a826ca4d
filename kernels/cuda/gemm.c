/* Products through cuBLASLt. It is column-major, so it is asked for c' = b' a'. */
#include "cuda/gemm.h"

#include <cublasLt.h>
#include <stdlib.h>

#include "cuda/runtime.h"

#define PLANS_IN_MEMORY 4096
#define MAX_WORKSPACE_BYTES (UINT64_C(32) << 20) /* what NVIDIA advises for Hopper */

/* Its kernels put the batch on a grid axis of 16 bits, and some count in 32. */
static const gemm_limits library_limits = {.batch = 65535, .length = INT64_C(1) << 30};

typedef struct gemm_state {
    cublasLtHandle_t handle; /* any thread may use it; the stream is an argument of each call */
    cache plans;
} gemm_state;

/* A matrix as it is stored, in cuBLAS's terms. */
typedef struct matrix {
    int64_t rows, columns, ld, batch_stride, transposed, alignment;
} matrix;

/* A cache key, so it is all int64_t and has no padding. */
typedef struct product {
    int64_t dtype, tf32, batch;
    matrix matrices[3]; /* cuBLAS's A, B and C */
} product;

typedef struct library_plan {
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t layouts[3];
    cublasLtMatmulHeuristicResult_t choice;
} library_plan;

static const struct {
    cudaDataType storage, scale;
    cublasComputeType_t compute;
} types[DTYPE_END] = {
    [AD_FLOAT16] = {CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    [AD_BFLOAT16] = {CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    [AD_FLOAT32] = {CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
    [AD_FLOAT64] = {CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F},
    [AD_COMPLEX64] = {CUDA_C_32F, CUDA_C_32F, CUBLAS_COMPUTE_32F},
    [AD_COMPLEX128] = {CUDA_C_64F, CUDA_C_64F, CUBLAS_COMPUTE_64F},
};

static ad_status check_cublas(stream *s, cublasStatus_t status, const char *doing, ad_error *err) {
    if (status == CUBLAS_STATUS_SUCCESS) return AD_OK;
    if (s) TRY(cuda_check_alive(s, err));
    const ad_status code = status == CUBLAS_STATUS_ALLOC_FAILED    ? AD_OUT_OF_MEMORY
                           : status == CUBLAS_STATUS_NOT_SUPPORTED ? AD_UNSUPPORTED
                                                                   : AD_INTERNAL_ERROR;
    return fail(err, code, "cuBLASLt failed while %s: %s.", doing, cublasLtGetStatusString(status));
}

#define CUBLAS_TRY(call)                                            \
    do {                                                            \
        const cublasStatus_t try_status = (call);                   \
        if (try_status != CUBLAS_STATUS_SUCCESS) return try_status; \
    } while (0)

/* Each attribute has a C type of its own, which `T` must be. */
#define SET(kind, object, attribute, T, value) \
    CUBLAS_TRY(cublasLt##kind##SetAttribute(object, attribute, &(T){(T)(value)}, sizeof(T)))

static cublasStatus_t describe(const product *p, library_plan *plan) {
    const cublasComputeType_t compute =
        p->tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : types[p->dtype].compute;
    CUBLAS_TRY(cublasLtMatmulDescCreate(&plan->operation, compute, types[p->dtype].scale));
    SET(MatmulDesc, plan->operation, CUBLASLT_MATMUL_DESC_TRANSA, int32_t,
        p->matrices[0].transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    SET(MatmulDesc, plan->operation, CUBLASLT_MATMUL_DESC_TRANSB, int32_t,
        p->matrices[1].transposed ? CUBLAS_OP_T : CUBLAS_OP_N);

    for (int i = 0; i < 3; i++) {
        const matrix *m = &p->matrices[i];
        CUBLAS_TRY(cublasLtMatrixLayoutCreate(&plan->layouts[i], types[p->dtype].storage,
                                              (uint64_t)m->rows, (uint64_t)m->columns, m->ld));
        SET(MatrixLayout, plan->layouts[i], CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t, p->batch);
        SET(MatrixLayout, plan->layouts[i], CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t,
            m->batch_stride);
    }
    return CUBLAS_STATUS_SUCCESS;
}

/* The heuristic's first choice, and no timing, so that a rerun gives the same bits. */
static cublasStatus_t choose(cublasLtHandle_t handle, const product *p,
                             cublasLtMatmulPreference_t wishes, library_plan *plan) {
#define PREFER(attribute, T, value) \
    SET(MatmulPreference, wishes, CUBLASLT_MATMUL_PREF_##attribute, T, value)
    PREFER(MAX_WORKSPACE_BYTES, uint64_t, MAX_WORKSPACE_BYTES);
    PREFER(REDUCTION_SCHEME_MASK, uint32_t, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    PREFER(MIN_ALIGNMENT_A_BYTES, uint32_t, p->matrices[0].alignment);
    PREFER(MIN_ALIGNMENT_B_BYTES, uint32_t, p->matrices[1].alignment);
    PREFER(MIN_ALIGNMENT_C_BYTES, uint32_t, p->matrices[2].alignment);
    PREFER(MIN_ALIGNMENT_D_BYTES, uint32_t, p->matrices[2].alignment);

    int found = 0;
    CUBLAS_TRY(cublasLtMatmulAlgoGetHeuristic(handle, plan->operation, plan->layouts[0],
                                              plan->layouts[1], plan->layouts[2], plan->layouts[2],
                                              wishes, 1, &plan->choice, &found));
    return found ? plan->choice.state : CUBLAS_STATUS_NOT_SUPPORTED;
}

static void destroy_plan(void *value) {
    library_plan *plan = value;
    for (int i = 0; i < 3; i++)
        if (plan->layouts[i]) cublasLtMatrixLayoutDestroy(plan->layouts[i]);
    if (plan->operation) cublasLtMatmulDescDestroy(plan->operation);
}

static gemm_state *state_of(const stream *s) {
    return ((cuda_backend *)s->backend)->gemm;
}

static ad_status build_plan(const void *key, void *context, void *value, ad_error *err) {
    stream *s = context;
    cublasLtMatmulPreference_t wishes = NULL;
    cublasStatus_t status = describe(key, value);
    if (status == CUBLAS_STATUS_SUCCESS) status = cublasLtMatmulPreferenceCreate(&wishes);
    if (status == CUBLAS_STATUS_SUCCESS) status = choose(state_of(s)->handle, key, wishes, value);
    if (wishes) cublasLtMatmulPreferenceDestroy(wishes);
    if (status != CUBLAS_STATUS_SUCCESS) destroy_plan(value);
    return check_cublas(s, status, "planning a product", err);
}

static const cache_kind plan_kind = {sizeof(library_plan), PLANS_IN_MEMORY, build_plan,
                                     destroy_plan};

/* `x` has `rows` by `columns` elements in our terms, and so the reverse in cuBLAS's. */
static matrix matrix_of(const gemm_operand *x, int64_t rows, int64_t columns, int64_t batch) {
    return (matrix){
        .rows = x->transposed ? rows : columns,
        .columns = x->transposed ? columns : rows,
        .ld = x->ld,
        .batch_stride = batch > 1 ? x->batch_stride : 0,
        .transposed = x->transposed,
        .alignment = alignment_of(x->data, 256),
    };
}

/* One call. Rows of c are `ldc` apart, and with `accumulate` the product is added to it. */
static ad_status multiply(stream *s, const gemm_plan *g, int64_t ldc, bool accumulate,
                          workspace *space, ad_error *err) {
    const gemm_operand c = {g->c, false, ldc, g->c_batch_stride};
    const product key = {
        g->dtype,
        g->dtype == AD_FLOAT32 && g->precision == AD_PRECISION_TF32,
        g->batch,
        {matrix_of(&g->b, g->k, g->n, g->batch), matrix_of(&g->a, g->m, g->k, g->batch),
         matrix_of(&c, g->m, g->n, g->batch)},
    };
    gemm_state *state = state_of(s);
    cudaStream_t handle = cuda_stream_of(s);
    void *held;
    TRY(cache_acquire(&state->plans, &key, sizeof key, s, &held, err));
    const library_plan *plan = held;

    /* One and zero, as real or as complex numbers. */
    static const _Alignas(16) float floats[2][2] = {{0, 0}, {1, 0}};
    static const _Alignas(16) double doubles[2][2] = {{0, 0}, {1, 0}};
    const bool wide = types[g->dtype].compute == CUBLAS_COMPUTE_64F;
    const void *alpha = wide ? (const void *)doubles[1] : floats[1];
    const void *beta = wide ? (const void *)doubles[accumulate] : floats[accumulate];

    ad_status status = workspace_reserve(s, space, plan->choice.workspaceSize, err);
    if (status == AD_OK) {
        const cublasStatus_t result = cublasLtMatmul(
            state->handle, plan->operation, alpha, g->b.data, plan->layouts[0], g->a.data,
            plan->layouts[1], beta, g->c, plan->layouts[2], g->c, plan->layouts[2],
            &plan->choice.algo, space->memory, space->bytes, handle);
        status = check_cublas(s, result, "multiplying", err);
    }
    cuda_done_with(&state->plans, held);
    return status;
}

static int64_t slice_length(int64_t first, int64_t length, int64_t limit) {
    return length - first < limit ? length - first : limit;
}

static const void *element_at(const gemm_operand *x, ad_dtype dtype, int64_t batch, int64_t row,
                              int64_t column) {
    const int64_t within = x->transposed ? column * x->ld + row : row * x->ld + column;
    return (const char *)x->data + (batch * x->batch_stride + within) * ad_dtype_size(dtype);
}

ad_status gemm_floats(stream *s, const gemm_plan *plan, gemm_limits limits, ad_error *err) {
    const gemm_operand c = {plan->c, false, plan->n, plan->c_batch_stride};
    workspace space = {0};
    for (int64_t batch = 0; batch < plan->batch; batch += limits.batch)
        for (int64_t i = 0; i < plan->m; i += limits.length)
            for (int64_t j = 0; j < plan->n; j += limits.length)
                for (int64_t k = 0; k < plan->k; k += limits.length) {
                    gemm_plan slice = *plan;
                    slice.batch = slice_length(batch, plan->batch, limits.batch);
                    slice.m = slice_length(i, plan->m, limits.length);
                    slice.n = slice_length(j, plan->n, limits.length);
                    slice.k = slice_length(k, plan->k, limits.length);
                    slice.a.data = element_at(&plan->a, plan->dtype, batch, i, k);
                    slice.b.data = element_at(&plan->b, plan->dtype, batch, k, j);
                    slice.c = (void *)element_at(&c, plan->dtype, batch, i, j);
                    TRY(multiply(s, &slice, plan->n, k > 0, &space, err));
                }
    return AD_OK;
}

ad_status cuda_gemm(stream *s, const gemm_plan *plan, ad_error *err) {
    return dtype_is_integer(plan->dtype) ? gemm_integers(s, plan, err)
                                         : gemm_floats(s, plan, library_limits, err);
}

ad_status cuda_gemm_open(cuda_backend *cuda, ad_error *err) {
    gemm_state *state = cuda->gemm = calloc(1, sizeof *state);
    if (!state) return fail(err, AD_OUT_OF_MEMORY, "the daemon has no memory for cuBLASLt.");
    cache_init(&state->plans, &plan_kind, &cuda->base.caches[CACHE_GEMM_PLANS]);
    TRY(check_cublas(NULL, cublasLtCreate(&state->handle), "starting", err));

    cuda->base.gemm_dtypes = cuda_float_dtypes(cuda) | DTYPE_BIT(AD_COMPLEX64) |
                             DTYPE_BIT(AD_COMPLEX128) | DTYPE_BIT(AD_UINT32) | DTYPE_BIT(AD_UINT64);
    const size_t version = cublasLtGetVersion();
    cuda_list_library(cuda, "cuBLASLt %zu.%zu", version / 10000, version / 100 % 100);
    return AD_OK;
}

void cuda_gemm_close(cuda_backend *cuda) {
    gemm_state *state = cuda->gemm;
    if (!state) return;
    cache_destroy(&state->plans);
    if (state->handle) cublasLtDestroy(state->handle);
    free(state);
}
