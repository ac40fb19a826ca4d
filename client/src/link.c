/* The connection to the daemon, and the queue of requests in front of it. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client.h"

#define QUEUE_FULL_COUNT \
    1024 /* enough to make a send cheap, and few enough to keep the daemon fed */

void client_lock(ad_client *client) {
    pthread_mutex_lock(&client->turnstile);
    pthread_mutex_lock(&client->lock);
    pthread_mutex_unlock(&client->turnstile);
}

void client_unlock(ad_client *client) {
    pthread_mutex_unlock(&client->lock);
}

void link_forget_buffers(ad_client *client) {
    if (client->staging) munmap(client->staging, client->staging_bytes);
    client->staging = NULL;
    frame_reader_free(&client->reader);
    client->queued_bytes = 0;
    client->queued_count = 0;
}

void link_end(ad_client *client, const ad_error *why) {
    if (client->socket < 0) return;
    close(client->socket);
    client->socket = -1;
    client->epoch++;
    client->link_handles = 0;
    client->ending = *why;
    link_forget_buffers(client);
}

void link_hang_up(ad_client *client) {
    if (client->socket < 0) return;
    shutdown(client->socket, SHUT_WR);
    while (recv(client->socket, &(char){0}, 1, 0) < 0 && errno == EINTR)
        continue;
    link_end(client, &(ad_error){0});
}

static ad_status link_lost(ad_client *client, int cause, ad_error *err) {
    if (cause == ENOMEM) {
        error_set(err, AD_OUT_OF_MEMORY,
                  "this process had no memory for a reply, so its connection was closed.");
    } else {
        error_set(err, AD_NO_DAEMON,
                  "the daemon at %s closed the connection; it has stopped or failed.",
                  client->address.sun_path);
        error_hint(err, AD_FIX_NONE, "See its log. The next call connects again.");
    }
    link_end(client, err);
    return err->code;
}

ad_status link_misunderstood(ad_client *client, ad_error *err) {
    error_set(err, AD_PROTOCOL_ERROR, "what answers at %s does not speak arrayd's protocol.",
              client->address.sun_path);
    link_end(client, err);
    return AD_PROTOCOL_ERROR;
}

void reply_free(reply *r) {
    if (r->descriptor >= 0) close(r->descriptor);
    arena_free(&r->memory);
}

ad_status link_receive(ad_client *client, reply *out, ad_error *err) {
    const uint8_t *frame;
    size_t bytes;
    const int cause =
        frame_receive(&client->reader, client->socket, &frame, &bytes, &out->descriptor);
    if (cause)
        return cause == EMSGSIZE ? link_misunderstood(client, err) : link_lost(client, cause, err);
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

ad_status link_flush(ad_client *client, ad_error *err) {
    if (client->queued_bytes == 0) return AD_OK;
    const int cause = frame_send(client->socket, client->queue, client->queued_bytes, -1);
    client->queued_bytes = 0;
    client->queued_count = 0;
    client->frames_sent++;
    if (!cause) return AD_OK;

    /* A daemon that refuses a connection, or loses its GPU, says so before it hangs up. */
    reply last;
    shutdown(client->socket, SHUT_RD);
    if (link_receive(client, &last, err) == AD_OK) {
        reply_free(&last);
        return link_lost(client, cause, err);
    }
    link_end(client, err);
    return err->code;
}

static uint8_t *queue_end(const ad_client *client) {
    return client->queue + FRAME_PREFIX_BYTES + client->queued_bytes;
}

ad_status link_pack(ad_client *client, const Arrayd__Request *request, size_t bound, size_t *bytes,
                    ad_error *err) {
    bound = ENVELOPE_HEADER_BYTES + (bound ? bound : arrayd__request__get_packed_size(request));
    if (bound > MAX_FRAME_BYTES)
        return fail(err, AD_LIMIT_EXCEEDED,
                    "a request of %zu bytes is past the limit of %d in a frame.", bound,
                    MAX_FRAME_BYTES);
    if (client->queued_bytes + bound > MAX_FRAME_BYTES) TRY(link_flush(client, err));
    *bytes = arrayd__request__pack(request, queue_end(client) + ENVELOPE_HEADER_BYTES);
    return AD_OK;
}

static void commit(ad_client *client, envelope_field field, size_t bytes) {
    envelope_write(queue_end(client), field, bytes);
    client->queued_bytes += ENVELOPE_HEADER_BYTES + bytes;
}

ad_status link_queue(ad_client *client, size_t bytes, ad_error *err) {
    commit(client, ENVELOPE_QUEUED, bytes);
    return ++client->queued_count < QUEUE_FULL_COUNT ? AD_OK : link_flush(client, err);
}

ad_status link_send(ad_client *client, size_t bytes, ad_error *err) {
    commit(client, ENVELOPE_CALL, bytes);
    return link_flush(client, err);
}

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

int link_dial(ad_client *client) {
    const int socket_end = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (socket_end < 0) return errno;
    const struct sockaddr *address = (const struct sockaddr *)&client->address;
    const int cause =
        TEMP_FAILURE_RETRY(connect(socket_end, address, sizeof client->address)) == 0 ? 0 : errno;
    if (cause)
        close(socket_end);
    else
        client->socket = socket_end;
    return cause;
}

static ad_status dial(ad_client *client, ad_error *err) {
    const int cause = link_dial(client);
    if (!cause) return AD_OK;
    const char *hint = cause == EACCES ? "Ask for access to the socket and its directory."
                                       : "Start arrayd, or set ARRAYD_SOCKET to its socket.";
    return fail_hint(err, AD_NO_DAEMON, hint, "no daemon answers at %s: %s.",
                     client->address.sun_path, errno_text(cause).text);
}

static ad_status greet(ad_client *client, ad_error *err) {
    reply r;
    TRY(link_call(client, EMPTY_REQUEST(HELLO, hello), &r, err));
    const Arrayd__Hello *hello = r.message->hello;
    memset(client->unavailable, 0, sizeof client->unavailable);
    for (size_t i = 0; hello && i < hello->n_unavailable_ops; i++)
        if (op_lookup((op_code)hello->unavailable_ops[i]))
            client->unavailable[hello->unavailable_ops[i]] = true;
    client->predicts = hello && hello->rules_version == RULES_VERSION;
    reply_free(&r);
    return hello ? AD_OK : link_misunderstood(client, err);
}

ad_status link_ready(ad_client *client, ad_error *err) {
    if (client->socket >= 0) return AD_OK;
    if (client->ending_is_news) {
        client->ending_is_news = false;
        return (*err = client->ending).code;
    }
    bool started = false;
    TRY(client->own_gpu[0] ? own_daemon_dial(client, &started, err) : dial(client, err));
    const ad_status status = greet(client, err);
    if (status == AD_NO_DAEMON && started) own_daemon_explain(client, err);
    if (status != AD_OK) link_end(client, err);
    return status;
}
