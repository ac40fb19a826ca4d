/* All chapters as one run of one client, in which every call fails in turn: once, and for good. */
#include <errno.h>
#include <stdio.h>

#include "trial.h"

#define MAX_CHAPTERS 64

static const fault faults[] = {
    {"the daemon's memory, once", FAULT_DAEMON_MEMORY, ENOMEM},
    {"the daemon's memory, for good", FAULT_DAEMON_MEMORY, ENOMEM, .lasting = true},
    {"the client's memory, once", FAULT_CLIENT_MEMORY, ENOMEM},
    {"the client's memory, for good", FAULT_CLIENT_MEMORY, ENOMEM, .lasting = true},
    {"ENOSPC, once", FAULT_DISK, ENOSPC},
    {"ENOSPC, for good", FAULT_DISK, ENOSPC, .lasting = true},
    {"EIO, once", FAULT_DISK, EIO},
    {"EIO, for good", FAULT_DISK, EIO, .lasting = true},
};

static void sweep_all(const fault *f) {
    chapter all[MAX_CHAPTERS];
    size_t count = 0;
    for (const chapter *c = array_chapters; c->name; c++)
        all[count++] = *c;
    for (const chapter *c = name_chapters; c->name; c++)
        all[count++] = *c;
    trials_begin();
    const long calls = sweep(f, all, count);
    trials_end();
    printf("%s: %ld calls failed in turn\n", f->name, calls);
    ck_assert_int_gt(calls, 30);
}

TEST_EACH(daemon_memory, 2) {
    sweep_all(&faults[_i]);
}

TEST_EACH(client_memory, 2) {
    sweep_all(&faults[2 + _i]);
}

TEST_EACH(disk, 4) {
    sweep_all(&faults[4 + _i]);
}
