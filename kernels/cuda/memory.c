/* The one stream-ordered pool, and pinning. */
#include <string.h>

#include "cuda/runtime.h"

/* Kept from clients, for what CUDA allocates itself: streams, kernels and library handles. */
#define MAX_HEADROOM_BYTES (UINT64_C(2) << 30)

/* A busy client asks for the same few sizes in every request. Its stream keeps them, since the
 * pool's calls take a lock that all streams share. The stream's order makes reuse safe. */
#define MAX_SPARE_BYTES ((size_t)2 << 20)

ad_status cuda_memory_open(cuda_backend *cuda, ad_error *err) {
    const struct cudaMemPoolProps properties = {
        .allocType = cudaMemAllocationTypePinned,
        .location = {.type = cudaMemLocationTypeDevice, .id = cuda->device},
    };
    const char *doing = "creating the memory pool";
    TRY(cuda_check(cudaMemPoolCreate(&cuda->memory, &properties), doing, err));

    /* Only cuda_trim() gives memory back, and no client waits on another's stream to reuse some. */
    uint64_t keep_bytes = UINT64_MAX;
    int allowed = 0;
    TRY(cuda_check(
        cudaMemPoolSetAttribute(cuda->memory, cudaMemPoolAttrReleaseThreshold, &keep_bytes), doing,
        err));
    TRY(cuda_check(
        cudaMemPoolSetAttribute(cuda->memory, cudaMemPoolReuseAllowInternalDependencies, &allowed),
        doing, err));

    size_t free_bytes, total_bytes;
    TRY(cuda_check(cudaMemGetInfo(&free_bytes, &total_bytes), doing, err));
    const size_t eighth = free_bytes / 8;
    cuda->base.capacity = free_bytes - (eighth < MAX_HEADROOM_BYTES ? eighth : MAX_HEADROOM_BYTES);
    return AD_OK;
}

void cuda_memory_close(cuda_backend *cuda) {
    if (cuda->memory) cudaMemPoolDestroy(cuda->memory);
}

cudaError_t cuda_make_room(cuda_backend *cuda) {
    cudaGetLastError();
    const cudaError_t error = cuda_wait_for_device();
    return error == cudaSuccess ? cudaMemPoolTrimTo(cuda->memory, 0) : error;
}

ad_status cuda_no_room(size_t bytes, ad_error *err) {
    cudaGetLastError();
    return fail(err, AD_OUT_OF_MEMORY, "the GPU has no room for %s.", bytes_text(bytes).text);
}

static void *take_spare(cuda_stream *s, int index) {
    const struct spare taken = s->spares[index];
    s->spare_bytes -= taken.bytes;
    s->spare_count--;
    memmove(&s->spares[index], &s->spares[index + 1],
            (size_t)(s->spare_count - index) * sizeof taken);
    return taken.memory;
}

static void free_oldest_spare(stream *s) {
    cudaFreeAsync(take_spare((cuda_stream *)s, 0), cuda_stream_of(s));
}

void cuda_stream_rest(stream *s) {
    while (((cuda_stream *)s)->spare_count > 0)
        free_oldest_spare(s);
}

ad_status cuda_alloc(stream *s, size_t bytes, void **out, ad_error *err) {
    cuda_stream *own = (cuda_stream *)s;
    for (int i = own->spare_count - 1; i >= 0; i--) {
        if (own->spares[i].bytes != bytes) continue;
        *out = take_spare(own, i);
        return AD_OK;
    }

    cuda_backend *cuda = (cuda_backend *)s->backend;
    cudaStream_t handle = cuda_stream_of(s);
    atomic_store_explicit(&cuda->allocated_since_trim, true, memory_order_relaxed);

    void *memory;
    cudaError_t error = cudaMallocFromPoolAsync(&memory, bytes, cuda->memory, handle);
    if (error == cudaErrorMemoryAllocation) {
        cuda_stream_rest(s);
        error = cuda_make_room(cuda); /* waiting beats failing */
        if (error == cudaSuccess)
            error = cudaMallocFromPoolAsync(&memory, bytes, cuda->memory, handle);
    }
    if (error == cudaErrorMemoryAllocation) return cuda_no_room(bytes, err);
    TRY(cuda_check(error, "allocating", err));
    *out = memory;
    return AD_OK;
}

void cuda_release(stream *s, void *memory, size_t bytes) {
    if (bytes > MAX_SPARE_BYTES) {
        cudaFreeAsync(memory, cuda_stream_of(s));
        return;
    }
    cuda_stream *own = (cuda_stream *)s;
    while (own->spare_count == MAX_SPARES || own->spare_bytes + bytes > MAX_SPARE_BYTES)
        free_oldest_spare(s);
    own->spares[own->spare_count++] = (struct spare){memory, bytes};
    own->spare_bytes += bytes;
}

/* The pool is idle if nothing was allocated between two calls. */
bool cuda_trim(backend *b) {
    cuda_backend *cuda = cuda_enter(b);
    if (!atomic_exchange(&cuda->allocated_since_trim, false)) cudaMemPoolTrimTo(cuda->memory, 0);
    uint64_t reserved = 0, used = 0;
    cudaMemPoolGetAttribute(cuda->memory, cudaMemPoolAttrReservedMemCurrent, &reserved);
    cudaMemPoolGetAttribute(cuda->memory, cudaMemPoolAttrUsedMemCurrent, &used);
    return reserved > used;
}

bool cuda_pin(backend *b, void *memory, size_t bytes) {
    cuda_enter(b);
    if (cudaHostRegister(memory, bytes, cudaHostRegisterDefault) == cudaSuccess) return true;
    cudaGetLastError();
    return false;
}

void cuda_unpin(backend *b, void *memory) {
    cuda_enter(b);
    cudaHostUnregister(memory);
}
