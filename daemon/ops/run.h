/* Running a checked node: through the gates, then lowered and launched. */
#pragma once

#include "ops/program.h"
#include "store/handles.h"

/* Why an op cannot run in a placement, or NULL if it can. */
const ad_error *op_unavailable(const store *st, op_code code, ad_placement placement);

/* `in` holds the inputs' storages. On success the caller owns a storage for each output. On failure
 * nothing stays allocated, but in[0] may be partly written. */
ad_status run_node(tenant *t, op_node *node, storage *const *in, storage **out, ad_error *err);

/* The same for the node of a program's sink, with its chain. `in` goes with `reads`. */
ad_status run_step(tenant *t, op_node *node, const program *p, int sink, const step_reads *reads,
                   storage *const *in, storage **out, ad_error *err);

/* A frozen, row-major storage with the values that an array has now, and nothing else. */
ad_status freeze_array(tenant *t, const handle *h, storage **out, ad_error *err);
