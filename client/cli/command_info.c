#include "command.h"
#include "report.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { JSON };

static void print_row(const char *label, const char *text) {
    printf("%-15s%s\n", label, make_printable(text).text);
}

/* What is counted against limits and quotas. */
typedef struct resource {
    const char *label, *key;
    bool is_size;
    int64_t all, own; /* in use by all users and by this one, or UNKNOWN */
    uint64_t limit, quota;
} resource;

enum { UNKNOWN = -1, RESOURCE_COUNT = 7 };

typedef struct resources {
    resource of[RESOURCE_COUNT];
} resources;

static resources resources_of(const ad_info *i) {
#define RESOURCE(label, field, is_size, all, own) \
    { label, #field, is_size, (int64_t)(all), (int64_t)(own), i->limits.field, i->quotas.field }
    return (resources){{
        RESOURCE("device memory", device_bytes, true, i->device_bytes_used, i->user_device_bytes),
        RESOURCE("host memory", host_bytes, true, i->host_bytes_used, i->user_host_bytes),
        RESOURCE("disk", disk_bytes, true, UNKNOWN, i->user_disk_bytes),
        RESOURCE("handles", handles, false, UNKNOWN, i->user_handles),
        RESOURCE("connections", connections, false, i->connections, UNKNOWN),
        RESOURCE("host arrays", host_arrays, false, UNKNOWN, UNKNOWN),
        RESOURCE("named arrays", named_arrays, false, UNKNOWN, UNKNOWN),
    }};
}

static void print_use_and_bound(int64_t used, uint64_t bound, bool is_size) {
    const uint64_t amounts[] = {(uint64_t)used, bound};
    const char *const instead[] = {used == UNKNOWN ? "-" : NULL, bound ? NULL : "none"};
    for (int i = 0; i < 2; i++)
        if (instead[i] || is_size)
            printf(" %11s", instead[i] ? instead[i] : format_size(amounts[i]).text);
        else
            printf(" %11" PRIu64, amounts[i]);
}

static void print_table(const ad_info *info) {
    print_row("version", info->version);
    print_row("backend", info->backend);
    print_row("device", info->device);
    print_row("device memory", format_size(info->device_bytes_total).text);
    print_row("libraries", info->libraries);

    printf("\n%-14s %11s %11s %11s %11s\n", "", "ALL USERS", "LIMIT", "THIS USER", "QUOTA");
    const resources table = resources_of(info);
    for (const resource *r = table.of; r < table.of + RESOURCE_COUNT; r++) {
        printf("%-14s", r->label);
        print_use_and_bound(r->all, r->limit, r->is_size);
        print_use_and_bound(r->own, r->quota, r->is_size);
        putchar('\n');
    }
    printf("\nAn array has at most %" PRIu64 " axes, and a connection %" PRIu64 " handles.\n"
           "An op takes at most %.3g elements or %.3g multiply-adds.\n",
           info->max_rank, info->max_handles, (double)info->max_elements,
           (double)info->max_multiply_adds);
}

static json_t *bounds_json(const ad_info *info, bool quotas) {
    json_t *object = json_object();
    const resources table = resources_of(info);
    for (const resource *r = table.of; r < table.of + RESOURCE_COUNT; r++) {
        const json_int_t bound = (json_int_t)(quotas ? r->quota : r->limit);
        if (json_object_set_new(object, r->key, json_integer(bound)) != 0) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

static json_t *info_json(const ad_info *info) {
#define TEXT(field) #field, info->field
#define NUMBER(field) #field, (json_int_t)info->field
    return json_pack("{ss ss ss ss  sI sI sI sI sI  sI sI sI sI  so so  sI sI sI sI sI}",
                     TEXT(version), TEXT(backend), TEXT(device), TEXT(libraries),
                     NUMBER(device_bytes_total), NUMBER(device_bytes_used), NUMBER(host_bytes_used),
                     NUMBER(user_quota), NUMBER(connections), NUMBER(user_device_bytes),
                     NUMBER(user_host_bytes), NUMBER(user_disk_bytes), NUMBER(user_handles),
                     "limits", bounds_json(info, false), "quotas", bounds_json(info, true),
                     NUMBER(max_frame_bytes), NUMBER(max_rank), NUMBER(max_handles),
                     NUMBER(max_elements), NUMBER(max_multiply_adds));
}

static int run(const arguments *args) {
    ad_client *client = ad_connect(args->socket);
    ad_info info;
    const bool answered = ad_get_info(client, &info) == AD_OK;
    if (!answered) report_library_error(NULL);
    ad_disconnect(client);
    if (!answered) return EXIT_FAILURE;

    if (args->options[JSON]) return print_json(info_json(&info)) ? EXIT_SUCCESS : EXIT_FAILURE;
    print_table(&info);
    return EXIT_SUCCESS;
}

const command info_command = {
    .name = "info",
    .summary = "Show the daemon's device, libraries, limits and quotas.",
    .options = {[JSON] = {"json", NULL, "print one JSON object, with sizes in bytes"}},
    .run = run,
};
