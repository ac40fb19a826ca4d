#include "command.h"
#include "report.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

enum { JSON };

static void print_row(const char *label, const char *text) {
    printf("%-15s%s\n", label, make_printable(text).text);
}

static void print_table(const ad_info *info) {
    print_row("version", info->version);
    print_row("backend", info->backend);
    print_row("device", info->device);
    print_row("libraries", info->libraries);
    char text[64];
    snprintf(text, sizeof text, "%s used of %s", format_size(info->device_bytes_used).text,
             format_size(info->device_bytes_total).text);
    print_row("device memory", text);
    snprintf(text, sizeof text, "%s used", format_size(info->host_bytes_used).text);
    print_row("host memory", text);
    print_row("user quota", info->user_quota ? format_size(info->user_quota).text : "none");
    snprintf(text, sizeof text, "%" PRIu64, info->connections);
    print_row("connections", text);
}

static bool print_json(const ad_info *info) {
    json_error_t error;
    /* clang-format off */
    json_t *object = json_pack_ex(&error, 0, "{ss ss ss ss sI sI sI sI sI}",
        "version", info->version,
        "backend", info->backend,
        "device", info->device,
        "libraries", info->libraries,
        "device_bytes_total", (json_int_t)info->device_bytes_total,
        "device_bytes_used", (json_int_t)info->device_bytes_used,
        "host_bytes_used", (json_int_t)info->host_bytes_used,
        "user_quota", (json_int_t)info->user_quota,
        "connections", (json_int_t)info->connections);
    /* clang-format on */
    if (!object) {
        report(NULL, "cannot make JSON: %s", error.text);
        return false;
    }
    const bool printed = json_dumpf(object, stdout, JSON_INDENT(2)) == 0 && putchar('\n') != EOF;
    json_decref(object);
    return printed || report_errno("standard output", "write");
}

static int run(const arguments *args) {
    ad_client *client = ad_connect(args->socket);
    ad_info info;
    const bool answered = ad_get_info(client, &info) == AD_OK;
    if (!answered) report_library_error(NULL);
    ad_disconnect(client);
    if (!answered) return EXIT_FAILURE;

    if (args->options[JSON]) return print_json(&info) ? EXIT_SUCCESS : EXIT_FAILURE;
    print_table(&info);
    return EXIT_SUCCESS;
}

const command info_command = {
    .name = "info",
    .summary = "Show the daemon's device, libraries and memory.",
    .options = {[JSON] = {"json", NULL, "print one JSON object, with sizes in bytes"}},
    .run = run,
};
