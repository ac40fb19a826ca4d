#include "store/edition.h"

#include "rules/text.h"
#include "wire/codec.h"

ad_status edition_create(account *owner, const void *name, size_t name_length, int member_count,
                         edition **out, ad_error *err) {
    TRY(name_check("the name", name, name_length, err));
    TRY(member_count_check(member_count, err));
    edition *e = calloc(1, sizeof *e + (size_t)member_count * sizeof e->members[0]);
    if (!e) return fail_memory(err);
    atomic_init(&e->refs, 1);
    e->owner = owner;
    memcpy(e->name, name, name_length);
    e->member_count = member_count;
    *out = e;
    return AD_OK;
}

edition *edition_ref(edition *e) {
    atomic_fetch_add(&e->refs, 1);
    return e;
}

void storages_free(tenant *t, storage **storages, int count) {
    for (int i = 0; storages && i < count; i++)
        storage_unref(t, storages[i]);
    free(storages);
}

void edition_unref(tenant *t, edition *e) {
    if (!e || atomic_fetch_sub(&e->refs, 1) > 1) return;
    storages_free(t, e->storages, e->member_count);
    account_credit(e->owner, RESOURCE_DISK_BYTES, e->disk_bytes);
    free(e);
}

int name_compare(ProtobufCBinaryData a, ProtobufCBinaryData b) {
    const size_t common = a.len < b.len ? a.len : b.len;
    const int order = common > 0 ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

ad_status edition_set_member(edition *e, int index, ProtobufCBinaryData name,
                             const array_desc *shape, ad_error *err) {
    member *m = &e->members[index];
    if (name.len > 0 || e->member_count > 1) {
        TRY(name_check("the member name", name.data, name.len, err));
        memcpy(m->name, name.data, name.len);
    }
    if (index > 0 && name_compare(wire_bytes(m[-1].name), name) >= 0)
        return fail(err, AD_INVALID_ARGUMENT, "member %s is given twice.",
                    name_text(name.data, name.len).text);
    desc_dense(&m->desc, shape->dtype, shape->placement, shape->rank, shape->dim, AD_ROW_MAJOR);
    m->desc.read_only = true;
    return AD_OK;
}

static int compare_with_member(const void *name, const void *m) {
    return name_compare(*(const ProtobufCBinaryData *)name, wire_bytes(((const member *)m)->name));
}

int edition_find(const edition *e, ProtobufCBinaryData name) {
    const member *found =
        bsearch(&name, e->members, (size_t)e->member_count, sizeof *found, compare_with_member);
    return found ? (int)(found - e->members) : -1;
}

uint64_t edition_data_bytes(const edition *e) {
    uint64_t bytes = 0;
    for (int i = 0; i < e->member_count; i++)
        bytes += desc_bytes(&e->members[i].desc);
    return bytes;
}

ad_status edition_encode(const edition *e, arena *memory, Arrayd__Entry *out, ad_error *err) {
    const size_t count = (size_t)e->member_count;
    Arrayd__Member **list = arena_alloc(memory, count * sizeof(Arrayd__Member *));
    Arrayd__Member *members = arena_alloc(memory, count * sizeof *members);
    Arrayd__Array *views = arena_alloc(memory, count * sizeof *views);
    if (!list || !members || !views) return fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        list[i] = &members[i];
        arrayd__member__init(&members[i]);
        members[i].name = wire_bytes(e->members[i].name);
        array_encode(&e->members[i].desc, members[i].view = &views[i]);
    }
    arrayd__entry__init(out);
    out->name = (char *)e->name;
    out->owner = e->owner->user;
    out->version = e->version;
    out->published = e->published;
    out->n_members = count;
    out->members = list;
    return AD_OK;
}

static ad_status decode_members(const Arrayd__Entry *entry, edition *e, ad_error *err) {
    if (entry->n_members == 0) return fail(err, AD_INVALID_ARGUMENT, "it has no arrays.");
    for (size_t i = 0; i < entry->n_members; i++) {
        array_desc shape;
        if (!entry->members[i]->view)
            return fail(err, AD_INVALID_ARGUMENT, "an array has no description.");
        TRY(array_decode(entry->members[i]->view, &shape, err));
        TRY(edition_set_member(e, (int)i, entry->members[i]->name, &shape, err));
    }
    return AD_OK;
}

ad_status edition_decode(const Arrayd__Entry *entry, account *owner, edition **out, ad_error *err) {
    edition *e;
    TRY(edition_create(owner, entry->name, strlen(entry->name), (int)entry->n_members, &e, err));
    e->version = entry->version;
    e->published = entry->published;
    const ad_status status = decode_members(entry, e, err);
    if (status == AD_OK)
        *out = e;
    else
        free(e);
    return status;
}
