/* The event loop. It accepts connections, notices hang-ups, reaps threads, keeps house and stops on
 * a signal. It never blocks and never touches the device. */
#pragma once

#include "server/connection.h"
#include "server/listener.h"

/* Serves until SIGTERM or SIGINT, and returns when every connection is gone. `janitor` is a tenant
 * with no client, for freeing what has expired. */
ad_status server_run(listener *entrance, tenant *janitor, ad_error *err);

/* Starts a connection's thread. On success the server owns the connection and its socket. Any
 * thread may call it. */
ad_status server_start(connection *c, ad_error *err);
