#include "direct.h"

#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <math.h>
#include <time.h>

#define RUNS 20
#define MATMUL_WORKSPACE ((size_t)32 << 20)

/* Makes a call unless an earlier one has failed. All three libraries give 0 for success. */
#define STEP(call) (status = status ? status : (int)(call))

#define TIME(call, best)                            \
    do {                                            \
        *(best) = INFINITY;                         \
        for (int run = 0; run < RUNS; run++) {      \
            const double start = now();             \
            STEP(call);                             \
            STEP(cudaDeviceSynchronize());          \
            *(best) = fmin(*(best), now() - start); \
        }                                           \
    } while (0)

static const float one = 1, zero = 0;

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
}

int time_cublaslt_matmul(const float *a, const float *b, float *out, int64_t side, double *best) {
    cublasLtHandle_t handle = NULL;
    cublasLtMatmulDesc_t matmul = NULL;
    cublasLtMatrixLayout_t layout = NULL;
    cublasLtMatmulPreference_t preference = NULL;
    cublasLtMatmulHeuristicResult_t choice;
    const size_t bytes = MATMUL_WORKSPACE;
    void *workspace = NULL;
    int status = 0, found = 0;
    STEP(cudaMalloc(&workspace, bytes));
    STEP(cublasLtCreate(&handle));
    STEP(cublasLtMatmulDescCreate(&matmul, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    STEP(cublasLtMatrixLayoutCreate(&layout, CUDA_R_32F, side, side, side));
    STEP(cublasLtMatmulPreferenceCreate(&preference));
    STEP(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                              &bytes, sizeof bytes));
    STEP(cublasLtMatmulAlgoGetHeuristic(handle, matmul, layout, layout, layout, layout, preference,
                                        1, &choice, &found));
    STEP(found ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED);
    /* cuBLASLt is column-major, so the operands change places. */
    TIME(cublasLtMatmul(handle, matmul, &one, b, layout, a, layout, &zero, out, layout, out, layout,
                        &choice.algo, workspace, bytes, NULL),
         best);

    if (preference) cublasLtMatmulPreferenceDestroy(preference);
    if (layout) cublasLtMatrixLayoutDestroy(layout);
    if (matmul) cublasLtMatmulDescDestroy(matmul);
    if (handle) cublasLtDestroy(handle);
    cudaFree(workspace);
    return status;
}

/* The trials come fastest first. */
static const cudnnConvolutionFwdAlgoPerf_t *
fastest_without_tf32(const cudnnConvolutionFwdAlgoPerf_t *trials, int count) {
    for (int i = 0; i < count; i++)
        if (trials[i].status == CUDNN_STATUS_SUCCESS &&
            trials[i].mathType != CUDNN_TENSOR_OP_MATH &&
            trials[i].mathType != CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION)
            return &trials[i];
    return NULL;
}

int time_cudnn_conv(const float *input, const float *weight, float *out, const int shapes[3][4],
                    int stride, int padding, double *best) {
    cudnnHandle_t handle = NULL;
    cudnnTensorDescriptor_t x = NULL, y = NULL;
    cudnnFilterDescriptor_t w = NULL;
    cudnnConvolutionDescriptor_t conv = NULL;
    cudnnConvolutionFwdAlgoPerf_t trials[2 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT];
    void *workspace = NULL;
    size_t bytes = 0;
    int status = 0, count = 0;
    STEP(cudnnCreate(&handle));
    STEP(cudnnCreateTensorDescriptor(&x));
    STEP(cudnnCreateFilterDescriptor(&w));
    STEP(cudnnCreateTensorDescriptor(&y));
    STEP(cudnnCreateConvolutionDescriptor(&conv));
    STEP(cudnnSetTensorNdDescriptorEx(x, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 4, shapes[0]));
    STEP(cudnnSetFilterNdDescriptor(w, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 4, shapes[1]));
    STEP(cudnnSetTensorNdDescriptorEx(y, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 4, shapes[2]));
    STEP(cudnnSetConvolution2dDescriptor(conv, padding, padding, stride, stride, 1, 1,
                                         CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
    STEP(cudnnSetConvolutionMathType(conv, CUDNN_FMA_MATH));
    STEP(cudnnFindConvolutionForwardAlgorithm(
        handle, x, w, conv, y, 2 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT, &count, trials));
    const cudnnConvolutionFwdAlgoPerf_t *choice = fastest_without_tf32(trials, count);
    STEP(choice ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED);
    STEP(cudnnGetConvolutionForwardWorkspaceSize(handle, x, w, conv, y, choice->algo, &bytes));
    STEP(cudaMalloc(&workspace, bytes));
    TIME(cudnnConvolutionForward(handle, &one, x, input, w, weight, conv, choice->algo, workspace,
                                 bytes, &zero, y, out),
         best);

    cudaFree(workspace);
    if (conv) cudnnDestroyConvolutionDescriptor(conv);
    if (y) cudnnDestroyTensorDescriptor(y);
    if (w) cudnnDestroyFilterDescriptor(w);
    if (x) cudnnDestroyTensorDescriptor(x);
    if (handle) cudnnDestroy(handle);
    return status;
}

int time_cub_sort(const float *keys, float *out, int length, double *best) {
    void *workspace = NULL;
    size_t bytes = 0;
    int status = 0;
    STEP(cub_sort_floats(NULL, &bytes, keys, out, length));
    STEP(cudaMalloc(&workspace, bytes));
    TIME(cub_sort_floats(workspace, &bytes, keys, out, length), best);
    cudaFree(workspace);
    return status;
}
