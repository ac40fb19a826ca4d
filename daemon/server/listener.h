/* Claiming the socket path, and giving it up. */
#pragma once

#include <sys/stat.h>

#include "rules/error.h"

typedef struct listener {
    int socket; /* listening and non-blocking, or -1 */
    const char *path;
    struct stat identity; /* of the file that this daemon made */
} listener;

/* Replaces a stale socket. Refuses if a daemon answers there, or if the path is any other file. */
ad_status listener_open(listener *l, const char *path, ad_error *err);
void listener_close(listener *l); /* may be called again */
