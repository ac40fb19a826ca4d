/* Many clients, and many deaths. tests/soak runs the long forms. Back ends: cpu, deferred. */
#include <stdio.h>
#include <stdlib.h>

#include "process.h"

/* malloc() and the C library's cache of thread stacks keep some. A leak of 1 KiB a cycle shows. */
#define RESIDENT_SLACK_KIB 8192

typedef struct footprint {
    int64_t threads, descriptors;
} footprint;

static footprint footprint_when_idle(void) {
    /* The first token to expire shows that the janitor has run, and so that its threads exist. */
    ad_array *x = filled(client(), 1, 0, AD_DEVICE);
    OK(ad_share(x, AD_ACCESS_READ, 1, &(ad_token){""}));
    ad_release(x);
    EVENTUALLY(info_of(client()).user_handles == 0 && info_of(client()).connections == 1);
    const pid_t daemon = shared_daemon()->pid;
    return (footprint){process_status(daemon, "Threads"), process_descriptors(daemon)};
}

static void assert_back_to(footprint idle) {
    const pid_t daemon = shared_daemon()->pid;
    EVENTUALLY(info_of(client()).connections == 1);
    const ad_info info = info_of(client());
    ck_assert_uint_eq(info.device_bytes_used + info.host_bytes_used + info.user_handles, 0);
    EVENTUALLY(process_status(daemon, "Threads") == idle.threads);
    EVENTUALLY(process_descriptors(daemon) == idle.descriptors);
}

static void compute_own_answer(ad_client *c, int32_t id) {
    ad_array *table = ad_open(c, "ones"),
             *mine = ad_full(c, AD_FLOAT32, AD_SHAPE(64, 64), ad_int(id), AD_DEVICE);
    ad_array *product = ad_sort(ad_matmul(mine, table), 0, AD_ASCENDING);
    ck_assert_int_eq(uniform_value(ad_cast(product, AD_INT32)), 64 * id);
}

static void publish_ones(void) {
    ad_array *x = ad_full(client(), AD_FLOAT32, AD_SHAPE(64, 64), ad_int(1), AD_DEVICE);
    OK(ad_publish("ones", x, AD_TRANSIENT));
    ad_release(x);
    OK(ad_sync(client()));
}

static void crowd(void) {
    const int count = (int)scaled(100, 1000);
    const channel connected = channel_open(), go = channel_open();
    pid_t *children = MUST(calloc((size_t)count, sizeof *children));
    for (int id = 0; id < count; id++)
        CHILD (children[id]) {
            ad_client *c = daemon_connect(shared_daemon());
            channel_post(connected);
            channel_await(go);
            compute_own_answer(c, id);
        }
    for (int id = 0; id < count; id++)
        channel_await(connected);
    ck_assert_uint_eq(info_of(client()).connections, (uint64_t)count + 1);
    for (int id = 0; id < count; id++)
        channel_post(go);
    for (int id = 0; id < count; id++)
        child_join(children[id]);
    free(children);
}

static void work_until_killed(channel working, int32_t id) {
    static int32_t bulk[100000];
    ad_client *c = daemon_connect(shared_daemon());
    compute_own_answer(c, id);
    channel_post(working);
    for (int step = id;; step++) {
        ad_array *x = ad_upload(c, AD_INT32, AD_SHAPE(LENGTH_OF(bulk)), bulk, sizeof bulk);
        ad_array *host = step % 2 ? ad_to(x, AD_HOST) : NULL;
        if (host) MUST(ad_host_data(host));
        if (step % 3 == 0) OK(ad_publish("last", x, step % 2 ? AD_DURABLE : AD_TRANSIENT));
        pid_t child;
        if (step % 16 == 0)
            CHILD (child) {
            }
        ad_release(MUST(ad_sort(x, 0, AD_ASCENDING)));
    }
}

static void kill_workers(int64_t count, rng *r) {
    const channel working = channel_open();
    for (int32_t id = 0; id < count; id++) {
        pid_t worker;
        CHILD (worker)
            work_until_killed(working, id);
        channel_await(working);
        usleep((useconds_t)rng_range(r, 0, 2000));
        child_kill(worker);
    }
    EVENTUALLY(info_of(client()).connections == 1);
    publish_filled(client(), "last", 1, 0, AD_TRANSIENT);
    OK(ad_remove(client(), "last"));
}

static int64_t resident_kib_once_trimmed(void) {
    sleep(3); /* an idle pool gives its memory back within two of the janitor's rounds */
    return process_status(shared_daemon()->pid, "VmRSS");
}

TEST(a_crowd_gets_right_answers_and_killed_clients_leave_nothing_behind) {
    const footprint idle = footprint_when_idle();
    const bool soak = scaled(false, true);
    rng r = {1};
    publish_ones();
    kill_workers(scaled(0, 500), &r); /* so that the allocator's caches are warm */
    const int64_t resident = soak ? resident_kib_once_trimmed() : 0;
    kill_workers(scaled(50, 10000), &r);
    if (soak) {
        const int64_t after = resident_kib_once_trimmed();
        printf("Resident: %lld KiB before 10,000 kills, %lld after.\n", (long long)resident,
               (long long)after);
        ck_assert_int_le(after, resident + RESIDENT_SLACK_KIB);
    }
    crowd();
    OK(ad_remove(client(), "ones"));
    assert_back_to(idle);
    ck_assert_uint_eq(stored_files(shared_daemon(), NULL), 0);
    if (soak)
        printf("After 1,000 clients at once: %lld KiB, and %lld threads and %lld descriptors as "
               "before.\n",
               (long long)resident_kib_once_trimmed(), (long long)idle.threads,
               (long long)idle.descriptors);
    fflush(stdout);
}
