/* cuDNN's handles and cached plans. Neither may be used by two threads at once, so a call borrows
 * one of each, only for as long as it takes to queue the work. */
#include "cuda/conv.h"

#include <semaphore.h>
#include <stdlib.h>

#include "cuda/conv_graph.h"

#define PLANS_IN_MEMORY 1024
#define MAX_CUDNN_HANDLES 16

typedef struct handle_slot {
    atomic_bool borrowed;
    cudnnHandle_t handle; /* made on first use, since each takes device memory */
} handle_slot;

typedef struct conv_state {
    cudnn_api api;
    ad_error missing;
    cache plans;
    sem_t idle_slots;
    handle_slot slots[MAX_CUDNN_HANDLES];

    /* An engine may draw its handle's own streams into a capture, where they stay until it ends. So
     * recordings have a handle to themselves, and each keeps it from its first conv on. */
    cudnnHandle_t recording_handle;
    pthread_mutex_t recording_lock;
} conv_state;

typedef struct cached_plan {
    conv_graph graph;
    pthread_mutex_t in_use;
} cached_plan;

static void return_handle(conv_state *state, handle_slot *slot) {
    atomic_store(&slot->borrowed, false);
    sem_post(&state->idle_slots);
}

static ad_status borrow_handle(conv_state *state, handle_slot **out, ad_error *err) {
    while (sem_wait(&state->idle_slots) != 0) {
    } /* a signal */
    size_t i = 0;
    while (atomic_exchange(&state->slots[i].borrowed, true))
        i = (i + 1) % MAX_CUDNN_HANDLES;
    handle_slot *slot = *out = &state->slots[i];
    if (slot->handle) return AD_OK;

    cudnnHandle_t handle;
    const ad_status status = cudnn_check(&state->api, state->api.Create(&handle), "starting", err);
    if (status == AD_OK)
        slot->handle = handle;
    else
        return_handle(state, slot);
    return status;
}

static ad_status build_plan(const void *key, void *context, void *value, ad_error *err) {
    conv_state *state = context;
    cached_plan *plan = value;
    plan->in_use = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    handle_slot *slot;
    TRY(borrow_handle(state, &slot, err));
    const ad_status status =
        conv_graph_build(&(conv_target){&state->api, slot->handle}, key, &plan->graph, err);
    return_handle(state, slot);
    return status;
}

static void destroy_plan(void *value) {
    conv_graph_destroy(&((cached_plan *)value)->graph);
}

static const cache_kind plan_kind = {sizeof(cached_plan), PLANS_IN_MEMORY, build_plan,
                                     destroy_plan};

static ad_status run_with(cudnnHandle_t handle, stream *s, cached_plan *cached,
                          const conv_plan *plan, void *space, ad_error *err) {
    const cudnn_api *api = &((cuda_backend *)s->backend)->conv->api;
    TRY(cudnn_check(api, api->SetStream(handle, cuda_stream_of(s)), "choosing a stream", err));
    pthread_mutex_lock(&cached->in_use);
    const ad_status status = conv_graph_run(&cached->graph, handle, plan, space, err);
    pthread_mutex_unlock(&cached->in_use);
    api->SetStream(handle, NULL); /* the stream may close before the handle is next used */
    return status;
}

static ad_status execute(stream *s, conv_state *state, cached_plan *cached, const conv_plan *plan,
                         workspace *space, ad_error *err) {
    TRY(workspace_reserve(s, space, cached->graph.workspace_bytes, err));
    if (cuda_lock_for_recording(&state->recording_lock))
        return run_with(state->recording_handle, s, cached, plan, space->memory, err);
    handle_slot *slot;
    TRY(borrow_handle(state, &slot, err));
    const ad_status status = run_with(slot->handle, s, cached, plan, space->memory, err);
    return_handle(state, slot);
    return status;
}

ad_status conv_call(stream *s, const conv_plan *plan, workspace *space, ad_error *err) {
    conv_state *state = cuda_enter(s->backend)->conv;
    const conv_problem key = conv_problem_of(plan);
    void *held;
    ad_status status = cache_acquire(&state->plans, &key, sizeof key, state, &held, err);
    if (status == AD_OK) {
        status = execute(s, state, held, plan, space, err);
        cuda_done_with(&state->plans, held);
    }
    if (status != AD_OK) TRY(cuda_check_alive(s, err));
    return status;
}

ad_status cuda_conv(stream *s, const conv_plan *plan, ad_error *err) {
    if (!s->backend->conv_missing) return conv_sliced(s, plan, CONV_MAX_ELEMENTS, err);
    *err = *s->backend->conv_missing;
    return err->code;
}

ad_status cuda_conv_open(cuda_backend *cuda, ad_error *err) {
    conv_state *state = cuda->conv = calloc(1, sizeof *state);
    if (!state) return fail(err, AD_OUT_OF_MEMORY, "the daemon has no memory for cuDNN.");
    cache_init(&state->plans, &plan_kind, &cuda->base.caches[CACHE_CONV_PLANS]);
    sem_init(&state->idle_slots, 0, MAX_CUDNN_HANDLES);
    cuda->base.conv_dtypes = cuda_float_dtypes(cuda);
    state->recording_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;

    /* One handle is made now, which also shows whether this cuDNN works on this GPU. */
    cudnnHandle_t first;
    if (cudnn_load(&state->api, &state->missing) != AD_OK ||
        cudnn_check(&state->api, state->api.Create(&first), "starting", &state->missing) != AD_OK) {
        cuda->base.conv_missing = &state->missing;
        cuda_list_library(cuda, "no conv: %s", state->missing.message);
        return AD_OK;
    }
    state->recording_handle = first;
    const size_t version = state->api.GetVersion();
    cuda_list_library(cuda, "cuDNN %zu.%zu", version / 10000, version / 100 % 100);
    return AD_OK;
}

void cuda_conv_close(cuda_backend *cuda) {
    conv_state *state = cuda->conv;
    if (!state) return;
    cache_destroy(&state->plans);
    for (int i = 0; i < MAX_CUDNN_HANDLES; i++)
        if (state->slots[i].handle) state->api.Destroy(state->slots[i].handle);
    if (state->recording_handle) state->api.Destroy(state->recording_handle);
    sem_destroy(&state->idle_slots);
    free(state);
}
