/* A graph is a program that is checked once and replayed. Its values are its inputs, then its
 * captured arrays, then its ops' results. It is immutable, and a forked child shares it. */
#pragma once

#include "arrayd.pb-c.h"
#include "ops/program.h"
#include "rules/graph.h"
#include "store/handles.h"

typedef struct graph {
    atomic_int refs;
    account *payer;
    size_t charged_bytes;
    graph_signature signature;
    program program;
    int outputs[MAX_GRAPH_OUTPUTS]; /* values */
    bool waits;                     /* one of its ops looks at data, so it cannot be recorded */
    int capture_count;
    storage *captures[]; /* frozen, and with every write to them over */
} graph;

/* `captures` are the tenant's handles to read-only arrays, one for each that `description` names.
 */
ad_status graph_create(tenant *t, const Arrayd__Graph *description, const uint64_t *captures,
                       size_t capture_count, graph **out, ad_error *err);
void graph_unref(tenant *t, graph *g);

/* ---- replay.c ------------------------------------------------------------------------------ */

/* One tenant's use of a graph. On a back end that can record, it keeps the memory of its first
 * replay, and from the second on launches a recording. */
typedef struct player player;

ad_status player_create(graph *g, player **out, ad_error *err); /* takes a reference of its own */
void player_free(tenant *t, player *p);                         /* accepts NULL */
graph *player_graph(const player *p);

/* A pass is shared with other clients, so no recording can hold it. This ends the one that is being
 * made, has replays ride the pass after it, and begins the next. */
struct pass_request;
ad_status recorder_stop_for(job *j, const struct pass_request *request);

/* The inputs are checked. On success the caller owns a storage for each output. */
ad_status player_replay(tenant *t, player *p, handle *const *in, storage **out, ad_error *err);
