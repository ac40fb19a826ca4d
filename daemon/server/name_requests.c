/* Requests on named arrays. */
#include "ops/run.h"
#include "rules/checks.h"
#include "rules/text.h"
#include "server/requests.h"
#include "wire/codec.h"

#define NAMES_PER_PAGE 256

static ad_status check_member_count(size_t count, ad_error *err) {
    if (count == 0) return fail(err, AD_INVALID_ARGUMENT, "no arrays were given.");
    return member_count_check((int64_t)count, err);
}

static int by_name(const void *a, const void *b) {
    return name_compare((*(Arrayd__Member *const *)a)->name, (*(Arrayd__Member *const *)b)->name);
}

static ad_status fill_edition(tenant *t, edition *e, Arrayd__Member *const *members,
                              ad_error *err) {
    handle *h;
    for (int i = 0; i < e->member_count; i++) {
        TRY(handle_find(t, members[i]->handle, &h, err));
        TRY(edition_set_member(e, i, members[i]->name, &h->desc, err));
    }
    e->storages = calloc((size_t)e->member_count, sizeof(storage *));
    if (!e->storages) return fail_memory(err);
    for (int i = 0; i < e->member_count; i++) {
        TRY(handle_find(t, members[i]->handle, &h, err));
        TRY(freeze_array(t, h, &e->storages[i], err));
    }
    return AD_OK;
}

ad_status serve_publish(connection *c, exchange *x, ad_error *err) {
    tenant *t = &c->tenant;
    const Arrayd__Publish *publish = x->request->publish;
    const ProtobufCBinaryData name = publish->name;
    TRY(check_member_count(publish->n_members, err));
    if (name.len > 0 && memchr(name.data, ':', name.len))
        return fail(err, AD_INVALID_ARGUMENT,
                    "the name %s has a colon, which is kept for reaching another user's names.",
                    name_text(name.data, name.len).text);
    qsort(publish->members, publish->n_members, sizeof(Arrayd__Member *), by_name);

    edition *e;
    TRY(edition_create(t->account, name.data, name.len, (int)publish->n_members, &e, err));
    ad_status status = fill_edition(t, e, publish->members, err);
    if (status == AD_OK) status = names_publish(t, e, publish->transient, err);
    x->reply.version = e->version;
    edition_unref(t, e);
    return status;
}

static ad_status no_such_member(const edition *e, ProtobufCBinaryData name, ad_error *err) {
    const short_text group = name_text(e->name, strlen(e->name));
    if (name.len == 0)
        return fail_hint(err, AD_NOT_FOUND, "Open its members by name; 'arrayctl ls' shows them.",
                         "%s is a group of %d, not a lone array.", group.text, e->member_count);
    return fail_hint(err, AD_NOT_FOUND, "'arrayctl ls --members' shows the members that there are.",
                     "%s has no member %s.", group.text, name_text(name.data, name.len).text);
}

static ad_status open_member(tenant *t, const edition *e, const Arrayd__Member *wanted,
                             handle **out, ad_error *err) {
    const int index = edition_find(e, wanted->name);
    if (index < 0) return no_such_member(e, wanted->name, err);
    storage *s = e->storages[index];
    array_desc desc = e->members[index].desc;
    if (wanted->view) {
        TRY(array_decode(wanted->view, &desc, err));
        if (desc.placement != s->placement || !desc_fits(&desc, s->bytes))
            return fail(err, AD_INVALID_ARGUMENT, "the view does not lie within the array.");
        desc.read_only = true;
    }
    TRY(handle_add(t, wanted->handle, out, err));
    (*out)->storage = storage_ref(s);
    (*out)->desc = desc;
    return AD_OK;
}

ad_status serve_open(connection *c, exchange *x, ad_error *err) {
    tenant *t = &c->tenant;
    const Arrayd__Open *open = x->request->open;
    edition *e;
    TRY(check_member_count(open->n_members, err));
    TRY(reply_reserve_arrays(x, open->n_members, err));
    TRY(names_open(t, &c->who, open->name, open->version, &e, err));
    x->reply.version = e->version;

    ad_status status = AD_OK;
    size_t opened = 0;
    handle *h;
    while (opened < open->n_members &&
           (status = open_member(t, e, open->members[opened], &h, err)) == AD_OK)
        reply_describe(x, opened++, h);
    while (status != AD_OK && opened > 0)
        handle_release(t, open->members[--opened]->handle, err);
    edition_unref(t, e);
    return status;
}

ad_status serve_is_current(connection *c, exchange *x, ad_error *err) {
    const Arrayd__IsCurrent *question = x->request->is_current;
    uint64_t version;
    TRY(names_version(&c->tenant, &c->who, question->name, &version, err));
    x->reply.current = version != 0 && version == question->version;
    return AD_OK;
}

ad_status serve_grant(connection *c, exchange *x, ad_error *err) {
    const Arrayd__Grant *request = x->request->grant;
    const ad_audience audience = (ad_audience)request->audience;
    TRY(check_enum((int)audience, AD_OWNER_ONLY, AD_EVERYONE, "audience", err));
    return names_grant(&c->tenant, request->name,
                       (grant){audience, audience == AD_GROUP ? request->group : 0}, err);
}

ad_status serve_remove(connection *c, exchange *x, ad_error *err) {
    return names_remove(&c->tenant, x->request->remove->name, err);
}

/* The entry outlives the listing, so it points into a copy of the edition. */
static ad_status encode_listing(const listing *item, arena *memory, Arrayd__Entry **out,
                                ad_error *err) {
    const edition *e = item->edition;
    const size_t member_bytes = (size_t)e->member_count * sizeof e->members[0];
    edition *copy = arena_alloc(memory, sizeof *copy + member_bytes);
    Arrayd__Entry *entry = *out = arena_alloc(memory, sizeof *entry);
    if (!copy || !entry) return fail_memory(err);
    *copy = (edition){.owner = e->owner,
                      .version = e->version,
                      .published = e->published,
                      .member_count = e->member_count};
    memcpy(copy->name, e->name, sizeof e->name);
    memcpy(copy->members, e->members, member_bytes);
    TRY(edition_encode(copy, memory, entry, err));
    entry->transient = e->disk_bytes == 0;
    entry->loaded = item->loaded;
    entry->damaged = item->damaged;
    entry->holders = (uint64_t)item->holders;
    entry->audience = (Arrayd__Audience)item->access.audience;
    entry->group = item->access.group;
    return AD_OK;
}

ad_status serve_list(connection *c, exchange *x, ad_error *err) {
    const ProtobufCBinaryData after = x->request->list->after, name = x->request->list->name;
    arena_allow(&x->memory, MAX_FRAME_BYTES);
    list_cursor *cursor = arena_alloc(&x->memory, sizeof *cursor);
    x->reply.entries = arena_alloc(&x->memory, NAMES_PER_PAGE * sizeof(Arrayd__Entry *));
    if (!cursor || !x->reply.entries) return fail_memory(err);
    if (after.len != 0 && after.len != sizeof *cursor)
        return fail(err, AD_PROTOCOL_ERROR, "'after' did not come from a Reply.");
    *cursor = (list_cursor){0};
    if (after.len > 0) memcpy(cursor, after.data, sizeof *cursor);

    listing page[NAMES_PER_PAGE];
    int count;
    if (name.len > 0) {
        TRY(names_list_one(&c->tenant, &c->who, name, page, &count, err));
        cursor->serial = 0;
    } else {
        count = names_list(&c->tenant, &c->who, cursor, page, NAMES_PER_PAGE);
    }
    ad_status status = AD_OK;
    for (int i = 0; i < count; i++) {
        if (status == AD_OK)
            status = encode_listing(&page[i], &x->memory, &x->reply.entries[i], err);
        edition_unref(&c->tenant, page[i].edition);
    }
    x->reply.n_entries = (size_t)count;
    x->reply.next = (ProtobufCBinaryData){cursor->serial ? sizeof *cursor : 0, (uint8_t *)cursor};
    return status;
}
