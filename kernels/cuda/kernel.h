/* Compiling and launching the kernels in kernels/cuda/device. They are CUDA C, embedded in the
 * module as text, and NVRTC specialises them for the actual GPU on first use. */
#pragma once

#include "backend.h"

typedef struct kernel_spec {
    const char *file;  /* in kernels/cuda/device, such as "transpose.cu" */
    const char *entry; /* an extern "C" __global__ function whose one parameter is a struct */

    /* Text compiled ahead of the file: #defines and generated functions, and never a client's own
     * text. Launches with the same file, entry and prelude share one kernel. */
    const char *prelude;
} kernel_spec;

typedef struct launch_shape {
    int64_t blocks; /* a one-dimensional grid, of at most MAX_GRID_BLOCKS */
    int threads;
    size_t shared_bytes; /* dynamic; up to the device's shared_bytes_per_block */
} launch_shape;

#define MAX_GRID_BLOCKS INT64_C(0x7fffffff)

/* Finds the kernel in memory or on disk, or else compiles it in a slot of the pool, and queues it.
 * `params` is copied before this returns. */
ad_status kernel_launch(stream *s, const kernel_spec *spec, launch_shape shape, const void *params,
                        size_t params_bytes, ad_error *err);

typedef struct device_limits {
    int multiprocessors;
    size_t shared_bytes_per_block; /* with opt-in: 64 KiB on sm_75, 227 KiB on sm_90 */
} device_limits;

const device_limits *device_limits_of(const stream *s);

void *cuda_stream_of(const stream *s); /* the cudaStream_t */

/* Turns a cudaError_t into a status, and clears the thread's last error. `doing` completes "while".
 */
ad_status cuda_check(int cuda_error, const char *doing, ad_error *err);
