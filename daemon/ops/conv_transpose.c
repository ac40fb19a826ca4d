/* conv_transpose, as convs that multiply none of the zeros which a stride puts between inputs.
 *
 * Along an axis, input i and tap k add to result i * stride + k * dilation - pad_low. Taps that lie
 * `period` apart reach the same results, every stride-th one, and make up a phase: a conv of stride
 * 1. Neighbouring phases of one geometry form a run, whose filters go through a conv together. */
#include <sys/param.h>

#include "ops/integers.h"
#include "ops/lower.h"

typedef struct run_of_phases {
    int64_t first, phases; /* a phase is numbered by its first tap */
    int64_t taps;
    int64_t low, high; /* results to compute, counted in the phase's uncut conv: [low, high) */
} run_of_phases;

typedef struct spatial_axis {
    int64_t in, kernel, out, stride, dilation, pad_low;
    int64_t period, spacing; /* a phase's taps: how far apart in the kernel, and in the input */
    run_of_phases run;       /* the one at hand */
} spatial_axis;

typedef struct transposed {
    job *j;
    const ad_conv_options *options;
    tensor input, weight, out;
    int rank;
    spatial_axis axes[3];
} transposed;

static run_of_phases phase_at(const spatial_axis *a, int64_t first) {
    const int64_t taps = (a->kernel - 1 - first) / a->period + 1;
    const int64_t origin = first * a->dilation - a->pad_low;
    const int64_t low = MAX(0, -divide_down(origin, a->stride));
    const int64_t high =
        MIN(a->in + (taps - 1) * a->spacing, divide_down(a->out - 1 - origin, a->stride) + 1);
    return (run_of_phases){first, 1, taps, low, MAX(low, high)};
}

/* Moves to the next run that reaches any result. Start from one of zeros. */
static bool next_run(spatial_axis *a) {
    const int64_t end = MIN(a->kernel, a->period);
    run_of_phases *run = &a->run;
    for (int64_t first = run->first + run->phases; first < end; first++) {
        *run = phase_at(a, first);
        if (run->low == run->high) continue;
        for (; first + run->phases < end; run->phases++) {
            const run_of_phases next = phase_at(a, first + run->phases);
            if (next.taps != run->taps || next.low != run->low || next.high != run->high) break;
        }
        return true;
    }
    *run = (run_of_phases){0};
    return false;
}

static void append_axis(array_desc *desc, int64_t length, int64_t stride) {
    desc->dim[desc->rank] = length;
    desc->stride[desc->rank++] = stride;
}

/* The runs' filters, as a conv takes them: (O * phases, C / groups, taps...). */
static ad_status pack_filters(const transposed *t, tensor *filters) {
    const array_desc *weight = &t->weight.desc;
    const int64_t groups = t->options->groups, channels = weight->dim[0] / groups;
    ad_shape shape = {2 + t->rank, {groups * weight->dim[1], channels}};
    *filters = t->weight;
    array_desc *desc = &filters->desc;
    desc->rank = 0;
    append_axis(desc, groups, channels * weight->stride[0]);
    append_axis(desc, weight->dim[1], weight->stride[1]);
    for (int i = 0; i < t->rank; i++) {
        append_axis(desc, t->axes[i].run.phases, weight->stride[2 + i]);
        desc->offset += t->axes[i].run.first * weight->stride[2 + i];
        shape.dim[0] *= t->axes[i].run.phases;
    }
    append_axis(desc, channels, weight->stride[0]);
    for (int i = 0; i < t->rank; i++) {
        const spatial_axis *a = &t->axes[i];
        append_axis(desc, a->run.taps, weight->stride[2 + i]);
        desc_narrow(desc, desc->rank - 1, (a->run.taps - 1) * a->period, a->run.taps, -a->period);
        shape.dim[2 + i] = a->run.taps;
    }
    TRY(lower_pack(t->j, filters, t->out.desc.dtype, filters));
    desc_reshape(desc, shape.rank, shape.dim);
    return AD_OK;
}

/* Where the runs' results belong: (N, O, phases..., positions...). */
static tensor places_of_runs(const transposed *t) {
    const array_desc *out = &t->out.desc;
    tensor places = t->out;
    places.desc.rank = 2 + 2 * t->rank;
    for (int i = 0; i < t->rank; i++) {
        const spatial_axis *a = &t->axes[i];
        const int phase = 2 + i, position = phase + t->rank;
        places.desc.dim[phase] = places.desc.dim[position] = a->out;
        places.desc.stride[phase] = places.desc.stride[position] = out->stride[2 + i];
        const int64_t first = a->run.first * a->dilation - a->pad_low + a->run.low * a->stride;
        desc_narrow(&places.desc, phase, first, a->run.phases, a->dilation);
        desc_narrow(&places.desc, position, 0, a->run.high - a->run.low, a->stride);
    }
    return places;
}

static ad_status convolve_runs(const transposed *t) {
    job *j = t->j;
    tensor in[2] = {t->input};
    TRY(pack_filters(t, &in[1]));
    op_node conv = {.code = OP_CONV, .input_count = 2, .in = {&in[0].desc, &in[1].desc}};
    ad_conv_options *options = &conv.params.product;
    *options = (ad_conv_options){.groups = t->options->groups, .precision = t->options->precision};
    for (int i = 0; i < t->rank; i++) {
        const spatial_axis *a = &t->axes[i];
        const int64_t from = a->run.low - (a->run.taps - 1) * a->spacing, to = a->run.high;
        const int64_t first = MAX(from, 0), end = MIN(to, a->in);
        desc_narrow(&in[0].desc, 2 + i, first, end - first, 1);
        options->dilation[i] = a->spacing;
        options->pad_low[i] = first - from;
        options->pad_high[i] = to - end;
    }
    TRY(op_check(&conv, j->err));

    const tensor places = places_of_runs(t);
    tensor results = {conv.out[0], tensor_data(&places)};
    if (desc_is_dense(&places.desc)) return lower_conv(j, &conv, in, &results);
    TRY(job_temporary(j, results.desc.dtype, results.desc.rank, results.desc.dim, &results));
    TRY(lower_conv(j, &conv, in, &results));
    desc_reshape(&results.desc, places.desc.rank, places.desc.dim);
    j->work = desc_size(&places.desc);
    return lower_copy(j, &places, &results);
}

/* Every combination of runs, along the spatial axes from `axis` on. */
static ad_status convolve_all(transposed *t, int axis) {
    if (axis == t->rank) {
        const int mark = job_mark(t->j);
        TRY(convolve_runs(t));
        job_rewind(t->j, mark);
        return AD_OK;
    }
    while (next_run(&t->axes[axis]))
        TRY(convolve_all(t, axis + 1));
    return AD_OK;
}

static int64_t results_reached(spatial_axis a) {
    int64_t reached = 0;
    while (next_run(&a))
        reached += a.run.phases * (a.run.high - a.run.low);
    return reached;
}

ad_status lower_conv_transpose(job *j, const op_node *node, const tensor *in, const tensor *out) {
    if (desc_size(&in[0].desc) == 0) return lower_fill(j, out, ad_int(0));
    const ad_conv_options *options = &node->params.product;
    transposed t = {j, options, .weight = in[1], .out = *out, .rank = out->desc.rank - 2};
    bool has_gaps = false;
    for (int i = 0; i < t.rank; i++) {
        const int64_t common = gcd(options->stride[i], options->dilation[i]);
        t.axes[i] = (spatial_axis){.in = in[0].desc.dim[2 + i],
                                   .kernel = in[1].desc.dim[2 + i],
                                   .out = out->desc.dim[2 + i],
                                   .stride = options->stride[i],
                                   .dilation = options->dilation[i],
                                   .pad_low = options->pad_low[i],
                                   .period = options->stride[i] / common,
                                   .spacing = options->dilation[i] / common};
        const int64_t reached = results_reached(t.axes[i]);
        if (reached == 0) return lower_fill(j, out, ad_int(0));
        has_gaps |= reached < t.axes[i].out;
        if (options->flip) desc_flip(&t.weight.desc, 2 + i);
    }
    if (has_gaps) TRY(lower_fill(j, out, ad_int(0)));
    TRY(lower_dense(j, &in[0], out->desc.dtype, &t.input));
    return convolve_all(&t, 0);
}
