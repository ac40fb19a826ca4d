#include "server/server.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>
#include <utlist.h>
#include <uv.h>

#include "log.h"
#include "store/tokens.h"

#define ACCEPTS_PER_TURN 64
#define ACCEPT_RETRY_MS 50
#define HOUSEKEEPING_MS 1000

struct server {
    uv_loop_t loop;
    listener *entrance;
    tenant *janitor;
    store *store;

    uv_poll_t arrivals;
    uv_timer_t accept_retry;

    /* libuv would make each socket non-blocking, so they are watched through one epoll of ours. */
    int hangup_set;
    uv_poll_t hangups;

    uv_async_t departures;
    uv_signal_t signals[2];
    uv_timer_t housekeeping_timer;
    uv_work_t housekeeping;
    bool keeping_house;

    pthread_mutex_t lock; /* guards the lists, and their connections' `socket` */
    connection *serving, *finished;
};

static server *server_of(const void *watcher) {
    return ((const uv_handle_t *)watcher)->loop->data;
}

/* ---- Connections' threads ------------------------------------------------------------------ */

static void *connection_thread(void *argument) {
    connection *c = argument;
    server *s = c->server;
    connection_serve(c);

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

static void close_handle(uv_handle_t *watcher, void *unused) {
    (void)unused;
    if (!uv_is_closing(watcher)) uv_close(watcher, NULL);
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
    if (last) uv_walk(&s->loop, close_handle, NULL);
}

/* ---- Arrivals ------------------------------------------------------------------------------ */

/* On success the caller frees who->groups. */
static ad_status read_credentials(int socket, credentials *who, ad_error *err) {
    struct ucred peer;
    socklen_t peer_bytes = sizeof peer, group_bytes = 0;
    getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &group_bytes); /* gives the size */
    gid_t *groups = malloc(sizeof *groups + group_bytes);
    if (!groups) return fail_memory(err);
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &peer_bytes) != 0 ||
        getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups + 1, &group_bytes) != 0) {
        const short_text cause = errno_text(errno);
        free(groups);
        return fail(err, AD_INTERNAL_ERROR, "the client's credentials could not be read: %s.",
                    cause.text);
    }
    groups[0] = peer.gid;
    *who = (credentials){peer.uid, 1 + group_bytes / sizeof *groups, groups};
    return AD_OK;
}

static ad_status welcome(server *s, int socket, ad_error *err) {
    credentials who;
    connection *c;
    TRY(read_credentials(socket, &who, err));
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
    connection_refuse(socket, err);
    shutdown(socket, SHUT_RDWR);
    uv_fs_t *closing = malloc(sizeof *closing); /* off the loop, as in connection_thread() */
    if (closing)
        uv_fs_close(&s->loop, closing, socket, on_closed);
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
        ad_error err;
        if (welcome(s, socket, &err) != AD_OK) refuse(s, socket, &err);
    }
}

/* ---- Housekeeping, on libuv's threads, since freeing memory can block ---------------------- */

static void keep_house(uv_work_t *work) {
    server *s = work->loop->data;
    tokens_expire(s->janitor);
    s->store->device->ops->trim(s->store->device);
    if (s->store->host != s->store->device) s->store->host->ops->trim(s->store->host);
}

static void house_kept(uv_work_t *work, int status) {
    (void)status;
    ((server *)work->loop->data)->keeping_house = false;
}

static void on_housekeeping(uv_timer_t *timer) {
    server *s = server_of(timer);
    if (!s->keeping_house)
        s->keeping_house = uv_queue_work(&s->loop, &s->housekeeping, keep_house, house_kept) == 0;
}

/* ---- Starting and stopping ----------------------------------------------------------------- */

static void on_signal(uv_signal_t *watcher, int number) {
    server *s = server_of(watcher);
    if (atomic_load(&s->store->stopping)) return;
    log_line("stopping on %s", number == SIGTERM ? "SIGTERM" : "SIGINT");
    sd_notify(0, "STOPPING=1");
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

/* Returns 0 or a libuv error. */
static int watch(server *s) {
    uv_loop_t *loop = &s->loop;
    uv_timer_init(loop, &s->accept_retry);
    uv_timer_init(loop, &s->housekeeping_timer);
    int failure =
        uv_timer_start(&s->housekeeping_timer, on_housekeeping, HOUSEKEEPING_MS, HOUSEKEEPING_MS);
    if (!failure) failure = uv_async_init(loop, &s->departures, on_departures);
    if (!failure && (s->hangup_set = epoll_create1(EPOLL_CLOEXEC)) < 0) failure = -errno;
    if (!failure) failure = uv_poll_init(loop, &s->hangups, s->hangup_set);
    if (!failure) failure = uv_poll_start(&s->hangups, UV_READABLE, on_hangups);
    if (!failure) failure = uv_poll_init(loop, &s->arrivals, s->entrance->socket);
    if (!failure) failure = uv_poll_start(&s->arrivals, UV_READABLE, on_arrivals);
    for (int i = 0; i < 2 && !failure; i++) {
        failure = uv_signal_init(loop, &s->signals[i]);
        if (!failure)
            failure = uv_signal_start(&s->signals[i], on_signal, i == 0 ? SIGTERM : SIGINT);
    }
    return failure;
}

ad_status server_run(listener *entrance, tenant *janitor, ad_error *err) {
    server s = {.entrance = entrance,
                .janitor = janitor,
                .store = janitor->store,
                .hangup_set = -1,
                .lock = PTHREAD_MUTEX_INITIALIZER};
    int failure = uv_loop_init(&s.loop);
    if (!failure) {
        s.loop.data = &s;
        failure = watch(&s);
        const backend *device = s.store->device;
        if (failure) {
            uv_walk(&s.loop, close_handle, NULL);
        } else {
            log_line("ready on %s, using %s: %s; %s", entrance->path, device->name, device->device,
                     device->libraries);
            sd_notifyf(0, "READY=1\nSTATUS=Serving %s: %s", device->name, device->device);
        }
        uv_run(&s.loop, UV_RUN_DEFAULT);
        uv_loop_close(&s.loop);
    }
    if (s.hangup_set >= 0) close(s.hangup_set);
    return failure ? fail(err, AD_INTERNAL_ERROR, "the event loop did not start: %s.",
                          uv_strerror(failure))
                   : AD_OK;
}
