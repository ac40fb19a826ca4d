#include "cpu/evaluate.h"

#include <assert.h>
#include <stdlib.h>

#include "common/constant.h"
#include "cpu/cpu.h"
#include "cpu/loops.h"

/* Where a step finds an argument or leaves its result. */
typedef struct place {
    enum { IN_STEP, IN_INPUT, IN_BLOCK, IN_RESULT } kind;
    int index; /* of the input, or of the worker's block */
} place;

typedef struct step {
    block_loop *loop;
    place out, arg[3];
    element constant; /* what IN_STEP refers to */
} step;

struct evaluator {
    char *blocks;
    size_t block_bytes, worker_bytes;
    int step_count;
    step steps[];
};

/* Gives each value a block from its definition to its last use. */
typedef struct block_allocator {
    int block_count, free_count;
    uint16_t free_blocks[EXPR_MAX_INSTRUCTIONS];
    uint16_t last_use[EXPR_MAX_INSTRUCTIONS];
    place home[EXPR_MAX_INSTRUCTIONS];
} block_allocator;

static void allocator_init(block_allocator *a, const expression *expr) {
    a->block_count = a->free_count = 0;
    for (int at = 0; at < expr->count; at++)
        for (int i = 0; i < instruction_arity(&expr->code[at]); i++)
            a->last_use[expr->code[at].arg[i]] = (uint16_t)at;
}

static place take_block(block_allocator *a) {
    return (place){IN_BLOCK, a->free_count ? a->free_blocks[--a->free_count] : a->block_count++};
}

static void free_dead_arguments(block_allocator *a, const instruction *in, int at) {
    for (int i = 0; i < instruction_arity(in); i++) {
        const int value = in->arg[i];
        if (a->home[value].kind != IN_BLOCK || a->last_use[value] != at) continue;
        a->free_blocks[a->free_count++] = (uint16_t)a->home[value].index;
        a->last_use[value] = 0; /* it may be the next argument too */
    }
}

/* All of a step but `out`. */
static step step_for(const expression *expr, const instruction *in, const place *home) {
    const size_t size = ad_dtype_size(in->dtype);
    step s = {0};
    switch (in->kind) {
    case INSTRUCTION_INPUT:
        s.loop = copy_loop(size);
        s.arg[0] = (place){IN_INPUT, in->arg[0]};
        break;
    case INSTRUCTION_CONSTANT:
        s.loop = fill_loop(size);
        s.constant = constant_value(&expr->constants[in->arg[0]], in->dtype);
        break;
    case INSTRUCTION_CAST: s.loop = cast_loop(in->dtype, in->arg_dtype); break;
    default: s.loop = function_loop(in->function, in->arg_dtype);
    }
    for (int i = 0; i < instruction_arity(in); i++)
        s.arg[i] = home[in->arg[i]];
    return s;
}

static void compile(evaluator *e, const expression *expr) {
    block_allocator a;
    allocator_init(&a, expr);
    size_t widest = 0;
    e->step_count = 0;
    for (int at = 0; at < expr->count; at++) {
        const instruction *in = &expr->code[at];
        const bool last = at == expr->count - 1;
        if (in->kind == INSTRUCTION_INPUT && !last) {
            a.home[at] = (place){IN_INPUT, in->arg[0]};
            continue;
        }
        step *s = &e->steps[e->step_count++];
        *s = step_for(expr, in, a.home);
        /* The result may be wider than an argument, so it never takes an argument's block. */
        s->out = a.home[at] = last ? (place){IN_RESULT} : take_block(&a);
        free_dead_arguments(&a, in, at);
        if (!last && ad_dtype_size(in->dtype) > widest) widest = ad_dtype_size(in->dtype);
    }
    e->block_bytes = widest * BLOCK_LENGTH;
    e->worker_bytes = e->block_bytes * (size_t)a.block_count;
}

ad_status evaluator_create(const expression *expr, int workers, evaluator **out, ad_error *err) {
    assert(expr->count > 0 && !expr->overflowed);
    evaluator *e = malloc(sizeof *e + (size_t)expr->count * sizeof e->steps[0]);
    if (e) {
        compile(e, expr);
        const size_t bytes = e->worker_bytes * (size_t)workers;
        e->blocks = bytes ? aligned_alloc(CACHE_LINE, bytes) : NULL;
        if (e->blocks || !bytes) {
            *out = e;
            return AD_OK;
        }
    }
    free(e);
    return fail(err, AD_OUT_OF_MEMORY, "no memory is left to evaluate an expression.");
}

void evaluator_destroy(evaluator *e) {
    if (e) free(e->blocks);
    free(e);
}

static void *block_at(const evaluator *e, int worker, int index) {
    return e->blocks + (size_t)worker * e->worker_bytes + (size_t)index * e->block_bytes;
}

void evaluator_run(const evaluator *e, int worker, const void *const *inputs, int64_t count,
                   void *out) {
    assert(count <= BLOCK_LENGTH);
    for (const step *s = e->steps; s < e->steps + e->step_count; s++) {
        const void *arg[3];
        for (int i = 0; i < 3; i++) {
            const place p = s->arg[i];
            arg[i] = p.kind == IN_STEP    ? &s->constant
                     : p.kind == IN_INPUT ? inputs[p.index]
                                          : block_at(e, worker, p.index);
        }
        void *result = s->out.kind == IN_RESULT ? out : block_at(e, worker, s->out.index);
        s->loop(result, arg[0], arg[1], arg[2], count);
    }
}
