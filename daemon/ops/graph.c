/* Checking a graph's description, and making a program of it. */
#include "ops/graph.h"

#include <inttypes.h>

#include "ops/run.h"
#include "wire/codec.h"

typedef struct builder {
    tenant *tenant;
    graph *graph;
    ad_error *err;
    size_t id_count;
    int *slots; /* for each of the client's ids, 1 plus its value, or 0 */
} builder;

static ad_status name_value(const builder *b, uint64_t id, int index) {
    if (id >= b->id_count || b->slots[id])
        return fail(b->err, AD_PROTOCOL_ERROR,
                    "id %" PRIu64 " is given twice, or is not below the number of values.", id);
    b->slots[id] = index + 1;
    return AD_OK;
}

static ad_status find_value(const builder *b, uint64_t id, int *index) {
    if (id >= b->id_count || !b->slots[id])
        return fail(b->err, AD_BAD_HANDLE, "no input, capture or earlier op has id %" PRIu64 ".",
                    id);
    *index = b->slots[id] - 1;
    return AD_OK;
}

static ad_status add_outside_value(const builder *b, uint64_t id, const array_desc *desc) {
    TRY(program_add_value(&b->graph->program, desc, b->err));
    return name_value(b, id, b->graph->program.value_count - 1);
}

static ad_status add_input(const builder *b, const Arrayd__GraphInput *input) {
    graph_signature *signature = &b->graph->signature;
    TRY(graph_add_input(signature, (ad_dtype)input->dtype, (int)input->n_shape, input->shape,
                        b->err));
    return add_outside_value(b, input->id, &signature->in[signature->input_count - 1]);
}

static ad_status add_capture(const builder *b, uint64_t id, uint64_t handle_id) {
    handle *h;
    TRY(handle_find(b->tenant, handle_id, &h, b->err));
    if (h->desc.placement != AD_DEVICE || !h->storage->frozen)
        return fail(b->err, AD_INVALID_ARGUMENT,
                    "capture %d is not a device array from Open or OP_SNAPSHOT.",
                    b->graph->capture_count);
    admission settled;
    TRY(storage_admit(&b->tenant->device, h->storage, false, &settled, b->err));
    storage_leave(&b->tenant->device, &settled, 1);
    b->graph->captures[b->graph->capture_count++] = storage_ref(h->storage);
    return add_outside_value(b, id, &h->desc);
}

static ad_status add_op(const builder *b, const Arrayd__Op *op) {
    program *p = &b->graph->program;
    op_node node;
    term terms[MAX_TERMS];
    int in[OP_MAX_INPUTS];
    TRY(node_decode(op, &node, terms, b->err));
    for (int i = 0; i < node.input_count; i++) {
        TRY(find_value(b, op->inputs[i], &in[i]));
        node.in[i] = &p->values[in[i]].desc;
    }
    TRY(graph_check_op(&node, b->err));
    TRY(node_check_outputs(&node, op, b->err));
    const ad_error *missing = op_unavailable(b->tenant->store, node.code, AD_DEVICE);
    if (missing) return (*b->err = *missing).code;

    TRY(program_add_node(p, &node, in, b->err));
    b->graph->waits |= op_lookup(node.code)->depends_on_data;
    for (int i = 0; i < node.output_count; i++)
        TRY(name_value(b, op->outputs[i], p->value_count - node.output_count + i));
    return AD_OK;
}

static ad_status build(const builder *b, const Arrayd__Graph *description,
                       const uint64_t *captures) {
    graph *g = b->graph;
    for (size_t i = 0; i < description->n_inputs; i++)
        TRY(add_input(b, description->inputs[i]));
    for (size_t i = 0; i < description->n_captures; i++)
        TRY(add_capture(b, description->captures[i], captures[i]));
    for (size_t i = 0; i < description->n_ops; i++) {
        if (add_op(b, description->ops[i]) == AD_OK) continue;
        const op_def *def = op_lookup((op_code)description->ops[i]->code);
        error_name_op(b->err, def ? def->name : "op");
        graph_locate_error(b->err, (int)i);
        return b->err->code;
    }
    for (size_t i = 0; i < description->n_outputs; i++) {
        int index;
        TRY(find_value(b, description->outputs[i], &index));
        TRY(graph_add_output(&g->signature, &g->program.values[index].desc, b->err));
        g->program.values[g->outputs[i] = index].kept = true;
    }
    program_plan(&g->program);

    const size_t bytes = sizeof *g + program_bytes(&g->program);
    TRY(account_charge(g->payer, RESOURCE_HOST_BYTES, bytes, b->err));
    g->charged_bytes = bytes;
    return lane_wait(&b->tenant->device, b->err); /* so that replays need no fence for captures */
}

ad_status graph_create(tenant *t, const Arrayd__Graph *description, const uint64_t *captures,
                       size_t capture_count, graph **out, ad_error *err) {
    TRY(graph_check_count((int64_t)description->n_ops, MAX_GRAPH_OPS, "ops", err));
    TRY(graph_check_count((int64_t)description->n_captures, MAX_GRAPH_CAPTURES, "captured arrays",
                          err));
    if (capture_count != description->n_captures)
        return fail(err, AD_PROTOCOL_ERROR, "the graph captures %zu arrays, but %zu were given.",
                    description->n_captures, capture_count);
    builder b = {t, .err = err, .id_count = description->n_inputs + capture_count};
    for (size_t i = 0; i < description->n_ops; i++)
        b.id_count += description->ops[i]->n_outputs;

    b.graph = calloc(1, sizeof *b.graph + capture_count * sizeof(storage *));
    if (!b.graph) return fail_memory(err);
    atomic_init(&b.graph->refs, 1);
    b.graph->payer = t->account;
    b.slots = calloc(b.id_count + 1, sizeof *b.slots);
    const ad_status status = b.slots ? build(&b, description, captures) : fail_memory(err);
    free(b.slots);
    if (status == AD_OK)
        *out = b.graph;
    else
        graph_unref(t, b.graph);
    return status;
}

void graph_unref(tenant *t, graph *g) {
    if (atomic_fetch_sub(&g->refs, 1) > 1) return;
    for (int i = 0; i < g->capture_count; i++)
        storage_unref(t, g->captures[i]);
    account_credit(g->payer, RESOURCE_HOST_BYTES, g->charged_bytes);
    program_free(&g->program);
    free(g);
}
