#include "listing.h"

#include "report.h"

#include <string.h>

bool listing_fetch(listing *list, ad_client *client) {
    *list = (listing){0};
    return ad_list(client, &list->entries, &list->count) == AD_OK || report_library_error(NULL);
}

listed_name listing_next(listing *list) {
    if (list->next == list->count) return (listed_name){0};
    listed_name name = {&list->entries[list->next]};
    for (; list->next < list->count; list->next++, name.count++) {
        const ad_entry *entry = &list->entries[list->next];
        if (entry->owner != name.members->owner || strcmp(entry->name, name.members->name) != 0)
            break;
    }
    return name;
}
