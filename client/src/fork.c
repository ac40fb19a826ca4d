/* fork(). Before it, each client asks the daemon for a second connection that holds a snapshot of
 * its handles. The child takes that one over, and the parent closes it. */
#include <unistd.h>
#include <utlist.h>

#include "client.h"

static pthread_mutex_t clients_lock = PTHREAD_MUTEX_INITIALIZER; /* taken before any client's */
static ad_client *clients;

static void prepare_client(ad_client *client) {
    ad_error *err = &client->child_refusal;
    size_t unused;
    client->child_socket = -1;
    error_set(err, AD_NO_DAEMON, "the process forked.");
    if (client->link_handles == 0)
        return; /* the child can connect for itself, if it ever needs to */
    client->patience = PATIENCE_ENDLESS;
    const ad_status status = link_call_for_descriptor(client, EMPTY_REQUEST(FORK, fork),
                                                      &client->child_socket, &unused, err);
    client->patience = PATIENCE_OF_HOOKS;
    if (status == AD_OK) return;
    client->ending_is_news = client->socket < 0;
    error_prefix(err, "fork() could not pass it on: ");
}

/* The locks stay held across the fork, so the child finds no call half-made. */
static void before_fork(void) {
    pthread_mutex_lock(&clients_lock);
    for (ad_client *client = clients; client; client = client->next) {
        client_lock_for_fork(client);
        prepare_client(client);
    }
}

static void after_fork(void (*settle)(ad_client *client), bool is_child) {
    for (ad_client *client = clients; client; client = client->next) {
        settle(client);
        client_unlock_after_fork(client, is_child);
    }
    pthread_mutex_unlock(&clients_lock);
}

static void settle_parent(ad_client *client) {
    if (client->child_socket >= 0) close(client->child_socket);
}

/* The child lets go of the parent's socket at once, so that the daemon sees the parent go. */
static void settle_child(ad_client *client) {
    if (client->child_socket < 0) {
        link_end(client, &client->child_refusal);
        return;
    }
    close(client->socket);
    client->socket = client->child_socket;
    link_forget_buffers(client);
}

static void in_parent(void) {
    after_fork(settle_parent, false);
}

static void in_child(void) {
    after_fork(settle_child, true);
}

static int registration;

static void register_handlers(void) {
    registration = pthread_atfork(before_fork, in_parent, in_child);
}

int fork_prepare_once(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_handlers);
    return registration;
}

void fork_watch(ad_client *client) {
    pthread_mutex_lock(&clients_lock);
    DL_APPEND(clients, client);
    pthread_mutex_unlock(&clients_lock);
}

void fork_unwatch(ad_client *client) {
    pthread_mutex_lock(&clients_lock);
    DL_DELETE(clients, client);
    link_end(client, &(ad_error){0});
    pthread_mutex_unlock(&clients_lock);
}
