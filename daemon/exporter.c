#include "exporter.h"

#include <stdio.h>
#include <unistd.h>
#include <utlist.h>

#include "metrics.h"

#define MAX_SCRAPES 16
#define MAX_HEAD_BYTES 8192
#define SCRAPE_TIMEOUT_MS 10000
#define ACCEPT_RETRY_MS 1000

/* Each of these two is freed when the second of its handles has closed. */
typedef struct scrape_listener {
    uv_poll_t arrivals;
    uv_timer_t retry;
    exporter *exporter;
    int socket;
} scrape_listener;

typedef struct scrape {
    uv_tcp_t peer;
    uv_timer_t deadline;
    exporter *exporter;
    uv_write_t writing;
    char *body;
    size_t received;
    char head[MAX_HEAD_BYTES + 1]; /* the request's, and then the response's */
    struct scrape *prev, *next;
} scrape;

static void free_owner(uv_handle_t *last) {
    free(last->data);
}

static void on_peer_closed(uv_handle_t *peer) {
    scrape *s = peer->data;
    free(s->body);
    uv_close((uv_handle_t *)&s->deadline, free_owner);
}

static void hang_up(scrape *s) {
    if (uv_is_closing((uv_handle_t *)&s->peer)) return;
    DL_DELETE(s->exporter->scrapes, s);
    s->exporter->scrape_count--;
    uv_close((uv_handle_t *)&s->peer, on_peer_closed);
}

static void on_deadline(uv_timer_t *timer) {
    hang_up(timer->data);
}

static void on_written(uv_write_t *writing, int status) {
    (void)status;
    hang_up(writing->handle->data);
}

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void respond(scrape *s, bool complete) {
    size_t length = 0;
    const char *status = "200 OK";
    if (!complete)
        status = "431 Request Header Fields Too Large";
    else if (!starts_with(s->head, "GET "))
        status = "405 Method Not Allowed\r\nAllow: GET";
    else if (!starts_with(s->head, "GET /metrics ") && !starts_with(s->head, "GET /metrics?"))
        status = "404 Not Found";
    else if (!(s->body = metrics_render(s->exporter->store, NULL, &length)))
        status = "503 Service Unavailable";
    if (!s->body) length = 0;
    snprintf(s->head, sizeof s->head,
             "HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
             "Content-Length: %zu\r\nConnection: close\r\n\r\n",
             status, length);
    const uv_buf_t parts[] = {{s->head, strlen(s->head)}, {s->body, length}};
    uv_read_stop((uv_stream_t *)&s->peer);
    if (uv_write(&s->writing, (uv_stream_t *)&s->peer, parts, COUNT_OF(parts), on_written) != 0)
        hang_up(s);
}

static void give_room(uv_handle_t *peer, size_t suggested, uv_buf_t *out) {
    (void)suggested;
    scrape *s = peer->data;
    *out = (uv_buf_t){s->head + s->received, MAX_HEAD_BYTES - s->received};
}

static void on_read(uv_stream_t *peer, ssize_t bytes, const uv_buf_t *room) {
    (void)room;
    scrape *s = peer->data;
    if (bytes < 0) {
        hang_up(s);
        return;
    }
    s->received += (size_t)bytes;
    const bool complete = strstr(s->head, "\n\r\n") || strstr(s->head, "\n\n");
    if (complete || s->received == MAX_HEAD_BYTES) respond(s, complete);
}

/* The oldest makes way, so that peers which send nothing cannot lock a scraper out. */
static void begin_scrape(exporter *e, uv_loop_t *loop, int socket) {
    if (e->scrape_count == MAX_SCRAPES) hang_up(e->scrapes);
    scrape *s = calloc(1, sizeof *s);
    if (!s) {
        close(socket);
        return;
    }
    s->exporter = e;
    s->peer.data = s->deadline.data = s;
    DL_APPEND(e->scrapes, s);
    e->scrape_count++;
    uv_tcp_init(loop, &s->peer);
    uv_timer_init(loop, &s->deadline);
    uv_timer_start(&s->deadline, on_deadline, SCRAPE_TIMEOUT_MS, 0);
    const bool opened = uv_tcp_open(&s->peer, socket) == 0;
    if (!opened) close(socket);
    if (!opened || uv_read_start((uv_stream_t *)&s->peer, give_room, on_read) != 0) hang_up(s);
}

static void on_arrival(uv_poll_t *arrivals, int status, int events);

static void resume_accepting(uv_timer_t *retry) {
    uv_poll_start(&((scrape_listener *)retry->data)->arrivals, UV_READABLE, on_arrival);
}

/* One a turn, unlike uv_listen(), so that a flood cannot hold up the rest of the loop. */
static void on_arrival(uv_poll_t *arrivals, int status, int events) {
    (void)status, (void)events;
    scrape_listener *l = arrivals->data;
    const int socket = accept4(l->socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket >= 0) {
        begin_scrape(l->exporter, arrivals->loop, socket);
    } else if (errno != EAGAIN && errno != ECONNABORTED) { /* out of descriptors; do not spin */
        uv_poll_stop(arrivals);
        uv_timer_start(&l->retry, resume_accepting, ACCEPT_RETRY_MS, 0);
    }
}

static void on_arrivals_closed(uv_handle_t *arrivals) {
    uv_close((uv_handle_t *)&((scrape_listener *)arrivals->data)->retry, free_owner);
}

static void stop_listening(exporter *e) {
    scrape_listener *l = e->listener;
    if (!l) return;
    uv_timer_stop(&l->retry);
    uv_close((uv_handle_t *)&l->arrivals, on_arrivals_closed);
    close(l->socket);
    e->listener = NULL;
}

/* Returns 0 or an errno value. */
static int start_listening(exporter *e, uv_loop_t *loop, const network_address *address) {
    if (address->any.sa_family == AF_UNSPEC) return 0;
    scrape_listener *l = malloc(sizeof *l);
    if (!l) return ENOMEM;
    *l = (scrape_listener){
        .arrivals.data = l,
        .retry.data = l,
        .exporter = e,
        .socket = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    const bool bound =
        l->socket >= 0 &&
        setsockopt(l->socket, SOL_SOCKET, SO_REUSEADDR, &(int){true}, sizeof(int)) == 0 &&
        bind(l->socket, &address->any, sizeof *address) == 0 && listen(l->socket, SOMAXCONN) == 0;
    const int cause = bound ? -uv_poll_init(loop, &l->arrivals, l->socket) : errno;
    if (!bound || cause) {
        if (l->socket >= 0) close(l->socket);
        free(l);
        return cause;
    }
    uv_timer_init(loop, &l->retry);
    resume_accepting(&l->retry);
    e->listener = l;
    return 0;
}

ad_status exporter_listen(exporter *e, uv_loop_t *loop, const network_address *address,
                          ad_error *err) {
    if (e->listener && memcmp(address, &e->address, sizeof *address) == 0) return AD_OK;
    stop_listening(e); /* first, since the two addresses may overlap */
    const int cause = start_listening(e, loop, address);
    if (!cause) {
        e->address = *address;
        return AD_OK;
    }
    start_listening(e, loop, &e->address);
    char host[INET6_ADDRSTRLEN] = "";
    const bool v4 = address->any.sa_family == AF_INET;
    inet_ntop(address->any.sa_family,
              v4 ? (const void *)&address->v4.sin_addr : &address->v6.sin6_addr, host, sizeof host);
    return fail(err, AD_INVALID_ARGUMENT, "cannot serve metrics on %s, port %d: %s.", host,
                ntohs(v4 ? address->v4.sin_port : address->v6.sin6_port), errno_text(cause).text);
}

void exporter_close(exporter *e) {
    stop_listening(e);
    while (e->scrapes)
        hang_up(e->scrapes);
}
