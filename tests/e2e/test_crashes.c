/* kill -9 of the daemon during publish. tests/soak runs the long form. Back ends: cpu. */
#include <signal.h>
#include <stdio.h>

#include "process.h"

static const char *const members[] = {"large", "small"};

/* Sizes differ, so a header from one version cannot pass with the data of another. */
static int64_t length_of(int32_t version) {
    return 1 + version % 7 * 60001;
}

static ad_status publish_version(ad_client *c, int32_t version) {
    ad_array *arrays[] = {
        ad_full(c, AD_INT32, AD_SHAPE(length_of(version)), ad_int(version), AD_DEVICE),
        ad_full(c, AD_INT32, AD_SHAPE(3), ad_int(version), AD_HOST)};
    const ad_status status = ad_publish_group("x", 2, members, arrays, AD_DURABLE);
    ad_release(arrays[0]);
    ad_release(arrays[1]);
    return status;
}

static int32_t stored_version(ad_client *c) {
    ad_array *got[2];
    OK(ad_open_group(c, "x", 2, members, got));
    const int32_t version = uniform_value(got[0]);
    ck_assert_int_eq(uniform_value(got[1]), version);
    ck_assert_int_eq(ad_size_of(got[0]), length_of(version));
    return version;
}

TEST(a_killed_daemon_leaves_one_whole_version_no_older_than_the_last_acknowledged) {
    test_daemon d = {0};
    rng r = {9};
    daemon_start(&d);
    ad_client *c = daemon_connect(&d);
    int32_t acknowledged = 0;
    int mid_draft = 0, unacknowledged = 0;
    OK(publish_version(c, acknowledged));
    for (int round = 0; round < scaled(15, 1000); round++) {
        const useconds_t delay = (useconds_t)rng_range(&r, 0, 20000);
        pid_t killer;
        CHILD (killer) {
            usleep(delay);
            kill(d.pid, SIGKILL);
        }
        while (publish_version(c, acknowledged + 1) == AD_OK) {
            if (++acknowledged % 4 == 0)
                ad_grant(c, "x", acknowledged % 8 ? AD_EVERYONE : AD_OWNER_ONLY, 0);
        }
        child_join(killer);
        ck_assert_int_eq(daemon_wait(&d), SIGKILL);
        ad_disconnect(c);
        mid_draft += stored_files(&d, NULL) > 1;

        daemon_start(&d);
        c = daemon_connect(&d);
        const int32_t found = stored_version(c);
        ck_assert(found == acknowledged || found == acknowledged + 1);
        ck_assert_uint_eq(stored_files(&d, NULL), 1);
        unacknowledged += found > acknowledged;
        acknowledged = found;
    }
    printf("%d versions; %d kills left a temporary file, and %d an unacknowledged version.\n",
           acknowledged, mid_draft, unacknowledged);
    fflush(stdout);
    daemon_remove(&d);
}
