#include "cuda/disk_cache.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>
#include <xxhash.h>

/* A file holds the value, the whole key, and a checksum of the value. The key is there because
 * clients shape it, and could make two hashes collide. */
typedef uint64_t checksum;

static void path_of(const disk_cache *c, const char *key, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/%016" PRIx64 ".kernel", c->directory,
             XXH3_64bits(key, strlen(key)));
}

static bool is_intact(const char *contents, size_t value_bytes, const char *key) {
    const checksum sum = XXH3_64bits(contents, value_bytes);
    return memcmp(contents + value_bytes, key, strlen(key)) == 0 &&
           memcmp(contents + value_bytes + strlen(key), &sum, sizeof sum) == 0;
}

bool disk_cache_read(const disk_cache *c, const char *key, blob *value) {
    char path[PATH_MAX];
    path_of(c, key, path);
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return false;

    struct stat info;
    const size_t bytes = fstat(fd, &info) == 0 ? (size_t)info.st_size : 0;
    const size_t trailer = strlen(key) + sizeof(checksum);
    char *contents = bytes > trailer && bytes <= c->limit_bytes ? malloc(bytes) : NULL;
    const bool found = contents && read(fd, contents, bytes) == (ssize_t)bytes &&
                       is_intact(contents, bytes - trailer, key);
    if (found) {
        futimens(fd, NULL);
        *value = (blob){contents, bytes - trailer};
    } else {
        free(contents);
    }
    close(fd);
    return found;
}

typedef struct cached_file {
    const char *path;
    int64_t used; /* nanoseconds */
    size_t bytes;
} cached_file;

static int newest_first(const void *a, const void *b) {
    const cached_file *x = a, *y = b;
    return (x->used < y->used) - (x->used > y->used);
}

/* The pattern also takes in the temporary files that a killed daemon left. */
static void enforce_limit(const disk_cache *c) {
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/*.kernel*", c->directory);
    glob_t found = {0};
    cached_file *files = NULL;
    if (glob(pattern, GLOB_NOSORT, NULL, &found) == 0)
        files = calloc(found.gl_pathc, sizeof *files);
    if (files) {
        size_t count = 0, total = 0;
        for (size_t i = 0; i < found.gl_pathc; i++) {
            struct stat info;
            if (stat(found.gl_pathv[i], &info) != 0) continue;
            const int64_t used = info.st_mtim.tv_sec * 1000000000 + info.st_mtim.tv_nsec;
            files[count++] = (cached_file){found.gl_pathv[i], used, (size_t)info.st_size};
        }
        qsort(files, count, sizeof *files, newest_first);
        for (size_t i = 0; i < count; i++) {
            total += files[i].bytes;
            if (total > c->limit_bytes) unlink(files[i].path);
        }
    }
    free(files);
    globfree(&found);
}

void disk_cache_write(const disk_cache *c, const char *key, blob value) {
    char path[PATH_MAX], temporary[PATH_MAX];
    path_of(c, key, path);
    snprintf(temporary, sizeof temporary, "%s.XXXXXX", path);
    const int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0) return;

    checksum sum = XXH3_64bits(value.data, value.bytes);
    const struct iovec parts[] = {
        {value.data, value.bytes}, {(void *)key, strlen(key)}, {&sum, sizeof sum}};
    const bool whole = writev(fd, parts, 3) == (ssize_t)(value.bytes + strlen(key) + sizeof sum);
    close(fd);
    if (!whole || rename(temporary, path) != 0) unlink(temporary);
    enforce_limit(c);
}
