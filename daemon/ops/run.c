#include "ops/run.h"

#include "ops/transfer.h"

static const struct {
    lower_fn *lower; /* NULL for ops that are always views */

    /* It counts its input in one pass and places it in the next, so input that changed in between
     * could send it out of bounds. */
    bool rereads;
} lowerings[OP_END] = {
    [OP_ALLOC] = {lower_alloc},
    [OP_FULL] = {lower_constant},
    [OP_ARANGE] = {lower_arange},
    [OP_RESHAPE] = {lower_reshape},
    [OP_CAST] = {lower_cast},
    [OP_TO] = {lower_cast},
    [OP_TRANSFER] = {lower_assign},
    [OP_ASSIGN] = {lower_assign},
    [OP_FILL] = {lower_constant},
    [OP_MATMUL] = {lower_matmul},
    [OP_CONV] = {lower_conv},
    [OP_SORT] = {lower_sort, .rereads = true},
    [OP_ARGSORT] = {lower_argsort, .rereads = true},
    [OP_TOPK] = {lower_topk, .rereads = true},
    [OP_MEDIAN] = {lower_quantile, .rereads = true},
    [OP_QUANTILE] = {lower_quantile, .rereads = true},
    [OP_SEARCHSORTED] = {lower_searchsorted},
};

/* A node on its way: its inputs, then its outputs. */
typedef struct run {
    const op_node *node;
    lane *lane;
    int admitted;
    admission admissions[OP_MAX_INPUTS + OP_MAX_OUTPUTS];
    tensor tensors[OP_MAX_INPUTS + OP_MAX_OUTPUTS];
} run;

const ad_error *op_unavailable(const store *st, op_code code, ad_placement placement) {
    return code == OP_CONV ? (placement == AD_DEVICE ? st->device : st->host)->conv_missing : NULL;
}

static ad_status admit(run *r, storage *s, const array_desc *desc, bool writes, ad_error *err) {
    admission *a = &r->admissions[r->admitted];
    TRY(storage_admit(r->lane, s, writes, a, err));
    r->tensors[r->admitted++] = (tensor){*desc, a->use.block->data};
    return AD_OK;
}

/* The operand that a copy between placements reads, or -1 for any other node. */
static int crossing_source(const op_node *node) {
    const int last = node->input_count - 1;
    return last >= 0 && node->in[last]->placement != node->placement ? last : -1;
}

static ad_status lower(run *r, job *j) {
    const op_node *node = r->node;
    const int target = node->output_count > 0 ? node->input_count : 0,
              source = crossing_source(node);
    if (desc_size(&r->tensors[target].desc) == 0) return AD_OK; /* then so is any other output */
    if (source >= 0) {
        const admission *on_host = &r->admissions[node->placement == AD_HOST ? target : source];
        return lower_crossing(j, &r->tensors[target], &r->tensors[source], on_host->use.block);
    }
    for (int i = 0; lowerings[node->code].rereads && i < node->input_count; i++) {
        tensor *t = &r->tensors[i];
        if (r->admissions[i].unstable) TRY(lower_pack_unique(j, t, t->desc.dtype, t->desc.rank));
    }
    return lowerings[node->code].lower(j, node, r->tensors, &r->tensors[target]);
}

static ad_status admit_and_lower(run *r, storage *const *in, storage **out, ad_error *err) {
    const op_node *node = r->node;
    tenant *t = r->lane->tenant;
    for (int i = 0; i < node->input_count; i++)
        TRY(admit(r, in[i], node->in[i], i == 0 && op_lookup(node->code)->writes_first, err));
    for (int i = 0; i < node->output_count; i++) {
        TRY(storage_create(t, t->account, node->placement, desc_bytes(&node->out[i]), &out[i],
                           err));
        TRY(admit(r, out[i], &node->out[i], true, err));
    }
    t->counters.scratch_bytes = 0;
    job j = job_begin(r->lane, op_work(node), err);
    return lower(r, &j);
}

ad_status run_node(tenant *t, const op_node *node, storage *const *in, storage **out,
                   ad_error *err) {
    if (node->is_view) {
        out[0] = storage_ref(in[0]);
        return AD_OK;
    }
    const ad_error *missing = op_unavailable(t->store, node->code, node->placement);
    if (missing) return (*err = *missing).code;

    run r; /* large, so only the parts in use are set */
    r.node = node;
    r.lane = tenant_lane(t, crossing_source(node) >= 0 ? AD_DEVICE : node->placement);
    r.admitted = 0;
    for (int i = 0; i < node->output_count; i++)
        out[i] = NULL;
    const ad_status status = admit_and_lower(&r, in, out, err);
    lane_rewind(r.lane, 0);
    storage_leave(r.lane, r.admissions, r.admitted);
    for (int i = 0; status != AD_OK && i < node->output_count; i++)
        storage_unref(t, out[i]);
    return status;
}

ad_status freeze_array(tenant *t, const handle *h, storage **out, ad_error *err) {
    const array_desc *desc = &h->desc;
    storage *frozen;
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
