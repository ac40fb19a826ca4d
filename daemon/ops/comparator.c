/* Recognises comparators that are chains of keys, by meaning and not by spelling.
 *
 * A key is any f for which the comparator compares f(left) with f(right). Two values of a key stand
 * in one of four relations, and the comparator is logic over those. Running that logic with three
 * truth values shows whether one key settles the result whatever the others are; that key leads the
 * chain, and the search goes on with it tied. Every conclusion holds for all data. */
#include <string.h>

#include "common/constant.h"
#include "ops/sort_order.h"

/* Sets of relations between a key's left and right value. */
enum { BELOW = 1, SAME = 2, ABOVE = 4, UNORDERED = 8, ANY_ORDER = BELOW | SAME | ABOVE };

enum { LEFT = 1, RIGHT = 2 };

typedef enum truth { NO, YES, UNKNOWN } truth;

typedef struct instruction_facts {
    uint16_t shape; /* the first instruction that computes the same, if sides are not told apart */
    uint8_t sides;  /* whose elements it depends on */
    uint8_t holds;  /* if it compares a key, the relations in which it is true; else 0 */
    uint8_t key;
} instruction_facts;

typedef struct analysis {
    const expression *less;
    int operands;
    instruction_facts facts[EXPR_MAX_INSTRUCTIONS];
    int key_count;
    struct candidate {
        int value;        /* an instruction that computes it on the left */
        uint8_t possible; /* the relations that are still assumed possible */
        bool chained;
    } keys[MAX_SORT_KEYS];
} analysis;

static bool same_constant(const expression *e, const instruction *a, const instruction *b) {
    const element first = constant_value(&e->constants[a->arg[0]], (ad_dtype)a->dtype);
    const element second = constant_value(&e->constants[b->arg[0]], (ad_dtype)b->dtype);
    return memcmp(first.bytes, second.bytes, sizeof first.bytes) == 0;
}

static int as_left_input(const analysis *an, int input) {
    return input < 2 * an->operands ? input % an->operands : input;
}

static bool same_shape(const analysis *an, const instruction *a, const instruction *b) {
    if (a->kind != b->kind || a->function != b->function || a->dtype != b->dtype) return false;
    if (a->kind == INSTRUCTION_CONSTANT) return same_constant(an->less, a, b);
    if (a->kind == INSTRUCTION_INPUT)
        return as_left_input(an, a->arg[0]) == as_left_input(an, b->arg[0]);
    for (int i = 0; i < instruction_arity(a); i++)
        if (an->facts[a->arg[i]].shape != an->facts[b->arg[i]].shape) return false;
    return true;
}

static uint8_t relations_of(const instruction *in) {
    if (in->kind != INSTRUCTION_CALL) return 0;
    switch (in->function) {
    case AD_EQUAL: return SAME;
    case AD_NOT_EQUAL: return BELOW | ABOVE | UNORDERED;
    case AD_LESS: return BELOW;
    case AD_LESS_EQUAL: return BELOW | SAME;
    case AD_GREATER: return ABOVE;
    case AD_GREATER_EQUAL: return ABOVE | SAME;
    default: return 0;
    }
}

static uint8_t mirrored(uint8_t relations) {
    return (uint8_t)((relations & (SAME | UNORDERED)) | (relations & BELOW ? ABOVE : 0) |
                     (relations & ABOVE ? BELOW : 0));
}

static void note_comparison(analysis *an, const instruction *in, instruction_facts *facts) {
    const uint8_t holds = relations_of(in);
    if (!holds) return;
    const instruction_facts *a = &an->facts[in->arg[0]], *b = &an->facts[in->arg[1]];
    const bool forward = a->sides == LEFT && b->sides == RIGHT;
    const bool backward = a->sides == RIGHT && b->sides == LEFT;
    const dtype_kind kind = dtype_kind_of((ad_dtype)in->arg_dtype);
    if (!(forward || backward) || a->shape != b->shape || kind == KIND_COMPLEX) return;

    int key = 0;
    while (key < an->key_count && an->facts[an->keys[key].value].shape != a->shape)
        key++;
    if (key == MAX_SORT_KEYS) return;
    if (key == an->key_count)
        an->keys[an->key_count++] =
            (struct candidate){.value = in->arg[forward ? 0 : 1],
                               .possible = ANY_ORDER | (kind == KIND_FLOAT ? UNORDERED : 0)};
    facts->key = (uint8_t)key;
    facts->holds = forward ? holds : mirrored(holds);
}

static void gather_facts(analysis *an) {
    for (int i = 0; i < an->less->count; i++) {
        const instruction *in = &an->less->code[i];
        instruction_facts *facts = &an->facts[i];
        while (facts->shape < i && !same_shape(an, in, &an->less->code[facts->shape]))
            facts->shape++;
        if (in->kind == INSTRUCTION_INPUT && in->arg[0] < 2 * an->operands)
            facts->sides = in->arg[0] < an->operands ? LEFT : RIGHT;
        for (int a = 0; a < instruction_arity(in); a++)
            facts->sides |= an->facts[in->arg[a]].sides;
        note_comparison(an, in, facts);
    }
}

static truth choose(truth condition, truth a, truth b) {
    return condition == YES ? a : condition == NO ? b : a == b ? a : UNKNOWN;
}

static truth negate(truth a) {
    return choose(a, NO, YES);
}

static truth evaluate_logic(const expression *e, const instruction *in, const uint8_t *values) {
    if (in->dtype != AD_BOOL) return UNKNOWN;
    if (in->kind == INSTRUCTION_CONSTANT)
        return constant_value(&e->constants[in->arg[0]], AD_BOOL).bytes[0] ? YES : NO;
    if (in->kind != INSTRUCTION_CALL) return UNKNOWN;

    truth arg[3] = {UNKNOWN, UNKNOWN, UNKNOWN};
    for (int a = 0; a < instruction_arity(in); a++)
        arg[a] = (truth)values[in->arg[a]];
    switch (in->function) {
    case AD_LOGICAL_NOT: return negate(arg[0]);
    case AD_LOGICAL_AND:
    case AD_BITWISE_AND: return choose(arg[0], arg[1], NO);
    case AD_LOGICAL_OR:
    case AD_BITWISE_OR: return choose(arg[0], YES, arg[1]);
    case AD_WHERE: return choose(arg[0], arg[1], arg[2]);
    default: return UNKNOWN;
    }
}

/* The comparator's value, if it is the same for all the relations that are assumed possible. */
static truth evaluate(const analysis *an) {
    uint8_t values[EXPR_MAX_INSTRUCTIONS];
    truth value = UNKNOWN;
    for (int i = 0; i < an->less->count; i++) {
        const instruction_facts *facts = &an->facts[i];
        if (facts->holds) {
            const uint8_t possible = an->keys[facts->key].possible;
            const uint8_t true_in = possible & facts->holds;
            value = true_in == possible ? YES : true_in == 0 ? NO : UNKNOWN;
        } else {
            value = evaluate_logic(an->less, &an->less->code[i], values);
        }
        values[i] = (uint8_t)value;
    }
    return value;
}

static truth evaluate_if(analysis *an, struct candidate *key, uint8_t relation) {
    const uint8_t possible = key->possible;
    key->possible = relation;
    const truth value = evaluate(an);
    key->possible = possible;
    return value;
}

/* Appends a key that settles the comparison unless it ties, and from then on assumes that it ties.
 * Two NaNs share a radix key, so they must either end the comparison or count as a tie. */
static bool extend_chain(analysis *an, key_chain *chain) {
    for (struct candidate *key = an->keys; key < an->keys + an->key_count; key++) {
        if (key->chained) continue;
        const truth below = evaluate_if(an, key, BELOW);
        if (below == UNKNOWN || evaluate_if(an, key, ABOVE) != negate(below)) continue;

        const bool nan_ends = key->possible & UNORDERED && evaluate_if(an, key, UNORDERED) == NO;
        key->possible &= nan_ends ? SAME : SAME | UNORDERED;
        key->chained = true;
        chain->keys[chain->count++] = (struct chain_key){key->value, below == NO, nan_ends};
        return true;
    }
    return false;
}

bool comparator_find_keys(const expression *less, int operands, key_chain *chain) {
    analysis an = {.less = less, .operands = operands};
    gather_facts(&an);
    chain->count = 0;
    while (extend_chain(&an, chain))
        if (evaluate(&an) == NO) return true;
    return false;
}
