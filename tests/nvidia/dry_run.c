#include "dry_run.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "cuda/compiler.h"

static uint64_t compiled[1024];
static int compiled_count;

/* With no driver cublasLtCreate() leaks as it fails, and cuDNN calls it too. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void) {
    return "leak:cublasLtCreate";
}

static ad_status scratch(void *context, size_t bytes, void **out, ad_error *err) {
    (void)context, (void)bytes, (void)err;
    *out = DRY_RUN_MEMORY;
    return AD_OK;
}

stream *dry_run_stream(int device) {
    static cuda_backend devices[DRY_RUN_DEVICES] = {
        {.architecture = 75, .limits = {40, 64 << 10}},
        {.architecture = 90, .limits = {132, 227 << 10}},
    };
    static struct {
        stream base;
        cudaStream_t handle;
    } streams[DRY_RUN_DEVICES];
    static const atomic_bool never;
    streams[device].base = (stream){&devices[device].base, {{.cancelled = &never}, scratch}};
    return &streams[device].base;
}

int dry_run_kernel_count(void) {
    return compiled_count;
}

static bool is_new(const char *source) {
    const uint64_t hash = XXH3_64bits(source, strlen(source));
    for (int i = 0; i < compiled_count; i++)
        if (compiled[i] == hash) return false;
    ck_assert_int_lt(compiled_count, COUNT_OF(compiled));
    compiled[compiled_count++] = hash;
    return true;
}

static ad_status compile(const char *source, int architecture, ad_error *err) {
    char *log;
    size_t bytes;
    FILE *report = open_memstream(&log, &bytes);
    blob cubin;
    const ad_status status =
        compiler_run(&(compile_request){source, architecture, NULL, report}, &cubin, err);
    fclose(report);
    if (getenv("ARRAYD_KERNEL_REPORT")) printf("%s%s\n", source, log), fflush(stdout);
    if (status == AD_OK) {
        /* CUDA's sine and cosine reduce huge arguments in an array on the stack. */
        const char *clean = strstr(source, "_math.h")
                                ? ", 0 bytes spill stores"
                                : " 0 bytes stack frame, 0 bytes spill stores";
        ck_assert_mem_eq(cubin.data, "\177ELF", 4);
        ck_assert_msg(strstr(log, clean) && !strstr(log, "warning"), "%.1500s\n%.1500s", log,
                      source);
        free(cubin.data);
    }
    free(log);
    return status;
}

/* The linker puts these two in place of the back end's own. */
__typeof__(kernel_launch) __wrap_kernel_launch;
__typeof__(cuda_check) __wrap_cuda_check;

ad_status __wrap_kernel_launch(stream *s, const kernel_spec *spec, launch_shape shape,
                               const void *params, size_t params_bytes, ad_error *err) {
    (void)params;
    const cuda_backend *cuda = (const cuda_backend *)s->backend;
    ck_assert(shape.blocks >= 1 && shape.blocks <= MAX_GRID_BLOCKS);
    ck_assert(shape.threads >= 1 && shape.threads <= 1024);
    ck_assert_uint_le(shape.shared_bytes, cuda->limits.shared_bytes_per_block);

    char *source = compiler_source(spec, params_bytes, cuda->architecture);
    ck_assert_ptr_nonnull(source);
    const ad_status status = is_new(source) ? compile(source, cuda->architecture, err) : AD_OK;
    free(source);
    return status;
}

ad_status __wrap_cuda_check(int cuda_error, const char *doing, ad_error *err) {
    (void)cuda_error, (void)doing, (void)err;
    return AD_OK;
}
