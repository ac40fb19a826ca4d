#include "command.h"
#include "report.h"
#include "top_table.h"

#include <curses.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { INTERVAL, ONCE };

static const char order_keys[] = {
    [BY_DEVICE_TIME] = 'g', [BY_MEMORY] = 'm', [BY_REQUESTS] = 'r', [BY_ERRORS] = 'e', '\0'};
static const char *const order_names[] = {[BY_DEVICE_TIME] = "GPU time",
                                          [BY_MEMORY] = "memory",
                                          [BY_REQUESTS] = "requests",
                                          [BY_ERRORS] = "errors"};

enum { SUMMARY_LINE, HELP_LINE, HEADING_LINE, FIRST_ROW_LINE };

typedef struct view {
    top_order order;
    int first_row;
} view;

static bool print_once(ad_client *client, top_table *table, int interval_ms) {
    poll(NULL, 0, interval_ms);
    if (!top_sample(table, client)) return report_library_error(NULL);
    top_sort(table, BY_DEVICE_TIME);
    printf("%s\n%s\n", top_summary(table).text, top_heading);
    for (size_t i = 0; i < table->count; i++)
        puts(top_row_line(&table->rows[i]).text);
    return true;
}

/* Inserting cuts the text at the screen's edge, where adding would wrap it. */
static void draw_line(int y, const char *text) {
    mvinsstr(y, 0, text);
}

static void draw(top_table *table, view *v) {
    const int hidden = (int)table->count - (LINES - FIRST_ROW_LINE);
    if (v->first_row > hidden) v->first_row = hidden;
    if (v->first_row < 0) v->first_row = 0;
    top_sort(table, v->order);
    char help[128];
    snprintf(help, sizeof help,
             "By %s. Sort: g GPU, m memory, r requests, e errors. Arrows scroll; q quits.",
             order_names[v->order]);

    erase();
    draw_line(SUMMARY_LINE,
              table->rows ? top_summary(table).text : make_printable(ad_last_error()->text).text);
    draw_line(HELP_LINE, help);
    draw_line(HEADING_LINE, top_heading);
    mvchgat(HEADING_LINE, 0, -1, A_REVERSE, 0, NULL);
    for (int y = FIRST_ROW_LINE, i = v->first_row; y < LINES && i < (int)table->count; y++, i++)
        draw_line(y, top_row_line(&table->rows[i]).text);
    refresh();
}

static void obey(int key, view *v) {
    const char *order = key > 0 && key < KEY_MIN ? strchr(order_keys, key) : NULL;
    if (order) v->order = (top_order)(order - order_keys);
    const int page = LINES - FIRST_ROW_LINE;
    v->first_row +=
        (key == KEY_DOWN) - (key == KEY_UP) + page * ((key == KEY_NPAGE) - (key == KEY_PPAGE));
}

static bool terminal_is_gone(void) {
    struct pollfd input = {.fd = STDIN_FILENO};
    return poll(&input, 1, 0) > 0;
}

static void restore_terminal(void) {
    if (!isendwin()) endwin();
}

/* It outlasts the daemon: a failed sample shows its error, and the next one connects again. */
static bool watch(ad_client *client, top_table *table, int interval_ms) {
    if (!newterm(NULL, stdout, stdin)) {
        report(NULL, "this terminal's type is not known. Set TERM, or use --once.");
        return false;
    }
    atexit(restore_terminal);
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    timeout(interval_ms);
    view v = {0};
    for (int key = 0; key != 'q' && !terminal_is_gone(); key = getch()) {
        if (key == ERR) top_sample(table, client);
        obey(key, &v);
        draw(table, &v);
    }
    restore_terminal();
    return true;
}

static int run(const arguments *args) {
    int64_t interval_ms = 1000;
    if (!integer_option(args, INTERVAL, 10, 3600000, &interval_ms)) return EXIT_USAGE;
    const bool live = !args->options[ONCE] && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
    ad_client *client = ad_connect(args->socket);
    top_table table = {0};
    const bool shown = top_sample(&table, client)
                           ? (live ? watch : print_once)(client, &table, (int)interval_ms)
                           : report_library_error(NULL);
    top_free(&table);
    ad_disconnect(client);
    return shown ? EXIT_SUCCESS : EXIT_FAILURE;
}

const command top_command = {
    .name = "top",
    .summary = "Watch each client's memory, requests, GPU time and errors.",
    .details =
        "GPU time is time spent launching work on the device or waiting for it. Root and the\n"
        "daemon's own user see every client, and others only their own.",
    .options = {[INTERVAL] = {"interval", "MS", "milliseconds between samples (default: 1000)"},
                [ONCE] = {"once", NULL, "print one plain table, as when not on a terminal"}},
    .run = run,
};
