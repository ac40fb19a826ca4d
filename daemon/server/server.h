/* The event loop's part in connections: it accepts them, notices hang-ups and reaps threads. It
 * never blocks and never touches the device. */
#pragma once

#include <uv.h>

#include "server/connection.h"
#include "server/listener.h"

/* Called on the loop. */
typedef struct server_events {
    void (*arrived)(uv_loop_t *loop);
    void (*stopped)(uv_loop_t *loop); /* the last connection is gone, after server_stop() */
} server_events;

struct server {
    uv_loop_t *loop;
    listener *entrance;
    store *store;
    server_events events;

    uv_poll_t arrivals;
    uv_timer_t accept_retry;

    /* libuv would make each socket non-blocking, so they are watched through one epoll of ours. */
    int hangup_set;
    uv_poll_t hangups;

    uv_async_t departures;

    pthread_mutex_t lock; /* guards the lists, and their connections' `socket` */
    connection *serving, *finished;
};

/* Returns 0 or a libuv error. Either way, the loop's owner closes the handles and then the server.
 */
int server_open(server *s, uv_loop_t *loop, listener *entrance, store *st, server_events events);
void server_close(server *s);

void server_stop(server *s); /* closes the listener, and cancels every connection */

/* Starts a connection's thread. On success the server owns the connection and its socket. Any
 * thread may call it. */
ad_status server_start(connection *c, ad_error *err);
