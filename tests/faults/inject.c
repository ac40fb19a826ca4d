/* What the linker's --wrap puts in place of the system's calls. It reaches all of arrayd's own
 * code, and not the insides of libc, libuv or OpenBLAS. */
#include "inject.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define DECLARE(name) __typeof__(name) __real_##name, __wrap_##name

fault_plan *active_plan;

__attribute__((constructor)) static void find_plan(void) {
    const char *path = getenv(PLAN_VARIABLE);
    if (!path) return;
    const int file = open(path, O_RDWR | O_CLOEXEC);
    active_plan = mmap(NULL, sizeof *active_plan, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (active_plan == MAP_FAILED) abort();
    close(file);
}

static bool fails(fault_kind kind, const char *call) {
    fault_plan *plan = active_plan;
    if (!plan || plan->kind != kind) return false;
    const long number = ++plan->calls;
    if (number < plan->first || (number > plan->first && !plan->lasting)) return false;
    if (number == plan->first) snprintf(plan->failed_call, sizeof plan->failed_call, "%s", call);
    errno = plan->cause;
    return true;
}

#define WRAP(kind, type, name, failure, parameters, arguments)           \
    DECLARE(name);                                                       \
    type __wrap_##name parameters {                                      \
        return fails(kind, #name) ? (failure) : __real_##name arguments; \
    }

/* ---- Memory -------------------------------------------------------------------------------- */

// clang-format off
WRAP(MEMORY_FAULT, void *, malloc, NULL, (size_t bytes), (bytes))
WRAP(MEMORY_FAULT, void *, calloc, NULL, (size_t count, size_t bytes), (count, bytes))
WRAP(MEMORY_FAULT, void *, realloc, NULL, (void *old, size_t bytes), (old, bytes))
WRAP(MEMORY_FAULT, void *, reallocarray, NULL, (void *old, size_t count, size_t bytes),
     (old, count, bytes))
WRAP(MEMORY_FAULT, void *, aligned_alloc, NULL, (size_t alignment, size_t bytes),
     (alignment, bytes))
WRAP(MEMORY_FAULT, int, posix_memalign, ENOMEM, (void **out, size_t alignment, size_t bytes),
     (out, alignment, bytes))
WRAP(MEMORY_FAULT, char *, strdup, NULL, (const char *text), (text))
WRAP(MEMORY_FAULT, void *, mmap, MAP_FAILED,
     (void *at, size_t bytes, int access, int flags, int file, off_t offset),
     (at, bytes, access, flags, file, offset))
WRAP(MEMORY_FAULT, int, memfd_create, -1, (const char *name, unsigned flags), (name, flags))
WRAP(MEMORY_FAULT, int, pthread_create, EAGAIN,
     (pthread_t *out, const pthread_attr_t *attributes, void *(*start)(void *), void *argument),
     (out, attributes, start, argument))
WRAP(MEMORY_FAULT, int, socketpair, -1, (int domain, int type, int protocol, int ends[2]),
     (domain, type, protocol, ends))

/* ---- The disk ------------------------------------------------------------------------------ */

WRAP(FAULT_DISK, ssize_t, pread, -1, (int file, void *data, size_t bytes, off_t offset),
     (file, data, bytes, offset))
WRAP(FAULT_DISK, int, linkat, -1, (int from, const char *old, int to, const char *name, int flags),
     (from, old, to, name, flags))
WRAP(FAULT_DISK, int, unlinkat, -1, (int directory, const char *name, int flags),
     (directory, name, flags))
WRAP(FAULT_DISK, int, scandirat, -1,
     (int directory, const char *name, struct dirent ***out, int (*keep)(const struct dirent *),
      int (*order)(const struct dirent **, const struct dirent **)),
     (directory, name, out, keep, order))
// clang-format on

static struct stat about(int descriptor, const char *name) {
    struct stat found = {0};
    fstatat(descriptor, name, &found, AT_EMPTY_PATH);
    return found;
}

/* The file and the directory are each named from `descriptor`. */
static void trace(event_kind kind, int descriptor, const char *file, const char *directory) {
    const fault_kind side = MEMORY_FAULT;
    if (!active_plan || !active_plan->tracing || side != FAULT_DAEMON_MEMORY) return;
    const int index = active_plan->event_count++;
    if (index >= MAX_EVENTS) abort();
    active_plan->events[index] =
        (event){kind, about(descriptor, file).st_ino, about(descriptor, directory).st_ino};
}

static mode_t mode_from(int flags, va_list rest) {
    return flags & O_CREAT ? va_arg(rest, mode_t) : 0;
}

DECLARE(openat);
int __wrap_openat(int directory, const char *name, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    const mode_t mode = mode_from(flags, rest);
    va_end(rest);
    return fails(FAULT_DISK, "openat") ? -1 : __real_openat(directory, name, flags, mode);
}

DECLARE(open);
int __wrap_open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    const mode_t mode = mode_from(flags, rest);
    va_end(rest);
    const bool is_memory = strncmp(path, "/proc/self/fd/", strlen("/proc/self/fd/")) == 0;
    return fails(is_memory ? MEMORY_FAULT : FAULT_DISK, "open") ? -1
                                                                : __real_open(path, flags, mode);
}

/* A long write stops half-way, as it may on a disk that is filling up. */
DECLARE(pwrite);
ssize_t __wrap_pwrite(int file, const void *data, size_t bytes, off_t offset) {
    if (fails(FAULT_DISK, "pwrite")) return -1;
    trace(EVENT_WRITE, file, "", "");
    return __real_pwrite(file, data, bytes > 4096 ? bytes / 2 + 1024 : bytes, offset);
}

DECLARE(ftruncate);
int __wrap_ftruncate(int file, off_t bytes) {
    const bool is_memory = about(file, "").st_nlink == 0;
    if (fails(is_memory ? MEMORY_FAULT : FAULT_DISK, "ftruncate")) return -1;
    if (!is_memory) trace(EVENT_WRITE, file, "", "");
    return __real_ftruncate(file, bytes);
}

/* No power is lost here, so the disk itself is spared. */
DECLARE(fsync);
int __wrap_fsync(int file) {
    if (fails(FAULT_DISK, "fsync")) return -1;
    trace(EVENT_SYNC, file, "", "");
    return 0;
}

DECLARE(renameat);
int __wrap_renameat(int from, const char *old, int to, const char *name) {
    if (fails(FAULT_DISK, "renameat") || __real_renameat(from, old, to, name) != 0) return -1;
    trace(EVENT_RENAME, to, name, "");
    return 0;
}

DECLARE(mkdir);
int __wrap_mkdir(const char *path, mode_t mode) {
    if (fails(FAULT_DISK, "mkdir") || __real_mkdir(path, mode) != 0) return -1;
    char parent[PATH_MAX];
    snprintf(parent, sizeof parent, "%s/..", path);
    trace(EVENT_MKDIR, AT_FDCWD, path, parent);
    return 0;
}

DECLARE(sendmsg);
ssize_t __wrap_sendmsg(int socket, const struct msghdr *message, int flags) {
    trace(EVENT_REPLY, socket, "", "");
    return __real_sendmsg(socket, message, flags);
}
