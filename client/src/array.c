/* The life of an ad_array. */
#include <stdlib.h>
#include <sys/mman.h>
#include <utlist.h>

#include "client.h"

static void backing_unref(backing *b) {
    if (!b || --b->refs > 0) return;
    if (b->mapping) munmap(b->mapping, b->mapping_bytes);
    free(b->origin);
    free(b);
}

void arrays_discard(int count, ad_array **arrays) {
    for (int i = 0; i < count; i++) {
        if (arrays[i]) backing_unref(arrays[i]->backing);
        free(arrays[i]);
        arrays[i] = NULL;
    }
}

ad_status arrays_create(ad_client *client, int count, ad_array **out, ad_error *err) {
    for (int i = 0; i < count; i++) {
        ad_array *x = out[i] = malloc(sizeof *x);
        if (x) x->backing = malloc(sizeof *x->backing);
        if (!x || !x->backing) {
            arrays_discard(i + 1, out);
            return fail_memory(err);
        }
        x->client = client;
        x->handle = ++client->last_handle;
        x->epoch = client->epoch;
        x->graph = 0;
        *x->backing = (backing){.refs = 1, .id = x->handle, .frame = client->frames_sent};
    }
    return AD_OK;
}

void array_adopt(ad_array *x, const ad_array *viewing) {
    if (viewing) {
        backing_unref(x->backing);
        x->backing = viewing->backing;
        x->backing->refs++;
    } else {
        x->backing->bytes = desc_bytes(&x->desc);
    }
    DL_APPEND(x->client->arrays, x);
    x->client->link_handles += !x->graph;
}

ad_status arrays_describe(ad_client *client, const reply *r, int count, ad_array *const *arrays,
                          ad_error *err) {
    bool understood = r->message->n_arrays == (size_t)count;
    for (int i = 0; understood && i < count; i++)
        understood = array_decode(r->message->arrays[i], &arrays[i]->desc, err) == AD_OK;
    return understood ? AD_OK : link_misunderstood(client, err);
}

ad_status array_ready(ad_client *client, const ad_array *x, ad_error *err) {
    if (x->client != client)
        return fail_hint(
            err, AD_PLACEMENT_MISMATCH,
            "Pass it over with ad_share() on one daemon, or else read it and upload it.",
            "the arrays belong to different connections.");
    if (x->graph)
        return fail_hint(
            err, AD_INVALID_ARGUMENT,
            "To choose by its value, use 'where'. To read it, make it an output of its graph.",
            "the array is a graph's placeholder, so it has no values.");
    if (x->epoch == client->epoch) return AD_OK;
    if (x->backing->origin) return array_revive((ad_array *)x, err);
    return fail_hint(err, AD_DAEMON_RESTARTED,
                     "Make it again; only arrays from ad_open() outlive a connection.",
                     "the array went with its connection, because %s", client->ending.message);
}

ad_status array_begin(const ad_array *x, ad_error *err) {
    client_lock(x->client);
    TRY(link_ready(x->client, err));
    return array_ready(x->client, x, err);
}

void array_free(ad_array *x) {
    DL_DELETE(x->client->arrays, x);
    arrays_discard(1, &x);
}

static ad_status queue_release(ad_client *client, uint64_t handle, bool urgent, ad_error *err) {
    Arrayd__Release release = ARRAYD__RELEASE__INIT;
    release.n_handles = 1;
    release.handles = &handle;
    size_t bytes;
    TRY(link_pack(client, REQUEST(RELEASE, release, &release), MAX_OP_BYTES, &bytes, err));
    TRY(link_queue(client, bytes, err));
    return urgent ? link_flush(client, err) : AD_OK;
}

void handle_release(ad_client *client, uint64_t handle, bool urgent) {
    ad_error err;
    client->link_handles--;
    if (queue_release(client, handle, urgent, &err) != AD_OK) client->ending_is_news = true;
}

void array_release(ad_array *x) {
    ad_client *client = x->client;
    /* Large memory goes back now, unless the request that makes it has not left either. */
    const backing *b = x->backing;
    const bool urgent =
        b->refs == 1 && (b->bytes >= LARGE_BYTES || b->shared) && b->frame != client->frames_sent;
    if (!x->graph && x->epoch == client->epoch) handle_release(client, x->handle, urgent);
    array_free(x);
}

void ad_release(ad_array *x) {
    if (!x) return;
    ad_client *client = x->client;
    client_lock(client);
    array_release(x);
    client_unlock(client);
}

ad_dtype ad_dtype_of(const ad_array *x) {
    return x->desc.dtype;
}

ad_placement ad_placement_of(const ad_array *x) {
    return x->desc.placement;
}

ad_shape ad_shape_of(const ad_array *x) {
    return desc_shape(&x->desc);
}

const int64_t *ad_strides_of(const ad_array *x) {
    return x->desc.stride;
}

int64_t ad_size_of(const ad_array *x) {
    return desc_size(&x->desc);
}

bool ad_is_read_only(const ad_array *x) {
    return x->desc.read_only;
}
