/* Handing a live array to another process. */
#include <stdio.h>
#include <string.h>

#include "client.h"
#include "rules/checks.h"

static ad_status share_locked(const ad_array *x, ad_access access, int seconds, int linger,
                              ad_token *token, ad_error *err) {
    TRY(check_enum((int)access, AD_ACCESS_READ, AD_ACCESS_WRITE, "access", err));
    if (seconds < 0 || linger < 0)
        return fail(err, AD_INVALID_ARGUMENT, "a token cannot last %d seconds.",
                    seconds < 0 ? seconds : linger);
    Arrayd__Share share = {PROTOBUF_C_MESSAGE_INIT(&arrayd__share__descriptor), x->handle,
                           access == AD_ACCESS_WRITE, (uint32_t)seconds, (uint32_t)linger};
    reply r;
    TRY(link_call(x->client, REQUEST(SHARE, share, &share), &r, err));
    snprintf(token->text, sizeof token->text, "%s", r.message->token);
    reply_free(&r);
    x->backing->shared = true;
    return AD_OK;
}

ad_status ad_share(const ad_array *x, ad_access access, int seconds, ad_token *token) {
    return ad_share_with(x, access, seconds, 0, token);
}

ad_status ad_share_with(const ad_array *x, ad_access access, int seconds, int linger,
                        ad_token *token) {
    if (token) *token = (ad_token){""};
    if (!x || !token) return report_null("share");
    ad_error err;
    TRY(client_enter(x->client, "share"));
    const ad_status status = array_begin(x, &err);
    return finish(x->client,
                  status == AD_OK ? share_locked(x, access, seconds, linger, token, &err) : status,
                  "share", &err);
}

static ad_status attach_into(ad_array *x, const ad_token *token, ad_error *err) {
    const ProtobufCBinaryData text = {strnlen(token->text, sizeof token->text),
                                      (uint8_t *)token->text};
    Arrayd__Attach attach = {PROTOBUF_C_MESSAGE_INIT(&arrayd__attach__descriptor), text, x->handle};
    reply r;
    TRY(link_call(x->client, REQUEST(ATTACH, attach, &attach), &r, err));
    const ad_status status = arrays_describe(x->client, &r, 1, &x, err);
    reply_free(&r);
    TRY(status);
    x->backing->shared = true;
    array_adopt(x, NULL);
    return AD_OK;
}

ad_array *ad_attach(ad_client *client, const ad_token *token) {
    if (!client || !token) return report_null("attach"), NULL;
    ad_array *x = NULL;
    ad_error err;
    if (client_enter(client, "attach") != AD_OK) return NULL;
    ad_status status = link_ready(client, &err);
    if (status == AD_OK) status = arrays_create(client, 1, &x, &err);
    if (status == AD_OK && (status = attach_into(x, token, &err)) != AD_OK)
        arrays_fail(status, 1, &x);
    finish(client, status, "attach", &err);
    return x;
}
