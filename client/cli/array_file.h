/* Moves arrays between files and the daemon, a few MiB at a time and without seeking. */
#pragma once

#include "npy.h"
#include "output.h"
#include "safetensors.h"

typedef struct input {
    const char *name; /* for messages */
    int fd;
    npy_header header;        /* of a .npy file */
    safetensors_header group; /* of a safetensors file; otherwise its `arrays` is NULL */
    int64_t data_bytes, done; /* promised by the header, and read so far */
} input;

bool has_suffix(const char *path, const char *suffix);

/* Refuses a name that promises another format than that of `suffix`, which is to be written. */
bool check_output_name(const char *path, const char *suffix);

/* Reads the header. "-" is standard input. Call input_close() whether or not this succeeds. */
bool input_open(input *in, const char *path);
void input_close(input *in);

/* These read the rest of a .npy or a safetensors file into new arrays, which the client frees.
 * `arrays` has room for in->group.count. */
ad_array *load_array(ad_client *client, input *in, ad_placement placement);
bool load_group(ad_client *client, input *in, ad_placement placement, ad_array **arrays);

/* Writes `x` as a row-major, native .npy file. */
bool save_array(const ad_array *x, output *out);

/* Writes a safetensors file, in which arrays[i] is called names[i]. */
bool save_group(int count, const char *const *names, ad_array *const *arrays, output *out);
