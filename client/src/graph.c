/* The life of an ad_graph, and replaying one. */
#include "graph.h"

#include <stdlib.h>
#include <utlist.h>

ad_graph *ad_graph_new(ad_client *client) {
    if (!client) return report_null("graph"), NULL;
    ad_graph *graph = calloc(1, sizeof *graph);
    ad_error err;
    if (!graph) return report(fail_memory(&err), "graph", &err), NULL;
    client_lock(client);
    graph->client = client;
    graph->handle = ++client->last_handle;
    DL_APPEND(client->graphs, graph);
    client_unlock(client);
    return graph;
}

void graph_free(ad_graph *graph) {
    ad_client *client = graph->client;
    if (graph->finished && graph->epoch == client->epoch)
        handle_release(client, graph->handle, true);
    for (int i = 0; i < graph->capture_count; i++)
        array_release(graph->captures[i].snapshot);
    DL_DELETE(client->graphs, graph);
    free(graph->captures);
    free(graph->packed);
    free(graph);
}

void ad_graph_free(ad_graph *graph) {
    if (!graph) return;
    ad_client *client = graph->client;
    client_lock(client);
    graph_free(graph);
    client_unlock(client);
}

int ad_graph_input_count(const ad_graph *graph) {
    return graph->signature.input_count;
}

int ad_graph_output_count(const ad_graph *graph) {
    return graph->signature.output_count;
}

static ad_status learn_outputs(ad_graph *graph, const Arrayd__Reply *from, ad_error *err) {
    if (from->n_arrays > MAX_GRAPH_OUTPUTS) return link_misunderstood(graph->client, err);
    for (size_t i = 0; i < from->n_arrays; i++)
        TRY(array_decode(from->arrays[i], &graph->signature.out[i], err));
    graph->signature.output_count = (int)from->n_arrays;
    return AD_OK;
}

ad_status graph_define(ad_graph *graph, ad_error *err) {
    ad_client *client = graph->client;
    uint64_t captures[MAX_GRAPH_CAPTURES];
    TRY(link_ready(client, err));
    for (int i = 0; i < graph->capture_count; i++) {
        TRY(array_ready(client, graph->captures[i].snapshot, err));
        captures[i] = graph->captures[i].snapshot->handle;
    }
    Arrayd__Define define = {PROTOBUF_C_MESSAGE_INIT(&arrayd__define__descriptor),
                             graph->handle,
                             {graph->packed_bytes, graph->packed},
                             (size_t)graph->capture_count,
                             captures};
    reply r;
    TRY(handle_disown(client, graph->handle,
                      link_call(client, REQUEST(DEFINE, define, &define), &r, err)));
    const ad_status status = graph->finished ? AD_OK : learn_outputs(graph, r.message, err);
    reply_free(&r);
    TRY(status);
    graph->finished = true;
    graph->epoch = client->epoch;
    client->link_handles++;
    return AD_OK;
}

static ad_status send_replay(const ad_graph *graph, ad_array *const *inputs, ad_array **outputs,
                             ad_error *err) {
    ad_client *client = graph->client;
    const graph_signature *signature = &graph->signature;
    uint64_t in[MAX_GRAPH_INPUTS], out[MAX_GRAPH_OUTPUTS];
    bool passes = client->predicts && client->link_handles + MAX_GRAPH_OUTPUTS <= MAX_HANDLES;
    for (int i = 0; i < signature->input_count; i++) {
        in[i] = inputs[i]->handle;
        passes &= !inputs[i]->backing->exported;
        passes &= replay_check_input(signature, i, &inputs[i]->desc, err) == AD_OK;
    }
    for (int i = 0; i < signature->output_count; i++)
        out[i] = outputs[i]->handle;
    Arrayd__Replay replay = {PROTOBUF_C_MESSAGE_INIT(&arrayd__replay__descriptor),
                             graph->handle,
                             (size_t)signature->input_count,
                             in,
                             (size_t)signature->output_count,
                             out};
    if (!passes) return link_call(client, REQUEST(REPLAY, replay, &replay), NULL, err);
    size_t bytes;
    TRY(link_pack(client, REQUEST(REPLAY, replay, &replay), MAX_OP_BYTES, &bytes, err));
    return link_queue(client, bytes, err);
}

static ad_status replay_locked(ad_graph *graph, int input_count, ad_array *const *inputs,
                               int output_count, ad_array **outputs, ad_error *err) {
    ad_client *client = graph->client;
    if (!graph->finished)
        return fail_hint(err, AD_INVALID_ARGUMENT, "Call ad_graph_finish() first.",
                         "the graph is still being recorded.");
    TRY(replay_check_counts(&graph->signature, input_count, output_count, err));
    TRY(link_ready(client, err));
    if (graph->epoch != client->epoch) TRY(graph_define(graph, err));
    for (int i = 0; i < input_count; i++)
        TRY(array_ready(client, inputs[i], err));

    TRY(arrays_create(client, output_count, outputs, err));
    const ad_status status = send_replay(graph, inputs, outputs, err);
    if (status != AD_OK) arrays_fail(status, output_count, outputs);
    for (int i = 0; status == AD_OK && i < output_count; i++) {
        outputs[i]->desc = graph->signature.out[i];
        array_adopt(outputs[i], NULL);
    }
    return status;
}

ad_status ad_graph_replay(ad_graph *graph, int input_count, ad_array *const *inputs,
                          int output_count, ad_array **outputs) {
    for (int i = 0; outputs && i < output_count; i++)
        outputs[i] = NULL;
    if (!graph || !outputs || (input_count > 0 && !inputs)) return report_null("replay");
    for (int i = 0; i < input_count; i++)
        if (!inputs[i]) return report_null("replay");
    ad_error err;
    TRY(client_enter(graph->client, "replay"));
    return finish(graph->client,
                  replay_locked(graph, input_count, inputs, output_count, outputs, &err), "replay",
                  &err);
}
