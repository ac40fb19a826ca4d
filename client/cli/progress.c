#include "progress.h"

#include "report.h"
#include "system/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

enum { LARGE_BYTES = 32 << 20, SLOW_MS = 300, REDRAW_MS = 100, DEFAULT_COLUMNS = 80 };

static const char filled[] = "####################";
#define ERASE_TO_END "\033[K"

static struct {
    bool active, drawn;
    const char *verb, *file;
    int64_t done, total;
    int64_t next_draw_ms;
} bar;

static int64_t now_ms(void) {
    return (int64_t)(steady_ns() / NANOSECONDS_PER_MS);
}

/* A line that wrapped could not be drawn over, so it is cut short of the last column. */
static void cut_to_terminal(char *line) {
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    int room = (window.ws_col ? window.ws_col : DEFAULT_COLUMNS) - 1;
    wchar_t character;
    for (int size; (size = mbtowc(&character, line, MB_CUR_MAX)) > 0; line += size) {
        room -= wcwidth(character);
        if (room < 0) break;
    }
    *line = '\0';
}

static void draw(void) {
    const double fraction = (double)bar.done / (double)bar.total;
    const int width = (int)sizeof filled - 1;
    char line[512];
    snprintf(line, sizeof line, "[%-*.*s] %3d%% of %s, %s %s", width, (int)(fraction * width),
             filled, (int)(fraction * 100), format_size((uint64_t)bar.total).text, bar.verb,
             make_printable(bar.file).text);
    cut_to_terminal(line);
    fprintf(stderr, "\r%s" ERASE_TO_END, line);
    bar.drawn = true;
    bar.next_draw_ms = now_ms() + REDRAW_MS;
}

void progress_begin(const char *verb, const char *file, int64_t total_bytes) {
    bar.active = total_bytes > 0 && isatty(STDERR_FILENO);
    bar.verb = verb;
    bar.file = file;
    bar.done = 0;
    bar.total = total_bytes;
    bar.next_draw_ms = now_ms() + (total_bytes >= LARGE_BYTES ? 0 : SLOW_MS);
}

void progress_advance(int64_t bytes) {
    if (!bar.active) return;
    bar.done += bytes;
    if (now_ms() >= bar.next_draw_ms || (bar.drawn && bar.done == bar.total)) draw();
}

void progress_end(void) {
    if (bar.drawn) fputs("\r" ERASE_TO_END, stderr);
    bar.active = bar.drawn = false;
}
