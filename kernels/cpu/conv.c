/* conv: a tap is one input channel at one place in the kernel, and an output channel is a weighted
 * sum of taps. A task lays a few taps out over a tile of output positions, in cache, and multiplies
 * them by the weights: with gemm, or directly if too few channels share them to repay its packing.
 * Taps that differ only along the tile's outermost axis can share one longer layout.
 * Under a long kernel the taps overlap, and each output is a dot product with the input. */
#include <string.h>

#include "common/scalar.h"
#include "cpu/conv_masked.h"
#include "cpu/move.h"
#include "cpu/multiply.h"

#define FEW_CHANNELS 4
#define FEW_POSITIONS 4
#define DIRECT_TAPS 9 /* laid out at once; with DIRECT_TILE_BYTES each they stay in L1 */
#define DIRECT_TILE_BYTES 4096
#define GEMM_TAPS 256 /* these stay in L2 */
#define GEMM_TILE_BYTES 2048
#define SHARED_ROWS 4   /* a tile of whole rows may have so many, for its taps to share them */
#define LONG_KERNEL 512 /* or, if it is longer than the output, SHORTEST_DOT */
#define SHORTEST_DOT 128
#define DOT_BYTES 16384 /* of weights; they and as much input stay in L1 */
#define TILE_CHANNELS 256
#define FEW_UNITS \
    4 /* with fewer, tiles take half the channels, so that a small image uses more cores */
#define SMALL_IMAGE 64 /* up to this many positions, a tile takes several images */

/* In multiply-adds. Laying out a tap costs about as much as TAP_COST channels' use of it. */
#define TAP_COST 32
#define SMALL_TASK (INT64_C(1) << 23)
#define LARGE_TASK (INT64_C(1) << 29)

static const c128 zero; /* of any dtype */

/* Positions have four axes: the image in the batch, and the three spatial ones. */
enum { IMAGE, DEPTH, ROW, COLUMN, AXES };

typedef struct axis {
    int64_t in, out, stride, dilation, pad;
    int64_t in_pitch, out_pitch;
    int64_t tile; /* less than `out` only if it is 1 in every earlier axis */
} axis;

/* Taps `period` apart along an axis of the kernel read the same input, `shift` positions apart. */
typedef struct sharing {
    int axis;
    int64_t period, shift; /* both 0 if every tap has a layout of its own */
    int64_t taps_apart;
} sharing;

typedef struct conv_job {
    const conv_plan *plan;
    int64_t size; /* of an element */
    axis axes[AXES];
    int64_t channels, taps;    /* of one group's output */
    int64_t in_size, out_size; /* of one channel */
    bool direct;
    bool by_dots;     /* a kind of direct */
    bool pointwise;   /* the input's channels are the taps already */
    multiplier *wide; /* or NULL */
    sharing sharing;
    int64_t tile_size, tile_channels;
    int64_t taps_at_once, tap_pitch;
    int64_t unit_count, units_per_task; /* a unit is a tile of positions in a tile of channels */
    int64_t first_tap, end_tap;         /* this round's; rounds keep tasks short */
    char *buffers;                      /* for each worker, taps and then sums */
    size_t taps_bytes, sums_bytes;
} conv_job;

typedef struct tile {
    int64_t first[AXES], dim[AXES], size;
    int64_t channels;
    const char *input, *weight, *bias; /* at the tile's group, and at its first channel */
    char *output;
    char *sums; /* a row of `size` for each channel: in the output, if there is just one image */
    int64_t sums_pitch;
} tile;

typedef struct tap {
    int64_t channel, at[AXES];
} tap;

static tap tap_numbered(const conv_plan *plan, int64_t number) {
    tap t = {0};
    for (int a = COLUMN; a >= DEPTH; a--) {
        t.at[a] = number % plan->kernel[a - DEPTH];
        number /= plan->kernel[a - DEPTH];
    }
    t.channel = number;
    return t;
}

static void next_tap(const conv_plan *plan, tap *t) {
    for (int a = COLUMN; a >= DEPTH; a--) {
        if (++t->at[a] < plan->kernel[a - DEPTH]) return;
        t->at[a] = 0;
    }
    t->channel++;
}

/* The positions of a tile at which a tap reads the input and not the padding. */
typedef struct window {
    int64_t dim[AXES];
    int64_t step[AXES], pitch[AXES]; /* in the input, where it is 0 if dim is 1, and in the tile */
    int64_t lead;                    /* how many of the tile's positions come before it */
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
    int64_t offset = k->channel * job->in_size, pitch = 1;
    w->lead = 0;
    for (int a = COLUMN; a >= IMAGE; pitch *= t->dim[a--]) {
        const axis *x = &job->axes[a];
        const int64_t from = t->first[a] * x->stride + k->at[a] * x->dilation - x->pad;
        const int64_t skipped = steps_below(from, 0, x->stride, t->dim[a]);
        w->dim[a] = steps_below(from, x->in, x->stride, t->dim[a]) - skipped;
        if (w->dim[a] == 0) return false;
        w->step[a] = w->dim[a] > 1 ? x->stride * x->in_pitch : 0;
        w->pitch[a] = pitch;
        w->lead += skipped * pitch;
        offset += (from + skipped * x->stride) * x->in_pitch;
    }
    w->source = t->input + offset * job->size;
    return true;
}

/* Sizes are in bytes. The width is a few elements, so it gets the outer loop. */
static void clear_columns(char *to, int64_t rows, int64_t width, int64_t pitch) {
    for (int64_t at = 0; at < width; at += sizeof(f32))
        for (int64_t row = 0; row < rows; row++)
            memset(to + row * pitch + at, 0, sizeof(f32));
}

/* Returns the tap's value at each position of the tile: in `buffer`, or, if `borrow` allows and the
 * input holds them in a row, there. */
static const void *lay_out(const conv_job *job, const tile *t, const tap *k, bool borrow,
                           char *buffer) {
    const int64_t size = job->size;
    window w;
    if (!find_window(job, t, k, &w)) return memset(buffer, 0, (size_t)(t->size * size));
    if (borrow && w.dim[COLUMN] == t->size && w.step[COLUMN] == 1) return w.source;

    char *to = buffer + w.lead * size;
    const int64_t rows = w.dim[ROW], cols = w.dim[COLUMN], pitch = w.pitch[ROW];
    const int64_t planes = w.dim[IMAGE] * w.dim[DEPTH], length = (rows - 1) * pitch + cols;
    const bool rows_adjoin = w.step[COLUMN] == 1 && w.step[ROW] == pitch;
    if (rows_adjoin && planes == 1) {
        memset(buffer, 0, (size_t)(w.lead * size));
        memset(to + length * size, 0, (size_t)((t->size - w.lead - length) * size));
    } else if (planes * rows * cols < t->size) {
        memset(buffer, 0, (size_t)(t->size * size));
    }
    if (rows_adjoin) {
        /* As with "same" padding. Copy a plane's rows at once, then clear what came between. */
        for (int64_t i = 0; i < w.dim[IMAGE]; i++)
            for (int64_t d = 0; d < w.dim[DEPTH]; d++) {
                char *plane = to + (i * w.pitch[IMAGE] + d * w.pitch[DEPTH]) * size;
                memcpy(plane, w.source + (i * w.step[IMAGE] + d * w.step[DEPTH]) * size,
                       (size_t)(length * size));
                clear_columns(plane + cols * size, rows - 1, (pitch - cols) * size, pitch * size);
            }
    } else if (planes > 1) {
        move_box((size_t)size, AXES, w.dim, to, w.pitch, w.source, w.step);
    } else {
        move_matrix((size_t)size, &(matrix_move){to, w.source, rows, cols, pitch, 1, w.step[ROW],
                                                 w.step[COLUMN]});
    }
    return buffer;
}

/* Layouts lie an odd number of cache lines apart, so that they do not evict each other. */
static int64_t layout_bytes(const conv_job *job, int64_t positions) {
    return (divide_up(positions * job->size, CACHE_LINE) | 1) * CACHE_LINE;
}

/* Sets taps[j] to lay_out() of tap first + j, for `count` taps. */
static void lay_out_taps(const conv_job *job, const tile *t, int64_t first, int64_t count,
                         const void **taps, char *buffer) {
    const sharing s = job->sharing;
    const int64_t shift = s.shift * (t->size / t->dim[s.axis]);
    tile longer = *t;
    tap k = tap_numbered(job->plan, first);
    for (int64_t j = 0; j < count; j++, next_tap(job->plan, &k)) {
        if (s.period && k.at[s.axis] >= s.period && j >= s.taps_apart) {
            taps[j] = (const char *)taps[j - s.taps_apart] + shift * job->size;
            continue;
        }
        if (s.period) {
            const int64_t beyond = job->plan->kernel[s.axis - DEPTH] - 1 - k.at[s.axis];
            const int64_t sharers = min64(beyond / s.period, (count - 1 - j) / s.taps_apart);
            longer.dim[s.axis] = t->dim[s.axis] + sharers * s.shift;
            longer.size = t->size + sharers * shift;
        }
        taps[j] = lay_out(job, &longer, &k, job->direct, buffer);
        buffer += s.period ? layout_bytes(job, longer.size) : job->tap_pitch * job->size;
    }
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

static void add_directly(const conv_job *job, const tile *t, int64_t first, int64_t count,
                         char *buffer) {
    const void *taps[GEMM_TAPS];
    lay_out_taps(job, t, first, count, taps, buffer);
    for (int64_t c = 0; c < t->channels; c++)
        (job->plan->dtype == AD_FLOAT32 ? add_taps_f32 : add_taps_f64)(
            t->sums + c * t->sums_pitch * job->size, taps,
            t->weight + (c * job->taps + first) * job->size, count, t->size);
}

/* The tile is part of one row, so a run of taps along the kernel's row reads one longer stretch. */
static void add_by_dots(const conv_job *job, const tile *t, int64_t first, int64_t count,
                        char *buffer) {
    for (const int64_t end = first + count; first < end; first += count) {
        const tap k = tap_numbered(job->plan, first);
        count = min64(end - first, job->plan->kernel[COLUMN - DEPTH] - k.at[COLUMN]);
        tile stretch = *t;
        stretch.size = stretch.dim[COLUMN] = t->size + count - 1;
        const char *input = lay_out(job, &stretch, &k, true, buffer);
        multiplier *dot = multiplier_for(job->plan->dtype, 1, 1, count);
        for (int64_t c = 0; c < t->channels; c++)
            for (int64_t i = 0; i < t->size; i++)
                dot(&(product){.m = 1,
                               .n = 1,
                               .k = count,
                               .a = {t->weight + (c * job->taps + first) * job->size, count, 1},
                               .b = {input + i * job->size, 1, count},
                               .c = t->sums + (c * t->sums_pitch + i) * job->size,
                               .accumulate = true});
    }
}

static void add_by_gemm(const conv_job *job, const tile *t, int64_t first, int64_t count,
                        char *buffer) {
    const void *taps[GEMM_TAPS];
    product p = {.m = t->channels,
                 .n = t->size,
                 .k = count,
                 .a = {t->weight + first * job->size, job->taps, 1},
                 .b = {buffer, job->tap_pitch, 1},
                 .c = t->sums,
                 .c_row = t->sums_pitch,
                 .accumulate = first > 0 || t->bias,
                 .b_rows = taps};
    const tap k = tap_numbered(job->plan, first);
    window w;
    if (job->pointwise && t->dim[IMAGE] == 1 && find_window(job, t, &k, &w)) {
        p.b = (matrix){w.source, job->in_size, 1};
        p.packing = buffer;
    } else {
        lay_out_taps(job, t, first, count, taps, buffer);
    }
    (job->wide ? job->wide : multiplier_for(job->plan->dtype, p.m, p.n, p.k))(&p);
}

static tile locate_tile(const conv_job *job, int64_t unit, char *sums_buffer) {
    const conv_plan *plan = job->plan;
    tile t = {.size = 1};
    int64_t position = 0;
    for (int a = COLUMN; a >= IMAGE; a--) {
        const axis *x = &job->axes[a];
        const int64_t count = divide_up(x->out, x->tile);
        t.first[a] = unit % count * x->tile;
        unit /= count;
        t.dim[a] = min64(x->tile, x->out - t.first[a]);
        t.size *= t.dim[a];
        position += t.first[a] * x->out_pitch;
    }
    const int64_t group = unit % plan->groups, first = unit / plan->groups * job->tile_channels;
    const int64_t channel = group * job->channels + first;
    t.channels = min64(job->tile_channels, job->channels - first);
    t.input = (const char *)plan->input +
              group * (plan->in_channels / plan->groups) * job->in_size * job->size;
    t.weight = (const char *)plan->weight + channel * job->taps * job->size;
    t.bias = plan->bias ? (const char *)plan->bias + channel * job->size : NULL;
    t.output = (char *)plan->output + (channel * job->out_size + position) * job->size;
    t.sums = t.dim[IMAGE] == 1 ? t.output : sums_buffer;
    t.sums_pitch = t.dim[IMAGE] == 1 ? job->out_size : t.size;
    return t;
}

/* Moves the sums of a tile of several images to the output, or back. */
static void exchange_sums(const conv_job *job, const tile *t, bool to_output) {
    if (t->sums == t->output) return;
    const int64_t dim[] = {t->dim[IMAGE], t->channels, job->out_size};
    const int64_t in_output[] = {job->axes[IMAGE].out_pitch, job->out_size, 1};
    const int64_t in_sums[] = {job->out_size, t->sums_pitch, 1};
    if (to_output)
        move_box((size_t)job->size, 3, dim, t->output, in_output, t->sums, in_sums);
    else
        move_box((size_t)job->size, 3, dim, t->sums, in_sums, t->output, in_output);
}

static void start_sums(const conv_job *job, const tile *t) {
    if (job->first_tap > 0)
        exchange_sums(job, t, false);
    else if (t->bias || job->direct)
        move_matrix((size_t)job->size,
                    &(matrix_move){.to = t->sums,
                                   .from = t->bias ? (const void *)t->bias : &zero,
                                   .rows = t->channels,
                                   .cols = t->size,
                                   .to_row = t->sums_pitch,
                                   .to_col = 1,
                                   .from_row = t->bias != NULL});
}

static void conv_task(void *context, int64_t index, int worker) {
    const conv_job *job = context;
    char *buffer = job->buffers + (job->taps_bytes + job->sums_bytes) * (size_t)worker;
    const int64_t end = min64((index + 1) * job->units_per_task, job->unit_count);
    for (int64_t unit = index * job->units_per_task; unit < end; unit++) {
        const tile t = locate_tile(job, unit, buffer + job->taps_bytes);
        start_sums(job, &t);
        for (int64_t first = job->first_tap; first < job->end_tap; first += job->taps_at_once)
            (job->by_dots  ? add_by_dots
             : job->direct ? add_directly
                           : add_by_gemm)(job, &t, first,
                                          min64(job->taps_at_once, job->end_tap - first), buffer);
        exchange_sums(job, &t, true);
    }
}

static conv_job describe_job(const conv_plan *plan) {
    conv_job job = {.plan = plan,
                    .size = (int64_t)ad_dtype_size(plan->dtype),
                    .channels = plan->out_channels / plan->groups,
                    .taps = plan->in_channels / plan->groups,
                    .in_size = 1,
                    .out_size = 1,
                    .pointwise = true};
    for (int i = 2; i >= 0; i--) {
        job.axes[DEPTH + i] = (axis){.in = plan->in[i],
                                     .out = plan->out[i],
                                     .stride = plan->stride[i],
                                     .dilation = plan->dilation[i],
                                     .pad = plan->pad_low[i],
                                     .in_pitch = job.in_size,
                                     .out_pitch = job.out_size};
        job.taps *= plan->kernel[i];
        job.in_size *= plan->in[i];
        job.out_size *= plan->out[i];
        job.pointwise &=
            plan->kernel[i] == 1 && plan->stride[i] == 1 && plan->out[i] == plan->in[i];
    }
    job.axes[IMAGE] = (axis){.in = plan->batch,
                             .out = plan->batch,
                             .stride = 1,
                             .in_pitch = plan->in_channels * job.in_size,
                             .out_pitch = plan->out_channels * job.out_size};
    return job;
}

/* The length of the fewest equal pieces that are no longer than `most`. */
static int64_t even_piece(int64_t length, int64_t most) {
    return divide_up(length, divide_up(length, most));
}

/* Only the direct loops and a wide multiplier take taps that are unevenly spaced. */
static void choose_sharing(conv_job *job) {
    if (job->axes[IMAGE].tile > 1 || job->by_dots || !(job->direct || job->wide)) return;
    const int a = job->axes[DEPTH].tile > 1 ? DEPTH : job->axes[ROW].tile > 1 ? ROW : COLUMN;
    const axis *x = &job->axes[a];
    const int64_t length = job->plan->kernel[a - DEPTH];
    int64_t common = min64(x->dilation, x->stride);
    if (x->dilation % common != 0 || x->stride % common != 0) common = 1;
    const int64_t period = x->stride / common, shift = x->dilation / common;
    if (period >= length || shift >= x->tile) return;

    int64_t inner = 1;
    for (int later = a + 1; later <= COLUMN; later++)
        inner *= job->plan->kernel[later - DEPTH];
    job->sharing = (sharing){a, period, shift, period * inner};
    if (job->direct) job->taps_at_once = round_up(DIRECT_TAPS, min64(length * inner, GEMM_TAPS));
}

static void choose_tiles(conv_job *job) {
    /* The direct loops also serve strides that are too long for BLAS. */
    job->direct = job->channels <= FEW_CHANNELS ||
                  max64(job->taps, max64(job->in_size, job->out_size)) > INT32_MAX;
    const axis *column = &job->axes[COLUMN];
    const int64_t kernel = job->plan->kernel[COLUMN - DEPTH];
    job->by_dots = job->direct && kernel >= min64(LONG_KERNEL, max64(column->out, SHORTEST_DOT)) &&
                   column->stride == 1 && column->dilation == 1;
    job->unit_count = job->plan->groups;

    int64_t room = (job->direct ? DIRECT_TILE_BYTES : GEMM_TILE_BYTES) / job->size;
    job->tile_size = 1;
    for (int a = COLUMN; a >= IMAGE; a--) {
        axis *x = &job->axes[a];
        x->tile = even_piece(x->out, a == IMAGE && job->out_size > SMALL_IMAGE ? 1 : room);
        job->tile_size *= x->tile;
        job->unit_count *= divide_up(x->out, x->tile);
        room = job->by_dots ? 1 : max64(1, room / x->out);
        if (a == COLUMN && !job->by_dots && x->tile == x->out && job->plan->kernel[ROW - DEPTH] > 1)
            room = max64(room, SHARED_ROWS);
    }
    const int64_t fitting = GEMM_TAPS * GEMM_TILE_BYTES / (job->tile_size * job->size);
    job->taps_at_once =
        job->direct ? DIRECT_TAPS : even_piece(job->taps, min64(fitting, GEMM_TAPS));

    const bool few = job->unit_count * divide_up(job->channels, TILE_CHANNELS) < FEW_UNITS;
    job->tile_channels = even_piece(job->channels, few ? TILE_CHANNELS / 2 : TILE_CHANNELS);
    job->unit_count *= divide_up(job->channels, job->tile_channels);

    const ad_dtype dtype = job->plan->dtype;
    if (!job->direct && job->pointwise)
        job->wide =
            wide_multiplier_for(dtype, job->tile_channels, job->tile_size, job->taps_at_once);
    else if (!job->direct && job->tile_size >= FEW_POSITIONS)
        job->wide = wide_multiplier(dtype); /* it pays at almost any shape, as taps can share */
    choose_sharing(job);

    const int64_t row_bytes = layout_bytes(job, job->tile_size);
    job->tap_pitch = row_bytes / job->size;
    job->taps_bytes = (size_t)(job->taps_at_once * (row_bytes + CACHE_LINE));
    if (job->wide && job->pointwise)
        job->taps_bytes = (size_t)max64((int64_t)job->taps_bytes, PACKING_BYTES);
    job->sums_bytes = job->axes[IMAGE].tile > 1 ? (size_t)(job->tile_channels * row_bytes) : 0;
    if (job->by_dots) {
        job->taps_at_once = DOT_BYTES / job->size;
        job->taps_bytes = (size_t)(DOT_BYTES + row_bytes);
    }
}

ad_status cpu_conv(stream *s, const conv_plan *plan, ad_error *err) {
    if (conv_masked_suits(plan)) return conv_masked(s, plan, err);
    conv_job job = describe_job(plan);
    choose_tiles(&job);
    const int64_t tap_cost = (job.tile_size + 64) * (job.tile_channels + TAP_COST) * job.size / 4;
    const int64_t round_taps = round_up(divide_up(LARGE_TASK, tap_cost), job.taps_at_once);
    job.units_per_task = divide_up(SMALL_TASK, tap_cost * min64(job.taps, round_taps));

    const int64_t tasks = divide_up(job.unit_count, job.units_per_task);
    const size_t bytes = (job.taps_bytes + job.sums_bytes) * (size_t)cpu_width(s, tasks);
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
