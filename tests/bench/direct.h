/* NVIDIA's libraries called directly, for gpu_rows.py. Arrays are dense float32 on the device. Each
 * function sets *best to the seconds of its fastest run, leaves the result in `out`, and returns 0,
 * or the status of the first call that failed. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Square, row-major matrices, with the algorithm that the heuristic puts first. */
int time_cublaslt_matmul(const float *a, const float *b, float *out, int64_t side, double *best);

/* `shapes` are the input's, the weight's and the output's, NCHW. The algorithm is the fastest that
 * cuDNN finds without TF32, whatever its numerics. */
int time_cudnn_conv(const float *input, const float *weight, float *out, const int shapes[3][4],
                    int stride, int padding, double *best);

int time_cub_sort(const float *keys, float *out, int length, double *best);

#pragma GCC visibility pop

/* cub::DeviceRadixSort::SortKeys, for C. */
int cub_sort_floats(void *workspace, size_t *workspace_bytes, const float *keys, float *out,
                    int length);

#ifdef __cplusplus
}
#endif
