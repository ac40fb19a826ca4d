#include "store/block.h"

#include "store/grow.h"
#include "store/names.h"
#include "store/pass.h"
#include "store/tenant.h"

#define GRANULE 256 /* what the smallest allocation really takes */
#define WORTH_PINNING_BYTES ((size_t)1 << 20)

/* Where empty arrays point. Nothing reads or writes it. */
static _Alignas(GRANULE) char nothing[1];

static resource resource_of(const block *b) {
    return b->placement == AD_HOST ? RESOURCE_HOST_BYTES : RESOURCE_DEVICE_BYTES;
}

static bool is_on_memfd(const block *b) {
    return b->kind != BLOCK_PLAIN && b->exportable.bytes == 0;
}

static size_t cost_of(const block *b) {
    if (b->exportable.bytes > 0) return b->exportable.bytes;
    if (is_on_memfd(b)) return shared_memory_size(b->bytes);
    return (b->bytes + GRANULE - 1) / GRANULE * GRANULE;
}

static ad_status get_mappable(block *b, ad_error *err) {
    TRY(account_charge(b->payer, RESOURCE_HOST_ARRAYS, 1, err));
    const ad_status status = shared_memory_create("arrayd array", b->bytes, &b->mappable, err);
    if (status != AD_OK) account_credit(b->payer, RESOURCE_HOST_ARRAYS, 1);
    b->data = b->mappable.data;
    return status;
}

static ad_status get_plain(lane *l, block *b, ad_error *err) {
    void *data = nothing;
    l->busy = true;
    if (b->bytes > 0) TRY(l->stream->backend->ops->alloc(l->stream, b->bytes, &data, err));
    b->data = data;
    return AD_OK;
}

static ad_status get_exportable(lane *l, block *b, ad_error *err) {
    l->busy = true;
    TRY(l->stream->backend->ops->exportable_alloc(l->stream, b->bytes, &b->exportable, err));
    b->data = b->exportable.data;
    return AD_OK;
}

static ad_status get_memory(lane *l, block *b, ad_error *err) {
    TRY(account_charge(b->payer, resource_of(b), cost_of(b), err));
    const ad_status status = b->kind == BLOCK_PLAIN ? get_plain(l, b, err)
                             : is_on_memfd(b)       ? get_mappable(b, err)
                                                    : get_exportable(l, b, err);
    if (status != AD_OK) account_credit(b->payer, resource_of(b), cost_of(b));
    return status;
}

/* Returns whether it freed something that might have stood in the way. */
static bool make_room(lane *l, const block *b, ad_status refusal) {
    if (!is_shortage(refusal)) return false;
    if (!account_could_afford(b->payer, resource_of(b), cost_of(b))) return false;
    const bool any_placement = refusal == AD_OUT_OF_MEMORY && b->payer->ledger->one_memory;
    const unloading wanted = {.owner = refusal == AD_QUOTA_EXCEEDED ? b->payer : NULL,
                              .placement = any_placement ? 0 : b->placement};
    return lane_shed(l) || names_unload_one(l->tenant, wanted);
}

static ad_status alloc_afresh(lane *l, account *payer, block_kind kind, size_t bytes, block **out,
                              ad_error *err) {
    block *b = malloc(sizeof *b);
    if (!b) return fail_memory(err);
    *b = (block){.refs = 1,
                 .bytes = bytes,
                 .placement = kind == BLOCK_MAPPABLE ? AD_HOST : l->placement,
                 .kind = kind,
                 .payer = payer,
                 .shared = kind != BLOCK_PLAIN, /* since no stream orders its release */
                 .lock = PTHREAD_MUTEX_INITIALIZER};
    const size_t granule = kind == BLOCK_EXPORTABLE ? l->stream->backend->export_granule : 0;
    if (granule) b->exportable.bytes = bytes ? (bytes + granule - 1) / granule * granule : granule;
    ad_status status;
    do
        status = get_memory(l, b, err);
    while (make_room(l, b, status));
    if (status != AD_OK) {
        free(b);
        return status;
    }
    if (payer == l->tenant->account) {
        b->maker = l->tenant->meter.id;
        tally_add(&l->tenant->meter.bytes[b->placement], cost_of(b));
    }
    *out = b;
    return AD_OK;
}

typedef struct script_line {
    block *block;
    bool owns; /* the first line with a block holds the script's one reference to it */
} script_line;

static block *smallest_free(const block_script *script, size_t bytes) {
    block *best = NULL;
    for (int i = 0; i < script->count; i++) {
        block *b = script->lines[i].block;
        if (script->lines[i].owns && atomic_load(&b->refs) == 1 && b->bytes >= bytes &&
            (!best || b->bytes < best->bytes))
            best = b;
    }
    return best;
}

ad_status block_alloc(lane *l, account *payer, block_kind kind, size_t bytes, block **out,
                      ad_error *err) {
    block_script *script = l->script;
    if (!script) return alloc_afresh(l, payer, kind, bytes, out, err);
    if (script->next == script->count && !l->recording) {
        if (!grow_to(&script->lines, &script->capacity, script->count + 1, sizeof(script_line)))
            return fail_memory(err);
        script_line line = {smallest_free(script, bytes)};
        line.owns = !line.block;
        if (line.owns) TRY(alloc_afresh(l, payer, kind, bytes, &line.block, err));
        script->lines[script->count++] = line;
    }
    block *b = script->next < script->count ? script->lines[script->next++].block : NULL;
    if (!b || b->bytes < bytes || atomic_load(&b->refs) > 1)
        return fail(err, AD_INTERNAL_ERROR, "an op asked for other memory than on its first run.");
    *out = block_ref(b);
    return AD_OK;
}

void block_script_free(lane *l, block_script *script) {
    for (int i = 0; i < script->count; i++)
        if (script->lines[i].owns) block_unref(l, script->lines[i].block);
    free(script->lines);
    *script = (block_script){0};
}

block *block_ref(block *b) {
    atomic_fetch_add(&b->refs, 1);
    return b;
}

void block_unref(lane *l, block *b) {
    if (!b || atomic_fetch_sub(&b->refs, 1) > 1) return;
    store *st = l->tenant->store;
    routes_free(st->device, b->routes);
    if (is_on_memfd(b)) {
        if (b->pinned) st->device->ops->unpin(st->device, b->data);
        /* When the daemon stops, clients' mappings keep their values. */
        shared_memory_close(&b->mappable, !atomic_load(&st->stopping));
        account_credit(b->payer, RESOURCE_HOST_ARRAYS, 1);
    } else if (b->kind == BLOCK_EXPORTABLE) {
        st->device->ops->exportable_free(st->device, &b->exportable);
    } else if (b->bytes > 0) {
        stream *s = tenant_lane(l->tenant, b->placement)->stream;
        s->backend->ops->release(s, b->data, b->bytes);
    }
    account_credit(b->payer, resource_of(b), cost_of(b));
    if (b->maker) meter_freed(&st->roster, &l->tenant->meter, b->maker, b->placement, cost_of(b));
    free(b);
}

ad_status block_open(lane *l, const block *b, bool writable, int *descriptor, size_t *bytes,
                     ad_error *err) {
    backend *device = l->tenant->store->device;
    *bytes = cost_of(b);
    return is_on_memfd(b) ? shared_memory_export(&b->mappable, writable, descriptor, err)
                          : device->ops->exportable_open(device, &b->exportable, descriptor, err);
}

bool block_pin(lane *l, block *b, size_t bytes) {
    backend *device = l->tenant->store->device;
    pthread_mutex_lock(&b->lock);
    if (!b->pinned && bytes >= WORTH_PINNING_BYTES && bytes >= b->bytes / 8)
        b->pinned = device->ops->pin(device, b->data, b->mappable.bytes);
    const bool pinned = b->pinned;
    pthread_mutex_unlock(&b->lock);
    return pinned;
}
