/* Compiling and launching the kernels in kernels/cuda/device. They are CUDA C, embedded in the
 * module as text, and NVRTC specialises them for the actual GPU on first use. */
#pragma once

#include <stdio.h>

#include "backend.h"

/* What is compiled is: #define ENTRY_<entry>, common.cuh, the prelude, the file. A file with
 * several kernels puts each under its #ifdef, so that only the one asked for is compiled. */
typedef struct kernel_spec {
    const char *file;  /* in kernels/cuda/device, such as "transpose.cu" */
    const char *entry; /* a KERNEL() of that file */

    /* #defines and generated functions, and never a client's own text. Launches with the same file,
     * entry and prelude share one kernel. */
    const char *prelude;

    /* Or, for a prelude that is costly to write: bytes that determine it, with no padding among
     * them, and a function that writes it, called only when the kernel is not in memory. */
    const void *recipe;
    size_t recipe_bytes;
    void (*write_prelude)(FILE *out, const void *recipe);
} kernel_spec;

typedef struct launch_shape {
    int64_t blocks; /* a one-dimensional grid, of at most MAX_GRID_BLOCKS */
    int threads;
    size_t shared_bytes; /* dynamic; up to the device's shared_bytes_per_block */
} launch_shape;

#define MAX_GRID_BLOCKS INT64_C(0x7fffffff)

/* Finds the kernel in memory or on disk, or else compiles it in a slot of the pool, and queues it.
 * `params` is copied before this returns. The kernel's own struct may end sooner than the host's;
 * if it is longer than `params_bytes` it does not compile. */
ad_status kernel_launch(stream *s, const kernel_spec *spec, launch_shape shape, const void *params,
                        size_t params_bytes, ad_error *err);

typedef struct device_limits {
    int multiprocessors;
    size_t shared_bytes_per_block; /* with opt-in: 64 KiB on sm_75, 227 KiB on sm_90 */
} device_limits;

const device_limits *device_limits_of(const stream *s);

/* The cudaStream_t. Also makes its device the calling thread's current one. */
void *cuda_stream_of(const stream *s);

/* Turns a cudaError_t into a status, and clears the thread's last error. `doing` completes "while".
 */
ad_status cuda_check(int cuda_error, const char *doing, ad_error *err);
