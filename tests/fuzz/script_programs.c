/* Several ops that reach the daemon together, as one frame or as a graph, so that it can fuse them.
 * Their results do not exist while they are being chosen, so the rules predict them. */
#include "rules/thin.h"
#include "script.h"

#define MAX_GATHERED_BYTES (96 << 10)
#define MAX_INPUTS 6
#define MAX_GRAPH_CAPTURES_USED 2
#define PREDICTIONS 128
#define REPLAYS 3 /* a rehearsal, a recording, and a launch of that */

struct gathering {
    bool is_graph;
    size_t size;
    uint8_t bytes[FRAME_PREFIX_BYTES + MAX_GATHERED_BYTES];
    struct {
        bool known;
        uint64_t id;
        array_desc desc;
    } predicted[PREDICTIONS];
    int input_count;
    array_desc inputs[MAX_INPUTS];
};

static gathering gathered; /* large */

static void begin(script *s, bool is_graph) {
    gathered.is_graph = is_graph;
    gathered.size = 0;
    gathered.input_count = 0;
    for (int i = 0; i < PREDICTIONS; i++)
        gathered.predicted[i].known = false;
    s->gathering = &gathered;
}

static void predict(uint64_t id, const array_desc *desc) {
    gathered.predicted[id % PREDICTIONS].known = true;
    gathered.predicted[id % PREDICTIONS].id = id;
    gathered.predicted[id % PREDICTIONS].desc = *desc;
}

const array_desc *script_peek(const script *s, uint64_t id) {
    if (s->gathering && gathered.predicted[id % PREDICTIONS].known &&
        gathered.predicted[id % PREDICTIONS].id == id)
        return &gathered.predicted[id % PREDICTIONS].desc;
    return s->gathering && gathered.is_graph ? NULL : peer_peek(&s->actor->peer, id);
}

void script_predict(const script *s, op_node *node, const Arrayd__Op *op) {
    ad_error err;
    node->input_count = (int)op->n_inputs;
    for (size_t i = 0; i < op->n_inputs; i++)
        if (!(node->in[i] = script_peek(s, op->inputs[i]))) return;
    if (op_check(node, &err) != AD_OK) return;
    for (size_t i = 0; i < op->n_outputs && i < (size_t)node->output_count; i++)
        predict(op->outputs[i], &node->out[i]);
}

static void send_frame(script *s) {
    const uint32_t length = (uint32_t)gathered.size;
    memcpy(gathered.bytes, &length, sizeof length);
    peer_request(&s->actor->peer,
                 (ProtobufCBinaryData){FRAME_PREFIX_BYTES + length, gathered.bytes}, true);
    gathered.size = 0;
}

/* Protobuf merges messages that are laid end to end. */
static void append_to_graph(const Arrayd__Graph *part) {
    if (gathered.size + arrayd__graph__get_packed_size(part) <= MAX_GATHERED_BYTES)
        gathered.size += arrayd__graph__pack(part, gathered.bytes + gathered.size);
}

void script_gather(script *s, const Arrayd__Request *request) {
    if (gathered.is_graph) {
        Arrayd__Op *op = request->op;
        if (request->kind_case == ARRAYD__REQUEST__KIND_OP)
            append_to_graph(&(Arrayd__Graph){MESSAGE(graph), .n_ops = 1, .ops = &op});
        return;
    }
    const ProtobufCBinaryData frame = frame_of(request, true);
    const size_t bytes = frame.len - FRAME_PREFIX_BYTES;
    if (s->observe) s->observe(request, frame, NULL);
    if (s->never_fuses || gathered.size + bytes > MAX_GATHERED_BYTES) send_frame(s);
    memcpy(gathered.bytes + FRAME_PREFIX_BYTES + gathered.size, frame.data + FRAME_PREFIX_BYTES,
           bytes);
    gathered.size += bytes;
}

static uint64_t add_input(uint64_t id, ad_dtype dtype, ad_shape shape) {
    Arrayd__GraphInput input = {MESSAGE(graph_input), id, (Arrayd__Dtype)dtype, (size_t)shape.rank,
                                shape.dim};
    Arrayd__GraphInput *list = &input;
    append_to_graph(&(Arrayd__Graph){MESSAGE(graph), 1, &list});
    ad_error err;
    if (shape_check(shape.rank, shape.dim, &err) != AD_OK) return id;
    array_desc *desc = &gathered.inputs[gathered.input_count++];
    desc_dense(desc, dtype, AD_DEVICE, shape.rank, shape.dim, AD_ROW_MAJOR);
    predict(id, desc);
    return id;
}

uint64_t script_graph_input(script *s, ad_dtype dtype, ad_shape shape) {
    const bool has_room = s->gathering && gathered.is_graph && gathered.input_count < MAX_INPUTS;
    return has_room ? add_input(++s->actor->last_handle, dtype, shape) : 0;
}

void script_make_table(script *s) {
    const int64_t rows = THIN_MIN_ROWS + choose(&s->in, 40),
                  depth = THIN_MIN_DEPTH + choose(&s->in, 4);
    op_node node = {.code = OP_RANDOM_UNIFORM};
    node.params.random =
        (random_params){choose(&s->in, 2) ? AD_FLOAT32 : AD_FLOAT16, AD_DEVICE,
                        choose(&s->in, 2) ? AD_SHAPE(rows, depth) : AD_SHAPE(depth, rows)};
    script_send_op(s, &node, 0, NULL, 1, true);
    s->table = s->actor->last_handle;
    script_send_op(s, &(op_node){.code = OP_SNAPSHOT}, 1, &s->table, 1, true);
    s->table = s->actor->last_handle;
}

static void choose_search(script *s, uint64_t table) {
    const array_desc *desc = script_peek(s, table);
    if (!desc || desc->rank != 2) return;
    const int side = desc->dim[0] < desc->dim[1];
    const int64_t depth = desc->dim[!side], count = choose(&s->in, 3);
    const ad_shape shape = count == 0 ? AD_SHAPE(depth)
                           : side     ? AD_SHAPE(count, depth)
                                      : AD_SHAPE(depth, count);
    uint64_t inputs[2];
    inputs[side] = table;
    inputs[!side] = script_array(s, choose(&s->in, 3) ? desc->dtype : AD_INT8, AD_DEVICE, shape);
    script_send_op(s, &(op_node){.code = OP_MATMUL}, 2, inputs, 1, true);

    uint64_t scores = s->actor->last_handle;
    if (choose(&s->in, 4) == 0) script_op(s);
    op_node top = {.code = OP_TOPK};
    top.params.ordering = (ordering_params){side ? -1 : 0, (ad_direction)choose(&s->in, 2),
                                            .k = choose_number(&s->in, 0, 40)};
    script_send_op(s, &top, 1, &scores, 2, true);
}

static void choose_ops(script *s) {
    static const op_code fusing[] = {OP_APPLY, OP_APPLY, OP_APPLY, OP_MAP, OP_CAST};
    for (int count = 1 + choose(&s->in, 6); count > 0; count--) {
        const size_t pick = (size_t)choose(&s->in, COUNT_OF(fusing) + 3);
        if (pick < COUNT_OF(fusing))
            script_this_op(s, fusing[pick]);
        else
            script_op(s);
    }
}

void script_frame_of_ops(script *s) {
    const uint64_t first = s->actor->last_handle + 1;
    begin(s, false);
    if (s->table) choose_search(s, s->table);
    choose_ops(s);
    for (uint64_t id = first; id < s->actor->last_handle; id++) {
        Arrayd__Release release = {MESSAGE(release), 1, &id};
        if (choose(&s->in, 4) < 3) script_gather(s, REQUEST(RELEASE, release, &release));
    }
    send_frame(s);
    s->gathering = NULL;
}

/* A graph's ids count from 0, so the actor's own numbering is set aside meanwhile. */
static size_t describe_graph(script *s, const uint64_t *captures, size_t capture_count) {
    const uint64_t last_handle = s->actor->last_handle;
    begin(s, true);
    add_input(s->actor->last_handle = 0, choose_dtype(&s->in), AD_RANK0);
    for (size_t i = 0; i < capture_count; i++) {
        uint64_t id = ++s->actor->last_handle;
        append_to_graph(&(Arrayd__Graph){MESSAGE(graph), .n_captures = 1, .captures = &id});
        const array_desc *desc = peer_peek(&s->actor->peer, captures[i]);
        if (desc) predict(id, desc);
    }
    if (s->table && capture_count > 0) choose_search(s, 1); /* the first capture */
    choose_ops(s);
    uint64_t outputs[] = {s->actor->last_handle, script_old_handle(s)};
    const size_t output_count = 1 + (size_t)choose(&s->in, 2);
    append_to_graph(
        &(Arrayd__Graph){MESSAGE(graph), .n_outputs = output_count, .outputs = outputs});
    s->gathering = NULL;
    s->actor->last_handle = last_handle;
    return output_count;
}

static void replay(script *s, uint64_t graph, uint64_t *inputs, size_t input_count,
                   size_t output_count) {
    uint64_t outputs[] = {script_new_handle(s), output_count > 1 ? script_new_handle(s) : 0};
    Arrayd__Replay message = {MESSAGE(replay), graph, input_count, inputs, output_count, outputs};
    script_send(s, REQUEST(REPLAY, replay, &message), choose(&s->in, 2));
}

void script_graph(script *s) {
    uint64_t captures[MAX_GRAPH_CAPTURES_USED], inputs[MAX_INPUTS];
    const size_t capture_count = (size_t)choose(&s->in, MAX_GRAPH_CAPTURES_USED + 1);
    for (size_t i = 0; i < capture_count; i++) {
        if (!rarely(&s->in)) script_this_op(s, OP_SNAPSHOT);
        captures[i] = i == 0 && s->table ? s->table : s->actor->last_handle;
    }
    const size_t output_count = describe_graph(s, captures, capture_count);
    Arrayd__Define define = {MESSAGE(define),
                             script_new_handle(s),
                             {gathered.size, gathered.bytes},
                             capture_count,
                             captures};
    if (!script_send(s, REQUEST(DEFINE, define, &define), false)) return;
    for (int i = 0; i < gathered.input_count; i++)
        inputs[i] =
            script_array(s, gathered.inputs[i].dtype, AD_DEVICE, desc_shape(&gathered.inputs[i]));
    for (int count = 1 + choose(&s->in, REPLAYS); count > 0; count--)
        replay(s, define.handle, inputs, (size_t)gathered.input_count, output_count);
}

/* Of whatever is at hand, which may be a graph that a fork passed on. */
void script_replay(script *s) {
    const uint64_t graph = script_old_handle(s);
    uint64_t inputs[3];
    const size_t input_count = 1 + (size_t)choose(&s->in, COUNT_OF(inputs));
    for (size_t i = 0; i < input_count; i++)
        inputs[i] = script_old_handle(s);
    replay(s, graph, inputs, input_count, 1 + (size_t)choose(&s->in, 2));
}
