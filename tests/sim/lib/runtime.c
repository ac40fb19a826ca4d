/* The CUDA runtime's devices, errors, streams, events and launches. */
#include <dlfcn.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sim.h"

struct CUevent_st {
    int device;
};

struct CUkern_st {
    const sim_kernel *code;
    size_t dynamic_shared_limit;
    bool opted_in;
};

struct CUlib_st {
    void *handle;
    struct CUkern_st kernel;
};

static _Atomic cudaError_t fault;
static atomic_int launches;
static atomic_bool is_stalled;
static _Thread_local cudaError_t last_error;
static _Thread_local int current_device;

/* ---- Errors -------------------------------------------------------------------------------- */

void sim_fault(cudaError_t error, const char *format, ...) {
    cudaError_t none = cudaSuccess;
    if (!atomic_compare_exchange_strong(&fault, &none, error)) return;
    va_list arguments;
    va_start(arguments, format);
    fputs("simulated GPU fault: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
}

cudaError_t sim_result(cudaError_t error) {
    if (fault != cudaSuccess) error = fault;
    if (error != cudaSuccess) last_error = error;
    return error;
}

cudaError_t cudaGetLastError(void) {
    const cudaError_t error = sim_result(last_error);
    last_error = cudaSuccess;
    return error;
}

const char *cudaGetErrorString(cudaError_t error) {
    static _Thread_local char text[32];
    snprintf(text, sizeof text, "simulated error %d", error);
    return text;
}

/* ---- Devices ------------------------------------------------------------------------------- */

int sim_architecture(void) {
    const char *device = getenv("ARRAYD_SIM_DEVICE");
    return device && strcmp(device, "sm_75") == 0 ? 75 : 90;
}

size_t sim_max_shared_bytes(void) {
    return (size_t)(sim_architecture() == 75 ? 64 : 227) << 10;
}

int sim_current_device(void) {
    return current_device;
}

static cudaError_t check_device(int device) {
    return sim_result(device >= 0 && device < SIM_DEVICE_COUNT ? cudaSuccess
                                                               : cudaErrorInvalidDevice);
}

cudaError_t cudaGetDeviceCount(int *count) {
    *count = SIM_DEVICE_COUNT;
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *driverVersion) {
    *driverVersion = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int *runtimeVersion) {
    return cudaDriverGetVersion(runtimeVersion);
}

/* Few multiprocessors, so that kernels with a grid sized by them loop even on small inputs. */
cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device) {
    *prop = (struct cudaDeviceProp){
        .name = "Simulated GPU",
        .major = sim_architecture() / 10,
        .minor = sim_architecture() % 10,
        .multiProcessorCount = 2,
        .sharedMemPerBlockOptin = sim_max_shared_bytes(),
        .memoryPoolsSupported = 1,
    };
    return check_device(device);
}

cudaError_t cudaInitDevice(int device, unsigned deviceFlags, unsigned flags) {
    (void)deviceFlags, (void)flags;
    return check_device(device);
}

cudaError_t cudaSetDevice(int device) {
    const cudaError_t error = check_device(device);
    if (error == cudaSuccess) current_device = device;
    return error;
}

cudaError_t cudaDeviceSynchronize(void) {
    if (sim_is_capturing()) sim_fault(cudaErrorUnknown, "a wait for the device broke a capture");
    return sim_result(cudaSuccess);
}

/* ---- Streams and events. The default stream is refused: it would couple clients. ----------- */

cudaError_t sim_check_stream(cudaStream_t stream) {
    return sim_result(stream && stream->device == current_device ? cudaSuccess
                                                                 : cudaErrorInvalidResourceHandle);
}

cudaError_t sim_check_live_stream(cudaStream_t stream) {
    if (stream && stream->capture)
        sim_fault(cudaErrorUnknown, "a call on a stream broke its capture");
    return sim_check_stream(stream);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags) {
    if (flags != cudaStreamNonBlocking || fault) return sim_result(cudaErrorInvalidValue);
    *pStream = malloc(sizeof **pStream);
    if (!*pStream) return sim_result(cudaErrorMemoryAllocation);
    **pStream = (struct CUstream_st){current_device};
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    free(stream);
    return sim_result(cudaSuccess);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return sim_check_live_stream(stream);
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
    return sim_check_stream(stream);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    if (!(flags & cudaEventBlockingSync) || fault) return sim_result(cudaErrorInvalidValue);
    *event = malloc(sizeof **event);
    if (!*event) return sim_result(cudaErrorMemoryAllocation);
    (*event)->device = current_device;
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    free(event);
    return sim_result(cudaSuccess);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    return sim_result(event->device == current_device ? cudaSuccess
                                                      : cudaErrorInvalidResourceHandle);
}

void sim_stall(bool stalled) {
    is_stalled = stalled;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    return is_stalled ? sim_result(cudaErrorNotReady) : cudaEventSynchronize(event);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    const cudaError_t error = sim_check_live_stream(stream);
    return error != cudaSuccess ? error : cudaEventSynchronize(event);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    return flags ? sim_result(cudaErrorInvalidValue) : cudaEventRecord(event, stream);
}

/* ---- Kernels ------------------------------------------------------------------------------- */

cudaError_t cudaLibraryLoadData(cudaLibrary_t *library, const void *code,
                                enum cudaJitOption *jitOptions, void **jitOptionsValues,
                                unsigned numJitOptions, enum cudaLibraryOption *libraryOptions,
                                void **libraryOptionValues, unsigned numLibraryOptions) {
    (void)jitOptions, (void)jitOptionsValues, (void)libraryOptions, (void)libraryOptionValues;
    if (numJitOptions || numLibraryOptions || fault) return sim_result(cudaErrorInvalidValue);
    if (strncmp(code, SIM_IMAGE_MAGIC, strlen(SIM_IMAGE_MAGIC)) != 0)
        return sim_result(cudaErrorInvalidKernelImage);
    void *handle = dlopen((const char *)code + strlen(SIM_IMAGE_MAGIC), RTLD_NOW);
    if (!handle) {
        fprintf(stderr, "simulator: %s\n", dlerror());
        return sim_result(cudaErrorInvalidKernelImage);
    }
    *library = calloc(1, sizeof **library);
    if (!*library) return sim_result(cudaErrorMemoryAllocation);
    (*library)->handle = handle;
    return cudaSuccess;
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
    dlclose(library->handle);
    free(library);
    return sim_result(cudaSuccess);
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t *pKernel, cudaLibrary_t library, const char *name) {
    library->kernel = (struct CUkern_st){dlsym(library->handle, name), SIM_DEFAULT_SHARED_BYTES};
    *pKernel = &library->kernel;
    return sim_result(library->kernel.code ? cudaSuccess : cudaErrorSymbolNotFound);
}

/* Static shared memory is counted only as a kernel runs. */
cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attr, const void *func) {
    const struct CUkern_st *kernel = func;
    *attr = (struct cudaFuncAttributes){.maxThreadsPerBlock = (int)kernel->code->max_threads};
    return sim_result(cudaSuccess);
}

cudaError_t cudaFuncSetAttribute(const void *func, enum cudaFuncAttribute attr, int value) {
    if (attr != cudaFuncAttributeMaxDynamicSharedMemorySize ||
        (size_t)value > sim_max_shared_bytes())
        return sim_result(cudaErrorInvalidValue);
    struct CUkern_st *kernel = (struct CUkern_st *)func;
    kernel->dynamic_shared_limit = (size_t)value;
    kernel->opted_in = true;
    return sim_result(cudaSuccess);
}

typedef struct kernel_work {
    sim_launch launch;
    char params[];
} kernel_work;

/* Parameters get an allocation of their exact size, so that reading past them is caught. */
static void run_kernel(const void *arguments) {
    const kernel_work *work = arguments;
    sim_launch launch = work->launch;
    void *params = malloc(launch.kernel->params_bytes);
    if (!params) abort();
    launch.params = memcpy(params, work->params, launch.kernel->params_bytes);
    launches++;
    sim_run(&launch);
    free(params);
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream) {
    const struct CUkern_st *kernel = func;
    const cudaError_t error = sim_check_stream(stream);
    if (error != cudaSuccess) return error;
    if (gridDim.x < 1 || gridDim.x > INT32_MAX || gridDim.y != 1 || gridDim.z != 1 ||
        blockDim.x < 1 || blockDim.x > 1024 || blockDim.y != 1 || blockDim.z != 1)
        return sim_result(cudaErrorInvalidConfiguration);
    if (blockDim.x > kernel->code->max_threads || sharedMem > kernel->dynamic_shared_limit)
        return sim_result(cudaErrorInvalidValue);

    const size_t bytes = sizeof(kernel_work) + kernel->code->params_bytes;
    kernel_work *work = malloc(bytes);
    if (!work) return sim_result(cudaErrorMemoryAllocation);
    work->launch = (sim_launch){
        kernel->code, NULL,
        gridDim.x,    blockDim.x,
        sharedMem,    kernel->opted_in ? sim_max_shared_bytes() : SIM_DEFAULT_SHARED_BYTES};
    memcpy(work->params, args[0], kernel->code->params_bytes);
    sim_submit(stream, run_kernel, work, bytes);
    free(work);
    return cudaSuccess; /* as on a GPU, it is the next call that reports a fault */
}

int sim_launch_count(void) {
    return launches;
}
