/* Memory for the protobuf structs of one message, freed all at once. Its cap also bounds the time
 * that unpacking takes, which can otherwise be quadratic in a message's length. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct arena {
    ProtobufCAllocator allocator; /* for unpack functions; never call their free_unpacked */
    size_t budget;
    bool over_budget, out_of_memory; /* why an allocation gave NULL */
    struct arena_chunk *chunks;
    size_t first_used;
    _Alignas(16) unsigned char first[4096]; /* most messages need no more */
} arena;

/* `message_bytes` is the packed length of the message that it is for. Do not move it afterwards. */
void arena_init(arena *a, size_t message_bytes);
void arena_allow(arena *a, size_t message_bytes); /* room for another message, such as a reply */
void *arena_alloc(arena *a, size_t bytes);
void arena_free(arena *a);
