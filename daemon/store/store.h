/* What all connections share. */
#pragma once

#include "backend.h"
#include "store/ledger.h"
#include "store/meter.h"

typedef struct store {
    backend *device, *host; /* one and the same when there is no GPU */
    ledger ledger;
    roster roster;
    struct names *names;
    struct tokens *tokens;
    atomic_bool stopping;
} store;
