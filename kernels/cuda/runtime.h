/* The CUDA back end's own state, and the entries of its ops table. */
#pragma once

#include <cuda_runtime_api.h>

#include "cuda/cache.h"
#include "cuda/disk_cache.h"
#include "cuda/kernel.h"
#include "system/spin.h"

typedef struct cuda_backend {
    backend base;
    int device;
    int architecture; /* 90 for sm_90 */
    device_limits limits;
    pool *workers;

    cudaMemPool_t memory;
    atomic_bool allocated_since_trim;

    pthread_mutex_t fence_lock;
    fence *spare_fences;

    cache kernels;
    disk_cache kernels_on_disk;

    /* Each belongs to the file of its name. */
    struct staging *staging;
    struct export_state *export;
    struct gemm_state *gemm;
    struct conv_state *conv;
} cuda_backend;

#define MAX_SPARES 16

typedef struct cuda_stream {
    stream base;
    cudaStream_t handle;
    spinner spinner;

    /* Small blocks that it has released, oldest first. memory.c has the reason. */
    struct spare {
        void *memory;
        size_t bytes;
    } spares[MAX_SPARES];
    int spare_count;
    size_t spare_bytes;
} cuda_stream;

/* The current device is per-thread state, and entries are called from any thread, so each begins
 * with this or with cuda_stream_of(). */
cuda_backend *cuda_enter(backend *b);

/* For a library's failure: AD_DEVICE_FAULT if a lost device is behind it, else AD_OK. */
ad_status cuda_check_alive(stream *s, ad_error *err);

ad_status cuda_event_create(cudaEvent_t *event, ad_error *err);
bool cuda_event_passed(cudaEvent_t event);
cudaError_t cuda_event_await(cudaEvent_t event, spinner *spun); /* polls before it sleeps */

/* The real floating dtypes that the libraries take on this GPU. */
uint32_t cuda_float_dtypes(const cuda_backend *cuda);

/* Adds an item to backend.libraries. */
__attribute__((format(printf, 2, 3))) void cuda_list_library(cuda_backend *cuda, const char *format,
                                                             ...);

/* The largest power of two that divides the address, up to `limit`, which is one too. */
int64_t alignment_of(const void *address, int64_t limit);

/* Scratch that the calls of one primitive use in turn. It starts as zeros, and only grows. */
typedef struct workspace {
    void *memory;
    size_t bytes;
} workspace;

ad_status workspace_reserve(stream *s, workspace *space, size_t bytes, ad_error *err);

/* stream.c */
ad_status cuda_stream_open(backend *b, const stream_owner *owner, stream **out, ad_error *err);
void cuda_stream_close(stream *s);
ad_status cuda_stream_wait(stream *s, ad_error *err);
ad_status cuda_fence_record(stream *s, fence **out, ad_error *err);
ad_status cuda_fence_join(stream *s, fence *f, ad_error *err);
ad_status cuda_fence_wait(backend *b, fence *f, ad_error *err);
bool cuda_fence_passed(backend *b, fence *f);
void cuda_fence_free(backend *b, fence *f);
void cuda_fences_close(cuda_backend *cuda);

/* recording.c */
ad_status cuda_record_begin(stream *s, ad_error *err);
ad_status cuda_record_end(stream *s, recording **out, ad_error *err);
ad_status cuda_recording_launch(stream *s, recording *r, ad_error *err);
void cuda_recording_free(backend *b, recording *r);
cudaError_t
cuda_wait_for_device(void); /* cudaDeviceSynchronize(), between other threads' recordings */

/* Returns whether this thread is recording. If so it holds `lock`, which is always the same one,
 * until the recording ends. */
bool cuda_lock_for_recording(pthread_mutex_t *lock);

/* cache_release() after a launch. A recording holds the value until it is freed. */
void cuda_done_with(cache *c, void *value);

/* Each part's close function also takes a back end on which its open function failed or never ran.
 */

/* memory.c */
ad_status cuda_memory_open(cuda_backend *cuda, ad_error *err);
void cuda_memory_close(cuda_backend *cuda);
ad_status cuda_alloc(stream *s, size_t bytes, void **out, ad_error *err);
void cuda_release(stream *s, void *memory, size_t bytes);
void cuda_stream_rest(stream *s);
bool cuda_trim(backend *b);
bool cuda_pin(backend *b, void *memory, size_t bytes);
void cuda_unpin(backend *b, void *memory);

/* Gives the driver all that the pool can spare, once releases still queued have happened. */
cudaError_t cuda_make_room(cuda_backend *cuda);
ad_status cuda_no_room(size_t bytes, ad_error *err);

/* export.c */
ad_status cuda_export_open(cuda_backend *cuda, ad_error *err);
void cuda_export_close(cuda_backend *cuda);
ad_status cuda_exportable_alloc(stream *s, size_t used, exportable *memory, ad_error *err);
ad_status cuda_exportable_open(backend *b, const exportable *memory, int *descriptor,
                               ad_error *err);
void cuda_exportable_free(backend *b, const exportable *memory);

/* staging.c */
ad_status cuda_staging_open(cuda_backend *cuda, ad_error *err);
void cuda_staging_close(cuda_backend *cuda);
ad_status cuda_copy(stream *s, copy_direction direction, void *to, const void *from, size_t bytes,
                    bool pinned, ad_error *err);

/* kernel.c */
extern const cache_kind kernel_cache_kind;

/* map.c */
ad_status cuda_map(stream *s, const map_plan *plan, ad_error *err);
ad_status cuda_reduce(stream *s, const fold_plan *plan, ad_error *err);
ad_status cuda_scan(stream *s, const fold_plan *plan, ad_error *err);

/* sweep.c */
ad_status cuda_sweep(stream *s, const sweep_plan *plan, ad_error *err);
size_t cuda_sweep_scratch(const sweep_table *table, const sweep_query *query);

/* gemm.c */
ad_status cuda_gemm_open(cuda_backend *cuda, ad_error *err);
void cuda_gemm_close(cuda_backend *cuda);
ad_status cuda_gemm(stream *s, const gemm_plan *plan, ad_error *err);

/* conv.c. A cuDNN that does not load is no failure to open: it sets backend.conv_missing. */
ad_status cuda_conv_open(cuda_backend *cuda, ad_error *err);
void cuda_conv_close(cuda_backend *cuda);
ad_status cuda_conv(stream *s, const conv_plan *plan, ad_error *err);
