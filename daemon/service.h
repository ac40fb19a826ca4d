/* Everything that a running daemon owns, put together and taken apart. */
#pragma once

#include "options.h"
#include "server/server.h"

typedef struct service {
    listener entrance;
    pool *workers;
    char cache_dir[PATH_MAX];
    store store;
    tenant janitor;
} service;

/* Close it whether or not this succeeds. `chosen` must outlive it, and it must not move. */
ad_status service_open(service *s, const options *chosen, ad_error *err);
void service_close(service *s);
