/* An output file that changes only if the command succeeds. A regular file is written under a
 * temporary name and renamed into place; anything else is written directly. A process has one at
 * a time, because a signal handler removes the temporary file. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct output {
    const char *name; /* for messages */
    int fd;
    char target[PATH_MAX]; /* the path with symbolic links followed */
} output;

/* "-" is standard output. Call output_close() whether or not this succeeds. */
bool output_open(output *out, const char *path);
bool output_write(output *out, const void *data, size_t size);

/* Makes what was written durable, then gives it the output's name. */
bool output_commit(output *out);

/* Discards whatever was not committed. */
void output_close(output *out);
