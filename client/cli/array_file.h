/* Moves arrays between .npy files and the daemon, a few MiB at a time and without seeking. */
#pragma once

#include "npy.h"
#include "output.h"

typedef struct input {
    const char *name; /* for messages */
    int fd;
    npy_header header;
} input;

/* Reads the header. "-" is standard input. Call input_close() whether or not this succeeds. */
bool input_open(input *in, const char *path);
void input_close(input *in);

/* Reads the rest of the file into a device array, which the caller owns. */
ad_array *load_array(ad_client *client, const input *in);

/* Writes `x` as a row-major, native .npy file. */
bool save_array(const ad_array *x, output *out);
