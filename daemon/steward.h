/* The event loop, and the daemon's life on it: signals, reloads, housekeeping, the status line and
 * the idle exit. Whatever can block goes to libuv's threads. */
#pragma once

#include "service.h"

/* Serves until a signal or idleness stops it, and returns when every connection is gone. It fails
 * only before it serves. A reload replaces what *chosen holds. */
ad_status steward_run(service *daemon, options *chosen, ad_error *err);
