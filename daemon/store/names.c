#include "store/names.h"

#include <pwd.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "log.h"
#include "rules/text.h"
#include "store/stored_file.h"
#include "wire/codec.h"

/* A name. `change` is held across disk work: to commit, to load, to grant and to remove. Changing
 * `current` or `access` takes both it and the table's lock, so either is enough to read them. */
typedef struct slot {
    name_key key;
    uint64_t serial; /* the table is in this order */
    int visitors;    /* it stays in the table while it has these or a current edition */
    pthread_mutex_t change;
    edition *current;
    grant access;
    UT_hash_handle hh;
} slot;

struct names {
    pthread_mutex_t
        lock; /* guards the table, and editions' `storages` and `damaged`; never held long */
    slot *table;
    uint64_t last_serial;
    int shelf, shelf_lock;
};

/* Puts the array's name before a cause from the disk. */
static ad_status explain(ad_status status, const char *verb, ProtobufCBinaryData name,
                         ad_error *err) {
    if (status != AD_STORAGE_ERROR) return status;
    const ad_error cause = *err;
    return fail_hint(err, AD_STORAGE_ERROR, cause.hint, "%s could not be %s: %s",
                     name_text(name.data, name.len).text, verb, cause.message);
}

/* One answer for a name that is missing and for one that is not granted. */
static ad_status not_found(ProtobufCBinaryData name, ad_error *err) {
    return fail_hint(err, AD_NOT_FOUND, "'arrayctl ls' shows the names that there are.",
                     "no array named %s is published for this user.",
                     name_text(name.data, name.len).text);
}

static bool find_user(const char *text, uid_t *user) {
    struct passwd entry, *found = NULL;
    char buffer[4096], *end;
    const unsigned long number = strtoul(text, &end, 10);
    if (text[0] >= '0' && text[0] <= '9' && !*end && number == (uid_t)number) {
        *user = (uid_t)number;
        return true;
    }
    getpwnam_r(text, &entry, buffer, sizeof buffer, &found);
    if (found) *user = found->pw_uid;
    return found != NULL;
}

/* Reads "name" or "user:name". */
static ad_status resolve(uid_t caller, ProtobufCBinaryData name, name_key *key, ad_error *err) {
    const uint8_t *colon = name.len > 0 ? memchr(name.data, ':', name.len) : NULL;
    uid_t owner = caller;
    if (colon) {
        const size_t length = (size_t)(colon - name.data);
        char user[MAX_NAME_BYTES + 1] = "";
        TRY(name_check("the user", name.data, length, err));
        memcpy(user, name.data, length);
        if (!find_user(user, &owner))
            return fail(err, AD_NOT_FOUND, "the daemon's machine has no user %s.",
                        name_text(user, length).text);
        name = (ProtobufCBinaryData){name.len - length - 1, name.data + length + 1};
    }
    TRY(name_check("the name", name.data, name.len, err));
    *key = name_key_of(owner, name.data, name.len);
    return AD_OK;
}

static bool may_open(const slot *s, const credentials *who) {
    if (!s || !s->current) return false;
    bool allowed = s->key.owner == who->user || s->access.audience == AD_EVERYONE;
    for (size_t i = 0; s->access.audience == AD_GROUP && i < who->group_count; i++)
        allowed |= who->groups[i] == s->access.group;
    return allowed;
}

static slot *find(const names *all, const name_key *key) {
    slot *s;
    HASH_FIND(hh, all->table, key, sizeof *key, s);
    return s;
}

/* Gives the key's slot with `change` held, making an empty one if there is none. */
static ad_status visit(names *all, const name_key *key, slot **out, ad_error *err) {
    pthread_mutex_lock(&all->lock);
    slot *s = find(all, key);
    if (!s && (s = malloc(sizeof *s))) {
        *s = (slot){.key = *key, .serial = ++all->last_serial, .change = PTHREAD_MUTEX_INITIALIZER};
        HASH_ADD(hh, all->table, key, sizeof *key, s);
        if (!hash_added(s)) {
            free(s);
            s = NULL;
        }
    }
    if (s) s->visitors++;
    pthread_mutex_unlock(&all->lock);
    if (!s) return fail_memory(err);
    pthread_mutex_lock(&s->change);
    *out = s;
    return AD_OK;
}

static void leave(names *all, slot *s) {
    pthread_mutex_unlock(&s->change);
    pthread_mutex_lock(&all->lock);
    if (--s->visitors == 0 && !s->current) {
        HASH_DELETE(hh, all->table, s);
        free(s);
    }
    pthread_mutex_unlock(&all->lock);
}

static bool is_durable(const edition *e) {
    return e && e->disk_bytes > 0;
}

static uint64_t array_count(const edition *e) {
    return e ? (uint64_t)e->member_count : 0;
}

/* Takes over a reference to `e`, which is NULL to empty the slot. The caller has charged for any
 * arrays that it adds. */
static void replace(tenant *t, slot *s, edition *e) {
    names *all = t->store->names;
    edition *old = s->current;
    pthread_mutex_lock(&all->lock);
    s->current = e;
    if (!e) s->access = (grant){AD_OWNER_ONLY};
    pthread_mutex_unlock(&all->lock);
    if (array_count(old) > array_count(e))
        account_credit(old->owner, RESOURCE_NAMED_ARRAYS, array_count(old) - array_count(e));
    edition_unref(t, old);
}

static ad_status commit(tenant *t, slot *s, edition *e, const file_name *draft, ad_error *err) {
    const int shelf = t->store->names->shelf;
    const uint64_t added =
        array_count(e) > array_count(s->current) ? array_count(e) - array_count(s->current) : 0;
    const file_name file = shelf_file_name(&s->key, s->access);
    TRY(account_charge(e->owner, RESOURCE_NAMED_ARRAYS, added, err));
    /* A transient edition deletes a durable one, or a restart would bring back an older value. */
    bool done = true;
    const ad_status status = draft                    ? shelf_move(shelf, draft, &file, &done, err)
                             : is_durable(s->current) ? shelf_delete(shelf, &file, &done, err)
                                                      : AD_OK;
    if (done)
        replace(t, s, edition_ref(e));
    else
        account_credit(e->owner, RESOURCE_NAMED_ARRAYS, added);
    return status;
}

static ad_status publish(tenant *t, edition *e, bool transient, ad_error *err) {
    names *all = t->store->names;
    const name_key key = name_key_of(e->owner->user, e->name, strlen(e->name));
    file_name draft;
    if (!transient) TRY(shelf_draft(t, all->shelf, e, &draft, err));
    slot *s;
    ad_status status = visit(all, &key, &s, err);
    if (status == AD_OK) {
        status = commit(t, s, e, transient ? NULL : &draft, err);
        leave(all, s);
    }
    if (status != AD_OK && !transient) shelf_discard(all->shelf, &draft);
    return status;
}

ad_status names_publish(tenant *t, edition *e, bool transient, ad_error *err) {
    /* Random, so that no version comes round again after a removal or a restart. */
    if (getentropy(&e->version, sizeof e->version) != 0)
        return fail(err, AD_INTERNAL_ERROR, "the system gave no random bytes.");
    e->version |= 1;
    e->published = time(NULL);
    return explain(publish(t, e, transient, err), "stored", wire_bytes(e->name), err);
}

static ad_status load(tenant *t, const slot *s, edition *e, ad_error *err) {
    names *all = t->store->names;
    const file_name file = shelf_file_name(&s->key, s->access);
    if (e->member_count == 0) {
        edition *mended; /* read it again, for the cause */
        TRY(shelf_describe(all->shelf, &file, e->owner, &mended, err));
        edition_unref(t, mended);
        return fail_hint(err, AD_STORAGE_ERROR, "Restart arrayd, or publish it again.",
                         "its file was damaged, or held another array, when the daemon started.");
    }
    storage **storages = NULL;
    const ad_status status = shelf_load(t, all->shelf, &file, e, &storages, err);
    pthread_mutex_lock(&all->lock);
    e->storages = storages;
    e->damaged = status == AD_STORAGE_ERROR;
    pthread_mutex_unlock(&all->lock);
    return status;
}

/* Gives a reference to the edition that `who` would open, or NULL. */
static edition *look(names *all, const credentials *who, const name_key *key, bool *loaded) {
    pthread_mutex_lock(&all->lock);
    const slot *s = find(all, key);
    edition *e = may_open(s, who) ? edition_ref(s->current) : NULL;
    *loaded = e && e->storages;
    pthread_mutex_unlock(&all->lock);
    return e;
}

static bool matches(const edition *e, uint64_t version) {
    return e && (version == 0 || version == e->version);
}

ad_status names_open(tenant *t, const credentials *who, ProtobufCBinaryData name, uint64_t version,
                     edition **out, ad_error *err) {
    names *all = t->store->names;
    name_key key;
    bool loaded;
    TRY(resolve(who->user, name, &key, err));
    edition *e = look(all, who, &key, &loaded);
    ad_status status = AD_OK;
    if (matches(e, version)) cache_count(&t->store->roster.name_loads, loaded);
    if (matches(e, version) && !loaded) {
        /* Wait for any load or publish that is under way, then look again. */
        edition_unref(t, e);
        TRY(lane_wait(&t->device, err)); /* or others would wait for this work behind the load */
        slot *s;
        TRY(visit(all, &key, &s, err));
        e = look(all, who, &key, &loaded);
        if (matches(e, version) && !loaded)
            status = explain(load(t, s, e, err), "loaded", name, err);
        leave(all, s);
    }
    if (!matches(e, version)) status = not_found(name, err);
    if (status == AD_OK)
        *out = e;
    else
        edition_unref(t, e);
    return status;
}

ad_status names_version(tenant *t, const credentials *who, ProtobufCBinaryData name,
                        uint64_t *version, ad_error *err) {
    name_key key;
    bool loaded;
    TRY(resolve(who->user, name, &key, err));
    edition *e = look(t->store->names, who, &key, &loaded);
    *version = e ? e->version : 0;
    edition_unref(t, e);
    return AD_OK;
}

/* A file whose header is damaged is listed under the file's name, so its owner may use that. */
static void resolve_damaged(names *all, ProtobufCBinaryData name, name_key *key) {
    file_name file = {""};
    name_key listed;
    grant unused;
    if (name.len >= sizeof file.text) return;
    memcpy(file.text, name.data, name.len);
    if (!shelf_parse_file_name(file.text, &listed, &unused) || listed.owner != key->owner) return;
    pthread_mutex_lock(&all->lock);
    const slot *s = find(all, &listed);
    if (s && s->current && s->current->member_count == 0 && !find(all, key)) *key = listed;
    pthread_mutex_unlock(&all->lock);
}

/* visit(), for a name of the tenant's own user that holds something. */
static ad_status visit_own(tenant *t, ProtobufCBinaryData name, slot **out, ad_error *err) {
    name_key key;
    TRY(resolve(t->account->user, name, &key, err));
    if (key.owner != t->account->user)
        return fail(err, AD_INVALID_ARGUMENT,
                    "%s is another user's name, and only its owner can change it.",
                    name_text(name.data, name.len).text);
    resolve_damaged(t->store->names, name, &key);
    TRY(visit(t->store->names, &key, out, err));
    if ((*out)->current) return AD_OK;
    leave(t->store->names, *out);
    return not_found(name, err);
}

ad_status names_grant(tenant *t, ProtobufCBinaryData name, grant access, ad_error *err) {
    names *all = t->store->names;
    slot *s;
    TRY(visit_own(t, name, &s, err));
    const file_name from = shelf_file_name(&s->key, s->access),
                    to = shelf_file_name(&s->key, access);
    const bool moves = is_durable(s->current) && strcmp(from.text, to.text) != 0;
    bool done = true;
    const ad_status status = moves ? shelf_move(all->shelf, &from, &to, &done, err) : AD_OK;
    pthread_mutex_lock(&all->lock);
    if (done) s->access = access;
    pthread_mutex_unlock(&all->lock);
    leave(all, s);
    return explain(status, "granted", name, err);
}

ad_status names_remove(tenant *t, ProtobufCBinaryData name, ad_error *err) {
    names *all = t->store->names;
    slot *s;
    TRY(visit_own(t, name, &s, err));
    const file_name file = shelf_file_name(&s->key, s->access);
    bool done = true;
    const ad_status status =
        is_durable(s->current) ? shelf_delete(all->shelf, &file, &done, err) : AD_OK;
    if (done) replace(t, s, NULL);
    leave(all, s);
    return explain(status, "removed", name, err);
}

/* Needs the table's lock. The edition's own reference is not counted. */
static int holders_of(const edition *e) {
    int most = 0;
    for (int i = 0; e->storages && i < e->member_count; i++) {
        const int holders = atomic_load(&e->storages[i]->refs) - 1;
        if (holders > most) most = holders;
    }
    return most;
}

/* Needs the table's lock. */
static listing listing_of(const slot *s) {
    edition *e = s->current;
    return (listing){edition_ref(e), s->access, e->storages != NULL, e->damaged, holders_of(e)};
}

ad_status names_list_one(tenant *t, const credentials *who, ProtobufCBinaryData name, listing *out,
                         int *count, ad_error *err) {
    names *all = t->store->names;
    name_key key;
    TRY(resolve(who->user, name, &key, err));
    pthread_mutex_lock(&all->lock);
    const slot *s = find(all, &key);
    *count = may_open(s, who);
    if (*count) *out = listing_of(s);
    pthread_mutex_unlock(&all->lock);
    return AD_OK;
}

int names_list(tenant *t, const credentials *who, list_cursor *cursor, listing *out, int capacity) {
    names *all = t->store->names;
    int count = 0, members = 0;
    pthread_mutex_lock(&all->lock);
    const slot *s = find(all, &cursor->key);
    if (!may_open(s, who) || s->serial != cursor->serial) s = all->table;
    for (; s; s = s->hh.next) {
        if (s->serial < cursor->serial || !may_open(s, who)) continue;
        if (count == capacity || (members += s->current->member_count) > MAX_MEMBERS) break;
        out[count++] = listing_of(s);
    }
    *cursor = s ? (list_cursor){s->serial, s->key} : (list_cursor){0};
    pthread_mutex_unlock(&all->lock);
    return count;
}

bool names_any_transient(names *all) {
    pthread_mutex_lock(&all->lock);
    const slot *s = all->table;
    while (s && (!s->current || is_durable(s->current)))
        s = s->hh.next;
    pthread_mutex_unlock(&all->lock);
    return s != NULL;
}

/* Under the table's lock no one can gain a reference to an edition that has only the table's. */
static bool is_idle(const edition *e) {
    return is_durable(e) && e->storages && atomic_load(&e->refs) == 1 && holders_of(e) == 0;
}

/* A block that the publisher's own array still stands on would not be freed. */
static bool is_wanted(const edition *e, unloading wanted) {
    if (wanted.owner && e->owner != wanted.owner) return false;
    for (int i = 0; i < e->member_count; i++) {
        const block *b = e->storages[i]->block;
        const bool makes_room = (!wanted.placement || b->placement == wanted.placement) &&
                                atomic_load(&b->claims) <= atomic_load(&b->frozen_claims);
        if (wanted.standing_on ? b == wanted.standing_on : makes_room) return true;
    }
    return false;
}

bool names_unload_one(tenant *t, unloading wanted) {
    names *all = t->store->names;
    storage **storages = NULL;
    int count = 0;
    pthread_mutex_lock(&all->lock);
    for (const slot *s = all->table; s && !storages; s = s->hh.next) {
        edition *e = s->current;
        if (!is_idle(e) || !is_wanted(e, wanted)) continue;
        storages = e->storages;
        count = e->member_count;
        e->storages = NULL;
    }
    pthread_mutex_unlock(&all->lock);
    storages_free(t, storages, count);
    return count > 0;
}

/* Describes a stored file. One that cannot be read gets an edition with no members. */
static ad_status describe(int shelf, const name_key *key, const file_name *file, tenant *janitor,
                          edition **out, ad_error *err) {
    account *owner;
    TRY(ledger_account(&janitor->store->ledger, (uid_t)key->owner, &owner, err));
    ad_status status = shelf_describe(shelf, file, owner, out, err);
    if (status == AD_OK) {
        const name_key inside = name_key_of(owner->user, (*out)->name, strlen((*out)->name));
        if (memcmp(&inside, key, sizeof *key) == 0) return AD_OK;
        edition_unref(janitor, *out);
        status = fail(err, AD_STORAGE_ERROR, "its file holds another array.");
    }
    if (status != AD_STORAGE_ERROR) return status;
    log_line(LOG_WARNING, "names/%s cannot be used: %s", file->text, err->message);
    TRY(edition_create(owner, file->text, strlen(file->text), 0, out, err));
    (*out)->damaged = true;
    return AD_OK;
}

static ad_status adopt(void *context, const name_key *key, grant access, uint64_t bytes,
                       ad_error *err) {
    tenant *janitor = context;
    names *all = janitor->store->names;
    const file_name file = shelf_file_name(key, access);
    slot *s;
    TRY(visit(all, key, &s, err));
    ad_status status = AD_OK;
    if (s->current) {
        /* Only a restore by hand does this. Choosing one could revive old data or an old grant. */
        status = fail_hint(err, AD_STORAGE_ERROR, "Delete the one that is out of date.",
                           "names/%s and names/%s hold one name.",
                           shelf_file_name(key, s->access).text, file.text);
    } else if ((status = describe(all->shelf, key, &file, janitor, &s->current, err)) == AD_OK) {
        s->access = access;
        s->current->disk_bytes = stored_file_cost(bytes);
        account_charge_regardless(s->current->owner, RESOURCE_DISK_BYTES, s->current->disk_bytes);
        account_charge_regardless(s->current->owner, RESOURCE_NAMED_ARRAYS,
                                  array_count(s->current));
    } else {
        s->current = NULL;
    }
    leave(all, s);
    return status;
}

ad_status names_create(tenant *janitor, const char *state_dir, ad_error *err) {
    names *all = janitor->store->names = malloc(sizeof *all);
    if (!all) return fail_memory(err);
    *all = (names){.lock = PTHREAD_MUTEX_INITIALIZER, .shelf = -1, .shelf_lock = -1};
    TRY(shelf_open(state_dir, &all->shelf, err));
    TRY(shelf_lock(state_dir, &all->shelf_lock, err));
    return shelf_scan(all->shelf, adopt, janitor, err);
}

void names_destroy(tenant *janitor) {
    names *all = janitor->store->names;
    if (!all) return;
    slot *s = all->table;
    HASH_CLEAR(hh, all->table);
    for (slot *next; s; s = next) {
        next = s->hh.next;
        replace(janitor, s, NULL);
        free(s);
    }
    if (all->shelf >= 0) close(all->shelf);
    if (all->shelf_lock >= 0) close(all->shelf_lock);
    free(all);
}
