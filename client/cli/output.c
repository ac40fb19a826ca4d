#include "output.h"

#include "report.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40 }; /* as in the kernel */

static char temporary[PATH_MAX + sizeof ".arrayctl-XXXXXX"];
static volatile sig_atomic_t temporary_exists;

static void remove_temporary_and_die(int number) {
    if (temporary_exists) unlink(temporary);
    raise(number); /* SA_RESETHAND has restored the default action */
}

/* Returns the signals that it handles. One that the parent ignores, as nohup does, stays so. */
static sigset_t clean_up_on_signals(void) {
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE};
    const struct sigaction action = {.sa_handler = remove_temporary_and_die,
                                     .sa_flags = SA_RESETHAND};
    sigset_t handled;
    sigemptyset(&handled);
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++) {
        struct sigaction previous;
        sigaction(fatal[i], NULL, &previous);
        if (previous.sa_handler == SIG_IGN) continue;
        sigaction(fatal[i], &action, NULL);
        sigaddset(&handled, fatal[i]);
    }
    return handled;
}

/* The length of `path` up to and including its last slash. */
static int directory_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

/* The descriptor of this process that `path` stands for, or -1. /dev/stdout links to one. */
static int descriptor_named(const char *path) {
    static const char *const directories[] = {"/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < sizeof directories / sizeof *directories; i++) {
        const size_t length = strlen(directories[i]);
        if (strncmp(path, directories[i], length) != 0) continue;
        char *end;
        const long number = strtol(path + length, &end, 10);
        if (end > path + length && !*end && number >= 0 && number <= INT_MAX) return (int)number;
    }
    return -1;
}

/* Unlike realpath(), this also follows a link to a file that does not exist yet, and stops at the
 * name of a descriptor. Sets errno on failure. */
static bool follow_links(const char *path, char target[PATH_MAX]) {
    char link[PATH_MAX];
    int kept = 0;
    for (int links = 0; links <= MAX_LINKS; links++) {
        if (snprintf(target + kept, (size_t)(PATH_MAX - kept), "%s", path) >= PATH_MAX - kept) {
            errno = ENAMETOOLONG;
            return false;
        }
        if (descriptor_named(target) >= 0) return true;
        const ssize_t length = readlink(target, link, sizeof link - 1);
        if (length < 0) return errno == EINVAL || errno == ENOENT;
        link[length] = '\0';
        path = link;
        kept = link[0] == '/' ? 0 : directory_length(target);
    }
    errno = ELOOP;
    return false;
}

static mode_t new_file_mode(void) {
    const mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

/* `existing` describes the file to be replaced, or is NULL. */
static bool open_temporary(output *out, const struct stat *existing) {
    snprintf(temporary, sizeof temporary, "%.*s.arrayctl-XXXXXX", directory_length(out->target),
             out->target);
    const sigset_t handled = clean_up_on_signals();
    sigset_t previous;
    sigprocmask(SIG_BLOCK, &handled, &previous);
    out->fd = mkostemp(temporary, O_CLOEXEC);
    temporary_exists = out->fd >= 0;
    sigprocmask(SIG_SETMASK, &previous, NULL);
    if (out->fd < 0) return report_errno(out->name, "create a file in its directory");

    mode_t mode = existing ? existing->st_mode & ACCESSPERMS : new_file_mode();
    /* Only root can keep another's ownership. If even the group cannot be kept, its rights must not
     * pass to ours. */
    if (existing && fchown(out->fd, existing->st_uid, existing->st_gid) != 0 &&
        fchown(out->fd, (uid_t)-1, existing->st_gid) != 0)
        mode &= ~(mode_t)S_IRWXG;
    return fchmod(out->fd, mode) == 0 || report_errno(out->name, "set its mode");
}

bool output_open(output *out, const char *path) {
    const bool standard = strcmp(path, "-") == 0;
    *out = (output){.name = standard ? "standard output" : path, .fd = -1};
    if (!follow_links(standard ? "/dev/fd/1" : path, out->target))
        return report_errno(out->name, "write");
    signal(SIGXFSZ, SIG_IGN); /* so that passing a file size limit is an ordinary error */

    const int descriptor = descriptor_named(out->target);
    struct stat existing;
    if (descriptor >= 0)
        out->fd = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    else if (stat(out->target, &existing) != 0)
        return open_temporary(out, NULL);
    else if (!S_ISREG(existing.st_mode))
        out->fd = open(out->target, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    else if (access(out->target, W_OK) == 0) /* rename() would replace a read-only file too */
        return open_temporary(out, &existing);

    if (out->fd < 0) return report_errno(out->name, "write");
    if (isatty(out->fd)) {
        report(out->name, "is a terminal, and .npy is binary; name a file or use a pipe");
        return false;
    }
    return true;
}

bool output_write(output *out, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        const ssize_t count = write(out->fd, (const char *)data + done, size - done);
        if (count < 0) return report_errno(out->name, "write");
        done += (size_t)count;
    }
    return true;
}

bool output_commit(output *out) {
    if (!temporary_exists) return true;
    if (fsync(out->fd) != 0) return report_errno(out->name, "write");
    if (rename(temporary, out->target) != 0) return report_errno(out->name, "replace");
    temporary_exists = false;
    return true;
}

void output_close(output *out) {
    if (temporary_exists) unlink(temporary);
    temporary_exists = false;
    if (out->fd >= 0) close(out->fd);
    out->fd = -1;
}
