/* The order that a sort follows: a list of keys, which radix sorts serve, or else a comparator. */
#pragma once

#include "rules/op.h"

#define MAX_SORT_KEYS 64

/* A chain of keys: the first decides, and each later one breaks the ties that are left. */
typedef struct key_chain {
    int count;
    struct chain_key {
        int value;     /* the instruction that computes it from the left elements */
        bool reversed; /* larger values come first */
        bool nan_ends; /* where it is NaN, the later keys are not looked at */
    } keys[MAX_SORT_KEYS];
} key_chain;

/* Finds the chain that a finished comparator spells, if it spells one. Wherever no NaN key meets a
 * number, the chain orders two elements exactly as the comparator does. */
bool comparator_find_keys(const expression *less, int operands, key_chain *chain);

/* Expressions here number their inputs as comparator_compile() does. */
typedef struct sort_order {
    int operands, captures;
    bool descending;
    int plain_key; /* the operand whose own values are the only key, or -1 */

    /* With no fields, `expr` is the comparator. Otherwise each field is an instruction of `expr`:
     * an unsigned integer that is 0 above its `bits`. Side by side they make one long radix key. */
    expression expr;
    int field_count, total_bits;
    struct key_field {
        int value, bits;
    } fields[MAX_SORT_KEYS];
} sort_order;

/* For a checked sort, argsort or top-k. */
ad_status sort_order_init(sort_order *order, const op_node *node, ad_error *err);

/* The narrowest unsigned dtype of at least `bits`, which is at most 64. */
ad_dtype word_dtype(int bits);

/* Bits [low, low + bits) of the radix key of the left elements, as word_dtype(bits). */
void sort_order_word(const sort_order *order, int low, int bits, expression *out);

/* Whether the left elements go strictly before the right ones, in the sort's direction. */
void sort_order_less(const sort_order *order, expression *out);
