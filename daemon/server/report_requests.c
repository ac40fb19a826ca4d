/* Requests for what the daemon's clients are doing: Clients and Metrics. */
#include <unistd.h>

#include "metrics.h"
#include "server/requests.h"

/* NULL if the caller may see every user. */
static const uid_t *visible_user(const connection *c) {
    return c->who.user == 0 || c->who.user == geteuid() ? NULL : &c->who.user;
}

typedef struct wire_client {
    Arrayd__Client message;
    client_identity who;
} wire_client;

static Arrayd__Client *client_encode(const meter_reading *from, wire_client *out) {
    Arrayd__Client *client = &out->message;
    out->who = from->who;
    arrayd__client__init(client);
    client->id = from->id;
    client->user = from->who.user;
    client->pid = from->who.pid;
    client->process = out->who.process;
    client->device_bytes = from->device_bytes;
    client->host_bytes = from->host_bytes;
    client->requests = from->requests;
    client->errors = from->errors;
    client->device_nanoseconds = from->device_nanoseconds;
    return client;
}

/* A client takes under 128 bytes, so the most that there can be fit in one frame. */
ad_status serve_clients(connection *c, exchange *x, ad_error *err) {
    size_t count;
    meter_reading *readings = roster_read(&c->tenant.store->roster, &count);
    arena_allow(&x->memory, MAX_FRAME_BYTES);
    wire_client *wire = arena_alloc(&x->memory, count * sizeof *wire);
    x->reply.clients = arena_alloc(&x->memory, count * sizeof(Arrayd__Client *));
    const bool allocated = readings && wire && x->reply.clients;
    const uid_t *only = visible_user(c);
    for (size_t i = 0; allocated && i < count; i++)
        if (readings[i].id != c->tenant.meter.id && (!only || readings[i].who.user == *only))
            x->reply.clients[x->reply.n_clients++] = client_encode(&readings[i], &wire[i]);
    free(readings);
    return allocated ? AD_OK : fail_memory(err);
}

ad_status serve_metrics(connection *c, exchange *x, ad_error *err) {
    size_t length = 0;
    char *text = metrics_render(c->tenant.store, visible_user(c), &length);
    arena_allow(&x->memory, length);
    x->reply.metrics = text ? arena_alloc(&x->memory, length + 1) : NULL;
    if (x->reply.metrics) memcpy(x->reply.metrics, text, length + 1);
    free(text);
    if (!x->reply.metrics) return fail_memory(err);
    if (length <= MAX_INLINE_BYTES) return AD_OK;
    return fail_hint(err, AD_LIMIT_EXCEEDED, "Read them over HTTP.",
                     "%zu bytes of metrics are past the limit of %d in a frame.", length,
                     MAX_INLINE_BYTES);
}
