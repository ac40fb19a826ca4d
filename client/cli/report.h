/* What arrayctl says to people. A function that fails reports why, once, and returns false or
 * NULL; its callers only pass the failure on. */
#pragma once

#include <jansson.h>

#include "arrayd.h"

typedef struct printable {
    char text[8192];
} printable;

/* `text` with control characters and bytes that are not UTF-8 spelled as \xNN, so that a file's
 * name or contents cannot steer the terminal. */
printable make_printable(const char *text);

typedef struct size_text {
    char text[16];
} size_text;

size_text format_size(uint64_t bytes); /* "1.5 GiB" */

/* Prints "arrayctl: SUBJECT: message" on stderr, as one printable line. `subject` may be NULL. */
__attribute__((format(printf, 2, 3))) void report(const char *subject, const char *format, ...);

/* Reports errno, as in "arrayctl: a.npy: cannot read: Is a directory". Returns false. */
bool report_errno(const char *subject, const char *action);

/* Prints a JSON value on standard output and frees it. NULL means that making it failed. */
bool print_json(json_t *value);

/* Reports ad_last_error(), with its hint in terms of files. Returns false. */
bool report_library_error(const char *subject);
