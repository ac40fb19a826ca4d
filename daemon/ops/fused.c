#include "ops/fused.h"

#include <assert.h>

bool tensor_equal(const tensor *a, const tensor *b) {
    return a->base == b->base && desc_same_view(&a->desc, &b->desc);
}

/* An array that a chain uses twice is read once. */
static int value_of(computation *to, const tensor *t) {
    if (t->fused) return t->fused->value;
    int leaf = 0;
    while (leaf < to->count && !tensor_equal(&to->in[leaf], t))
        leaf++;
    assert(leaf < EXPR_MAX_INPUTS);
    if (leaf == to->count) to->in[to->count++] = *t;
    return expr_input(&to->expr, leaf, t->desc.dtype);
}

static int splice(computation *to, const expression *expr, int input_count, const tensor *in) {
    int inputs[EXPR_MAX_INPUTS] = {0};
    for (int i = 0; i < input_count; i++)
        inputs[i] = value_of(to, &in[i]);
    const int value = expr_splice(&to->expr, expr, inputs);
    assert(!to->expr.overflowed);
    return value;
}

void fused_define(fused *out, const expression *expr, int input_count, const tensor *in) {
    out->value = splice(out->chain, expr, input_count, in);
}

/* Leaves that only other parts of the chain read need not even broadcast to this op's shape. */
static void drop_unread(computation *o) {
    int moved_to[EXPR_MAX_INPUTS] = {0}, kept = 0;
    bool read[EXPR_MAX_INPUTS] = {false};
    for (const instruction *in = o->expr.code; in < o->expr.code + o->expr.count; in++)
        if (in->kind == INSTRUCTION_INPUT) read[in->arg[0]] = true;
    for (int i = 0; i < o->count; i++)
        if (read[i]) o->in[moved_to[i] = kept++] = o->in[i];
    for (instruction *in = o->expr.code; in < o->expr.code + o->expr.count; in++)
        if (in->kind == INSTRUCTION_INPUT) in->arg[0] = (uint16_t)moved_to[in->arg[0]];
    o->count = kept;
}

void computation_resolve(const expression *expr, int input_count, const tensor *in,
                         computation *out) {
    const computation *chain = NULL;
    for (int i = 0; i < input_count; i++)
        if (in[i].fused) chain = in[i].fused->chain;
    out->count = chain ? chain->count : input_count;
    expr_copy(&out->expr, chain ? &chain->expr : expr);
    for (int i = 0; i < out->count; i++)
        out->in[i] = chain ? chain->in[i] : in[i];
    if (!chain) return;
    expr_finish(&out->expr, splice(out, expr, input_count, in));
    drop_unread(out);
}
