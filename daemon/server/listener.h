/* Claiming the socket path, and giving it up. */
#pragma once

#include <sys/stat.h>

#include "rules/error.h"

typedef struct listener {
    int socket; /* listening and non-blocking, or -1 */
    const char *path;
    bool inherited;       /* then the file is not this daemon's to remove */
    struct stat identity; /* of the socket's file */
} listener;

/* Gives the listening socket that systemd passed, or that libarrayd passed as stdin, or 0. Call it
 * before any thread starts. */
int listener_inherit(void);

/* Tells the clients that are waiting on a listening socket why the daemon did not start. */
void listener_turn_away(int socket, const ad_error *why);

/* Replaces a stale socket. Refuses if a daemon answers there, or if the path is any other file. */
ad_status listener_open(listener *l, const char *path, ad_error *err);
void listener_adopt(listener *l, const char *path, int inherited_socket);

/* False once the file has been removed or replaced, as a runtime directory is at logout. */
bool listener_is_reachable(const listener *l);

/* Keeps libarrayd from connecting, or starting another daemon, until this process has ended. Fails,
 * changing nothing, if a client is on its way or waiting. */
bool listener_bar(const listener *l);

void listener_close(listener *l); /* may be called again */
