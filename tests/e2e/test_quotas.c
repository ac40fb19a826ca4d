/* Running out of each thing. test_users.c shows that others go on. Back ends: cpu, deferred. */
#include "process.h"

static test_daemon d;

static ad_client *start_with(const char *flag, const char *value) {
    d.flags = (const char *const[]){flag, value, NULL};
    daemon_start(&d);
    d.flags = NULL;
    return daemon_connect(&d);
}

TEST_EACH(memory_is_counted_over_all_a_users_connections, 2) {
    const ad_placement placement = _i ? AD_HOST : AD_DEVICE;
    ad_client *c = start_with(_i ? "--user-host-quota" : "--user-quota", "5M");
    ad_client *second = daemon_connect(&d);
    ad_array *x = MUST(zero_bytes(c, 3 * MIB, placement));
    REFUSED(zero_bytes(second, 4 * MIB, placement), AD_QUOTA_EXCEEDED);
    ERROR_SAYS(_i ? "host memory" : "device memory");
    ERROR_SAYS("holds 3.0 MiB of a quota of 5.0 MiB, and asked for 4.0 MiB more");
    MUST(zero_bytes(second, 4 * MIB, _i ? AD_DEVICE : AD_HOST));
    ad_release(x);
    OK(ad_sync(c));
    MUST(zero_bytes(second, 5 * MIB, placement));
    daemon_remove(&d);
}

TEST(tokens_names_and_old_versions_stay_charged) {
    ad_client *c = start_with("--user-quota", "4M");
    ad_array *x = MUST(zero_bytes(c, MIB, AD_DEVICE));
    OK(ad_share(x, AD_ACCESS_READ, 0, &(ad_token){""}));
    ad_release(x);
    publish_filled(c, "x", MIB / 4, 1, AD_DURABLE);
    ad_array *old = MUST(ad_open(c, "x"));
    publish_filled(c, "x", MIB / 4, 2, AD_TRANSIENT);
    ck_assert_uint_eq(info_of(c).user_device_bytes, 3 * MIB);
    REFUSED(zero_bytes(c, 2 * MIB, AD_DEVICE), AD_QUOTA_EXCEEDED);
    ad_release(old);
    MUST(zero_bytes(c, 2 * MIB, AD_DEVICE));
    daemon_remove(&d);
}

TEST(a_write_with_no_room_for_its_copy_spares_the_snapshot) {
    ad_client *c = start_with("--user-quota", "3M");
    ad_array *x = filled(c, MIB / 2, 1, AD_DEVICE);
    OK(ad_publish("x", x, AD_TRANSIENT));
    OK(ad_fill(x, ad_int(2)));
    FAILS(ad_read_range(x, 0, 1, &(int32_t){0}), AD_QUOTA_EXCEEDED);
    ck_assert_int_eq(published_value(c, "x"), 1);
    daemon_remove(&d);
}

TEST(an_ops_temporary_memory_counts_and_comes_back) {
    ad_client *c = start_with("--user-quota", "3M");
    ad_array *x = filled(c, MIB / 2, 1, AD_DEVICE);
    OK(ad_assign(x, ad_flip(x, 0)));
    FAILS(ad_sync(c), AD_QUOTA_EXCEEDED);
    ck_assert_uint_eq(info_of(c).user_device_bytes, 2 * MIB);
    daemon_remove(&d);
}

TEST_EACH(a_scatter_with_no_room_for_its_temporaries_spares_its_target, 3) {
    ad_client *c = start_with("--user-quota", "3M");
    ad_array *x = filled(c, MIB / 2, 1, AD_DEVICE), *seven = filled(c, 1, 7, AD_DEVICE);
    if (_i == 0) { /* a value that overlaps the target is copied */
        ad_array *indices = MUST(ad_broadcast(seven, AD_SHAPE(MIB / 2)));
        FAILS(ad_scatter_add(x, 0, 1, &indices, x), AD_QUOTA_EXCEEDED);
    } else if (_i == 1) { /* so are indices that do */
        FAILS(ad_scatter(x, 0, 1, &x, seven), AD_QUOTA_EXCEEDED);
    } else { /* a mask on a view becomes a list of positions */
        FAILS(ad_scatter_masked(ad_flip(x, 0), 0, ad_cast(x, AD_BOOL), seven), AD_QUOTA_EXCEEDED);
    }
    ck_assert_int_eq(uniform_value(x), 1);
    daemon_remove(&d);
}

TEST(disk_is_counted_and_a_lowered_quota_loses_nothing) {
    ad_client *c = start_with("--user-disk-quota", "3M");
    publish_filled(c, "first", MIB / 2, 1, AD_DURABLE);
    ad_array *x = filled(c, MIB / 2, 2, AD_DEVICE);
    FAILS(ad_publish("second", x, AD_DURABLE), AD_QUOTA_EXCEEDED);
    ERROR_SAYS("disk space");
    ERROR_SAYS("holds 2.0 MiB of a quota of 3.0 MiB");
    ck_assert_uint_eq(stored_files(&d, NULL), 1);
    OK(ad_publish("second", x, AD_TRANSIENT));

    d.flags = (const char *const[]){"--user-disk-quota", "1M", NULL};
    crash_and_restart(&d, c);
    ck_assert_int_eq(published_value(c, "first"), 1);
    FAILS(ad_publish("small", filled(c, 1, 3, AD_DEVICE), AD_DURABLE), AD_QUOTA_EXCEEDED);
    OK(ad_remove(c, "first"));
    publish_filled(c, "small", 1, 3, AD_DURABLE);
    daemon_remove(&d);
}

TEST(handles_and_tokens_are_counted_and_a_refused_attach_keeps_its_token) {
    ad_client *c = start_with("--user-handles", "3");
    ad_token token;
    ad_array *x = filled(c, 2, 1, AD_DEVICE), *view = MUST(ad_flip(x, 0));
    OK(ad_share(x, AD_ACCESS_READ, 0, &token));
    FAILS(ad_share(x, AD_ACCESS_READ, 0, &(ad_token){""}), AD_QUOTA_EXCEEDED);
    ERROR_SAYS("holds 3 of a quota of 3");
    REFUSED(ad_attach(c, &token), AD_QUOTA_EXCEEDED);

    ad_array *surplus = MUST(ad_flip(x, 0)); /* it is queued */
    FAILS(ad_read(surplus, (int32_t[2]){0}, 8), AD_QUOTA_EXCEEDED);
    ad_release(surplus);
    ad_release(view);
    ck_assert_int_eq(uniform_value(ad_attach(c, &token)), 1);
    OK(ad_disconnect(c));
    daemon_remove(&d);
}

TEST(connections_are_counted) {
    ad_client *c = start_with("--user-connections", "2");
    daemon_connect(&d);
    REFUSED(ad_connect(d.socket), AD_QUOTA_EXCEEDED);
    ERROR_SAYS("holds 2 of a quota of 2");
    OK(ad_sync(c));
    daemon_remove(&d);
}

TEST(all_that_a_client_held_is_free_when_disconnect_returns) {
    d.flags = (const char *const[]){"--user-connections", "1", "--user-quota", "1M", NULL};
    daemon_start(&d);
    for (int round = 0; round < 200; round++) {
        ad_client *c = daemon_connect(&d);
        MUST(ad_host_data(zero_bytes(c, MIB, AD_HOST)));
        OK(ad_disconnect(c));
    }
    daemon_remove(&d);
}
