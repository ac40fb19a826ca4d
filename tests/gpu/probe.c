/* Asks a GPU the questions that the CUDA back end's design rests on, and prints its answers. The
 * exit status is 1 if a call fails or a result is wrong. Usage: gpu_probe CACHE_DIRECTORY */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "cuda/cudnn_api.h"
#include "cuda/runtime.h"

#define LARGE_BYTES ((size_t)64 << 20)
#define SCRATCH_BYTES ((size_t)96 << 20)
#define STREAMS 128
#define BUSY_CYCLES INT64_C(1000000000) /* well over the time of a compile */

static backend *gpu;
static const backend_ops *ops;
static stream *ours, *other;
static stream_owner owner;
static ad_error err;
static int wrong_answers;

static void must(bool worked, const char *what) {
    if (worked) return;
    printf("FAILED %s: %s\n", what, err.message);
    exit(EXIT_FAILURE);
}

#define MUST(call) must((call) == AD_OK, #call)

static double now_ms(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec * 1e3 + (double)t.tv_nsec / 1e6;
}

static ad_status lend_scratch(void *context, size_t bytes, void **out, ad_error *error) {
    *out = *(void **)context;
    return bytes <= SCRATCH_BYTES ? AD_OK : fail(error, AD_OUT_OF_MEMORY, "too much scratch");
}

/* Each variant is a module of its own. */
static void spin(stream *s, int variant, int64_t cycles) {
    char prelude[256];
    snprintf(prelude, sizeof prelude,
             "KERNEL(spin, 32, i64) {\n#ifdef __CUDA_ARCH__\n"
             "for (const i64 start = clock64(); clock64() - start < p + %d;) {}\n#endif\n}",
             variant);
    MUST(kernel_launch(s, &(kernel_spec){"common.cuh", "spin", prelude}, (launch_shape){1, 1},
                       &cycles, sizeof cycles, &err));
}

/* ---- Which calls wait for another stream's kernel? ----------------------------------------- */

static void *host_memory, *device_memory;
static bool pinned;

static void load_kernel(void) {
    spin(ours, 1, 0);
}

static void pin(void) {
    pinned = ops->pin(gpu, host_memory, LARGE_BYTES);
}

static void unpin(void) {
    if (pinned) ops->unpin(gpu, host_memory);
}

static void grow_pool(void) {
    MUST(ops->alloc(ours, 2 * LARGE_BYTES, &device_memory, &err));
}

static void copy_small(void) {
    MUST(ops->copy(ours, COPY_TO_HOST, host_memory, device_memory, 4096, false, &err));
}

static void release(void) {
    ops->release(ours, device_memory, 2 * LARGE_BYTES);
}

static void trim(void) {
    ops->trim(gpu);
    ops->trim(gpu);
}

static void open_stream(void) {
    stream *s;
    MUST(ops->stream_open(gpu, &owner, &s, &err));
    ops->stream_close(s);
}

static void ask_whether_it_waits(const char *name, void (*call)(void)) {
    fence *busy;
    spin(other, 0, BUSY_CYCLES);
    MUST(ops->fence_record(other, &busy, &err));
    const double start = now_ms();
    call();
    MUST(ops->stream_wait(ours, &err));
    printf("%-30s %s (%.2f ms)\n", name,
           ops->fence_passed(gpu, busy) ? "WAITS for other streams" : "does not wait",
           now_ms() - start);
    MUST(ops->fence_wait(gpu, busy, &err));
    ops->fence_free(gpu, busy);
}

static void *sealed_memfd(void) {
    const int fd = memfd_create("probe", MFD_ALLOW_SEALING);
    must(fd >= 0 && ftruncate(fd, LARGE_BYTES) == 0 &&
             fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0,
         "making a memfd");
    void *memory = mmap(NULL, LARGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    must(memory != MAP_FAILED, "mapping a memfd");
    close(fd);
    return memset(memory, 1, LARGE_BYTES);
}

static void ask_about_waiting(void) {
    host_memory = sealed_memfd();
    const double start = now_ms();
    pin();
    printf("%-30s %s (%.2f ms)\n", "pinning a 64 MiB sealed memfd", pinned ? "works" : "IS REFUSED",
           now_ms() - start);
    unpin();

    ask_whether_it_waits("loading and launching", load_kernel);
    ask_whether_it_waits("pinning", pin);
    ask_whether_it_waits("unpinning", unpin);
    ask_whether_it_waits("growing the pool", grow_pool);
    ask_whether_it_waits("a staged download", copy_small);
    ask_whether_it_waits("releasing", release);
    ask_whether_it_waits("trimming", trim);
    ask_whether_it_waits("opening and closing a stream", open_stream);
    munmap(host_memory, LARGE_BYTES);
}

/* ---- Do the libraries compute what we take them to? ---------------------------------------- */

static void compare(const char *name, const float *device, const float *expected, size_t bytes) {
    float actual[16];
    MUST(ops->copy(ours, COPY_TO_HOST, actual, device, bytes, false, &err));
    const bool right = memcmp(actual, expected, bytes) == 0;
    printf("%-30s %s\n", name, right ? "is right" : "IS WRONG");
    wrong_answers += !right;
}

static void ask_about_libraries(void) {
    const float counting[] = {1, 2, 3, 4, 5, 6, 7, 8};
    float *in;
    MUST(ops->alloc(ours, 512, (void **)&in, &err));
    MUST(ops->copy(ours, COPY_TO_DEVICE, in, counting, sizeof counting, false, &err));
    float *const out = in + 64;

    const gemm_plan product = {AD_FLOAT32,        .batch = 2,        2,   2, 2,
                               {in, false, 2, 4}, {in, false, 2, 0}, out, 4};
    MUST(ops->gemm(ours, &product, &err));
    compare("a batch stride of 0", out, (float[]){7, 10, 15, 22, 23, 34, 31, 46}, 8 * sizeof *out);

    conv_plan conv = {AD_FLOAT32,   .batch = 1, 1,         1,         1,           {1, 1, 3},
                      {1, 1, 2},    {1, 1, 4},  {1, 1, 1}, {1, 1, 1}, .input = in, .weight = in,
                      .output = out};
    conv.pad_high[2] = 2;
    MUST(ops->conv(ours, &conv, &err));
    compare("padding after only", out, (float[]){5, 8, 3, 0}, 4 * sizeof *out);
    conv.pad_low[2] = 2, conv.pad_high[2] = 0;
    MUST(ops->conv(ours, &conv, &err));
    compare("padding before only", out, (float[]){0, 2, 5, 8}, 4 * sizeof *out);
    ops->release(ours, in, 512);
}

static void ask_about_stream_memory(void) {
    stream *streams[STREAMS];
    size_t before, after, total;
    MUST(cuda_check(cudaMemGetInfo(&before, &total), "measuring memory", &err));
    for (int i = 0; i < STREAMS; i++) {
        MUST(ops->stream_open(gpu, &owner, &streams[i], &err));
        spin(streams[i], 0, 0);
    }
    MUST(cuda_check(cudaMemGetInfo(&after, &total), "measuring memory", &err));
    printf("%-30s %.1f KiB\n", "device memory a stream",
           ((double)before - (double)after) / 1024 / STREAMS);
    for (int i = 0; i < STREAMS; i++)
        ops->stream_close(streams[i]);
}

static void print_cudnn_description(void) {
    cudnn_api api;
    MUST(cudnn_load(&api, &err));
    char json[4096] = "";
    int64_t length;
    cudnnBackendDescriptor_t device = NULL;
    const bool described =
        !api.BackendCreateDescriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &device) &&
        !api.BackendSetAttribute(device, CUDNN_ATTR_DEVICEPROP_DEVICE_ID, CUDNN_TYPE_INT32, 1,
                                 &(int32_t){0}) &&
        !api.BackendFinalize(device) &&
        !api.BackendGetAttribute(device, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                                 sizeof json - 1, &length, json);
    printf("cuDNN's description: %s\n", described ? json : "not given");
    if (device) api.BackendDestroyDescriptor(device);
}

int main(int argc, char **argv) {
    must(argc == 2, "reading the arguments");
    setvbuf(stdout, NULL, _IOLBF, 0);
    const backend_config config = {0, argv[1], pool_create(1)};
    must(config.workers != NULL, "starting a pool");
    const double start = now_ms();
    MUST(arrayd_module_open(&config, &gpu, &err));
    printf("%s; %s; opened in %.0f ms\n", gpu->device, gpu->libraries, now_ms() - start);

    static const atomic_bool never;
    static void *scratch;
    ops = gpu->ops;
    owner = (stream_owner){{.cancelled = &never}, lend_scratch, &scratch};
    MUST(ops->stream_open(gpu, &owner, &ours, &err));
    MUST(ops->stream_open(gpu, &owner, &other, &err));
    MUST(ops->alloc(ours, SCRATCH_BYTES, &scratch, &err));

    ask_about_waiting();
    ask_about_stream_memory();
    ask_about_libraries();
    print_cudnn_description();

    ops->release(ours, scratch, SCRATCH_BYTES);
    ops->stream_close(ours);
    ops->stream_close(other);
    ops->close(gpu);
    pool_destroy(config.workers);
    return wrong_answers ? EXIT_FAILURE : EXIT_SUCCESS;
}
