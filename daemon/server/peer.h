/* Who is at the other end of a socket, by the kernel's word and never the client's. */
#pragma once

#include "store/meter.h"
#include "store/names.h"

/* On success the caller frees who->groups. */
ad_status peer_credentials(int socket, credentials *who, ad_error *err);

/* Marks the daemon's end of a socket pair, whose other end is for a process yet to be forked. */
void peer_expect_child(int socket);

/* Puts the client on the roster. For a forked child, it waits for its first bytes to learn its pid.
 */
void peer_enrol(int socket, uid_t user, roster *all, meter *m);
