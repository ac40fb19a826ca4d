/* A bitonic network over positions, in the form where every comparison points the same way: the
 * first step of each merge pairs slots with their mirror images. A slot past the end of a row then
 * acts as if it held the largest element, so its comparisons are skipped and any length works.
 *
 * A step's comparisons are independent, so they go through the evaluator a block at a time. */
#include <string.h>

#include "cpu/evaluate.h"
#include "cpu/gather.h"

/* One task runs all the steps that stay within this many slots. */
#define TILE_SLOTS 2048
#define WIDE_TASK_PAIRS (1 << 15)

#define BLOCK_BYTES (BLOCK_LENGTH * 16)

typedef struct network {
    const network_plan *plan;
    int64_t rows, length;
    evaluator *less;
    bool used[EXPR_MAX_INPUTS];
    int64_t input_bytes[EXPR_MAX_INPUTS];
    char *blocks; /* for each worker, one for each input */

    /* The step that the tasks now running start with. */
    int64_t merge, distance;
} network;

/* Comparisons that wait for a full block. */
typedef struct pending {
    const network *net;
    int worker;
    int64_t count;
    int64_t row[BLOCK_LENGTH];
    uint32_t *low[BLOCK_LENGTH], *high[BLOCK_LENGTH];
} pending;

static int input_count(const network_plan *plan) {
    return 2 * plan->operand_count + plan->capture_count;
}

static char *block_of(const network *net, int worker, int input) {
    return net->blocks + ((int64_t)worker * input_count(net->plan) + input) * BLOCK_BYTES;
}

INLINE void fetch(char *block, const row_set *from, int64_t size, const pending *p,
                  const uint32_t *positions) {
    const char *data = from->data;
    const int64_t stride = from->stride, count = p->count;
    for (int64_t i = 0; i < count; i++)
        memcpy(block + i * size, data + (p->row[i] * stride + positions[i]) * size, (size_t)size);
}

/* The element that came later goes first only if it is less, which keeps ties in order. */
static void settle(pending *p) {
    const network *net = p->net;
    const int operands = net->plan->operand_count;
    const int64_t count = p->count;
    if (count == 0) return;
    uint32_t earlier[BLOCK_LENGTH], later[BLOCK_LENGTH];
    for (int64_t i = 0; i < count; i++) {
        const uint32_t a = *p->low[i], b = *p->high[i];
        earlier[i] = a < b ? a : b;
        later[i] = a ^ b ^ earlier[i];
    }

    const void *inputs[EXPR_MAX_INPUTS];
    for (int input = 0; input < input_count(net->plan); input++) {
        char *block = block_of(net, p->worker, input);
        inputs[input] = block;
        if (input >= 2 * operands || !net->used[input]) continue;
        const row_set *from = &net->plan->operands[input % operands];
        WITH_ELEMENT_SIZE(net->input_bytes[input],
                          fetch(block, from, size, p, input < operands ? later : earlier))
    }
    uint8_t overtakes[BLOCK_LENGTH];
    evaluator_run(net->less, p->worker, inputs, count, overtakes);

    for (int64_t i = 0; i < count; i++) {
        const uint32_t change = (earlier[i] ^ later[i]) & -(uint32_t)(overtakes[i] != 0);
        *p->low[i] = earlier[i] ^ change;
        *p->high[i] = later[i] ^ change;
    }
    p->count = 0;
}

/* Queues comparisons [first, end) of one step of one row. Comparison i has the i-th slot whose
 * `distance` bit is clear. */
static void compare(pending *p, int64_t row, int64_t merge, int64_t distance, int64_t first,
                    int64_t end) {
    const int64_t length = p->net->length, partner = 2 * distance == merge ? merge - 1 : distance;
    uint32_t *order = p->net->plan->order + row * length;
    int64_t count = p->count;
    for (int64_t i = first; i < end; i++) {
        const int64_t low = i + (i & -distance), high = low ^ partner;
        if (high >= length) continue;
        p->row[count] = row;
        p->low[count] = order + low;
        p->high[count] = order + high;
        if (++count < BLOCK_LENGTH) continue;
        p->count = count;
        settle(p);
        count = 0;
    }
    p->count = count;
}

static int64_t padded_length(const network *net) {
    int64_t slots = 1;
    while (slots < net->length)
        slots *= 2;
    return slots;
}

static int64_t tile_slots(const network *net) {
    return min64(padded_length(net), TILE_SLOTS);
}

static int64_t tile_count(const network *net) {
    return divide_up(net->rows, TILE_SLOTS / tile_slots(net)) * divide_up(net->length, TILE_SLOTS);
}

/* A tile is some whole rows, or part of one. It is sorted, or gets the end of a longer merge. */
static void tile_task(void *context, int64_t index, int worker) {
    const network *net = context;
    const int64_t slots = tile_slots(net), per_row = divide_up(net->length, TILE_SLOTS);
    const int64_t first_row = index / per_row * (TILE_SLOTS / slots);
    const int64_t end_row = min64(first_row + TILE_SLOTS / slots, net->rows);
    const int64_t first = index % per_row * slots;
    for (int64_t row = first_row; net->merge == 2 && row < end_row; row++)
        for (int64_t i = first; i < min64(first + slots, net->length); i++)
            net->plan->order[row * net->length + i] = (uint32_t)i;

    pending p = {.net = net, .worker = worker};
    for (int64_t merge = net->merge; merge <= max64(slots, net->merge); merge *= 2)
        for (int64_t distance = min64(merge, slots) / 2; distance > 0; distance /= 2) {
            for (int64_t row = first_row; row < end_row; row++)
                compare(&p, row, merge, distance, first / 2, (first + slots) / 2);
            settle(&p);
        }
}

static int64_t wide_tasks_per_row(const network *net) {
    return divide_up(padded_length(net) / 2, WIDE_TASK_PAIRS);
}

/* Part of one step that reaches across tiles. */
static void wide_task(void *context, int64_t index, int worker) {
    const network *net = context;
    const int64_t first = index % wide_tasks_per_row(net) * WIDE_TASK_PAIRS;
    pending p = {.net = net, .worker = worker};
    compare(&p, index / wide_tasks_per_row(net), net->merge, net->distance, first,
            min64(first + WIDE_TASK_PAIRS, padded_length(net) / 2));
    settle(&p);
}

static ad_status run_network(stream *s, network *net, ad_error *err) {
    net->merge = 2;
    TRY(cpu_run(s, tile_count(net), tile_task, net, err));
    for (net->merge = 2 * TILE_SLOTS; net->merge / 2 < net->length; net->merge *= 2) {
        for (net->distance = net->merge / 2; net->distance >= TILE_SLOTS; net->distance /= 2)
            TRY(cpu_run(s, net->rows * wide_tasks_per_row(net), wide_task, net, err));
        TRY(cpu_run(s, tile_count(net), tile_task, net, err));
    }
    return AD_OK;
}

/* Notes which inputs the comparator reads, and fills the blocks of its captures. */
static void prepare_inputs(network *net, int workers) {
    const network_plan *plan = net->plan;
    for (const instruction *in = plan->less->code; in < plan->less->code + plan->less->count;
         in++) {
        if (in->kind != INSTRUCTION_INPUT) continue;
        const int input = in->arg[0], capture = input - 2 * plan->operand_count;
        const size_t bytes = ad_dtype_size((ad_dtype)in->dtype);
        net->used[input] = true;
        net->input_bytes[input] = (int64_t)bytes;
        for (int worker = 0; capture >= 0 && worker < workers; worker++)
            for (size_t i = 0; i < BLOCK_LENGTH; i++)
                memcpy(block_of(net, worker, input) + i * bytes, plan->captures[capture], bytes);
    }
}

ad_status cpu_sort_network(stream *s, const network_plan *plan, ad_error *err) {
    network net = {
        .plan = plan, .rows = plan->operands[0].count, .length = plan->operands[0].length};
    const int workers = cpu_width(s, tile_count(&net)); /* no step has more wide tasks than tiles */
    const size_t bytes = (size_t)workers * (size_t)input_count(plan) * BLOCK_BYTES;
    void *blocks = NULL;
    ad_status status = evaluator_create(plan->less, workers, &net.less, err);
    if (status == AD_OK) status = cpu_alloc(s, bytes, &blocks, err);
    if (status == AD_OK) {
        net.blocks = blocks;
        prepare_inputs(&net, workers);
        status = run_network(s, &net, err);
    }
    cpu_release(s, blocks, bytes);
    evaluator_destroy(net.less);
    return status;
}
