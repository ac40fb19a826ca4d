#include "server/server.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

#include "log.h"
#include "server/peer.h"

#define ACCEPTS_PER_TURN 64
#define ACCEPT_RETRY_MS 50

static server *server_of(const void *watcher) {
    return ((const uv_handle_t *)watcher)->data;
}

/* ---- Connections' threads ------------------------------------------------------------------ */

static void *connection_thread(void *argument) {
    connection *c = argument;
    server *s = c->server;
    meter *m = &c->tenant.meter;
    peer_enrol(c->socket, c->who.user, &s->store->roster, m);
    log_client(LOG_DEBUG, &m->who, AD_OK, "connected");
    connection_serve(c);
    log_client(LOG_DEBUG, &m->who, AD_OK, "disconnected");
    roster_remove(&s->store->roster, m);

    /* Closing can block, on descriptors that the client sent, so it is not left to the loop. */
    pthread_mutex_lock(&s->lock);
    const int socket = c->socket;
    c->socket = -1;
    pthread_mutex_unlock(&s->lock);
    epoll_ctl(s->hangup_set, EPOLL_CTL_DEL, socket, NULL);
    close(socket);

    pthread_mutex_lock(&s->lock);
    DL_DELETE(s->serving, c);
    DL_APPEND(s->finished, c);
    pthread_mutex_unlock(&s->lock);
    uv_async_send(&s->departures);
    return NULL;
}

ad_status server_start(connection *c, ad_error *err) {
    server *s = c->server;
    /* With no events asked for it reports only a full hang-up, not a client that is done sending.
     */
    struct epoll_event hangup = {.events = EPOLLONESHOT, .data.ptr = c};
    pthread_mutex_lock(&s->lock);
    int cause = atomic_load(&s->store->stopping) ? ESHUTDOWN : 0;
    if (!cause && epoll_ctl(s->hangup_set, EPOLL_CTL_ADD, c->socket, &hangup) != 0) cause = errno;
    if (!cause && (cause = pthread_create(&c->thread, NULL, connection_thread, c)))
        epoll_ctl(s->hangup_set, EPOLL_CTL_DEL, c->socket, NULL);
    if (!cause) DL_APPEND(s->serving, c);
    pthread_mutex_unlock(&s->lock);
    if (!cause) return AD_OK;
    return fail(err, AD_OUT_OF_MEMORY,
                "the daemon could not start a thread for the connection: %s.",
                errno_text(cause).text);
}

static void on_hangups(uv_poll_t *watcher, int status, int events) {
    (void)status, (void)events;
    server *s = server_of(watcher);
    struct epoll_event gone[64];
    pthread_mutex_lock(&s->lock); /* a connection that fails to start is freed by its maker */
    const int count = epoll_wait(s->hangup_set, gone, COUNT_OF(gone), 0);
    for (int i = 0; i < count; i++)
        atomic_store(&((connection *)gone[i].data.ptr)->tenant.cancelled, true);
    pthread_mutex_unlock(&s->lock);
}

static void on_departures(uv_async_t *watcher) {
    server *s = server_of(watcher);
    pthread_mutex_lock(&s->lock);
    connection *finished = s->finished, *c, *next;
    s->finished = NULL;
    const bool last = !s->serving && atomic_load(&s->store->stopping);
    pthread_mutex_unlock(&s->lock);
    DL_FOREACH_SAFE (finished, c, next) {
        pthread_join(c->thread, NULL); /* it has nothing left to do */
        connection_free(c);
    }
    if (last) s->events.stopped(s->loop);
}

/* ---- Arrivals ------------------------------------------------------------------------------ */

static ad_status welcome(server *s, int socket, ad_error *err) {
    credentials who;
    connection *c;
    TRY(peer_credentials(socket, &who, err));
    ad_status status = connection_create(s, s->store, socket, &who, &c, err);
    free(who.groups);
    if (status == AD_OK && (status = server_start(c, err)) != AD_OK) connection_free(c);
    return status;
}

static void on_closed(uv_fs_t *request) {
    uv_fs_req_cleanup(request);
    free(request);
}

static void refuse(server *s, int socket, ad_error *err) {
    error_name_op(err, "connect");
    log_line(LOG_DEBUG, "refused a connection: %s", err->message);
    connection_refuse(socket, err);
    shutdown(socket, SHUT_RDWR);
    uv_fs_t *closing = malloc(sizeof *closing); /* off the loop, as in connection_thread() */
    if (closing)
        uv_fs_close(s->loop, closing, socket, on_closed);
    else
        close(socket);
}

static void on_arrivals(uv_poll_t *watcher, int status, int events);

static void resume_accepting(uv_timer_t *timer) {
    uv_poll_start(&server_of(timer)->arrivals, UV_READABLE, on_arrivals);
}

static void on_arrivals(uv_poll_t *watcher, int status, int events) {
    (void)status, (void)events;
    server *s = server_of(watcher);
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        const int socket = accept4(s->entrance->socket, NULL, NULL, SOCK_CLOEXEC);
        if (socket < 0 && errno != EAGAIN) { /* out of descriptors or memory; do not spin */
            uv_poll_stop(watcher);
            uv_timer_start(&s->accept_retry, resume_accepting, ACCEPT_RETRY_MS, 0);
        }
        if (socket < 0) return;
        if (atomic_load(&s->store->stopping)) { /* the client tries again when this process ends */
            uv_poll_stop(watcher);
            return;
        }
        s->events.arrived(s->loop);
        ad_error err;
        if (welcome(s, socket, &err) != AD_OK) refuse(s, socket, &err);
    }
}

/* ---- Starting and stopping ----------------------------------------------------------------- */

void server_stop(server *s) {
    uv_close((uv_handle_t *)&s->arrivals, NULL);
    uv_timer_stop(&s->accept_retry);
    listener_close(s->entrance);

    pthread_mutex_lock(&s->lock);
    atomic_store(&s->store->stopping, true);
    for (connection *c = s->serving; c; c = c->next) {
        atomic_store(&c->tenant.cancelled, true);
        if (c->socket >= 0) shutdown(c->socket, SHUT_RDWR);
    }
    pthread_mutex_unlock(&s->lock);
    uv_async_send(&s->departures);
}

int server_open(server *s, uv_loop_t *loop, listener *entrance, store *st, server_events events) {
    *s = (server){.loop = loop,
                  .entrance = entrance,
                  .store = st,
                  .events = events,
                  .hangup_set = epoll_create1(EPOLL_CLOEXEC),
                  .lock = PTHREAD_MUTEX_INITIALIZER};
    if (s->hangup_set < 0) return -errno;
    s->arrivals.data = s->accept_retry.data = s->hangups.data = s->departures.data = s;
    uv_timer_init(loop, &s->accept_retry);
    int failure = uv_async_init(loop, &s->departures, on_departures);
    if (!failure) failure = uv_poll_init(loop, &s->hangups, s->hangup_set);
    if (!failure) failure = uv_poll_start(&s->hangups, UV_READABLE, on_hangups);
    if (!failure) failure = uv_poll_init(loop, &s->arrivals, entrance->socket);
    return failure ? failure : uv_poll_start(&s->arrivals, UV_READABLE, on_arrivals);
}

void server_close(server *s) {
    if (s->hangup_set >= 0) close(s->hangup_set);
}
