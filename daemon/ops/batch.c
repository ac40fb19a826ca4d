#include "ops/batch.h"

#include "ops/run.h"
#include "store/grow.h"

#define MAX_BATCH_OPS 1024

bool batch_takes(const batch *b, const store *st, const op_node *node) {
    const op_def *def = op_lookup(node->code);
    return b->program.op_count < MAX_BATCH_OPS && node->placement == AD_DEVICE &&
           !op_touches_host(node) && !def->sized_by_data && !def->depends_on_data &&
           node->code != OP_SNAPSHOT && !op_unavailable(st, node->code, AD_DEVICE);
}

ad_status batch_add(batch *b, const op_node *node, handle *const *in, handle *const *out,
                    ad_error *err) {
    program *p = &b->program;
    if (!grow_to(&b->bindings, &b->binding_capacity,
                 p->value_count + node->input_count + node->output_count, sizeof(binding)))
        return fail_memory(err);
    int inputs[OP_MAX_INPUTS];
    for (int i = 0; i < node->input_count; i++) {
        if (!in[i]->batch_slot) {
            TRY(program_add_value(p, &in[i]->desc, err));
            b->bindings[p->value_count - 1] = (binding){in[i]->id, storage_ref(in[i]->storage)};
            in[i]->batch_slot = p->value_count;
        }
        inputs[i] = in[i]->batch_slot - 1;
    }
    TRY(program_add_node(p, node, inputs, err));
    for (int i = 0; i < node->output_count; i++) {
        const int index = p->value_count - node->output_count + i;
        b->bindings[index] = (binding){out[i]->id};
        out[i]->batch_slot = index + 1;
        out[i]->desc = node->out[i];
    }
    return AD_OK;
}

void batch_skip_zeros(batch *b, const handle *h) {
    const program *p = &b->program;
    const step *last = p->step_count > 0 ? &p->steps[p->step_count - 1] : NULL;
    if (last && last->code == OP_ALLOC && last->first_output == h->batch_slot - 1)
        b->bindings[last->first_output].needs_no_zeros = true;
}

static handle *handle_of(const batch *b, const tenant *t, int index) {
    handle *h = handle_lookup(t, b->bindings[index].handle);
    return h && h->batch_slot == index + 1 ? h : NULL;
}

static binding *root_binding(const batch *b, int index) {
    return &b->bindings[b->program.values[index].root];
}

static void unbind(tenant *t, binding *bound) {
    storage_unref(t, bound->storage);
    poison_unref(bound->poison);
    bound->storage = NULL;
    bound->poison = NULL;
}

/* Frees a value's memory as soon as step `now` was the last to need it. */
static void retire(const batch *b, tenant *t, int index, int now) {
    const value *root = &b->program.values[b->program.values[index].root];
    if (!root->kept && root->last_user <= now) unbind(t, root_binding(b, index));
}

static ad_status run_sink(const batch *b, tenant *t, op_node *node, int sink,
                          const step_reads *reads, ad_error *err) {
    const step *s = &b->program.steps[sink];
    storage *in[OP_MAX_INPUTS], *out[OP_MAX_OUTPUTS];
    TRY(tenant_check_cancelled(t, err));
    if (s->code == OP_ALLOC && b->bindings[s->first_output].needs_no_zeros)
        return storage_create(t, t->account, AD_DEVICE, desc_bytes(&node->out[0]),
                              &b->bindings[s->first_output].storage, err);
    for (int i = 0; i < reads->count; i++) {
        const binding *bound = root_binding(b, reads->values[i]);
        if (bound->poison) return tenant_meet(t, bound->poison, err);
        in[i] = bound->storage;
    }
    TRY(run_step(t, node, &b->program, sink, reads, in, out, err));
    for (int i = 0; i < s->output_count; i++)
        b->bindings[program_output(&b->program, sink, i)].storage = out[i];
    return AD_OK;
}

static void leave_poison(const batch *b, tenant *t, int sink, bool began, const ad_error *err) {
    const step *s = &b->program.steps[sink];
    for (int i = 0; i < s->output_count; i++)
        b->bindings[program_output(&b->program, sink, i)].poison =
            poison_ref(tenant_poison(t, err));
    storage *target = op_lookup(s->code)->writes_first ? root_binding(b, s->in[0])->storage : NULL;
    if (target && (began || err->code != AD_CANCELLED))
        storage_poison(target, tenant_poison(t, err));
    tenant_count_failure(t, err);
    tenant_settle_failure(t, true, err);
}

static ad_status run_steps(const batch *b, tenant *t, ad_error *lost) {
    const program *p = &b->program;
    for (int index = 0; index < p->step_count; index++) {
        const step *s = &p->steps[index];
        if (s->sink != index) continue;
        op_node node;
        step_reads reads;
        ad_error err;
        program_node(p, index, &node);
        program_reads(p, index, &reads);
        const uint64_t launches = t->counters.launches;
        tenant_range_begin(t, op_name(&node));
        const ad_status status = run_sink(b, t, &node, index, &reads, &err);
        tenant_range_end(t);
        if (status == AD_DEVICE_FAULT) return (*lost = err).code;
        if (status != AD_OK) {
            error_name_op(&err, op_name(&node));
            leave_poison(b, t, index, t->counters.launches > launches, &err);
        }
        for (int i = 0; i < reads.count; i++)
            retire(b, t, reads.values[i], index);
        for (int i = 0; i < s->output_count; i++)
            retire(b, t, program_output(p, index, i), index);
    }
    return AD_OK;
}

ad_status batch_run(batch *b, tenant *t, ad_error *err) {
    program *p = &b->program;
    if (p->value_count == 0 && p->step_count == 0) return AD_OK;
    poison *met = t->met; /* by the request that the batch makes way for */
    t->met = NULL;
    for (int i = 0; i < p->value_count; i++)
        p->values[i].kept = handle_of(b, t, i) != NULL;
    program_plan(p);
    for (int i = 0; i < p->value_count; i++)
        retire(b, t, i, NO_INDEX);
    const ad_status status = run_steps(b, t, err);
    t->met = met;

    for (int i = 0; i < p->value_count; i++) {
        handle *h = p->values[i].kept ? handle_of(b, t, i) : NULL;
        const binding *bound = root_binding(b, i);
        if (h) h->batch_slot = 0;
        if (h && !h->storage && bound->storage) h->storage = storage_ref(bound->storage);
        if (h && bound->poison) h->poison = poison_ref(bound->poison);
    }
    for (int i = 0; i < p->value_count; i++)
        unbind(t, &b->bindings[i]);
    program_clear(p);
    if (p->value_capacity == 0) batch_free(b);
    return status;
}

void batch_free(batch *b) {
    program_free(&b->program);
    free(b->bindings);
    *b = (batch){0};
}
