/* Planning a program: one pass from its last step to its first, which sees each value's users
 * before its maker. */
#include "ops/fused.h"
#include "ops/lowerings.h"
#include "ops/program.h"
#include "rules/thin.h"

#define MANY_USERS (-2)
#define COUNTERS_PER_STEP 2 /* the most that a fusible op reads besides its inputs */
#define MIN_REPEATS_TO_STORE 8
#define MIN_WORK_TO_STORE (1 << 16) /* below this, another launch costs more than it saves */

/* How many more arrays `sink` reads with this step in it. */
static int leaves_of(const program *p, const step *s, int sink) {
    int leaves = op_lookup(s->code)->family == FAMILY_ELEMENTWISE || s->code == OP_CAST
                     ? 0
                     : COUNTERS_PER_STEP;
    for (int i = 0; i < s->input_count; i++)
        leaves += p->values[s->in[i]].reader != sink;
    return leaves;
}

/* A link that its sink broadcasts is computed again for every repeat. */
static bool is_cheaper_stored(const program *p, const step *s, const value *result) {
    if (!s->costly) return false;
    op_node sink;
    program_node(p, result->user, &sink);
    const int64_t work = op_work(&sink);
    return work >= MIN_WORK_TO_STORE && work / desc_size(&result->desc) >= MIN_REPEATS_TO_STORE;
}

/* A link runs when its sink does, so no write may come between them. */
static bool joins_chain(program *p, int index, int next_write) {
    step *s = &p->steps[index];
    if (!lowerings[s->code].fusible) return false;
    const value *result = &p->values[s->first_output];
    if (result->kept || result->viewed || result->user < 0 || result->user > next_write ||
        desc_size(&result->desc) == 0 || is_cheaper_stored(p, s, result))
        return false;

    step *sink = &p->steps[result->user];
    const int leaves = sink->leaves - 1 + leaves_of(p, s, result->user);
    if (sink->links == CHAIN_MAX_LINKS || leaves > OP_MAX_INPUTS ||
        sink->instructions + s->instructions > EXPR_MAX_INSTRUCTIONS ||
        sink->constants + s->constants > EXPR_MAX_CONSTANTS)
        return false;
    sink->links++;
    sink->instructions += s->instructions;
    sink->constants += s->constants;
    sink->leaves = leaves;
    s->sink = result->user;
    s->next_link = sink->next_link;
    sink->next_link = index;
    return true;
}

/* A top-k along a table's rows runs early, in the thin product that scores them. */
static bool joins_product(program *p, int index) {
    step *s = &p->steps[index];
    const ordering_params *ordering = &s->params.ordering;
    if (s->code != OP_TOPK || ordering->k == 0 || ordering->k > SWEEP_MAX_KEEP) return false;
    const value *scores = &p->values[s->in[0]];
    if (scores->maker == NO_INDEX || p->steps[scores->maker].selection != NO_INDEX) return false;
    op_node product;
    program_node(p, scores->maker, &product);
    if (thin_table_of(&product) < 0 || scores->desc.dim[ordering->axis] < THIN_MIN_ROWS)
        return false;
    for (const step *between = &p->steps[scores->maker]; between < s; between++)
        if (op_lookup(between->code)->writes_first && p->values[between->in[0]].root == s->in[0])
            return false;

    p->steps[scores->maker].selection = index;
    s->sink = p->values[s->first_output].maker = p->values[s->first_output + 1].maker =
        scores->maker;
    return true;
}

static void note_uses(program *p, const step *s) {
    for (int i = 0; i < s->input_count; i++) {
        value *root = &p->values[p->values[s->in[i]].root];
        const bool needs_memory =
            !lowerings[s->code].takes_fused || (i == 0 && op_lookup(s->code)->writes_first);
        root->user = needs_memory || (root->user != NO_INDEX && root->user != s->sink) ? MANY_USERS
                                                                                       : s->sink;
        p->values[s->in[i]].reader = s->sink;
        if (s->sink > root->last_user) root->last_user = s->sink;
    }
}

/* An elementwise step may write over a result that only it still needs. That is how a bias or an
 * activation follows a conv or a matmul with no second array. */
static int find_donor(const program *p, int sink) {
    const step *s = &p->steps[sink];
    if (op_lookup(s->code)->family != FAMILY_ELEMENTWISE) return NO_INDEX;
    const array_desc *result = &p->values[s->first_output].desc;
    step_reads reads;
    program_reads(p, sink, &reads);
    for (int i = 0; i < reads.count; i++) {
        const value *v = &p->values[reads.values[i]];
        if (v->maker != NO_INDEX && !v->kept && !v->viewed && v->last_user == sink &&
            v->desc.dtype == result->dtype && desc_same_shape(&v->desc, result) &&
            desc_is_dense(&v->desc))
            return reads.values[i];
    }
    return NO_INDEX;
}

void program_plan(program *p) {
    for (int i = 0; i < p->value_count; i++) {
        value *v = &p->values[i], *root = &p->values[v->root];
        v->reader = v->user = v->last_user = NO_INDEX;
        root->viewed = root != v;
        root->kept |= v->kept;
    }
    for (int index = p->step_count - 1, next_write = p->step_count; index >= 0; index--) {
        step *s = &p->steps[index];
        if (joins_product(p, index)) continue;
        if (s->selection != NO_INDEX) {
            const value *scores = &p->values[s->first_output];
            s->output_count = scores->kept || scores->last_user != NO_INDEX ? 3 : 2;
        }
        if (!joins_chain(p, index, next_write)) {
            s->sink = index;
            s->next_link = NO_INDEX;
            s->links = 0;
            s->leaves = leaves_of(p, s, index);
        }
        note_uses(p, s);
        if (op_lookup(s->code)->writes_first) next_write = index;
    }
    for (int index = 0; index < p->step_count; index++)
        p->steps[index].donor = p->steps[index].sink == index ? find_donor(p, index) : NO_INDEX;
}
