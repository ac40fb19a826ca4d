/* Publishing and opening named arrays. */
#include <stdlib.h>
#include <string.h>

#include "client.h"
#include "rules/checks.h"
#include "rules/text.h"

static const char *const lone_member[] = {""};

/* A request's list of members, with their names filled in. free() it. */
static ad_status members_create(int count, const char *const *names, Arrayd__Member ***out,
                                ad_error *err) {
    if (count < 1) return fail(err, AD_INVALID_ARGUMENT, "no arrays were given.");
    TRY(member_count_check(count, err));
    for (int i = 0; i < count; i++)
        if (!names[i]) return fail(err, AD_INVALID_ARGUMENT, "the name of member %d is NULL.", i);
    Arrayd__Member **list = *out =
        calloc((size_t)count, sizeof(Arrayd__Member *) + sizeof(Arrayd__Member));
    if (!list) return fail_memory(err);
    for (int i = 0; i < count; i++) {
        arrayd__member__init(list[i] = (Arrayd__Member *)(list + count) + i);
        list[i]->name = wire_bytes(names[i]);
    }
    return AD_OK;
}

static ad_status publish_locked(ad_client *client, Arrayd__Publish *publish,
                                ad_array *const *arrays, ad_error *err) {
    TRY(link_ready(client, err));
    for (size_t i = 0; i < publish->n_members; i++) {
        TRY(array_ready(client, arrays[i], err));
        publish->members[i]->handle = arrays[i]->handle;
    }
    return link_call(client, REQUEST(PUBLISH, publish, publish), NULL, err);
}

ad_status ad_publish_group(const char *name, int count, const char *const *members,
                           ad_array *const *arrays, ad_lifetime lifetime) {
    if (!name || !members || !arrays) return report_null("publish");
    for (int i = 0; i < count; i++)
        if (!arrays[i]) return report_null("publish");
    Arrayd__Publish publish = ARRAYD__PUBLISH__INIT;
    ad_error err;
    TRY(report(check_enum((int)lifetime, AD_DURABLE, AD_TRANSIENT, "lifetime", &err), "publish",
               &err));
    TRY(report(members_create(count, members, &publish.members, &err), "publish", &err));
    publish.name = wire_bytes(name);
    publish.n_members = (size_t)count;
    publish.transient = lifetime == AD_TRANSIENT;

    ad_client *client = arrays[0]->client;
    ad_status status = client_enter(client, "publish");
    if (status == AD_OK)
        status = finish(client, publish_locked(client, &publish, arrays, &err), "publish", &err);
    free(publish.members);
    return status;
}

ad_status ad_publish(const char *name, const ad_array *x, ad_lifetime lifetime) {
    return ad_publish_group(name, 1, lone_member, (ad_array *const *)&x, lifetime);
}

static origin *origin_create(const char *name, const char *member) {
    const size_t name_bytes = strlen(name) + 1, member_bytes = strlen(member) + 1;
    origin *o = malloc(sizeof *o + name_bytes + member_bytes);
    if (!o) return NULL;
    memcpy(o->name, name, name_bytes);
    o->member = memcpy(o->name + name_bytes, member, member_bytes);
    return o;
}

static ad_status open_into(ad_client *client, Arrayd__Open *open, ad_array *const *arrays,
                           ad_error *err) {
    const int count = (int)open->n_members;
    for (int i = 0; i < count; i++) {
        open->members[i]->handle = arrays[i]->handle;
        arrays[i]->backing->origin =
            origin_create((char *)open->name.data, (char *)open->members[i]->name.data);
        if (!arrays[i]->backing->origin) return fail_memory(err);
    }
    reply r;
    TRY(link_call(client, REQUEST(OPEN, open, open), &r, err));
    const ad_status status = arrays_describe(client, &r, count, arrays, err);
    for (int i = 0; status == AD_OK && i < count; i++) {
        arrays[i]->backing->origin->version = r.message->version;
        array_adopt(arrays[i], NULL);
    }
    reply_free(&r);
    return status;
}

static ad_status open_locked(ad_client *client, Arrayd__Open *open, ad_array **arrays,
                             ad_error *err) {
    TRY(link_ready(client, err));
    TRY(arrays_create(client, (int)open->n_members, arrays, err));
    const ad_status status = open_into(client, open, arrays, err);
    return status == AD_OK ? AD_OK : arrays_fail(status, (int)open->n_members, arrays);
}

ad_status open_version(ad_client *client, const char *name, uint64_t version, int count,
                       const char *const *members, ad_array **arrays) {
    for (int i = 0; arrays && i < count; i++)
        arrays[i] = NULL;
    if (!client || !name || !members || !arrays) return report_null("open");
    Arrayd__Open open = ARRAYD__OPEN__INIT;
    ad_error err;
    TRY(report(members_create(count, members, &open.members, &err), "open", &err));
    open.name = wire_bytes(name);
    open.n_members = (size_t)count;
    open.version = version;

    ad_status status = client_enter(client, "open");
    if (status == AD_OK)
        status = finish(client, open_locked(client, &open, arrays, &err), "open", &err);
    free(open.members);
    return status;
}

ad_status ad_open_group(ad_client *client, const char *name, int count, const char *const *members,
                        ad_array **arrays) {
    return open_version(client, name, 0, count, members, arrays);
}

ad_array *ad_open(ad_client *client, const char *name) {
    ad_array *x;
    ad_open_group(client, name, 1, lone_member, &x);
    return x;
}

ad_status array_revive(ad_array *x, ad_error *err) {
    const origin *o = x->backing->origin;
    Arrayd__Array view;
    array_encode(&x->desc, &view);
    Arrayd__Member member = {PROTOBUF_C_MESSAGE_INIT(&arrayd__member__descriptor),
                             wire_bytes(o->member), x->handle, &view};
    Arrayd__Open open = {PROTOBUF_C_MESSAGE_INIT(&arrayd__open__descriptor), wire_bytes(o->name), 1,
                         (Arrayd__Member *[]){&member}, o->version};
    const ad_status status = link_call(x->client, REQUEST(OPEN, open, &open), NULL, err);
    if (status == AD_NOT_FOUND)
        return fail_hint(
            err, AD_DAEMON_RESTARTED, "Open the name again.",
            "the array went with its connection, and its version of %s is no longer there.",
            name_text(o->name, strlen(o->name)).text);
    TRY(handle_disown(x->client, x->handle, status));
    x->epoch = x->client->epoch;
    x->client->link_handles++;
    return AD_OK;
}

ad_status ad_is_current(const ad_array *x, bool *current) {
    if (!x || !current) return report_null("is_current");
    const origin *o = x->backing->origin;
    ad_error err;
    if (!o)
        return report(fail(&err, AD_INVALID_ARGUMENT, "the array was not opened by name."),
                      "is_current", &err);
    Arrayd__IsCurrent question = {PROTOBUF_C_MESSAGE_INIT(&arrayd__is_current__descriptor),
                                  wire_bytes(o->name), o->version};
    reply r;
    TRY(client_call(x->client, "is_current", REQUEST(IS_CURRENT, is_current, &question), &r));
    *current = r.message->current;
    reply_free(&r);
    return AD_OK;
}

ad_status ad_grant(ad_client *client, const char *name, ad_audience audience, uint32_t group) {
    if (!client || !name) return report_null("grant");
    Arrayd__Grant grant = {PROTOBUF_C_MESSAGE_INIT(&arrayd__grant__descriptor), wire_bytes(name),
                           (Arrayd__Audience)audience, group};
    return client_call(client, "grant", REQUEST(GRANT, grant, &grant), NULL);
}

ad_status ad_remove(ad_client *client, const char *name) {
    if (!client || !name) return report_null("remove");
    Arrayd__Remove remove = {PROTOBUF_C_MESSAGE_INIT(&arrayd__remove__descriptor),
                             wire_bytes(name)};
    return client_call(client, "remove", REQUEST(REMOVE, remove, &remove), NULL);
}
