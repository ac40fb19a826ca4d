/* A client without libarrayd's manners, for what the library would never send. */
#pragma once

#include "arrayd.pb-c.h"
#include "daemon.h"
#include "wire/frame.h"

typedef struct raw_client {
    int socket;
    frame_reader reader;
} raw_client;

/* RAW(READ, read, &message) is a Request of that kind. */
#define RAW(KIND, member, message)                                                   \
    (&(const Arrayd__Request){PROTOBUF_C_MESSAGE_INIT(&arrayd__request__descriptor), \
                              ARRAYD__REQUEST__KIND_##KIND,                          \
                              {.member = (message)}})
#define RAW_EMPTY(KIND, member) RAW(KIND, member, &(Arrayd__Empty)ARRAYD__EMPTY__INIT)

raw_client raw_connect(const char *path);
void raw_close(raw_client *c);
void raw_send(raw_client *c, const Arrayd__Request *call);

/* These give the code of the reply, and close any descriptor that came with it. */
ad_status raw_receive(raw_client *c);
ad_status raw_call(raw_client *c, const Arrayd__Request *call);

int raw_call_for_descriptor(raw_client *c, const Arrayd__Request *call);
void raw_attach(raw_client *c, const ad_token *token, uint64_t handle);

/* Serves one client at `path` from a child process, passing everything to and from the daemon, but
 * with another rules version in its hello. The child fails if the client queues an op. */
pid_t raw_proxy_other_rules(const char *path, const test_daemon *d);
