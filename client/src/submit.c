/* Sending an op: predicting the daemon's verdict, and choosing between queueing and waiting. */
#include "client.h"
#include "rules/thin.h"

#define LARGE_ELEMENTS (LARGE_BYTES / sizeof(float))

typedef struct submission {
    ad_client *client;
    op_node *node;
    const ad_array *const *inputs;
    int output_count;
    ad_array **outputs;
} submission;

static ad_status pack(const submission *s, size_t *bytes, ad_error *err) {
    uint64_t inputs[OP_MAX_INPUTS], outputs[OP_MAX_OUTPUTS];
    wire_op wire;
    TRY(op_encode(s->node, &wire, err));
    for (int i = 0; i < s->node->input_count; i++)
        inputs[i] = s->inputs[i]->handle;
    for (int i = 0; i < s->output_count; i++)
        outputs[i] = s->outputs[i]->handle;
    wire.op.n_inputs = (size_t)s->node->input_count;
    wire.op.inputs = inputs;
    wire.op.n_outputs = (size_t)s->output_count;
    wire.op.outputs = outputs;
    return link_pack(s->client, REQUEST(OP, op, &wire.op), MAX_OP_BYTES, bytes, err);
}

/* For a node that has passed its check. */
static bool must_wait(const submission *s) {
    const op_node *node = s->node;
    const op_def *def = op_lookup(node->code);
    if (def->depends_on_data || def->sized_by_data) return true;
    if (op_touches_host(node) || s->client->unavailable[node->code]) return true;
    if (s->client->link_handles + (uint64_t)s->output_count > MAX_HANDLES) return true;
    if (node->code == OP_ALLOC) return desc_bytes(&node->out[0]) >= LARGE_BYTES;
    for (int i = 0; i < node->input_count && !node->is_view; i++)
        if (s->inputs[i]->backing->exported) return true;
    /* The daemon drops the work of a process that has gone, and this one may exit at any moment. */
    return def->writes_first && s->inputs[0]->backing->shared;
}

/* A large op starts at once, unless that would part a chain from the releases that let it fuse, or
 * a thin product from its top-k. */
static bool is_urgent(const submission *s) {
    const op_def *def = op_lookup(s->node->code);
    if (def->elementwise || op_work(s->node) < (int64_t)LARGE_ELEMENTS) return false;
    if (thin_table_of(s->node) >= 0) return false;
    const bool ends_chains = def->family == FAMILY_REDUCTION || def->family == FAMILY_POOLING ||
                             s->node->code == OP_HISTOGRAM || s->node->code == OP_TOPK;
    return !ends_chains || s->inputs[0]->backing->frame != s->client->frames_sent;
}

static ad_status queue(const submission *s, size_t bytes, ad_error *err) {
    const op_node *node = s->node;
    TRY(link_queue(s->client, bytes, err));
    /* A new array waits for the write that will fill it. */
    if (node->code != OP_ALLOC && is_urgent(s)) TRY(link_offer(s->client, err));
    for (int i = 0; i < s->output_count; i++)
        s->outputs[i]->desc = node->out[i];
    return AD_OK;
}

static ad_status call(const submission *s, size_t bytes, ad_error *err) {
    reply r;
    TRY(link_send(s->client, bytes, err));
    TRY(link_receive(s->client, &r, err));
    const ad_status status = arrays_describe(s->client, &r, s->output_count, s->outputs, err);
    reply_free(&r);
    return status;
}

static ad_status send_op(const submission *s, ad_error *err) {
    size_t bytes;
    TRY(pack(s, &bytes, err)); /* first, because the check rewrites parameters */
    const bool passes = s->client->predicts && op_check(s->node, err) == AD_OK;
    TRY(passes && !must_wait(s) ? queue(s, bytes, err) : call(s, bytes, err));
    for (int i = 0; i < s->output_count; i++) {
        /* Without a prediction, only a read-only result is known to be a view. No other needs to
         * be known, since then every call waits. */
        const bool is_view = passes ? s->node->is_view
                                    : s->outputs[i]->desc.read_only &&
                                          s->node->code != OP_SNAPSHOT && s->node->input_count > 0;
        array_adopt(s->outputs[i], is_view ? s->inputs[0] : NULL);
    }
    return AD_OK;
}

ad_status submit_locked(ad_client *client, op_node *node, const ad_array *const *inputs,
                        int output_count, ad_array **outputs, ad_error *err) {
    for (int i = 0; i < node->input_count; i++)
        if (inputs[i]->graph && inputs[i]->client == client)
            return record_op(inputs[i], node, inputs, outputs, err);

    const submission *s = &(submission){client, node, inputs, output_count, outputs};
    TRY(link_ready(s->client, err));
    for (int i = 0; i < node->input_count; i++) {
        const ad_status status = array_ready(s->client, s->inputs[i], err);
        if (status != AD_OK) {
            error_blame(err, i, op_input_name(node, i).text);
            return status;
        }
        node->in[i] = &s->inputs[i]->desc;
    }
    if (op_lookup(node->code)->writes_first) inputs[0]->backing->writes++;
    TRY(arrays_create(s->client, s->output_count, s->outputs, err));
    const ad_status status = send_op(s, err);
    return status == AD_OK ? AD_OK : arrays_fail(status, s->output_count, s->outputs);
}

ad_status submit(ad_client *client, op_node *node, int input_count, const ad_array *const *inputs,
                 int output_count, ad_array **outputs) {
    const char *name = op_name(node);
    for (int i = 0; i < output_count; i++)
        outputs[i] = NULL;
    for (int i = 0; i < input_count; i++)
        if (!inputs[i]) return report_null(name);
    if (input_count > 0) client = inputs[0]->client;
    if (!client) return report_null(name);

    node->input_count = input_count;

    ad_error err;
    TRY(client_enter(client, name));
    return finish(client, submit_locked(client, node, inputs, output_count, outputs, &err), name,
                  &err);
}

ad_array *submit_one(ad_client *client, op_code code, const op_params *params, int input_count,
                     const ad_array *const *inputs) {
    op_node node; /* large, so only the parts in use are set */
    node.code = code;
    node.params = *params;
    ad_array *result;
    submit(client, &node, input_count, inputs, 1, &result);
    return result;
}
