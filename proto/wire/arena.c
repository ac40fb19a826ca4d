#include "wire/arena.h"

#include <stdlib.h>

/* Room for the largest well-formed messages, which are lists of short members. */
#define BYTES_PER_PACKED_BYTE 24
#define BASE_BUDGET (1 << 20)

typedef struct arena_chunk {
    struct arena_chunk *next;
    _Alignas(16) unsigned char bytes[];
} arena_chunk;

void *arena_alloc(arena *a, size_t bytes) {
    bytes = (bytes + 15) & ~(size_t)15;
    if (bytes <= sizeof a->first - a->first_used) {
        a->first_used += bytes;
        return a->first + a->first_used - bytes;
    }
    if (bytes > a->budget) {
        a->over_budget = true;
        return NULL;
    }
    arena_chunk *chunk = malloc(sizeof *chunk + bytes);
    if (!chunk) {
        a->out_of_memory = true;
        return NULL;
    }
    a->budget -= bytes;
    chunk->next = a->chunks;
    a->chunks = chunk;
    return chunk->bytes;
}

static void *allocate(void *a, size_t bytes) {
    return arena_alloc(a, bytes);
}

static void keep(void *a, void *memory) {
    (void)a, (void)memory;
}

void arena_allow(arena *a, size_t message_bytes) {
    a->budget += BYTES_PER_PACKED_BYTE * message_bytes;
}

void arena_init(arena *a, size_t message_bytes) {
    a->allocator = (ProtobufCAllocator){allocate, keep, a};
    a->budget = BASE_BUDGET;
    arena_allow(a, message_bytes);
    a->over_budget = a->out_of_memory = false;
    a->chunks = NULL;
    a->first_used = 0;
}

void arena_free(arena *a) {
    while (a->chunks) {
        arena_chunk *next = a->chunks->next;
        free(a->chunks);
        a->chunks = next;
    }
}
