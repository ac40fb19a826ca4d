/* The table of names. Any tenant's thread may call these. */
#pragma once

#include "store/shelf.h"

typedef struct names names;

/* Who is asking, from the socket's peer credentials. */
typedef struct credentials {
    uid_t user;
    size_t group_count;
    gid_t *groups;
} credentials;

/* Sets janitor->store->names, from the headers of the files in `state_dir`. It loads no data. */
ad_status names_create(tenant *janitor, const char *state_dir, ad_error *err);
void names_destroy(tenant *janitor);

/* Makes a loaded edition the current one of its name. The caller keeps its reference. */
ad_status names_publish(tenant *t, edition *e, bool transient, ad_error *err);

/* Loads the name's current edition if need be, and gives the caller a reference to it. It stays
 * loaded, and its `storages` may be read, until that is dropped. `version` is 0 for any. */
ad_status names_open(tenant *t, const credentials *who, ProtobufCBinaryData name, uint64_t version,
                     edition **out, ad_error *err);

/* Gives 0 if the name holds nothing that `who` may open. */
ad_status names_version(tenant *t, const credentials *who, ProtobufCBinaryData name,
                        uint64_t *version, ad_error *err);

/* These take the tenant's user's own names only. */
ad_status names_grant(tenant *t, ProtobufCBinaryData name, grant access, ad_error *err);
ad_status names_remove(tenant *t, ProtobufCBinaryData name, ad_error *err);

typedef struct listing {
    edition *edition; /* a reference */
    grant access;
    bool loaded, damaged;
    int holders; /* handles and tokens on its most held member */
} listing;

/* Where a listing goes on. The key saves a walk from the start, if that name is still there. */
typedef struct list_cursor {
    uint64_t serial; /* 0 at first, and after the last */
    name_key key;
} list_cursor;

/* Lists at most `capacity` names that `who` may open, with at most MAX_MEMBERS members in all,
 * starting at *cursor, which it moves past them. Returns how many. */
int names_list(tenant *t, const credentials *who, list_cursor *cursor, listing *out, int capacity);

/* Lists one name. *count is 0 if it holds nothing that `who` may open. */
ad_status names_list_one(tenant *t, const credentials *who, ProtobufCBinaryData name, listing *out,
                         int *count, ad_error *err);

bool names_any_transient(names *all);

/* Which edition is worth unloading. */
typedef struct unloading {
    const account *owner;     /* NULL for anyone's */
    ad_placement placement;   /* where room is wanted; 0 for anywhere */
    const block *standing_on; /* if this is set, what is wanted is not room but the block itself */
} unloading;

/* Unloads one durable edition that no one holds. Returns whether there was one. */
bool names_unload_one(tenant *t, unloading wanted);
