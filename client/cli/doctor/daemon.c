/* The way to the daemon: its socket, the right to use it, and what answers there. */
#include "accounts.h"
#include "doctor.h"
#include "wire/address.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool check_permissions(const char *path, const struct stat *about) {
    const account_name group = group_name(about->st_gid), me = user_name(geteuid());
    const bool allowed = eaccess(path, W_OK) == 0;
    char fix[300] = "Ask its owner for access; under systemd, set SocketMode in arrayd@.socket.";
    if (about->st_mode & S_IWGRP)
        snprintf(fix, sizeof fix, "As root, run 'usermod -aG %s %s'; then log in again.",
                 group.text, me.text);
    finding(allowed ? PASS : FAILURE, "permissions", allowed ? NULL : fix,
            "%s may %sconnect: mode %04o, owner %s, group %s", me.text, allowed ? "" : "not ",
            about->st_mode & ALLPERMS, user_name(about->st_uid).text, group.text);
    return allowed;
}

static bool check_socket(const char *path) {
    struct stat about;
    if (stat(path, &about) != 0) {
        const int cause = errno;
        finding(FAILURE, "socket",
                cause == EACCES ? "Ask for the right to search each directory on that path."
                                : "Start arrayd there, or correct --socket or ARRAYD_SOCKET. In a "
                                  "container, mount the socket's directory.",
                "%s: %s", path, strerror(cause));
        return false;
    }
    if (!S_ISSOCK(about.st_mode)) {
        finding(FAILURE, "socket", "Correct the path, or remove that file and start arrayd.",
                "%s is not a socket", path);
        return false;
    }
    finding(PASS, "socket", NULL, "%s", path);
    return check_permissions(path, &about);
}

static bool check_address(const char *socket) {
    struct sockaddr_un address;
    const char *own_gpu = NULL;
    ad_error err;
    if (find_daemon(socket, NULL, &address, &own_gpu, &err) != AD_OK) {
        finding(FAILURE, "socket", "Correct --socket, ARRAYD_SOCKET or ARRAYD_GPU.", "%s",
                err.message);
        return false;
    }
    if (!own_gpu) return check_socket(address.sun_path);
    finding(NOTE, "socket", "To share the GPU between users: systemctl enable --now arrayd.target",
            "there is no system daemon, so this user's own serves %s", address.sun_path);
    return true;
}

bool check_daemon(const char *socket, ad_info *info) {
    if (!check_address(socket)) return false;
    ad_client *client = ad_connect(socket);
    const bool answers = ad_get_info(client, info) == AD_OK;
    if (answers)
        finding(PASS, "daemon", NULL, "arrayd %s on %s: %s", info->version, info->backend,
                info->device);
    else
        finding_from_library("daemon");
    ad_disconnect(client);
    if (answers && strcmp(info->version, ARRAYD_VERSION) != 0)
        finding(NOTE, "daemon", "After an upgrade: systemctl try-restart 'arrayd@*.service'",
                "arrayctl has another version, " ARRAYD_VERSION);
    return answers;
}

/* The daemon lists a library that it lacks last, as "no OP: the reason". */
void check_libraries_of(const ad_info *info) {
    const char *missing = strstr(info->libraries, ", no ");
    finding(PASS, "libraries", NULL, "%.*s",
            (int)(missing ? (size_t)(missing - info->libraries) : strlen(info->libraries)),
            info->libraries);
    if (missing)
        finding(FAILURE, "libraries", "Install it where the daemon runs, and restart arrayd.", "%s",
                missing + strlen(", "));
}
