/* The CPU back end's memory. Any thread may call these.
 *
 * Faulting in fresh pages costs several times as much as filling them, so large blocks are mapped
 * with huge pages and kept for reuse when they are freed. Small ones come from malloc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct heap heap;

heap *heap_create(size_t cache_limit); /* the most freed bytes to keep; NULL if memory runs out */
void heap_destroy(heap *h);

void *heap_alloc(heap *h, size_t bytes); /* aligned to 256 bytes; NULL if memory runs out */
void heap_release(heap *h, void *memory, size_t bytes);

/* Unmaps the blocks that have lain unused since the call before. Returns whether any are left. */
bool heap_trim(heap *h);
