/* The header of NumPy's .npy format, versions 1 to 3. Pure functions over bytes. */
#pragma once

#include "header.h"

#define NPY_MAX_HEADER_BYTES (1 << 20)

typedef struct npy_header {
    size_t header_bytes; /* from the start of the file to the data */
    int64_t data_bytes;
    ad_dtype dtype;
    ad_shape shape;
    bool fortran_order;
    int swap_width;    /* reverse each run of this many bytes to get native numbers; 0 if native */
    char problem[200]; /* may quote the file, control characters included */
} npy_header;

/* Parses the first `size` bytes of a file, which may be 0. It never asks for a byte beyond a valid
 * header, so a pipe can be read without looking ahead. */
header_verdict npy_parse(const unsigned char *bytes, size_t size, npy_header *header);

typedef struct npy_text {
    size_t size;
    char bytes[512]; /* enough for AD_MAX_RANK lengths of 19 digits */
} npy_text;

/* The header of a row-major, native array. False for a dtype that the format cannot name. */
bool npy_format(ad_dtype dtype, ad_shape shape, npy_text *text);
