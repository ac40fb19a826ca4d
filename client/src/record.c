/* Recording a graph. Its ops are checked here as they come, and by the daemon when it is finished.
 */
#include <stdlib.h>
#include <string.h>

#include "graph.h"

#define ROOM_FOR_CAPTURES (MAX_GRAPH_CAPTURES * 10 + 64) /* in the frame that defines the graph */

ad_status graph_append(ad_graph *graph, const Arrayd__Graph *part, ad_error *err) {
    const size_t bytes = graph->packed_bytes + arrayd__graph__get_packed_size(part);
    if (bytes > MAX_FRAME_BYTES - ROOM_FOR_CAPTURES)
        return fail(err, AD_LIMIT_EXCEEDED,
                    "the graph's description is past the limit of one frame, %d bytes.",
                    MAX_FRAME_BYTES);
    if (bytes >= graph->packed_capacity) {
        uint8_t *grown = realloc(graph->packed, 2 * bytes + 256);
        if (!grown) return fail_memory(err);
        graph->packed = grown;
        graph->packed_capacity = 2 * bytes + 256;
    }
    graph->packed_bytes += arrayd__graph__pack(part, graph->packed + graph->packed_bytes);
    return AD_OK;
}

static ad_status check_recording(const ad_graph *graph, ad_error *err) {
    if (graph && !graph->finished) return AD_OK;
    return fail_hint(err, AD_INVALID_ARGUMENT, "Use the results of a replay.",
                     "the graph is finished or freed, so its placeholders are of no more use.");
}

/* Other processes' writes are not counted, nor without predictions are those through a view. */
static bool may_change_unseen(const ad_array *x) {
    return !x->backing->origin && (x->backing->shared || !x->client->predicts);
}

/* The same array, unwritten since, is captured once. */
static const capture *find_capture(const ad_graph *graph, const ad_array *x) {
    if (may_change_unseen(x)) return NULL;
    for (int i = graph->capture_count - 1; i >= 0; i--)
        if (graph->captures[i].source_handle == x->handle &&
            graph->captures[i].source_writes == x->backing->writes)
            return &graph->captures[i];
    return NULL;
}

static ad_status take_snapshot(const ad_array *x, ad_array **out, ad_error *err) {
    /* An opened array never changes, and a view of it can be revived after a restart. */
    op_node node;
    node.code = x->backing->origin ? OP_BROADCAST : OP_SNAPSHOT;
    node.input_count = 1;
    node.params.form = (form_params){.shape = desc_shape(&x->desc)};
    return submit_locked(x->client, &node, &x, 1, out, err);
}

/* Gives the id by which the graph knows `x`, capturing it if it is no placeholder. */
static ad_status id_in_graph(ad_graph *graph, const ad_array *x, uint64_t *id, ad_error *err) {
    if (x->client != graph->client || (x->graph && x->graph != graph->handle))
        return fail(err, AD_INVALID_ARGUMENT, "the array belongs to another graph or connection.");
    const capture *known = x->graph ? NULL : find_capture(graph, x);
    *id = x->graph ? x->handle : known ? known->id : graph->id_count;
    if (x->graph || known) return AD_OK;

    TRY(graph_check_count(graph->capture_count + 1, MAX_GRAPH_CAPTURES, "captured arrays", err));
    capture *captures =
        reallocarray(graph->captures, (size_t)graph->capture_count + 1, sizeof *captures);
    if (!captures) return fail_memory(err);
    graph->captures = captures;
    capture *added = &captures[graph->capture_count];
    *added = (capture){.id = *id,
                       .source_handle = x->handle,
                       .source_backing = x->backing->id,
                       .source_writes = x->backing->writes,
                       .may_change_unseen = may_change_unseen(x)};
    TRY(take_snapshot(x, &added->snapshot, err));

    Arrayd__Graph part = ARRAYD__GRAPH__INIT;
    part.n_captures = 1;
    part.captures = id;
    const ad_status status = graph_append(graph, &part, err);
    if (status != AD_OK) array_release(added->snapshot);
    TRY(status);
    graph->capture_count++;
    graph->id_count++;
    return AD_OK;
}

static void make_placeholder(const ad_graph *graph, ad_array *x, uint64_t id,
                             const array_desc *desc) {
    x->graph = graph->handle;
    x->handle = id;
    x->desc = *desc;
    array_adopt(x, NULL);
}

static ad_status append_op(ad_graph *graph, const op_node *node, const ad_array *const *inputs,
                           ad_error *err) {
    uint64_t in[OP_MAX_INPUTS], out[OP_MAX_OUTPUTS];
    for (int i = 0; i < node->input_count; i++)
        TRY(id_in_graph(graph, inputs[i], &in[i], err));
    for (int i = 0; i < node->output_count; i++)
        out[i] = graph->id_count + (uint64_t)i;
    wire_op wire;
    TRY(op_encode(node, &wire, err));
    wire.op.n_inputs = (size_t)node->input_count;
    wire.op.inputs = in;
    wire.op.n_outputs = (size_t)node->output_count;
    wire.op.outputs = out;
    Arrayd__Graph part = ARRAYD__GRAPH__INIT;
    part.n_ops = 1;
    part.ops = (Arrayd__Op *[]){&wire.op};
    return graph_append(graph, &part, err);
}

static ad_status record_in(ad_graph *graph, op_node *node, const ad_array *const *inputs,
                           ad_array **outputs, ad_error *err) {
    TRY(graph_check_count(graph->op_count + 1, MAX_GRAPH_OPS, "ops", err));
    array_desc descs[OP_MAX_INPUTS];
    for (int i = 0; i < node->input_count; i++) {
        descs[i] = inputs[i]->desc;
        descs[i].read_only |= !inputs[i]->graph;
        node->in[i] = &descs[i];
    }
    const op_params as_given = node->params;
    TRY(graph_check_op(node, err));
    node->params = as_given;

    TRY(arrays_create(graph->client, node->output_count, outputs, err));
    const ad_status status = append_op(graph, node, inputs, err);
    if (status != AD_OK) arrays_discard(node->output_count, outputs);
    TRY(status);
    for (int i = 0; i < node->output_count; i++)
        make_placeholder(graph, outputs[i], graph->id_count++, &node->out[i]);
    graph->op_count++;
    return AD_OK;
}

ad_status record_op(const ad_array *placeholder, op_node *node, const ad_array *const *inputs,
                    ad_array **outputs, ad_error *err) {
    ad_graph *graph = placeholder->client->graphs;
    while (graph && graph->handle != placeholder->graph)
        graph = graph->next;
    TRY(check_recording(graph, err));
    const ad_status status = record_in(graph, node, inputs, outputs, err);
    if (status != AD_OK) graph_locate_error(err, graph->op_count);
    return status;
}

static ad_status add_input(ad_graph *graph, ad_dtype dtype, ad_shape *shape, ad_array *x,
                           ad_error *err) {
    graph_signature *signature = &graph->signature;
    TRY(graph_add_input(signature, dtype, shape->rank, shape->dim, err));
    Arrayd__GraphInput input = {PROTOBUF_C_MESSAGE_INIT(&arrayd__graph_input__descriptor),
                                graph->id_count, (Arrayd__Dtype)dtype, (size_t)shape->rank,
                                shape->dim};
    Arrayd__Graph part = ARRAYD__GRAPH__INIT;
    part.n_inputs = 1;
    part.inputs = (Arrayd__GraphInput *[]){&input};
    const ad_status status = graph_append(graph, &part, err);
    if (status == AD_OK)
        make_placeholder(graph, x, graph->id_count++, &signature->in[signature->input_count - 1]);
    else
        signature->input_count--;
    return status;
}

static ad_status add_capture(ad_graph *graph, const ad_array *source, ad_array *x, ad_error *err) {
    uint64_t id;
    TRY(id_in_graph(graph, source, &id, err));
    array_desc desc = source->desc;
    desc.read_only |= !source->graph;
    make_placeholder(graph, x, id, &desc);
    return AD_OK;
}

/* A placeholder for `source`, or if that is NULL for an input. */
static ad_array *new_placeholder(ad_graph *graph, const ad_array *source, ad_dtype dtype,
                                 ad_shape shape) {
    ad_array *x = NULL;
    ad_error err;
    client_lock(graph->client);
    ad_status status = check_recording(graph, &err);
    if (status == AD_OK) status = arrays_create(graph->client, 1, &x, &err);
    if (status == AD_OK)
        status =
            source ? add_capture(graph, source, x, &err) : add_input(graph, dtype, &shape, x, &err);
    if (status != AD_OK) arrays_discard(1, &x);
    finish(graph->client, status, "graph", &err);
    return x;
}

ad_array *ad_graph_input(ad_graph *graph, ad_dtype dtype, ad_shape shape) {
    if (!graph) return report_null("graph"), NULL;
    return new_placeholder(graph, NULL, dtype, shape);
}

ad_array *ad_graph_capture(ad_graph *graph, const ad_array *x) {
    if (!graph || !x) return report_null("graph"), NULL;
    return new_placeholder(graph, x, x->desc.dtype, AD_RANK0);
}

/* On success, *unfinished_bytes is what to cut the description back to, to undo it. */
static ad_status append_outputs(ad_graph *graph, int count, ad_array *const *outputs,
                                size_t *unfinished_bytes, ad_error *err) {
    uint64_t ids[MAX_GRAPH_OUTPUTS];
    TRY(check_recording(graph, err));
    if (count < 1) return fail(err, AD_INVALID_ARGUMENT, "a graph needs at least one output.");
    TRY(graph_check_count(count, MAX_GRAPH_OUTPUTS, "outputs", err));
    for (int i = 0; i < count; i++)
        TRY(id_in_graph(graph, outputs[i], &ids[i], err));

    *unfinished_bytes = graph->packed_bytes;
    Arrayd__Graph part = ARRAYD__GRAPH__INIT;
    part.n_outputs = (size_t)count;
    part.outputs = ids;
    return graph_append(graph, &part, err);
}

static ad_status finish_locked(ad_graph *graph, int count, ad_array *const *outputs,
                               ad_error *err) {
    size_t unfinished_bytes;
    TRY(append_outputs(graph, count, outputs, &unfinished_bytes, err));
    const ad_status status = graph_define(graph, err);
    if (status != AD_OK) graph->packed_bytes = unfinished_bytes;
    return status;
}

ad_status ad_graph_finish(ad_graph *graph, int count, ad_array *const *outputs) {
    if (!graph || !outputs) return report_null("graph");
    for (int i = 0; i < count; i++)
        if (!outputs[i]) return report_null("graph");
    ad_error err;
    client_lock(graph->client);
    return finish(graph->client, finish_locked(graph, count, outputs, &err), "graph", &err);
}

static bool same_capture(const capture *a, const capture *b) {
    return !a->may_change_unseen && !b->may_change_unseen &&
           a->source_backing == b->source_backing && a->source_writes == b->source_writes &&
           desc_same_view(&a->snapshot->desc, &b->snapshot->desc);
}

static bool same_graph(const ad_graph *a, const ad_graph *b) {
    bool same = a->packed_bytes == b->packed_bytes && a->capture_count == b->capture_count &&
                memcmp(a->packed, b->packed, a->packed_bytes) == 0;
    for (int i = 0; same && i < a->capture_count; i++)
        same = same_capture(&a->captures[i], &b->captures[i]);
    return same;
}

bool ad_graph_matches(ad_graph *graph, int count, ad_array *const *outputs,
                      const ad_graph *finished) {
    if (!graph || !outputs || !finished || graph->client != finished->client) return false;
    for (int i = 0; i < count; i++)
        if (!outputs[i]) return false;
    ad_error err;
    size_t unfinished_bytes;
    bool same = false;
    client_lock(graph->client);
    if (finished->finished &&
        append_outputs(graph, count, outputs, &unfinished_bytes, &err) == AD_OK) {
        same = same_graph(graph, finished);
        graph->packed_bytes = unfinished_bytes;
    }
    client_unlock(graph->client);
    return same;
}
