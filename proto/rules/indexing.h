/* What the checks of indexing by arrays share with their lowerings. */
#pragma once

#include "rules/op.h"

/* Where the indices, or the mask, stand among the inputs: after the value, if there is one. */
int first_index_input(const op_node *node);

/* The shape that a checked gather's or scatter's indices broadcast to. */
ad_shape index_shape(const op_node *node);

/* The shape of in[0] with `picked` in place of the axes that are indexed or masked. */
ad_status selection_shape(const op_node *node, const ad_shape *picked, ad_shape *out,
                          ad_error *err);

/* Refuses a value that cannot be assigned to that selection. */
ad_status check_selected_value(const op_node *node, const ad_shape *picked, ad_error *err);
