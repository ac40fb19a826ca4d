/* The directory of stored files. A file's name holds its owner, a hash of its array's name, and who
 * may open it, so that one rename commits any change. Each change is on disk when it returns, and
 * one that fails is taken back. Errors give a cause alone. */
#pragma once

#include "store/edition.h"

typedef struct name_key {
    uint64_t owner;
    uint64_t hash[2];
} name_key;

typedef struct grant {
    ad_audience audience;
    gid_t group;
} grant;

typedef struct file_name {
    char text[80];
} file_name;

name_key name_key_of(uid_t owner, const void *name, size_t length);
file_name shelf_file_name(const name_key *key, grant access);
bool shelf_parse_file_name(const char *text, name_key *key, grant *access);

/* Opens `state_dir`/names, making it if need be. */
ad_status shelf_open(const char *state_dir, int *shelf, ad_error *err);

/* Keeps other daemons out, on any machine, until *lock is closed. Close it on failure too. */
ad_status shelf_lock(const char *state_dir, int *lock, ad_error *err);

/* Deletes what interrupted changes left behind, and calls `found` for each stored file. */
typedef ad_status shelf_visitor(void *context, const name_key *key, grant access, uint64_t bytes,
                                ad_error *err);
ad_status shelf_scan(int shelf, shelf_visitor *found, void *context, ad_error *err);

/* Writes an edition under a temporary name, for shelf_move() or shelf_discard(). */
ad_status shelf_draft(tenant *t, int shelf, edition *e, file_name *draft, ad_error *err);
void shelf_discard(int shelf, const file_name *draft);

/* *done says whether the directory has changed. After a failure it has only if the disk refused
 * both to sync the change and to take it back. A move replaces `to`. */
ad_status shelf_move(int shelf, const file_name *from, const file_name *to, bool *done,
                     ad_error *err);
ad_status shelf_delete(int shelf, const file_name *name, bool *done, ad_error *err);

/* stored_file_describe() and stored_file_load(), by file name. */
ad_status shelf_describe(int shelf, const file_name *name, account *owner, edition **out,
                         ad_error *err);
ad_status shelf_load(tenant *t, int shelf, const file_name *name, const edition *e, storage ***out,
                     ad_error *err);
