/* conv: a tap is one input channel at one place in the kernel, and an output channel is a weighted
 * sum of taps. A task lays a few taps out over a tile of output positions, in cache, and multiplies
 * them by the weights: with gemm, or directly if too few channels share them to repay its packing.
 */
#include <string.h>

#include "common/scalar.h"
#include "cpu/cpu.h"
#include "cpu/move.h"
#include "cpu/multiply.h"

#define FEW_CHANNELS 4
#define DIRECT_TAPS 9 /* laid out at once; with DIRECT_TILE_BYTES each they stay in L1 */
#define DIRECT_TILE_BYTES 4096
#define GEMM_TAPS 256 /* these stay in L2 */
#define GEMM_TILE_BYTES 2048
#define TILE_CHANNELS 256

/* In multiply-adds. Laying out a tap costs about as much as TAP_COST channels' use of it. */
#define TAP_COST 32
#define SMALL_TASK (INT64_C(1) << 23)
#define LARGE_TASK (INT64_C(1) << 29)

typedef struct conv_job {
    const conv_plan *plan;
    int64_t size;                       /* of an element */
    int64_t channels, taps;             /* of one group's output */
    int64_t in_size, out_size;          /* of one channel */
    bool direct, pointwise;             /* pointwise: the input's channels are the taps */
    int64_t tile[3], tile_size;         /* whole in every axis after the first that is not 1 */
    int64_t tile_channels, batch_taps;  /* how many are multiplied at once */
    int64_t unit_count, units_per_task; /* a unit is a tile of positions in a tile of channels */
    int64_t first_tap, end_tap;         /* this round's; rounds keep tasks short */
    char *buffers;
    size_t buffer_bytes;
} conv_job;

typedef struct tile {
    int64_t first[3], dim[3], size;
    int64_t channels;
    const char *input, *weight, *bias; /* at the tile's group, and at its first channel */
    char *output;
} tile;

typedef struct tap {
    int64_t channel, at[3];
} tap;

static tap tap_numbered(const conv_plan *plan, int64_t number) {
    tap t;
    for (int axis = 2; axis >= 0; axis--) {
        t.at[axis] = number % plan->kernel[axis];
        number /= plan->kernel[axis];
    }
    t.channel = number;
    return t;
}

static void next_tap(const conv_plan *plan, tap *t) {
    for (int axis = 2; axis >= 0; axis--) {
        if (++t->at[axis] < plan->kernel[axis]) return;
        t->at[axis] = 0;
    }
    t->channel++;
}

/* The positions of a tile at which a tap reads the input and not the padding. */
typedef struct window {
    int64_t first[3], dim[3];
    int64_t step[3]; /* in the input, in elements; 0 along an axis of length 1 */
    const char *source;
} window;

/* How many steps from `from` stay below `limit`, up to `most`. */
static int64_t steps_below(int64_t from, int64_t limit, int64_t stride, int64_t most) {
    if (from >= limit) return 0;
    if (from + (most - 1) * stride < limit) return most;
    return stride == 1 ? limit - from : divide_up(limit - from, stride);
}

/* Returns false if there are none. No coordinate passes the padded length, so none overflows. */
static bool find_window(const conv_job *job, const tile *t, const tap *k, window *w) {
    const conv_plan *plan = job->plan;
    int64_t offset = k->channel * job->in_size, pitch = 1;
    for (int axis = 2; axis >= 0; pitch *= plan->in[axis--]) {
        const int64_t stride = plan->stride[axis];
        const int64_t from =
            t->first[axis] * stride + k->at[axis] * plan->dilation[axis] - plan->pad_low[axis];
        w->first[axis] = steps_below(from, 0, stride, t->dim[axis]);
        w->dim[axis] = steps_below(from, plan->in[axis], stride, t->dim[axis]) - w->first[axis];
        if (w->dim[axis] == 0) return false;
        w->step[axis] = w->dim[axis] > 1 ? stride * pitch : 0;
        offset += (from + w->first[axis] * stride) * pitch;
    }
    w->source = t->input + offset * job->size;
    return true;
}

/* Fills one plane of a tile. If input rows are as far apart as the tile's, as they are with "same"
 * padding, it copies them all at once and then clears what came along between them. */
static void lay_out_plane(int64_t size, const tile *t, const window *w, const char *from,
                          char *plane) {
    static const c128 zero;
    const int64_t pitch = t->dim[2], rows = w->dim[1], cols = w->dim[2];
    const int64_t lead = w->first[1] * pitch + w->first[2], span = (rows - 1) * pitch + cols;
    char *to = plane + lead * size;
    if (lead > 0) memset(plane, 0, (size_t)(lead * size));
    if (w->step[2] == 1 && (rows == 1 || w->step[1] == pitch))
        memcpy(to, from, (size_t)(span * size));
    else
        move_matrix((size_t)size,
                    &(matrix_move){to, from, rows, cols, pitch, 1, w->step[1], w->step[2]});
    if (cols < pitch && rows > 1)
        move_matrix((size_t)size,
                    &(matrix_move){to + cols * size, &zero, rows - 1, pitch - cols, pitch, 1});
    const int64_t tail = t->dim[1] * pitch - lead - span;
    if (tail > 0) memset(to + span * size, 0, (size_t)(tail * size));
}

/* Returns the tap's value at each position of the tile: in `buffer`, or, if `borrow` allows and the
 * input holds them in a row, there. */
static const void *lay_out(const conv_job *job, const tile *t, const tap *k, bool borrow,
                           char *buffer) {
    window w;
    if (!find_window(job, t, k, &w)) return memset(buffer, 0, (size_t)(t->size * job->size));
    if (borrow && w.dim[2] == t->size && w.step[2] == 1) return w.source;

    const int64_t plane_bytes = t->dim[1] * t->dim[2] * job->size;
    if (w.dim[0] < t->dim[0]) memset(buffer, 0, (size_t)(t->size * job->size));
    for (int64_t z = 0; z < w.dim[0]; z++)
        lay_out_plane(job->size, t, &w, w.source + z * w.step[0] * job->size,
                      buffer + (w.first[0] + z) * plane_bytes);
    return buffer;
}

/* out[i] += the sum of weights[j] * taps[j][i]. The usual count gets a loop with no inner loop. */
#define DEFINE_ADD_TAPS(T)                                                                       \
    INLINE void add_some_##T(T *out, const void *const *taps, const T *weights, int count,       \
                             int64_t length) {                                                   \
        const T *in[DIRECT_TAPS];                                                                \
        T w[DIRECT_TAPS];                                                                        \
        for (int j = 0; j < count; j++)                                                          \
            in[j] = taps[j], w[j] = weights[j];                                                  \
        INDEPENDENT for (int64_t i = 0; i < length; i++) {                                       \
            T sum = out[i];                                                                      \
            UNROLLED for (int j = 0; j < count; j++) sum += w[j] * in[j][i];                     \
            out[i] = sum;                                                                        \
        }                                                                                        \
    }                                                                                            \
    VECTORISED static void add_taps_##T(void *out, const void *const *taps, const void *weights, \
                                        int64_t count, int64_t length) {                         \
        int64_t j = 0;                                                                           \
        for (; j + DIRECT_TAPS <= count; j += DIRECT_TAPS)                                       \
            add_some_##T(out, taps + j, (const T *)weights + j, DIRECT_TAPS, length);            \
        for (; j + 3 <= count; j += 3)                                                           \
            add_some_##T(out, taps + j, (const T *)weights + j, 3, length);                      \
        for (; j < count; j++)                                                                   \
            add_some_##T(out, taps + j, (const T *)weights + j, 1, length);                      \
    }

DEFINE_ADD_TAPS(f32)
DEFINE_ADD_TAPS(f64)

/* From one laid-out tap to the next, in elements: whole cache lines, and an odd number of them. */
static int64_t tap_pitch(const conv_job *job) {
    return (divide_up(job->tile_size * job->size, CACHE_LINE) | 1) * CACHE_LINE / job->size;
}

static void add_directly(const conv_job *job, const tile *t, int64_t first, int64_t count,
                         char *buffer) {
    const void *taps[DIRECT_TAPS];
    const int64_t pitch = tap_pitch(job);
    tap k = tap_numbered(job->plan, first);
    for (int64_t j = 0; j < count; j++, next_tap(job->plan, &k))
        taps[j] = lay_out(job, t, &k, true, buffer + j * pitch * job->size);
    for (int64_t c = 0; c < t->channels; c++)
        (job->plan->dtype == AD_FLOAT32 ? add_taps_f32 : add_taps_f64)(
            t->output + c * job->out_size * job->size, taps,
            t->weight + (c * job->taps + first) * job->size, count, t->size);
}

static void add_by_gemm(const conv_job *job, const tile *t, int64_t first, int64_t count,
                        char *buffer) {
    product p = {.m = t->channels,
                 .n = t->size,
                 .k = count,
                 .a = {t->weight + first * job->size, job->taps, 1},
                 .b = {buffer, tap_pitch(job), 1},
                 .c = t->output,
                 .c_row = job->out_size,
                 .accumulate = first > 0 || t->bias};
    tap k = tap_numbered(job->plan, first);
    if (job->pointwise) {
        window w;
        find_window(job, t, &k, &w);
        p.b = (matrix){w.source, job->in_size, 1};
    } else {
        for (int64_t j = 0; j < count; j++, next_tap(job->plan, &k))
            lay_out(job, t, &k, false, buffer + j * p.b.row * job->size);
    }
    multiplier_for(job->plan->dtype, p.m, p.n, p.k)(&p);
}

static tile locate_tile(const conv_job *job, int64_t unit) {
    const conv_plan *plan = job->plan;
    tile t = {.size = 1};
    int64_t position = 0, pitch = 1;
    for (int axis = 2; axis >= 0; pitch *= plan->out[axis--]) {
        const int64_t count = divide_up(plan->out[axis], job->tile[axis]);
        t.first[axis] = unit % count * job->tile[axis];
        unit /= count;
        t.dim[axis] = min64(job->tile[axis], plan->out[axis] - t.first[axis]);
        t.size *= t.dim[axis];
        position += t.first[axis] * pitch;
    }
    const int64_t channel_tiles = divide_up(job->channels, job->tile_channels);
    const int64_t first = unit % channel_tiles * job->tile_channels;
    const int64_t group = unit / channel_tiles; /* counted through the whole batch */
    const int64_t channel = group % plan->groups * job->channels + first;
    t.channels = min64(job->tile_channels, job->channels - first);
    t.input = (const char *)plan->input +
              group * (plan->in_channels / plan->groups) * job->in_size * job->size;
    t.weight = (const char *)plan->weight + channel * job->taps * job->size;
    t.bias = plan->bias ? (const char *)plan->bias + channel * job->size : NULL;
    t.output = (char *)plan->output +
               ((group * job->channels + first) * job->out_size + position) * job->size;
    return t;
}

static void start_output(const conv_job *job, const tile *t) {
    static const c128 zero;
    move_matrix((size_t)job->size, &(matrix_move){.to = t->output,
                                                  .from = t->bias ? (const void *)t->bias : &zero,
                                                  .rows = t->channels,
                                                  .cols = t->size,
                                                  .to_row = job->out_size,
                                                  .to_col = 1,
                                                  .from_row = t->bias != NULL});
}

static void conv_task(void *context, int64_t index, int worker) {
    const conv_job *job = context;
    char *buffer = job->buffers + job->buffer_bytes * (size_t)worker;
    const int64_t end = min64((index + 1) * job->units_per_task, job->unit_count);
    for (int64_t unit = index * job->units_per_task; unit < end; unit++) {
        const tile t = locate_tile(job, unit);
        if (job->first_tap == 0 && (t.bias || job->direct)) start_output(job, &t);
        for (int64_t first = job->first_tap; first < job->end_tap; first += job->batch_taps)
            (job->direct ? add_directly : add_by_gemm)(
                job, &t, first, min64(job->batch_taps, job->end_tap - first), buffer);
    }
}

/* The length of the fewest equal pieces that are no longer than `most`. */
static int64_t even_piece(int64_t length, int64_t most) {
    return divide_up(length, divide_up(length, most));
}

static conv_job plan_job(const conv_plan *plan) {
    conv_job job = {.plan = plan,
                    .size = (int64_t)ad_dtype_size(plan->dtype),
                    .channels = plan->out_channels / plan->groups,
                    .taps = plan->in_channels / plan->groups,
                    .in_size = 1,
                    .out_size = 1,
                    .pointwise = true,
                    .tile_size = 1};
    for (int axis = 0; axis < 3; axis++) {
        job.taps *= plan->kernel[axis];
        job.in_size *= plan->in[axis];
        job.out_size *= plan->out[axis];
        job.pointwise &=
            plan->kernel[axis] == 1 && plan->stride[axis] == 1 && plan->out[axis] == plan->in[axis];
    }
    /* The direct loops also serve strides that are too long for BLAS. */
    job.direct = job.channels <= FEW_CHANNELS ||
                 max64(job.taps, max64(job.in_size, job.out_size)) > INT32_MAX;
    job.tile_channels = even_piece(job.channels, TILE_CHANNELS);
    job.batch_taps = job.direct ? DIRECT_TAPS : even_piece(job.taps, GEMM_TAPS);
    job.unit_count = plan->batch * plan->groups * divide_up(job.channels, job.tile_channels);

    int64_t room = (job.direct ? DIRECT_TILE_BYTES : GEMM_TILE_BYTES) / job.size;
    for (int axis = 2; axis >= 0; axis--) {
        job.tile[axis] = even_piece(plan->out[axis], room);
        job.tile_size *= job.tile[axis];
        job.unit_count *= divide_up(plan->out[axis], job.tile[axis]);
        room = max64(1, room / plan->out[axis]);
    }
    job.buffer_bytes = (size_t)(job.batch_taps * tap_pitch(&job) * job.size);
    return job;
}

ad_status cpu_conv(stream *s, const conv_plan *plan, ad_error *err) {
    conv_job job = plan_job(plan);
    const int64_t tap_cost = (job.tile_size + 64) * (job.tile_channels + TAP_COST) * job.size / 4;
    const int64_t round_taps = round_up(divide_up(LARGE_TASK, tap_cost), job.batch_taps);
    job.units_per_task = divide_up(SMALL_TASK, tap_cost * min64(job.taps, round_taps));

    const int64_t tasks = divide_up(job.unit_count, job.units_per_task);
    const size_t bytes = job.buffer_bytes * (size_t)cpu_width(s, tasks);
    void *buffers;
    TRY(cpu_alloc(s, bytes, &buffers, err));
    job.buffers = buffers;

    ad_status status = AD_OK;
    for (; status == AD_OK && job.first_tap < job.taps; job.first_tap = job.end_tap) {
        job.end_tap = min64(job.taps, job.first_tap + round_taps);
        status = cpu_run(s, tasks, conv_task, &job, err);
    }
    cpu_release(s, buffers, bytes);
    return status;
}
