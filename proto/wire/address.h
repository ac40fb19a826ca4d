/* Where a daemon listens. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "rules/error.h"

/* Refuses a path that is empty or does not fit. */
ad_status socket_address(const char *path, struct sockaddr_un *out, ad_error *err);

const char *socket_from_environment(void); /* $ARRAYD_SOCKET, or NULL if that is unset or empty */

typedef ad_status gpu_address_fn(const char *gpu, struct sockaddr_un *out, ad_error *err);

gpu_address_fn system_socket_address; /* /run/arrayd/gpuN.sock */
gpu_address_fn
    user_socket_address; /* gpuN.sock in $XDG_RUNTIME_DIR/arrayd, else in /tmp/arrayd-UID */

/* Where a client connects. With neither `socket` nor `gpu` the environment says. Sets *own_gpu only
 * if the daemon is this user's own. A setuid program starts none. */
ad_status find_daemon(const char *socket, const char *gpu, struct sockaddr_un *address,
                      const char **own_gpu, ad_error *err);
