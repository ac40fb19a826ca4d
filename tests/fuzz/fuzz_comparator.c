/* Comparators, compiled and used to sort. Whatever one says, each row must come out a permutation
 * of itself, with its operands moved together and no bit changed. */
#include "script.h"

#define MAX_KEYS 3
#define MAX_SIZE 600

static int sorts_passed, sorts_refused;

typedef struct operand {
    ad_dtype dtype;
    _Alignas(16) uint8_t data[MAX_SIZE * 16];
} operand;

static uint64_t upload(script *s, const operand *x, ad_shape shape, int64_t size) {
    op_node node;
    node.code = OP_ALLOC;
    node.params.form = (form_params){x->dtype, AD_DEVICE, .shape = shape};
    script_send_op(s, &node, 0, NULL, 1, true);
    Arrayd__Write write = {MESSAGE(write), s->actor->last_handle, 0, size,
                           .data = {(size_t)size * ad_dtype_size(x->dtype), (uint8_t *)x->data}};
    script_send(s, REQUEST(WRITE, write, &write), true);
    return s->actor->last_handle;
}

/* NULL only if time ran out. */
static const uint8_t *download(script *s, uint64_t id, int64_t size) {
    Arrayd__Read read = {MESSAGE(read), id, 0, size};
    const Arrayd__Reply *reply = script_send(s, REQUEST(READ, read, &read), false);
    require(reply || rig_ran_out_of_time(), "a result cannot be read");
    return reply ? reply->data.data : NULL;
}

/* The last operand holds each element's first position. */
static void check_results(script *s, const operand *operands, int count, ad_shape shape, int axis) {
    const int64_t size = shape.dim[0] * shape.dim[1], columns = shape.dim[1];
    const uint64_t first = s->actor->last_handle - (uint64_t)count + 1;
    const uint8_t *got = download(s, s->actor->last_handle, size);
    if (!got) return;
    uint16_t from[MAX_SIZE];
    bool seen[MAX_SIZE] = {false};
    memcpy(from, got, (size_t)size * sizeof from[0]);
    for (int64_t i = 0; i < size; i++) {
        const bool same_row =
            axis ? from[i] / columns == i / columns : from[i] % columns == i % columns;
        require(from[i] < size && same_row && !seen[from[i]], "the result is no permutation");
        seen[from[i]] = true;
    }
    for (int k = 0; k < count - 1 && (got = download(s, first + (uint64_t)k, size)); k++) {
        const size_t item = ad_dtype_size(operands[k].dtype);
        for (int64_t i = 0; i < size; i++)
            require(memcmp(got + (size_t)i * item, operands[k].data + from[i] * item, item) == 0,
                    "operand %d did not move with the others", k);
    }
}

static void sort_once(script *s) {
    static operand operands[MAX_KEYS + 1], captured;
    static term terms[MAX_TERMS];
    choices *c = &s->in;
    const int keys = 1 + choose(c, MAX_KEYS), captures = choose(c, 3), axis = choose(c, 2);
    ad_shape shape = {2};
    shape.dim[axis] = 1 + (rarely(c) ? choose(c, MAX_SIZE / 3) : choose(c, 20));
    shape.dim[!axis] = 1 + choose(c, 3);
    const int64_t size = shape.dim[0] * shape.dim[1];

    uint64_t inputs[OP_MAX_INPUTS];
    for (int i = 0; i < keys; i++) {
        operands[i].dtype = choose_dtype(c);
        choose_data(c, operands[i].data, (size_t)size * ad_dtype_size(operands[i].dtype));
    }
    operands[keys].dtype = AD_UINT16;
    for (uint16_t i = 0; i < (uint16_t)size; i++)
        memcpy(operands[keys].data + i * sizeof i, &i, sizeof i);
    for (int i = 0; i <= keys; i++)
        inputs[i] = upload(s, &operands[i], shape, size);
    for (int i = 0; i < captures; i++) {
        captured.dtype = choose_dtype(c);
        choose_data(c, captured.data, ad_dtype_size(captured.dtype));
        inputs[keys + 1 + i] = upload(s, &captured, AD_RANK0, 1);
    }

    op_node node;
    node.code = OP_SORT;
    node.params.ordering =
        (ordering_params){axis, (ad_direction)choose(c, 2), .captures = captures};
    node.params.ordering.less = choose_comparator(c, keys + 1, captures, terms);
    const bool sorted = script_send_op(s, &node, keys + 1 + captures, inputs, keys + 1, false);
    if (sorted) check_results(s, operands, keys + 1, shape, axis);
    ++*(sorted ? &sorts_passed : &sorts_refused);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    script s = {{data, data + size}};
    s.actor = &s.actors[0];
    rig_begin(RIG_CPU);
    if (choose(&s.in, 2)) rig_tighten_scratch();
    peer_connect(&s.actor->peer, RIG_USER);
    sort_once(&s);
    peer_hang_up(&s.actor->peer);
    rig_end();
    return 0;
}

size_t fuzz_example(choices *random, uint8_t out[MAX_INPUT_BYTES]) {
    const size_t size = 128;
    choose_bytes(random, out, size);
    return size;
}

void fuzz_require_reach(void) {
    require(sorts_passed > 100 && sorts_refused > 100, "%d sorts passed, and %d were refused",
            sorts_passed, sorts_refused);
}
