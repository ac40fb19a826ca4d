#include "accounts.h"
#include "command.h"
#include "listing.h"
#include "report.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MEMBERS, JSON };

static const char *const audiences[] = {
    [AD_OWNER_ONLY] = "private", [AD_GROUP] = "group", [AD_EVERYONE] = "everyone"};

static const char *audience_of(const ad_entry *entry) {
    return entry->audience <= AD_EVERYONE ? audiences[entry->audience] : "other";
}

static const char *placement_of(const ad_entry *entry) {
    return entry->traits.placement == AD_HOST ? "host" : "device";
}

/* Nothing is known of a name's arrays if the header of its file is damaged. */
static int array_count(listed_name name) {
    return name.members->traits.dtype ? name.count : 0;
}

static uint64_t bytes_of(const ad_entry *entries, int count) {
    uint64_t total = 0;
    for (const ad_entry *entry = entries; entry < entries + count; entry++) {
        uint64_t bytes = ad_dtype_size(entry->traits.dtype);
        for (int axis = 0; axis < entry->traits.shape.rank; axis++)
            bytes *= (uint64_t)entry->traits.shape.dim[axis];
        total += bytes;
    }
    return total;
}

/* ---- The table. Names come last, where their width moves no other column. ------------------ */

#define ROW "%-10s %10s %7s %-14s %-9s "

static void print_traits(const ad_entry *entry) {
    const ad_shape *shape = &entry->traits.shape;
    printf("  %s (", ad_dtype_name(entry->traits.dtype));
    for (int axis = 0; axis < shape->rank; axis++)
        printf("%s%" PRId64, axis ? ", " : "", shape->dim[axis]);
    printf(")%s\n", entry->traits.placement == AD_HOST ? " on the host" : "");
}

static const char *state_of(const ad_entry *entry) {
    if (entry->damaged) return "damaged";
    if (entry->lifetime == AD_TRANSIENT) return "transient";
    return entry->loaded ? "loaded" : "on-disk";
}

static void print_name(listed_name name, bool with_members) {
    const ad_entry *first = name.members;
    char holders[24], access[sizeof(account_name) + 16];
    snprintf(holders, sizeof holders, "%" PRIu64, first->holders);
    snprintf(access, sizeof access, first->audience == AD_GROUP ? "%s:%s" : "%s",
             audience_of(first), group_name(first->group).text);
    printf(ROW "%s", user_name(first->owner).text,
           format_size(bytes_of(first, array_count(name))).text, holders, access, state_of(first),
           make_printable(first->name).text);
    if (array_count(name) == 0)
        putchar('\n');
    else if (!*first->member)
        print_traits(first);
    else
        printf("  group of %d\n", name.count);

    for (int i = 0; with_members && *first->member && i < name.count; i++) {
        printf(ROW "  %s", "", format_size(bytes_of(&first[i], 1)).text, "", "", "",
               make_printable(first[i].member).text);
        print_traits(&first[i]);
    }
}

static bool print_table(listing *list, bool with_members) {
    printf(ROW "NAME\n", "OWNER", "SIZE", "HOLDERS", "ACCESS", "STATE");
    for (listed_name name; (name = listing_next(list)).count > 0;)
        print_name(name, with_members);
    return true;
}

/* ---- JSON. A failed allocation anywhere makes the whole value NULL. ------------------------ */

static json_t *append(json_t *list, json_t *item) {
    if (json_array_append_new(list, item) == 0) return list;
    json_decref(list);
    return NULL;
}

static json_t *array_json(const ad_entry *entry) {
    json_t *shape = json_array();
    for (int axis = 0; axis < entry->traits.shape.rank; axis++)
        shape = append(shape, json_integer(entry->traits.shape.dim[axis]));
    return json_pack("{ss? ss so ss}", "member", *entry->member ? entry->member : NULL, "dtype",
                     ad_dtype_name(entry->traits.dtype), "shape", shape, "placement",
                     placement_of(entry));
}

static json_t *name_json(listed_name name) {
    const ad_entry *first = name.members;
    json_t *arrays = json_array();
    for (int i = 0; i < array_count(name); i++)
        arrays = append(arrays, array_json(&first[i]));
    char version[17]; /* text, since 64 random bits do not survive a double */
    snprintf(version, sizeof version, "%016" PRIx64, first->version);
    /* clang-format off */
    return json_pack("{ss ss sI sI sI ss ss? ss sI ss so}",
        "name", first->name,
        "owner", user_name(first->owner).text,
        "uid", (json_int_t)first->owner,
        "bytes", (json_int_t)bytes_of(first, array_count(name)),
        "holders", (json_int_t)first->holders,
        "access", audience_of(first),
        "group", first->audience == AD_GROUP ? group_name(first->group).text : NULL,
        "version", version,
        "published", (json_int_t)first->published,
        "state", state_of(first),
        "arrays", arrays);
    /* clang-format on */
}

static json_t *list_json(listing *list) {
    json_t *names = json_array();
    for (listed_name name; (name = listing_next(list)).count > 0;)
        names = append(names, name_json(name));
    return names;
}

static int run(const arguments *args) {
    ad_client *client = ad_connect(args->socket);
    listing list;
    const bool fetched = listing_fetch(&list, client);
    ad_disconnect(client);
    const bool printed =
        fetched && (args->options[JSON] ? print_json(list_json(&list))
                                        : print_table(&list, args->options[MEMBERS]));
    free(list.entries);
    return printed ? EXIT_SUCCESS : EXIT_FAILURE;
}

const command ls_command = {
    .name = "ls",
    .summary = "List the names that you may open, with size, owner and holders.",
    .details = "Holders are the handles and tokens, of all clients, on the current version.",
    .options =
        {
            [MEMBERS] = {"members", NULL, "also show each array of a group"},
            [JSON] = {"json", NULL, "print a JSON list, with members and with sizes in bytes"},
        },
    .run = run,
};
