/* Compiled kernels on disk, one file each, so that a restart compiles nothing. Any thread or
 * process may use a directory at any time. A file that is missing, damaged or cannot be written
 * costs a compile and nothing more, so nothing here fails. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct blob {
    char *data; /* from malloc() */
    size_t bytes;
} blob;

typedef struct disk_cache {
    const char *directory;
    _Atomic size_t limit_bytes; /* past this, the files unused for longest go */
} disk_cache;

bool disk_cache_read(const disk_cache *c, const char *key, blob *value);
void disk_cache_write(const disk_cache *c, const char *key, blob value);
