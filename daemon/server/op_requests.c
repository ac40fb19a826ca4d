/* Op, Define, Replay and Release: from handles to a node or a graph, and from its results or its
 * failure back to handles. */
#include <inttypes.h>

#include "ops/graph.h"
#include "ops/run.h"
#include "server/requests.h"
#include "wire/codec.h"

/* The handles that a request's results go to. */
typedef struct results {
    const uint64_t *ids;
    size_t wanted, added;
    handle *handles[OP_MAX_OUTPUTS];
} results;

static ad_status add_results(tenant *t, results *r, exchange *x, ad_error *err) {
    if (r->wanted > OP_MAX_OUTPUTS)
        return fail(err, AD_LIMIT_EXCEEDED, "%zu outputs are past the limit of %d.", r->wanted,
                    OP_MAX_OUTPUTS);
    for (; r->added < r->wanted; r->added++)
        TRY(handle_add(t, r->ids[r->added], &r->handles[r->added], err));
    return reply_reserve_arrays(x, r->wanted, err);
}

static void deliver(const results *r, storage *const *storages, const array_desc *descs,
                    exchange *x) {
    for (size_t i = 0; i < r->added; i++) {
        r->handles[i]->storage = storages[i];
        r->handles[i]->desc = descs[i];
        reply_describe(x, i, r->handles[i]);
    }
}

static void fail_results(tenant *t, const results *r, const exchange *x, const ad_error *err) {
    for (size_t i = 0; i < r->added; i++) {
        if (x->queued)
            r->handles[i]->poison = poison_ref(tenant_poison(t, err));
        else
            handle_remove(t, r->handles[i]);
    }
    if (x->queued && r->added < r->wanted && err->code != AD_BAD_HANDLE) handles_strand(t, err);
}

static ad_status find_inputs(tenant *t, const uint64_t *ids, int count, handle **out,
                             ad_error *err) {
    for (int i = 0; i < count; i++)
        TRY(handle_find(t, ids[i], &out[i], err));
    return AD_OK;
}

/* Sets *wrote if it failed after it may have written to its target. */
static ad_status check_and_run(connection *c, results *r, exchange *x, bool *wrote, ad_error *err) {
    tenant *t = &c->tenant;
    const Arrayd__Op *op = x->request->op;
    op_node node; /* large, so only the parts in use are set */
    term terms[MAX_TERMS];
    handle *inputs[OP_MAX_INPUTS];
    TRY(add_results(t, r, x, err));
    TRY(node_decode(op, &node, terms, err));
    TRY(find_inputs(t, op->inputs, node.input_count, inputs, err));
    for (int i = 0; i < node.input_count; i++)
        node.in[i] = &inputs[i]->desc;
    TRY(op_check(&node, err));
    TRY(node_check_outputs(&node, op, err));
    if (x->queued && batch_takes(&c->batch, t->store, &node))
        return batch_add(&c->batch, &node, inputs, r->handles, err);

    storage *in[OP_MAX_INPUTS], *out[OP_MAX_OUTPUTS];
    TRY(batch_run(&c->batch, t, err));
    TRY(find_inputs(t, op->inputs, node.input_count, inputs, err)); /* which may be poison now */
    for (int i = 0; i < node.input_count; i++)
        in[i] = inputs[i]->storage;
    const counters before = t->counters;
    const ad_status status = run_node(t, &node, in, out, err);
    if (status == AD_OK) {
        deliver(r, out, node.out, x);
        return AD_OK;
    }
    /* Indices are checked, and values made ready, by launches that leave the target alone. */
    *wrote = op_lookup(node.code)->depends_on_data ? t->counters.scatters > before.scatters
                                                   : t->counters.launches > before.launches;
    error_name_op(err, op_name(&node));
    return status;
}

ad_status serve_op(connection *c, exchange *x, ad_error *err) {
    tenant *t = &c->tenant;
    const Arrayd__Op *op = x->request->op;
    results r = {op->outputs, op->n_outputs};
    bool wrote = false;
    if (check_and_run(c, &r, x, &wrote, err) == AD_OK) return AD_OK;

    const op_def *def = op_lookup((op_code)op->code);
    error_name_op(err, def ? def->name : "op");
    fail_results(t, &r, x, err);
    /* A call that wrote nothing leaves its target as it was, and its caller knows that. */
    if (def && def->writes_first && op->n_inputs > 0 && (x->queued || wrote) &&
        batch_run(&c->batch, t, err) == AD_OK)
        handle_spoil(t, op->inputs[0], err);
    return err->code;
}

static ad_status describe_outputs(const graph *g, exchange *x, ad_error *err) {
    TRY(reply_reserve_arrays(x, (size_t)g->signature.output_count, err));
    for (int i = 0; i < g->signature.output_count; i++)
        array_encode(&g->signature.out[i], x->reply.arrays[i]);
    return AD_OK;
}

static ad_status define_into(tenant *t, handle *h, exchange *x, ad_error *err) {
    const Arrayd__Define *define = x->request->define;
    arena_allow(&x->memory, GRAPH_DECODING_BYTES);
    const Arrayd__Graph *description =
        arrayd__graph__unpack(&x->memory.allocator, define->graph.len, define->graph.data);
    if (x->memory.out_of_memory) return fail_memory(err);
    if (x->memory.over_budget)
        return fail(err, AD_LIMIT_EXCEEDED, "the graph has too many parts to decode.");
    if (!description)
        return fail(err, AD_PROTOCOL_ERROR, "%zu bytes are not a Graph.", define->graph.len);
    if (description->base.n_unknown_fields)
        return fail_hint(err, AD_UNSUPPORTED, HINT_OLD_DAEMON,
                         "the graph has a field that this daemon does not know.");
    graph *g;
    TRY(graph_create(t, description, define->captures, define->n_captures, &g, err));
    ad_status status = describe_outputs(g, x, err);
    if (status == AD_OK) status = player_create(g, &h->player, err);
    graph_unref(t, g);
    return status;
}

ad_status serve_define(connection *c, exchange *x, ad_error *err) {
    handle *h;
    TRY(handle_add(&c->tenant, x->request->define->handle, &h, err));
    const ad_status status = define_into(&c->tenant, h, x, err);
    if (status != AD_OK) handle_remove(&c->tenant, h);
    return status;
}

static ad_status check_and_replay(tenant *t, results *r, exchange *x, ad_error *err) {
    const Arrayd__Replay *replay = x->request->replay;
    TRY(add_results(t, r, x, err));
    const handle *h = handle_lookup(t, replay->graph);
    if (!h || !h->player)
        return fail(err, AD_BAD_HANDLE, "there is no graph %" PRIu64 " on this connection.",
                    replay->graph);
    const graph_signature *signature = &player_graph(h->player)->signature;
    handle *in[MAX_GRAPH_INPUTS];
    storage *out[MAX_GRAPH_OUTPUTS];
    TRY(replay_check_counts(signature, (int64_t)replay->n_inputs, (int64_t)replay->n_outputs, err));
    TRY(find_inputs(t, replay->inputs, signature->input_count, in, err));
    for (int i = 0; i < signature->input_count; i++)
        TRY(replay_check_input(signature, i, &in[i]->desc, err));
    TRY(player_replay(t, h->player, in, out, err));
    deliver(r, out, signature->out, x);
    return AD_OK;
}

ad_status serve_replay(connection *c, exchange *x, ad_error *err) {
    results r = {x->request->replay->outputs, x->request->replay->n_outputs};
    const ad_status status = check_and_replay(&c->tenant, &r, x, err);
    if (status == AD_OK) return AD_OK;
    error_name_op(err, "replay");
    fail_results(&c->tenant, &r, x, err);
    return status;
}

ad_status serve_release(connection *c, exchange *x, ad_error *err) {
    const Arrayd__Release *release = x->request->release;
    ad_status status = AD_OK;
    for (size_t i = 0; i < release->n_handles; i++)
        if (handle_release(&c->tenant, release->handles[i], err) != AD_OK && !release->if_present)
            status = err->code;
    return status;
}
