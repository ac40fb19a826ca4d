/* Everything that a running daemon owns, put together and taken apart. */
#pragma once

#include "options.h"
#include "server/server.h"

typedef struct service {
    listener entrance;
    pool *workers;
    char cache_dir[PATH_MAX];
    amounts most; /* that the machine allows, whatever the settings say */
    store store;
    tenant janitor;
} service;

/* Close it whether or not this succeeds. `chosen` must outlive it, and it must not move. */
ad_status service_open(service *s, const options *chosen, ad_error *err);
void service_close(service *s);

/* Applying settings takes two steps, so that nothing changes until nothing can fail. The first
 * works out the limits and quotas, and the second takes them over. */
ad_status service_policy(const service *s, const options *chosen, policy *out, ad_error *err);
void service_configure(service *s, const options *chosen, policy rules);
