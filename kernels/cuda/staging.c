/* Copies between host and device. Memory that is not pinned goes through a stage: two pinned
 * chunks, of which the CPU copies one while the GPU copies the other. An upload leaves its last
 * chunks in flight, so a small one never waits for the stream. */
#include <stdlib.h>
#include <string.h>

#include "cuda/runtime.h"

#define STAGE_COUNT 64
#define CHUNK_BYTES ((size_t)256 << 10)

typedef struct stage {
    atomic_bool borrowed;
    char *chunk[2];
    cudaEvent_t copied[2]; /* stands after the GPU's last use of the chunk */
} stage;

/* Pinned once, at the start, because pinning can hold up every stream. */
typedef struct staging {
    void *pinned;
    stage stages[STAGE_COUNT];
} staging;

ad_status cuda_staging_open(cuda_backend *cuda, ad_error *err) {
    staging *all = cuda->staging = calloc(1, sizeof *all);
    if (!all) return fail(err, AD_OUT_OF_MEMORY, "the daemon has no memory for staging.");
    TRY(cuda_check(cudaHostAlloc(&all->pinned, CHUNK_BYTES * 2 * STAGE_COUNT, cudaHostAllocDefault),
                   "allocating pinned host memory", err));
    for (size_t i = 0; i < STAGE_COUNT; i++)
        for (size_t half = 0; half < 2; half++) {
            all->stages[i].chunk[half] = (char *)all->pinned + (2 * i + half) * CHUNK_BYTES;
            TRY(cuda_event_create(&all->stages[i].copied[half], err));
        }
    return AD_OK;
}

void cuda_staging_close(cuda_backend *cuda) {
    staging *all = cuda->staging;
    if (!all) return;
    for (int i = 0; i < STAGE_COUNT; i++)
        for (int half = 0; half < 2; half++)
            if (all->stages[i].copied[half]) cudaEventDestroy(all->stages[i].copied[half]);
    if (all->pinned) cudaFreeHost(all->pinned);
    free(all);
}

/* Never waits, since a stage in flight may stand behind another client's long kernel. */
static stage *borrow_idle_stage(staging *all) {
    for (stage *st = all->stages; st < all->stages + STAGE_COUNT; st++) {
        if (atomic_exchange(&st->borrowed, true)) continue;
        if (cuda_event_passed(st->copied[0]) && cuda_event_passed(st->copied[1])) return st;
        atomic_store(&st->borrowed, false);
    }
    return NULL;
}

static size_t chunk_bytes(size_t index, size_t bytes) {
    const size_t left = bytes - index * CHUNK_BYTES;
    return left < CHUNK_BYTES ? left : CHUNK_BYTES;
}

static ad_status check_copy(cudaError_t error, ad_error *err) {
    return cuda_check(error, "copying between host and device", err);
}

static ad_status await_chunk(stream *s, cudaEvent_t copied, ad_error *err) {
    return check_copy(cuda_event_await(copied, &((cuda_stream *)s)->spinner), err);
}

static ad_status upload(stage *st, stream *s, char *to, const char *from, size_t bytes,
                        ad_error *err) {
    cudaStream_t handle = cuda_stream_of(s);
    for (size_t i = 0; i * CHUNK_BYTES < bytes; i++) {
        const size_t at = i * CHUNK_BYTES, size = chunk_bytes(i, bytes);
        if (i >= 2) TRY(await_chunk(s, st->copied[i % 2], err));
        memcpy(st->chunk[i % 2], from + at, size);
        TRY(check_copy(
            cudaMemcpyAsync(to + at, st->chunk[i % 2], size, cudaMemcpyHostToDevice, handle), err));
        TRY(check_copy(cudaEventRecord(st->copied[i % 2], handle), err));
    }
    return AD_OK;
}

static ad_status download(stage *st, stream *s, char *to, const char *from, size_t bytes,
                          ad_error *err) {
    cudaStream_t handle = cuda_stream_of(s);
    const size_t chunks = (bytes + CHUNK_BYTES - 1) / CHUNK_BYTES;
    for (size_t queued = 0, done = 0; done < chunks; done++) {
        for (; queued < chunks && queued < done + 2; queued++) {
            TRY(check_copy(cudaMemcpyAsync(st->chunk[queued % 2], from + queued * CHUNK_BYTES,
                                           chunk_bytes(queued, bytes), cudaMemcpyDeviceToHost,
                                           handle),
                           err));
            TRY(check_copy(cudaEventRecord(st->copied[queued % 2], handle), err));
        }
        TRY(await_chunk(s, st->copied[done % 2], err));
        memcpy(to + done * CHUNK_BYTES, st->chunk[done % 2], chunk_bytes(done, bytes));
    }
    return AD_OK;
}

ad_status cuda_copy(stream *s, copy_direction direction, void *to, const void *from, size_t bytes,
                    bool pinned, ad_error *err) {
    cudaStream_t handle = cuda_stream_of(s);
    const enum cudaMemcpyKind kind =
        direction == COPY_TO_DEVICE ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
    if (pinned) return check_copy(cudaMemcpyAsync(to, from, bytes, kind, handle), err);

    stage *st = borrow_idle_stage(((cuda_backend *)s->backend)->staging);
    if (!st) {
        /* The driver stages it. Its buffers are shared, so enter with nothing left to wait for. */
        TRY(cuda_stream_wait(s, err));
        TRY(check_copy(cudaMemcpyAsync(to, from, bytes, kind, handle), err));
        return cuda_stream_wait(s, err);
    }
    const ad_status status =
        (direction == COPY_TO_DEVICE ? upload : download)(st, s, to, from, bytes, err);
    if (status != AD_OK) cudaStreamSynchronize(handle); /* a copy may have no event behind it */
    atomic_store(&st->borrowed, false);
    return status;
}
