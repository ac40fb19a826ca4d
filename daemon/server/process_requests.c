/* Requests that hand live arrays to another process: Share, Attach and Fork. */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "server/peer.h"
#include "server/requests.h"
#include "server/server.h"
#include "store/tokens.h"

ad_status serve_share(connection *c, exchange *x, ad_error *err) {
    const Arrayd__Share *share = x->request->share;
    ad_token *token = arena_alloc(&x->memory, sizeof *token);
    if (!token) return fail_memory(err);
    handle *h;
    TRY(handle_find(&c->tenant, share->handle, &h, err));
    x->reply.token = token->text;
    return token_issue(&c->tenant, h, share->writable, share->seconds, share->linger, token, err);
}

ad_status serve_attach(connection *c, exchange *x, ad_error *err) {
    const Arrayd__Attach *attach = x->request->attach;
    handle *h;
    TRY(reply_reserve_arrays(x, 1, err));
    TRY(handle_add(&c->tenant, attach->handle, &h, err));
    const ad_status status =
        token_redeem(&c->tenant, attach->token.data, attach->token.len, h, err);
    if (status == AD_OK)
        reply_describe(x, 0, h);
    else
        handle_remove(&c->tenant, h);
    return status;
}

static ad_status start_child(connection *parent, int socket, ad_error *err) {
    connection *child;
    TRY(connection_create(parent->server, parent->tenant.store, socket, &parent->who, &child, err));
    ad_status status = tenant_open(&child->tenant, err);
    if (status == AD_OK) status = handles_inherit(&parent->tenant, &child->tenant, err);
    if (status == AD_OK) status = server_start(child, err);
    if (status != AD_OK) {
        connection_release(child);
        connection_free(child);
    }
    return status;
}

/* The child's connection is one end of a socket pair, so it lasts exactly as long as some process
 * holds the other: past the parent's exit, and not past the child's exec. */
ad_status serve_fork(connection *c, exchange *x, ad_error *err) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return fail(err, AD_OUT_OF_MEMORY, "the daemon could not make a socket: %s.",
                    errno_text(errno).text);
    x->descriptor = ends[1];
    peer_expect_child(ends[0]);
    const ad_status status = start_child(c, ends[0], err);
    if (status != AD_OK) close(ends[0]);
    return status;
}
