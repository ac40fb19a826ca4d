/* Replaying a graph. Inputs are copied to the player's own blocks and outputs from them, so that
 * what lies between touches the same addresses every time, and can be recorded. */
#include <utlist.h>

#include "ops/graph.h"
#include "ops/run.h"
#include "store/pass.h"

/* Part of a recorded replay: some launches, and then a pass over a captured table. */
typedef struct stretch {
    struct stretch *prev, *next;
    uint64_t launches_before; /* the tenant's count, as its recording began */
    int64_t work;             /* of its launches */
    bool open;                /* it is being recorded */
    recording *recording;     /* NULL if it has no launches */
    pass_request *pass;       /* NULL for the last */
} stretch;

struct player {
    graph *graph;
    block_script script; /* the allocations of one replay, if the back end can record */
    bool rehearsed;      /* the script is whole, and every kernel has been compiled */
    stretch *stretches;  /* once it is recorded */
    block *blocks[];     /* for each root value, while it is needed */
};

ad_status player_create(graph *g, player **out, ad_error *err) {
    player *p = *out = calloc(1, sizeof *p + (size_t)g->program.value_count * sizeof(block *));
    if (!p) return fail_memory(err);
    p->graph = g;
    atomic_fetch_add(&g->refs, 1);
    return AD_OK;
}

graph *player_graph(const player *p) {
    return p->graph;
}

static void drop_block(lane *l, player *p, int index) {
    block_unref(l, p->blocks[index]);
    p->blocks[index] = NULL;
}

static void drop_blocks(lane *l, player *p, int first) {
    for (int i = first; i < p->graph->program.value_count; i++)
        drop_block(l, p, i);
}

/* None of their launches may be in flight. */
static void drop_stretches(backend *b, player *p) {
    stretch *s, *next;
    DL_FOREACH_SAFE (p->stretches, s, next) {
        if (s->recording) b->ops->recording_free(b, s->recording);
        free(s->pass);
        free(s);
    }
    p->stretches = NULL;
}

static void start_over(lane *l, player *p) {
    drop_blocks(l, p, 0);
    block_script_free(l, &p->script);
    p->rehearsed = false;
}

void player_free(tenant *t, player *p) {
    if (!p) return;
    ad_error lost;
    (void)lane_wait(&t->device, &lost); /* no fence guards the captured arrays or the recording */
    drop_stretches(t->store->device, p);
    start_over(&t->device, p);
    graph_unref(t, p->graph);
    free(p);
}

static tensor tensor_of(const player *p, int index) {
    const graph *g = p->graph;
    const value *v = &g->program.values[index];
    const int capture = v->root - g->signature.input_count;
    block *b = capture >= 0 && capture < g->capture_count ? g->captures[capture]->block
                                                          : p->blocks[v->root];
    return (tensor){v->desc, b->data, .block = b};
}

static ad_status give_block(job *j, player *p, int index) {
    const size_t bytes = desc_bytes(&p->graph->program.values[index].desc);
    return p->blocks[index] ? AD_OK
                            : block_alloc(j->lane, j->lane->tenant->account, BLOCK_PLAIN, bytes,
                                          &p->blocks[index], j->err);
}

static void retire(lane *l, player *p, int index, int now) {
    const int root = p->graph->program.values[index].root;
    const value *v = &p->graph->program.values[root];
    if (v->maker != NO_INDEX && !v->kept && v->last_user <= now) drop_block(l, p, root);
}

static ad_status play_step(job *j, player *p, const op_node *node, int sink) {
    const program *steps = &p->graph->program;
    const step *s = &steps->steps[sink];
    step_reads reads;
    tensor in[OP_MAX_INPUTS], out[OP_MAX_OUTPUTS];
    program_reads(steps, sink, &reads);
    for (int i = 0; i < reads.count; i++)
        in[i] = tensor_of(p, reads.values[i]);
    if (s->donor != NO_INDEX) p->blocks[s->first_output] = block_ref(p->blocks[s->donor]);
    for (int i = 0; i < s->output_count; i++) {
        TRY(give_block(j, p, program_output(steps, sink, i)));
        out[i] = tensor_of(p, program_output(steps, sink, i));
    }

    j->work = op_work(node);
    const tensor *target = s->output_count > 0 ? out : in;
    if (!op_is_idle(node)) TRY(program_lower(j, steps, node, sink, &reads, in, target));
    job_rewind(j, 0);
    for (int i = 0; i < reads.count; i++)
        retire(j->lane, p, reads.values[i], sink);
    for (int i = 0; i < s->output_count; i++)
        retire(j->lane, p, program_output(steps, sink, i), sink);
    return AD_OK;
}

static ad_status play_steps(job *j, player *p) {
    const program *steps = &p->graph->program;
    drop_blocks(j->lane, p, p->graph->signature.input_count);
    for (int index = 0; index < steps->step_count; index++) {
        if (steps->steps[index].sink != index) continue;
        op_node node;
        program_node(steps, index, &node);
        if (play_step(j, p, &node, index) == AD_OK) continue;
        job_rewind(j, 0);
        error_name_op(j->err, op_name(&node));
        graph_locate_error(j->err, steps->steps[index].position);
        return j->err->code;
    }
    return AD_OK;
}

/* Plays the steps with their memory taken from the script, or on the first run added to it. */
static ad_status play_scripted(job *j, player *p) {
    p->script.next = 0;
    j->lane->script = &p->script;
    const ad_status status = play_steps(j, p);
    j->lane->script = NULL;
    return status;
}

static ad_status begin_stretch(job *j, player *p) {
    stretch *s = calloc(1, sizeof *s);
    if (!s) return fail_memory(j->err);
    DL_APPEND(p->stretches, s);
    s->launches_before = j->lane->tenant->counters.launches;
    TRY(j->backend->ops->record_begin(j->stream, j->err));
    s->open = true;
    j->lane->recorded_work = 0;
    return AD_OK;
}

static ad_status end_stretch(job *j, stretch *s, bool wanted, ad_error *err) {
    if (!s->open) return AD_OK;
    s->open = false;
    s->work = j->lane->recorded_work;
    wanted &= j->lane->tenant->counters.launches > s->launches_before;
    return j->backend->ops->record_end(j->stream, wanted ? &s->recording : NULL, err);
}

ad_status recorder_stop_for(job *j, const pass_request *request) {
    stretch *last = j->recorder->stretches->prev;
    last->pass = malloc(sizeof *request);
    if (!last->pass) return fail_memory(j->err);
    *last->pass = *request;
    TRY(end_stretch(j, last, true, j->err));
    return begin_stretch(j, j->recorder);
}

static ad_status record(job *j, player *p) {
    ad_status status = begin_stretch(j, p);
    j->recorder = p;
    j->lane->recording = true;
    if (status == AD_OK) status = play_scripted(j, p);
    j->lane->recording = false;
    j->recorder = NULL;
    ad_error later;
    if (status == AD_OK)
        status = end_stretch(j, p->stretches->prev, true, j->err);
    else if (p->stretches)
        (void)end_stretch(j, p->stretches->prev, false, &later);
    if (status != AD_OK) drop_stretches(j->stream->backend, p);
    return status;
}

static ad_status play(job *j, player *p) {
    if (!j->backend->ops->record_begin || p->graph->waits) return play_steps(j, p);
    if (!p->rehearsed) {
        TRY(play_scripted(j, p));
        p->rehearsed = true;
        return AD_OK;
    }
    if (!p->stretches) TRY(record(j, p));
    for (const stretch *s = p->stretches; s; s = s->next) {
        j->work = s->work;
        if (s->recording) TRY(LAUNCH(j, recording_launch, s->recording));
        if (s->pass) TRY(pass_ride(j->lane, s->pass, j->err));
    }
    return AD_OK;
}

static ad_status copy_in(job *j, player *p, int index, const handle *h) {
    admission a;
    TRY(give_block(j, p, index));
    TRY(storage_admit(j->lane, h->storage, false, &a, j->err));
    const tensor to = tensor_of(p, index);
    j->work = desc_size(&to.desc);
    const ad_status status = lower_copy(j, &to, &(tensor){h->desc, a.use.block->data});
    storage_leave(j->lane, &a, 1);
    return status;
}

/* No one else has seen the new storage, so it needs no admission. */
static ad_status copy_out(job *j, const player *p, int index, storage **out) {
    tenant *t = j->lane->tenant;
    const array_desc *desc = &p->graph->signature.out[index];
    const tensor from = tensor_of(p, p->graph->outputs[index]);
    TRY(storage_create(t, t->account, AD_DEVICE, desc_bytes(desc), out, j->err));
    j->work = desc_size(desc);
    return lower_copy(j, &(tensor){*desc, (*out)->block->data}, &from);
}

static ad_status replay(job *j, player *p, handle *const *in, storage **out) {
    const graph_signature *signature = &p->graph->signature;
    for (int i = 0; i < signature->input_count; i++)
        TRY(copy_in(j, p, i, in[i]));
    TRY(play(j, p));
    for (int i = 0; i < signature->output_count; i++)
        TRY(copy_out(j, p, i, &out[i]));
    return AD_OK;
}

ad_status player_replay(tenant *t, player *p, handle *const *in, storage **out, ad_error *err) {
    const int outputs = p->graph->signature.output_count;
    for (int i = 0; i < outputs; i++)
        out[i] = NULL;
    job j = job_begin(&t->device, 0, err);
    const ad_status status = replay(&j, p, in, out);
    for (int i = 0; status != AD_OK && i < outputs; i++)
        storage_unref(t, out[i]);
    if (!p->stretches && (status != AD_OK || !p->rehearsed)) start_over(&t->device, p);
    return status;
}
