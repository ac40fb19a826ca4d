#include "rules/graph.h"

#include <inttypes.h>
#include <stdio.h>

#include "rules/checks.h"

ad_status graph_check_count(int64_t count, int limit, const char *what, ad_error *err) {
    if (count <= limit) return AD_OK;
    return fail(err, AD_LIMIT_EXCEEDED, "a graph is limited to %d %s.", limit, what);
}

ad_status graph_add_input(graph_signature *signature, ad_dtype dtype, int rank, const int64_t *dim,
                          ad_error *err) {
    TRY(graph_check_count(signature->input_count + 1, MAX_GRAPH_INPUTS, "inputs", err));
    TRY(check_dtype(dtype, err));
    TRY(shape_check(rank, dim, err));
    array_desc *input = &signature->in[signature->input_count++];
    desc_dense(input, dtype, AD_DEVICE, rank, dim, AD_ROW_MAJOR);
    input->read_only = true;
    return AD_OK;
}

ad_status graph_add_output(graph_signature *signature, const array_desc *value, ad_error *err) {
    TRY(graph_check_count(signature->output_count + 1, MAX_GRAPH_OUTPUTS, "outputs", err));
    desc_dense(&signature->out[signature->output_count++], value->dtype, AD_DEVICE, value->rank,
               value->dim, AD_ROW_MAJOR);
    return AD_OK;
}

static ad_status check_recordable(op_node *node, const op_def *def, ad_error *err) {
    if (def->writes_first && node->in[0]->read_only)
        return fail_hint(
            err, AD_READ_ONLY, "Write to a copy made inside the graph, and return that.",
            "a graph is pure, so it cannot write to its inputs or to arrays from outside it.");
    /* Publishing packs captured views, so one that reshapes here may not once it is opened. No one
     * can tell a copy of a read-only array from a view. */
    const bool may_view = node->code == OP_RESHAPE && node->in[0]->read_only &&
                          node->params.form.copy != AD_COPY_ALWAYS;
    if (may_view && node->params.form.copy == AD_COPY_NEVER)
        node->params.form.copy = AD_COPY_IF_NEEDED;
    TRY(op_check(node, err));
    if (may_view) node->out[0].read_only = true;
    if (def->sized_by_data)
        return fail_hint(err, AD_UNSUPPORTED, "Run it outside the graph.",
                         "its result's shape depends on the data, and a graph's shapes are fixed.");
    if (op_touches_host(node) || node->code == OP_SNAPSHOT)
        return fail_hint(err, AD_UNSUPPORTED, "Run it outside the graph.",
                         "a graph only computes on the device.");
    return AD_OK;
}

ad_status graph_check_op(op_node *node, ad_error *err) {
    const ad_status status = check_recordable(node, op_lookup(node->code), err);
    if (status != AD_OK) error_name_op(err, op_name(node));
    return status;
}

void graph_locate_error(ad_error *err, int position) {
    error_prefix(err, "op %d of the graph: ", position);
}

ad_status replay_check_counts(const graph_signature *signature, int64_t inputs, int64_t outputs,
                              ad_error *err) {
    if (inputs == signature->input_count && outputs == signature->output_count) return AD_OK;
    return fail(err, AD_INVALID_ARGUMENT,
                "the graph has %d inputs and %d outputs, not %" PRId64 " and %" PRId64 ".",
                signature->input_count, signature->output_count, inputs, outputs);
}

ad_status replay_check_input(const graph_signature *signature, int index, const array_desc *given,
                             ad_error *err) {
    const array_desc *wanted = &signature->in[index];
    if (given->placement != AD_DEVICE) {
        error_set(err, AD_PLACEMENT_MISMATCH,
                  "'input %d' is on the host but the graph is on the device.", index);
        error_hint(err, AD_FIX_MOVE, "Move it to the device with the 'to' op.");
    } else if (given->dtype != wanted->dtype) {
        error_set(err, AD_DTYPE_MISMATCH, "'input %d' is %s but the graph was recorded for %s.",
                  index, ad_dtype_name(given->dtype), ad_dtype_name(wanted->dtype));
        error_hint(err, AD_FIX_CAST, "Cast it to %s.", ad_dtype_name(wanted->dtype));
    } else if (!desc_same_shape(given, wanted)) {
        error_set(err, AD_SHAPE_MISMATCH,
                  "'input %d' has shape %s but the graph was recorded for %s.", index,
                  desc_shape_text(given).text, desc_shape_text(wanted).text);
        error_hint(err, AD_FIX_NONE, "Record a graph for each shape.");
    } else {
        return AD_OK;
    }
    char name[sizeof err->operand_name];
    snprintf(name, sizeof name, "input %d", index);
    error_blame(err, index, name);
    err->expected = (ad_traits){wanted->dtype, AD_DEVICE, desc_shape(wanted)};
    err->actual = (ad_traits){given->dtype, given->placement, desc_shape(given)};
    return err->code;
}
