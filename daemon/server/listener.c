#include "server/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "server/connection.h"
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

static bool is_listening(int descriptor) {
    return sd_is_socket_unix(descriptor, SOCK_STREAM, true, NULL, 0) > 0;
}

static bool from_library; /* then no one else holds the socket */

int listener_inherit(void) {
    int socket = 0;
    if (sd_listen_fds(true) > 0 && is_listening(SD_LISTEN_FDS_START)) {
        socket = SD_LISTEN_FDS_START;
    } else if ((from_library = is_listening(STDIN_FILENO))) {
        unsetenv("NOTIFY_SOCKET"); /* these were meant for the client */
        unsetenv("WATCHDOG_USEC");
        socket = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        if (socket < 0 || !freopen("/dev/null", "r", stdin)) return 0;
    }
    if (socket) fcntl(socket, F_SETFL, O_NONBLOCK);
    return socket;
}

void listener_turn_away(int socket, const ad_error *why) {
    ad_error err;
    error_set(&err, why->code, "arrayd could not start: %s", why->message);
    error_hint(&err, AD_FIX_NONE, "%s", why->hint);
    error_name_op(&err, "connect");
    if (from_library)
        shutdown(socket, SHUT_RD); /* no one may join the queue after its last client */
    for (int left = SOMAXCONN, client;
         left > 0 && (client = accept4(socket, NULL, NULL, SOCK_CLOEXEC)) >= 0; left--) {
        connection_refuse(client, &err);
        close(client);
    }
}

void listener_adopt(listener *l, const char *path, int inherited_socket) {
    *l = (listener){.socket = inherited_socket, .path = path, .inherited = true};
    lstat(path, &l->identity);
}

bool listener_is_reachable(const listener *l) {
    struct stat about;
    return lstat(l->path, &about) == 0 && about.st_dev == l->identity.st_dev &&
           about.st_ino == l->identity.st_ino;
}

/* The library holds the lock on the directory while it connects. So with the lock, a client is
 * either in the socket's queue already or will find the daemon gone, and its files unlocked. */
bool listener_bar(const listener *l) {
    struct sockaddr_un copy;
    snprintf(copy.sun_path, sizeof copy.sun_path, "%s", l->path);
    const int parent = open(dirname(copy.sun_path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0) return errno == ENOENT; /* then no client can come, as after a logout */
    struct pollfd queue = {.fd = l->socket, .events = POLLIN};
    if (flock(parent, LOCK_EX | LOCK_NB) == 0 && poll(&queue, 1, 0) == 0) return true;
    close(parent);
    return false;
}

void listener_close(listener *l) {
    if (l->socket < 0) return;
    if (!l->inherited && listener_is_reachable(l)) unlink(l->path);
    close(l->socket);
    l->socket = -1;
}
