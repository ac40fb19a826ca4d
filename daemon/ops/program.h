/* A program is a sequence of checked nodes over numbered values, with no addresses in it. A frame's
 * queued ops make one, and so does a graph. Planning decides which steps fuse, and when each value
 * dies. Views are values with no step. */
#pragma once

#include "ops/lower.h"

#define NO_INDEX (-1)

typedef struct value {
    array_desc desc;
    int root;  /* the value whose storage it describes: itself, unless it is a view */
    int maker; /* the step that computes it, or NO_INDEX */
    bool kept; /* wanted after the program; set this before planning */

    int reader; /* while planning: the last sink found to read it */

    /* Planned, for roots: */
    bool viewed;
    int user;      /* the one sink that reads it, or NO_INDEX, or MANY_USERS */
    int last_user; /* the last sink that needs its memory, or NO_INDEX */
} value;

typedef struct step {
    op_code code;
    int position; /* among all the ops that were added, views too */
    op_params params;
    int input_count, in[OP_MAX_INPUTS];
    int output_count, first_output;

    int instructions, constants; /* at most; once planned, a sink's include its chain's */
    bool costly;                 /* an element takes much longer to compute than to read */

    /* Planned. A sink runs, together with the chain of earlier steps that were fused into it. */
    int sink;      /* itself, if it is one */
    int next_link; /* of a sink: its chain's first link. Of a link: the next, or NO_INDEX. */
    int links, leaves;
    int donor; /* a dying input whose memory a sink's output takes over, or NO_INDEX */

    /* Of a thin product: the later top-k of its scores that runs with it, or NO_INDEX. Its outputs
     * are then that step's two, and its own only if something else needs them. */
    int selection;
} step;

typedef struct program {
    value *values;
    step *steps;
    int value_count, value_capacity, step_count, step_capacity;
    int op_count;
    size_t term_bytes;
} program;

void program_clear(program *p); /* keeps a little memory for the next use */
void program_free(program *p);
size_t program_bytes(const program *p);

/* Adds a value that comes from outside. Its number is p->value_count - 1. */
ad_status program_add_value(program *p, const array_desc *desc, ad_error *err);

/* Adds a checked node on the device, whose inputs are values `in`. Its outputs are the last values.
 * Descriptions move, so node->in is stale afterwards if it pointed into the program. */
ad_status program_add_node(program *p, const op_node *node, const int *in, ad_error *err);

void program_plan(program *p);

/* The values that a sink and its chain read from memory, with any that it writes first. */
typedef struct step_reads {
    int count;
    int values[OP_MAX_INPUTS];
} step_reads;

void program_reads(const program *p, int sink, step_reads *out);

int program_output(const program *p, int index, int output); /* which value that is */

void program_node(const program *p, int index, op_node *out);

/* Lowers a sink and its chain. `in` goes with `reads`, and `out` holds the sink's outputs. */
ad_status program_lower(job *j, const program *p, const op_node *node, int sink,
                        const step_reads *reads, const tensor *in, const tensor *out);
