/* Every call of every chapter fails in turn. Chapters are swept one at a time, which is quick. */
#include <errno.h>
#include <stdio.h>

#include "trial.h"

static void sweep_each(const fault *f, const chapter *chapters) {
    long calls = 0;
    trials_begin();
    for (const chapter *c = chapters; c->name; c++)
        calls += sweep(f, c, 1);
    trials_end();
    printf("%s: %ld calls failed in turn\n", f->name, calls);
    ck_assert_int_gt(calls, 30); /* or the linker has not wrapped them */
}

static const fault daemon_memory = {"the daemon's memory", FAULT_DAEMON_MEMORY, ENOMEM};
static const fault client_memory = {"the client's memory", FAULT_CLIENT_MEMORY, ENOMEM};

TEST_EACH(any_allocation_in_the_daemon_may_fail, 2) {
    sweep_each(&daemon_memory, _i ? name_chapters : array_chapters);
}

TEST_EACH(any_allocation_in_the_client_may_fail, 2) {
    sweep_each(&client_memory, _i ? name_chapters : array_chapters);
}

TEST(a_full_disk_leaves_the_old_version) {
    sweep_each(&(fault){"a full disk", FAULT_DISK, ENOSPC}, name_chapters);
}

TEST(a_disk_that_fails_for_good_leaves_one_whole_version) {
    sweep_each(&(fault){"a broken disk", FAULT_DISK, EIO, .lasting = true}, name_chapters);
}
