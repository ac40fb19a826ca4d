/* Streams, and the fences between them. */
#include <stdlib.h>
#include <utlist.h>

#include "cuda/runtime.h"

struct fence {
    cudaEvent_t event;
    fence *next; /* among the spares */
};

void *cuda_stream_of(const stream *s) {
    cuda_enter(s->backend);
    return ((const cuda_stream *)s)->handle;
}

ad_status cuda_stream_open(backend *b, const stream_owner *owner, stream **out, ad_error *err) {
    cuda_enter(b);
    cuda_stream *s = malloc(sizeof *s);
    if (!s) return fail(err, AD_OUT_OF_MEMORY, "the daemon has no memory for a stream.");
    *s = (cuda_stream){.base = {b, *owner}};
    const ad_status status = cuda_check(
        cudaStreamCreateWithFlags(&s->handle, cudaStreamNonBlocking), "creating a stream", err);
    if (status == AD_OK)
        *out = &s->base;
    else
        free(s);
    return status;
}

void cuda_stream_close(stream *s) {
    cuda_stream_rest(s);
    cudaStream_t handle = cuda_stream_of(s);
    cudaStreamSynchronize(handle);
    cudaStreamDestroy(handle);
    free(s);
}

static bool is_drained(void *handle) {
    const cudaError_t error = cudaStreamQuery(handle);
    if (error != cudaSuccess) cudaGetLastError();
    return error != cudaErrorNotReady;
}

/* The second call reports any fault, and after a spin that ended well it returns at once. */
ad_status cuda_stream_wait(stream *s, ad_error *err) {
    cudaStream_t handle = cuda_stream_of(s);
    spin_until(&((cuda_stream *)s)->spinner, SPIN_FOR_WORK_NS, is_drained, handle);
    return cuda_check(cudaStreamSynchronize(handle), "running queued work", err);
}

static ad_status take_fence(cuda_backend *cuda, fence **out, ad_error *err) {
    pthread_mutex_lock(&cuda->fence_lock);
    *out = cuda->spare_fences;
    if (*out) cuda->spare_fences = (*out)->next;
    pthread_mutex_unlock(&cuda->fence_lock);
    if (*out) return AD_OK;

    *out = malloc(sizeof **out);
    if (!*out) return fail(err, AD_OUT_OF_MEMORY, "the daemon has no memory for a fence.");
    const ad_status status = cuda_event_create(&(*out)->event, err);
    if (status != AD_OK) free(*out);
    return status;
}

ad_status cuda_fence_record(stream *s, fence **out, ad_error *err) {
    cudaStream_t handle = cuda_stream_of(s);
    fence *f;
    TRY(take_fence((cuda_backend *)s->backend, &f, err));
    const ad_status status =
        cuda_check(cudaEventRecord(f->event, handle), "recording an event", err);
    if (status == AD_OK)
        *out = f;
    else
        cuda_fence_free(s->backend, f);
    return status;
}

ad_status cuda_fence_join(stream *s, fence *f, ad_error *err) {
    return cuda_check(cudaStreamWaitEvent(cuda_stream_of(s), f->event, cudaEventWaitDefault),
                      "ordering two streams", err);
}

ad_status cuda_fence_wait(backend *b, fence *f, ad_error *err) {
    static _Thread_local spinner spun;
    cuda_enter(b);
    return cuda_check(cuda_event_await(f->event, &spun), "running queued work", err);
}

bool cuda_fence_passed(backend *b, fence *f) {
    cuda_enter(b);
    return cuda_event_passed(f->event);
}

/* The event may be recorded again at once: a stream that joined it waits for the old record. */
void cuda_fence_free(backend *b, fence *f) {
    cuda_backend *cuda = (cuda_backend *)b;
    pthread_mutex_lock(&cuda->fence_lock);
    LL_PREPEND(cuda->spare_fences, f);
    pthread_mutex_unlock(&cuda->fence_lock);
}

void cuda_fences_close(cuda_backend *cuda) {
    fence *f, *next;
    LL_FOREACH_SAFE (cuda->spare_fences, f, next) {
        cudaEventDestroy(f->event);
        free(f);
    }
}
