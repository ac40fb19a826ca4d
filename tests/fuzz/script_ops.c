/* Ops, with operands made to fit where the ones at hand would not. */
#include "rules/functions.h"
#include "script.h"
#include "wire/codec.h"

typedef struct draft {
    op_node node;
    int input_count, output_count;
    uint64_t inputs[OP_MAX_INPUTS];
    array_desc first; /* of inputs[0] */
    term terms[MAX_TERMS];
} draft;

const Arrayd__Reply *script_send_op(script *s, op_node *node, int input_count, uint64_t *inputs,
                                    int output_count, bool queued) {
    wire_op wire;
    uint64_t outputs[OP_MAX_OUTPUTS + 1];
    ad_error err;
    require(op_encode(node, &wire, &err) == AD_OK, "%s", err.message);
    for (int i = 0; i < output_count; i++)
        outputs[i] = ++s->actor->last_handle;
    wire.op.n_inputs = (size_t)input_count;
    wire.op.inputs = inputs;
    wire.op.n_outputs = (size_t)output_count;
    wire.op.outputs = outputs;
    const Arrayd__Reply *reply = script_send(s, REQUEST(OP, op, &wire.op), queued);
    if (s->gathering) script_predict(s, node, &wire.op); /* last, since checks rewrite parameters */
    return reply;
}

/* ---- Comparators --------------------------------------------------------------------------- */

/* A function or a cast of the terms before `at`, leaning to the latest. */
static term choose_call(choices *c, int at) {
    term t = {TERM_CALL, (ad_function)choose_number(c, 1, FUNCTION_END - 1)};
    t.arg_count =
        function_valid(t.function) && !rarely(c) ? function_arity(t.function) : choose(c, 4);
    if (choose(c, 4) == 3) t = (term){TERM_CAST, .dtype = choose_dtype(c), .arg_count = 1};
    for (int i = 0; i < t.arg_count; i++)
        t.arg[i] = (int32_t)((uint64_t)at - (uint64_t)choose_number(c, 1, at < 4 ? at : 4));
    return t;
}

static term choose_term(choices *c, int at, int operands, int captures, bool one_sided) {
    switch (at == 0 ? 0 : choose(c, 8)) {
    case 1:
        if (!one_sided)
            return (term){TERM_RIGHT, .arg = {(int32_t)choose_number(c, 0, operands - 1)}};
        /* fall through */
    case 0: return (term){TERM_LEFT, .arg = {(int32_t)choose_number(c, 0, operands - 1)}};
    case 2:
        if (captures)
            return (term){TERM_CAPTURE, .arg = {(int32_t)choose_number(c, 0, captures - 1)}};
        /* fall through */
    case 3: return (term){TERM_CONSTANT, .constant = choose_scalar(c)};
    default: return choose_call(c, at);
    }
}

static int append_call(term *terms, int count, ad_function function, int a, int b) {
    terms[count] = (term){TERM_CALL, function, .arg_count = 2, .arg = {a, b}};
    return count + 1;
}

/* Appends key(left) and key(right), each of `length` terms. */
static int append_keys(choices *c, int operands, int captures, term *terms, int first, int length) {
    for (int i = 0; i < length; i++) {
        term left = choose_term(c, i, operands, captures, true), right = left;
        if (right.kind == TERM_LEFT) right.kind = TERM_RIGHT;
        for (int a = 0; a < left.arg_count; a++) {
            left.arg[a] = (int32_t)((int64_t)left.arg[a] + first);
            right.arg[a] = (int32_t)((int64_t)left.arg[a] + length);
        }
        terms[first + i] = left;
        terms[first + length + i] = right;
    }
    return first + 2 * length;
}

/* The shape that the daemon reduces to keys: a < b, or else a == b and whatever came before. */
static int choose_keyed(choices *c, int operands, int captures, term *terms) {
    int count = 0;
    for (int keys = 1 + choose(c, 3); keys > 0; keys--) {
        const int length = 1 + choose(c, 5), earlier = count - 1;
        count = append_keys(c, operands, captures, terms, count, length);
        const int left = count - length - 1, right = count - 1;
        const ad_function test = rarely(c) ? AD_LESS_EQUAL : choose(c, 2) ? AD_LESS : AD_GREATER;
        count = append_call(terms, count, test, left, right);
        if (earlier < 0) continue;
        count = append_call(terms, count, AD_EQUAL, left, right);
        count = append_call(terms, count, AD_LOGICAL_AND, count - 1, earlier);
        count = append_call(terms, count, AD_LOGICAL_OR, count - 3, count - 1);
    }
    return count;
}

formula choose_comparator(choices *c, int operands, int captures, term *terms) {
    if (choose(c, 2)) return (formula){choose_keyed(c, operands, captures, terms), terms};
    int count = 2 + (rarely(c) ? choose(c, MAX_TERMS - 2) : choose(c, 10));
    for (int i = 0; i < count; i++)
        terms[i] = choose_term(c, i, operands, captures, false);
    if (!rarely(c)) {
        const ad_function test = (ad_function)(AD_EQUAL + choose(c, 6));
        count = append_call(terms, count, test, count - 1, choose(c, count));
    }
    return (formula){count, terms};
}

/* ---- Operands ------------------------------------------------------------------------------ */

static int64_t choose_length(choices *c) {
    static const int usual[] = {2, 3, 1, 4, 2, 3, 1, 5, 8, 0, 17, 33, 2, 3, 130, 1100};
    return rarely(c) ? choose_number(c, 0, 200) : usual[choose(c, COUNT_OF(usual))];
}

static ad_shape choose_shape(choices *c) {
    ad_shape shape = {rarely(c) ? choose(c, AD_MAX_RANK + 1) : choose(c, 4)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dim[axis] = axis < 2 ? choose_length(c) : choose_number(c, 1, 2);
    return shape;
}

static ad_placement choose_placement(choices *c) {
    return choose(c, 4) == 3 ? AD_HOST : AD_DEVICE;
}

static int choose_axis(choices *c, int rank) {
    return (int)choose_number(c, -rank, rank > 0 ? rank - 1 : 0);
}

static uint64_t queue_op(script *s, op_code code, const op_params *params, uint64_t input) {
    op_node node;
    node.code = code;
    node.params = *params;
    script_send_op(s, &node, input != 0, &input, 1, true);
    return s->actor->last_handle;
}

uint64_t script_array(script *s, ad_dtype dtype, ad_placement placement, ad_shape shape) {
    static uint8_t data[MAX_DATA_BYTES];
    choices *c = &s->in;
    const uint64_t input = script_graph_input(s, dtype, shape);
    if (input) return input;
    const int kind = shape.rank > 0 ? choose(c, 8) : 0,
              axis = shape.rank ? choose(c, shape.rank) : 0;
    op_params params = {.form = {dtype, placement, (ad_order)(kind % 2), .shape = shape}};
    if (kind == 6) params.form.shape.dim[axis] = 1;
    const uint64_t id = queue_op(s, OP_ALLOC, &params, 0);
    const array_desc *desc = script_peek(s, id);
    if (desc && desc_bytes(desc) <= sizeof data) {
        Arrayd__Write write = {MESSAGE(write), id, 0, desc_size(desc),
                               .data = {desc_bytes(desc), data}};
        choose_data(c, data, write.data.len);
        script_send(s, REQUEST(WRITE, write, &write), true);
    }
    if (kind == 6) return queue_op(s, OP_BROADCAST, &(op_params){.form.shape = shape}, id);
    return kind == 7 ? queue_op(s, OP_FLIP, &(op_params){.axis.axis = axis}, id) : id;
}

static bool take_old(script *s, draft *d) {
    const array_desc *desc = script_peek(s, d->inputs[0] = script_old_handle(s));
    if (desc) d->first = *desc;
    d->input_count = 1;
    return desc != NULL;
}

static void take_new(script *s, draft *d, ad_shape shape) {
    const ad_dtype dtype = choose_dtype(&s->in);
    d->inputs[0] = script_array(s, dtype, choose_placement(&s->in), shape);
    const array_desc *desc = script_peek(s, d->inputs[0]);
    if (desc) d->first = *desc;
    d->input_count = 1;
}

static void take_first(script *s, draft *d) {
    if (!take_old(s, d) && choose(&s->in, 4) < 3) take_new(s, d, choose_shape(&s->in));
}

/* Another operand: usually a new one of this shape, and otherwise any at hand. */
static void take_partner(script *s, draft *d, ad_shape shape) {
    const int kind = choose(&s->in, 8);
    const ad_dtype dtype = kind < 4 ? d->first.dtype : choose_dtype(&s->in);
    d->inputs[d->input_count++] =
        kind < 6 ? script_array(s, dtype, d->first.placement, shape) : script_old_handle(s);
}

/* ---- Parameters ---------------------------------------------------------------------------- */

/* The same elements in another shape: neighbours merged, an axis split off, or one left to -1. */
static ad_shape choose_reshape(choices *c, const array_desc *from) {
    ad_shape shape = {0};
    for (int axis = 0; axis < from->rank; axis++) {
        const int kind = choose(c, 4);
        int64_t length = from->dim[axis];
        if (kind == 1 && length % 2 == 0 && shape.rank + from->rank - axis < AD_MAX_RANK) {
            shape.dim[shape.rank++] = 2;
            length /= 2;
        }
        if (kind >= 2 && shape.rank > 0)
            shape.dim[shape.rank - 1] *= length;
        else
            shape.dim[shape.rank++] = length;
    }
    if (shape.rank > 0 && choose(c, 4) == 3) shape.dim[choose(c, shape.rank)] = -1;
    return shape;
}

static ad_shape choose_broadcast(choices *c, const array_desc *from) {
    ad_shape shape = {from->rank + (from->rank < AD_MAX_RANK && choose(c, 2))};
    for (int axis = 0, old = from->rank - shape.rank; axis < shape.rank; axis++, old++)
        shape.dim[axis] = old >= 0 && from->dim[old] != 1 ? from->dim[old] : choose_number(c, 0, 5);
    return shape;
}

static ad_shape choose_permutation(choices *c, int rank) {
    ad_shape axes = {rank};
    for (int i = 0; i < rank; i++) {
        const int other = choose(c, i + 1);
        axes.dim[i] = axes.dim[other];
        axes.dim[other] = i;
    }
    return axes;
}

static void draft_form(script *s, draft *d) {
    choices *c = &s->in;
    form_params *form = &d->node.params.form;
    const op_code code = d->node.code;
    *form = (form_params){choose_dtype(c)};
    form->placement = choose_placement(c);
    form->order = (ad_order)choose_number(c, 0, 1);
    if (code == OP_RESHAPE) form->copy = (ad_copy_policy)choose_number(c, 0, 2);
    if (code == OP_FULL || code == OP_FILL) form->value = choose_scalar(c);
    form->shape = d->input_count == 0 || rarely(c) ? choose_shape(c)
                  : code == OP_PERMUTE             ? choose_permutation(c, d->first.rank)
                  : code == OP_BROADCAST           ? choose_broadcast(c, &d->first)
                  : code == OP_RESHAPE             ? choose_reshape(c, &d->first)
                                                   : AD_RANK0;
}

static void draft_range(script *s, draft *d) {
    range_params *range = &d->node.params.range;
    range->dtype = choose_dtype(&s->in);
    range->placement = choose_placement(&s->in);
    range->start = choose_scalar(&s->in);
    range->stop = choose_scalar(&s->in);
    range->step = choose_scalar(&s->in);
    range->count = choose_length(&s->in);
    range->endpoint = choose(&s->in, 2);
}

static void take_images(script *s, draft *d) {
    if (d->first.rank >= 3 && d->first.rank <= 5) return;
    ad_shape shape = {3 + choose(&s->in, 3)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dim[axis] =
            axis == shape.rank - 1 ? choose_length(&s->in) : choose_number(&s->in, 1, 4);
    take_new(s, d, shape);
}

static void draft_shaping(script *s, draft *d) {
    choices *c = &s->in;
    const op_code code = d->node.code;
    if (code == OP_RESIZE) take_images(s, d);
    while ((code == OP_CONCAT || code == OP_STACK) && d->input_count < 4 && choose(c, 3))
        take_partner(s, d, desc_shape(&d->first));

    shaping_params *params = &d->node.params.shaping;
    *params = (shaping_params){code == OP_EYE || rarely(c) ? choose_dtype(c) : 0};
    params->placement = choose_placement(c);
    params->axis = choose_axis(c, d->first.rank);
    params->amount = choose_number(c, -1, 3);
    params->pad_mode = (ad_pad_mode)choose_number(c, AD_PAD_CONSTANT, AD_PAD_WRAP);
    params->resize_mode = (ad_resize_mode)choose_number(c, 0, AD_RESIZE_LINEAR_CORNERS);
    params->value = choose_scalar(c);
    params->lengths.rank = params->high.rank = rarely(c)        ? choose(c, AD_MAX_RANK + 1)
                                               : code == OP_EYE ? 2
                                               : code == OP_RESIZE && d->first.rank > 2
                                                   ? d->first.rank - 2
                                                   : d->first.rank;
    for (int axis = 0; axis < params->lengths.rank; axis++) {
        params->lengths.dim[axis] = choose_number(c, 0, 4);
        params->high.dim[axis] = choose_number(c, 0, 2);
    }
    if (code != OP_REPEAT_EACH) return;
    const int64_t length = d->first.rank > 0 ? d->first.dim[d->first.rank - 1] : 1;
    d->inputs[d->input_count++] = script_array(s, choose(c, 2) ? AD_BOOL : choose_dtype(c),
                                               d->first.placement, AD_SHAPE(length));
    if (!rarely(c)) params->axis = -1;
}

static void draft_random(script *s, draft *d) {
    choices *c = &s->in;
    random_params *random = &d->node.params.random;
    *random = (random_params){choose_dtype(c)};
    random->placement = choose_placement(c);
    random->shape = choose_shape(c);
    random->low = choose(c, 2) ? choose_scalar(c) : ad_int(0);
    random->high = choose(c, 2) ? choose_scalar(c) : ad_int(1);
    random->state.position = (uint64_t)choose_number(c, -3, 4);
}

static void draft_axis(script *s, draft *d) {
    axis_params *params = &d->node.params.axis;
    params->axis = choose_axis(&s->in, d->first.rank);
    int64_t *bounds[] = {&params->start, &params->stop, &params->step};
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        *bounds[i] = choose(&s->in, 3) == 2 ? AD_NONE : choose_number(&s->in, -3, 4);
}

static void draft_copy(script *s, draft *d) {
    if (d->node.code == OP_SNAPSHOT) return;
    const ad_shape shape = desc_shape(&d->first);
    const int kind = choose(&s->in, 4);
    if (kind == 0) /* it overlaps the target */
        d->inputs[d->input_count++] =
            queue_op(s, OP_FLIP, &(op_params){.axis.axis = -1}, d->inputs[0]);
    else if (kind == 1 || d->node.code == OP_ASSIGN)
        take_partner(s, d, shape);
    else
        d->inputs[d->input_count++] = script_array(
            s, d->first.dtype, d->first.placement == AD_HOST ? AD_DEVICE : AD_HOST, shape);
}

static void draft_matmul(script *s, draft *d) {
    const int rank = d->first.rank;
    const int64_t inner = rank > 0 ? d->first.dim[rank - 1] : 1;
    ad_shape shape = desc_shape(&d->first);
    if (rank < 2 || choose(&s->in, 2)) shape.rank = 1 + choose(&s->in, 2);
    shape.dim[shape.rank - 1] = choose_length(&s->in);
    shape.dim[shape.rank > 1 ? shape.rank - 2 : 0] = inner;
    take_partner(s, d, shape);
    d->node.params.product =
        (ad_conv_options){.precision = (ad_precision)choose_number(&s->in, 0, 1)};
}

static void draft_conv(script *s, draft *d) {
    choices *c = &s->in;
    ad_conv_options *product = &d->node.params.product;
    *product = (ad_conv_options){.groups = choose_number(c, 1, 2)};
    product->flip = choose(c, 2);
    take_images(s, d);
    const int64_t groups = product->groups == 2 ? 2 : 1;
    ad_shape weight = {d->first.rank, {groups * choose(c, 4), d->first.dim[1] / groups}};
    for (int i = 0; i < 3 && i + 2 < weight.rank; i++) {
        weight.dim[i + 2] = choose_number(c, 1, 3);
        product->stride[i] = choose_number(c, 0, 2);
        product->dilation[i] = choose_number(c, 0, 2);
        product->pad_low[i] = choose_number(c, 0, 2);
        product->pad_high[i] = choose_number(c, 0, 2);
    }
    if (d->node.code == OP_CONV_TRANSPOSE) {
        weight.dim[1] = weight.dim[0];
        weight.dim[0] = d->first.dim[1];
        product->pad_high[0] = choose_number(c, -2, 2);
    }
    take_partner(s, d, weight);
    if (d->node.code == OP_CONV && choose(c, 2)) take_partner(s, d, AD_SHAPE(weight.dim[0]));
}

static void draft_reduction(script *s, draft *d) {
    choices *c = &s->in;
    reduction_params *params = &d->node.params.reduction;
    const bool cumulative = d->node.code == OP_CUMULATIVE_SUM || d->node.code == OP_CUMULATIVE_PROD;
    *params = (reduction_params){.axes.rank = cumulative && !rarely(c) ? 1 : choose(c, 4) - 1};
    for (int i = 0; i < params->axes.rank; i++)
        params->axes.dim[i] = choose_number(c, -1, d->first.rank > 1 ? d->first.rank - 2 : 0);
    params->options.keepdims = choose(c, 2);
    params->options.include_initial = choose(c, 2);
    if (choose(c, 4) == 3) params->options.dtype = choose_dtype(c);
    if (choose(c, 4) == 3) params->options.correction = params->epsilon = choose_real(c);
}

static void draft_pooling(script *s, draft *d) {
    choices *c = &s->in;
    ad_pool_options *params = &d->node.params.pooling;
    *params = (ad_pool_options){.skip_padding = choose(c, 2)};
    if (d->first.rank < 3 || d->first.rank > 5) take_new(s, d, AD_SHAPE(2, 3, choose_length(c)));
    for (int i = 0; i < 3; i++) {
        params->window[i] = choose_number(c, 1, 3);
        params->stride[i] = choose_number(c, 0, 2);
        params->dilation[i] = choose_number(c, 0, 2);
        params->pad_low[i] = choose_number(c, 0, params->window[i] > 1);
        params->pad_high[i] = choose_number(c, 0, params->window[i] > 1);
    }
}

static void draft_sort(script *s, draft *d) {
    choices *c = &s->in;
    ordering_params *ordering = &d->node.params.ordering;
    d->output_count = 1 + choose(c, 3);
    while (d->input_count < d->output_count)
        take_partner(s, d, desc_shape(&d->first));
    if (choose(c, 2) == 0) {
        ordering->num_keys = (int)choose_number(c, 1, d->output_count);
        return;
    }
    ordering->captures = choose(c, 2);
    if (ordering->captures) take_partner(s, d, AD_RANK0);
    ordering->less = choose_comparator(c, d->output_count, ordering->captures, d->terms);
    if (rarely(c)) ordering->captures = (int)choose_number(c, -1, 4);
}

static void draft_ordering(script *s, draft *d) {
    choices *c = &s->in;
    ordering_params *ordering = &d->node.params.ordering;
    *ordering = (ordering_params){choose_axis(c, d->first.rank)};
    ordering->direction = (ad_direction)choose_number(c, 0, 1);
    switch (d->node.code) {
    case OP_SORT: draft_sort(s, d); break;
    case OP_TOPK:
        d->output_count = 2;
        ordering->k = choose(c, 4) == 3 ? choose_length(c) : choose(c, 3);
        break;
    case OP_SEARCHSORTED:
        if (d->first.rank != 1 && !rarely(c)) take_new(s, d, AD_SHAPE(choose_length(c)));
        take_partner(s, d, choose_shape(c));
        ordering->side = (ad_side)choose_number(c, 0, 1);
        break;
    default: ordering->q = choose_real(c); ordering->nans = (ad_nan_policy)choose_number(c, 0, 1);
    }
}

/* Mostly the same array again or a recent one, so that chains form. */
static void take_broadcasting(script *s, draft *d) {
    const int kind = choose(&s->in, 4);
    ad_shape shape = desc_shape(&d->first);
    if (kind == 3 && shape.rank > 0) shape.dim[choose(&s->in, shape.rank)] = 1;
    if (kind < 2)
        d->inputs[d->input_count++] = kind == 0 ? d->inputs[0] : script_old_handle(s);
    else
        take_partner(s, d, shape);
}

static void draft_elementwise(script *s, draft *d) {
    choices *c = &s->in;
    elementwise_params *params = &d->node.params.elementwise;
    *params = (elementwise_params){(ad_function)choose_number(c, 1, FUNCTION_END - 1)};
    if (d->node.code == OP_APPLY) {
        const int arity = function_valid(params->function) ? function_arity(params->function) : 1;
        for (int i = 1; i < arity; i++) {
            if (choose(c, 2))
                params->literals[i] = choose_scalar(c);
            else
                take_broadcasting(s, d);
        }
        return;
    }
    for (int more = choose(c, 3); more > 0; more--)
        take_broadcasting(s, d);
    const int operands = d->input_count, count = 1 + choose(c, rarely(c) ? MAX_TERMS : 8);
    params->captures = choose(c, 4) == 3;
    if (params->captures) take_partner(s, d, AD_RANK0);
    for (int i = 0; i < count; i++) {
        d->terms[i] = choose_term(c, i, operands, params->captures, true);
        if (d->terms[i].kind == TERM_LEFT) d->terms[i].kind = TERM_INPUT;
    }
    params->map = (formula){count, d->terms};
}

/* Random data is nearly always out of range, so most indices are a short range near 0. */
static void take_indices(script *s, draft *d) {
    choices *c = &s->in;
    const ad_dtype dtype = (ad_dtype)(AD_INT8 + choose(c, 8));
    if (choose(c, 4) == 3) {
        d->inputs[d->input_count++] = script_array(s, dtype, d->first.placement, choose_shape(c));
        return;
    }
    static op_node range = {OP_ARANGE}; /* large */
    const int start = dtype <= AD_INT64 ? -choose(c, 3) : 0;
    range.params.range = (range_params){dtype, d->first.placement, ad_int(start),
                                        ad_int(1 + choose(c, 3)), ad_int(1)};
    script_send_op(s, &range, 0, NULL, 1, false);
    d->inputs[d->input_count++] = s->actor->last_handle;
}

static void draft_indexing(script *s, draft *d) {
    choices *c = &s->in;
    const op_code code = d->node.code;
    indexing_params *params = &d->node.params.indexing;
    *params = (indexing_params){choose_axis(c, d->first.rank)};
    params->bins = choose_length(c);
    params->low = choose(c, 4) == 3 ? choose_real(c) : -1;
    params->high = choose_real(c);
    if (op_lookup(code)->writes_first)
        take_partner(s, d, choose(c, 4) == 3 ? choose_shape(c) : AD_RANK0);

    if (code == OP_UNIQUE) {
        d->output_count += params->with_indices = choose(c, 2);
        d->output_count += params->with_inverse = choose(c, 2);
        d->output_count += params->with_counts = choose(c, 2);
    } else if (code == OP_BINCOUNT) {
        if (choose(c, 2)) take_partner(s, d, desc_shape(&d->first));
    } else if (code == OP_GATHER_MASKED || code == OP_SCATTER_MASKED) {
        ad_shape covered = desc_shape(&d->first);
        covered.rank = choose(c, covered.rank + 1);
        if (choose(c, 4) < 3) params->axis = 0;
        d->inputs[d->input_count++] = script_array(s, AD_BOOL, d->first.placement, covered);
    } else if (code != OP_NONZERO && code != OP_HISTOGRAM) {
        for (int count = choose(c, 4) == 3 ? 2 : 1; count > 0; count--)
            take_indices(s, d);
    }
}

void script_op(script *s) {
    script_this_op(s, (op_code)(1 + choose(&s->in, OP_END - 1)));
}

void script_this_op(script *s, op_code code) {
    static draft d; /* large */
    choices *c = &s->in;
    d.node.code = code;
    const op_def *def = op_lookup(d.node.code);
    d.input_count = 0;
    d.output_count = !def->writes_first;
    d.first = (array_desc){AD_FLOAT32, AD_DEVICE};
    if (def->min_inputs > 0) take_first(s, &d);
    switch (def->family) {
    case FAMILY_NONE: draft_copy(s, &d); break;
    case FAMILY_FORM: draft_form(s, &d); break;
    case FAMILY_RANGE: draft_range(s, &d); break;
    case FAMILY_RANDOM: draft_random(s, &d); break;
    case FAMILY_SHAPING: draft_shaping(s, &d); break;
    case FAMILY_INDEXING: draft_indexing(s, &d); break;
    case FAMILY_AXIS: draft_axis(s, &d); break;
    case FAMILY_PRODUCT: (d.node.code == OP_MATMUL ? draft_matmul : draft_conv)(s, &d); break;
    case FAMILY_ORDERING: draft_ordering(s, &d); break;
    case FAMILY_REDUCTION: draft_reduction(s, &d); break;
    case FAMILY_POOLING: draft_pooling(s, &d); break;
    case FAMILY_ELEMENTWISE: draft_elementwise(s, &d); break;
    }
    switch (choose(c, 128)) {
    case 125: d.output_count = choose(c, OP_MAX_OUTPUTS + 2); break;
    case 126: d.inputs[d.input_count++] = script_old_handle(s); break;
    case 127: s->actor->last_handle -= s->actor->last_handle > 0; break; /* one that is in use */
    default: break;
    }
    script_send_op(s, &d.node, d.input_count, d.inputs, d.output_count, choose(c, 2));
}
