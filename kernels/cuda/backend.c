/* The module's entry: opening the device, and the ops table. */
#include <limits.h>
#include <nvrtc.h>
#include <nvtx3/nvToolsExt.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/order.h"
#include "cuda/pick.h"
#include "cuda/runtime.h"
#include "system/cuda_hints.h"

/* On an H100 about 90 microseconds: time for a client to come back with its next query. */
#define SWEEP_LEG_BYTES (INT64_C(256) << 20)

static void cuda_close(backend *b) {
    cuda_backend *cuda = cuda_enter(b);
    cuda_conv_close(cuda);
    cuda_gemm_close(cuda);
    cache_destroy(&cuda->kernels);
    cuda_fences_close(cuda);
    cuda_staging_close(cuda);
    cuda_export_close(cuda);
    cuda_memory_close(cuda);
    free(cuda);
}

static void cuda_limit_kernel_cache(backend *b, uint64_t bytes) {
    ((cuda_backend *)b)->kernels_on_disk.limit_bytes = bytes;
}

/* Every request passes here, profiler or not, so the name is joined without printf. */
static void cuda_range_begin(const char *client, const char *op) {
    enum { PART_BYTES = 64 };
    char name[2 * PART_BYTES + sizeof " for "];
    char *end = stpcpy(mempcpy(name, op, strnlen(op, PART_BYTES)), " for ");
    *(char *)mempcpy(end, client, strnlen(client, PART_BYTES)) = '\0';
    nvtxRangePushA(name);
}

static void cuda_range_end(void) {
    nvtxRangePop();
}

static const backend_ops cuda_ops = {
    .close = cuda_close,
    .trim = cuda_trim,
    .stream_open = cuda_stream_open,
    .stream_close = cuda_stream_close,
    .stream_wait = cuda_stream_wait,
    .stream_rest = cuda_stream_rest,
    .alloc = cuda_alloc,
    .release = cuda_release,
    .exportable_alloc = cuda_exportable_alloc,
    .exportable_open = cuda_exportable_open,
    .exportable_free = cuda_exportable_free,
    .fence_record = cuda_fence_record,
    .fence_join = cuda_fence_join,
    .fence_wait = cuda_fence_wait,
    .fence_passed = cuda_fence_passed,
    .fence_free = cuda_fence_free,
    .copy = cuda_copy,
    .pin = cuda_pin,
    .unpin = cuda_unpin,
    .record_begin = cuda_record_begin,
    .record_end = cuda_record_end,
    .recording_launch = cuda_recording_launch,
    .recording_free = cuda_recording_free,
    .map = cuda_map,
    .reduce = cuda_reduce,
    .scan = cuda_scan,
    .gemm = cuda_gemm,
    .conv = cuda_conv,
    .sort_rows = cuda_sort_rows,
    .select_rows = cuda_select_rows,
    .bracket_rows = cuda_bracket_rows,
    .sort_network = cuda_sort_network,
    .gather = cuda_gather,
    .scatter = cuda_scatter,
    .count_flags = cuda_count_flags,
    .compact = cuda_compact,
    .expand = cuda_expand,
    .search = cuda_search,
    .sweep = cuda_sweep,
    .sweep_scratch = cuda_sweep_scratch,
    .can_sort_by_key = cuda_can_sort_by_key,
    .sort_by_key = cuda_sort_by_key,
    .limit_kernel_cache = cuda_limit_kernel_cache,
    .range_begin = cuda_range_begin,
    .range_end = cuda_range_end,
};

/* CUDA reads these at its first call. */
static void control_environment(const backend_config *config) {
    /* These would change results behind a client's back. */
    unsetenv("NVIDIA_TF32_OVERRIDE");
    unsetenv("CUBLAS_EMULATE_SINGLE_PRECISION");
    unsetenv("CUBLAS_EMULATE_DOUBLE_PRECISION");

    /* Defaults that an administrator may override. */
    char driver_cache[PATH_MAX];
    snprintf(driver_cache, sizeof driver_cache, "%s/driver", config->cache_dir);
    setenv("CUDA_CACHE_PATH", driver_cache, false);     /* a service has no home directory */
    setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", false);   /* number GPUs as nvidia-smi does */
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", false); /* fewer streams share a work queue */
}

static ad_status find_device(int index, struct cudaDeviceProp *properties, ad_error *err) {
    int count = 0, driver = 0;
    const cudaError_t error = cudaGetDeviceCount(&count);
    if (error == cudaErrorInsufficientDriver || error == cudaErrorStubLibrary) {
        const char *hint = "Install NVIDIA driver 580 or later, " OR_USE_CPU;
        cudaDriverGetVersion(&driver);
        if (driver == 0 || error == cudaErrorStubLibrary)
            return fail_hint(err, AD_MISSING_LIBRARY, hint,
                             "the NVIDIA driver's libcuda.so.1 did not load.");
        return fail_hint(err, AD_MISSING_LIBRARY, hint,
                         "the NVIDIA driver supports CUDA %d.%d, but %d.0 is needed.",
                         driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
    }
    if (error != cudaErrorNoDevice) TRY(cuda_check(error, "starting", err));
    if (index < 0 || index >= count)
        return fail_hint(err, AD_INVALID_ARGUMENT, "Check nvidia-smi and CUDA_VISIBLE_DEVICES.",
                         "there is no GPU %d; the driver shows %d.", index, count);

    TRY(cuda_check(cudaGetDeviceProperties(properties, index), "describing the GPU", err));
    if (properties->major * 10 + properties->minor < 75)
        return fail(err, AD_UNSUPPORTED, "%s has compute capability %d.%d, but 7.5 is needed.",
                    properties->name, properties->major, properties->minor);
    if (!properties->memoryPoolsSupported)
        return fail(err, AD_UNSUPPORTED, "%s has no stream-ordered memory pools.",
                    properties->name);
    return AD_OK;
}

static void describe_libraries(cuda_backend *cuda) {
    int runtime = 0, major = 0, minor = 0;
    cudaRuntimeGetVersion(&runtime);
    nvrtcVersion(&major, &minor);
    cuda_list_library(cuda, "CUDA %d.%d, NVRTC %d.%d", runtime / 1000, runtime % 1000 / 10, major,
                      minor);
}

ad_status arrayd_module_open(const backend_config *config, backend **out, ad_error *err) {
    control_environment(config);
    const int device = config->device_index;
    struct cudaDeviceProp properties;
    TRY(find_device(device, &properties, err));
    TRY(cuda_check(
        cudaInitDevice(device, cudaDeviceScheduleBlockingSync, cudaInitDeviceFlagsAreValid),
        "creating its context", err));
    TRY(cuda_check(cudaSetDevice(device), "creating its context", err));

    cuda_backend *cuda = malloc(sizeof *cuda);
    if (!cuda) return fail(err, AD_OUT_OF_MEMORY, "the daemon has no memory for a back end.");
    *cuda = (cuda_backend){
        .base = {.ops = &cuda_ops, .name = "cuda", .sweep_leg_bytes = SWEEP_LEG_BYTES},
        .device = device,
        .architecture = properties.major * 10 + properties.minor,
        .limits = {properties.multiProcessorCount, properties.sharedMemPerBlockOptin},
        .workers = config->workers,
        .fence_lock = PTHREAD_MUTEX_INITIALIZER,
        .kernels_on_disk = {config->cache_dir, DEFAULT_KERNEL_CACHE_BYTES},
    };
    cache_init(&cuda->kernels, &kernel_cache_kind, &cuda->base.caches[CACHE_KERNELS]);
    snprintf(cuda->base.device, sizeof cuda->base.device, "%s", properties.name);
    describe_libraries(cuda);

    /* Memory comes last, so that capacity leaves out what the others take. */
    ad_status status = cuda_staging_open(cuda, err);
    if (status == AD_OK) status = cuda_export_open(cuda, err);
    if (status == AD_OK) status = cuda_gemm_open(cuda, err);
    if (status == AD_OK) status = cuda_conv_open(cuda, err);
    if (status == AD_OK) status = cuda_memory_open(cuda, err);
    if (status == AD_OK)
        *out = &cuda->base;
    else
        cuda_close(&cuda->base);
    return status;
}
