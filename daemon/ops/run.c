#include "ops/run.h"

#include <assert.h>

#include "ops/lowerings.h"
#include "ops/transfer.h"

/* A node on its way. The arrays hold what it reads, then its outputs. */
typedef struct run {
    op_node *node;
    const program *program; /* with `sink` and `reads`; or NULL, and it reads its inputs */
    int sink;
    const step_reads *reads;
    int read_count;

    storage **out;
    lane *lane;
    int admitted;
    admission admissions[OP_MAX_INPUTS + OP_MAX_OUTPUTS];
    tensor tensors[OP_MAX_INPUTS + OP_MAX_OUTPUTS];
} run;

const ad_error *op_unavailable(const store *st, op_code code, ad_placement placement) {
    if (code != OP_CONV && code != OP_CONV_TRANSPOSE) return NULL;
    return (placement == AD_DEVICE ? st->device : st->host)->conv_missing;
}

static ad_status admit(run *r, storage *s, const array_desc *desc, bool writes, ad_error *err) {
    admission *a = &r->admissions[r->admitted];
    TRY(storage_admit(r->lane, s, writes, a, err));
    r->tensors[r->admitted++] = (tensor){*desc, a->use.block->data, .block = a->use.block};
    return AD_OK;
}

static ad_status add_output(run *r, int index, ad_error *err) {
    tenant *t = r->lane->tenant;
    const array_desc *desc = &r->node->out[index];
    TRY(storage_create(t, t->account, desc->placement, desc_bytes(desc), &r->out[index], err));
    return admit(r, r->out[index], desc, true, err);
}

ad_status job_output(job *j, int index, int rank, const int64_t *dim, tensor *out) {
    run *r = j->run;
    array_desc *desc = &r->node->out[index];
    TRY(shape_check(rank, dim, j->err));
    desc_dense(desc, desc->dtype, desc->placement, rank, dim, AD_ROW_MAJOR);
    TRY(add_output(r, index, j->err));
    *out = r->tensors[r->admitted - 1];
    return AD_OK;
}

/* The operand that a copy between placements reads, or -1 for any other node. */
static int crossing_source(const op_node *node) {
    const int last = node->input_count - 1;
    return last >= 0 && node->in[last]->placement != node->placement ? last : -1;
}

static ad_status lower(run *r, job *j) {
    const op_node *node = r->node;
    const int target = node->output_count > 0 ? r->read_count : 0, source = crossing_source(node);
    if (op_is_idle(node)) return AD_OK;
    if (source >= 0) {
        assert(source < r->admitted && target < r->admitted);
        const admission *on_host = &r->admissions[node->placement == AD_HOST ? target : source];
        return lower_crossing(j, &r->tensors[target], &r->tensors[source], on_host->use.block);
    }
    for (int i = 0; lowerings[node->code].rereads && i < r->read_count; i++) {
        tensor *t = &r->tensors[i];
        if (r->admissions[i].unstable) TRY(lower_pack_unique(j, t, t->desc.dtype, t->desc.rank));
    }
    if (r->program)
        return program_lower(j, r->program, node, r->sink, r->reads, r->tensors,
                             &r->tensors[target]);
    return lowerings[node->code].lower(j, node, r->tensors, &r->tensors[target]);
}

static ad_status admit_and_lower(run *r, storage *const *in, ad_error *err) {
    const op_node *node = r->node;
    const op_def *def = op_lookup(node->code);
    for (int i = 0; i < r->read_count; i++) {
        const array_desc *desc =
            r->program ? &r->program->values[r->reads->values[i]].desc : node->in[i];
        TRY(admit(r, in[i], desc, i == 0 && def->writes_first, err));
        if (r->program && r->reads->values[i] == r->program->steps[r->sink].donor)
            r->out[0] = storage_ref(in[i]);
    }
    for (int i = 0; i < node->output_count && !def->sized_by_data; i++)
        TRY(r->out[i] ? admit(r, r->out[i], &node->out[i], true, err) : add_output(r, i, err));
    r->lane->tenant->counters.scratch_bytes = 0;
    job j = job_begin(r->lane, op_work(node), err);
    j.run = r;
    j.target = r->read_count > 0 && def->writes_first ? r->tensors[0].base : NULL;
    return lower(r, &j);
}

ad_status run_step(tenant *t, op_node *node, const program *p, int sink, const step_reads *reads,
                   storage *const *in, storage **out, ad_error *err) {
    run r; /* large, so only the parts in use are set */
    r.node = node;
    r.program = p;
    r.sink = sink;
    r.reads = reads;
    r.read_count = p ? reads->count : node->input_count;
    r.out = out;
    r.lane = tenant_lane(t, crossing_source(node) >= 0 ? AD_DEVICE : node->placement);
    r.admitted = 0;
    for (int i = 0; i < node->output_count; i++)
        out[i] = NULL;
    const ad_status status = admit_and_lower(&r, in, err);
    lane_rewind(r.lane, 0);
    storage_leave(r.lane, r.admissions, r.admitted);
    for (int i = 0; status != AD_OK && i < node->output_count; i++)
        storage_unref(t, out[i]);
    return status;
}

ad_status run_node(tenant *t, op_node *node, storage *const *in, storage **out, ad_error *err) {
    const ad_error *missing = op_unavailable(t->store, node->code, node->placement);
    if (missing) return (*err = *missing).code;
    if (node->is_view) {
        out[0] = storage_ref(in[0]);
    } else if (node->code == OP_SNAPSHOT) {
        TRY(storage_snapshot(t, in[0], &out[0], err));
        storage_freeze(t, out[0]);
    } else {
        return run_step(t, node, NULL, 0, NULL, in, out, err);
    }
    return AD_OK;
}

ad_status freeze_array(tenant *t, const handle *h, storage **out, ad_error *err) {
    const array_desc *desc = &h->desc;
    storage *frozen = NULL;
    if (desc->placement == AD_DEVICE && desc_is_dense(desc) &&
        desc_bytes(desc) == h->storage->bytes && storage_is_paid_by(h->storage, t->account)) {
        TRY(storage_snapshot(t, h->storage, &frozen, err));
    } else {
        op_node copy = {
            .code = OP_CAST, .input_count = 1, .in = {desc}, .params.form.dtype = desc->dtype};
        TRY(op_check(&copy, err));
        TRY(run_node(t, &copy, &h->storage, &frozen, err));
    }
    storage_freeze(t, frozen);
    *out = frozen;
    return AD_OK;
}
