/* Op and Release: from handles to a node, and from its results or its failure back to handles. */
#include "ops/run.h"
#include "server/requests.h"
#include "wire/codec.h"

typedef struct op_request {
    const Arrayd__Op *op;
    const op_def *def;
    int output_count; /* how many handles have been added */
    handle *outputs[OP_MAX_OUTPUTS];
} op_request;

static ad_status add_outputs(tenant *t, op_request *r, ad_error *err) {
    if (r->op->n_outputs > OP_MAX_OUTPUTS)
        return fail(err, AD_LIMIT_EXCEEDED, "%zu outputs are past the limit of %d.",
                    r->op->n_outputs, OP_MAX_OUTPUTS);
    for (; (size_t)r->output_count < r->op->n_outputs; r->output_count++)
        TRY(handle_add(t, r->op->outputs[r->output_count], &r->outputs[r->output_count], err));
    return AD_OK;
}

static ad_status check_and_run(tenant *t, op_request *r, exchange *x, ad_error *err) {
    TRY(add_outputs(t, r, err));
    if (!r->def) return fail(err, AD_UNSUPPORTED, "this daemon has no op %d.", (int)r->op->code);
    TRY(op_check_arity(r->def, (int64_t)r->op->n_inputs, err));

    op_node node; /* large, so only the parts in use are set */
    term terms[MAX_TERMS];
    storage *in[OP_MAX_INPUTS], *out[OP_MAX_OUTPUTS];
    node.code = (op_code)r->op->code;
    node.input_count = (int)r->op->n_inputs;
    TRY(params_decode(r->op, &node.params, terms, err));
    for (int i = 0; i < node.input_count; i++) {
        handle *h;
        TRY(handle_find(t, r->op->inputs[i], &h, err));
        node.in[i] = &h->desc;
        in[i] = h->storage;
    }
    TRY(op_check(&node, err));
    if (node.output_count != r->output_count)
        return fail(err, AD_PROTOCOL_ERROR, "it gives %d results, but %d output handles were sent.",
                    node.output_count, r->output_count);

    TRY(reply_reserve_arrays(x, (size_t)node.output_count, err));
    TRY(run_node(t, &node, in, out, err));
    for (int i = 0; i < node.output_count; i++) {
        r->outputs[i]->storage = out[i];
        r->outputs[i]->desc = node.out[i];
        reply_describe(x, (size_t)i, r->outputs[i]);
    }
    return AD_OK;
}

ad_status serve_op(connection *c, exchange *x, ad_error *err) {
    tenant *t = &c->tenant;
    op_request r = {.op = x->request->op, .def = op_lookup((op_code)x->request->op->code)};
    const uint64_t launches = t->counters.launches;
    const ad_status status = check_and_run(t, &r, x, err);
    if (status == AD_OK) return AD_OK;

    error_name_op(err, r.def ? r.def->name : "op");
    for (int i = 0; i < r.output_count; i++) {
        if (x->queued)
            r.outputs[i]->poison = poison_ref(tenant_poison(t, err));
        else
            handle_remove(t, r.outputs[i]);
    }
    if (x->queued && (size_t)r.output_count < r.op->n_outputs && status != AD_BAD_HANDLE)
        handles_strand(t, err);
    /* A call that wrote nothing leaves its target as it was, and its caller knows that. Indices are
     * checked by launches of their own, before any write. */
    const bool wrote = t->counters.launches > launches && status != AD_INDEX_OUT_OF_RANGE &&
                       status != AD_SHAPE_MISMATCH;
    if (r.def && r.def->writes_first && r.op->n_inputs > 0 && (x->queued || wrote))
        handle_spoil(t, r.op->inputs[0], err);
    return status;
}

ad_status serve_release(connection *c, exchange *x, ad_error *err) {
    const Arrayd__Release *release = x->request->release;
    ad_status status = AD_OK;
    for (size_t i = 0; i < release->n_handles; i++)
        if (handle_release(&c->tenant, release->handles[i], err) != AD_OK) status = err->code;
    return status;
}
