/* Runs a grid, a block at a time, with a fibre for each thread. A warp runs as far as it can before
 * the next starts, and within it each lane does, so a missing barrier shows as a wrong result in
 * one of the two orders. */
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "fibre.h"
#include "sim.h"

#define MAX_THREADS 1024
#define MAX_SHARED_ARRAYS 64
#define UNDEFINED_VALUE 0xa5a5a5a5a5a5a5a5

typedef enum thread_state { RUNNABLE, IN_WARP_OP, AT_BARRIER, FINISHED } thread_state;

typedef struct gpu_thread {
    fibre fibre;
    thread_state state;
    int site; /* which barrier, or which sim_warp_op */
    unsigned mask;
    int source;
    uint64_t value, result;
} gpu_thread;

typedef struct shared_array {
    int site;
    void *memory;
    size_t bytes;
} shared_array;

/* Held for a whole launch; it guards everything below. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static const sim_launch *launch;
static bool reversed, faulted;
static gpu_thread threads[MAX_THREADS];
static shared_array shared[MAX_SHARED_ARRAYS]; /* the first is the dynamic one */
static int shared_count;
static size_t static_shared_bytes;
static sim_machine machine;

#define FAULT(error, format, ...) \
    (faulted = true, sim_fault(error, "block %u: " format, machine.block.x, __VA_ARGS__))

static unsigned in_order(unsigned turn, unsigned count) {
    return reversed ? count - 1 - turn : turn;
}

/* ---- Called by threads --------------------------------------------------------------------- */

static uint64_t suspend(thread_state state, int site, uint64_t value) {
    gpu_thread *self = &threads[machine.thread.x];
    self->state = state;
    self->site = site;
    self->value = value;
    fibre_yield(&self->fibre);
    return self->result;
}

static void thread_main(void) {
    for (;;) {
        launch->kernel->run(launch->params);
        suspend(FINISHED, 0, 0);
    }
}

static int barrier(int site, int predicate) {
    return (int)suspend(AT_BARRIER, site, (uint64_t)predicate);
}

static unsigned long long warp_op(sim_warp_op op, unsigned mask, unsigned long long value,
                                  int source) {
    const unsigned id = machine.thread.x;
    if (!(mask >> id % 32 & 1))
        FAULT(cudaErrorIllegalInstruction, "thread %u is not in its own mask %#x", id, mask);
    threads[id].mask = mask;
    threads[id].source = source;
    return suspend(IN_WARP_OP, (int)op, value);
}

static void *add_shared(int site, size_t bytes) {
    assert(shared_count < MAX_SHARED_ARRAYS);
    void *memory = sim_guarded_alloc(bytes);
    assert(memory);
    shared[shared_count++] = (shared_array){site, memory, bytes};
    return memory;
}

static void *static_shared(int site, unsigned long bytes) {
    for (int i = 1; i < shared_count; i++)
        if (shared[i].site == site) return shared[i].memory;
    static_shared_bytes += (bytes + 15) / 16 * 16;
    if (static_shared_bytes > SIM_DEFAULT_SHARED_BYTES ||
        static_shared_bytes + launch->dynamic_shared_bytes > launch->shared_limit)
        FAULT(cudaErrorLaunchFailure, "too much shared memory: %zu static bytes and %zu dynamic",
              static_shared_bytes, launch->dynamic_shared_bytes);
    return add_shared(site, bytes);
}

/* ---- The scheduler ------------------------------------------------------------------------- */

#define EACH_LANE(lane, set) \
    for (unsigned rest = (set), lane; rest && (lane = __builtin_ctz(rest), 1); rest &= rest - 1)

static void finish_warp_op(gpu_thread *lanes, unsigned group, sim_warp_op op) {
    unsigned ballot = 0;
    if (op == SIM_BALLOT)
        EACH_LANE (i, group)
            ballot |= (unsigned)lanes[i].value << i;
    EACH_LANE (i, group) {
        gpu_thread *lane = &lanes[i];
        lane->state = RUNNABLE;
        lane->result = ballot;
        if (op == SIM_SHUFFLE)
            lane->result = group >> lane->source & 1 ? lanes[lane->source].value : UNDEFINED_VALUE;
        for (unsigned j = 0; op == SIM_MATCH && j < 32; j++)
            if (group >> j & 1 && lanes[j].value == lane->value) lane->result |= 1U << j;
    }
}

/* An operation is over once every lane in its mask that has not returned has come to it. */
static bool finish_warp_ops(gpu_thread *lanes, unsigned count) {
    unsigned alive = 0, waiting = 0;
    for (unsigned i = 0; i < count; i++) {
        alive |= (unsigned)(lanes[i].state != FINISHED) << i;
        waiting |= (unsigned)(lanes[i].state == IN_WARP_OP) << i;
    }
    bool progress = false;
    for (unsigned left = waiting; left;) {
        const gpu_thread *first = &lanes[__builtin_ctz(left)];
        unsigned group = 0;
        EACH_LANE (i, left)
            group |= (unsigned)(lanes[i].mask == first->mask && lanes[i].site == first->site) << i;
        left &= ~group;
        if (group != (first->mask & alive)) continue;
        finish_warp_op(lanes, group, (sim_warp_op)first->site);
        progress = true;
    }
    if (waiting && !progress)
        FAULT(cudaErrorIllegalInstruction, "lanes %#x of warp %td wait for lanes that never come",
              waiting, (lanes - threads) / 32);
    return progress;
}

static void run_warp(unsigned first) {
    const unsigned count = launch->threads - first < 32 ? launch->threads - first : 32;
    do {
        for (unsigned turn = 0; turn < count && !faulted; turn++) {
            machine.thread.x = first + in_order(turn, count);
            gpu_thread *thread = &threads[machine.thread.x];
            if (thread->state == RUNNABLE) fibre_resume(&thread->fibre);
        }
    } while (!faulted && finish_warp_ops(&threads[first], count));
}

/* Every thread must be at one barrier, or else every thread must have returned. */
static bool pass_barrier(void) {
    uint64_t votes = 0;
    for (unsigned i = 0; i < launch->threads; i++) {
        if (threads[i].state != threads[0].state || threads[i].site != threads[0].site) {
            FAULT(cudaErrorIllegalInstruction, "threads 0 and %u diverge at a barrier", i);
            return false;
        }
        votes += threads[i].value;
    }
    const bool more = threads[0].state == AT_BARRIER;
    for (unsigned i = 0; i < launch->threads; i++) {
        threads[i].state = RUNNABLE;
        threads[i].result = votes;
    }
    return more;
}

static void run_block(void) {
    const unsigned warps = (launch->threads + 31) / 32;
    do {
        for (unsigned turn = 0; turn < warps; turn++)
            run_warp(32 * in_order(turn, warps));
    } while (!faulted && pass_barrier());

    for (int i = 0; i < shared_count; i++) {
        if (!sim_guards_intact(shared[i].memory, shared[i].bytes))
            FAULT(cudaErrorIllegalAddress, "wrote outside %zu shared bytes", shared[i].bytes);
        sim_fill_garbage(shared[i].memory, shared[i].bytes);
    }
}

void sim_run(const sim_launch *next) {
    const char *order = getenv("ARRAYD_SIM_ORDER");
    pthread_mutex_lock(&lock);
    launch = next;
    reversed = order && strcmp(order, "reverse") == 0;
    machine = (sim_machine){
        .block_dim = {launch->threads, 1, 1},
        .grid_dim = {launch->blocks, 1, 1},
        .dynamic_shared = add_shared(-1, launch->dynamic_shared_bytes),
        .static_shared = static_shared,
        .barrier = barrier,
        .warp = warp_op,
    };
    *launch->kernel->machine = &machine;
    for (unsigned i = 0; i < launch->threads; i++)
        if (!threads[i].fibre.stack) fibre_init(&threads[i].fibre, thread_main);

    /* A fault leaves fibres half way, and nothing runs after it. */
    for (unsigned turn = 0; turn < launch->blocks && !faulted; turn++) {
        machine.block.x = in_order(turn, launch->blocks);
        run_block();
    }

    while (shared_count > 0) {
        shared_count--;
        sim_guarded_free(shared[shared_count].memory, shared[shared_count].bytes);
    }
    static_shared_bytes = 0;
    pthread_mutex_unlock(&lock);
}
