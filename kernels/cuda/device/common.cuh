/* The vocabulary of the kernels. They keep to what C and C++ have in common, and say the rest
 * through these macros, which tests/sim/device.h defines again for a C compiler. Blocks and grids
 * have one dimension. */
#pragma once

#include "common/scalar.h"
#include "constant_slot.h"

#ifdef __CUDACC__

#define DEVICE static __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define UNROLL_BY_4 _Pragma("unroll 4")
#define NO_UNROLL _Pragma("unroll 1")

/* Begins a kernel for blocks of at most `threads`, whose one parameter is `const Params p`. Taking
 * the address of p, or indexing it at run time, makes no copy. With KERNEL_RESIDENT, registers are
 * rationed so that `blocks` blocks fit a multiprocessor. */
#define KERNEL(name, threads, Params) KERNEL_BOUNDED(name, Params, threads)
#define KERNEL_RESIDENT(name, threads, blocks, Params) KERNEL_BOUNDED(name, Params, threads, blocks)
#define KERNEL_BOUNDED(name, Params, ...)                                              \
    static_assert(sizeof(Params) <= PARAMS_BYTES, "the host passes a shorter struct"); \
    extern "C" __global__ void __launch_bounds__(__VA_ARGS__) name(const __grid_constant__ Params p)

/* Declare, inside a function, an array in shared memory and a pointer to the launch's dynamic
 * shared memory. Both are aligned to 16 bytes. Use `name` as a pointer: no sizeof. */
#define SHARED(T, name, count) __shared__ __align__(16) T name[count]
#define DYNAMIC_SHARED(T, name)                          \
    extern __shared__ __align__(16) u8 dynamic_shared[]; \
    T *const name = (T *)dynamic_shared

#endif

#define WARP_SIZE 32
#define FULL_WARP 0xffffffffU

#define ALIGNED(bytes) __attribute__((aligned(bytes)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
