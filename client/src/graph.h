/* The inside of an ad_graph. All of it is guarded by its client's lock. */
#pragma once

#include "client.h"
#include "rules/graph.h"

/* A snapshot that the graph holds, and what it was taken of. */
typedef struct capture {
    ad_array *snapshot;
    uint64_t id; /* in the graph */
    uint64_t source_handle, source_backing, source_writes;
    bool may_change_unseen;
} capture;

struct ad_graph {
    ad_client *client;
    uint64_t handle; /* placeholders name their graph by this */
    bool finished;
    uint64_t epoch; /* in which the daemon learnt of it */
    graph_signature signature;

    /* A packed Graph. Packed messages merge when they are joined, so it grows a field at a time. */
    uint8_t *packed;
    size_t packed_bytes, packed_capacity;
    uint64_t id_count;
    int op_count;

    capture *captures;
    int capture_count;
    ad_graph *prev, *next;
};

/* Appends the fields of `part`. */
ad_status graph_append(ad_graph *graph, const Arrayd__Graph *part, ad_error *err);

/* Gives the daemon a finished graph, or gives it again after a restart, and learns its outputs. */
ad_status graph_define(ad_graph *graph, ad_error *err);
