#include "cpu/heap.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define RED_ZONE 256
#else
#define ASAN_POISON_MEMORY_REGION(memory, bytes) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(memory, bytes) ((void)0)
#define RED_ZONE 0
#endif

#define ALIGNMENT 256
#define MAPPED_FROM ((size_t)128 << 10)
#define HUGE_PAGE ((size_t)2 << 20)
#define LARGEST_PAGE ((size_t)64 << 10) /* among the base page sizes that Linux has */
#define CACHE_SLOTS 64

typedef struct mapping {
    char *memory;
    size_t length;
    bool idle; /* it was already here at the last trim */
} mapping;

struct heap {
    pthread_mutex_t lock; /* never held across a system call */
    size_t cache_limit, cached_bytes;
    int cached_count;
    mapping cached[CACHE_SLOTS]; /* oldest first */
};

/* Eight lengths to each doubling, so that near sizes can reuse each other's blocks. */
static size_t mapping_length(size_t bytes) {
    bytes += RED_ZONE;
    const size_t eighth = (size_t)1 << (60 - __builtin_clzll(bytes));
    const size_t grain = eighth > LARGEST_PAGE ? eighth : LARGEST_PAGE;
    return (bytes + grain - 1) & ~(grain - 1);
}

/* Only whole, aligned huge pages can be huge, so this maps more and cuts off both ends. */
static char *map(size_t length) {
    const size_t slack = length >= HUGE_PAGE ? HUGE_PAGE : 0;
    char *start =
        mmap(NULL, length + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return NULL;
    if (!slack) return start;
    const size_t lead = -(uintptr_t)start % HUGE_PAGE;
    if (lead) munmap(start, lead);
    munmap(start + lead + length, slack - lead);
    madvise(start + lead, length, MADV_HUGEPAGE);
    return start + lead;
}

static void unmap(const mapping *mappings, int count) {
    for (int i = 0; i < count; i++) {
        ASAN_UNPOISON_MEMORY_REGION(mappings[i].memory, mappings[i].length);
        munmap(mappings[i].memory, mappings[i].length);
    }
}

static mapping uncache(heap *h, int index) {
    const mapping taken = h->cached[index];
    h->cached_bytes -= taken.length;
    h->cached_count--;
    memmove(&h->cached[index], &h->cached[index + 1],
            (size_t)(h->cached_count - index) * sizeof taken);
    return taken;
}

/* The newest that fits, since it is the likeliest to be in the CPU's caches. */
static char *take_cached(heap *h, size_t length) {
    char *memory = NULL;
    pthread_mutex_lock(&h->lock);
    for (int i = h->cached_count - 1; i >= 0 && !memory; i--)
        if (h->cached[i].length == length) memory = uncache(h, i).memory;
    pthread_mutex_unlock(&h->lock);
    return memory;
}

/* Returns whether any block is left. */
static bool evict(heap *h, bool only_idle) {
    mapping evicted[CACHE_SLOTS];
    int count = 0;
    pthread_mutex_lock(&h->lock);
    while (h->cached_count > 0 && (h->cached[0].idle || !only_idle))
        evicted[count++] = uncache(h, 0);
    for (int i = 0; i < h->cached_count; i++)
        h->cached[i].idle = true;
    const bool some_left = h->cached_count > 0;
    pthread_mutex_unlock(&h->lock);
    unmap(evicted, count);
    return some_left;
}

void *heap_alloc(heap *h, size_t bytes) {
    if (bytes < MAPPED_FROM) {
        void *small;
        return posix_memalign(&small, ALIGNMENT, bytes) == 0 ? small : NULL;
    }
    if (bytes > PTRDIFF_MAX) return NULL;
    const size_t length = mapping_length(bytes);
    char *memory = take_cached(h, length);
    if (!memory) memory = map(length);
    if (!memory) {
        evict(h, false);
        memory = map(length);
    }
    if (!memory) return NULL;
    ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
    ASAN_POISON_MEMORY_REGION(memory + bytes, length - bytes);
    return memory;
}

void heap_release(heap *h, void *memory, size_t bytes) {
    if (bytes < MAPPED_FROM) {
        free(memory);
        return;
    }
    const mapping freed = {memory, mapping_length(bytes)};
    if (freed.length > h->cache_limit) {
        unmap(&freed, 1);
        return;
    }
    ASAN_POISON_MEMORY_REGION(memory, bytes);

    mapping evicted[CACHE_SLOTS];
    int count = 0;
    pthread_mutex_lock(&h->lock);
    while (h->cached_count == CACHE_SLOTS || h->cached_bytes + freed.length > h->cache_limit)
        evicted[count++] = uncache(h, 0);
    h->cached[h->cached_count++] = freed;
    h->cached_bytes += freed.length;
    pthread_mutex_unlock(&h->lock);
    unmap(evicted, count);
}

bool heap_trim(heap *h) {
    return evict(h, true);
}

heap *heap_create(size_t cache_limit) {
    heap *h = malloc(sizeof *h);
    if (h) *h = (heap){.lock = PTHREAD_MUTEX_INITIALIZER, .cache_limit = cache_limit};
    return h;
}

void heap_destroy(heap *h) {
    evict(h, false);
    pthread_mutex_destroy(&h->lock);
    free(h);
}
