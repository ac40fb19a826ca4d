/* A block is one allocation, and block_alloc() is the gate that every allocation passes. */
#pragma once

#include "store/shared_memory.h"
#include "store/store.h"

typedef struct lane lane;
typedef struct hold hold;

typedef enum block_kind {
    BLOCK_PLAIN,     /* from the back end of the lane that allocates it */
    BLOCK_MAPPABLE,  /* host memory that a client can map */
    BLOCK_EXPORTABLE /* device memory that a client can import; with no GPU, a mappable stands in */
} block_kind;

typedef struct block {
    atomic_int refs;
    atomic_int claims; /* storages that stand on it; with more than one, a writer must copy it */
    atomic_int frozen_claims; /* those of them that are published */
    char *data;
    size_t bytes;
    ad_placement placement;
    block_kind kind;
    shared_memory mappable;
    exportable exportable; /* on a GPU */
    account *payer;
    uint64_t maker; /* the id of the meter that counts it, or 0 */

    /* Whether more than one lane may use it. Until then, that lane's stream orders every use and
     * the release, and the block needs no fences. Only that lane sets it. */
    bool shared;

    pthread_mutex_t lock;    /* guards the rest */
    hold *readers, *writers; /* work in flight on a shared block */
    bool pinned;
    struct routes *routes; /* of the passes over it, once there has been one */
} block;

/* Charges `payer`, and unloads named arrays that no one holds if that is what it takes. A plain
 * block has any contents; a mappable one is zeros. The caller gets one reference and no claim. */
ad_status block_alloc(lane *l, account *payer, block_kind kind, size_t bytes, block **out,
                      ad_error *err);

/* The allocations of a piece of work that is to be repeated at the same addresses. Its first run
 * writes the script, using blocks again as they fall free, and later runs read it. */
typedef struct block_script {
    struct script_line *lines;
    int count, capacity;
    int next; /* set it to 0 before each run */
} block_script;

void block_script_free(lane *l, block_script *script);

block *block_ref(block *b);

/* The last reference frees the memory in the order of `l`'s tenant's stream. Accepts NULL. */
void block_unref(lane *l, block *b);

/* A descriptor of a block that is not plain, which the caller closes, and the bytes to map. */
ad_status block_open(lane *l, const block *b, bool writable, int *descriptor, size_t *bytes,
                     ad_error *err);

/* Pins a mappable block if a copy of `bytes` repays that. Returns whether it is pinned. */
bool block_pin(lane *l, block *b, size_t bytes);
