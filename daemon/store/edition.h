/* An edition is one published version of a name: its arrays' descriptions, and their storages while
 * it is loaded. All but `storages` and `damaged`, which names.c guards, is immutable. */
#pragma once

#include "arrayd.pb-c.h"
#include "rules/desc.h"
#include "store/storage.h"
#include "wire/arena.h"

typedef struct member {
    char name[MAX_NAME_BYTES + 1]; /* empty for a lone array */
    array_desc desc;               /* dense, row-major and read-only */
} member;

typedef struct edition {
    atomic_int refs;
    account *owner;
    char name[MAX_NAME_BYTES + 1];
    uint64_t version;
    int64_t published;
    uint64_t disk_bytes; /* charged to the owner; 0 if it is transient */
    bool damaged;
    storage **storages; /* one a member, or NULL while it is on disk alone */
    int member_count;   /* 0 if its header is damaged */
    member members[];   /* in the order of their names */
} edition;

/* The caller goes on to set each member, in the order of their names. */
ad_status edition_create(account *owner, const void *name, size_t name_length, int member_count,
                         edition **out, ad_error *err);
edition *edition_ref(edition *e);
void edition_unref(tenant *t, edition *e); /* accepts NULL */

/* Checks a member's name against the rules and against the member before it. */
ad_status edition_set_member(edition *e, int index, ProtobufCBinaryData name,
                             const array_desc *shape, ad_error *err);

int edition_find(const edition *e, ProtobufCBinaryData name); /* a member's index, or -1 */
int name_compare(ProtobufCBinaryData a, ProtobufCBinaryData b);

uint64_t edition_data_bytes(const edition *e);

/* Frees an array of `count` storages, some of which may be NULL. Accepts NULL. */
void storages_free(tenant *t, storage **storages, int count);

/* Fills in the immutable parts of an Entry, which then points into the edition and the arena. */
ad_status edition_encode(const edition *e, arena *memory, Arrayd__Entry *out, ad_error *err);
ad_status edition_decode(const Arrayd__Entry *entry, account *owner, edition **out, ad_error *err);
