/* CUDA's device language for a C compiler: read ahead of every kernel that the simulator builds.
 * It has only what sm_75 has. A thread runs until it must wait, so atomics are plain code. */
#pragma once

#include "machine_abi.h"

static const sim_machine *sim;

#define threadIdx (sim->thread)
#define blockIdx (sim->block)
#define blockDim (sim->block_dim)
#define gridDim (sim->grid_dim)

/* ---- The macros of kernels/cuda/device/common.cuh ------------------------------------------ */

#define DEVICE static inline
#define UNROLL
#define UNROLL_BY_4
#define NO_UNROLL

#define KERNEL_RESIDENT(name, threads, blocks, Params) KERNEL(name, threads, Params)
#define KERNEL(name, threads, Params)                                                   \
    _Static_assert(sizeof(Params) <= PARAMS_BYTES, "the host passes a shorter struct"); \
    _Static_assert(sizeof(Params) <= 32764, "the parameters exceed CUDA's limit");      \
    static void name##_thread(const Params p);                                          \
    static void name##_run(const void *sim_params) {                                    \
        name##_thread(*(const Params *)sim_params);                                     \
    }                                                                                   \
    const sim_kernel name = {name##_run, &sim, sizeof(Params), threads};                \
    static void name##_thread(const Params p)

#define SHARED(T, name, count) T *const name = sim->static_shared(__COUNTER__, sizeof(T[count]))
#define DYNAMIC_SHARED(T, name) T *const name = sim->dynamic_shared

#define bool _Bool
#define true 1
#define false 0
#define static_assert _Static_assert
#define __restrict__ __restrict

/* ---- Vectors ------------------------------------------------------------------------------- */

#define SIM_VECTOR(name, T, count, ...)                          \
    typedef struct __attribute__((aligned(count * sizeof(T)))) { \
        T __VA_ARGS__;                                           \
    } name##count;
#define SIM_VECTORS(name, T) SIM_VECTOR(name, T, 2, x, y) SIM_VECTOR(name, T, 4, x, y, z, w)

SIM_VECTORS(uchar, unsigned char)
SIM_VECTORS(ushort, unsigned short)
SIM_VECTORS(int, int)
SIM_VECTORS(uint, unsigned)
SIM_VECTORS(float, float)
SIM_VECTOR(ulonglong, unsigned long long, 2, x, y)
SIM_VECTOR(double, double, 2, x, y)

#define make_uint2(...) ((uint2){__VA_ARGS__})
#define make_uint4(...) ((uint4){__VA_ARGS__})
#define make_ulonglong2(...) ((ulonglong2){__VA_ARGS__})

/* ---- Barriers and warps -------------------------------------------------------------------- */

#define __syncthreads() ((void)sim->barrier(__COUNTER__, 0))
#define __syncthreads_count(predicate) sim->barrier(__COUNTER__, (predicate) != 0)
#define __syncthreads_or(predicate) (__syncthreads_count(predicate) != 0)
#define __syncthreads_and(predicate) (__syncthreads_count(!(predicate)) == 0)
#define __threadfence() ((void)0)
#define __threadfence_block() ((void)0)

/* SIM_FIRST(given..., default) picks an optional argument. */
#define SIM_FIRST(first, ...) first
#define SIM_WIDTH(...) SIM_FIRST(__VA_OPT__(__VA_ARGS__, ) 32, )

#define __syncwarp(...) \
    ((void)sim->warp(SIM_SYNCWARP, SIM_FIRST(__VA_OPT__(__VA_ARGS__, ) ~0U, ), 0, 0))
#define __ballot_sync(mask, predicate) ((unsigned)sim->warp(SIM_BALLOT, mask, (predicate) != 0, 0))
#define __any_sync(mask, predicate) (__ballot_sync(mask, predicate) != 0)
#define __all_sync(mask, predicate) (__ballot_sync(mask, !(predicate)) == 0)
#define __match_any_sync(mask, value) ((unsigned)sim->warp(SIM_MATCH, mask, value, 0))

/* As in CUDA, a value narrower than int comes back promoted. */
#define SIM_SHUFFLE_FROM(mask, value, source)                              \
    ({                                                                     \
        union {                                                            \
            unsigned long long bits;                                       \
            __typeof__(+(value)) typed;                                    \
        } sim_pun = {0};                                                   \
        sim_pun.typed = (value);                                           \
        sim_pun.bits = sim->warp(SIM_SHUFFLE, mask, sim_pun.bits, source); \
        sim_pun.typed;                                                     \
    })

/* Lanes form groups of `width`. Where a source is out of reach, a lane keeps its own value. */
static inline int sim_lane(void) {
    return (int)(sim->thread.x % 32);
}

static inline int sim_lane_at(int index, int width) {
    return (sim_lane() & -width) | (index & (width - 1));
}

static inline int sim_lane_by(int delta, int width) {
    const int index = sim_lane() % width + delta;
    return index >= 0 && index < width ? sim_lane() + delta : sim_lane();
}

static inline int sim_lane_xor(int flip, int width) {
    const int source = sim_lane() ^ (flip & 31);
    return source / width <= sim_lane() / width ? source : sim_lane();
}

#define __shfl_sync(mask, value, lane, ...) \
    SIM_SHUFFLE_FROM(mask, value, sim_lane_at(lane, SIM_WIDTH(__VA_ARGS__)))
#define __shfl_up_sync(mask, value, delta, ...) \
    SIM_SHUFFLE_FROM(mask, value, sim_lane_by(-(int)((delta)&31), SIM_WIDTH(__VA_ARGS__)))
#define __shfl_down_sync(mask, value, delta, ...) \
    SIM_SHUFFLE_FROM(mask, value, sim_lane_by((int)((delta)&31), SIM_WIDTH(__VA_ARGS__)))
#define __shfl_xor_sync(mask, value, flip, ...) \
    SIM_SHUFFLE_FROM(mask, value, sim_lane_xor(flip, SIM_WIDTH(__VA_ARGS__)))

/* ---- Atomics and intrinsics ---------------------------------------------------------------- */

#define SIM_ATOMIC(address, operand, updated)                             \
    ({                                                                    \
        __auto_type sim_at = (address);                                   \
        const __typeof__(*sim_at) sim_new = (operand), sim_old = *sim_at; \
        _Static_assert(sizeof sim_old >= 4, "no such atomic");            \
        *sim_at = (updated);                                              \
        sim_old;                                                          \
    })

#define atomicAdd(address, x) SIM_ATOMIC(address, x, sim_old + sim_new)
#define atomicSub(address, x) SIM_ATOMIC(address, x, sim_old - sim_new)
#define atomicAnd(address, x) SIM_ATOMIC(address, x, (sim_old & sim_new))
#define atomicOr(address, x) SIM_ATOMIC(address, x, sim_old | sim_new)
#define atomicXor(address, x) SIM_ATOMIC(address, x, sim_old ^ sim_new)
#define atomicMin(address, x) SIM_ATOMIC(address, x, min(sim_old, sim_new))
#define atomicMax(address, x) SIM_ATOMIC(address, x, max(sim_old, sim_new))
#define atomicExch(address, x) SIM_ATOMIC(address, x, sim_new)
#define atomicCAS(address, expected, x) \
    SIM_ATOMIC(address, x, sim_old == (expected) ? sim_new : sim_old)

#define SIM_CHOOSE(a, relation, b)            \
    ({                                        \
        const __auto_type sim_a = (a);        \
        const __auto_type sim_b = (b);        \
        sim_a relation sim_b ? sim_a : sim_b; \
    })
#define min(a, b) SIM_CHOOSE(a, <, b)
#define max(a, b) SIM_CHOOSE(a, >, b)

#define __ldg(address) (*(address))
#define __ldcg(address) (*(address))
#define __ldcs(address) (*(address))
#define __stcs(address, value) ((void)(*(address) = (value)))
#define __ffs(x) __builtin_ffs(x)
#define __ffsll(x) __builtin_ffsll(x)

static inline int __popc(unsigned x) {
    x -= x >> 1 & 0x55555555;
    x = (x & 0x33333333) + (x >> 2 & 0x33333333);
    return (int)(((x + (x >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24);
}

static inline int __popcll(unsigned long long x) {
    return __popc((unsigned)x) + __popc((unsigned)(x >> 32));
}

static inline int __clz(unsigned x) {
    return x ? __builtin_clz(x) : 32;
}

static inline int __clzll(unsigned long long x) {
    return x ? __builtin_clzll(x) : 64;
}

static inline unsigned __umulhi(unsigned a, unsigned b) {
    return (unsigned)((unsigned long long)a * b >> 32);
}

static inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return (unsigned long long)((unsigned __int128)a * b >> 64);
}

static inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    const unsigned long long bytes = (unsigned long long)high << 32 | low;
    unsigned result = 0;
    for (int i = 0; i < 4; i++)
        result |= (unsigned)(bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
    return result;
}
