/* Where a daemon listens. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "rules/error.h"

/* Refuses a path that is empty or does not fit. */
ad_status socket_address(const char *path, struct sockaddr_un *out, ad_error *err);

/* $ARRAYD_SOCKET, or else the system daemon's socket for this GPU. */
ad_status default_socket_address(const char *gpu, struct sockaddr_un *out, ad_error *err);
