/* What cuDNN is not asked to do: tensors too large for it, and the bias. */
#include <inttypes.h>

#include "common/map_plan.h"
#include "cuda/conv.h"

static int64_t min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static int64_t max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static int64_t volume(const int64_t *dim) {
    return dim[0] * dim[1] * dim[2];
}

static int64_t input_elements(const conv_plan *plan) {
    return plan->in_channels * volume(plan->in);
}

static int64_t output_elements(const conv_plan *plan) {
    return plan->out_channels * volume(plan->out);
}

/* Of one sample, as the two above. */
static int64_t larger_elements(const conv_plan *plan) {
    return max(input_elements(plan), output_elements(plan));
}

static char *advance(const void *data, const conv_plan *plan, int64_t elements) {
    return (char *)data + elements * (int64_t)ad_dtype_size(plan->dtype);
}

/* A dense (channels, dim...) array, from index `first` along spatial axis `axis`. */
static map_operand sample_from(const conv_plan *plan, const void *data, const int64_t *dim,
                               int axis, int64_t first) {
    map_operand x = {.dtype = plan->dtype, .stride = {volume(dim), dim[1] * dim[2], dim[2], 1}};
    x.data = advance(data, plan, first * x.stride[1 + axis]);
    return x;
}

/* Copies `from` to `to`, or with no `from` writes zeros. */
static ad_status copy_sample(stream *s, map_operand to, const map_operand *from, int64_t channels,
                             const int64_t *dim, ad_error *err) {
    expression e;
    expr_init(&e);
    if (from)
        expr_input(&e, 0, to.dtype);
    else
        expr_constant(&e, (ad_scalar){AD_INT64}, to.dtype);
    map_plan copy = {&e, 4, {channels, dim[0], dim[1], dim[2]}, to, .input_count = from != NULL};
    if (from) copy.in[0] = *from;
    map_plan_simplify(&copy);
    return cuda_map(s, &copy, err);
}

/* The plan for `count` outputs along `axis`, on an input that includes its padding there. */
static conv_plan slab_of(const conv_plan *plan, int axis, int64_t count) {
    conv_plan slab = *plan;
    slab.out[axis] = count;
    slab.in[axis] =
        (count - 1) * plan->stride[axis] + (plan->kernel[axis] - 1) * plan->dilation[axis] + 1;
    slab.pad_low[axis] = slab.pad_high[axis] = 0;
    return slab;
}

typedef struct buffers {
    workspace library, input, output;
} buffers;

static ad_status run_slab(stream *s, const conv_plan *plan, int axis, int64_t first, int64_t count,
                          buffers *room, ad_error *err) {
    conv_plan slab = slab_of(plan, axis, count);
    const size_t width = ad_dtype_size(plan->dtype);
    TRY(workspace_reserve(s, &room->input, input_elements(&slab) * width, err));
    TRY(workspace_reserve(s, &room->output, output_elements(&slab) * width, err));
    slab.input = room->input.memory;
    slab.output = room->output.memory;

    const int64_t start = first * plan->stride[axis] - plan->pad_low[axis], low = max(start, 0);
    int64_t present[3] = {slab.in[0], slab.in[1], slab.in[2]};
    present[axis] = min(start + slab.in[axis], plan->in[axis]) - low;
    if (present[axis] < slab.in[axis])
        TRY(copy_sample(s, sample_from(plan, slab.input, slab.in, axis, 0), NULL, plan->in_channels,
                        slab.in, err));
    if (present[axis] > 0) {
        const map_operand input = sample_from(plan, plan->input, plan->in, axis, low);
        TRY(copy_sample(s, sample_from(plan, slab.input, slab.in, axis, low - start), &input,
                        plan->in_channels, present, err));
    }
    TRY(conv_call(s, &slab, &room->library, err));
    const map_operand result = sample_from(plan, slab.output, slab.out, axis, 0);
    return copy_sample(s, sample_from(plan, plan->output, plan->out, axis, first), &result,
                       plan->out_channels, slab.out, err);
}

/* One sample, in slabs across its longest axis. They are copied, because a view of one would still
 * span the whole sample. */
static ad_status run_in_slabs(stream *s, const conv_plan *plan, int64_t max_elements, buffers *room,
                              ad_error *err) {
    int axis = 0;
    for (int i = 1; i < 3; i++)
        if (plan->out[i] > plan->out[axis]) axis = i;
    int64_t count = plan->out[axis];
    for (conv_plan slab;
         slab = slab_of(plan, axis, count), larger_elements(&slab) > max_elements;) {
        if (count == 1)
            return fail(err, AD_LIMIT_EXCEEDED,
                        "even one slice of this convolution has more than %" PRId64
                        " elements, the limit on the GPU.",
                        max_elements);
        count = (count + 1) / 2;
    }
    for (int64_t first = 0; first < plan->out[axis]; first += count)
        TRY(run_slab(s, plan, axis, first, min(count, plan->out[axis] - first), room, err));
    return AD_OK;
}

/* A pass of its own: cuDNN fuses a bias in only a few engines, which would narrow the choice. */
static ad_status add_bias(stream *s, const conv_plan *plan, ad_error *err) {
    expression e;
    expr_init(&e);
    const int sum = expr_input(&e, 0, plan->dtype);
    expr_binary(&e, AD_ADD, sum, expr_input(&e, 1, plan->dtype));
    const int64_t pixels = volume(plan->out);
    const map_operand output = {plan->output, 0, plan->dtype, {output_elements(plan), pixels, 1}};
    const map_operand bias = {(void *)plan->bias, 0, plan->dtype, {0, 1, 0}};
    map_plan add = {&e, 3, {plan->batch, plan->out_channels, pixels}, output, 2, {output, bias}};
    map_plan_simplify(&add);
    return cuda_map(s, &add, err);
}

ad_status conv_sliced(stream *s, const conv_plan *plan, int64_t max_elements, ad_error *err) {
    if (plan->out_channels * (plan->in_channels / plan->groups) * volume(plan->kernel) >
        max_elements)
        return fail(err, AD_LIMIT_EXCEEDED,
                    "the weight has more than %" PRId64 " elements, the limit on the GPU.",
                    max_elements);

    const int64_t samples_that_fit = max_elements / larger_elements(plan);
    buffers room = {0};
    conv_plan part = *plan;
    for (int64_t first = 0; first < plan->batch; first += part.batch) {
        part.batch = min(max(samples_that_fit, 1), plan->batch - first);
        part.input = advance(plan->input, plan, first * input_elements(plan));
        part.output = advance(plan->output, plan, first * output_elements(plan));
        TRY(samples_that_fit ? conv_call(s, &part, &room.library, err)
                             : run_in_slabs(s, &part, max_elements, &room, err));
    }
    return plan->bias ? add_bias(s, plan, err) : AD_OK;
}
