/* Memory that another process can import. A pool's cannot be handed out piece by piece, so this
 * comes from the driver's virtual memory calls. The runtime finds those, which lets the module load
 * with no driver. */
#include <cuda.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/runtime.h"

#define DRIVER_VERSION 13000 /* whose signatures are asked for */

#define DRIVER_FUNCTIONS(X)        \
    X(DeviceGetAttribute)          \
    X(DeviceGetUuid)               \
    X(MemAddressFree)              \
    X(MemAddressReserve)           \
    X(MemCreate)                   \
    X(MemExportToShareableHandle)  \
    X(MemGetAllocationGranularity) \
    X(MemMap)                      \
    X(MemRelease)                  \
    X(MemSetAccess)                \
    X(MemUnmap)

#define DECLARE_DRIVER_FUNCTION(name) __typeof__(cu##name) *name;
typedef struct export_state {
    DRIVER_FUNCTIONS(DECLARE_DRIVER_FUNCTION)
    CUmemAllocationProp properties;
} export_state;

/* The driver and the runtime give their errors the same numbers. */
static ad_status driver_check(CUresult result, const char *doing, ad_error *err) {
    return cuda_check((int)result, doing, err);
}

static ad_status resolve(const char *name, void *function, ad_error *err) {
    enum cudaDriverEntryPointQueryResult found;
    TRY(cuda_check(
        cudaGetDriverEntryPointByVersion(name, function, DRIVER_VERSION, cudaEnableDefault, &found),
        "looking into the driver", err));
    if (found == cudaDriverEntryPointSuccess) return AD_OK;
    return fail(err, AD_MISSING_LIBRARY, "the NVIDIA driver has no %s.", name);
}

ad_status cuda_export_open(cuda_backend *cuda, ad_error *err) {
    export_state *state = cuda->export = malloc(sizeof *state);
    if (!state) return fail_memory(err);
#define RESOLVE(name) TRY(resolve("cu" #name, &state->name, err));
    DRIVER_FUNCTIONS(RESOLVE)
    state->properties = (CUmemAllocationProp){
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = cuda->device},
    };

    CUuuid uuid;
    TRY(driver_check(state->DeviceGetUuid(&uuid, cuda->device), "describing the GPU", err));
    memcpy(cuda->base.gpu_uuid, uuid.bytes, sizeof cuda->base.gpu_uuid);

    /* A GPU that cannot export, as under some hypervisors, still serves everything else. */
    int supported = 0;
    size_t granule;
    state->DeviceGetAttribute(
        &supported, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, cuda->device);
    if (supported &&
        state->MemGetAllocationGranularity(&granule, &state->properties,
                                           CU_MEM_ALLOC_GRANULARITY_MINIMUM) == CUDA_SUCCESS)
        cuda->base.export_granule = granule;
    return AD_OK;
}

void cuda_export_close(cuda_backend *cuda) {
    free(cuda->export);
}

static CUresult map_for_this_gpu(const export_state *state, exportable *memory) {
    const CUmemAccessDesc access = {state->properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUdeviceptr address;
    CUresult result = state->MemAddressReserve(&address, memory->bytes, 0, 0, 0);
    if (result != CUDA_SUCCESS) return result;
    result = state->MemMap(address, memory->bytes, 0, memory->handle, 0);
    if (result == CUDA_SUCCESS) {
        result = state->MemSetAccess(address, memory->bytes, &access, 1);
        if (result != CUDA_SUCCESS) state->MemUnmap(address, memory->bytes);
    }
    if (result != CUDA_SUCCESS) state->MemAddressFree(address, memory->bytes);
    memory->data = (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
    return result;
}

static CUresult create_mapped(const export_state *state, exportable *memory) {
    CUmemGenericAllocationHandle handle;
    CUresult result = state->MemCreate(&handle, memory->bytes, &state->properties, 0);
    if (result != CUDA_SUCCESS) return result;
    memory->handle = handle;
    result = map_for_this_gpu(state, memory);
    if (result != CUDA_SUCCESS) state->MemRelease(handle);
    return result;
}

ad_status cuda_exportable_alloc(stream *s, size_t used, exportable *memory, ad_error *err) {
    cuda_backend *cuda = cuda_enter(s->backend);
    const char *doing = "allocating memory to export";
    CUresult result = create_mapped(cuda->export, memory);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) {
        TRY(cuda_check(cuda_make_room(cuda), doing, err));
        result = create_mapped(cuda->export, memory);
    }
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return cuda_no_room(memory->bytes, err);
    TRY(driver_check(result, doing, err));
    if (used == memory->bytes) return AD_OK;

    const cudaError_t error =
        cudaMemsetAsync((char *)memory->data + used, 0, memory->bytes - used, cuda_stream_of(s));
    if (error != cudaSuccess) cuda_exportable_free(s->backend, memory);
    return cuda_check(error, doing, err);
}

ad_status cuda_exportable_open(backend *b, const exportable *memory, int *descriptor,
                               ad_error *err) {
    int opened;
    TRY(driver_check(cuda_enter(b)->export->MemExportToShareableHandle(
                         &opened, memory->handle, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0),
                     "exporting memory", err));
    *descriptor = opened;
    return AD_OK;
}

/* The driver keeps the memory itself until every importer has let go too. */
void cuda_exportable_free(backend *b, const exportable *memory) {
    const export_state *state = cuda_enter(b)->export;
    state->MemUnmap((uintptr_t)memory->data, memory->bytes);
    state->MemAddressFree((uintptr_t)memory->data, memory->bytes);
    state->MemRelease(memory->handle);
}
