/* Sequences of requests over two connections. Each runs on the CPU back end, and again on the one
 * that defers work and fills new memory with garbage. The replies must agree, so a missing fence or
 * a read of unwritten memory shows. */
#include <xxhash.h>

#include "script.h"

#define MAX_CALLS 1024
#define MAX_REQUEST_KINDS 128

typedef struct outcome {
    uint64_t requests; /* a hash of all so far */
    Arrayd__Code code;
    uint64_t data; /* a hash */
} outcome;

static outcome on_cpu[MAX_CALLS];
static int calls_on_cpu, calls;
static uint64_t requests;
static rig_backend running;
static bool comparable, fusion_differs;

static bool op_passed[OP_END], kind_passed[MAX_REQUEST_KINDS];
static int data_compared, quotas_reached;
static uint64_t queries_served[RIG_BACKENDS];

/* The back ends need different amounts of temporary memory, so either may run out alone. */
static bool ran_out(const outcome *o) {
    return o->code == ARRAYD__CODE__CODE_QUOTA_EXCEEDED ||
           o->code == ARRAYD__CODE__CODE_OUT_OF_MEMORY;
}

/* Fusion changes no bits, but it may change which of two errors comes first. */
static void compare(const outcome *expected, const outcome *got, bool has_data) {
    comparable =
        expected->requests == got->requests &&
        (expected->code == got->code || !(ran_out(expected) || ran_out(got) || fusion_differs));
    if (!comparable) return;
    require(expected->code == got->code && expected->data == got->data,
            "the back ends differ at call %d, with codes %d and %d", calls, expected->code,
            got->code);
    data_compared += has_data;
}

static void observe(const Arrayd__Request *request, ProtobufCBinaryData frame,
                    const Arrayd__Reply *reply) {
    if (request->kind_case != ARRAYD__REQUEST__KIND_ATTACH) /* tokens are random */
        requests = XXH3_64bits_withSeed(frame.data, frame.len, requests);
    if (!reply || calls == MAX_CALLS) return;
    const outcome got = {requests, reply->error ? reply->error->code : ARRAYD__CODE__CODE_OK,
                         XXH3_64bits(reply->data.data, reply->data.len)};
    if (running == RIG_CPU)
        on_cpu[calls_on_cpu++] = got;
    else if (comparable && calls < calls_on_cpu)
        compare(&on_cpu[calls], &got, reply->data.len > 0);
    calls++;

    quotas_reached += ran_out(&got);
    if (reply->error) return;
    kind_passed[request->kind_case] = true;
    if (request->kind_case == ARRAYD__REQUEST__KIND_OP) op_passed[request->op->code] = true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    calls_on_cpu = 0;
    comparable = true;
    fusion_differs = size % 4 >= 2;
    const bool searches = size % 128 == 2;
    for (running = RIG_CPU; running < RIG_BACKENDS; running++) {
        requests = calls = 0;
        rig_begin(running);
        if (searches) rig_make_room_for_table();
        if (size % 2) rig_tighten_scratch();
        script s = {{data, data + size},
                    observe,
                    .searches = searches,
                    .never_fuses = fusion_differs && running == RIG_CPU};
        script_run(&s);
        queries_served[running] += s.queries_served;
        rig_end();
    }
    return 0;
}

size_t fuzz_example(choices *random, uint8_t out[MAX_INPUT_BYTES]) {
    const size_t size = 16 + 2 * (size_t)choose(random, 256);
    choose_bytes(random, out, size);
    return size;
}

void fuzz_require_reach(void) {
    for (op_code code = 1; code < OP_END; code++)
        require(op_passed[code], "no %s succeeded", op_lookup(code)->name);
    for (unsigned i = 0; i < arrayd__request__descriptor.n_fields; i++) {
        const ProtobufCFieldDescriptor *kind = &arrayd__request__descriptor.fields[i];
        require(kind_passed[kind->id], "no %s request succeeded", kind->name);
    }
    require(queries_served[RIG_CPU] > 0 && queries_served[RIG_DEFERRED] > 0,
            "no table was searched");
    require(data_compared > 100 && quotas_reached > 0, "%d reads compared, %d quotas reached",
            data_compared, quotas_reached);
}
