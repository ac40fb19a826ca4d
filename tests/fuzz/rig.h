/* The daemon's own code in the fuzzer's process. One thread plays both ends of each socket pair, so
 * a run is quick and repeats. */
#pragma once

#include "fuzz.h"
#include "service.h"
#include "store/handles.h"

#define RIG_MEMORY_QUOTA (192 << 10) /* small, so that running out is common */
#define RIG_USER 60000 /* and the next; the rig's user database calls them u0 and u1 */

typedef enum rig_backend { RIG_CPU, RIG_DEFERRED, RIG_BACKENDS } rig_backend;

/* Starts a run on a daemon that holds nothing. If the run uses more than a moment of CPU time, its
 * clients go away: a request may ask for hours of work, but must stop when no one wants it. */
service *rig_begin(rig_backend which);

/* After every client has hung up. Removes all names and tokens, and requires that the ledger, the
 * state directory and the table of descriptors are as they began. */
void rig_end(void);

bool rig_ran_out_of_time(void);

/* For this run, small sorts are cut into batches and halves as large ones are. */
void rig_tighten_scratch(void);

/* For this run, there is the memory and the time for a table that a thin product can read. */
void rig_make_room_for_table(void);

/* Reads the names from disk again, as a restart does. */
void rig_reload_names(void);

typedef struct peer {
    connection *served; /* NULL once it has ended */
    int socket;
    frame_reader reader;
    arena memory;   /* of the latest reply */
    int descriptor; /* that came with it, or -1 */
} peer;

void peer_connect(peer *p, uid_t user);
void peer_hang_up(peer *p); /* accepts one that has ended */

/* After a Fork has succeeded: the connection that it made. */
void peer_take_child(peer *parent, peer *child);

/* Sends bytes, and has the daemon serve one frame. Returns whether the connection goes on. */
void peer_send(peer *p, const void *data, size_t bytes);
bool peer_serve(peer *p);

/* The next reply, checked for what all replies promise; or NULL if none is waiting. */
const Arrayd__Reply *peer_receive(peer *p);

/* Packs a frame of one request, valid until the next call. */
ProtobufCBinaryData frame_of(const Arrayd__Request *request, bool queued);

/* Sends a frame of one request, and gives a call's reply. NULL if it was queued or cancelled. */
const Arrayd__Reply *peer_request(peer *p, ProtobufCBinaryData frame, bool queued);

/* The daemon's own description of a handle, or NULL if that is missing or poisoned. */
const array_desc *peer_peek(const peer *p, uint64_t id);

/* REQUEST(READ, read, &message) is a Request of that kind. */
#define REQUEST(KIND, member, message)                                               \
    (&(const Arrayd__Request){PROTOBUF_C_MESSAGE_INIT(&arrayd__request__descriptor), \
                              ARRAYD__REQUEST__KIND_##KIND,                          \
                              {.member = (message)}})
#define MESSAGE(name) PROTOBUF_C_MESSAGE_INIT(&arrayd__##name##__descriptor)
