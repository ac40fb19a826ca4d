/* The rules of graphs, for the daemon to enforce and the client library to predict. */
#pragma once

#include "rules/op.h"

/* What a graph takes and gives: dense, row-major device arrays. */
typedef struct graph_signature {
    int input_count, output_count;
    array_desc in[MAX_GRAPH_INPUTS], out[MAX_GRAPH_OUTPUTS];
} graph_signature;

/* Adds an input to a signature. Its placeholder is read-only, because a graph is pure. */
ad_status graph_add_input(graph_signature *signature, ad_dtype dtype, int rank, const int64_t *dim,
                          ad_error *err);
ad_status graph_add_output(graph_signature *signature, const array_desc *value, ad_error *err);

/* Refuses a count of `what` past `limit`. */
ad_status graph_check_count(int64_t count, int limit, const char *what, ad_error *err);

/* op_check(), and what a graph asks besides. */
ad_status graph_check_op(op_node *node, ad_error *err);

/* Says in an error which op of a graph it is about. */
void graph_locate_error(ad_error *err, int position);

/* The counts come first, so that callers need not look at arrays past a limit. */
ad_status replay_check_counts(const graph_signature *signature, int64_t inputs, int64_t outputs,
                              ad_error *err);
ad_status replay_check_input(const graph_signature *signature, int index, const array_desc *given,
                             ad_error *err);
