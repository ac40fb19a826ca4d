#include "server/connection.h"

#include <errno.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "log.h"
#include "server/requests.h"
#include "wire/codec.h"

#define NEXT_FRAME_SPIN_NS 200000 /* what a busy client takes between a reply and its next call */
#define RETIRE_POLL_MS 2
#define REST_AFTER_MS 20
#define LINGER_POLL_MS 100

ad_status connection_create(server *owner, store *st, int socket, const credentials *who,
                            connection **out, ad_error *err) {
    account *payer;
    TRY(ledger_account(&st->ledger, who->user, &payer, err));
    TRY(account_charge(payer, RESOURCE_CONNECTIONS, 1, err));
    const size_t group_bytes = who->group_count * sizeof(gid_t);
    connection *c = malloc(sizeof *c + group_bytes);
    if (!c) {
        account_credit(payer, RESOURCE_CONNECTIONS, 1);
        return fail_memory(err);
    }
    *c = (connection){.server = owner,
                      .socket = socket,
                      .who = {who->user, who->group_count, memcpy(c + 1, who->groups, group_bytes)},
                      .tenant = {.store = st, .account = payer, .socket = socket}};
    *out = c;
    return AD_OK;
}

static void stop_charging(connection *c) {
    if (!c->paid_up) account_credit(c->tenant.account, RESOURCE_CONNECTIONS, 1);
    c->paid_up = true;
}

void connection_free(connection *c) {
    stop_charging(c);
    free(c);
}

void connection_release(connection *c) {
    tenant_close(&c->tenant);
    batch_free(&c->batch);
    staging_close(c);
    frame_reader_free(&c->reader);
    poison_unref(c->undecoded);
}

/* `reserved` is NULL, or has room for the frame. */
static int send_reply(int socket, const Arrayd__Reply *reply, uint8_t *reserved, int descriptor) {
    uint8_t small[FRAME_PREFIX_BYTES + SMALL_REPLY_BYTES];
    const size_t bytes = arrayd__reply__get_packed_size(reply);
    uint8_t *at_hand = bytes <= SMALL_REPLY_BYTES ? small : reserved;
    uint8_t *frame = at_hand ? at_hand : malloc(FRAME_PREFIX_BYTES + bytes);
    if (!frame) return ENOMEM;
    const int failure = frame_send(
        socket, frame, arrayd__reply__pack(reply, frame + FRAME_PREFIX_BYTES), descriptor);
    if (!at_hand) free(frame);
    return failure;
}

static int send_error(int socket, const ad_error *err) {
    wire_error wire;
    error_encode(err, &wire);
    Arrayd__Reply reply = ARRAYD__REPLY__INIT;
    reply.error = &wire.error;
    return send_reply(socket, &reply, NULL, -1);
}

void connection_refuse(int socket, const ad_error *err) {
    send_error(socket, err);
}

/* The context is gone for every client, and only a new process can get another. They all see their
 * sockets close, so none waits for ever. */
static void exit_if_device_lost(connection *c, ad_status status, bool tell_client,
                                const ad_error *err) {
    if (status != AD_DEVICE_FAULT) return;
    log_client(LOG_ERR, &c->tenant.meter.who, status,
               "the device has failed, so the daemon is exiting: %s", err->message);
    /* A client that has been told may connect again at once, and that is for the next daemon. */
    atomic_store(&c->tenant.store->stopping, true);
    if (tell_client && !has_unread_replies(c)) send_error(c->socket, err);
    _exit(EXIT_FAILURE);
}

static ad_status decode_and_serve(connection *c, const envelope_item *item, exchange *x,
                                  ad_error *err) {
    x->request = arrayd__request__unpack(&x->memory.allocator, item->bytes, item->request);
    if (x->request) return serve_request(c, x, err);
    if (x->memory.out_of_memory) return fail_memory(err);
    if (x->memory.over_budget)
        return fail(err, AD_LIMIT_EXCEEDED, "a request of %zu bytes has too many parts to decode.",
                    item->bytes);
    return fail(err, AD_PROTOCOL_ERROR, "%zu bytes are not a Request.", item->bytes);
}

static void exchange_begin(exchange *x, const envelope_item *item) {
    x->request = NULL;
    x->queued = item->field == ENVELOPE_QUEUED;
    x->reply_frame = NULL;
    x->descriptor = -1;
    arrayd__reply__init(&x->reply);
    arena_init(&x->memory, item->bytes);
}

static unsigned kind_of(const exchange *x) {
    return x->request ? x->request->kind_case : 0;
}

static void count_request(connection *c, const exchange *x, ad_status status, const ad_error *err) {
    meter_request(&c->tenant.meter, kind_of(x));
    if (status != AD_OK) tenant_count_failure(&c->tenant, err);
}

static void run_batch(connection *c) {
    ad_error lost;
    exit_if_device_lost(c, batch_run(&c->batch, &c->tenant, &lost), true, &lost);
}

static void run_queued(connection *c, const envelope_item *item) {
    exchange x;
    ad_error err;
    exchange_begin(&x, item);
    const ad_status status = decode_and_serve(c, item, &x, &err);
    exit_if_device_lost(c, status, true, &err);
    count_request(c, &x, status, &err);
    if (status != AD_OK) {
        run_batch(c); /* so that failures are recorded in the order of their requests */
        if (!x.request && !c->undecoded) c->undecoded = poison_ref(tenant_poison(&c->tenant, &err));
        /* The client is not at fault here, and will go on to use what the request was to write. */
        if (!x.request && status == AD_OUT_OF_MEMORY) handles_spoil_all(&c->tenant, &err);
        tenant_settle_failure(&c->tenant, true, &err);
    }
    arena_free(&x.memory);
}

/* Returns whether the Reply was sent. */
static bool run_call(connection *c, const envelope_item *item) {
    const uint64_t began = steady_ns();
    tenant *t = &c->tenant;
    exchange x;
    ad_error err;
    exchange_begin(&x, item);
    ad_status status =
        c->undecoded ? tenant_meet(t, c->undecoded, &err) : decode_and_serve(c, item, &x, &err);
    poison_unref(c->undecoded);
    c->undecoded = NULL;
    if (t->host_in_flight && lane_wait(&t->device, &err) != AD_OK) status = err.code;
    t->host_in_flight = false;
    exit_if_device_lost(c, status, true, &err);
    count_request(c, &x, status, &err);
    meter_latency(&t->meter, kind_of(&x), steady_ns() - began);

    int failure =
        status == AD_OK ? send_reply(c->socket, &x.reply, x.reply_frame, x.descriptor) : 0;
    if (failure == ENOMEM || failure == ETOOMANYREFS)
        status = fail(&err, AD_OUT_OF_MEMORY, "the reply could not be sent: %s.",
                      errno_text(failure).text);
    if (status != AD_OK) {
        tenant_settle_failure(t, false, &err);
        failure = send_error(c->socket, &err);
    }
    if (x.descriptor >= 0) close(x.descriptor);
    c->descriptor_sent |= x.descriptor >= 0;
    arena_free(&x.memory);
    return failure == 0;
}

/* Returns whether the connection goes on. */
static bool run_frame(connection *c, const uint8_t *frame, size_t bytes) {
    const uint8_t *end = frame + bytes;
    envelope_item item, call = {0};
    for (const uint8_t *at = frame; at < end;) {
        if (!envelope_read(&at, end, &item) || (item.field == ENVELOPE_CALL && call.field)) {
            ad_error err;
            error_set(&err, AD_PROTOCOL_ERROR,
                      "%zu bytes are not a Frame with at most one call, so none of them was run.",
                      bytes);
            return send_error(c->socket, &err) == 0;
        }
        if (item.field == ENVELOPE_CALL) call = item;
    }
    for (const uint8_t *at = frame; at < end && envelope_read(&at, end, &item);) {
        if (atomic_load(&c->tenant.cancelled)) break;
        if (item.field == ENVELOPE_QUEUED) run_queued(c, &item);
    }
    run_batch(c);
    return !atomic_load(&c->tenant.cancelled) && (!call.field || run_call(c, &call));
}

/* Finished work would otherwise hold shared blocks, and the stream its spare memory, for as long as
 * the client stayed quiet. */
static void await_frame(connection *c) {
    lane *device = &c->tenant.device;
    const int first_ms = lane_retire(device) ? RETIRE_POLL_MS : REST_AFTER_MS;
    if (!frame_reader_is_empty(&c->reader) ||
        await_input(c->socket, &c->frame_spinner, NEXT_FRAME_SPIN_NS, first_ms))
        return;
    struct pollfd input = {.fd = c->socket, .events = POLLIN};
    while (lane_retire(device))
        if (poll(&input, 1, RETIRE_POLL_MS) > 0) return;
    lane_rest(device);
}

bool connection_serve_frame(connection *c) {
    const uint8_t *frame;
    size_t bytes;
    await_frame(c);
    const int failure = frame_receive(&c->reader, c->socket, &frame, &bytes, NULL);
    if (!failure) return run_frame(c, frame, bytes);

    ad_error err;
    if (failure == EMSGSIZE)
        error_set(&err, AD_LIMIT_EXCEEDED, "a frame of %zu bytes is past the limit of %d.", bytes,
                  MAX_FRAME_BYTES);
    else
        (void)fail_memory(&err);
    if (failure == EMSGSIZE || failure == ENOMEM) send_error(c->socket, &err);
    return false;
}

bool has_unread_replies(const connection *c) {
    int bytes = 0;
    return ioctl(c->socket, SIOCOUTQ, &bytes) == 0 && bytes > 0;
}

/* Whether nothing is left in the socket either way, so that closing it cannot block. */
static bool ended_in_order(const connection *c) {
    return recv(c->socket, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) == 0 && !has_unread_replies(c);
}

void connection_serve(connection *c) {
    ad_error err;
    const ad_status status =
        c->tenant.device.stream ? AD_OK /* a fork opened it */ : tenant_open(&c->tenant, &err);
    exit_if_device_lost(c, status, true, &err);
    if (status != AD_OK) send_error(c->socket, &err);
    while (status == AD_OK && connection_serve_frame(c))
        continue;
    exit_if_device_lost(c, c->tenant.device.stream ? lane_wait(&c->tenant.device, &err) : AD_OK,
                        false, &err);

    /* A client that waits for the end of the stream then has its whole quota back. */
    connection_release(c);
    if (ended_in_order(c)) stop_charging(c);
    shutdown(c->socket, SHUT_RDWR);

    /* A descriptor in flight counts against the daemon, for all clients together. So a client that
     * leaves one unread goes on paying for its connection. */
    while (c->descriptor_sent && has_unread_replies(c) && !atomic_load(&c->tenant.store->stopping))
        poll(NULL, 0, LINGER_POLL_MS);
}
