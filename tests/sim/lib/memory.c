/* The CUDA runtime's pools, pinned memory and copies. */
#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "sim.h"

#define GUARD_BYTES ((size_t)256)
#define GUARD 0xfd

/* ---- Guarded memory ------------------------------------------------------------------------ */

/* Different bytes, so that garbage is neither a small number nor a run of ties. */
void sim_fill_garbage(void *memory, size_t bytes) {
    static const char pattern[] = "\xcd\x7b\xe9\xc5\x93\xd1\x6f\xda\xa7\x5d\xf3";
    size_t filled = bytes < sizeof pattern - 1 ? bytes : sizeof pattern - 1;
    memcpy(memory, pattern, filled);
    for (; filled < bytes; filled *= 2)
        memcpy((char *)memory + filled, memory, filled < bytes - filled ? filled : bytes - filled);
}

void *sim_guarded_alloc(size_t bytes) {
    void *block;
    if (posix_memalign(&block, GUARD_BYTES, bytes + 2 * GUARD_BYTES) != 0) return NULL;
    char *memory = (char *)block + GUARD_BYTES;
    memset(block, GUARD, GUARD_BYTES);
    sim_fill_garbage(memory, bytes);
    memset(memory + bytes, GUARD, GUARD_BYTES);
    ASAN_POISON_MEMORY_REGION(block, GUARD_BYTES);
    ASAN_POISON_MEMORY_REGION(memory + bytes, GUARD_BYTES);
    return memory;
}

__attribute__((no_sanitize_address)) bool sim_guards_intact(const void *memory, size_t bytes) {
    const unsigned char *before = (const unsigned char *)memory - GUARD_BYTES;
    const unsigned char *after = (const unsigned char *)memory + bytes;
    unsigned changed = 0;
    for (size_t i = 0; i < GUARD_BYTES; i++)
        changed |= (before[i] ^ GUARD) | (after[i] ^ GUARD);
    return !changed;
}

void sim_guarded_free(void *memory, size_t bytes) {
    char *block = (char *)memory - GUARD_BYTES;
    ASAN_UNPOISON_MEMORY_REGION(block, bytes + 2 * GUARD_BYTES);
    free(block);
}

/* ---- Regions that the device knows --------------------------------------------------------- */

typedef struct region {
    uintptr_t start, end;
    cudaMemPool_t pool; /* NULL for pinned host memory */
} region;

struct CUmemPoolHandle_st {
    uint64_t used, reserved;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for the regions and the pools */
static void *regions;

/* Regions that overlap are equal. */
static int compare_regions(const void *a, const void *b) {
    const region *x = a, *y = b;
    return (x->start >= y->end) - (y->start >= x->end);
}

/* The region that holds `address`, or else an empty one. */
static region region_at(const void *address) {
    const region probe = {(uintptr_t)address, (uintptr_t)address + 1};
    pthread_mutex_lock(&lock);
    region *const *node = tfind(&probe, &regions, compare_regions);
    const region found = node ? **node : (region){0};
    pthread_mutex_unlock(&lock);
    return found;
}

static cudaError_t add_region(const void *address, size_t bytes, cudaMemPool_t pool) {
    region *added = malloc(sizeof *added);
    if (!added) return cudaErrorMemoryAllocation;
    *added = (region){(uintptr_t)address, (uintptr_t)address + bytes, pool};
    pthread_mutex_lock(&lock);
    const bool fits = !pool || pool->used + bytes <= SIM_MEMORY_BYTES;
    region *const *node = fits ? tsearch(added, &regions, compare_regions) : NULL;
    const cudaError_t error = !node            ? cudaErrorMemoryAllocation
                              : *node != added ? cudaErrorHostMemoryAlreadyRegistered
                                               : cudaSuccess;
    if (error == cudaSuccess && pool) {
        pool->used += bytes;
        if (pool->reserved < pool->used) pool->reserved = pool->used;
    }
    pthread_mutex_unlock(&lock);
    if (error != cudaSuccess) free(added);
    return error;
}

/* Gives its size. Callers of the real runtime ignore a bad free, so here it is a fault. */
static size_t remove_region(const void *address, bool on_device) {
    const region r = region_at(address);
    if (!address || r.start != (uintptr_t)address || (r.pool != NULL) != on_device) {
        sim_fault(cudaErrorIllegalAddress, "%p is freed or unpinned, but is not held", address);
        return 0;
    }
    pthread_mutex_lock(&lock);
    region *stored = *(region **)tfind(&r, &regions, compare_regions);
    tdelete(&r, &regions, compare_regions);
    if (r.pool) r.pool->used -= r.end - r.start;
    pthread_mutex_unlock(&lock);
    free(stored);
    return r.end - r.start;
}

bool sim_is_device_memory(const void *address, size_t bytes) {
    const region r = region_at(address);
    return r.pool && bytes <= r.end - (uintptr_t)address;
}

/* Mapped memory counts as a pool of its own. */
static struct CUmemPoolHandle_st mapped;

cudaError_t sim_add_mapping(const void *address, size_t bytes) {
    return add_region(address, bytes, &mapped);
}

void sim_remove_mapping(const void *address) {
    if (sim_is_device_memory(address, 1)) remove_region(address, true);
}

/* ---- Pools --------------------------------------------------------------------------------- */

cudaError_t cudaMemGetInfo(size_t *free, size_t *total) {
    *free = *total = SIM_MEMORY_BYTES;
    return sim_result(cudaSuccess);
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t *memPool, const struct cudaMemPoolProps *poolProps) {
    if (poolProps->allocType != cudaMemAllocationTypePinned ||
        poolProps->location.type != cudaMemLocationTypeDevice ||
        poolProps->location.id != sim_current_device())
        return sim_result(cudaErrorInvalidValue);
    *memPool = calloc(1, sizeof **memPool);
    return sim_result(*memPool ? cudaSuccess : cudaErrorMemoryAllocation);
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t memPool) {
    if (memPool->used && sim_result(cudaSuccess) == cudaSuccess) {
        sim_fault(cudaErrorUnknown, "%llu bytes leaked", (unsigned long long)memPool->used);
        abort(); /* no later call would report it */
    }
    free(memPool);
    return sim_result(cudaSuccess);
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t memPool, enum cudaMemPoolAttr attr, void *value) {
    const bool known = attr == cudaMemPoolAttrReleaseThreshold ||
                       attr == cudaMemPoolReuseAllowInternalDependencies;
    return sim_result(memPool && known && value ? cudaSuccess : cudaErrorInvalidValue);
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t memPool, enum cudaMemPoolAttr attr, void *value) {
    if (attr != cudaMemPoolAttrUsedMemCurrent && attr != cudaMemPoolAttrReservedMemCurrent)
        return sim_result(cudaErrorInvalidValue);
    pthread_mutex_lock(&lock);
    *(uint64_t *)value = attr == cudaMemPoolAttrUsedMemCurrent ? memPool->used : memPool->reserved;
    pthread_mutex_unlock(&lock);
    return sim_result(cudaSuccess);
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t memPool, size_t minBytesToKeep) {
    pthread_mutex_lock(&lock);
    if (memPool->reserved > minBytesToKeep)
        memPool->reserved = memPool->used > minBytesToKeep ? memPool->used : minBytesToKeep;
    pthread_mutex_unlock(&lock);
    return sim_result(cudaSuccess);
}

cudaError_t cudaMallocFromPoolAsync(void **ptr, size_t size, cudaMemPool_t memPool,
                                    cudaStream_t stream) {
    cudaError_t error = sim_check_live_stream(stream);
    if (error != cudaSuccess) return error;
    if (size == 0) return sim_result(cudaErrorInvalidValue);
    *ptr = size <= SIM_MEMORY_BYTES ? sim_guarded_alloc(size) : NULL;
    if (!*ptr) return sim_result(cudaErrorMemoryAllocation);
    error = add_region(*ptr, size, memPool);
    if (error != cudaSuccess) sim_guarded_free(*ptr, size);
    return sim_result(error);
}

cudaError_t cudaFreeAsync(void *devPtr, cudaStream_t hStream) {
    const size_t bytes = remove_region(devPtr, true);
    if (bytes) {
        if (!sim_guards_intact(devPtr, bytes))
            sim_fault(cudaErrorIllegalAddress, "a write fell outside %zu device bytes", bytes);
        sim_guarded_free(devPtr, bytes);
    }
    return sim_check_live_stream(hStream);
}

/* ---- Host memory and copies ---------------------------------------------------------------- */

cudaError_t cudaHostRegister(void *ptr, size_t size, unsigned flags) {
    if (flags != cudaHostRegisterDefault || size == 0) return sim_result(cudaErrorInvalidValue);
    return sim_result(add_region(ptr, size, NULL));
}

cudaError_t cudaHostUnregister(void *ptr) {
    remove_region(ptr, false);
    return sim_result(cudaSuccess);
}

cudaError_t cudaHostAlloc(void **pHost, size_t size, unsigned flags) {
    *pHost = malloc(size);
    return *pHost ? cudaHostRegister(*pHost, size, flags) : sim_result(cudaErrorMemoryAllocation);
}

cudaError_t cudaFreeHost(void *ptr) {
    const cudaError_t error = cudaHostUnregister(ptr);
    free(ptr);
    return error;
}

/* The host's side of a copy may be pinned or not, but not partly. */
static bool is_host_memory(const void *address, size_t bytes) {
    const region r = region_at(address);
    return !r.pool && (r.end == 0 || bytes <= r.end - (uintptr_t)address);
}

typedef struct byte_work {
    void *to;
    const void *from; /* or NULL, to set every byte to `value` */
    int value;
    size_t count;
} byte_work;

static void run_bytes(const void *arguments) {
    const byte_work *work = arguments;
    if (work->from)
        memcpy(work->to, work->from, work->count);
    else
        memset(work->to, work->value, work->count);
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    const cudaError_t error = sim_check_stream(stream);
    if (error != cudaSuccess || count == 0) return error;
    if (!(kind == cudaMemcpyDeviceToHost ? is_host_memory : sim_is_device_memory)(dst, count) ||
        !(kind == cudaMemcpyHostToDevice ? is_host_memory : sim_is_device_memory)(src, count))
        return sim_result(cudaErrorInvalidValue);
    sim_submit(stream, run_bytes, &(byte_work){dst, src, 0, count}, sizeof(byte_work));
    return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream) {
    const cudaError_t error = sim_check_stream(stream);
    if (error != cudaSuccess || count == 0) return error;
    if (!sim_is_device_memory(devPtr, count)) return sim_result(cudaErrorInvalidValue);
    sim_submit(stream, run_bytes, &(byte_work){devPtr, NULL, value, count}, sizeof(byte_work));
    return cudaSuccess;
}
