#include "deferred.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

#include "backend.h"

#define GARBAGE 0xa5
#define ALIGNMENT 256
#define MAX_SCRATCH 64

/* X(entry, type of its plan) */
// clang-format off
#define PRIMITIVES(X) \
    X(map, map_plan) \
    X(reduce, fold_plan) \
    X(scan, fold_plan) \
    X(gemm, gemm_plan) \
    X(conv, conv_plan) \
    X(sort_rows, sort_plan) \
    X(select_rows, sort_plan) \
    X(bracket_rows, bracket_plan) \
    X(sort_network, network_plan) \
    X(gather, pick_plan) \
    X(scatter, scatter_plan) \
    X(count_flags, compact_plan) \
    X(compact, compact_plan) \
    X(expand, compact_plan) \
    X(sweep, sweep_plan) \
    X(search, search_plan)
// clang-format on

typedef struct late_stream late_stream;

struct fence {
    int refs;
    late_stream *pending_on; /* NULL once it has passed */
};

typedef struct step {
    struct step *prev, *next;
    ad_status (*run)(struct step *self, ad_error *err);
    bool is_primitive;
    fence *fence;
    void *to;
    const void *from;
    size_t bytes;
    unsigned char *payload; /* follows the step: a plan and its expression, or bytes to copy */
} step;

struct late_stream {
    stream base;
    step *steps;
    recording *recording; /* while one is being made, steps go there instead */
    late_stream *prev, *next;
};

struct recording {
    step *steps;
};

/* One lock guards it all, and work runs under it on whichever thread happens to hold it. */
static struct {
    backend base;
    pthread_mutex_t lock;
    backend *cpu;
    stream *cpu_stream;
    late_stream *streams;
    unsigned seed;
    ad_error fault;
    void *scratch[MAX_SCRATCH];
    int scratch_count;
} device = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void *garbage(size_t bytes) {
    void *memory;
    return posix_memalign(&memory, ALIGNMENT, bytes) == 0 ? memset(memory, GARBAGE, bytes) : NULL;
}

static ad_status give_scratch(void *unused, size_t bytes, void **out, ad_error *err) {
    (void)unused;
    if (device.scratch_count == MAX_SCRATCH || !(*out = garbage(bytes))) return fail_memory(err);
    device.scratch[device.scratch_count++] = *out;
    return AD_OK;
}

static void fence_unref(fence *f) {
    if (f && --f->refs == 0) free(f);
}

static void run_step(step *s) {
    ad_error err;
    if (s->run(s, &err) != AD_OK && device.fault.code == AD_OK)
        error_set(&device.fault, AD_DEVICE_FAULT, "deferred work failed: %s", err.message);
    while (device.scratch_count > 0)
        free(device.scratch[--device.scratch_count]);
}

static void run_next(late_stream *s) {
    step *next = s->steps;
    DL_DELETE(s->steps, next);
    run_step(next);
    fence_unref(next->fence);
    free(next);
}

static void reach(const fence *f) {
    while (f->pending_on)
        run_next(f->pending_on);
}

static void drain(late_stream *s) {
    while (s->steps)
        run_next(s);
}

/* Now and then one stream leaps ahead of the others. */
static void stir(void) {
    late_stream *s;
    DL_FOREACH (device.streams, s)
        if (s->steps && rand_r(&device.seed) % 16 == 0) drain(s);
}

static ad_status unlock(ad_error *err) {
    const ad_status status = device.fault.code;
    if (status != AD_OK) *err = device.fault;
    pthread_mutex_unlock(&device.lock);
    return status;
}

static step *step_create(step fields, size_t payload_bytes) {
    step *s = malloc(sizeof *s + payload_bytes);
    if (!s) abort(); /* allocation failures are injected on the CPU back end, not here */
    *s = fields;
    s->payload = (unsigned char *)(s + 1);
    return s;
}

static ad_status enqueue(stream *s, step *next, ad_error *err) {
    pthread_mutex_lock(&device.lock);
    stir();
    if (next->fence) next->fence->refs++;
    late_stream *late = (late_stream *)s;
    step **list = late->recording ? &late->recording->steps : &late->steps;
    if (late->recording && !next->is_primitive) abort(); /* a GPU would lose the recording */
    DL_APPEND(*list, next);
    return unlock(err);
}

/* ---- Primitives ---------------------------------------------------------------------------- */

static bool is_fold(const char *entry) {
    return strcmp(entry, "reduce") == 0 || strcmp(entry, "scan") == 0;
}

static const expression **expression_in(void *plan, const char *entry) {
    if (strcmp(entry, "map") == 0) return &((map_plan *)plan)->expr;
    if (is_fold(entry)) return &((fold_plan *)plan)->terms.expr;
    return strcmp(entry, "sort_network") == 0 ? &((network_plan *)plan)->less : NULL;
}

static step *plan_step(step fields, const void *plan, size_t bytes, const char *entry) {
    step *s = step_create(fields, bytes + (1 + is_fold(entry)) * sizeof(expression));
    const expression **e = expression_in(memcpy(s->payload, plan, bytes), entry);
    if (e) *e = memcpy(s->payload + bytes, *e, sizeof **e);
    if (is_fold(entry)) {
        const expression **finish = &((fold_plan *)s->payload)->finish;
        *finish = memcpy(s->payload + bytes + sizeof **finish, *finish, sizeof **finish);
    }
    return s;
}

static ad_status misbehave(void *plan, const char *entry, ad_error *err) {
    const expression **e = expression_in(plan, entry);
    const int64_t value = e && (*e)->constant_count == 1 ? (*e)->constants[0].as.i : 0;
    if (value == SLOW_VALUE) usleep(SLOW_MILLISECONDS * 1000);
    if (value == HANGING_VALUE)
        for (;;)
            pause();
    return value == FAULTING_VALUE ? fail(err, AD_DEVICE_FAULT, "an illegal address.") : AD_OK;
}

#define DEFER(entry, plan_type)                                                             \
    static ad_status run_##entry(step *self, ad_error *err) {                               \
        TRY(misbehave(self->payload, #entry, err));                                         \
        return device.cpu->ops->entry(device.cpu_stream, (const void *)self->payload, err); \
    }                                                                                       \
    static ad_status defer_##entry(stream *s, const plan_type *plan, ad_error *err) {       \
        return enqueue(s,                                                                   \
                       plan_step((step){.run = run_##entry, .is_primitive = true}, plan,    \
                                 sizeof *plan, #entry),                                     \
                       err);                                                                \
    }
PRIMITIVES(DEFER)

/* ---- Memory -------------------------------------------------------------------------------- */

static ad_status late_alloc(stream *s, size_t bytes, void **out, ad_error *err) {
    (void)s;
    *out = garbage(bytes);
    return *out ? AD_OK : fail_memory(err);
}

static ad_status run_release(step *self, ad_error *err) {
    (void)err;
    memset(self->to, GARBAGE, self->bytes);
    __asm__ volatile("" ::: "memory"); /* or the compiler drops a store before free() */
    free(self->to);
    return AD_OK;
}

static void late_release(stream *s, void *memory, size_t bytes) {
    ad_error ignored;
    enqueue(s, step_create((step){.run = run_release, .to = memory, .bytes = bytes}, 0), &ignored);
}

static ad_status run_copy(step *self, ad_error *err) {
    (void)err;
    memcpy(self->to, self->from, self->bytes);
    return AD_OK;
}

static ad_status late_wait(stream *s, ad_error *err) {
    pthread_mutex_lock(&device.lock);
    drain((late_stream *)s);
    return unlock(err);
}

static ad_status late_copy(stream *s, copy_direction direction, void *to, const void *from,
                           size_t bytes, bool pinned, ad_error *err) {
    const bool stages = !pinned && direction == COPY_TO_DEVICE;
    step *copy = step_create((step){.run = run_copy, .to = to, .from = from, .bytes = bytes},
                             stages ? bytes : 0);
    if (stages) copy->from = memcpy(copy->payload, from, bytes);
    const ad_status status = enqueue(s, copy, err);
    return pinned || stages ? status : late_wait(s, err);
}

static bool late_pin(backend *b, void *memory, size_t bytes) {
    (void)b, (void)memory, (void)bytes;
    return true;
}

static void late_unpin(backend *b, void *memory) {
    (void)b, (void)memory;
}

/* ---- Streams and fences -------------------------------------------------------------------- */

static ad_status run_pass(step *self, ad_error *err) {
    (void)err;
    self->fence->pending_on = NULL;
    return AD_OK;
}

static ad_status late_record(stream *s, fence **out, ad_error *err) {
    fence *f = *out = malloc(sizeof *f);
    if (!f) abort();
    *f = (fence){.refs = 1, .pending_on = (late_stream *)s};
    return enqueue(s, step_create((step){.run = run_pass, .fence = f}, 0), err);
}

static ad_status run_join(step *self, ad_error *err) {
    (void)err;
    reach(self->fence);
    return AD_OK;
}

static ad_status late_join(stream *s, fence *f, ad_error *err) {
    return enqueue(s, step_create((step){.run = run_join, .fence = f}, 0), err);
}

static ad_status late_fence_wait(backend *b, fence *f, ad_error *err) {
    (void)b;
    pthread_mutex_lock(&device.lock);
    reach(f);
    return unlock(err);
}

/* Work does finish if it is left alone, but only after some polls. */
static bool late_passed(backend *b, fence *f) {
    (void)b;
    pthread_mutex_lock(&device.lock);
    if (rand_r(&device.seed) % 16 == 0) reach(f);
    const bool passed = !f->pending_on;
    pthread_mutex_unlock(&device.lock);
    return passed;
}

static void late_fence_free(backend *b, fence *f) {
    (void)b;
    pthread_mutex_lock(&device.lock);
    fence_unref(f);
    pthread_mutex_unlock(&device.lock);
}

static ad_status late_record_begin(stream *s, ad_error *err) {
    ((late_stream *)s)->recording = calloc(1, sizeof(recording));
    return ((late_stream *)s)->recording ? AD_OK : fail_memory(err);
}

static void late_recording_free(backend *b, recording *r) {
    (void)b;
    step *s, *next;
    DL_FOREACH_SAFE (r->steps, s, next)
        free(s);
    free(r);
}

static ad_status late_record_end(stream *s, recording **out, ad_error *err) {
    (void)err;
    late_stream *late = (late_stream *)s;
    if (out)
        *out = late->recording;
    else
        late_recording_free(s->backend, late->recording);
    late->recording = NULL;
    return AD_OK;
}

static ad_status run_recording(step *self, ad_error *err) {
    (void)err;
    for (step *s = ((recording *)self->to)->steps; s; s = s->next)
        run_step(s);
    return AD_OK;
}

static ad_status late_recording_launch(stream *s, recording *r, ad_error *err) {
    return enqueue(s, step_create((step){.run = run_recording, .to = r}, 0), err);
}

static ad_status late_open(backend *b, const stream_owner *owner, stream **out, ad_error *err) {
    late_stream *s = malloc(sizeof *s);
    if (!s) return fail_memory(err);
    *s = (late_stream){.base = {b, *owner}};
    *out = &s->base;
    pthread_mutex_lock(&device.lock);
    DL_APPEND(device.streams, s);
    pthread_mutex_unlock(&device.lock);
    return AD_OK;
}

static void late_close(stream *closing) {
    late_stream *s = (late_stream *)closing;
    pthread_mutex_lock(&device.lock);
    drain(s);
    DL_DELETE(device.streams, s);
    pthread_mutex_unlock(&device.lock);
    free(s);
}

static bool late_trim(backend *b) {
    (void)b;
    return false;
}

static void close_device(backend *b) {
    (void)b;
    device.cpu->ops->stream_close(device.cpu_stream);
    device.cpu->ops->close(device.cpu);
}

static size_t late_sweep_scratch(const sweep_table *table, const sweep_query *query) {
    return device.cpu->ops->sweep_scratch(table, query);
}

#define TABLE_ROW(entry, plan_type) .entry = defer_##entry,

static const backend_ops late_ops = {.close = close_device,
                                     .trim = late_trim,
                                     .stream_open = late_open,
                                     .stream_close = late_close,
                                     .stream_wait = late_wait,
                                     .alloc = late_alloc,
                                     .release = late_release,
                                     .fence_record = late_record,
                                     .fence_join = late_join,
                                     .fence_wait = late_fence_wait,
                                     .fence_passed = late_passed,
                                     .fence_free = late_fence_free,
                                     .copy = late_copy,
                                     .pin = late_pin,
                                     .unpin = late_unpin,
                                     .record_begin = late_record_begin,
                                     .record_end = late_record_end,
                                     .recording_launch = late_recording_launch,
                                     .recording_free = late_recording_free,
                                     .sweep_scratch = late_sweep_scratch,
                                     PRIMITIVES(TABLE_ROW)};

ad_status arrayd_module_open(const backend_config *config, backend **out, ad_error *err) {
    static const atomic_bool never_cancelled;
    const stream_owner owner = {.client.cancelled = &never_cancelled, .scratch = give_scratch};
    TRY(cpu_backend_open(config, &device.cpu, err));
    TRY(device.cpu->ops->stream_open(device.cpu, &owner, &device.cpu_stream, err));
    const char *seed = getenv("ARRAYD_TEST_SEED");
    device.seed = seed ? (unsigned)strtoul(seed, NULL, 10) : 1;
    device.base = *device.cpu;
    device.base.ops = &late_ops;
    device.base.name = "deferred";
    device.base.sweep_leg_bytes = 512 << 10; /* so that even the smallest table has several legs */
    device.base.slab_bytes = 16 << 10;       /* and small arrays have several slabs */
    *out = &device.base;
    return AD_OK;
}
