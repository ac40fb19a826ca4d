/* Work on a row that is longer than a span, by all workers together, a chunk each at a time. */
#pragma once

#include "cpu/sort_span.h"

#define CELL_BITS 16

typedef struct long_sorter {
    const sorter *sorter;
    uint32_t *counts;    /* 2^CELL_BITS for each worker */
    uint16_t *bucket_of; /* each cell */
    size_t memory_bytes;

    /* Scratch for sorting. */
    span whole;   /* each bucket in one piece; with spare keys, the caller sets it for each row */
    span chunked; /* each chunk's elements in order of bucket */
    uint32_t *pieces; /* where each bucket starts in each chunk */
} long_sorter;

/* Scratch for `count` elements, and for their positions if an order is asked for. */
ad_status take_span(const sorter *s, int64_t count, span *out, ad_error *err);

/* Takes scratch for sorting `count` elements, which may be 0. */
ad_status long_sorter_open(long_sorter *l, const sorter *s, int64_t count, ad_error *err);
void long_sorter_close(long_sorter *l); /* also after a failed open */

/* Sorts into the plan's outputs from element `at`. `from` may be l->whole. */
ad_status sort_long(const long_sorter *l, span from, int64_t count, int64_t at, ad_error *err);

/* Calls `task` on the pool for each chunk of `from`, with the chunk's keys in w->keys. */
typedef struct chunk {
    int64_t index, first, count;
    int worker;
    const workspace *w;
} chunk;
typedef void chunk_task(const sorter *s, void *context, const chunk *c);
ad_status for_each_chunk(const sorter *s, span from, int64_t count, chunk_task *task, void *context,
                         ad_error *err);

/* Leaves in l->counts how many keys lie in each cell, reading one part in `sampling` of them. */
ad_status count_cells(const long_sorter *l, span from, int64_t count, const key_cells *cells,
                      int sampling, ad_error *err);

INLINE void atomic_lower(_Atomic uint64_t *shared, uint64_t value) {
    uint64_t seen = *shared;
    while (value < seen && !atomic_compare_exchange_weak(shared, &seen, value)) {
    }
}

INLINE void atomic_raise(_Atomic uint64_t *shared, uint64_t value) {
    uint64_t seen = *shared;
    while (value > seen && !atomic_compare_exchange_weak(shared, &seen, value)) {
    }
}
