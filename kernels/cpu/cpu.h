/* What the files of the CPU back end share. Its streams are synchronous: a primitive runs on the
 * pool, from the calling thread, and is over when it returns. */
#pragma once

#include "backend.h"

/* Compiles a function once for each vector width; the loader picks the best that the CPU has.
 * It is never inlined. What it calls in a loop must be, or is built for the oldest CPU alone. */
#if !defined(__x86_64__) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define VECTORISED __attribute__((noinline))
#elif __GNUC__ >= 12
#define VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#endif

#define INLINE static inline __attribute__((always_inline, unused))

/* Before a loop whose output is either exactly one of its inputs or apart from them all. */
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

#define UNROLLED _Pragma("GCC unroll 16") /* before a loop with a constant count */

#define CACHE_LINE 64

INLINE int64_t min64(int64_t a, int64_t b) {
    return a < b ? a : b;
}

INLINE int64_t max64(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* For a >= 0 and b > 0. */
INLINE int64_t divide_up(int64_t a, int64_t b) {
    return a / b + (a % b != 0);
}

INLINE int64_t round_up(int64_t a, int64_t multiple) {
    return divide_up(a, multiple) * multiple;
}

typedef struct heap heap;

typedef struct cpu_backend {
    backend base;
    pool *workers;
    heap *heap;
} cpu_backend;

/* A CPU stream has no state of its own: it is a plain `stream`. */
INLINE cpu_backend *cpu_of(const stream *s) {
    return (cpu_backend *)s->backend;
}

/* pool_width() and pool_run() for a stream's owner. */
INLINE int cpu_width(const stream *s, int64_t task_count) {
    return pool_width(cpu_of(s)->workers, task_count);
}

INLINE ad_status cpu_run(stream *s, int64_t task_count, pool_task *task, void *context,
                         ad_error *err) {
    pool *workers = cpu_of(s)->workers;
    return task_count == 1 ? pool_run_brief(workers, &s->owner.client, task, context, err)
                           : pool_run(workers, &s->owner.client, task_count, task, context, err);
}

/* The back end's alloc and release. Primitives also take their workers' own buffers from here,
 * whose size follows the number of cores; what grows with the operands is the owner's scratch. */
ad_status cpu_alloc(stream *s, size_t bytes, void **out, ad_error *err);
void cpu_release(stream *s, void *memory, size_t bytes); /* accepts NULL */

ad_status cpu_map(stream *s, const map_plan *plan, ad_error *err);
ad_status cpu_reduce(stream *s, const fold_plan *plan, ad_error *err);
ad_status cpu_scan(stream *s, const fold_plan *plan, ad_error *err);
ad_status cpu_gemm(stream *s, const gemm_plan *plan, ad_error *err);
ad_status cpu_conv(stream *s, const conv_plan *plan, ad_error *err);
ad_status cpu_sort_rows(stream *s, const sort_plan *plan, ad_error *err);
ad_status cpu_select_rows(stream *s, const sort_plan *plan, ad_error *err);
ad_status cpu_bracket_rows(stream *s, const bracket_plan *plan, ad_error *err);
ad_status cpu_sort_network(stream *s, const network_plan *plan, ad_error *err);
ad_status cpu_gather(stream *s, const pick_plan *plan, ad_error *err);
ad_status cpu_scatter(stream *s, const scatter_plan *plan, ad_error *err);
ad_status cpu_count_flags(stream *s, const compact_plan *plan, ad_error *err);
ad_status cpu_compact(stream *s, const compact_plan *plan, ad_error *err);
ad_status cpu_expand(stream *s, const compact_plan *plan, ad_error *err);
ad_status cpu_sweep(stream *s, const sweep_plan *plan, ad_error *err);
size_t cpu_sweep_scratch(const sweep_table *table, const sweep_query *query);
ad_status cpu_blend(stream *s, const blend_plan *plan, ad_error *err);
ad_status cpu_search(stream *s, const search_plan *plan, ad_error *err);
