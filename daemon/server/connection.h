/* One client: a socket, a tenant, and the thread of straight-line code that serves them. */
#pragma once

#include "ops/batch.h"
#include "store/names.h"
#include "system/spin.h"
#include "wire/frame.h"

typedef struct server server;

typedef struct connection {
    server *server;
    int socket; /* blocking; once the thread runs, it is changed only under the server's lock */
    credentials who;
    tenant tenant;
    batch batch; /* empty between frames */

    frame_reader reader;
    spinner frame_spinner;
    shared_memory staging;
    bool staging_pinned;
    bool descriptor_sent; /* and perhaps not yet received */
    bool paid_up;         /* it no longer counts against its user's connections */

    /* A queued request that could not be decoded may have been a write to anything, so the next
     * call fails with its error. */
    poison *undecoded;

    pthread_t thread;
    struct connection *prev, *next; /* in one of the server's lists */
} connection;

/* Charges the user for a connection on `socket`, which stays the caller's until server_start(). */
ad_status connection_create(server *owner, store *st, int socket, const credentials *who,
                            connection **out, ad_error *err);

/* The thread's work: serves the client until it goes, then releases all that it held. */
void connection_serve(connection *c);

/* One turn of that, once the tenant is open. Returns whether the connection goes on. */
bool connection_serve_frame(connection *c);

bool has_unread_replies(const connection *c);

/* Releases what the connection holds, but for its socket and its own struct. */
void connection_release(connection *c);
void connection_free(connection *c);

/* Sends an error as the first Reply on a socket, which has room for it and so does not block. */
void connection_refuse(int socket, const ad_error *err);
