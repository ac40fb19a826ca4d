/* cuBLASLt, naively. It holds its callers to the documented rules, and takes each liberty that they
 * leave it: TF32 where allowed, sums in the output type unless forbidden, and 256-byte alignment
 * unless told otherwise. */
#include <cublasLt.h>
#include <stdlib.h>
#include <string.h>

#include "number.h"
#include "sim.h"

#define WORKSPACE_BYTES 1024

typedef struct operation {
    cublasComputeType_t compute;
    cudaDataType scale;
    int32_t transposed[2];
} operation;

typedef struct layout {
    cudaDataType type;
    int64_t rows, columns, ld, batch_stride;
    int32_t batch;
} layout;

/* A preference, and the algorithm that comes of it. */
typedef struct wishes {
    uint64_t workspace_bytes;
    uint32_t reductions, alignment[4];
} wishes;

#define REQUIRE(condition) \
    if (!(condition)) return CUBLAS_STATUS_INVALID_VALUE

static cublasStatus_t create(void *handle, const void *contents, size_t bytes) {
    void *object = *(void **)handle = malloc(bytes);
    if (!object) return CUBLAS_STATUS_ALLOC_FAILED;
    memcpy(object, contents, bytes);
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t destroy(void *object) {
    free(object);
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t assign(void *field, size_t field_bytes, const void *buf, size_t bytes) {
    REQUIRE(bytes == field_bytes);
    memcpy(field, buf, bytes);
    return CUBLAS_STATUS_SUCCESS;
}

#define ASSIGN(field) assign(&(field), sizeof(field), buf, sizeInBytes)

size_t cublasLtGetVersion(void) {
    return CUBLAS_VERSION;
}

const char *cublasLtGetStatusString(cublasStatus_t status) {
    return status == CUBLAS_STATUS_INVALID_VALUE ? "invalid value" : "simulated error";
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *lightHandle) {
    return create(lightHandle, &(int){sim_current_device()}, sizeof(int));
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t lightHandle) {
    return destroy(lightHandle);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *matmulDesc,
                                        cublasComputeType_t computeType, cudaDataType_t scaleType) {
    return create(matmulDesc, &(operation){computeType, scaleType}, sizeof(operation));
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t matmulDesc) {
    return destroy(matmulDesc);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmulDesc,
                                              cublasLtMatmulDescAttributes_t attr, const void *buf,
                                              size_t sizeInBytes) {
    REQUIRE(attr == CUBLASLT_MATMUL_DESC_TRANSA || attr == CUBLASLT_MATMUL_DESC_TRANSB);
    return ASSIGN(((operation *)matmulDesc)->transposed[attr == CUBLASLT_MATMUL_DESC_TRANSB]);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *matLayout, cudaDataType type,
                                          uint64_t rows, uint64_t cols, int64_t ld) {
    const layout made = {type, (int64_t)rows, (int64_t)cols, ld, .batch = 1};
    return create(matLayout, &made, sizeof made);
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t matLayout) {
    return destroy(matLayout);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t matLayout,
                                                cublasLtMatrixLayoutAttribute_t attr,
                                                const void *buf, size_t sizeInBytes) {
    layout *l = (layout *)matLayout;
    if (attr == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) return ASSIGN(l->batch);
    REQUIRE(attr == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
    return ASSIGN(l->batch_stride);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *pref) {
    const wishes defaults = {0, CUBLASLT_REDUCTION_SCHEME_MASK, {256, 256, 256, 256}};
    return create(pref, &defaults, sizeof defaults);
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t pref) {
    return destroy(pref);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t pref,
                                                    cublasLtMatmulPreferenceAttributes_t attr,
                                                    const void *buf, size_t sizeInBytes) {
    wishes *w = (wishes *)pref;
    if (attr == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) return ASSIGN(w->workspace_bytes);
    if (attr == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK) return ASSIGN(w->reductions);
    REQUIRE(attr >= CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES &&
            attr <= CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES);
    return ASSIGN(w->alignment[attr - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES]);
}

static bool types_agree(const operation *op, cudaDataType type) {
    const bool wide = type == CUDA_R_64F || type == CUDA_C_64F, half = number_bytes(type) == 2;
    if (type == CUDA_R_16BF && sim_architecture() < 80) return false;
    if (op->scale != (half ? CUDA_R_32F : type)) return false;
    return op->compute == (wide ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F) ||
           (op->compute == CUBLAS_COMPUTE_32F_FAST_TF32 && type == CUDA_R_32F);
}

static int64_t extent(const layout *l) {
    return (l->columns - 1) * l->ld + l->rows;
}

static bool is_sound(const operation *op, const layout *const l[4]) {
    const layout *a = l[0], *b = l[1], *d = l[3];
    for (int i = 0; i < 4; i++)
        if (l[i]->type != d->type || l[i]->batch != d->batch || l[i]->rows < 1 ||
            l[i]->columns < 1 || l[i]->ld < l[i]->rows || l[i]->batch_stride < 0)
            return false;
    const bool ta = op->transposed[0] == CUBLAS_OP_T, tb = op->transposed[1] == CUBLAS_OP_T;
    return types_agree(op, d->type) && l[2] == d && d->batch >= 1 && d->batch <= 65535 &&
           (d->batch == 1 || d->batch_stride >= extent(d)) &&
           (ta ? a->columns : a->rows) == d->rows && (tb ? b->rows : b->columns) == d->columns &&
           (ta ? a->rows : a->columns) == (tb ? b->columns : b->rows);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t operationDesc, cublasLtMatrixLayout_t Adesc,
    cublasLtMatrixLayout_t Bdesc, cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
    cublasLtMatmulPreference_t preference, int requestedAlgoCount,
    cublasLtMatmulHeuristicResult_t heuristicResultsArray[], int *returnAlgoCount) {
    const layout *const l[] = {(layout *)Adesc, (layout *)Bdesc, (layout *)Cdesc, (layout *)Ddesc};
    REQUIRE(*(int *)lightHandle == sim_current_device() && requestedAlgoCount >= 1);
    REQUIRE(is_sound((operation *)operationDesc, l));
    wishes chosen = *(wishes *)preference;
    chosen.workspace_bytes = chosen.workspace_bytes >= WORKSPACE_BYTES ? WORKSPACE_BYTES : 0;
    heuristicResultsArray[0] =
        (cublasLtMatmulHeuristicResult_t){.workspaceSize = chosen.workspace_bytes};
    memcpy(&heuristicResultsArray[0].algo, &chosen, sizeof chosen);
    *returnAlgoCount = 1;
    return CUBLAS_STATUS_SUCCESS;
}

typedef struct product {
    const operation *op;
    const layout *const *layouts;
    const void *const *data;
    bool sums_in_output_type;
} product;

static c128 factor_at(const product *p, int which, int64_t batch, int64_t row, int64_t column) {
    const layout *l = p->layouts[which];
    const int64_t at = p->op->transposed[which] ? row * l->ld + column : column * l->ld + row;
    return number_load(l->type, p->data[which], batch * l->batch_stride + at,
                       p->op->compute == CUBLAS_COMPUTE_32F_FAST_TF32);
}

static c128 dot(const product *p, int64_t batch, int64_t row, int64_t column) {
    const layout *a = p->layouts[0];
    const bool is_complex = a->type == CUDA_C_32F || a->type == CUDA_C_64F;
    c128 sum = {0, 0};
    for (int64_t k = 0; k < (p->op->transposed[0] ? a->rows : a->columns); k++) {
        const c128 x = factor_at(p, 0, batch, row, k), y = factor_at(p, 1, batch, k, column);
        sum = add_c128(sum, is_complex ? multiply_c128(x, y) : c128_from_f64(x.re * y.re));
        if (!p->sums_in_output_type) continue;
        c128 rounded;
        number_store(a->type, &rounded, 0, sum);
        sum = number_load(a->type, &rounded, 0, false);
    }
    return sum;
}

/* It points into the descriptors, so a graph that outlives them is caught. */
typedef struct product_work {
    const operation *op;
    const layout *layouts[4];
    const void *data[4];
    wishes chosen;
    bool accumulates;
} product_work;

static void run_product(const void *arguments) {
    const product_work *w = arguments;
    const product p = {w->op, w->layouts, w->data,
                       w->chosen.reductions & ~CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE};
    const layout *d = w->layouts[3];
    for (int64_t batch = 0; batch < d->batch; batch++)
        for (int64_t column = 0; column < d->columns; column++)
            for (int64_t row = 0; row < d->rows; row++) {
                const int64_t at = batch * d->batch_stride + column * d->ld + row;
                const c128 old =
                    w->accumulates ? number_load(d->type, w->data[2], at, false) : (c128){0, 0};
                number_store(d->type, (void *)w->data[3], at,
                             add_c128(old, dot(&p, batch, row, column)));
            }
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
                              const void *alpha, const void *A, cublasLtMatrixLayout_t Adesc,
                              const void *B, cublasLtMatrixLayout_t Bdesc, const void *beta,
                              const void *C, cublasLtMatrixLayout_t Cdesc, void *D,
                              cublasLtMatrixLayout_t Ddesc, const cublasLtMatmulAlgo_t *algo,
                              void *workspace, size_t workspaceSizeInBytes, cudaStream_t stream) {
    if (sim_check_stream(stream) != cudaSuccess) return CUBLAS_STATUS_EXECUTION_FAILED;
    const operation *op = (operation *)computeDesc;
    const layout *const l[] = {(layout *)Adesc, (layout *)Bdesc, (layout *)Cdesc, (layout *)Ddesc};
    const void *const data[] = {A, B, C, D};
    wishes chosen;
    memcpy(&chosen, algo, sizeof chosen);
    REQUIRE(*(int *)lightHandle == sim_current_device() && is_sound(op, l) && C == D);
    for (int i = 0; i < 4; i++) {
        const int64_t elements = (l[i]->batch - 1) * l[i]->batch_stride + extent(l[i]);
        REQUIRE(sim_is_device_memory(data[i], elements * number_bytes(l[i]->type)));
        REQUIRE((uintptr_t)data[i] % chosen.alignment[i] == 0);
    }
    REQUIRE(workspaceSizeInBytes >= chosen.workspace_bytes && (uintptr_t)workspace % 256 == 0);
    REQUIRE(!workspaceSizeInBytes || sim_is_device_memory(workspace, workspaceSizeInBytes));

    /* The back end needs no other scaling than these. */
    const c128 one = {1, 0}, zero = {0, 0}, keep = number_load(op->scale, beta, 0, false);
    REQUIRE(equal_c128(number_load(op->scale, alpha, 0, false), one));
    REQUIRE(equal_c128(keep, one) || equal_c128(keep, zero));

    const product_work work = {op, {l[0], l[1], l[2], l[3]}, {A, B, C, D}, chosen, keep.re != 0};
    sim_submit(stream, run_product, &work, sizeof work);
    return CUBLAS_STATUS_SUCCESS;
}
