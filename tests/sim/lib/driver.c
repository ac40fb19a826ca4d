/* The driver's calls for exporting and importing memory. An allocation is a memfd, so that it
 * really does pass between processes. A mapping faults until it is given access, as on a GPU. */
#include <cuda.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sim.h"

#define GRANULE ((size_t)2 << 20)
#define UUID_PREFIX "simulated GPU "

struct CUctx_st {
    int device;
};

static struct CUctx_st contexts[SIM_DEVICE_COUNT];
static _Thread_local CUcontext pushed;
static atomic_bool initialised;

static CUresult valid_if(bool valid) {
    return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static void *pointer_to(CUdeviceptr address) {
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **funcPtr,
                                             unsigned cudaVersion, unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *driverStatus) {
    if (cudaVersion > CUDART_VERSION || flags) return sim_result(cudaErrorInvalidValue);
    initialised = true;
    char versioned[64];
    snprintf(versioned, sizeof versioned, "%s_v2", symbol);
    *funcPtr = dlsym(RTLD_DEFAULT, versioned);
    if (!*funcPtr) *funcPtr = dlsym(RTLD_DEFAULT, symbol);
    *driverStatus = *funcPtr ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
    return cudaSuccess;
}

/* ---- Devices and contexts ------------------------------------------------------------------ */

CUresult cuInit(unsigned Flags) {
    initialised = true;
    return valid_if(Flags == 0);
}

CUresult cuGetErrorString(CUresult error, const char **pStr) {
    *pStr = cudaGetErrorString((cudaError_t)error);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    *count = SIM_DEVICE_COUNT;
    return initialised ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = ordinal;
    return valid_if(ordinal >= 0 && ordinal < SIM_DEVICE_COUNT);
}

/* ARRAYD_SIM_FIRST_GPU=N gives device 0 the identity of GPU N, as CUDA_VISIBLE_DEVICES might. */
static int identity_of(CUdevice device) {
    const char *first = getenv("ARRAYD_SIM_FIRST_GPU");
    return device + (first ? (int)strtol(first, NULL, 10) : 0);
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice dev) {
    *uuid = (CUuuid){UUID_PREFIX};
    uuid->bytes[sizeof uuid->bytes - 1] = (char)identity_of(dev);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
    (void)dev;
    *pi = !getenv("ARRAYD_SIM_NO_EXPORT");
    return valid_if(attrib == CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
    contexts[dev].device = dev;
    *pctx = &contexts[dev];
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
    const bool balanced = !pushed;
    pushed = ctx;
    return valid_if(ctx && balanced);
}

CUresult cuCtxPopCurrent(CUcontext *pctx) {
    *pctx = pushed;
    pushed = NULL;
    return valid_if(*pctx);
}

CUresult cuCtxSynchronize(void) {
    return pushed ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

/* ---- Memory -------------------------------------------------------------------------------- */

static bool is_current(CUmemLocation location) {
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
           location.id == (pushed ? pushed->device : sim_current_device());
}

static bool is_exportable(const CUmemAllocationProp *prop) {
    return prop->type == CU_MEM_ALLOCATION_TYPE_PINNED && is_current(prop->location) &&
           prop->requestedHandleTypes == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *prop,
                                       CUmemAllocationGranularity_flags option) {
    *granularity = GRANULE;
    return valid_if(is_exportable(prop) && option == CU_MEM_ALLOC_GRANULARITY_MINIMUM);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *prop, unsigned long long flags) {
    if (!is_exportable(prop) || flags || size == 0 || size % GRANULE)
        return CUDA_ERROR_INVALID_VALUE;
    const int file = size <= SIM_MEMORY_BYTES ? memfd_create("simulated GPU", MFD_CLOEXEC) : -1;
    void *data = file >= 0 && ftruncate(file, (off_t)size) == 0
                     ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                     : MAP_FAILED;
    if (data == MAP_FAILED) {
        if (file >= 0) close(file);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    sim_fill_garbage(data, size);
    munmap(data, size);
    *handle = (CUmemGenericAllocationHandle)file;
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    return valid_if(close((int)handle) == 0);
}

CUresult cuMemExportToShareableHandle(void *shareableHandle, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType handleType,
                                      unsigned long long flags) {
    if (handleType != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR || flags)
        return CUDA_ERROR_INVALID_VALUE;
    return valid_if((*(int *)shareableHandle = fcntl((int)handle, F_DUPFD_CLOEXEC, 0)) >= 0);
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *osHandle,
                                        CUmemAllocationHandleType shHandleType) {
    if (shHandleType != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) return CUDA_ERROR_INVALID_VALUE;
    const int file = fcntl((int)(intptr_t)osHandle, F_DUPFD_CLOEXEC, 0);
    *handle = (CUmemGenericAllocationHandle)file;
    return valid_if(file >= 0);
}

CUresult cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr,
                             unsigned long long flags) {
    if (size % GRANULE || alignment || addr || flags) return CUDA_ERROR_INVALID_VALUE;
    void *range = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *ptr = (uintptr_t)range;
    return range == MAP_FAILED ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr ptr, size_t size) {
    if (sim_is_device_memory(pointer_to(ptr), 1))
        sim_fault(cudaErrorIllegalAddress, "addresses were freed while still mapped");
    return valid_if(munmap(pointer_to(ptr), size) == 0);
}

/* The driver maps only whole allocations. */
CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
    struct stat file;
    return valid_if(!offset && !flags && fstat((int)handle, &file) == 0 &&
                    (size_t)file.st_size == size &&
                    mmap(pointer_to(ptr), size, PROT_NONE, MAP_SHARED | MAP_FIXED, (int)handle,
                         0) != MAP_FAILED);
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count) {
    if (count != 1 || !is_current(desc->location) ||
        desc->flags != CU_MEM_ACCESS_FLAGS_PROT_READWRITE ||
        mprotect(pointer_to(ptr), size, PROT_READ | PROT_WRITE) != 0)
        return CUDA_ERROR_INVALID_VALUE;
    return (CUresult)sim_add_mapping(pointer_to(ptr), size);
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size) {
    sim_remove_mapping(pointer_to(ptr));
    return valid_if(mmap(pointer_to(ptr), size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
                         -1, 0) != MAP_FAILED);
}

static CUresult copy(void *to, const void *from, const void *on_device, size_t bytes) {
    if (!pushed) return CUDA_ERROR_INVALID_CONTEXT;
    if (!sim_is_device_memory(on_device, bytes)) return CUDA_ERROR_INVALID_VALUE;
    memcpy(to, from, bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount) {
    return copy(dstHost, pointer_to(srcDevice), pointer_to(srcDevice), ByteCount);
}

CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount) {
    return copy(pointer_to(dstDevice), srcHost, pointer_to(dstDevice), ByteCount);
}
