/* The connection to the daemon: making it and ending it. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client.h"

/* A daemon on its way out may take one connection off the socket's queue, and close the socket on
 * another. */
#define MAX_DIALS 3

void client_may_sleep(const ad_client *client) {
    if (client->hooks.before_waiting) client->hooks.before_waiting();
}

void link_forget_buffers(ad_client *client) {
    if (client->staging) munmap(client->staging, client->staging_bytes);
    client->staging = NULL;
    frame_reader_free(&client->reader);
    free(client->unsent);
    client->unsent = NULL;
    client->queued_bytes = client->staged_writes_bytes = 0;
    client->queued_count = client->unanswered = client->abandoned = 0;
    client->queued_saving = 0;
    client->unheard.code = AD_OK;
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
    if (client->unanswered == 0 && !client->unsent) {
        client_may_sleep(client);
        (void)TEMP_FAILURE_RETRY(recv(client->socket, &(char){0}, 1, 0));
    }
    link_end(client, &(ad_error){0});
}

ad_status link_lost(ad_client *client, int cause, ad_error *err) {
    if (cause == ENOMEM) {
        error_set(err, AD_OUT_OF_MEMORY,
                  "this process had no memory for a message, so its connection was closed.");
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
    client_may_sleep(client);
    for (int dials = 1;; dials++) {
        bool started = false;
        TRY(client->own_gpu[0] ? own_daemon_dial(client, &started, err) : dial(client, err));
        const ad_status status = greet(client, err);
        if (status == AD_OK) return AD_OK;
        if (status == AD_NO_DAEMON && started) own_daemon_explain(client, err);
        link_end(client, err);
        if (status != AD_NO_DAEMON || started || dials == MAX_DIALS) return status;
    }
}
