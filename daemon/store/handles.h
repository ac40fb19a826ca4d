/* A tenant's table of handles, whose ids the client chooses. */
#pragma once

#include "rules/desc.h"
#include "store/storage.h"

/* It has a storage and a description, or a graph, or else the poison of the request that should
 * have made it. The result of an op that waits in a batch has only its description so far. */
typedef struct handle {
    uint64_t id;
    storage *storage;
    poison *poison;
    struct player *player;
    int batch_slot; /* 1 plus its value in the batch that is being gathered, or 0 */
    bool mid_write; /* more of a write is to come; if it does not, the storage is half-written */
    array_desc desc;
    UT_hash_handle hh;
} handle;

/* Adds a handle with nothing in it. The caller gives it a storage or a poison, or removes it. */
ad_status handle_add(tenant *t, uint64_t id, handle **out, ad_error *err);
void handle_remove(tenant *t, handle *h);
ad_status handle_release(tenant *t, uint64_t id, ad_error *err);

handle *handle_lookup(const tenant *t, uint64_t id); /* of any kind, or NULL */

/* Finds the handle of an array. */
ad_status handle_find(tenant *t, uint64_t id, handle **out, ad_error *err);

/* A write to this handle has failed: poisons its storage, if it is one that the tenant may write.
 */
void handle_spoil(tenant *t, uint64_t id, const ad_error *err);

/* A queued request has failed without making its handles, so it explains any that are missing. */
void handles_strand(tenant *t, const ad_error *err);

/* Both of those, for a queued request that might have written or made any handle. */
void handles_spoil_all(tenant *t, const ad_error *err);

uint64_t handles_count(const tenant *t);
void handles_clear(tenant *t);

/* Gives `child`, which no thread is using yet, the handles that a forked process inherits. */
ad_status handles_inherit(tenant *parent, tenant *child, ad_error *err);
