#include <cblas.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "cpu/cpu.h"
#include "cpu/heap.h"

#define COPY_TASK_BYTES ((int64_t)2 << 20)
#define SWEEP_SLOT_BYTES ((int64_t)16 << 20) /* most of a millisecond, to repay waking the pool */
#define SLAB_SLOT_BYTES ((size_t)4 << 20)    /* a few tasks, and about a core's share of L3 */

static ad_status no_memory(size_t bytes, ad_error *err) {
    return fail(err, AD_OUT_OF_MEMORY, "the system refused %s of memory.", bytes_text(bytes).text);
}

static void cpu_close(backend *b) {
    heap_destroy(((cpu_backend *)b)->heap);
    free(b);
}

static bool cpu_trim(backend *b) {
    return heap_trim(((cpu_backend *)b)->heap);
}

static ad_status cpu_stream_open(backend *b, const stream_owner *owner, stream **out,
                                 ad_error *err) {
    stream *s = malloc(sizeof *s);
    if (!s) return no_memory(sizeof *s, err);
    *s = (stream){.backend = b, .owner = *owner};
    *out = s;
    return AD_OK;
}

static void cpu_stream_close(stream *s) {
    free(s);
}

static ad_status cpu_stream_wait(stream *s, ad_error *err) {
    (void)s, (void)err;
    return AD_OK;
}

ad_status cpu_alloc(stream *s, size_t bytes, void **out, ad_error *err) {
    void *memory = heap_alloc(cpu_of(s)->heap, bytes);
    if (!memory) return no_memory(bytes, err);
    *out = memory;
    return AD_OK;
}

void cpu_release(stream *s, void *memory, size_t bytes) {
    if (memory) heap_release(cpu_of(s)->heap, memory, bytes);
}

/* There is never a fence, so the other fence entries are never called. */
static ad_status cpu_fence_record(stream *s, fence **out, ad_error *err) {
    (void)s, (void)err;
    *out = NULL;
    return AD_OK;
}

typedef struct byte_copy {
    char *to;
    const char *from;
    int64_t bytes;
} byte_copy;

static void copy_task(void *context, int64_t index, int worker) {
    (void)worker;
    const byte_copy *copy = context;
    const int64_t first = index * COPY_TASK_BYTES;
    memcpy(copy->to + first, copy->from + first,
           (size_t)min64(COPY_TASK_BYTES, copy->bytes - first));
}

static ad_status cpu_copy(stream *s, copy_direction direction, void *to, const void *from,
                          size_t bytes, bool pinned, ad_error *err) {
    (void)direction, (void)pinned;
    byte_copy copy = {to, from, (int64_t)bytes};
    return cpu_run(s, divide_up(copy.bytes, COPY_TASK_BYTES), copy_task, &copy, err);
}

static bool cpu_pin(backend *b, void *memory, size_t bytes) {
    (void)b, (void)memory, (void)bytes;
    return true;
}

static void cpu_unpin(backend *b, void *memory) {
    (void)b, (void)memory;
}

static const backend_ops cpu_ops = {
    .close = cpu_close,
    .trim = cpu_trim,
    .stream_open = cpu_stream_open,
    .stream_close = cpu_stream_close,
    .stream_wait = cpu_stream_wait,
    .alloc = cpu_alloc,
    .release = cpu_release,
    .fence_record = cpu_fence_record,
    .copy = cpu_copy,
    .pin = cpu_pin,
    .unpin = cpu_unpin,
    .map = cpu_map,
    .reduce = cpu_reduce,
    .scan = cpu_scan,
    .gemm = cpu_gemm,
    .conv = cpu_conv,
    .sort_rows = cpu_sort_rows,
    .select_rows = cpu_select_rows,
    .bracket_rows = cpu_bracket_rows,
    .sort_network = cpu_sort_network,
    .gather = cpu_gather,
    .scatter = cpu_scatter,
    .count_flags = cpu_count_flags,
    .compact = cpu_compact,
    .expand = cpu_expand,
    .blend = cpu_blend,
    .search = cpu_search,
    .sweep = cpu_sweep,
    .sweep_scratch = cpu_sweep_scratch,
};

/* Physical memory, or the cgroup's limit if that is lower. */
static uint64_t usable_memory(void) {
    const uint64_t total = uv_get_total_memory(), limit = uv_get_constrained_memory();
    return limit > 0 && limit < total ? limit : total;
}

static void describe(cpu_backend *cpu) {
    uv_cpu_info_t *cores = NULL;
    int count = 0;
    const bool known = uv_cpu_info(&cores, &count) == 0 && count > 0;
    snprintf(cpu->base.device, sizeof cpu->base.device, "%s, %d threads",
             known ? cores[0].model : "CPU", pool_slots(cpu->workers));
    if (known) uv_free_cpu_info(cores, count);

    /* The configuration starts "OpenBLAS 0.3.21 ", and goes on with build options. */
    char version[32] = "";
    sscanf(openblas_get_config(), "%*s %31s", version);
    snprintf(cpu->base.libraries, sizeof cpu->base.libraries, "OpenBLAS %s (%s)", version,
             openblas_get_corename());
}

ad_status cpu_backend_open(const backend_config *config, backend **out, ad_error *err) {
    /* Clients get three quarters. The rest is for freed blocks, the daemon and the system. */
    const uint64_t memory = usable_memory();
    cpu_backend *cpu = malloc(sizeof *cpu);
    heap *blocks = cpu ? heap_create(memory / 8) : NULL;
    if (!blocks) {
        free(cpu);
        return no_memory(sizeof *cpu, err);
    }
    const uint32_t floats = DTYPE_BIT(AD_FLOAT32) | DTYPE_BIT(AD_FLOAT64);
    *cpu = (cpu_backend){
        .base = {.ops = &cpu_ops,
                 .name = "cpu",
                 .uses_host_memory = true,
                 .uses_spare_keys = true,
                 .capacity = memory / 4 * 3,
                 .sweep_leg_bytes = SWEEP_SLOT_BYTES * pool_slots(config->workers),
                 .slab_bytes = SLAB_SLOT_BYTES * (size_t)pool_slots(config->workers),
                 .gemm_dtypes = floats | DTYPE_BIT(AD_COMPLEX64) | DTYPE_BIT(AD_COMPLEX128) |
                                DTYPE_BIT(AD_UINT32) | DTYPE_BIT(AD_UINT64),
                 .conv_dtypes = floats},
        .workers = config->workers,
        .heap = blocks,
    };
    describe(cpu);

    /* Threads come from the pool, and OpenBLAS's own would round differently under load. */
    openblas_set_num_threads(1);
    *out = &cpu->base;
    return AD_OK;
}
