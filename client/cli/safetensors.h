/* The header of a safetensors file: a length, then JSON that places each array in the data that
 * follows. Pure functions over bytes. */
#pragma once

#include "header.h"

#define SAFETENSORS_LEAD_BYTES 9 /* the length and the opening brace */
#define SAFETENSORS_MAX_HEADER_BYTES (16 << 20)
#define SAFETENSORS_MAX_ARRAYS 2048 /* as in a group */

typedef struct safetensors_array {
    char name[256];
    ad_dtype dtype;
    ad_shape shape;
    int64_t begin, end; /* in bytes, from the start of the data */
} safetensors_array;

typedef struct safetensors_header {
    size_t header_bytes; /* from the start of the file to the data */
    int64_t data_bytes;
    int count;
    safetensors_array *arrays; /* in the data's order, which they cover exactly. free() it. */
    char problem[400];         /* may quote the file, control characters included */
} safetensors_header;

/* Whether a file that starts with these bytes is meant to be one. It has no magic number. */
bool safetensors_recognise(const unsigned char *bytes, size_t size);

/* As npy_parse(). `arrays` is NULL unless the verdict is HEADER_OK. */
header_verdict safetensors_parse(const unsigned char *bytes, size_t size,
                                 safetensors_header *header);

/* Given each array's name, dtype and shape, fills in the rest of `header` and returns its bytes,
 * to be freed, or NULL with `problem` set. The data goes in the order given. */
unsigned char *safetensors_format(safetensors_header *header);
