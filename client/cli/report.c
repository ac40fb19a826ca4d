#include "report.h"

#include "progress.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

/* Bidirectional embeddings, overrides and isolates would reorder the rest of the line. */
static bool is_plain(wchar_t c) {
    return iswprint((wint_t)c) && !(c >= 0x202a && c <= 0x202e) && !(c >= 0x2066 && c <= 0x2069);
}

printable make_printable(const char *text) {
    printable result;
    char *at = result.text;
    const char *const limit = result.text + sizeof result.text - MB_LEN_MAX - 1;
    while (*text && at < limit) {
        mbstate_t state = {0};
        wchar_t character;
        const size_t size = mbrtowc(&character, text, strnlen(text, MB_LEN_MAX), &state);
        if (size <= MB_LEN_MAX && is_plain(character)) {
            at = mempcpy(at, text, size);
            text += size;
        } else {
            at += sprintf(at, "\\x%02x", (unsigned char)*text++);
        }
    }
    *at = '\0';
    return result;
}

size_text format_size(uint64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)bytes;
    int unit = 0;
    while (value >= 1024) {
        value /= 1024;
        unit++;
    }
    size_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", unit ? 1 : 0, value, units[unit]);
    return result;
}

void report(const char *subject, const char *format, ...) {
    char message[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    progress_end();
    fprintf(stderr, "arrayctl: %s%s%s\n", subject ? make_printable(subject).text : "",
            subject ? ": " : "", make_printable(message).text);
}

bool report_errno(const char *subject, const char *action) {
    report(subject, "cannot %s: %s", action, strerror(errno));
    return false;
}

bool print_json(json_t *value) {
    if (!value) {
        report(NULL, "cannot make JSON: out of memory, or text that is not UTF-8");
        return false;
    }
    const bool printed = json_dumpf(value, stdout, JSON_INDENT(2)) == 0 && putchar('\n') != EOF;
    json_decref(value);
    return printed || report_errno("standard output", "write");
}

bool report_library_error(const char *subject) {
    const ad_error *error = ad_last_error();

    /* A hint with a kind of fix names C calls, which are no use on a command line. */
    char hint[sizeof error->hint] = "";
    if (error->fix == AD_FIX_CAST)
        snprintf(hint, sizeof hint, "Save it as x.astype('%s').",
                 ad_dtype_name(error->expected.dtype));
    else if (error->fix == AD_FIX_NONE)
        snprintf(hint, sizeof hint, "%s", error->hint);

    report(subject, "%s%s%s: %s%s%s", ad_status_name(error->code), *error->op ? " " : "", error->op,
           error->message, *hint ? " " : "", hint);
    return false;
}
