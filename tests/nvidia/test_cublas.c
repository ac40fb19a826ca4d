/* The real cuBLASLt takes our descriptors. Its heuristic needs a GPU, so the one here stands in for
 * it, and reads back what the library was told. */
#include <cublasLt.h>

#include "dry_run.h"

static int searches;

#define ASSERT_ATTRIBUTE(kind, object, attribute, T, expected)                                     \
    do {                                                                                           \
        T value;                                                                                   \
        size_t bytes;                                                                              \
        ck_assert(!cublasLt##kind##GetAttribute(object, attribute, &value, sizeof value, &bytes)); \
        ck_assert_int_eq(value, expected);                                                         \
    } while (0)

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t operationDesc, cublasLtMatrixLayout_t Adesc,
    cublasLtMatrixLayout_t Bdesc, cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
    cublasLtMatmulPreference_t preference, int requestedAlgoCount,
    cublasLtMatmulHeuristicResult_t heuristicResultsArray[], int *returnAlgoCount) {
    (void)lightHandle, (void)Cdesc, (void)requestedAlgoCount, (void)heuristicResultsArray;
    ASSERT_ATTRIBUTE(MatmulDesc, operationDesc, CUBLASLT_MATMUL_DESC_TRANSA, int32_t, CUBLAS_OP_T);
    ASSERT_ATTRIBUTE(MatmulDesc, operationDesc, CUBLASLT_MATMUL_DESC_TRANSB, int32_t, CUBLAS_OP_N);
    ASSERT_ATTRIBUTE(MatrixLayout, Adesc, CUBLASLT_MATRIX_LAYOUT_LD, int64_t, 9);
    ASSERT_ATTRIBUTE(MatrixLayout, Bdesc, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t, 40);
    ASSERT_ATTRIBUTE(MatrixLayout, Ddesc, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t, 2);
    ASSERT_ATTRIBUTE(MatmulPreference, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                     uint32_t, 16);
    ASSERT_ATTRIBUTE(MatmulPreference, preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                     uint32_t, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    searches++;
    *returnAlgoCount = 0;
    return CUBLAS_STATUS_SUCCESS;
}

TEST(every_dtype_is_described_and_no_algorithm_is_an_error) {
    stream *s = dry_run_stream(1);
    cuda_backend *cuda = (cuda_backend *)s->backend;
    ad_error err;
    cuda_gemm_open(cuda, &err); /* with no GPU there is no handle, and nothing here needs one */
    for (ad_dtype dtype = AD_FLOAT16; dtype <= AD_COMPLEX128; dtype++) {
        const gemm_operand a = {DRY_RUN_MEMORY + 16, false, 8, 40}, b = {DRY_RUN_MEMORY, true, 9};
        const gemm_plan g = {dtype, AD_PRECISION_TF32, 2, 3, 5, 7, a, b, DRY_RUN_MEMORY, 15};
        ck_assert_int_eq(cuda_gemm(s, &g, &err), AD_UNSUPPORTED);
    }
    ck_assert_int_eq(searches, 6);
    cuda_gemm_close(cuda);
}
