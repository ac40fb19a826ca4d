#include "raw.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "process.h"
#include "rules/bounds.h"

static uint8_t outgoing[FRAME_PREFIX_BYTES + MAX_FRAME_BYTES];

static struct sockaddr_un address_of(const char *path) {
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    return address;
}

raw_client raw_connect(const char *path) {
    const struct sockaddr_un address = address_of(path);
    const raw_client c = {socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    ck_assert_int_eq(connect(c.socket, (const struct sockaddr *)&address, sizeof address), 0);
    return c;
}

void raw_close(raw_client *c) {
    close(c->socket);
    frame_reader_free(&c->reader);
}

void raw_send(raw_client *c, const Arrayd__Request *call) {
    uint8_t *envelope = outgoing + FRAME_PREFIX_BYTES;
    const size_t bytes = arrayd__request__pack(call, envelope + ENVELOPE_HEADER_BYTES);
    envelope_write(envelope, ENVELOPE_CALL, bytes);
    if (frame_send(c->socket, outgoing, ENVELOPE_HEADER_BYTES + bytes, -1) != 0)
        ck_abort_msg("the daemon hung up");
}

static Arrayd__Reply *receive(raw_client *c, int *descriptor) {
    const uint8_t *frame;
    size_t bytes;
    ck_assert_int_eq(frame_receive(&c->reader, c->socket, &frame, &bytes, descriptor), 0);
    return MUST(arrayd__reply__unpack(NULL, bytes, frame));
}

ad_status raw_receive(raw_client *c) {
    Arrayd__Reply *reply = receive(c, NULL);
    const ad_status code = reply->error ? (ad_status)reply->error->code : AD_OK;
    arrayd__reply__free_unpacked(reply, NULL);
    return code;
}

ad_status raw_call(raw_client *c, const Arrayd__Request *call) {
    raw_send(c, call);
    return raw_receive(c);
}

int raw_call_for_descriptor(raw_client *c, const Arrayd__Request *call) {
    int descriptor;
    raw_send(c, call);
    arrayd__reply__free_unpacked(receive(c, &descriptor), NULL);
    ck_assert_int_ge(descriptor, 0);
    return descriptor;
}

void raw_attach(raw_client *c, const ad_token *token, uint64_t handle) {
    Arrayd__Attach attach = ARRAYD__ATTACH__INIT;
    attach.token = (ProtobufCBinaryData){strlen(token->text), (uint8_t *)token->text};
    attach.handle = handle;
    ck_assert_int_eq(raw_call(c, RAW(ATTACH, attach, &attach)), AD_OK);
}

static void relay_reply(raw_client *from, int to) {
    int descriptor;
    Arrayd__Reply *reply = receive(from, &descriptor);
    if (reply->hello) reply->hello->rules_version++;
    const size_t bytes = arrayd__reply__pack(reply, outgoing + FRAME_PREFIX_BYTES);
    ck_assert_int_eq(frame_send(to, outgoing, bytes, descriptor), 0);
    if (descriptor >= 0) close(descriptor);
    arrayd__reply__free_unpacked(reply, NULL);
}

static void relay(raw_client near, raw_client far) {
    const uint8_t *frame;
    size_t bytes;
    while (frame_receive(&near.reader, near.socket, &frame, &bytes, NULL) == 0) {
        Arrayd__Frame *seen = MUST(arrayd__frame__unpack(NULL, bytes, frame));
        for (size_t i = 0; i < seen->n_queued; i++)
            ck_assert_int_eq(seen->queued[i]->kind_case, ARRAYD__REQUEST__KIND_RELEASE);
        memcpy(outgoing + FRAME_PREFIX_BYTES, frame, bytes);
        ck_assert_int_eq(frame_send(far.socket, outgoing, bytes, -1), 0);
        if (seen->call) relay_reply(&far, near.socket);
        arrayd__frame__free_unpacked(seen, NULL);
    }
}

pid_t raw_proxy_other_rules(const char *path, const test_daemon *d) {
    const struct sockaddr_un address = address_of(path);
    const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert_int_eq(bind(listener, (const struct sockaddr *)&address, sizeof address), 0);
    ck_assert_int_eq(listen(listener, 1), 0);
    pid_t proxy;
    CHILD (proxy)
        relay((raw_client){accept(listener, NULL, NULL)}, raw_connect(d->socket));
    close(listener);
    return proxy;
}
