/* A published graph is a group: member "graph" holds its packed Graph as uint8, and members "0",
 * "1", ... its captured arrays. */
#include <stdio.h>
#include <stdlib.h>

#include "graph.h"

#define DESCRIPTION_MEMBER "graph"
#define OPEN_ATTEMPTS 16 /* each but the last was overtaken by a new version */

/* The description comes first. */
typedef struct graph_members {
    const char *names[MAX_MEMBERS];
    char numbers[MAX_MEMBERS][8];
    ad_array *arrays[MAX_MEMBERS];
} graph_members;

static graph_members *members_new(int captures, const char *op) {
    graph_members *m = calloc(1, sizeof *m);
    ad_error err;
    if (!m) return report(fail_memory(&err), op, &err), NULL;
    m->names[0] = DESCRIPTION_MEMBER;
    for (int i = 0; i < captures; i++) {
        snprintf(m->numbers[i], sizeof m->numbers[i], "%d", i);
        m->names[i + 1] = m->numbers[i];
    }
    return m;
}

/* A finished graph does not change, so it is read without the lock. */
ad_status ad_graph_publish(const char *name, const ad_graph *graph, ad_lifetime lifetime) {
    if (!graph) return report_null("publish");
    ad_error err;
    if (!graph->finished)
        return report(fail(&err, AD_INVALID_ARGUMENT, "the graph is still being recorded."),
                      "publish", &err);
    graph_members *m = members_new(graph->capture_count, "publish");
    if (!m) return AD_OUT_OF_MEMORY;
    m->arrays[0] = ad_upload(graph->client, AD_UINT8, AD_SHAPE((int64_t)graph->packed_bytes),
                             graph->packed, graph->packed_bytes);
    for (int i = 0; i < graph->capture_count; i++)
        m->arrays[i + 1] = graph->captures[i].snapshot;
    const ad_status status =
        ad_publish_group(name, graph->capture_count + 1, m->names, m->arrays, lifetime);
    ad_release(m->arrays[0]);
    free(m);
    return status;
}

static ad_status not_a_graph(ad_error *err) {
    return fail(err, AD_INVALID_ARGUMENT,
                "the group's member '" DESCRIPTION_MEMBER "' does not describe a graph.");
}

/* Learns the inputs, and gives the number of captures. The daemon checks the rest. */
static ad_status read_description(ad_graph *graph, int *captures, ad_error *err) {
    arena memory;
    arena_init(&memory, graph->packed_bytes);
    arena_allow(&memory, GRAPH_DECODING_BYTES);
    const Arrayd__Graph *parsed =
        arrayd__graph__unpack(&memory.allocator, graph->packed_bytes, graph->packed);
    ad_status status = memory.out_of_memory                                 ? fail_memory(err)
                       : !parsed || parsed->n_captures > MAX_GRAPH_CAPTURES ? not_a_graph(err)
                                                                            : AD_OK;
    for (size_t i = 0; status == AD_OK && i < parsed->n_inputs; i++) {
        const Arrayd__GraphInput *input = parsed->inputs[i];
        status = graph_add_input(&graph->signature, (ad_dtype)input->dtype, (int)input->n_shape,
                                 input->shape, err);
    }
    if (status == AD_OK) *captures = (int)parsed->n_captures;
    arena_free(&memory);
    return status;
}

static ad_status load_description(ad_graph *graph, const ad_array *description, int *captures) {
    ad_error err;
    const size_t bytes = desc_bytes(&description->desc);
    if (bytes > MAX_FRAME_BYTES) return report(not_a_graph(&err), "open", &err);
    graph->packed = malloc(bytes + 1);
    if (!graph->packed) return report(fail_memory(&err), "open", &err);
    graph->packed_bytes = bytes;
    TRY(ad_read(description, graph->packed, bytes));
    return report(read_description(graph, captures, &err), "open", &err);
}

static ad_status open_captures(ad_graph *graph, const char *name, uint64_t version, int captures) {
    ad_error err;
    graph->captures = calloc((size_t)captures + 1, sizeof *graph->captures);
    if (!graph->captures) return report(fail_memory(&err), "open", &err);
    graph_members *m = members_new(captures, "open");
    if (!m) return AD_OUT_OF_MEMORY;
    const ad_status status =
        captures > 0 ? open_version(graph->client, name, version, captures, m->names + 1, m->arrays)
                     : AD_OK;
    for (; status == AD_OK && graph->capture_count < captures; graph->capture_count++)
        graph->captures[graph->capture_count].snapshot = m->arrays[graph->capture_count];
    free(m);
    TRY(status);
    client_lock(graph->client);
    return finish(graph->client, graph_define(graph, &err), "open", &err);
}

ad_graph *ad_graph_open(ad_client *client, const char *name) {
    for (int attempt = 0; attempt < OPEN_ATTEMPTS; attempt++) {
        ad_array *description;
        if (ad_open_group(client, name, 1, (const char *[]){DESCRIPTION_MEMBER}, &description) !=
            AD_OK)
            break;
        int captures = 0;
        ad_graph *graph = ad_graph_new(client);
        ad_status status =
            graph ? load_description(graph, description, &captures) : AD_OUT_OF_MEMORY;
        if (status == AD_OK)
            status = open_captures(graph, name, description->backing->origin->version, captures);
        ad_release(description);
        if (status == AD_OK) return graph;
        ad_graph_free(graph);
        if (status != AD_NOT_FOUND) break;
    }
    return NULL;
}
