/* A tenant is one connection as the store sees it: a user, two lanes and a table of handles. Only
 * its own thread touches it, except for `cancelled`. */
#pragma once

#include "store/lane.h"
#include "store/poison.h"

#define MAX_UNREPORTED 16

typedef struct counters {
    uint64_t launches, packs, scratch_bytes;
    uint64_t scatters; /* launches that wrote, by picks or marks, into an op's own target */
} counters;

struct tenant {
    store *store;
    account *account;
    atomic_bool cancelled; /* the client has gone, or the daemon is stopping */
    int socket;            /* its client's, open until the tenant has closed; only ever polled */
    lane device, host;
    struct handle *handles;
    struct ticket *tickets; /* tokens that will linger after it; guarded by the tokens' lock */
    counters counters;
    meter meter;

    bool host_in_flight; /* the device lane may be using memory that a client maps, so replies must
                            wait */

    /* If the current request failed by meeting poison, that poison. */
    poison *met;

    /* Failures of queued requests that no reply has carried yet, oldest first. Past the limit they
     * live on as poison alone. */
    poison *unreported[MAX_UNREPORTED];
    int unreported_count;

    /* The latest failure that left no handle to carry it. It explains handles that are missing. */
    poison *stranded;
};

/* `t` must be zeros, but for its store and account. Close it whether or not this succeeds. */
ad_status tenant_open(tenant *t, ad_error *err);
void tenant_close(tenant *t); /* releases everything that it holds */

lane *tenant_lane(tenant *t, ad_placement placement);

/* Whether its client has gone, even if the event loop has yet to notice. Any thread may ask. */
bool tenant_is_gone(const tenant *t);

ad_status tenant_check_cancelled(const tenant *t, ad_error *err);

/* Bracket work on behalf of the client, so that a profiler shows its name and the op's. */
void tenant_range_begin(const tenant *t, const char *op);
void tenant_range_end(const tenant *t);

void tenant_count_failure(tenant *t, const ad_error *err); /* for metrics and the log */

/* Fails the current request with a poison's error. */
ad_status tenant_meet(tenant *t, poison *p, ad_error *err);

/* The poison that stands for the current request's failure, made from `err` if it met none. */
poison *tenant_poison(tenant *t, const ad_error *err);

/* Ends a request that failed. A queued one's failure waits for a sync; a call's is now reported. */
void tenant_settle_failure(tenant *t, bool queued, const ad_error *err);

/* Waits for all work, then fails with the oldest unreported failure. */
ad_status tenant_sync(tenant *t, ad_error *err);
