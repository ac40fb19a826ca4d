/* What a child of fork() inherits. Back ends: cpu, deferred. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "process.h"

TEST(a_childs_views_share_one_snapshot_that_the_parent_never_sees) {
    ad_array *x = ramp(client(), AD_INT32, AD_SHAPE(4)),
             *other = ramp(client(), AD_INT32, AD_SHAPE(2));
    ad_array *evens = ad_slice(x, 0, 0, 4, 2), *backwards = MUST(ad_flip(x, 0));
    pid_t child;
    CHILD (child) {
        OK(ad_fill(evens, ad_int(9)));
        ASSERT_VALUES(backwards, 3, 9, 1, 9);
        ASSERT_VALUES(other, 0, 1);
        ad_release(x);
        OK(ad_disconnect(client()));
    }
    child_join(child);
    ASSERT_VALUES(x, 0, 1, 2, 3);
}

TEST(host_arrays_and_their_mappings_stay_shared) {
    ad_array *mapped = filled(client(), 2, 0, AD_HOST), *unmapped = filled(client(), 2, 0, AD_HOST);
    int32_t *values = MUST(ad_host_data(mapped));
    pid_t child;
    CHILD (child) {
        values[1] = 5;
        OK(ad_fill(unmapped, ad_int(6)));
    }
    child_join(child);
    ASSERT_VALUES(mapped, 0, 5);
    ASSERT_VALUES(unmapped, 6, 6);
}

TEST(a_child_and_a_grandchild_work_on_after_their_parents_exit_at_once) {
    const channel go = channel_open(), answers = channel_open();
    pid_t parent, child, grandchild;
    CHILD (parent) {
        ad_array *x = filled(client(), 100, 1, AD_DEVICE),
                 *host = filled(client(), 100, 3, AD_HOST);
        const int32_t *mapped = MUST(ad_host_data(host));
        CHILD (child) {
            OK(ad_fill(x, ad_int(2))); /* still queued at the next fork */
            CHILD (grandchild) {
                channel_await(go);
                channel_send(answers, (int32_t[]){uniform_value(x), mapped[99]}, 8);
            }
        }
    }
    child_join(parent);
    EVENTUALLY(info_of(client()).connections == 2);
    channel_post(go);
    int32_t got[2];
    channel_receive(answers, got, sizeof got);
    ck_assert(got[0] == 2 && got[1] == 3);
    EVENTUALLY(info_of(client()).user_handles == 0 && info_of(client()).device_bytes_used == 0);
}

TEST(a_fork_copies_nothing_and_an_exec_frees_the_snapshot) {
    ad_array *x = filled(client(), MIB / 4, 1, AD_DEVICE);
    const channel go = channel_open();
    pid_t child;
    CHILD (child) {
        channel_await(go);
        execlp("sleep", "sleep", "300", NULL);
    }
    EVENTUALLY(info_of(client()).device_bytes_used == MIB);
    OK(ad_fill(x, ad_int(2)));
    ck_assert_uint_eq(info_of(client()).device_bytes_used, 2 * MIB);
    channel_post(go);
    EVENTUALLY(info_of(client()).device_bytes_used == MIB && info_of(client()).connections == 1);
    child_kill(child);
}

TEST(a_child_has_every_client_and_a_staging_buffer_of_its_own) {
    ad_client *second = daemon_connect(shared_daemon()), *empty = daemon_connect(shared_daemon());
    ad_array *x = filled(client(), MIB, 1, AD_DEVICE), *y = filled(second, 4, 2, AD_DEVICE);
    ck_assert_int_eq(uniform_value(x), 1);
    pid_t child;
    CHILD (child) {
        OK(ad_fill(x, ad_int(3)));
        for (int i = 0; i < 4; i++)
            ck_assert_int_eq(uniform_value(x), 3);
        ck_assert_int_eq(uniform_value(y), 2);
        ck_assert_int_eq(uniform_value(filled(empty, 4, 4, AD_DEVICE)), 4);
    }
    for (int i = 0; i < 4; i++)
        ck_assert_int_eq(uniform_value(x), 1);
    child_join(child);
}

static atomic_bool stop;

/* It allocates nothing, since a sanitizer's allocator may stay locked in a child. */
static void *fill_and_read(void *x) {
    for (int32_t value = 0, got[2]; !atomic_load(&stop); value++)
        if (ad_fill(x, ad_int(value)) != AD_OK || ad_read(x, got, sizeof got) != AD_OK ||
            got[1] != value)
            return x;
    return NULL;
}

TEST(a_child_works_at_once_though_other_threads_were_mid_call) {
    pthread_t threads[3];
    ad_array *arrays[LENGTH_OF(threads)];
    for (size_t i = 0; i < LENGTH_OF(threads); i++) {
        arrays[i] = filled(client(), 2, -1, AD_DEVICE);
        ck_assert_int_eq(pthread_create(&threads[i], NULL, fill_and_read, arrays[i]), 0);
    }
    for (size_t i = 0; i < LENGTH_OF(threads); i++)
        EVENTUALLY(uniform_value(arrays[i]) > 0);
    for (int round = 0; round < scaled(20, 1000); round++) {
        pid_t child;
        CHILD (child)
            for (size_t i = 0; i < LENGTH_OF(threads); i++)
                ck_assert_int_gt(uniform_value(arrays[i]), 0);
        child_join(child);
    }
    atomic_store(&stop, true);
    for (size_t i = 0; i < LENGTH_OF(threads); i++) {
        void *failure;
        pthread_join(threads[i], &failure);
        ck_assert_ptr_null(failure);
    }
}

TEST(poison_is_inherited_by_the_array_that_has_it_alone) {
    test_daemon d = {.flags = (const char *const[]){"--user-quota", "1M", NULL}};
    daemon_start(&d);
    ad_client *c = daemon_connect(&d);
    ad_array *good = filled(c, 1, 1, AD_DEVICE), *spoiled = filled(c, 1, 1, AD_DEVICE);
    OK(ad_assign(spoiled, ad_index(filled(c, MIB, 0, AD_DEVICE), 0, 0)));
    pid_t child;
    CHILD (child) {
        FAILS(ad_read(spoiled, &(int32_t){0}, 4), AD_QUOTA_EXCEEDED);
        ck_assert_int_eq(uniform_value(good), 1);
    }
    child_join(child);
    FAILS(ad_sync(c), AD_QUOTA_EXCEEDED);
    daemon_remove(&d);
}

TEST(a_child_that_the_daemon_refuses_is_told_why_and_can_still_use_opened_arrays) {
    test_daemon d = {
        .flags = (const char *const[]){"--user-connections", "1", "--user-quota", "1M", NULL}};
    daemon_start(&d);
    ad_client *c = daemon_connect(&d);
    ad_array *x = filled(c, 4, 8, AD_HOST);
    OK(ad_publish("table", x, AD_DURABLE));
    ad_array *table = ad_open(c, "table");
    const int32_t *values = MUST(ad_host_data(table));
    const channel go = channel_open();
    pid_t child;
    CHILD (child) {
        channel_await(go);
        REFUSED(ad_flip(x, 0), AD_DAEMON_RESTARTED);
        ERROR_SAYS("fork() could not pass it on: connections");
        ck_assert_ptr_eq(ad_host_data(table), values);
        ck_assert_int_eq(values[3], 8);
    }
    ad_release(x);
    ad_release(table);
    MUST(zero_bytes(c, MIB, AD_HOST)); /* which unloads the memory that the child has mapped */
    ck_assert(!list_entry(c, "table").loaded);
    OK(ad_disconnect(c));
    channel_post(go);
    child_join(child);
    daemon_remove(&d);
}

TEST(fork_with_a_dead_daemon_returns_and_both_sides_hear_of_it) {
    test_daemon d = {0};
    daemon_start(&d);
    ad_client *c = daemon_connect(&d);
    filled(c, 1, 1, AD_DEVICE);
    daemon_kill(&d);
    pid_t child;
    CHILD (child)
        FAILS(ad_sync(c), AD_NO_DAEMON);
    child_join(child);
    FAILS(ad_sync(c), AD_NO_DAEMON);
    daemon_remove(&d);
}
