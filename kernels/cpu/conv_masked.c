/* Laying out the taps of a small image costs more than one channel's use of them. If the output has
 * the input's shape, a tap is the input at a fixed distance, masked where it falls on padding. The
 * masks are the same for every channel, so they are made once. */
#include "cpu/conv_masked.h"

#include <string.h>

#include "cpu/avx512.h"

#ifdef __x86_64__

#include <immintrin.h>

#define MOST_POSITIONS 16384
#define MOST_TAPS 256
#define FEW_CHANNELS 4 /* of a group's output; more would rather share a layout */
#define TASK_PRODUCTS (1 << 21)

#define LANES 16
#define BLOCK_VECTORS 4
#define BLOCK (LANES * BLOCK_VECTORS) /* positions, whose mask is one word */

typedef struct masked_job {
    const conv_plan *plan;
    int64_t positions, places; /* in a channel, and in the kernel */
    int64_t planes_per_task;   /* a plane is one channel of one image of the output */
    int64_t distance[MOST_TAPS];
    uint64_t *masks; /* by block, and then by place */
} masked_job;

static int64_t volume(const int64_t dim[3]) {
    return dim[0] * dim[1] * dim[2];
}

bool conv_masked_suits(const conv_plan *plan) {
    for (int i = 0; i < 3; i++)
        if (plan->stride[i] != 1 || plan->out[i] != plan->in[i] || plan->dilation[i] > INT16_MAX)
            return false;
    return plan->dtype == AD_FLOAT32 && volume(plan->in) <= MOST_POSITIONS &&
           plan->out_channels / plan->groups <= FEW_CHANNELS &&
           plan->in_channels / plan->groups * volume(plan->kernel) <= MOST_TAPS && has_avx512();
}

static uint64_t low_bits(int64_t count) {
    return count >= BLOCK ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

static void mark_run(const masked_job *job, int64_t place, int64_t first, int64_t end) {
    for (int64_t at = first, block = first / BLOCK; at < end; at = ++block * BLOCK)
        job->masks[block * job->places + place] |=
            low_bits(end - block * BLOCK) & ~low_bits(at % BLOCK);
}

static void describe_place(masked_job *job, int64_t place) {
    const conv_plan *plan = job->plan;
    int64_t low[3], high[3]; /* the outputs for which it lies inside the input */
    job->distance[place] = 0;
    for (int64_t i = 2, rest = place, pitch = 1; i >= 0; i--) {
        const int64_t step = rest % plan->kernel[i] * plan->dilation[i] - plan->pad_low[i];
        low[i] = max64(0, -step);
        high[i] = min64(plan->in[i], plan->in[i] - step);
        job->distance[place] += step * pitch;
        rest /= plan->kernel[i];
        pitch *= plan->in[i];
    }
    for (int64_t depth = low[0]; depth < high[0]; depth++)
        for (int64_t row = low[1]; row < high[1]; row++) {
            const int64_t start = (depth * plan->in[1] + row) * plan->in[2];
            mark_run(job, place, start + low[2], start + high[2]);
        }
}

/* The address may lie outside the array, though no lane that is read does. */
INLINE void *vector_at(const float *start, int64_t index) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return (void *)((uintptr_t)start + (uintptr_t)index * sizeof(float));
}

AVX512 static void convolve_plane(const masked_job *job, float *out, const float *in,
                                  const float *weights, int64_t channels, float bias) {
    const int64_t positions = job->positions, places = job->places;
    const uint64_t *masks = job->masks;
    for (int64_t first = 0; first < positions; first += BLOCK, masks += places) {
        __m512 sums[BLOCK_VECTORS];
        UNROLLED for (int v = 0; v < BLOCK_VECTORS; v++) sums[v] = _mm512_set1_ps(bias);
        for (int64_t c = 0; c < channels; c++)
            for (int64_t place = 0; place < places; place++) {
                const __m512 weight = _mm512_set1_ps(weights[c * places + place]);
                const int64_t at = c * positions + first + job->distance[place];
                UNROLLED for (int64_t v = 0; v < BLOCK_VECTORS; v++) {
                    const __mmask16 lanes = (__mmask16)(masks[place] >> v * LANES);
                    const __m512 tap = _mm512_maskz_loadu_ps(lanes, vector_at(in, at + v * LANES));
                    sums[v] = _mm512_fmadd_ps(weight, tap, sums[v]);
                }
            }
        const uint64_t inside = low_bits(positions - first);
        UNROLLED for (int64_t v = 0; v < BLOCK_VECTORS; v++) {
            _mm512_mask_storeu_ps(vector_at(out, first + v * LANES),
                                  (__mmask16)(inside >> v * LANES), sums[v]);
        }
    }
}

static void masked_task(void *context, int64_t index, int worker) {
    (void)worker;
    const masked_job *job = context;
    const conv_plan *plan = job->plan;
    const int64_t reads = plan->in_channels / plan->groups;
    const int64_t writes = plan->out_channels / plan->groups;
    const int64_t end = min64((index + 1) * job->planes_per_task, plan->batch * plan->out_channels);
    for (int64_t plane = index * job->planes_per_task; plane < end; plane++) {
        const int64_t channel = plane % plan->out_channels;
        convolve_plane(job, (float *)plan->output + plane * job->positions,
                       (const float *)plan->input + plane / writes * reads * job->positions,
                       (const float *)plan->weight + channel * reads * job->places, reads,
                       plan->bias ? ((const float *)plan->bias)[channel] : 0);
    }
}

ad_status conv_masked(stream *s, const conv_plan *plan, ad_error *err) {
    masked_job job = {plan, volume(plan->in), volume(plan->kernel)};
    const int64_t mask_count = divide_up(job.positions, BLOCK) * job.places;
    const size_t bytes = (size_t)mask_count * sizeof *job.masks;
    void *masks;
    TRY(cpu_alloc(s, bytes, &masks, err));
    job.masks = memset(masks, 0, bytes);
    for (int64_t place = 0; place < job.places; place++)
        describe_place(&job, place);

    job.planes_per_task =
        divide_up(TASK_PRODUCTS, mask_count * BLOCK * (plan->in_channels / plan->groups));
    const int64_t tasks = divide_up(plan->batch * plan->out_channels, job.planes_per_task);
    const ad_status status = cpu_run(s, tasks, masked_task, &job, err);
    cpu_release(s, masks, bytes);
    return status;
}

#else

bool conv_masked_suits(const conv_plan *plan) {
    (void)plan;
    return false;
}

ad_status conv_masked(stream *s, const conv_plan *plan, ad_error *err) {
    (void)s, (void)plan, (void)err;
    __builtin_unreachable();
}

#endif
