/* What each kind of Request does. Handlers run on the connection's thread. */
#pragma once

#include "server/connection.h"
#include "store/handles.h"

#define SMALL_REPLY_BYTES 2048 /* is sent without allocating, and holds any error */

/* One request and its reply. A handler that fails need not undo what it put in the reply. */
typedef struct exchange {
    const Arrayd__Request *request;
    bool queued; /* then nothing reads the reply */
    Arrayd__Reply reply;
    uint8_t *reply_frame; /* room to pack it in, if that has been reserved */
    int descriptor;       /* goes with the reply, and is then closed; or -1 */
    arena memory;         /* holds the request, and whatever the reply points to */
} exchange;

typedef ad_status request_handler(connection *c, exchange *x, ad_error *err);

request_handler serve_request; /* any kind; its errors name the op */

request_handler serve_op, serve_define, serve_replay, serve_release;
request_handler serve_read, serve_reads, serve_write, serve_map, serve_export, serve_stage;
request_handler serve_publish, serve_open, serve_is_current, serve_grant, serve_remove, serve_list;
request_handler serve_share, serve_attach, serve_fork;
request_handler serve_clients, serve_metrics;

void staging_close(connection *c);

/* Makes room in the reply to describe `count` arrays, for reply_describe(). It comes first, so that
 * a request cannot fail after it has taken effect. */
ad_status reply_reserve_arrays(exchange *x, size_t count, ad_error *err);
void reply_describe(exchange *x, size_t index, const handle *h);
