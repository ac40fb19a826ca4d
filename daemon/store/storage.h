/* A storage is what an array and its views share. It stands on a block, and device storages may
 * stand on one block together until one is written. storage_admit() is the gate that every read
 * and write of an array passes. */
#pragma once

#include "store/tenant.h"

typedef struct storage {
    atomic_int refs;
    ad_placement placement;
    size_t bytes;

    pthread_mutex_t lock; /* guards the rest */
    block *block;         /* one that is not plain never changes, and has no other claim */
    poison *poison;       /* once set, for good */
    int writers;          /* admitted, with their work not yet all queued */
    const tenant *author; /* who is part-way through a write, or NULL */
    int author_depth;
    bool shared; /* other tenants may hold it */
    bool mapped; /* a client may write it directly */
    bool frozen; /* published: every handle to it is read-only */
} storage;

/* Device storage has any contents, and host storage is zeros. */
ad_status storage_create(tenant *t, account *payer, ad_placement placement, size_t bytes,
                         storage **out, ad_error *err);
storage *storage_ref(storage *s);
void storage_unref(tenant *t, storage *s); /* accepts NULL */

/* One op's permission to use a storage's memory. */
typedef struct admission {
    storage *storage;
    block_use use;
    bool claims;   /* it keeps the block's other storages from writing in place */
    bool unstable; /* someone else may change the memory meanwhile */
} admission;

/* Fails if the storage is poisoned. Otherwise gives a writer a block of its own, and orders the
 * lane after conflicting work. An op that reads and writes one storage admits the write first. */
ad_status storage_admit(lane *l, storage *s, bool writes, admission *out, ad_error *err);

/* Ends admissions, once their work is queued. */
void storage_leave(lane *l, const admission *admissions, int count);

/* Brackets a write that takes several admissions. If the tenant goes in between, then whoever uses
 * the storage next finds it poisoned. */
void storage_begin_write(const tenant *t, storage *s);
void storage_end_write(const tenant *t, storage *s);

bool storage_is_paid_by(storage *s, const account *payer);

void storage_poison(storage *s, poison *p);
ad_status storage_check_poison(tenant *t, storage *s, ad_error *err);

/* Lets other tenants hold it. They see all that this one has queued. */
void storage_share(tenant *t, storage *s);

/* The same, for a storage that no one else holds and that will never be written again. */
void storage_freeze(tenant *t, storage *s);

/* A new device storage with the values that `s` has now, fit to hand to another tenant. Nothing is
 * copied unless `s` is exported, or someone is writing it at this moment. */
ad_status storage_snapshot(tenant *t, storage *s, storage **out, ad_error *err);

/* A descriptor for a client to map, which the caller closes, and the bytes to map. A device storage
 * first moves to an exportable block, and must be `writable`. */
ad_status storage_export(tenant *t, storage *s, bool writable, int *descriptor, size_t *bytes,
                         ad_error *err);

/* Copies between a storage and the daemon's own memory, and is done with `buffer` when it returns.
 */
ad_status storage_copy(tenant *t, storage *s, copy_direction direction, size_t offset, void *buffer,
                       size_t bytes, ad_error *err);
