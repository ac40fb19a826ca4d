/* Recordings, which are CUDA graphs made by stream capture. */
#include <stdlib.h>
#include <utlist.h>

#include "cuda/runtime.h"

/* A kernel or a plan that the graph points into, and so must not leave its cache. */
typedef struct kept_value {
    cache *cache;
    void *value;
    struct kept_value *next;
} kept_value;

struct recording {
    cudaGraphExec_t graph;
    kept_value *kept;
    pthread_mutex_t *lock; /* held until it has been made; or NULL */
    bool incomplete;       /* memory ran out for `kept` */
};

/* Waiting for the whole device would break every capture under way, so captures share this lock and
 * such a wait takes it alone. A capture stays on one thread, which has one at a time. */
static pthread_rwlock_t captures = PTHREAD_RWLOCK_INITIALIZER;
static _Thread_local recording *being_made;

cudaError_t cuda_wait_for_device(void) {
    pthread_rwlock_wrlock(&captures);
    const cudaError_t error = cudaDeviceSynchronize();
    pthread_rwlock_unlock(&captures);
    return error;
}

void cuda_done_with(cache *c, void *value) {
    kept_value *kept = being_made ? malloc(sizeof *kept) : NULL;
    if (kept) {
        *kept = (kept_value){c, value};
        LL_PREPEND(being_made->kept, kept);
        return;
    }
    if (being_made) being_made->incomplete = true;
    cache_release(c, value);
}

bool cuda_lock_for_recording(pthread_mutex_t *lock) {
    if (being_made && !being_made->lock) pthread_mutex_lock(being_made->lock = lock);
    return being_made != NULL;
}

void cuda_recording_free(backend *b, recording *r) {
    cuda_enter(b);
    if (r->graph) cudaGraphExecDestroy(r->graph);
    kept_value *kept, *next;
    LL_FOREACH_SAFE (r->kept, kept, next) {
        cache_release(kept->cache, kept->value);
        free(kept);
    }
    free(r);
}

static void set_being_made(recording *r) {
    being_made = r;
    cache_pause_eviction(r != NULL); /* evicting a kernel waits for the device */
    if (r)
        pthread_rwlock_rdlock(&captures);
    else
        pthread_rwlock_unlock(&captures);
}

/* The relaxed mode forbids nothing to other threads, and lets this one make a library handle. */
ad_status cuda_record_begin(stream *s, ad_error *err) {
    recording *r = calloc(1, sizeof *r);
    if (!r) return fail_memory(err);
    set_being_made(r);
    const cudaError_t error =
        cudaStreamBeginCapture(cuda_stream_of(s), cudaStreamCaptureModeRelaxed);
    if (error != cudaSuccess) {
        set_being_made(NULL);
        free(r);
    }
    return cuda_check(error, "starting to record a graph", err);
}

ad_status cuda_record_end(stream *s, recording **out, ad_error *err) {
    recording *r = being_made;
    cudaGraph_t captured = NULL;
    cudaError_t error = cudaStreamEndCapture(cuda_stream_of(s), &captured);
    if (r->lock) pthread_mutex_unlock(r->lock);
    set_being_made(NULL);
    if (error == cudaSuccess && out) error = cudaGraphInstantiate(&r->graph, captured, 0);
    if (captured) cudaGraphDestroy(captured);

    ad_status status = cuda_check(error, "recording a graph", err);
    if (status == AD_OK && r->incomplete) status = fail_memory(err);
    if (status == AD_OK && out)
        *out = r;
    else
        cuda_recording_free(s->backend, r);
    return status;
}

ad_status cuda_recording_launch(stream *s, recording *r, ad_error *err) {
    return cuda_check(cudaGraphLaunch(r->graph, cuda_stream_of(s)), "launching a graph", err);
}
