/* Named arrays on disk: restarts, damage and a disk that is full. Back ends: cpu, deferred. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "process.h"

#define DATA_OFFSET 4096

static test_daemon d;

static ad_client *start(void) {
    daemon_start(&d);
    return daemon_connect(&d);
}

TEST(every_dtype_and_shape_comes_back_after_a_crash) {
    static uint8_t bytes[3 * MIB];
    rng r = {4};
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)rng_bits(&r);
    const ad_shape shapes[] = {AD_RANK0, AD_SHAPE(0, 3), AD_SHAPE(5, 1, 7), AD_SHAPE(150001)};
    ad_client *c = start();
    for (ad_dtype dtype = AD_INT8; dtype <= AD_COMPLEX128; dtype++) {
        ad_array *x = MUST(ad_alloc(c, dtype, shapes[dtype % 4], AD_COLUMN_MAJOR,
                                    dtype % 3 ? AD_DEVICE : AD_HOST));
        OK(ad_write_range(x, 0, ad_size_of(x), bytes));
        OK(ad_publish(ad_dtype_name(dtype), x, AD_DURABLE));
    }
    crash_and_restart(&d, c);
    for (ad_dtype dtype = AD_INT8; dtype <= AD_COMPLEX128; dtype++) {
        ck_assert(!list_entry(c, ad_dtype_name(dtype)).loaded);
        ad_array *x = MUST(ad_open(c, ad_dtype_name(dtype)));
        ASSERT_SHAPE(x, shapes[dtype % 4]);
        ck_assert_int_eq(ad_dtype_of(x), dtype);
        ck_assert_int_eq(ad_placement_of(x), dtype % 3 ? AD_DEVICE : AD_HOST);
        void *got = download(x);
        ck_assert(memcmp(got, bytes, (size_t)ad_size_of(x) * ad_dtype_size(dtype)) == 0);
        free(got);
    }
    daemon_remove(&d);
}

TEST(a_restart_brings_back_nothing_that_was_replaced_or_removed) {
    ad_client *c = start();
    publish_filled(c, "covered", 4, 1, AD_DURABLE);
    publish_filled(c, "covered", 4, 2, AD_TRANSIENT);
    publish_filled(c, "removed", 4, 3, AD_DURABLE);
    OK(ad_remove(c, "removed"));
    ck_assert_int_eq(published_value(c, "covered"), 2);
    ck_assert_uint_eq(info_of(c).user_disk_bytes, 0);
    ck_assert_uint_eq(stored_files(&d, NULL), 0);
    crash_and_restart(&d, c);
    ck_assert_uint_eq(list_count(c), 0);
    daemon_remove(&d);
}

TEST(a_grant_lasts_through_versions_and_restarts_but_not_removal) {
    ad_client *c = start();
    publish_filled(c, "x", 1, 1, AD_DURABLE);
    OK(ad_grant(c, "x", AD_EVERYONE, 0));
    publish_filled(c, "x", 1, 2, AD_TRANSIENT);
    OK(ad_grant(c, "x", AD_GROUP, 4000000000));
    publish_filled(c, "x", 1, 3, AD_DURABLE);
    crash_and_restart(&d, c);
    ck_assert_int_eq(list_entry(c, "x").audience, AD_GROUP);
    ck_assert_uint_eq(list_entry(c, "x").group, 4000000000);
    ck_assert_int_eq(published_value(c, "x"), 3);
    OK(ad_remove(c, "x"));
    publish_filled(c, "x", 1, 4, AD_DURABLE);
    ck_assert_int_eq(list_entry(c, "x").audience, AD_OWNER_ONLY);
    daemon_remove(&d);
}

TEST(opened_arrays_and_their_views_revive_if_their_version_is_still_stored) {
    ad_client *c = start();
    OK(ad_publish("kept", ramp(c, AD_UINT8, AD_SHAPE(2, 4)), AD_DURABLE));
    publish_filled(c, "replaced", 1, 1, AD_DURABLE);
    publish_filled(c, "transient", 1, 1, AD_TRANSIENT);
    ad_array *kept = ad_open(c, "kept"), *row = ad_index(kept, 0, 1);
    ad_array *backwards = ad_slice(row, 0, AD_NONE, AD_NONE, -2);
    ad_array *repeated = ad_broadcast(ad_index(row, 0, 0), AD_SHAPE(3));
    ad_array *wide = ad_reinterpret(row, AD_UINT16), *empty = MUST(ad_slice(row, 0, 4, 4, 1));
    ad_array *lost[] = {ad_open(c, "replaced"), ad_open(c, "transient"),
                        ad_copy(row, AD_ROW_MAJOR)};
    ad_release(row);
    publish_filled(c, "replaced", 1, 2, AD_DURABLE);

    for (int restart = 0; restart < 2; restart++) {
        crash_and_restart(&d, c);
        ASSERT_VALUES(backwards, 7, 5);
        ASSERT_VALUES(repeated, 4, 4, 4);
        ASSERT_VALUES(wide, 0x0504, 0x0706);
        ASSERT_VALUES(ad_matmul(kept, ad_index(kept, 0, 0)), 14, 38);
        OK(ad_read(empty, NULL, 0));
        FAILS(ad_fill(kept, ad_int(0)), AD_READ_ONLY);
        for (size_t i = 0; i < LENGTH_OF(lost); i++)
            REFUSED(ad_flip(lost[i], 0), AD_DAEMON_RESTARTED);
    }
    daemon_remove(&d);
}

TEST(a_mapping_of_an_opened_array_keeps_its_values_through_a_restart) {
    ad_client *c = start();
    OK(ad_publish("host", filled(c, 4, 9, AD_HOST), AD_DURABLE));
    ad_array *x = ad_open(c, "host");
    const int32_t *values = MUST(ad_host_data(x));
    daemon_stop(&d);
    ck_assert_int_eq(values[3], 9);
    FAILS(ad_sync(c), AD_NO_DAEMON);
    daemon_start(&d);
    ck_assert_ptr_eq(ad_host_data(x), values);
    ck_assert_int_eq(values[3], 9);
    daemon_remove(&d);
}

TEST(memory_pressure_unloads_only_durable_arrays_that_no_one_holds) {
    d.flags = (const char *const[]){"--user-quota", "7M", NULL};
    ad_client *c = start();
    const int64_t two_mib = MIB / 2;
    publish_filled(c, "held", two_mib, 1, AD_DURABLE);
    publish_filled(c, "transient", two_mib, 2, AD_TRANSIENT);
    ad_array *held = MUST(ad_open(c, "held"));
    publish_filled(c, "first", two_mib, 3, AD_DURABLE);
    publish_filled(c, "second", two_mib, 4, AD_DURABLE);
    ck_assert(!list_entry(c, "first").loaded && list_entry(c, "second").loaded);
    ck_assert_int_eq(published_value(c, "first"), 3);
    ck_assert_int_eq(published_value(c, "second"), 4);

    MUST(zero_bytes(c, 2 * MIB, AD_DEVICE));
    REFUSED(ad_open(c, "second"), AD_QUOTA_EXCEEDED);
    ck_assert(!list_entry(c, "second").damaged);
    ck_assert_int_eq(uniform_value(held), 1);
    ck_assert_int_eq(published_value(c, "transient"), 2);
    daemon_remove(&d);
}

TEST(an_array_that_fills_the_quota_can_be_published_and_written_again_and_again) {
    d.flags = (const char *const[]){"--user-quota", "3M", NULL};
    ad_client *c = start();
    ad_array *x = filled(c, MIB / 2, 0, AD_DEVICE);
    for (int32_t step = 1; step < 4; step++) {
        OK(ad_publish("checkpoint", x, AD_DURABLE));
        OK(ad_fill(x, ad_int(step)));
        ck_assert_int_eq(uniform_value(x), step);
    }
    ad_release(x);
    ck_assert_int_eq(published_value(c, "checkpoint"), 2);
    daemon_remove(&d);
}

TEST(a_snapshot_is_unloaded_only_once_that_would_free_its_memory) {
    d.flags = (const char *const[]){"--user-quota", "3M", NULL};
    ad_client *c = start();
    ad_array *x = filled(c, MIB / 2, 1, AD_DEVICE);
    OK(ad_publish("x", x, AD_DURABLE));
    OK(ad_publish("alias", x, AD_DURABLE));
    REFUSED(zero_bytes(c, 2 * MIB, AD_DEVICE), AD_QUOTA_EXCEEDED);
    ck_assert_int_eq(published_value(c, "x"), 1);
    ad_release(x);
    MUST(zero_bytes(c, 2 * MIB, AD_DEVICE));
    daemon_remove(&d);
}

TEST(pressure_on_one_kind_of_memory_leaves_the_other_kind_loaded) {
    d.flags = (const char *const[]){"--user-quota", "3M", NULL};
    ad_client *c = start();
    publish_filled(c, "on the device", 4, 1, AD_DURABLE);
    MUST(zero_bytes(c, 2 * MIB, AD_HOST));
    REFUSED(zero_bytes(c, 2 * MIB, AD_HOST), AD_QUOTA_EXCEEDED);
    ck_assert(list_entry(c, "on the device").loaded);
    daemon_remove(&d);
}

static const struct {
    off_t at;
    bool resizes; /* to that length; otherwise the byte there is inverted */
    bool in_header;
} damages[] = {
    {0, false, true},          {12, false, true},   {50, false, true},
    {0, true, true},           {55, true, true},    {DATA_OFFSET + 399, false},
    {DATA_OFFSET + 399, true}, {DATA_OFFSET, true}, {DATA_OFFSET + 401, true},
};

static void damage(const char *path, int kind) {
    const int file = open(path, O_RDWR | O_CLOEXEC);
    const off_t at = damages[kind].at;
    uint8_t byte = 0;
    if (damages[kind].resizes) {
        ck_assert_int_eq(ftruncate(file, at), 0);
    } else {
        ck_assert_int_eq(pread(file, &byte, 1, at), 1);
        ck_assert_int_eq(pwrite(file, &(uint8_t){(uint8_t)~byte}, 1, at), 1);
    }
    close(file);
}

TEST_EACH(a_damaged_file_gives_an_error_that_names_it_and_harms_no_other, LENGTH_OF(damages)) {
    ad_client *c = start();
    file_path file;
    publish_filled(c, "victim", 100, 1, AD_DURABLE);
    ck_assert_uint_eq(stored_files(&d, &file), 1);
    publish_filled(c, "bystander", 100, 2, AD_DURABLE);
    damage(file.text, _i);
    crash_and_restart(&d, c);

    REFUSED(ad_open(c, "victim"), AD_STORAGE_ERROR);
    ERROR_SAYS("'victim' could not be loaded: its file is damaged");
    ck_assert_uint_eq(info_of(c).user_device_bytes, 0);
    ck_assert_int_eq(published_value(c, "bystander"), 2);
    const char *listed = damages[_i].in_header ? strrchr(file.text, '/') + 1 : "victim";
    ck_assert(list_entry(c, listed).damaged);
    if (_i % 2) {
        OK(ad_remove(c, listed));
        ck_assert_uint_eq(stored_files(&d, NULL), 1);
    }
    publish_filled(c, "victim", 100, 3, AD_DURABLE);
    ck_assert_int_eq(published_value(c, "victim"), 3);
    ck_assert_uint_eq(list_count(c), 2);
    ck_assert_uint_eq(info_of(c).user_disk_bytes, 2 * (2 * DATA_OFFSET));
    daemon_remove(&d);
}

TEST(a_file_that_goes_missing_is_an_error_and_its_name_can_be_removed) {
    ad_client *c = start();
    file_path file;
    publish_filled(c, "x", 4, 1, AD_DURABLE);
    stored_files(&d, &file);
    crash_and_restart(&d, c);
    ck_assert_int_eq(unlink(file.text), 0);
    REFUSED(ad_open(c, "x"), AD_STORAGE_ERROR);
    OK(ad_remove(c, "x"));
    ck_assert_uint_eq(list_count(c), 0);
    daemon_remove(&d);
}

TEST(a_publish_that_the_disk_refuses_leaves_the_old_version_whole) {
    ad_client *c = start();
    publish_filled(c, "x", 4, 1, AD_DURABLE);
    const uint64_t before = info_of(c).user_disk_bytes;
    ck_assert_int_eq(prlimit(d.pid, RLIMIT_FSIZE, &(struct rlimit){MIB, MIB}, NULL), 0);
    FAILS(ad_publish("x", filled(c, MIB, 2, AD_DEVICE), AD_DURABLE), AD_STORAGE_ERROR);
    ERROR_SAYS("'x' could not be stored");
    ck_assert_uint_eq(info_of(c).user_disk_bytes, before);
    ck_assert_uint_eq(stored_files(&d, NULL), 1);
    ck_assert_int_eq(published_value(c, "x"), 1);
    crash_and_restart(&d, c);
    ck_assert_int_eq(published_value(c, "x"), 1);
    daemon_remove(&d);
}

/* The file that docs/sharing.md takes apart. Its owner comes from its name, so any user can use it.
 */
TEST(a_file_of_format_1_still_opens) {
    char path[256], bytes[2 * DATA_OFFSET];
    ad_client *c = start();
    snprintf(path, sizeof path, "%s/state/names/%u.4adcd23195f3be6e6908bf15edcf9faa.private", d.dir,
             getuid());
    FILE *from = MUST(fopen(build_path("tests/e2e/format1.bin"), "re")),
         *to = MUST(fopen(path, "we"));
    ck_assert_uint_eq(fwrite(bytes, 1, fread(bytes, 1, sizeof bytes, from), to), DATA_OFFSET + 20);
    fclose(from);
    fclose(to);
    crash_and_restart(&d, c);

    ad_array *got[2];
    OK(ad_open_group(c, "golden", 2, (const char *[]){"bias", "weight"}, got));
    ASSERT_VALUES(got[0], 0.5, -2);
    ASSERT_VALUES(got[1], 0, 1, 2, 3, 4, 5);
    ASSERT_SHAPE(got[1], AD_SHAPE(2, 3));
    ck_assert(ad_dtype_of(got[0]) == AD_FLOAT32 && ad_placement_of(got[0]) == AD_HOST);
    ck_assert(ad_dtype_of(got[1]) == AD_INT16 && ad_placement_of(got[1]) == AD_DEVICE);
    daemon_remove(&d);
}
