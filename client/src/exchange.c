/* Requests and replies on a link: the queue, sending it, waiting, and giving up a wait. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client.h"

/* Enough to make a send cheap, and few enough to keep the daemon fed. */
#define QUEUE_FULL_COUNT 1024

static bool may_give_up(const ad_client *client) {
    return client->patience == PATIENCE_OF_HOOKS && client->hooks.should_give_up;
}

/* Waits for POLLIN or POLLOUT. Returns false if it gives up. */
static bool await(ad_client *client, short event) {
    struct pollfd watched = {.fd = client->socket, .events = event};
    if (client->patience == PATIENCE_NONE) return poll(&watched, 1, 0) > 0;
    client_may_sleep(client);
    const int timeout = may_give_up(client) ? ASK_HOOK_EVERY_MS : -1;
    if (event == POLLIN ? await_input(client->socket, &client->spinner, SPIN_FOR_WORK_NS, timeout)
                        : poll(&watched, 1, timeout) > 0)
        return true;
    while (!may_give_up(client) || !client->hooks.should_give_up())
        if (poll(&watched, 1, timeout) > 0) return true;
    return false;
}

static ad_status give_up(ad_client *client, ad_error *err) {
    client->abandoned = client->unanswered;
    return fail(err, AD_CANCELLED, "the wait was interrupted; the daemon may still do the work.");
}

/* ---- Receiving ----------------------------------------------------------------------------- */

void reply_free(reply *r) {
    if (r->descriptor >= 0) close(r->descriptor);
    arena_free(&r->memory);
}

static ad_status decode(ad_client *client, const uint8_t *frame, size_t bytes, reply *out,
                        ad_error *err) {
    arena_init(&out->memory, bytes);
    out->message = arrayd__reply__unpack(&out->memory.allocator, bytes, frame);
    if (out->message && !out->message->error) return AD_OK;

    if (out->message)
        error_decode(out->message->error, err);
    else if (out->memory.out_of_memory)
        link_lost(client, ENOMEM, err);
    else
        link_misunderstood(client, err);
    reply_free(out);
    if (err->code == AD_DEVICE_FAULT) link_end(client, err);
    return err->code;
}

ad_status link_receive(ad_client *client, reply *out, ad_error *err) {
    const uint8_t *frame = NULL;
    size_t bytes = 0;
    int cause = EAGAIN;
    for (bool at_hand = !frame_reader_is_empty(&client->reader); cause == EAGAIN; at_hand = false) {
        if (!at_hand && !await(client, POLLIN)) return give_up(client, err);
        cause =
            frame_try_receive(&client->reader, client->socket, &frame, &bytes, &out->descriptor);
    }
    if (cause)
        return cause == EMSGSIZE ? link_misunderstood(client, err) : link_lost(client, cause, err);
    client->unanswered--;
    if (client->abandoned > 0)
        client->abandoned--;
    else
        client->staged_writes_bytes = 0; /* they were all sent before this call */
    return decode(client, frame, bytes, out, err);
}

/* ---- Sending ------------------------------------------------------------------------------- */

/* A daemon that refuses a connection, or loses its GPU, says so before it hangs up. */
static ad_status send_failed(ad_client *client, int cause, ad_error *err) {
    reply last;
    shutdown(client->socket, SHUT_RD);
    if (link_receive(client, &last, err) == AD_OK) {
        reply_free(&last);
        return link_lost(client, cause, err);
    }
    link_end(client, err);
    return err->code;
}

static ad_status send_rest(ad_client *client, struct iovec *rest, ad_error *err) {
    int cause;
    while ((cause = frame_try_send(client->socket, rest)) == EAGAIN)
        if (!await(client, POLLOUT)) return give_up(client, err);
    return cause ? send_failed(client, cause, err) : AD_OK;
}

ad_status link_catch_up(ad_client *client, ad_error *err) {
    if (client->unsent) {
        TRY(send_rest(client, &client->to_send, err));
        free(client->unsent);
        client->unsent = NULL;
    }
    for (int left = client->abandoned; left > 0; left--) {
        reply unwanted;
        const ad_status status = link_receive(client, &unwanted, err);
        if (client->socket < 0 || client->abandoned == left) return status;
        if (status == AD_OK)
            reply_free(&unwanted);
        else if (client->unheard.code == AD_OK)
            client->unheard = *err;
    }
    return AD_OK;
}

/* If it gives up, the rest of the frame moves out of the queue's way. */
static ad_status send_queue(ad_client *client, ad_error *err) {
    struct iovec rest = frame_seal(client->queue, client->queued_bytes);
    client->queued_bytes = 0;
    client->queued_count = 0;
    client->queued_saving = 0;
    client->frames_sent++;
    const ad_status status = send_rest(client, &rest, err);
    if (status == AD_OK || client->socket < 0) return status;
    client->unsent = malloc(rest.iov_len);
    if (!client->unsent) return link_lost(client, ENOMEM, err);
    client->to_send =
        (struct iovec){memcpy(client->unsent, rest.iov_base, rest.iov_len), rest.iov_len};
    return status;
}

ad_status link_flush(ad_client *client, ad_error *err) {
    if (client->queued_bytes == 0 && !client->unsent) return AD_OK;
    TRY(link_catch_up(client, err));
    return client->queued_bytes > 0 ? send_queue(client, err) : AD_OK;
}

ad_status link_offer(ad_client *client, ad_error *err) {
    const patience usual = client->patience;
    client->patience = PATIENCE_NONE;
    const ad_status status = link_catch_up(client, err);
    client->patience = usual;
    if (status == AD_OK) return link_flush(client, err);
    return client->socket < 0 ? status : AD_OK;
}

static uint8_t *queue_end(const ad_client *client) {
    return client->queue + FRAME_PREFIX_BYTES + client->queued_bytes;
}

/* protobuf-c visits every field of a Request, which costs more than the rest of a release. So the
 * two commonest kinds get their one field's header by hand. */
static size_t pack_request(const Arrayd__Request *request, uint8_t *to) {
    const bool is_op = request->kind_case == ARRAYD__REQUEST__KIND_OP;
    if (!is_op && request->kind_case != ARRAYD__REQUEST__KIND_RELEASE)
        return arrayd__request__pack(request, to);
    const size_t bytes = protobuf_c_message_pack(
        is_op ? &request->op->base : &request->release->base, to + ENVELOPE_HEADER_BYTES);
    envelope_write(to, (envelope_field)request->kind_case, bytes);
    return ENVELOPE_HEADER_BYTES + bytes;
}

ad_status link_pack(ad_client *client, const Arrayd__Request *request, size_t bound, size_t *bytes,
                    ad_error *err) {
    bound = 2 * ENVELOPE_HEADER_BYTES + (bound ? bound : arrayd__request__get_packed_size(request));
    if (bound > MAX_FRAME_BYTES)
        return fail(err, AD_LIMIT_EXCEEDED,
                    "a request of %zu bytes is past the limit of %d in a frame.", bound,
                    MAX_FRAME_BYTES);
    if (client->queued_bytes + bound > MAX_FRAME_BYTES) TRY(link_flush(client, err));
    *bytes = pack_request(request, queue_end(client) + ENVELOPE_HEADER_BYTES);
    return AD_OK;
}

static void commit(ad_client *client, envelope_field field, size_t bytes) {
    envelope_write(queue_end(client), field, bytes);
    client->queued_bytes += ENVELOPE_HEADER_BYTES + bytes;
}

ad_status link_queue(ad_client *client, size_t bytes, ad_error *err) {
    commit(client, ENVELOPE_QUEUED, bytes);
    return ++client->queued_count % QUEUE_FULL_COUNT ? AD_OK : link_offer(client, err);
}

ad_status link_send(ad_client *client, size_t bytes, ad_error *err) {
    TRY(link_catch_up(client, err));
    commit(client, ENVELOPE_CALL, bytes);
    client->unanswered++;
    return send_queue(client, err);
}

/* ---- Calls --------------------------------------------------------------------------------- */

ad_status link_call(ad_client *client, const Arrayd__Request *request, reply *out, ad_error *err) {
    size_t bytes;
    reply unwanted;
    TRY(link_pack(client, request, 0, &bytes, err));
    TRY(link_send(client, bytes, err));
    TRY(link_receive(client, out ? out : &unwanted, err));
    if (!out) reply_free(&unwanted);
    return AD_OK;
}

ad_status link_call_for_descriptor(ad_client *client, const Arrayd__Request *request,
                                   int *descriptor, size_t *bytes, ad_error *err) {
    reply r;
    TRY(link_call(client, request, &r, err));
    *descriptor = r.descriptor;
    *bytes = r.message->mapping_bytes;
    arena_free(&r.memory);
    if (*descriptor >= 0) return AD_OK;
    return fail_hint(err, AD_LIMIT_EXCEEDED, "Close files, or raise 'ulimit -n'.",
                     "this process has no room for another file descriptor.");
}

ad_status link_map(ad_client *client, const Arrayd__Request *request, bool writable, char **data,
                   size_t *bytes, ad_error *err) {
    int descriptor;
    TRY(link_call_for_descriptor(client, request, &descriptor, bytes, err));
    void *mapping = mmap(*data, *bytes, PROT_READ | (writable ? PROT_WRITE : 0),
                         MAP_SHARED | (*data ? MAP_FIXED : 0), descriptor, 0);
    const int cause = errno;
    close(descriptor);
    if (mapping == MAP_FAILED)
        return fail(err, AD_OUT_OF_MEMORY, "this process could not map %s: %s.",
                    bytes_text(*bytes).text, errno_text(cause).text);
    *data = mapping;
    return AD_OK;
}
