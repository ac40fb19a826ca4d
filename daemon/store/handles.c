#include "store/handles.h"

#include <inttypes.h>

#include "ops/graph.h"

handle *handle_lookup(const tenant *t, uint64_t id) {
    handle *h;
    HASH_FIND(hh, t->handles, &id, sizeof id, h);
    return h;
}

uint64_t handles_count(const tenant *t) {
    return HASH_COUNT(t->handles);
}

ad_status handle_add(tenant *t, uint64_t id, handle **out, ad_error *err) {
    if (id == 0 || handle_lookup(t, id))
        return fail(err, AD_BAD_HANDLE, "handle %" PRIu64 " is %s.", id,
                    id ? "in use already" : "reserved");
    if (handles_count(t) >= MAX_HANDLES)
        return fail_hint(err, AD_LIMIT_EXCEEDED,
                         "Release arrays and views that are no longer needed.",
                         "this connection has reached the limit of %d handles.", MAX_HANDLES);
    TRY(account_charge(t->account, RESOURCE_HANDLES, 1, err));
    handle *h = calloc(1, sizeof *h);
    if (h) {
        h->id = id;
        HASH_ADD(hh, t->handles, id, sizeof id, h);
    }
    if (!h || !hash_added(h)) {
        free(h);
        account_credit(t->account, RESOURCE_HANDLES, 1);
        return fail_memory(err);
    }
    *out = h;
    return AD_OK;
}

void handle_remove(tenant *t, handle *h) {
    if (h->mid_write) {
        poison *p = poison_for_dead_writer("write");
        storage_poison(h->storage, p);
        poison_unref(p);
        storage_end_write(t, h->storage);
    }
    HASH_DELETE(hh, t->handles, h);
    storage_unref(t, h->storage);
    poison_unref(h->poison);
    player_free(t, h->player);
    free(h);
    account_credit(t->account, RESOURCE_HANDLES, 1);
}

static ad_status no_such_handle(uint64_t id, ad_error *err) {
    return fail(err, AD_BAD_HANDLE, "there is no handle %" PRIu64 " on this connection.", id);
}

ad_status handle_release(tenant *t, uint64_t id, ad_error *err) {
    handle *h = handle_lookup(t, id);
    if (h) handle_remove(t, h);
    return h || t->stranded ? AD_OK : no_such_handle(id, err);
}

ad_status handle_find(tenant *t, uint64_t id, handle **out, ad_error *err) {
    handle *h = *out = handle_lookup(t, id);
    if (h && (h->storage || h->batch_slot)) return AD_OK;
    if (h && h->player)
        return fail(err, AD_BAD_HANDLE, "handle %" PRIu64 " is a graph, not an array.", id);
    poison *cause = h ? h->poison : t->stranded;
    return cause ? tenant_meet(t, cause, err) : no_such_handle(id, err);
}

static void spoil(tenant *t, const handle *h, const ad_error *err) {
    if (h && h->storage && !h->desc.read_only) storage_poison(h->storage, tenant_poison(t, err));
}

void handle_spoil(tenant *t, uint64_t id, const ad_error *err) {
    spoil(t, handle_lookup(t, id), err);
}

void handles_spoil_all(tenant *t, const ad_error *err) {
    for (const handle *h = t->handles; h; h = h->hh.next)
        spoil(t, h, err);
    handles_strand(t, err);
}

void handles_strand(tenant *t, const ad_error *err) {
    poison_unref(t->stranded);
    t->stranded = poison_ref(tenant_poison(t, err));
}

void handles_clear(tenant *t) {
    while (t->handles)
        handle_remove(t, t->handles);
}

/* Views of one storage must come to share one snapshot, so handles are taken storage by storage. */
static int by_storage(const handle *a, const handle *b) {
    const uintptr_t first = (uintptr_t)a->storage, second = (uintptr_t)b->storage;
    return (first > second) - (first < second);
}

ad_status handles_inherit(tenant *parent, tenant *child, ad_error *err) {
    TRY(lane_wait(&parent->device, err)); /* then no snapshot needs a fence of its own */
    if (parent->stranded) child->stranded = poison_ref(parent->stranded);
    HASH_SORT(parent->handles, by_storage);

    const storage *original = NULL;
    storage *snapshot = NULL; /* of `original`; a handle of the child holds it */
    for (const handle *h = parent->handles; h; h = h->hh.next) {
        handle *heir;
        TRY(handle_add(child, h->id, &heir, err));
        heir->desc = h->desc;
        if (h->player) {
            TRY(player_create(player_graph(h->player), &heir->player, err));
        } else if (!h->storage) {
            heir->poison = poison_ref(h->poison);
        } else if (h->desc.placement == AD_HOST || h->desc.read_only) {
            storage_share(parent, h->storage);
            heir->storage = storage_ref(h->storage);
        } else if (h->storage == original) {
            heir->storage = storage_ref(snapshot);
        } else if (storage_snapshot(parent, h->storage, &heir->storage, err) == AD_OK) {
            original = h->storage;
            snapshot = heir->storage;
        } else {
            /* One array's trouble does not keep the child from the others. */
            error_name_op(err, "fork");
            heir->poison = tenant_poison(parent, err);
            parent->met = NULL;
        }
    }
    return AD_OK;
}
