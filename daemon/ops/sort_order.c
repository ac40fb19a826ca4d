#include "ops/sort_order.h"

#include <assert.h>

static ad_dtype dtype_at(const expression *e, int value) {
    return (ad_dtype)e->code[value].dtype;
}

static int unsigned_constant(expression *e, uint64_t value, ad_dtype dtype) {
    return expr_constant(e, (ad_scalar){.dtype = AD_UINT64, .as.u = value}, dtype);
}

static uint64_t all_ones(int bits) {
    return UINT64_MAX >> (64 - bits);
}

static int key_bits(ad_dtype dtype) {
    return dtype == AD_BOOL ? 1 : 8 * (int)ad_dtype_size(dtype);
}

static void add_field(sort_order *order, int value, int bits) {
    order->fields[order->field_count++] = (struct key_field){value, bits};
    order->total_bits += bits;
}

/* NumPy's order is x + yj, then x + NaNj, then NaN + yj, then NaN + NaNj, each by the parts that
 * are numbers. No number's key is as high as the two highest, which leaves room for the classes. */
static void add_complex_fields(sort_order *order, int z) {
    expression *e = &order->expr;
    const int re = expr_unary(e, AD_REAL, z), im = expr_unary(e, AD_IMAG, z);
    const int re_key = expr_unary(e, AD_SORT_KEY, re), im_key = expr_unary(e, AD_SORT_KEY, im);
    const int bits = key_bits(dtype_at(e, re));
    const int re_is_number = expr_unary(e, AD_LOGICAL_NOT, expr_unary(e, AD_ISNAN, re));
    const int only_im_nan =
        expr_binary(e, AD_LOGICAL_AND, re_is_number, expr_unary(e, AD_ISNAN, im));
    const int second_highest = unsigned_constant(e, all_ones(bits) - 1, word_dtype(bits));
    add_field(order, expr_where(e, only_im_nan, second_highest, re_key), bits);
    add_field(order, expr_where(e, only_im_nan, re_key, im_key), bits);
}

static void use_operands(sort_order *order, const ad_dtype *dtypes, int count) {
    expression *e = &order->expr;
    expr_init(e);
    for (int i = 0; i < count; i++) {
        const int x = expr_input(e, i, dtypes[i]);
        if (dtype_kind_of(dtypes[i]) == KIND_COMPLEX)
            add_complex_fields(order, x);
        else
            add_field(order, expr_unary(e, AD_SORT_KEY, x), key_bits(dtypes[i]));
    }
    if (order->field_count == 1) order->plain_key = 0;
}

static void use_chain(sort_order *order, const key_chain *chain) {
    expression *e = &order->expr;
    const bool first_reversed = chain->keys[0].reversed;
    order->descending ^= first_reversed;

    int ended = -1; /* whether an earlier key's NaN ends the comparison, once one can */
    for (int i = 0; i < chain->count; i++) {
        const struct chain_key *key = &chain->keys[i];
        const int bits = key_bits(dtype_at(e, key->value));
        const ad_dtype dtype = word_dtype(bits);
        int field = expr_unary(e, AD_SORT_KEY, key->value);
        if (key->reversed != first_reversed)
            field =
                expr_binary(e, AD_BITWISE_XOR, field, unsigned_constant(e, all_ones(bits), dtype));
        if (ended >= 0) field = expr_where(e, ended, unsigned_constant(e, 0, dtype), field);
        add_field(order, field, bits);

        if (key->nan_ends) {
            const int is_nan = expr_unary(e, AD_ISNAN, key->value);
            ended = ended < 0 ? is_nan : expr_binary(e, AD_LOGICAL_OR, ended, is_nan);
        }
    }

    const instruction *first = &e->code[chain->keys[0].value];
    if (chain->count == 1 && first->kind == INSTRUCTION_INPUT) order->plain_key = first->arg[0];
}

ad_status sort_order_init(sort_order *order, const op_node *node, ad_error *err) {
    const ordering_params *params = &node->params.ordering;
    const bool is_sort = node->code == OP_SORT;
    order->captures = is_sort ? params->captures : 0;
    order->operands = node->input_count - order->captures;
    order->descending = params->direction == AD_DESCENDING;
    order->plain_key = -1;
    order->field_count = order->total_bits = 0;

    ad_dtype dtypes[OP_MAX_INPUTS] = {0};
    for (int i = 0; i < node->input_count; i++)
        dtypes[i] = node->in[i]->dtype;
    if (!is_sort || params->less.count == 0) {
        use_operands(order, dtypes, is_sort ? params->num_keys : 1);
        return AD_OK;
    }

    TRY(comparator_compile(&params->less, order->operands, order->captures, dtypes, &order->expr,
                           err));
    key_chain chain;
    if (comparator_find_keys(&order->expr, order->operands, &chain)) use_chain(order, &chain);
    return AD_OK;
}

ad_dtype word_dtype(int bits) {
    return bits <= 8 ? AD_UINT8 : bits <= 16 ? AD_UINT16 : bits <= 32 ? AD_UINT32 : AD_UINT64;
}

void sort_order_word(const sort_order *order, int low, int bits, expression *out) {
    const ad_dtype dtype = word_dtype(bits);
    *out = order->expr;
    int word = -1, field_low = order->total_bits;
    for (int i = 0; i < order->field_count; i++) {
        field_low -= order->fields[i].bits;
        if (field_low >= low + bits || field_low + order->fields[i].bits <= low) continue;

        int part = order->fields[i].value;
        if (field_low < low)
            part = expr_binary(
                out, AD_SHIFT_RIGHT, part,
                unsigned_constant(out, (uint64_t)(low - field_low), dtype_at(out, part)));
        part = expr_cast(out, part, dtype);
        if (field_low > low)
            part = expr_binary(out, AD_SHIFT_LEFT, part,
                               unsigned_constant(out, (uint64_t)(field_low - low), dtype));
        word = word < 0 ? part : expr_binary(out, AD_BITWISE_OR, word, part);
    }
    assert(word >= 0);
    expr_finish(out, word);
}

static void swap_sides(instruction *in, int operands) {
    if (in->kind == INSTRUCTION_INPUT && in->arg[0] < 2 * operands)
        in->arg[0] = (uint16_t)((in->arg[0] + operands) % (2 * operands));
}

/* Appends a copy of the code with left and right swapped, and returns how far it has moved. */
static int append_mirror(expression *e, int operands) {
    const int count = e->count;
    if (2 * count > EXPR_MAX_INSTRUCTIONS || 2 * e->constant_count > EXPR_MAX_CONSTANTS) {
        e->overflowed = true;
        return 0;
    }
    for (int i = 0; i < count; i++) {
        instruction *copy = &e->code[e->count++];
        *copy = e->code[i];
        swap_sides(copy, operands);
        if (copy->kind == INSTRUCTION_CONSTANT) {
            e->constants[e->constant_count] = e->constants[copy->arg[0]];
            copy->arg[0] = (uint16_t)e->constant_count++;
        }
        for (int a = 0; a < instruction_arity(copy); a++)
            copy->arg[a] = (uint16_t)(copy->arg[a] + count);
    }
    return count;
}

void sort_order_less(const sort_order *order, expression *out) {
    *out = order->expr;
    if (order->field_count > 0) {
        const int to_right = append_mirror(out, order->operands);
        int less = -1;
        for (int i = order->field_count - 1; i >= 0; i--) {
            const int left = order->fields[i].value, right = left + to_right;
            const int decides = expr_binary(out, AD_LESS, left, right);
            less = less < 0
                       ? decides
                       : expr_where(out, expr_binary(out, AD_EQUAL, left, right), less, decides);
        }
        expr_finish(out, less);
    }
    if (order->descending)
        for (int i = 0; i < out->count; i++)
            swap_sides(&out->code[i], order->operands);
}
