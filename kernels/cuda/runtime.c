#include "cuda/runtime.h"

#include <stdarg.h>
#include <string.h>

cuda_backend *cuda_enter(backend *b) {
    cuda_backend *cuda = (cuda_backend *)b;
    cudaSetDevice(cuda->device); /* fails only on a lost device, which the next call reports */
    return cuda;
}

const device_limits *device_limits_of(const stream *s) {
    return &((const cuda_backend *)s->backend)->limits;
}

uint32_t cuda_float_dtypes(const cuda_backend *cuda) {
    return DTYPE_BIT(AD_FLOAT16) | DTYPE_BIT(AD_FLOAT32) | DTYPE_BIT(AD_FLOAT64) |
           (cuda->architecture >= 80 ? DTYPE_BIT(AD_BFLOAT16) : 0);
}

void cuda_list_library(cuda_backend *cuda, const char *format, ...) {
    char item[sizeof cuda->base.libraries];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(item, sizeof item, format, arguments);
    va_end(arguments);
    const size_t used = strlen(cuda->base.libraries);
    snprintf(cuda->base.libraries + used, sizeof item - used, "%s%s", used ? ", " : "", item);
}

int64_t alignment_of(const void *address, int64_t limit) {
    const uintptr_t bits = (uintptr_t)address | (uintptr_t)limit;
    return (int64_t)(bits & -bits);
}

ad_status workspace_reserve(stream *s, workspace *space, size_t bytes, ad_error *err) {
    if (bytes <= space->bytes) return AD_OK;
    TRY(s->owner.scratch(s->owner.context, bytes, &space->memory, err));
    space->bytes = bytes;
    return AD_OK;
}

/* After one of these every call fails, until the process ends. */
static bool is_sticky(cudaError_t error) {
    switch (error) {
    case cudaErrorAssert:
    case cudaErrorContained:
    case cudaErrorContextIsDestroyed:
    case cudaErrorECCUncorrectable:
    case cudaErrorExternalDevice:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalAddress:
    case cudaErrorIllegalInstruction:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
    case cudaErrorLaunchTimeout:
    case cudaErrorMisalignedAddress:
    case cudaErrorMpsClientTerminated:
    case cudaErrorNvlinkUncorrectable:
    case cudaErrorTensorMemoryLeak:
    case cudaErrorUnknown: return true;
    default: return false;
    }
}

ad_status cuda_check(int cuda_error, const char *doing, ad_error *err) {
    const cudaError_t error = (cudaError_t)cuda_error;
    if (error == cudaSuccess) return AD_OK;
    cudaGetLastError();
    const char *cause = cudaGetErrorString(error);
    if (is_sticky(error))
        return fail(err, AD_DEVICE_FAULT, "the GPU failed while %s: %s.", doing, cause);
    if (error == cudaErrorMemoryAllocation)
        return fail(err, AD_OUT_OF_MEMORY, "the GPU ran out of memory while %s.", doing);
    return fail(err, AD_INTERNAL_ERROR, "CUDA failed while %s: %s.", doing, cause);
}

ad_status cuda_check_alive(stream *s, ad_error *err) {
    const cudaError_t error = cudaStreamQuery(cuda_stream_of(s));
    cudaGetLastError();
    return is_sticky(error) ? cuda_check(error, "running queued work", err) : AD_OK;
}

/* CUDA's own spinning would go on when clients outnumber cores, and starve those with work. */
ad_status cuda_event_create(cudaEvent_t *event, ad_error *err) {
    return cuda_check(
        cudaEventCreateWithFlags(event, cudaEventBlockingSync | cudaEventDisableTiming),
        "creating an event", err);
}

/* A lost device runs nothing more, so its events count as passed. */
bool cuda_event_passed(cudaEvent_t event) {
    const cudaError_t error = cudaEventQuery(event);
    if (error != cudaSuccess) cudaGetLastError();
    return error != cudaErrorNotReady;
}

static bool has_passed(void *event) {
    return cuda_event_passed(event);
}

cudaError_t cuda_event_await(cudaEvent_t event, spinner *spun) {
    spin_until(spun, SPIN_FOR_WORK_NS, has_passed, event);
    return cudaEventSynchronize(event);
}
