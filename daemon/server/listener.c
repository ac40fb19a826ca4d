#include "server/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "store/directory.h"
#include "wire/address.h"

static ad_status cannot(const char *verb, const char *path, ad_error *err) {
    return fail(err, AD_INVALID_ARGUMENT, "cannot %s %s: %s.", verb, path, errno_text(errno).text);
}

static int new_socket(void) {
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static ad_status clear_stale(const struct sockaddr_un *address, ad_error *err) {
    const char *path = address->sun_path;
    struct stat about;
    if (lstat(path, &about) != 0) return AD_OK;
    if (!S_ISSOCK(about.st_mode))
        return fail_hint(err, AD_INVALID_ARGUMENT, "Remove it, or choose another --socket.",
                         "%s exists and is not a socket.", path);

    const int probe = new_socket();
    if (probe < 0) return cannot("probe", path, err);
    const int cause =
        connect(probe, (const struct sockaddr *)address, sizeof *address) == 0 ? 0 : errno;
    close(probe);
    if (cause == 0 || cause == EAGAIN)
        return fail_hint(err, AD_INVALID_ARGUMENT, "Stop it, or choose another --socket.",
                         "another daemon is already serving %s.", path);
    errno = cause;
    if (cause != ECONNREFUSED) return cannot("probe", path, err);
    return unlink(path) == 0 ? AD_OK : cannot("replace the stale socket", path, err);
}

static ad_status claim(listener *l, const struct sockaddr_un *address, ad_error *err) {
    TRY(clear_stale(address, err));
    l->socket = new_socket();
    /* Anyone who can reach the directory may connect; what they may do follows from their user. */
    const mode_t mask = umask(S_IXUSR | S_IXGRP | S_IXOTH);
    const bool bound =
        l->socket >= 0 && bind(l->socket, (const struct sockaddr *)address, sizeof *address) == 0;
    umask(mask);
    if (!bound || lstat(l->path, &l->identity) != 0 || listen(l->socket, SOMAXCONN) != 0)
        return cannot("listen on", l->path, err);
    return AD_OK;
}

ad_status listener_open(listener *l, const char *path, ad_error *err) {
    *l = (listener){.socket = -1, .path = path};
    struct sockaddr_un address, copy;
    TRY(socket_address(path, &address, err));
    copy = address;
    const char *parent_path = dirname(copy.sun_path);
    TRY(directory_make(parent_path, S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH, err));

    /* Without the lock, two daemons could each find the socket stale and replace the other's. */
    const int parent = open(parent_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0) return cannot("open", parent_path, err);
    const ad_status status =
        flock(parent, LOCK_EX) == 0 ? claim(l, &address, err) : cannot("lock", parent_path, err);
    close(parent);
    if (status != AD_OK) listener_close(l);
    return status;
}

void listener_close(listener *l) {
    if (l->socket < 0) return;
    struct stat about;
    if (lstat(l->path, &about) == 0 && about.st_dev == l->identity.st_dev &&
        about.st_ino == l->identity.st_ino)
        unlink(l->path);
    close(l->socket);
    l->socket = -1;
}
