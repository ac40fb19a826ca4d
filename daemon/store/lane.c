#include "store/lane.h"

#include <utlist.h>

#include "store/grow.h"
#include "store/tenant.h"

/* A launch weighs 1, plus 1 for each 2^20 elements. A lane has at most three checkpoints' worth in
 * flight: about a hundred small launches, or three large ones. */
#define WORK_PER_WEIGHT_LOG2 20
#define WEIGHT_PER_CHECKPOINT 32

/* One use of a shared block by work in flight. It is on the block's list under the block's lock. */
struct hold {
    hold *prev, *next;
    block_use use;
    const lane *lane;
    fence *done;
};

typedef struct flight {
    struct flight *prev, *next;
    fence *done;
    int count;
    hold holds[];
} flight;

static const backend_ops *ops_of(const lane *l) {
    return l->stream->backend->ops;
}

static ad_status give_scratch(void *context, size_t bytes, void **out, ad_error *err) {
    lane *l = context;
    const ad_status status = lane_temporary(l, bytes, out, err);
    l->refused_scratch = status != AD_OK;
    return status;
}

ad_status lane_open(lane *l, tenant *t, ad_placement placement, ad_error *err) {
    *l = (lane){.tenant = t, .placement = placement};
    backend *b = placement == AD_DEVICE ? t->store->device : t->store->host;
    atomic_bool *progressed = placement == AD_DEVICE ? &t->store->roster.progressed : NULL;
    const stream_owner owner = {{t->account->user, &t->cancelled, progressed}, give_scratch, l};
    return b->ops->stream_open(b, &owner, &l->stream, err);
}

void lane_enter(lane *l) {
    if (l->placement == AD_DEVICE) meter_enter_device(&l->tenant->meter);
}

void lane_leave(lane *l) {
    if (l->placement == AD_DEVICE) meter_leave_device(&l->tenant->meter);
}

/* Only a wait that ends shows progress to the watchdog, as a hung GPU still accepts launches. */
ad_status lane_await(lane *l, fence *f, ad_error *err) {
    lane_enter(l);
    const ad_status status = f ? ops_of(l)->fence_wait(l->stream->backend, f, err)
                               : ops_of(l)->stream_wait(l->stream, err);
    lane_leave(l);
    atomic_bool *progressed = l->stream->owner.client.progressed;
    if (progressed) atomic_store_explicit(progressed, true, memory_order_relaxed);
    return status;
}

static void drop_checkpoint(lane *l) {
    if (l->checkpoints[0]) ops_of(l)->fence_free(l->stream->backend, l->checkpoints[0]);
    l->checkpoints[0] = l->checkpoints[1];
    l->checkpoints[1] = NULL;
}

void lane_close(lane *l) {
    if (!l->stream) return;
    drop_checkpoint(l);
    drop_checkpoint(l);
    ops_of(l)->stream_close(l->stream);
    l->stream = NULL;
    free(l->temporaries);
}

static hold **list_of(block_use use) {
    return use.writes ? &use.block->writers : &use.block->readers;
}

static void land_oldest(lane *l) {
    flight *f = l->flights;
    DL_DELETE(l->flights, f);
    for (hold *h = f->holds; h < f->holds + f->count; h++) {
        pthread_mutex_lock(&h->use.block->lock);
        DL_DELETE(*list_of(h->use), h);
        pthread_mutex_unlock(&h->use.block->lock);
        block_unref(l, h->use.block);
    }
    ops_of(l)->fence_free(l->stream->backend, f->done);
    free(f);
}

bool lane_retire(lane *l) {
    while (l->flights && ops_of(l)->fence_passed(l->stream->backend, l->flights->done))
        land_oldest(l);
    return l->flights != NULL;
}

ad_status lane_wait(lane *l, ad_error *err) {
    /* If the wait fails the device is lost, and nothing runs on it any more either. */
    const ad_status status = l->busy ? lane_await(l, NULL, err) : AD_OK;
    l->busy = l->follows_others = false;
    l->weight_since_checkpoint = 0;
    while (l->flights)
        land_oldest(l);
    return status;
}

bool lane_shed(lane *l) {
    if (!l->flights) return false;
    ad_error lost; /* the next call on the device reports it again */
    (void)lane_wait(l, &lost);
    l->busy = true; /* the caller is in the middle of an op */
    return true;
}

void lane_rest(lane *l) {
    if (ops_of(l)->stream_rest) ops_of(l)->stream_rest(l->stream);
}

static ad_status follow(lane *l, const block *b, const hold *list, ad_error *err) {
    backend *device = l->tenant->store->device; /* host work is never left in flight */
    for (const hold *h = list; h; h = h->next) {
        /* This thread may touch host memory itself, so for that it waits in person. */
        if (b->placement == AD_HOST) {
            TRY(lane_await(&l->tenant->device, h->done, err));
        } else if (h->lane != l) {
            l->follows_others = true;
            TRY(device->ops->fence_join(l->stream, h->done, err));
        }
    }
    return AD_OK;
}

ad_status lane_order(lane *l, block_use use, ad_error *err) {
    block *b = use.block;
    l->busy = true;
    if (!b->shared) return AD_OK;
    pthread_mutex_lock(&b->lock);
    ad_status status = follow(l, b, b->writers, err);
    if (status == AD_OK && use.writes) status = follow(l, b, b->readers, err);
    pthread_mutex_unlock(&b->lock);
    return status;
}

void lane_hold(lane *l, const block_use *uses, int count) {
    size_t shared = 0;
    for (int i = 0; i < count; i++)
        shared += uses[i].block->shared;
    if (shared == 0 || !l->busy) return;

    ad_error lost;
    fence *done = NULL;
    const ad_status status = ops_of(l)->fence_record(l->stream, &done, &lost);
    if (status == AD_OK && !done) return;
    flight *f = status == AD_OK ? malloc(sizeof *f + shared * sizeof f->holds[0]) : NULL;
    if (!f) {
        /* Work that is over needs no record. */
        if (done) ops_of(l)->fence_free(l->stream->backend, done);
        (void)lane_await(l, NULL, &lost);
        return;
    }

    *f = (flight){.done = done};
    for (int i = 0; i < count; i++) {
        block *b = uses[i].block;
        if (!b->shared) continue;
        hold *h = &f->holds[f->count++];
        *h = (hold){.use = {block_ref(b), uses[i].writes}, .lane = l, .done = done};
        pthread_mutex_lock(&b->lock);
        DL_APPEND(*list_of(h->use), h);
        pthread_mutex_unlock(&b->lock);
    }
    DL_APPEND(l->flights, f);
}

void lane_share(lane *l, block *b) {
    if (b->shared) return;
    b->shared = true;
    lane_hold(l, &(block_use){b, .writes = true}, 1); /* stands for every use so far */
}

ad_status lane_pace(lane *l, int64_t work, ad_error *err) {
    if (l->recording) {
        l->recorded_work += work;
        return AD_OK;
    }
    l->weight_since_checkpoint += 1 + (work >> WORK_PER_WEIGHT_LOG2);
    if (l->weight_since_checkpoint < WEIGHT_PER_CHECKPOINT) return AD_OK;
    l->weight_since_checkpoint = 0;
    if (l->checkpoints[0]) TRY(lane_await(l, l->checkpoints[0], err));
    drop_checkpoint(l);
    lane_retire(l);
    TRY(ops_of(l)->fence_record(l->stream, &l->checkpoints[1], err));
    return AD_OK;
}

bool lane_is_caught_up(lane *l) {
    fence *latest = l->checkpoints[1];
    return !l->follows_others && (!latest || ops_of(l)->fence_passed(l->stream->backend, latest));
}

ad_status lane_catch_up(lane *l, ad_error *err) {
    if (lane_is_caught_up(l)) return AD_OK;
    TRY(lane_await(l, l->follows_others ? NULL : l->checkpoints[1], err));
    l->follows_others = false;
    return AD_OK;
}

ad_status lane_temporary(lane *l, size_t bytes, void **out, ad_error *err) {
    if (!grow_to(&l->temporaries, &l->temporary_capacity, l->temporary_count + 1, sizeof(block *)))
        return fail_memory(err);
    block *b;
    TRY(block_alloc(l, l->tenant->account, BLOCK_PLAIN, bytes, &b, err));
    l->temporaries[l->temporary_count++] = b;
    l->temporary_bytes += b->bytes;
    counters *counted = &l->tenant->counters;
    if (l->temporary_bytes > counted->scratch_bytes) counted->scratch_bytes = l->temporary_bytes;
    *out = b->data;
    return AD_OK;
}

void lane_rewind(lane *l, int count) {
    while (l->temporary_count > count) {
        block *b = l->temporaries[--l->temporary_count];
        l->temporary_bytes -= b->bytes;
        block_unref(l, b);
    }
}
