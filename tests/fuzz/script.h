/* Turns a fuzzer's bytes into the requests of two clients. Most requests are well formed and fit
 * their operands, so that they get past the checks, and any field may be wild. */
#pragma once

#include "rig.h"
#include "rules/op.h"

#define MAX_DATA_BYTES (32 << 10) /* in one request or reply */

typedef struct actor {
    peer peer;
    uint64_t last_handle;
} actor;

/* Sees each request. `reply` is NULL if it was queued. */
typedef void script_observer(const Arrayd__Request *request, ProtobufCBinaryData frame,
                             const Arrayd__Reply *reply);

typedef struct gathering gathering;

typedef struct script {
    choices in;
    script_observer *observe;
    bool alone;           /* one connection makes every request */
    bool searches;        /* it does little but search a table; see rig_make_room_for_table() */
    bool never_fuses;     /* each op goes in a frame of its own */
    gathering *gathering; /* if not NULL, requests are added to a frame or a graph, and not sent */
    actor actors[2], *actor;
    uint64_t table;          /* if not 0, frames and graphs begin with a search of this array */
    uint64_t queries_served; /* by passes, in the first such frame or graph */
    ad_token token;          /* the latest issued */
} script;

/* Between rig_begin() and rig_end(). Set the fields up to `never_fuses`, and zero the rest. */
void script_run(script *s);

/* The rest is for scripts' own steps. A request is made by s->actor. */
const Arrayd__Reply *script_send(script *s, const Arrayd__Request *request, bool queued);
uint64_t script_old_handle(script *s);
uint64_t script_new_handle(script *s);
void script_op(script *s);
void script_this_op(script *s, op_code code);

/* A new array with data in it; sometimes a flipped or a broadcast view of one. */
uint64_t script_array(script *s, ad_dtype dtype, ad_placement placement, ad_shape shape);

/* script_programs.c */
void script_frame_of_ops(script *s);
void script_graph(script *s);
void script_replay(script *s);
void script_make_table(script *s);
const array_desc *script_peek(const script *s, uint64_t id); /* peer_peek(), or a prediction */
void script_predict(const script *s, op_node *node, const Arrayd__Op *op);
void script_gather(script *s, const Arrayd__Request *request);
uint64_t script_graph_input(script *s, ad_dtype dtype, ad_shape shape); /* 0 if it cannot add one */

/* Sends an op whose code and parameters are in `node`, with new handles for its results. */
const Arrayd__Reply *script_send_op(script *s, op_node *node, int input_count, uint64_t *inputs,
                                    int output_count, bool queued);

/* A comparator over that many operands and captures. `terms` has room for MAX_TERMS. */
formula choose_comparator(choices *c, int operands, int captures, term *terms);
