/* GET /metrics over HTTP, on the event loop. It is all the HTTP that a scraper needs: one request a
 * connection, bounded in size, time and number. */
#pragma once

#include <uv.h>

#include "options.h"
#include "store/store.h"

typedef struct exporter {
    store *store;
    network_address address;
    struct scrape_listener *listener; /* or NULL */
    struct scrape *scrapes;           /* oldest first */
    int scrape_count;
} exporter;

/* Moves to `address`, which may be none. On failure it listens where it did before. */
ad_status exporter_listen(exporter *e, uv_loop_t *loop, const network_address *address,
                          ad_error *err);

void exporter_close(exporter *e); /* the loop must run on, to finish closing */
