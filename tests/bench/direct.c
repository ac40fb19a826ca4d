/* cuBLASLt and cuDNN called directly, for nvidia.py. Arrays are dense float32 on the device. A job
 * is prepared, queued any number of times on the default stream, and finished. Each function
 * returns 0, or the status of the first call that failed. */
#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
#define MATMUL_WORKSPACE ((size_t)32 << 20)

/* Makes a call unless an earlier one has failed. All three libraries give 0 for success. */
#define STEP(call) (status = status ? status : (int)(call))

EXPORT int prepare_matmul(int64_t side);
EXPORT int queue_matmul(const float *a, const float *b, float *out);
EXPORT int finish_matmul(void);

/* `shapes` are the input's, the weight's and the output's, NCHW. */
EXPORT int prepare_conv(const int shapes[3][4], int stride, int padding);
EXPORT int queue_conv(const float *input, const float *weight, float *out);
EXPORT int finish_conv(void);

static const float one = 1, zero = 0;

/* Square, row-major matrices, with the algorithm that the heuristic puts first. */
static struct matmul_job {
    cublasLtHandle_t handle;
    cublasLtMatmulDesc_t matmul;
    cublasLtMatrixLayout_t layout;
    cublasLtMatmulPreference_t preference;
    cublasLtMatmulHeuristicResult_t choice;
    void *workspace;
} m;

int prepare_matmul(int64_t side) {
    const size_t bytes = MATMUL_WORKSPACE;
    int status = 0, found = 0;
    STEP(cudaMalloc(&m.workspace, bytes));
    STEP(cublasLtCreate(&m.handle));
    STEP(cublasLtMatmulDescCreate(&m.matmul, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    STEP(cublasLtMatrixLayoutCreate(&m.layout, CUDA_R_32F, side, side, side));
    STEP(cublasLtMatmulPreferenceCreate(&m.preference));
    STEP(cublasLtMatmulPreferenceSetAttribute(
        m.preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &bytes, sizeof bytes));
    STEP(cublasLtMatmulAlgoGetHeuristic(m.handle, m.matmul, m.layout, m.layout, m.layout, m.layout,
                                        m.preference, 1, &m.choice, &found));
    STEP(found ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED);
    return status;
}

/* cuBLASLt is column-major, so the operands change places. */
int queue_matmul(const float *a, const float *b, float *out) {
    return cublasLtMatmul(m.handle, m.matmul, &one, b, m.layout, a, m.layout, &zero, out, m.layout,
                          out, m.layout, &m.choice.algo, m.workspace, MATMUL_WORKSPACE, NULL);
}

int finish_matmul(void) {
    if (m.preference) cublasLtMatmulPreferenceDestroy(m.preference);
    if (m.layout) cublasLtMatrixLayoutDestroy(m.layout);
    if (m.matmul) cublasLtMatmulDescDestroy(m.matmul);
    if (m.handle) cublasLtDestroy(m.handle);
    cudaFree(m.workspace);
    m = (struct matmul_job){0};
    return 0;
}

/* With the fastest algorithm that cuDNN finds without TF32, whatever its numerics. */
static struct conv_job {
    cudnnHandle_t handle;
    cudnnTensorDescriptor_t x, y;
    cudnnFilterDescriptor_t w;
    cudnnConvolutionDescriptor_t conv;
    cudnnConvolutionFwdAlgo_t algorithm;
    void *workspace;
    size_t bytes;
} c;

/* The trials come fastest first. */
static cudnnStatus_t choose_without_tf32(const cudnnConvolutionFwdAlgoPerf_t *trials, int count) {
    for (int i = 0; i < count; i++) {
        c.algorithm = trials[i].algo;
        if (trials[i].status == CUDNN_STATUS_SUCCESS &&
            trials[i].mathType != CUDNN_TENSOR_OP_MATH &&
            trials[i].mathType != CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION)
            return CUDNN_STATUS_SUCCESS;
    }
    return CUDNN_STATUS_NOT_SUPPORTED;
}

int prepare_conv(const int shapes[3][4], int stride, int padding) {
    cudnnConvolutionFwdAlgoPerf_t trials[2 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT];
    int status = 0, count = 0;
    STEP(cudnnCreate(&c.handle));
    STEP(cudnnCreateTensorDescriptor(&c.x));
    STEP(cudnnCreateFilterDescriptor(&c.w));
    STEP(cudnnCreateTensorDescriptor(&c.y));
    STEP(cudnnCreateConvolutionDescriptor(&c.conv));
    STEP(cudnnSetTensorNdDescriptorEx(c.x, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 4, shapes[0]));
    STEP(cudnnSetFilterNdDescriptor(c.w, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 4, shapes[1]));
    STEP(cudnnSetTensorNdDescriptorEx(c.y, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 4, shapes[2]));
    STEP(cudnnSetConvolution2dDescriptor(c.conv, padding, padding, stride, stride, 1, 1,
                                         CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
    STEP(cudnnSetConvolutionMathType(c.conv, CUDNN_FMA_MATH));
    STEP(cudnnFindConvolutionForwardAlgorithm(
        c.handle, c.x, c.w, c.conv, c.y, 2 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT, &count, trials));
    STEP(choose_without_tf32(trials, count));
    STEP(cudnnGetConvolutionForwardWorkspaceSize(c.handle, c.x, c.w, c.conv, c.y, c.algorithm,
                                                 &c.bytes));
    STEP(cudaMalloc(&c.workspace, c.bytes));
    return status;
}

int queue_conv(const float *input, const float *weight, float *out) {
    return cudnnConvolutionForward(c.handle, &one, c.x, input, c.w, weight, c.conv, c.algorithm,
                                   c.workspace, c.bytes, &zero, c.y, out);
}

int finish_conv(void) {
    cudaFree(c.workspace);
    if (c.conv) cudnnDestroyConvolutionDescriptor(c.conv);
    if (c.y) cudnnDestroyTensorDescriptor(c.y);
    if (c.w) cudnnDestroyFilterDescriptor(c.w);
    if (c.x) cudnnDestroyTensorDescriptor(c.x);
    if (c.handle) cudnnDestroy(c.handle);
    c = (struct conv_job){0};
    return 0;
}
