/* The life of an ad_array. */
#include <stdlib.h>
#include <sys/mman.h>
#include <utlist.h>

#include "client.h"

#define MAX_RELEASE_BYTES 32 /* a Request that releases one handle */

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

ad_status arrays_fail(ad_status status, int count, ad_array **arrays) {
    for (int i = 0; i < count; i++)
        handle_disown(arrays[i]->client, arrays[i]->handle, status);
    arrays_discard(count, arrays);
    return status;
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

static bool is_queued(const ad_array *x) {
    return x->backing->frame == x->client->frames_sent;
}

static int64_t large_bytes(const backing *b) {
    return b->bytes >= LARGE_BYTES ? (int64_t)b->bytes : 0;
}

void array_adopt(ad_array *x, const ad_array *viewing) {
    if (viewing) {
        backing_unref(x->backing);
        x->backing = viewing->backing;
        x->backing->refs++;
    } else {
        x->backing->bytes = desc_bytes(&x->desc);
        if (!x->graph && is_queued(x)) x->client->queued_saving -= large_bytes(x->backing);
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
    TRY(link_ready(x->client, err));
    return array_ready(x->client, x, err);
}

void array_free(ad_array *x) {
    DL_DELETE(x->client->arrays, x);
    arrays_discard(1, &x);
}

/* A release is never dropped, so it waits for room in the queue however long that takes. */
static void queue_release(ad_client *client, uint64_t handle, bool if_present, bool urgent) {
    Arrayd__Release release = {PROTOBUF_C_MESSAGE_INIT(&arrayd__release__descriptor), 1, &handle,
                               if_present};
    size_t bytes;
    ad_error err;
    client->patience = PATIENCE_ENDLESS;
    ad_status status =
        link_pack(client, REQUEST(RELEASE, release, &release), MAX_RELEASE_BYTES, &bytes, &err);
    client->patience = PATIENCE_OF_HOOKS;
    if (status == AD_OK) status = link_queue(client, bytes, &err);
    if (status == AD_OK && urgent) (void)link_offer(client, &err);
    if (client->socket < 0) client->ending_is_news = true;
}

void handle_release(ad_client *client, uint64_t handle, bool urgent) {
    client->link_handles--;
    queue_release(client, handle, false, urgent);
}

ad_status handle_disown(ad_client *client, uint64_t handle, ad_status status) {
    if (status == AD_CANCELLED && client->socket >= 0) queue_release(client, handle, true, false);
    return status;
}

/* Large memory goes back now, unless the queue is about to take as much again. So `x = f(x)` in a
 * loop stays in one frame, and can fuse. */
static bool is_worth_sending(const ad_array *released) {
    const backing *b = released->backing;
    if (b->refs > 1) return false;
    released->client->queued_saving += large_bytes(b);
    return b->shared || released->client->queued_saving >= (int64_t)LARGE_BYTES;
}

void array_release(ad_array *x) {
    if (!x->graph && x->epoch == x->client->epoch)
        handle_release(x->client, x->handle, is_worth_sending(x));
    array_free(x);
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

uint64_t ad_writes_of(const ad_array *x) {
    client_lock(x->client);
    const uint64_t writes = x->backing->writes;
    client_unlock(x->client);
    return writes;
}
