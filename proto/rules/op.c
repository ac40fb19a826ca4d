#include "rules/op.h"

#include <inttypes.h>
#include <stdio.h>

#include "rules/checks.h"

// clang-format off
static const op_def op_table[OP_END] = {
    [OP_ALLOC]        = {"alloc",        check_alloc,        FAMILY_FORM,     0, 0},
    [OP_FULL]         = {"full",         check_full,         FAMILY_FORM,     0, 0, .elementwise = true},
    [OP_ARANGE]       = {"arange",       check_arange,       FAMILY_RANGE,    0, 0, .elementwise = true},
    [OP_SLICE]        = {"slice",        check_slice,        FAMILY_AXIS,     1, 1, {"x"}},
    [OP_INDEX]        = {"index",        check_index,        FAMILY_AXIS,     1, 1, {"x"}},
    [OP_PERMUTE]      = {"permute",      check_permute,      FAMILY_FORM,     1, 1, {"x"}},
    [OP_FLIP]         = {"flip",         check_flip,         FAMILY_AXIS,     1, 1, {"x"}},
    [OP_BROADCAST]    = {"broadcast",    check_broadcast,    FAMILY_FORM,     1, 1, {"x"}},
    [OP_REINTERPRET]  = {"reinterpret",  check_reinterpret,  FAMILY_FORM,     1, 1, {"x"}},
    [OP_RESHAPE]      = {"reshape",      check_reshape,      FAMILY_FORM,     1, 1, {"x"}},
    [OP_CAST]         = {"cast",         check_cast,         FAMILY_FORM,     1, 1, {"x"}, .elementwise = true},
    [OP_TO]           = {"to",           check_to,           FAMILY_FORM,     1, 1, {"x"}},
    [OP_TRANSFER]     = {"transfer",     check_transfer,     FAMILY_NONE,     2, 2, {"target", "source"},
                         .writes_first = true, .crosses = true},
    [OP_ASSIGN]       = {"assign",       check_assign,       FAMILY_NONE,     2, 2, {"target", "value"},
                         .writes_first = true, .elementwise = true},
    [OP_FILL]         = {"fill",         check_fill,         FAMILY_FORM,     1, 1, {"target"},
                         .writes_first = true, .elementwise = true},
    [OP_MATMUL]       = {"matmul",       check_matmul,       FAMILY_PRODUCT,  2, 2, {"a", "b"}},
    [OP_CONV]         = {"conv",         check_conv,         FAMILY_PRODUCT,  2, 3, {"input", "weight", "bias"}},
    [OP_SORT]         = {"sort",         check_sort,         FAMILY_ORDERING, 1, OP_MAX_INPUTS},
    [OP_ARGSORT]      = {"argsort",      check_argsort,      FAMILY_ORDERING, 1, 1, {"x"}},
    [OP_TOPK]         = {"topk",         check_topk,         FAMILY_ORDERING, 1, 1, {"x"}},
    [OP_MEDIAN]       = {"median",       check_median,       FAMILY_ORDERING, 1, 1, {"x"}},
    [OP_QUANTILE]     = {"quantile",     check_quantile,     FAMILY_ORDERING, 1, 1, {"x"}},
    [OP_SEARCHSORTED] = {"searchsorted", check_searchsorted, FAMILY_ORDERING, 2, 2, {"sorted", "values"}},
    [OP_APPLY]        = {"apply",        check_elementwise,  FAMILY_ELEMENTWISE, 1, MAX_ARITY, .elementwise = true},
    [OP_MAP]          = {"map",          check_elementwise,  FAMILY_ELEMENTWISE, 1, OP_MAX_INPUTS, .elementwise = true},
    [OP_SNAPSHOT]     = {"snapshot",     check_snapshot,     FAMILY_NONE,     1, 1, {"x"}, .elementwise = true},
    [OP_RANDOM_UNIFORM]  = {"random_uniform",  check_random_floats,   FAMILY_RANDOM, 0, 0, .elementwise = true},
    [OP_RANDOM_NORMAL]   = {"random_normal",   check_random_floats,   FAMILY_RANDOM, 0, 0, .elementwise = true},
    [OP_RANDOM_INTEGERS] = {"random_integers", check_random_integers, FAMILY_RANDOM, 0, 0, .elementwise = true},
    [OP_CONCAT]       = {"concat",       check_concat,       FAMILY_SHAPING,  1, OP_MAX_INPUTS},
    [OP_STACK]        = {"stack",        check_stack,        FAMILY_SHAPING,  1, OP_MAX_INPUTS},
    [OP_PAD]          = {"pad",          check_pad,          FAMILY_SHAPING,  1, 1, {"x"}},
    [OP_ROLL]         = {"roll",         check_roll,         FAMILY_SHAPING,  1, 1, {"x"}},
    [OP_REPEAT]       = {"repeat",       check_repeat,       FAMILY_SHAPING,  1, 1, {"x"}},
    [OP_REPEAT_EACH]  = {"repeat_each",  check_repeat_each,  FAMILY_SHAPING,  2, 2, {"x", "times"},
                         .depends_on_data = true, .sized_by_data = true},
    [OP_TILE]         = {"tile",         check_tile,         FAMILY_SHAPING,  1, 1, {"x"}},
    [OP_TRIL]         = {"tril",         check_triangle,     FAMILY_SHAPING,  1, 1, {"x"}, .elementwise = true},
    [OP_TRIU]         = {"triu",         check_triangle,     FAMILY_SHAPING,  1, 1, {"x"}, .elementwise = true},
    [OP_EYE]          = {"eye",          check_eye,          FAMILY_SHAPING,  0, 0, .elementwise = true},
    [OP_LINSPACE]     = {"linspace",     check_linspace,     FAMILY_RANGE,    0, 0, .elementwise = true},
    [OP_RESIZE]       = {"resize",       check_resize,       FAMILY_SHAPING,  1, 1, {"x"}},
    [OP_CONV_TRANSPOSE] = {"conv_transpose", check_conv_transpose, FAMILY_PRODUCT,  2, 2, {"input", "weight"}},
    [OP_GATHER]       = {"gather",       check_gather,       FAMILY_INDEXING, 2, 1 + AD_MAX_RANK, {"x", "indices"},
                         .depends_on_data = true},
    [OP_TAKE_ALONG_AXIS] = {"take_along_axis", check_take_along_axis, FAMILY_INDEXING, 2, 2, {"x", "indices"},
                         .depends_on_data = true},
    [OP_SCATTER]      = {"scatter",      check_scatter,      FAMILY_INDEXING, 3, 2 + AD_MAX_RANK, {"target", "value", "indices"},
                         .writes_first = true, .depends_on_data = true},
    [OP_SCATTER_ADD]  = {"scatter_add",  check_scatter,      FAMILY_INDEXING, 3, 2 + AD_MAX_RANK, {"target", "value", "indices"},
                         .writes_first = true, .depends_on_data = true},
    [OP_GATHER_MASKED] = {"gather_masked", check_gather_masked, FAMILY_INDEXING, 2, 2, {"x", "mask"},
                         .sized_by_data = true},
    [OP_SCATTER_MASKED] = {"scatter_masked", check_scatter_masked, FAMILY_INDEXING, 3, 3, {"target", "value", "mask"},
                         .writes_first = true, .depends_on_data = true},
    [OP_NONZERO]      = {"nonzero",      check_nonzero,      FAMILY_INDEXING, 1, 1, {"x"},
                         .sized_by_data = true},
    [OP_UNIQUE]       = {"unique",       check_unique,       FAMILY_INDEXING, 1, 1, {"x"},
                         .sized_by_data = true},
    [OP_BINCOUNT]     = {"bincount",     check_bincount,     FAMILY_INDEXING, 1, 2, {"x", "weights"},
                         .sized_by_data = true},
    [OP_HISTOGRAM]    = {"histogram",    check_histogram,    FAMILY_INDEXING, 1, 1, {"x"}},
    [OP_SUM]          = {"sum",          check_reduce,       FAMILY_REDUCTION, 1, 1, {"x"}},
    [OP_PROD]         = {"prod",         check_reduce,       FAMILY_REDUCTION, 1, 1, {"x"}},
    [OP_MIN]          = {"min",          check_reduce,       FAMILY_REDUCTION, 1, 1, {"x"}},
    [OP_MAX]          = {"max",          check_reduce,       FAMILY_REDUCTION, 1, 1, {"x"}},
    [OP_ARGMIN]       = {"argmin",       check_reduce,       FAMILY_REDUCTION, 1, 1, {"x"}},
    [OP_ARGMAX]       = {"argmax",       check_reduce,       FAMILY_REDUCTION, 1, 1, {"x"}},
    [OP_MEAN]         = {"mean",         check_reduce,       FAMILY_REDUCTION, 1, 1, {"x"}},
    [OP_VAR]          = {"var",          check_reduce,       FAMILY_REDUCTION, 1, 1, {"x"}},
    [OP_STD]          = {"std",          check_reduce,       FAMILY_REDUCTION, 1, 1, {"x"}},
    [OP_ANY]          = {"any",          check_reduce,       FAMILY_REDUCTION, 1, 1, {"x"}},
    [OP_ALL]          = {"all",          check_reduce,       FAMILY_REDUCTION, 1, 1, {"x"}},
    [OP_COUNT_NONZERO] = {"count_nonzero", check_reduce,       FAMILY_REDUCTION, 1, 1, {"x"}},
    [OP_CUMULATIVE_SUM] = {"cumulative_sum", check_cumulative,   FAMILY_REDUCTION, 1, 1, {"x"}},
    [OP_CUMULATIVE_PROD] = {"cumulative_prod", check_cumulative,   FAMILY_REDUCTION, 1, 1, {"x"}},
    [OP_SOFTMAX]      = {"softmax",      check_normalize,    FAMILY_REDUCTION, 1, 1, {"x"}},
    [OP_LOG_SOFTMAX]  = {"log_softmax",  check_normalize,    FAMILY_REDUCTION, 1, 1, {"x"}},
    [OP_LAYER_NORM]   = {"layer_norm",   check_normalize,    FAMILY_REDUCTION, 1, 1, {"x"}},
    [OP_L2_NORMALIZE] = {"l2_normalize", check_normalize,    FAMILY_REDUCTION, 1, 1, {"x"}},
    [OP_MAX_POOL]     = {"max_pool",     check_pool,         FAMILY_POOLING,  1, 1, {"x"}},
    [OP_AVG_POOL]     = {"avg_pool",     check_pool,         FAMILY_POOLING,  1, 1, {"x"}},
};
// clang-format on

const op_def *op_lookup(op_code code) {
    return code >= 1 && code < OP_END ? &op_table[code] : NULL;
}

const char *op_name(const op_node *node) {
    const ad_function function = node->code == OP_APPLY ? node->params.elementwise.function : 0;
    return function_valid(function) ? function_name(function) : op_table[node->code].name;
}

formula *op_formula(op_code code, op_params *params) {
    const op_family family = op_table[code].family;
    return family == FAMILY_ORDERING      ? &params->ordering.less
           : family == FAMILY_ELEMENTWISE ? &params->elementwise.map
                                          : NULL;
}

/* Inputs that the table does not name are numbered. */
short_text op_input_name(const op_node *node, int index) {
    const op_def *def = &op_table[node->code];
    short_text name;
    if (index < (int)COUNT_OF(def->input_names) && def->input_names[index]) {
        snprintf(name.text, sizeof name.text, "%s", def->input_names[index]);
        return name;
    }
    const int captures = node->code == OP_SORT  ? node->params.ordering.captures
                         : node->code == OP_MAP ? node->params.elementwise.captures
                                                : 0;
    const int skipped = def->family == FAMILY_SHAPING && index ? node->params.shaping.skipped : 0;
    const int64_t capture = index - ((int64_t)node->input_count - captures);
    if (capture >= 0)
        snprintf(name.text, sizeof name.text, "capture %" PRId64, capture);
    else
        snprintf(name.text, sizeof name.text, "operand %d", index + skipped);
    return name;
}

static ad_status check_placements(op_node *node, const op_def *def, ad_error *err) {
    int on_host = -1, on_device = -1;
    for (int i = node->input_count - 1; i >= 0; i--)
        *(node->in[i]->placement == AD_HOST ? &on_host : &on_device) = i;
    node->placement = on_device < 0 ? AD_HOST : AD_DEVICE;
    if (on_host < 0 || on_device < 0 || def->crosses) return AD_OK;

    /* A target stays where it is. Otherwise the stray is the one on the host. */
    const int stray = def->writes_first && on_host == 0 ? on_device : on_host;
    const int anchor = on_host + on_device - stray;
    const ad_placement wanted = node->in[anchor]->placement;
    error_set(err, AD_PLACEMENT_MISMATCH, "'%s' is on the %s but '%s' is on the %s.",
              op_input_name(node, stray).text, placement_name(node->in[stray]->placement),
              op_input_name(node, anchor).text, placement_name(wanted));
    blame_input(node, stray, err);
    err->expected.placement = wanted;
    error_hint(err, AD_FIX_MOVE, "Move it to the %s with the 'to' op.", placement_name(wanted));
    return AD_PLACEMENT_MISMATCH;
}

ad_status check_writable(const array_desc *desc, ad_error *err) {
    if (desc->read_only) {
        error_set(err, AD_READ_ONLY,
                  "the array is read-only, because it was opened by name or shared that way.");
        error_blame(err, 0, "target");
        error_hint(err, AD_FIX_COPY, "Write to a copy of it.");
        return AD_READ_ONLY;
    }
    if (!desc_overlaps_itself(desc)) return AD_OK;
    error_set(err, AD_OVERLAPPING_WRITE,
              "the target is a broadcast view, in which one element "
              "stands at several indices.");
    error_blame(err, 0, "target");
    error_hint(err, AD_FIX_COPY, "Write to a copy of it.");
    return AD_OVERLAPPING_WRITE;
}

ad_status op_check_arity(const op_def *def, int64_t input_count, ad_error *err) {
    if (input_count >= def->min_inputs && input_count <= def->max_inputs) return AD_OK;
    if (input_count > OP_MAX_INPUTS && def->max_inputs == OP_MAX_INPUTS)
        return fail(err, AD_LIMIT_EXCEEDED,
                    "%" PRId64 " arrays are past the limit of %d operands and %d captures.",
                    input_count, MAX_SORT_OPERANDS, MAX_CAPTURES);
    return fail(err, AD_INVALID_ARGUMENT, "it takes %s %d input arrays, not %" PRId64 ".",
                input_count < def->min_inputs ? "at least" : "at most",
                input_count < def->min_inputs ? def->min_inputs : def->max_inputs, input_count);
}

static ad_status check_row(op_node *node, const op_def *def, ad_error *err) {
    TRY(op_check_arity(def, node->input_count, err));
    TRY(check_placements(node, def, err));
    if (def->writes_first) TRY(check_writable(node->in[0], err));
    return def->check(node, err);
}

ad_status op_check(op_node *node, ad_error *err) {
    const op_def *def = op_lookup(node->code);
    if (!def) return fail(err, AD_UNSUPPORTED, "there is no op %d.", (int)node->code);
    node->is_view = false;
    node->output_count = 0;
    const ad_status status = check_row(node, def, err);
    if (status != AD_OK) error_name_op(err, op_name(node));
    if (node->is_view) node->out[0].read_only = node->in[0]->read_only;
    return status;
}

int64_t op_work(const op_node *node) {
    int64_t most = 0;
    for (int i = 0; !node->is_view && i < node->input_count + node->output_count; i++) {
        const int64_t size =
            desc_size(i < node->input_count ? node->in[i] : &node->out[i - node->input_count]);
        if (size > most) most = size;
    }
    return most;
}

bool op_is_idle(const op_node *node) {
    const op_def *def = &op_table[node->code];
    if (def->sized_by_data || def->depends_on_data) return false; /* indices are checked even so */
    return desc_size(node->output_count > 0 ? &node->out[0] : node->in[0]) == 0;
}

bool op_touches_host(const op_node *node) {
    if (node->is_view) return false;
    bool touches = node->placement == AD_HOST;
    for (int i = 0; i < node->input_count; i++)
        touches |= node->in[i]->placement == AD_HOST;
    return touches;
}

ad_status range_check(const array_desc *desc, int64_t first, int64_t count, bool writing,
                      ad_error *err) {
    const int64_t size = desc_size(desc);
    if (first < 0 || count < 0 || first > size || count > size - first)
        return fail(err, AD_INDEX_OUT_OF_RANGE,
                    "%" PRId64 " elements from element %" PRId64
                    " are not within an array of %" PRId64 ".",
                    count, first, size);
    return writing ? check_writable(desc, err) : AD_OK;
}
