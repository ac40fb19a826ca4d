#include "store/storage.h"

#include <unistd.h>

#include "rules/op.h"
#include "store/names.h"

#define WRITER_POLL_MICROSECONDS 100

static void claim(block *b) {
    atomic_fetch_add(&block_ref(b)->claims, 1);
}

static void disclaim(lane *l, block *b) {
    atomic_fetch_sub(&b->claims, 1);
    block_unref(l, b);
}

static ad_status stand_on(block *b, storage **out, ad_error *err) {
    storage *s = malloc(sizeof *s);
    if (!s) return fail_memory(err);
    *s = (storage){.refs = 1,
                   .placement = b->placement,
                   .bytes = b->bytes,
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .block = b};
    claim(b);
    *out = s;
    return AD_OK;
}

ad_status storage_create(tenant *t, account *payer, ad_placement placement, size_t bytes,
                         storage **out, ad_error *err) {
    block *b;
    TRY(block_alloc(&t->device, payer, placement == AD_HOST ? BLOCK_MAPPABLE : BLOCK_PLAIN, bytes,
                    &b, err));
    const ad_status status = stand_on(b, out, err);
    block_unref(&t->device, b);
    return status;
}

storage *storage_ref(storage *s) {
    atomic_fetch_add(&s->refs, 1);
    return s;
}

void storage_unref(tenant *t, storage *s) {
    if (!s || atomic_fetch_sub(&s->refs, 1) > 1) return;
    if (s->frozen) atomic_fetch_sub(&s->block->frozen_claims, 1);
    disclaim(&t->device, s->block);
    poison_unref(s->poison);
    free(s);
}

static ad_status copy_block(lane *l, const block *to, const block *from, ad_error *err) {
    if (from->bytes == 0) return AD_OK;
    expression identity;
    expr_init(&identity);
    expr_finish(&identity, expr_input(&identity, 0, AD_UINT8));
    const map_plan plan = {.expr = &identity,
                           .rank = 1,
                           .dim = {(int64_t)from->bytes},
                           .out = {to->data, .dtype = AD_UINT8, .stride = {1}},
                           .input_count = 1,
                           .in = {{from->data, .dtype = AD_UINT8, .stride = {1}}}};
    const int temporaries = l->temporary_count;
    const ad_status status = l->stream->backend->ops->map(l->stream, &plan, err);
    lane_rewind(l, temporaries);
    return status;
}

/* The caller gets a reference to a copy of a device block. */
static ad_status duplicate(lane *l, block *original, block_kind kind, block **out, ad_error *err) {
    TRY(block_alloc(l, l->tenant->account, kind, original->bytes, out, err));
    const block_use uses[] = {{original, .writes = false}, {*out, .writes = true}};
    ad_status status = lane_order(l, uses[0], err);
    if (status == AD_OK) status = copy_block(l, *out, original, err);
    lane_hold(l, uses, 2);
    if (status != AD_OK) block_unref(l, *out);
    return status;
}

static void poison_if_author_gone(storage *s) {
    if (!s->poison && tenant_is_gone(s->author)) s->poison = poison_for_dead_writer("write");
}

/* A reader may learn of a writer's death before the writer's own thread does, so it looks too. */
static ad_status check_poison_locked(tenant *t, storage *s, ad_error *err) {
    if (s->author && s->author != t) poison_if_author_gone(s);
    return s->poison ? tenant_meet(t, s->poison, err) : AD_OK;
}

/* Only the first of several writers at once is watched. They have no promise of a whole value. */
static void begin_write_locked(const tenant *t, storage *s) {
    if (!s->author) s->author = t;
    s->author_depth += s->author == t;
}

static void end_write_locked(const tenant *t, storage *s) {
    if (s->author != t) return;
    if (s->shared && atomic_load(&t->cancelled)) poison_if_author_gone(s);
    if (--s->author_depth == 0) s->author = NULL;
}

void storage_begin_write(const tenant *t, storage *s) {
    pthread_mutex_lock(&s->lock);
    begin_write_locked(t, s);
    pthread_mutex_unlock(&s->lock);
}

void storage_end_write(const tenant *t, storage *s) {
    pthread_mutex_lock(&s->lock);
    end_write_locked(t, s);
    pthread_mutex_unlock(&s->lock);
}

/* Takes over the caller's reference to `own`. */
static void move_to(lane *l, storage *s, block *own) {
    if (s->shared) lane_share(l, own);
    claim(own);
    block_unref(l, own);
    disclaim(l, s->block);
    s->block = own;
}

/* Leaves the storage alone on its block, for a writer. */
static ad_status stand_alone(lane *l, storage *s, ad_error *err) {
    if (atomic_load(&s->block->claims) == 1) return AD_OK;
    block *own;
    const ad_status status = duplicate(l, s->block, BLOCK_PLAIN, &own, err);
    /* With no room for a copy, snapshots that are safe on disk give way. */
    while (is_shortage(status) && names_unload_one(l->tenant, (unloading){.standing_on = s->block}))
        continue;
    if (is_shortage(status) && atomic_load(&s->block->claims) == 1) return AD_OK;
    TRY(status);
    move_to(l, s, own);
    return AD_OK;
}

/* An importer may touch the memory as soon as it has a reply. */
static void note_use_locked(tenant *t, const storage *s) {
    t->host_in_flight |= s->block->kind == BLOCK_EXPORTABLE;
}

static ad_status admit_locked(lane *l, storage *s, bool writes, admission *out, ad_error *err) {
    TRY(check_poison_locked(l->tenant, s, err));
    /* While a writer is admitted the block is this storage's alone, whatever readers claim. */
    if (writes && s->writers == 0) TRY(stand_alone(l, s, err));
    *out = (admission){
        .storage = s,
        .use = {block_ref(s->block), writes},
        /* Another tenant could move the storage off the block before this read is queued. */
        .claims = !writes && s->shared && !s->frozen && atomic_load(&s->block->claims) > 1,
        .unstable = !s->frozen && (s->shared || s->mapped),
    };

    note_use_locked(l->tenant, s);
    if (out->claims) claim(s->block);
    s->writers += writes;
    if (writes) begin_write_locked(l->tenant, s);
    return AD_OK;
}

ad_status storage_admit(lane *l, storage *s, bool writes, admission *out, ad_error *err) {
    pthread_mutex_lock(&s->lock);
    ad_status status = admit_locked(l, s, writes, out, err);
    pthread_mutex_unlock(&s->lock);
    if (status != AD_OK) return status;
    status = lane_order(l, out->use, err);
    if (status != AD_OK) storage_leave(l, out, 1);
    return status;
}

void storage_leave(lane *l, const admission *admissions, int count) {
    block_use uses[OP_MAX_INPUTS + OP_MAX_OUTPUTS];
    for (int i = 0; i < count; i++)
        uses[i] = admissions[i].use;
    if (count > 0) lane_hold(l, uses, count);
    for (const admission *a = admissions; a < admissions + count; a++) {
        if (a->use.writes) {
            pthread_mutex_lock(&a->storage->lock);
            a->storage->writers--;
            end_write_locked(l->tenant, a->storage);
            pthread_mutex_unlock(&a->storage->lock);
        }
        if (a->claims) disclaim(l, a->use.block);
        block_unref(l, a->use.block);
    }
}

bool storage_is_paid_by(storage *s, const account *payer) {
    pthread_mutex_lock(&s->lock);
    const bool paid = s->block->payer == payer;
    pthread_mutex_unlock(&s->lock);
    return paid;
}

void storage_poison(storage *s, poison *p) {
    pthread_mutex_lock(&s->lock);
    if (!s->poison) s->poison = poison_ref(p);
    pthread_mutex_unlock(&s->lock);
}

ad_status storage_check_poison(tenant *t, storage *s, ad_error *err) {
    pthread_mutex_lock(&s->lock);
    const ad_status status = check_poison_locked(t, s, err);
    pthread_mutex_unlock(&s->lock);
    return status;
}

void storage_share(tenant *t, storage *s) {
    pthread_mutex_lock(&s->lock);
    s->shared = true;
    lane_share(&t->device, s->block);
    pthread_mutex_unlock(&s->lock);
}

void storage_freeze(tenant *t, storage *s) {
    s->frozen = true;
    atomic_fetch_add(&s->block->frozen_claims, 1);
    storage_share(t, s);
}

static ad_status snapshot_locked(tenant *t, storage *s, storage **out, ad_error *err) {
    TRY(check_poison_locked(t, s, err));
    block *b = s->block;
    note_use_locked(t, s);
    if (s->writers > 0 || s->mapped)
        TRY(duplicate(&t->device, s->block, BLOCK_PLAIN, &b, err));
    else
        block_ref(b);
    lane_share(&t->device, b);
    const ad_status status = stand_on(b, out, err);
    block_unref(&t->device, b);
    return status;
}

ad_status storage_snapshot(tenant *t, storage *s, storage **out, ad_error *err) {
    pthread_mutex_lock(&s->lock);
    const ad_status status = snapshot_locked(t, s, out, err);
    pthread_mutex_unlock(&s->lock);
    return status;
}

/* It lets go of the lock while another tenant is queueing a write, which the copy would miss. */
static ad_status make_exportable_locked(tenant *t, storage *s, ad_error *err) {
    while (s->block->kind == BLOCK_PLAIN && s->writers > 0) {
        TRY(tenant_check_cancelled(t, err));
        pthread_mutex_unlock(&s->lock);
        usleep(WRITER_POLL_MICROSECONDS);
        pthread_mutex_lock(&s->lock);
    }
    TRY(check_poison_locked(t, s, err));
    if (s->block->kind != BLOCK_PLAIN) return AD_OK;
    block *own;
    TRY(duplicate(&t->device, s->block, BLOCK_EXPORTABLE, &own, err));
    move_to(&t->device, s, own);
    return AD_OK;
}

ad_status storage_export(tenant *t, storage *s, bool writable, int *descriptor, size_t *bytes,
                         ad_error *err) {
    pthread_mutex_lock(&s->lock);
    ad_status status = make_exportable_locked(t, s, err);
    s->mapped |= status == AD_OK && writable;
    pthread_mutex_unlock(&s->lock);
    TRY(status);

    lane *l = tenant_lane(t, s->placement);
    admission settled; /* the reply waits for other tenants' writes */
    TRY(storage_admit(l, s, false, &settled, err));
    status = block_open(l, settled.use.block, writable, descriptor, bytes, err);
    storage_leave(l, &settled, 1);
    return status;
}

ad_status storage_copy(tenant *t, storage *s, copy_direction direction, size_t offset, void *buffer,
                       size_t bytes, ad_error *err) {
    const bool inward = direction == COPY_TO_DEVICE;
    lane *l = tenant_lane(t, s->placement);
    admission a;
    TRY(tenant_check_cancelled(t, err));
    TRY(storage_admit(l, s, inward, &a, err));
    char *data = a.use.block->data + offset;
    lane_enter(l);
    const ad_status status = l->stream->backend->ops->copy(
        l->stream, direction, inward ? data : buffer, inward ? buffer : data, bytes, false, err);
    lane_leave(l);
    storage_leave(l, &a, 1);
    return status;
}
