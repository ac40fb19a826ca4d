#include "cuda/cache.h"

#include <stdlib.h>
#include <xxhash.h>

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, bytes, hash) ((hash) = (unsigned)XXH3_64bits(key, bytes))
#include <uthash.h>

typedef struct cache_entry {
    UT_hash_handle hh;
    uint64_t last_used;
    int holders;
    bool ready;
    _Alignas(max_align_t) char value[]; /* and after it the key */
} cache_entry;

void cache_init(cache *c, const cache_kind *kind, cache_counts *counts) {
    *c = (cache){kind, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .counts = counts};
}

void cache_destroy(cache *c) {
    cache_entry *entry = c->entries;
    HASH_CLEAR(hh, c->entries);
    while (entry) {
        cache_entry *next = entry->hh.next;
        c->kind->destroy(entry->value);
        free(entry);
        entry = next;
    }
}

/* Waits out a build by another thread, which may fail and take the entry away. */
static cache_entry *find_ready(cache *c, const void *key, size_t key_bytes) {
    for (;;) {
        cache_entry *entry;
        HASH_FIND(hh, c->entries, key, key_bytes, entry);
        if (!entry || entry->ready) return entry;
        pthread_cond_wait(&c->built, &c->lock);
    }
}

static cache_entry *add_unbuilt(cache *c, const void *key, size_t key_bytes) {
    cache_entry *entry = calloc(1, sizeof *entry + c->kind->value_bytes + key_bytes);
    if (!entry) return NULL;
    const void *own_key = memcpy(entry->value + c->kind->value_bytes, key, key_bytes);
    HASH_ADD_KEYPTR(hh, c->entries, own_key, key_bytes, entry);
    if (entry->hh.tbl) return entry;
    free(entry);
    return NULL;
}

static _Thread_local bool eviction_paused;

void cache_pause_eviction(bool paused) {
    eviction_paused = paused;
}

/* A scan, because it follows a build, which costs far more. */
static cache_entry *remove_excess(cache *c) {
    if (eviction_paused || HASH_COUNT(c->entries) <= c->kind->limit) return NULL;
    cache_entry *oldest = NULL;
    for (cache_entry *entry = c->entries; entry; entry = entry->hh.next)
        if (entry->holders == 0 && (!oldest || entry->last_used < oldest->last_used))
            oldest = entry;
    if (oldest) HASH_DEL(c->entries, oldest);
    return oldest;
}

static ad_status build_entry(cache *c, cache_entry *entry, const void *key, void *context,
                             ad_error *err) {
    const ad_status status = c->kind->build(key, context, entry->value, err);

    pthread_mutex_lock(&c->lock);
    entry->ready = status == AD_OK;
    if (status != AD_OK) HASH_DEL(c->entries, entry);
    pthread_cond_broadcast(&c->built);
    for (cache_entry *evicted; (evicted = remove_excess(c));) {
        pthread_mutex_unlock(&c->lock);
        c->kind->destroy(evicted->value);
        free(evicted);
        pthread_mutex_lock(&c->lock);
    }
    pthread_mutex_unlock(&c->lock);

    if (status != AD_OK) free(entry);
    return status;
}

ad_status cache_acquire(cache *c, const void *key, size_t key_bytes, void *context, void **value,
                        ad_error *err) {
    pthread_mutex_lock(&c->lock);
    cache_entry *entry = find_ready(c, key, key_bytes);
    const bool found = entry != NULL;
    if (!found) entry = add_unbuilt(c, key, key_bytes);
    if (entry) {
        entry->holders++;
        entry->last_used = ++c->clock;
    }
    pthread_mutex_unlock(&c->lock);

    if (c->counts) cache_count(c->counts, found);
    if (!entry) return fail(err, AD_OUT_OF_MEMORY, "the daemon has no memory for a cache entry.");
    if (!found) TRY(build_entry(c, entry, key, context, err));
    *value = entry->value;
    return AD_OK;
}

void cache_release(cache *c, void *value) {
    cache_entry *entry = (cache_entry *)((char *)value - offsetof(cache_entry, value));
    pthread_mutex_lock(&c->lock);
    entry->holders--;
    pthread_mutex_unlock(&c->lock);
}
