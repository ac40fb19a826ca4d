/* Listing named arrays, a page at a time. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client.h"

typedef struct entry_list {
    ad_entry *entries;
    size_t count, capacity;
} entry_list;

/* `member` is NULL for a name whose header is damaged. */
static ad_status append(entry_list *list, const Arrayd__Entry *from, const Arrayd__Member *member,
                        ad_error *err) {
    if (list->count == list->capacity) {
        const size_t capacity = 2 * list->capacity + 16;
        ad_entry *grown = reallocarray(list->entries, capacity, sizeof *grown);
        if (!grown) return fail_memory(err);
        *list = (entry_list){grown, list->count, capacity};
    }
    ad_entry *entry = &list->entries[list->count++];
    *entry = (ad_entry){.owner = from->owner,
                        .audience = (ad_audience)from->audience,
                        .group = from->group,
                        .version = from->version,
                        .published = from->published,
                        .lifetime = from->transient ? AD_TRANSIENT : AD_DURABLE,
                        .loaded = from->loaded,
                        .damaged = from->damaged,
                        .holders = from->holders,
                        .traits.shape.rank = -1};
    snprintf(entry->name, sizeof entry->name, "%s", from->name);
    if (!member || !member->view) return AD_OK;
    if (member->name.len > 0)
        snprintf(entry->member, sizeof entry->member, "%.*s", (int)member->name.len,
                 member->name.data);
    array_desc desc;
    TRY(array_decode(member->view, &desc, err));
    entry->traits = (ad_traits){desc.dtype, desc.placement, desc_shape(&desc)};
    return AD_OK;
}

static ad_status append_page(entry_list *list, const Arrayd__Reply *page, ad_error *err) {
    for (size_t i = 0; i < page->n_entries; i++) {
        const Arrayd__Entry *entry = page->entries[i];
        if (entry->n_members == 0) TRY(append(list, entry, NULL, err));
        for (size_t m = 0; m < entry->n_members; m++)
            TRY(append(list, entry, entry->members[m], err));
    }
    return AD_OK;
}

static ad_status read_pages(ad_client *client, const char *name, entry_list *list, ad_error *err) {
    TRY(link_ready(client, err));
    Arrayd__List request = ARRAYD__LIST__INIT;
    if (name && !*name) return AD_OK; /* which on the wire would mean all */
    if (name) request.name = wire_bytes(name);
    size_t bytes;
    TRY(link_pack(client, REQUEST(LIST, list, &request), 0, &bytes, err));
    do {
        reply page;
        TRY(link_send(client, bytes, err));
        TRY(link_receive(client, &page, err));
        request.after = page.message->next;
        ad_status status = append_page(list, page.message, err);
        /* The cursor lives in this page, so the next request is packed before it is freed. */
        if (status == AD_OK)
            status = link_pack(client, REQUEST(LIST, list, &request), 0, &bytes, err);
        reply_free(&page);
        TRY(status);
    } while (request.after.len > 0);
    return AD_OK;
}

static int in_order(const void *first, const void *second) {
    const ad_entry *a = first, *b = second;
    if (a->owner != b->owner) return a->owner < b->owner ? -1 : 1;
    const int by_name = strcmp(a->name, b->name);
    return by_name ? by_name : strcmp(a->member, b->member);
}

ad_status ad_list_name(ad_client *client, const char *name, ad_entry **entries, size_t *count) {
    if (!client || !entries || !count) return report_null("list");
    entry_list list = {0};
    ad_error err;
    ad_status status = client_enter(client, "list");
    if (status == AD_OK)
        status = finish(client, read_pages(client, name, &list, &err), "list", &err);
    if (status != AD_OK) {
        free(list.entries);
        list = (entry_list){0};
    }
    if (list.count > 0) qsort(list.entries, list.count, sizeof *list.entries, in_order);
    *entries = list.entries;
    *count = list.count;
    return status;
}

ad_status ad_list(ad_client *client, ad_entry **entries, size_t *count) {
    return ad_list_name(client, NULL, entries, count);
}
