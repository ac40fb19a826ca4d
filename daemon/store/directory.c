#include "store/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Returns 0 or an errno value. */
static int make_one(const char *path, mode_t mode) {
    struct stat about;
    if (stat(path, &about) == 0) return S_ISDIR(about.st_mode) ? 0 : ENOTDIR;
    if (mkdir(path, mode) != 0 && errno != EEXIST) return errno;

    char parent_path[PATH_MAX];
    snprintf(parent_path, sizeof parent_path, "%s", path);
    const int parent = open(dirname(parent_path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0) return errno;
    const int cause = fsync(parent) == 0 ? 0 : errno;
    close(parent);
    return cause;
}

ad_status directory_make(const char *path, mode_t mode, ad_error *err) {
    char prefix[PATH_MAX];
    const size_t length = strlen(path);
    int cause = length < sizeof prefix ? 0 : ENAMETOOLONG;
    for (size_t end = 1; end <= length && !cause; end++) {
        if (end < length && path[end] != '/') continue;
        snprintf(prefix, sizeof prefix, "%.*s", (int)end, path);
        cause = make_one(prefix, mode);
    }
    if (!cause) return AD_OK;
    return fail(err, AD_STORAGE_ERROR, "cannot make the directory %.120s: %s.", path,
                errno_text(cause).text);
}
