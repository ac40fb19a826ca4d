#include "top_table.h"

#include "accounts.h"
#include "report.h"
#include "system/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* It fits 80 columns. The process comes last, where its width moves no other column. */
const char top_heading[] =
    "USER         PID     DEVICE       HOST   REQ/S GPU%   GPU s ERRS PROCESS";

static int by_id(const void *first, const void *second) {
    const uint64_t a = ((const top_row *)first)->now.id, b = ((const top_row *)second)->now.id;
    return (a > b) - (a < b);
}

static double rate(uint64_t now, uint64_t before, double seconds) {
    return now > before ? (double)(now - before) / seconds : 0;
}

/* A client that is new since the last sample has done all that it has done since then. */
static top_row row_after(const top_table *last, const ad_activity *now, double time) {
    top_row row = {*now};
    if (!last->rows) return row;
    const top_row *known = bsearch(&row, last->rows, last->count, sizeof row, by_id);
    const ad_activity before = known ? known->now : (ad_activity){0};
    row.requests_per_second = rate(now->requests, before.requests, time - last->sampled);
    row.device_share =
        1e-9 * rate(now->device_nanoseconds, before.device_nanoseconds, time - last->sampled);
    return row;
}

bool top_sample(top_table *table, ad_client *client) {
    top_table next = {0};
    ad_activity *all = NULL;
    if (ad_get_info(client, &next.info) != AD_OK ||
        ad_get_activity(client, &all, &next.count) != AD_OK) {
        top_free(table);
        return false;
    }
    next.sampled = seconds_of(steady_ns());
    next.rows = calloc(next.count + 1, sizeof *next.rows);
    if (!next.rows) {
        report(NULL, "out of memory");
        exit(EXIT_FAILURE);
    }
    if (table->rows) qsort(table->rows, table->count, sizeof *table->rows, by_id);
    for (size_t i = 0; i < next.count; i++)
        next.rows[i] = row_after(table, &all[i], next.sampled);
    free(all);
    top_free(table);
    *table = next;
    return true;
}

static double weight(const top_row *row, top_order order) {
    switch (order) {
    case BY_DEVICE_TIME: return row->device_share;
    case BY_REQUESTS: return row->requests_per_second;
    case BY_ERRORS: return (double)row->now.errors;
    default: return (double)(row->now.device_bytes + row->now.host_bytes);
    }
}

static int heaviest_first(const void *a, const void *b, void *order) {
    double lead = weight(b, *(top_order *)order) - weight(a, *(top_order *)order);
    if (lead == 0) lead = weight(b, BY_MEMORY) - weight(a, BY_MEMORY);
    return lead != 0 ? (lead > 0) - (lead < 0) : by_id(a, b);
}

void top_sort(top_table *table, top_order order) {
    if (table->rows)
        qsort_r(table->rows, table->count, sizeof *table->rows, heaviest_first, &order);
}

void top_free(top_table *table) {
    free(table->rows);
    *table = (top_table){0};
}

top_line top_summary(const top_table *table) {
    const ad_info *info = &table->info;
    char text[sizeof(top_line)];
    snprintf(text, sizeof text, "%" PRIu64 " connected, device %s of %s, host %s, %s: %s",
             info->connections - 1, format_size(info->device_bytes_used).text,
             format_size(info->limits.device_bytes).text, format_size(info->host_bytes_used).text,
             info->backend, info->device);
    top_line line;
    snprintf(line.text, sizeof line.text, "%s", make_printable(text).text);
    return line;
}

top_line top_row_line(const top_row *row) {
    const ad_activity *now = &row->now;
    char pid[16] = "-";
    if (now->pid) snprintf(pid, sizeof pid, "%" PRId32, now->pid);
    top_line line;
    snprintf(line.text, sizeof line.text, "%-8.32s %7s %10s %10s %7.0f %4.0f %7.1f %4" PRIu64 " %s",
             user_name(now->user).text, pid, format_size(now->device_bytes).text,
             format_size(now->host_bytes).text, row->requests_per_second, 100 * row->device_share,
             1e-9 * (double)now->device_nanoseconds, now->errors,
             now->process[0] ? make_printable(now->process).text : "-");
    return line;
}
