#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/compiler.h"
#include "cuda/runtime.h"

#define KERNELS_IN_MEMORY 2048

typedef struct kernel {
    cudaLibrary_t library;
    cudaKernel_t function;
    blob cubin; /* loading is lazy, so the image outlives the call that loads it */
} kernel;

typedef struct kernel_request {
    stream *stream;
    const kernel_spec *spec;
    size_t params_bytes;
} kernel_request;

typedef struct compile_task {
    compile_request request;
    blob *cubin;
    ad_status status;
    ad_error *err;
} compile_task;

static void run_compile_task(void *context, int64_t index, int worker) {
    (void)index, (void)worker;
    compile_task *task = context;
    task->status = compiler_run(&task->request, task->cubin, task->err);
}

static ad_status obtain_cubin(stream *s, const char *source, blob *cubin, ad_error *err) {
    cuda_backend *cuda = (cuda_backend *)s->backend;
    const bool on_disk = disk_cache_read(&cuda->kernels_on_disk, source, cubin);
    cache_count(&cuda->base.caches[CACHE_KERNEL_FILES], on_disk);
    if (on_disk) return AD_OK;

    const pool_client *client = &s->owner.client;
    compile_task task = {{source, cuda->architecture, client->cancelled}, cubin, AD_CANCELLED, err};
    const ad_status status = pool_run(cuda->workers, client, 1, run_compile_task, &task, err);
    if (task.status == AD_OK) disk_cache_write(&cuda->kernels_on_disk, source, *cubin);
    return task.status == AD_OK || status == AD_OK ? task.status : status;
}

/* Asking for its attributes loads the kernel now, on the thread of the client that needs it. */
static cudaError_t load(kernel *k, const char *entry, const device_limits *limits) {
    struct cudaFuncAttributes attributes;
    cudaError_t error =
        cudaLibraryLoadData(&k->library, k->cubin.data, NULL, NULL, 0, NULL, NULL, 0);
    if (error != cudaSuccess) return error;
    error = cudaLibraryGetKernel(&k->function, k->library, entry);
    if (error == cudaSuccess) error = cudaFuncGetAttributes(&attributes, k->function);
    if (error == cudaSuccess)
        error = cudaFuncSetAttribute(
            k->function, cudaFuncAttributeMaxDynamicSharedMemorySize,
            (int)(limits->shared_bytes_per_block - attributes.sharedSizeBytes));
    if (error != cudaSuccess) cudaLibraryUnload(k->library);
    return error;
}

static ad_status build_kernel(const void *key, void *context, void *value, ad_error *err) {
    (void)key;
    const kernel_request *request = context;
    const cuda_backend *cuda = (cuda_backend *)request->stream->backend;
    kernel *k = value;

    char *source = compiler_source(request->spec, request->params_bytes, cuda->architecture);
    if (!source) return fail(err, AD_OUT_OF_MEMORY, "the daemon has no memory for a kernel.");
    ad_status status = obtain_cubin(request->stream, source, &k->cubin, err);
    free(source);
    if (status != AD_OK) return status;

    status = cuda_check(load(k, request->spec->entry, &cuda->limits), "loading a kernel", err);
    if (status != AD_OK) free(k->cubin.data);
    return status;
}

/* Any stream may still have it queued. Eviction is rare enough to wait for them all. */
static void destroy_kernel(void *value) {
    kernel *k = value;
    cuda_wait_for_device();
    cudaLibraryUnload(k->library);
    free(k->cubin.data);
}

const cache_kind kernel_cache_kind = {sizeof(kernel), KERNELS_IN_MEMORY, build_kernel,
                                      destroy_kernel};

static ad_status acquire_kernel(kernel_request *request, void **k, ad_error *err) {
    const kernel_spec *spec = request->spec;
    const char *prelude = spec->prelude ? spec->prelude : "";
    char *key =
        malloc(strlen(spec->file) + strlen(spec->entry) + strlen(prelude) + 3 + spec->recipe_bytes);
    if (!key) return fail(err, AD_OUT_OF_MEMORY, "the daemon has no memory to find a kernel.");
    char *end = stpcpy(stpcpy(stpcpy(key, spec->file) + 1, spec->entry) + 1, prelude) + 1;
    if (spec->recipe) end = mempcpy(end, spec->recipe, spec->recipe_bytes);

    cuda_backend *cuda = (cuda_backend *)request->stream->backend;
    const ad_status status =
        cache_acquire(&cuda->kernels, key, (size_t)(end - key), request, k, err);
    free(key);
    return status;
}

ad_status kernel_launch(stream *s, const kernel_spec *spec, launch_shape shape, const void *params,
                        size_t params_bytes, ad_error *err) {
    assert(shape.blocks >= 1 && shape.blocks <= MAX_GRID_BLOCKS);
    cudaStream_t handle = cuda_stream_of(s);
    void *held;
    TRY(acquire_kernel(&(kernel_request){s, spec, params_bytes}, &held, err));

    const kernel *k = held;
    const dim3 grid = {(unsigned)shape.blocks, 1, 1}, block = {(unsigned)shape.threads, 1, 1};
    void *arguments[] = {(void *)params};
    const cudaError_t error =
        cudaLaunchKernel(k->function, grid, block, arguments, shape.shared_bytes, handle);
    cuda_done_with(&((cuda_backend *)s->backend)->kernels, held);
    return cuda_check(error, "launching a kernel", err);
}
