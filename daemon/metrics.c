#include "metrics.h"

#include <inttypes.h>
#include <stdio.h>

#include "arrayd.pb-c.h"
#include "rules/text.h"

static const char *const resource_names[RESOURCE_END] = {
    [RESOURCE_DEVICE_BYTES] = "device",      [RESOURCE_HOST_BYTES] = "host",
    [RESOURCE_DISK_BYTES] = "disk",          [RESOURCE_HANDLES] = "handles",
    [RESOURCE_CONNECTIONS] = "connections",  [RESOURCE_HOST_ARRAYS] = "host_arrays",
    [RESOURCE_NAMED_ARRAYS] = "named_arrays"};

static const char *const cache_names[CACHE_END] = {[CACHE_KERNELS] = "kernel",
                                                   [CACHE_KERNEL_FILES] = "kernel_file",
                                                   [CACHE_GEMM_PLANS] = "matmul_plan",
                                                   [CACHE_CONV_PLANS] = "conv_plan"};

static void family(FILE *out, const char *name, const char *type, const char *help) {
    fprintf(out, "# HELP arrayd_%s %s\n# TYPE arrayd_%s %s\n", name, help, name, type);
}

/* A device's name is the only label that the daemon does not make itself. */
static void write_info(FILE *out, const backend *device) {
    char name[sizeof device->device];
    text_make_printable(memcpy(name, device->device, sizeof name));
    family(out, "info", "gauge", "The daemon's version and device.");
    fprintf(out, "arrayd_info{version=\"" ARRAYD_VERSION "\",backend=\"%s\",device=\"",
            device->name);
    for (const char *c = name; *c; c++)
        fprintf(out, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
    fputs("\"} 1\n", out);
}

/* NULL if no request has this number. */
static const char *request_name(unsigned kind) {
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(&arrayd__request__descriptor, kind);
    return field ? field->name : kind == 0 ? "unknown" : NULL;
}

static void write_latency(FILE *out, const char *request, const latency *calls) {
    uint64_t below[LATENCY_BOUNDS + 1], count = 0;
    for (int i = 0; i <= LATENCY_BOUNDS; i++)
        below[i] = count += calls->buckets[i];
    if (count == 0) return;
    for (int i = 0; i <= LATENCY_BOUNDS; i++) {
        char bound[16] = "+Inf";
        if (i < LATENCY_BOUNDS) snprintf(bound, sizeof bound, "%g", seconds_of(latency_bounds[i]));
        fprintf(out, "arrayd_call_duration_seconds_bucket{request=\"%s\",le=\"%s\"} %" PRIu64 "\n",
                request, bound, below[i]);
    }
    fprintf(out, "arrayd_call_duration_seconds_sum{request=\"%s\"} %.9f\n", request,
            seconds_of(calls->nanoseconds));
    fprintf(out, "arrayd_call_duration_seconds_count{request=\"%s\"} %" PRIu64 "\n", request,
            count);
}

static void write_traffic(FILE *out, roster *all) {
    traffic total = {0};
    roster_total(all, &total);
    const char *name;
    family(out, "requests_total", "counter", "Requests served, queued or not, by kind.");
    for (unsigned kind = 0; kind < REQUEST_KINDS; kind++)
        if ((name = request_name(kind)))
            fprintf(out, "arrayd_requests_total{request=\"%s\"} %" PRIu64 "\n", name,
                    total.requests[kind]);

    family(out, "errors_total", "counter", "Requests that failed, by error code.");
    for (int code = 1; code < STATUS_CODES; code++)
        if (protobuf_c_enum_descriptor_get_value(&arrayd__code__descriptor, code))
            fprintf(out, "arrayd_errors_total{code=\"%s\"} %" PRIu64 "\n",
                    ad_status_name((ad_status)code), total.errors[code]);

    family(out, "call_duration_seconds", "histogram",
           "Time taken to serve a request that has a reply.");
    for (unsigned kind = 0; kind < REQUEST_KINDS; kind++)
        if ((name = request_name(kind))) write_latency(out, name, &total.calls[kind]);

    family(out, "device_seconds_total", "counter",
           "Time that clients spent launching work on the device or waiting for it.");
    fprintf(out, "arrayd_device_seconds_total %.3f\n", seconds_of(total.device_nanoseconds));

    family(out, "table_passes_total", "counter",
           "Reads of a whole table by thin products. Part of a table counts as a fraction.");
    fprintf(out, "arrayd_table_passes_total %.6f\n", (double)total.pass_millionths / 1e6);
    family(out, "table_queries_total", "counter", "Queries that those passes served.");
    fprintf(out, "arrayd_table_queries_total %" PRIu64 "\n", total.pass_queries);
}

static void write_cache(FILE *out, const char *name, const cache_counts *counts) {
    fprintf(out, "arrayd_cache_lookups_total{cache=\"%s\",result=\"hit\"} %" PRIu64 "\n", name,
            counts->hits);
    fprintf(out, "arrayd_cache_lookups_total{cache=\"%s\",result=\"miss\"} %" PRIu64 "\n", name,
            counts->misses);
}

static void write_caches(FILE *out, const store *st) {
    family(out, "cache_lookups_total", "counter",
           "Lookups of kernels, library plans and named arrays.");
    for (int i = 0; i < CACHE_END; i++)
        write_cache(out, cache_names[i], &st->device->caches[i]);
    write_cache(out, "name", &st->roster.name_loads);
}

/* One series for each resource that is counted in bytes, or for each that is not. `user` is a label
 * with its comma, or empty. */
static void write_amounts(FILE *out, const char *name, const char *user, const amounts *all) {
    const bool in_bytes = strstr(name, "_bytes") != NULL;
    for (resource what = 0; what < RESOURCE_END; what++)
        if ((what <= RESOURCE_DISK_BYTES) == in_bytes && all->of[what] != UNLIMITED)
            fprintf(out, "arrayd_%s{%sresource=\"%s\"} %" PRIu64 "\n", name, user,
                    resource_names[what], all->of[what]);
}

static void write_ledger(FILE *out, ledger *book, const account *accounts, size_t count,
                         const uid_t *only) {
    enum { USED, LIMIT, USER_USED, USER_QUOTA };
    static const struct {
        const char *name;
        int shows;
        const char *help;
    } gauges[] = {
        {"used_bytes", USED, "Memory and disk held by all users."},
        {"used_objects", USED, "Handles, connections and arrays held by all users."},
        {"limit_bytes", LIMIT, "The most memory and disk that all users may hold."},
        {"limit_objects", LIMIT, "The most connections and arrays that all users may hold."},
        {"user_used_bytes", USER_USED, "Memory and disk held, by Unix user id."},
        {"user_used_objects", USER_USED, "Handles, connections and arrays held, by Unix user id."},
        {"user_quota_bytes", USER_QUOTA, "Quotas of memory and disk, by Unix user id."},
    };
    const amounts totals[] = {[USED] = ledger_usage(book), [LIMIT] = ledger_capacity(book)};
    for (size_t g = 0; g < COUNT_OF(gauges); g++) {
        const int shows = gauges[g].shows;
        family(out, gauges[g].name, "gauge", gauges[g].help);
        if (shows <= LIMIT) write_amounts(out, gauges[g].name, "", &totals[shows]);
        for (const account *a = accounts; shows > LIMIT && a < accounts + count; a++) {
            if (only && a->user != *only) continue;
            char user[24];
            snprintf(user, sizeof user, "user=\"%u\",", a->user);
            write_amounts(out, gauges[g].name, user, shows == USER_USED ? &a->used : &a->quota);
        }
    }
}

char *metrics_render(store *st, const uid_t *only, size_t *length) {
    char *text = NULL;
    size_t count;
    account *accounts = ledger_statement(&st->ledger, &count);
    FILE *out = accounts ? open_memstream(&text, length) : NULL;
    bool whole = false;
    if (out) {
        write_info(out, st->device);
        write_traffic(out, &st->roster);
        write_caches(out, st);
        write_ledger(out, &st->ledger, accounts, count, only);
        whole = !ferror(out);
        whole &= fclose(out) == 0;
    }
    free(accounts);
    if (whole) return text;
    free(text);
    return NULL;
}
