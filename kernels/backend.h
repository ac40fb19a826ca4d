/* What a back end provides: memory, ordering, and a few primitives. Everything else is lowered to
 * these once, in daemon/ops.
 *
 * Entries are called from connection threads, never from the event loop, and each stream by one
 * thread at a time. Work on a stream runs in order, and may still be running when an entry returns.
 * AD_DEVICE_FAULT from any entry means that the device is lost, and ends the daemon. */
#pragma once

#include "common/pool.h"
#include "plans.h"

typedef struct backend backend;
typedef struct fence fence; /* a point in a stream's work; each back end has its own struct */

typedef struct recording recording; /* work that can be launched again; likewise */

/* Whom a stream works for. */
typedef struct stream_owner {
    pool_client client;

    /* Temporary device memory, charged to the owner and aligned to 256 bytes. It stays valid for
     * the work that the running primitive queues, and the daemon frees it. Call it only from the
     * thread that called the primitive. */
    ad_status (*scratch)(void *context, size_t bytes, void **out, ad_error *err);
    void *context;
} stream_owner;

/* The first member of each back end's own stream struct. */
typedef struct stream {
    backend *backend;
    stream_owner owner;
} stream;

/* Device memory that another process can import. */
typedef struct exportable {
    void *data;
    size_t bytes;    /* whole granules */
    uint64_t handle; /* the back end's own */
} exportable;

typedef enum copy_direction { COPY_TO_DEVICE, COPY_TO_HOST } copy_direction;

typedef struct backend_ops {
    void (*close)(backend *b); /* after every stream, fence and allocation is gone */

    /* Gives memory that has lain idle back to the system. Called now and then from a thread with no
     * stream. Returns whether some is still held, so that another call is worthwhile. */
    bool (*trim)(backend *b);

    ad_status (*stream_open)(backend *b, const stream_owner *owner, stream **out, ad_error *err);
    void (*stream_close)(stream *s); /* waits for its work */
    ad_status (*stream_wait)(stream *s, ad_error *err);
    void (*stream_rest)(stream *s); /* frees what it kept for its next request; may be NULL */

    /* Stream-ordered memory, aligned to 256 bytes, with any contents. `bytes` is not 0. It may be
     * released while earlier work on `s` still uses it, and on any stream of the back end. */
    ad_status (*alloc)(stream *s, size_t bytes, void **out, ad_error *err);
    void (*release)(stream *s, void *memory, size_t bytes);

    /* An allocation of its own for *memory, whose `bytes` the caller has set. Work queued on `s`
     * zeroes all but the first `used` of them. It is freed only when no work uses it, and the
     * caller closes each descriptor. A back end that uses_host_memory leaves all three NULL. */
    ad_status (*exportable_alloc)(stream *s, size_t used, exportable *memory, ad_error *err);
    ad_status (*exportable_open)(backend *b, const exportable *memory, int *descriptor,
                                 ad_error *err);
    void (*exportable_free)(backend *b, const exportable *memory);

    /* A fence stands after all work queued on `s` so far. *out is NULL if that work is known to be
     * over. Any thread may use a fence, also after its stream has closed. */
    ad_status (*fence_record)(stream *s, fence **out, ad_error *err);
    ad_status (*fence_join)(stream *s, fence *f, ad_error *err);  /* later work on s waits for f */
    ad_status (*fence_wait)(backend *b, fence *f, ad_error *err); /* the calling thread does */
    bool (*fence_passed)(backend *b, fence *f);
    void (*fence_free)(backend *b, fence *f);

    /* Copies between device and host memory, in stream order. If `pinned`, the host side stays
     * valid and untouched until the work is over. If not, the entry is done with it when it
     * returns. */
    ad_status (*copy)(stream *s, copy_direction direction, void *to, const void *from, size_t bytes,
                      bool pinned, ad_error *err);

    /* Makes whole pages of host memory fit for copies at full speed; false if it cannot. */
    bool (*pin)(backend *b, void *memory, size_t bytes);
    void (*unpin)(backend *b, void *memory);

    /* Between these two, primitives on `s` are recorded instead of run, and no other entry is
     * called on it. Each has run before with the same plan. A NULL `out` abandons the recording. A
     * back end whose launches cost nothing leaves all four NULL. */
    ad_status (*record_begin)(stream *s, ad_error *err);
    ad_status (*record_end)(stream *s, recording **out, ad_error *err);
    ad_status (*recording_launch)(stream *s, recording *r, ad_error *err);
    void (*recording_free)(backend *b, recording *r); /* once its launches are over */

    ad_status (*map)(stream *s, const map_plan *plan, ad_error *err);
    ad_status (*reduce)(stream *s, const fold_plan *plan, ad_error *err);
    ad_status (*scan)(stream *s, const fold_plan *plan, ad_error *err);
    ad_status (*gemm)(stream *s, const gemm_plan *plan, ad_error *err);
    ad_status (*conv)(stream *s, const conv_plan *plan, ad_error *err);

    /* Each of these may take 512 KiB of scratch. Lowering budgets for this much more:
     *   sort_rows     two keys and, if order is asked for, two 32-bit positions an element, plus
     *                 1/8 of that; half as much if the back end uses_spare_keys and is given them
     *   select_rows   the size of the keys, plus two keys and 16 bytes for each element kept
     *   bracket_rows  the size of the keys */
    ad_status (*sort_rows)(stream *s, const sort_plan *plan, ad_error *err);
    ad_status (*select_rows)(stream *s, const sort_plan *plan, ad_error *err);
    ad_status (*bracket_rows)(stream *s, const bracket_plan *plan, ad_error *err);
    ad_status (*sort_network)(stream *s, const network_plan *plan, ad_error *err);
    ad_status (*search)(stream *s, const search_plan *plan, ad_error *err);

    ad_status (*gather)(stream *s, const pick_plan *plan, ad_error *err);
    /* It takes all its scratch before it writes, so a refusal leaves the target whole. */
    ad_status (*scatter)(stream *s, const scatter_plan *plan, ad_error *err);
    ad_status (*count_flags)(stream *s, const compact_plan *plan, ad_error *err);
    ad_status (*compact)(stream *s, const compact_plan *plan, ad_error *err);
    ad_status (*expand)(stream *s, const compact_plan *plan, ad_error *err);

    /* Asks for no scratch: each query brings its own, which may belong to another stream. */
    ad_status (*sweep)(stream *s, const sweep_plan *plan, ad_error *err);
    size_t (*sweep_scratch)(const sweep_table *table, const sweep_query *query);

    /* A short cut for map, sort_rows and gather, which takes no scratch. A back end may leave
     * both NULL, and is given only the plans that it accepts. */
    bool (*can_sort_by_key)(const stream *s, const keyed_plan *plan);
    ad_status (*sort_by_key)(stream *s, const keyed_plan *plan, ad_error *err);

    /* A short cut for gather and map, which takes no scratch. It may be NULL. */
    ad_status (*blend)(stream *s, const blend_plan *plan, ad_error *err);

    /* Bounds the compiled kernels on disk. Any thread may call it. NULL if nothing is compiled. */
    void (*limit_kernel_cache)(backend *b, uint64_t bytes);

    /* Name the calling thread's work between them, for a profiler. Both may be NULL. */
    void (*range_begin)(const char *client, const char *op);
    void (*range_end)(void);
} backend_ops;

#define DEFAULT_KERNEL_CACHE_BYTES (UINT64_C(128) << 20)

typedef struct cache_counts {
    _Atomic uint64_t hits, misses;
} cache_counts;

static inline void cache_count(cache_counts *counts, bool hit) {
    atomic_fetch_add_explicit(hit ? &counts->hits : &counts->misses, 1, memory_order_relaxed);
}

enum { CACHE_KERNELS, CACHE_KERNEL_FILES, CACHE_GEMM_PLANS, CACHE_CONV_PLANS, CACHE_END };

#define DTYPE_BIT(dtype) (UINT32_C(1) << (dtype))

/* The first member of each back end's own struct. Read-only once it is open, but for `caches`. */
struct backend {
    const backend_ops *ops;
    const char *name; /* "cpu" or "cuda" */
    char device[128];
    char libraries[256];
    bool uses_host_memory; /* its memory and host arrays come out of the same RAM */
    bool uses_spare_keys;  /* as scratch, when a sort_plan offers them */
    uint64_t capacity;     /* bytes that clients may hold in all */

    /* The most of a table that one sweep should read while other queries may be waiting to join. */
    int64_t sweep_leg_bytes;

    /* How much of an array stays in cache from one primitive to the next, and still keeps every
     * core busy; 0 if launches cost too much for that to pay. */
    size_t slab_bytes;

    /* Unless it uses_host_memory. The granule is 0 if this GPU cannot export. */
    uint8_t gpu_uuid[16];
    size_t export_granule;

    /* Every back end multiplies uint32, uint64, float32, float64 and both complex dtypes, and
     * convolves float32 and float64. Lowering widens what it lacks. */
    uint32_t gemm_dtypes, conv_dtypes;
    const ad_error *conv_missing; /* why conv cannot run here, or NULL if it can */

    cache_counts caches[CACHE_END]; /* those that it lacks stay at 0 */
};

typedef struct backend_config {
    int device_index;
    const char *cache_dir; /* exists, is private to the daemon, and outlives the back end */
    pool *workers;         /* outlives the back end */
} backend_config;

typedef ad_status backend_open_fn(const backend_config *config, backend **out, ad_error *err);

backend_open_fn cpu_backend_open;

/* The one symbol that the CUDA module, libarrayd-cuda.so, exports. */
__attribute__((visibility("default"))) backend_open_fn arrayd_module_open;
