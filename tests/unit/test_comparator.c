/* Which comparators become keys, and that becoming keys changes no answer. */
#include <math.h>
#include <string.h>

#include "cpu/evaluate.h"
#include "ops/sort_order.h"
#include "test.h"

#define OPERANDS 3

static const ad_dtype dtypes[OPERANDS] = {AD_FLOAT32, AD_FLOAT32, AD_FLOAT32};

typedef struct program {
    term terms[MAX_TERMS];
    int count;
    int stack[MAX_TERMS], depth;
} program;

static void push(program *p, term t) {
    for (int i = t.arg_count - 1; t.kind == TERM_CALL && i >= 0; i--)
        t.arg[i] = p->stack[--p->depth];
    p->terms[p->count] = t;
    p->stack[p->depth++] = p->count++;
}

/* Postfix text: x, y and z are the left elements, X, Y and Z the right, and a digit a constant. */
static void parse(program *p, const char *text) {
    static const char symbols[] = "<>[]=#!&|?-*nt";
    static const ad_function functions[] = {
        AD_LESS,      AD_GREATER,     AD_LESS_EQUAL,  AD_GREATER_EQUAL,  AD_EQUAL,
        AD_NOT_EQUAL, AD_LOGICAL_NOT, AD_LOGICAL_AND, AD_LOGICAL_OR,     AD_WHERE,
        AD_SUBTRACT,  AD_MULTIPLY,    AD_ISNAN,       AD_TOTAL_ORDER_KEY};
    p->count = p->depth = 0;
    for (const char *c = text; *c; c++) {
        const char *symbol = strchr(symbols, *c);
        if (symbol) {
            const ad_function f = functions[symbol - symbols];
            push(p, (term){TERM_CALL, f, .arg_count = function_arity(f)});
        } else if (*c >= 'x') {
            push(p, (term){TERM_LEFT, .arg = {*c - 'x'}});
        } else if (*c >= 'X') {
            push(p, (term){TERM_RIGHT, .arg = {*c - 'X'}});
        } else if (*c != ' ') {
            push(p, (term){TERM_CONSTANT, .constant = ad_int(*c - '0')});
        }
    }
}

/* The comparator as written, and the order that a sort would follow for it. */
static void analyse(const char *text, expression *written, sort_order *order) {
    static program p;
    parse(&p, text);
    const array_desc operand = {.dtype = AD_FLOAT32};
    const op_node node = {OP_SORT,
                          OPERANDS,
                          {&operand, &operand, &operand},
                          .params.ordering.less = {p.count, p.terms}};
    ad_error err;
    ck_assert_int_eq(
        comparator_compile(&node.params.ordering.less, OPERANDS, 0, dtypes, written, &err), AD_OK);
    ck_assert_int_eq(sort_order_init(order, &node, &err), AD_OK);
}

#define PAIRS 125 /* each operand's two sides are below, the same, above, both zero or both NaN */

static void evaluate_pairs(const expression *e, uint8_t *out) {
    static const float left[] = {1, 2, 3, -0.0F, NAN}, right[] = {2, 2, -4, 0.0F, -NAN};
    float sides[2 * OPERANDS][PAIRS];
    const void *inputs[2 * OPERANDS];
    for (int operand = 0, scale = 1; operand < OPERANDS; operand++, scale *= 5) {
        for (int i = 0; i < PAIRS; i++) {
            sides[operand][i] = left[i / scale % 5];
            sides[OPERANDS + operand][i] = right[i / scale % 5];
        }
        inputs[operand] = sides[operand];
        inputs[OPERANDS + operand] = sides[OPERANDS + operand];
    }
    evaluator *run;
    ad_error err;
    ck_assert_int_eq(evaluator_create(e, 1, &run, &err), AD_OK);
    evaluator_run(run, 0, inputs, PAIRS, out);
    evaluator_destroy(run);
}

/* Returns how many keys the comparator became. */
static int check_reduction(const char *text) {
    static expression written, by_keys;
    static sort_order order;
    analyse(text, &written, &order);
    sort_order_less(&order, &by_keys);
    uint8_t expected[PAIRS], actual[PAIRS];
    evaluate_pairs(&written, expected);
    evaluate_pairs(&by_keys, actual);
    ck_assert_msg(memcmp(expected, actual, PAIRS) == 0, "the keys of '%s' disagree with it", text);
    return order.field_count;
}

static const struct {
    const char *text;
    int keys;
} spellings[] = {
    {"xX<", 1},
    {"Xx>", 1},
    {"xX>", 1},
    {"x2- X2- <", 1},
    {"xy* XY* >", 1},
    {"xt Xt <", 1},
    {"xX< xX= yY< & |", 2},
    {"yY> Xx= & Xx> |", 2},
    {"xX# xX< yY< ?", 2},
    {"xX= yY> xX< ?", 2},
    {"xX< Xx<! yY< & |", 2},
    {"xX[ xX< yY< | &", 2},
    {"xX< xX= yY< & | xX= yY= & zZ> & |", 3},
    {"xn Xn < xn Xn = xX< xX= yY< & | & |", 3},
    {"xX[", 0},
    {"xY<", 0},
    {"xX- 0<", 0},
    {"x2- X3- <", 0},
    {"xY* Xy* <", 0},
    {"xX< yY< |", 0},
    {"xX< yY< &", 0},
    {"xX< yY= zZ< & |", 0},
    {"xX< Xn xn! & |", 0},
};

TEST_EACH(chains_of_keys_are_recognised_and_nothing_else_is, COUNT_OF(spellings)) {
    ck_assert_int_eq(check_reduction(spellings[_i].text), spellings[_i].keys);
}

static char *write_logic(char *text, int depth, rng *r) {
    if (depth == 0 || rng_range(r, 0, 3) == 0) {
        const int operand = (int)rng_range(r, 0, 1), swap = (int)rng_range(r, 0, 1);
        text[swap] = (char)('x' + operand);
        text[!swap] = (char)('X' + operand);
        text[2] = "<>[]=#"[rng_range(r, 0, 5)];
        return text + 3;
    }
    const int choice = (int)rng_range(r, 0, 3);
    for (int i = 0; i < "1223"[choice] - '0'; i++)
        text = write_logic(text, depth - 1, r);
    *text = "!&|?"[choice];
    return text + 1;
}

TEST(keys_agree_with_any_logic_that_they_replace) {
    rng r = {1};
    int chains = 0;
    for (int i = 0; i < 10000; i++) {
        char text[MAX_TERMS];
        *write_logic(text, 2 + i % 2, &r) = '\0';
        chains += check_reduction(text) > 1;
    }
    ck_assert_int_gt(chains, 20);
}
