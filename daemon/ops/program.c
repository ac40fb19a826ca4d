#include "ops/program.h"

#include <stdlib.h>
#include <string.h>

#include "ops/fused.h"
#include "ops/lowerings.h"
#include "ops/thin_product.h"
#include "rules/thin.h"
#include "store/grow.h"

#define KEPT_CAPACITY 64

static void forget_steps(program *p) {
    for (int i = 0; i < p->step_count; i++) {
        const formula *f = op_formula(p->steps[i].code, &p->steps[i].params);
        if (f) free((void *)f->terms);
    }
    p->value_count = p->step_count = p->op_count = 0;
    p->term_bytes = 0;
}

void program_free(program *p) {
    forget_steps(p);
    free(p->values);
    free(p->steps);
    *p = (program){0};
}

void program_clear(program *p) {
    forget_steps(p);
    if (p->value_capacity > KEPT_CAPACITY || p->step_capacity > KEPT_CAPACITY) program_free(p);
}

size_t program_bytes(const program *p) {
    return (size_t)p->value_capacity * sizeof(value) + (size_t)p->step_capacity * sizeof(step) +
           p->term_bytes;
}

static value *append_value(program *p, const array_desc *desc) {
    value *v = &p->values[p->value_count];
    *v = (value){*desc, .root = p->value_count, .maker = NO_INDEX};
    p->value_count++;
    return v;
}

ad_status program_add_value(program *p, const array_desc *desc, ad_error *err) {
    if (!grow_to(&p->values, &p->value_capacity, p->value_count + 1, sizeof(value)))
        return fail_memory(err);
    append_value(p, desc);
    return AD_OK;
}

static ad_status own_formula(program *p, formula *f, ad_error *err) {
    const size_t bytes = (size_t)f->count * sizeof(term);
    term *terms = bytes ? malloc(bytes) : NULL;
    if (bytes && !terms) return fail_memory(err);
    f->terms = bytes ? memcpy(terms, f->terms, bytes) : NULL;
    p->term_bytes += bytes;
    return AD_OK;
}

ad_status program_add_node(program *p, const op_node *node, const int *in, ad_error *err) {
    if (!grow_to(&p->values, &p->value_capacity, p->value_count + node->output_count,
                 sizeof(value)) ||
        !grow_to(&p->steps, &p->step_capacity, p->step_count + 1, sizeof(step)))
        return fail_memory(err);
    if (node->is_view) {
        append_value(p, &node->out[0])->root = p->values[in[0]].root;
        p->op_count++;
        return AD_OK;
    }
    step *s = &p->steps[p->step_count];
    s->code = node->code;
    s->params = node->params;
    formula *f = op_formula(s->code, &s->params);
    if (f) TRY(own_formula(p, f, err));
    const bool counted = op_lookup(node->code)->family == FAMILY_ELEMENTWISE;
    const bool is_trivial = node->code == OP_CAST || node->code == OP_FULL;
    s->instructions = counted ? node->instructions : is_trivial ? 2 : OP_INSTRUCTIONS;
    s->constants = counted ? node->constants : is_trivial ? 1 : OP_CONSTANTS;
    s->costly = counted ? node->costly : op_lookup(node->code)->family == FAMILY_RANDOM;
    s->selection = NO_INDEX;
    s->position = p->op_count++;
    s->input_count = node->input_count;
    for (int i = 0; i < node->input_count; i++)
        s->in[i] = in[i];
    s->output_count = node->output_count;
    s->first_output = p->value_count;
    for (int i = 0; i < node->output_count; i++)
        append_value(p, &node->out[i])->maker = p->step_count;
    p->step_count++;
    return AD_OK;
}

int program_output(const program *p, int index, int output) {
    const step *s = &p->steps[index];
    if (s->selection == NO_INDEX) return s->first_output + output;
    return output < 2 ? p->steps[s->selection].first_output + output : s->first_output;
}

void program_node(const program *p, int index, op_node *out) {
    const step *s = &p->steps[index];
    out->code = s->code;
    out->params = s->params;
    out->placement = AD_DEVICE;
    out->is_view = false;
    out->input_count = s->input_count;
    out->output_count = s->output_count;
    for (int i = 0; i < s->input_count; i++)
        out->in[i] = &p->values[s->in[i]].desc;
    for (int i = 0; i < s->output_count; i++)
        out->out[i] = p->values[program_output(p, index, i)].desc;
}

static bool is_fused(const program *p, int index) {
    const int maker = p->values[index].maker;
    return maker != NO_INDEX && p->steps[maker].sink != maker;
}

static int find_read(const step_reads *reads, int index) {
    int at = 0;
    while (at < reads->count && reads->values[at] != index)
        at++;
    return at;
}

void program_reads(const program *p, int sink, step_reads *out) {
    out->count = 0;
    for (int link = sink; link != NO_INDEX; link = p->steps[link].next_link) {
        const step *s = &p->steps[link];
        for (int i = 0; i < s->input_count; i++)
            if (!is_fused(p, s->in[i]) && find_read(out, s->in[i]) == out->count)
                out->values[out->count++] = s->in[i];
    }
}

/* A chain being lowered. */
typedef struct chain_run {
    const program *program;
    const step_reads *reads;
    const tensor *in;
    computation chain;
    int link_count;
    int link_values[CHAIN_MAX_LINKS];
    fused links[CHAIN_MAX_LINKS];
} chain_run;

static tensor tensor_of(chain_run *c, int index) {
    if (!is_fused(c->program, index)) return c->in[find_read(c->reads, index)];
    int link = c->link_count - 1;
    while (link > 0 && c->link_values[link] != index)
        link--;
    return (tensor){c->program->values[index].desc, .fused = &c->links[link]};
}

static ad_status lower_step(job *j, chain_run *c, const op_node *node, const step *s,
                            const tensor *out) {
    tensor in[OP_MAX_INPUTS];
    for (int i = 0; i < s->input_count; i++)
        in[i] = tensor_of(c, s->in[i]);
    if (s->selection == NO_INDEX) return lowerings[s->code].lower(j, node, in, out);
    const ad_direction direction = c->program->steps[s->selection].params.ordering.direction;
    const thin_results wanted = {s->output_count > 2 ? &out[2] : NULL, &out[0], &out[1],
                                 direction == AD_DESCENDING};
    return lower_thin_product(j, thin_table_of(node), in, &wanted);
}

ad_status program_lower(job *j, const program *p, const op_node *node, int sink,
                        const step_reads *reads, const tensor *in, const tensor *out) {
    chain_run c; /* large, so only the parts in use are set */
    c.program = p;
    c.reads = reads;
    c.in = in;
    c.link_count = c.chain.count = 0;
    expr_init(&c.chain.expr);
    for (int link = p->steps[sink].next_link; link != NO_INDEX; link = p->steps[link].next_link) {
        const step *s = &p->steps[link];
        op_node link_node;
        program_node(p, link, &link_node);
        c.link_values[c.link_count] = s->first_output;
        c.links[c.link_count++] = (fused){&c.chain};
        const tensor result = tensor_of(&c, s->first_output);
        TRY(lower_step(j, &c, &link_node, s, &result));
    }
    return lower_step(j, &c, node, &p->steps[sink], out);
}
