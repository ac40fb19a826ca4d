/* A bounded, thread-safe cache of values that are costly to build: kernels and library plans.
 * Building takes no lock, so it holds up only the threads that want the same key. */
#pragma once

#include <pthread.h>

#include "backend.h"

typedef struct cache_kind {
    size_t value_bytes;
    unsigned limit; /* past this many values, the one unused for longest goes */

    /* Fills in a zeroed value. One that fails leaves nothing to destroy. */
    ad_status (*build)(const void *key, void *context, void *value, ad_error *err);
    void (*destroy)(void *value);
} cache_kind;

typedef struct cache {
    const cache_kind *kind;
    pthread_mutex_t lock;
    pthread_cond_t built;
    struct cache_entry *entries;
    uint64_t clock;
    cache_counts *counts; /* or NULL */
} cache;

void cache_init(cache *c, const cache_kind *kind, cache_counts *counts);
void cache_destroy(cache *c); /* no value may be held */

/* Finds or builds the value, and holds it until cache_release(). Keys are compared as bytes. Other
 * threads may hold the same value. Failures are not remembered. */
ad_status cache_acquire(cache *c, const void *key, size_t key_bytes, void *context, void **value,
                        ad_error *err);
void cache_release(cache *c, void *value);

/* While this is on, the calling thread leaves eviction to others. */
void cache_pause_eviction(bool paused);
