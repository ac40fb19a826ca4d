#include "store/shelf.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "store/directory.h"
#include "store/stored_file.h"

#define TEMPORARY_PREFIX "tmp."

name_key name_key_of(uid_t owner, const void *name, size_t length) {
    const XXH128_hash_t hash = XXH3_128bits(name, length);
    return (name_key){owner, {hash.high64, hash.low64}};
}

file_name shelf_file_name(const name_key *key, grant access) {
    char audience[24];
    snprintf(audience, sizeof audience, "group%u", access.group);
    file_name name;
    snprintf(name.text, sizeof name.text, "%" PRIu64 ".%016" PRIx64 "%016" PRIx64 ".%s", key->owner,
             key->hash[0], key->hash[1],
             access.audience == AD_GROUP      ? audience
             : access.audience == AD_EVERYONE ? "everyone"
                                              : "private");
    return name;
}

/* Reads loosely, then accepts only what shelf_file_name() would have written. */
bool shelf_parse_file_name(const char *text, name_key *key, grant *access) {
    char owner[11], high[17], low[17], audience[24];
    if (sscanf(text, "%10[0-9].%16[0-9a-f]%16[0-9a-f].%23s", owner, high, low, audience) != 4)
        return false;
    *key = (name_key){(uid_t)strtoul(owner, NULL, 10),
                      {strtoull(high, NULL, 16), strtoull(low, NULL, 16)}};
    *access = (grant){audience[0] == 'e' ? AD_EVERYONE : AD_OWNER_ONLY};
    if (strncmp(audience, "group", 5) == 0)
        *access = (grant){AD_GROUP, (gid_t)strtoul(audience + 5, NULL, 10)};
    return strcmp(text, shelf_file_name(key, *access).text) == 0;
}

static file_name temporary_name(void) {
    static atomic_ullong next;
    file_name name;
    snprintf(name.text, sizeof name.text, TEMPORARY_PREFIX "%llu", atomic_fetch_add(&next, 1));
    return name;
}

ad_status shelf_open(const char *state_dir, int *shelf, ad_error *err) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/names", state_dir);
    TRY(directory_make(path, S_IRWXU, err));
    *shelf = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*shelf < 0)
        return fail(err, AD_STORAGE_ERROR, "cannot open %s: %s.", path, errno_text(errno).text);
    return AD_OK;
}

/* A file and not the directory, because NFS keeps a directory's lock on the one machine. */
ad_status shelf_lock(const char *state_dir, int *lock, ad_error *err) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/lock", state_dir);
    *lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (*lock >= 0 && flock(*lock, LOCK_EX | LOCK_NB) == 0) return AD_OK;
    const char *const hint = "Give each daemon a local directory of its own, with --state-dir or "
                             "XDG_STATE_HOME.";
    if (errno != EWOULDBLOCK)
        return fail_hint(err, AD_STORAGE_ERROR, hint, "cannot lock %.140s: %s.", path,
                         errno_text(errno).text);
    return fail_hint(err, AD_STORAGE_ERROR, hint, "another arrayd is using the state directory %s.",
                     state_dir);
}

ad_status shelf_scan(int shelf, shelf_visitor *found, void *context, ad_error *err) {
    struct dirent **files;
    const int count = scandirat(shelf, ".", &files, NULL, alphasort);
    if (count < 0) return fail_disk(err);
    ad_status status = AD_OK;
    for (int i = 0; i < count; i++) {
        const char *name = files[i]->d_name;
        name_key key;
        grant access;
        struct stat about;
        if (strncmp(name, TEMPORARY_PREFIX, strlen(TEMPORARY_PREFIX)) == 0)
            unlinkat(shelf, name, 0);
        if (status == AD_OK && shelf_parse_file_name(name, &key, &access))
            status = found(context, &key, access,
                           fstatat(shelf, name, &about, 0) == 0 ? (uint64_t)about.st_size : 0, err);
        free(files[i]);
    }
    free(files);
    return status;
}

void shelf_discard(int shelf, const file_name *draft) {
    unlinkat(shelf, draft->text, 0); /* if this fails, the next start deletes it */
}

ad_status shelf_draft(tenant *t, int shelf, edition *e, file_name *draft, ad_error *err) {
    *draft = temporary_name();
    const int file =
        openat(shelf, draft->text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0) return fail_disk(err);
    const ad_status status = stored_file_write(t, file, e, err);
    close(file);
    if (status != AD_OK) shelf_discard(shelf, draft);
    return status;
}

ad_status shelf_move(int shelf, const file_name *from, const file_name *to, bool *done,
                     ad_error *err) {
    *done = false;
    /* A second link to the old file lets a rename that cannot be synced be taken back. */
    const file_name old = temporary_name();
    const bool replacing = linkat(shelf, to->text, shelf, old.text, 0) == 0;
    if (!replacing && errno != ENOENT) return fail_disk(err);

    ad_status status = renameat(shelf, from->text, shelf, to->text) == 0 ? AD_OK : fail_disk(err);
    *done = status == AD_OK;
    if (*done && fsync(shelf) != 0) {
        status = fail_disk(err);
        *done = (replacing ? renameat(shelf, old.text, shelf, to->text)
                           : renameat(shelf, to->text, shelf, from->text)) != 0;
        if (*done)
            error_hint(err, AD_FIX_NONE,
                       "Nor could it be undone, so it stands, but a power loss may undo it. Check "
                       "the disk.");
    }
    if (replacing) shelf_discard(shelf, &old);
    return status;
}

ad_status shelf_delete(int shelf, const file_name *name, bool *done, ad_error *err) {
    *done = faccessat(shelf, name->text, F_OK, 0) != 0 && errno == ENOENT;
    if (*done) return AD_OK;
    const file_name doomed = temporary_name();
    const ad_status status = shelf_move(shelf, name, &doomed, done, err);
    if (*done) shelf_discard(shelf, &doomed);
    return status;
}

ad_status shelf_describe(int shelf, const file_name *name, account *owner, edition **out,
                         ad_error *err) {
    const int file = openat(shelf, name->text, O_RDONLY | O_CLOEXEC);
    if (file < 0) return fail_disk(err);
    const ad_status status = stored_file_describe(file, owner, out, err);
    close(file);
    return status;
}

ad_status shelf_load(tenant *t, int shelf, const file_name *name, const edition *e, storage ***out,
                     ad_error *err) {
    const int file = openat(shelf, name->text, O_RDONLY | O_CLOEXEC);
    if (file < 0) return fail_disk(err);
    const ad_status status = stored_file_load(t, file, e, out, err);
    close(file);
    return status;
}
