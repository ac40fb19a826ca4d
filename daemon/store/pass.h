/* Passes over a table, which serve the queries of every client that is waiting for it.
 *
 * A pass goes round the table in legs. A client boards before any leg, and leaves once it has seen
 * them all, so one that just misses the start loses a leg and not a pass. There is no thread for
 * this: one of the clients drives, on its own stream, and hands over when it leaves. */
#pragma once

#include "rules/thin.h"
#include "store/lane.h"

/* One client's queries. All their memory is its own, and is paid for before it boards. */
typedef struct pass_request {
    block *shared; /* the table's block, if other clients may be reading it; or NULL */
    sweep_table table;
    int query_count;
    sweep_query queries[THIN_MAX_QUERIES];
} pass_request;

/* Like a launch: the work comes after all that the lane has queued, and before whatever it queues
 * next. The caller keeps the table admitted. Whatever this returns, no other client has failed. */
ad_status pass_ride(lane *l, const pass_request *request, ad_error *err);

void routes_free(backend *device, struct routes *all); /* a block's, as it goes; accepts NULL */
