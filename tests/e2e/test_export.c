/* Exports. Short of a real GPU, each descriptor can be mapped. Back ends: cpu, deferred, sim. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "process.h"

typedef struct import {
    ad_array *held;
    ad_exported exported;
    char *mapping;
    int32_t *data;
} import;

static import import_of(const ad_array *x) {
import i;
    i.held = MUST(ad_export(x, &i.exported));
    i.mapping =
        mmap(NULL, i.exported.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, i.exported.descriptor, 0);
    ck_assert(i.mapping != MAP_FAILED);
    close(i.exported.descriptor);
    i.data = (int32_t *)(i.mapping + i.exported.offset);
    return i;
}

static ad_array *attached(ad_client *receiver, const ad_array *x, ad_access access) {
    ad_token token;
    OK(ad_share(x, access, 0, &token));
    return MUST(ad_attach(receiver, &token));
}

TEST(an_export_and_every_view_of_the_array_see_each_others_writes) {
    ad_array *x = ramp(client(), AD_INT32, AD_SHAPE(5));
    const import i = import_of(ad_slice(x, 0, 3, 0, -2));
    ck_assert_int_eq(i.exported.on_gpu, backend_is("sim"));
    ck_assert_mem_eq(i.exported.gpu_uuid, info_of(client()).gpu_uuid, 16);
    ck_assert_int_eq(ad_strides_of(i.held)[0], -2);
    ck_assert(i.data[0] == 3 && i.data[-2] == 1);
    i.data[-2] = 10;
    ASSERT_VALUES(x, 0, 10, 2, 3, 4);
    OK(ad_write(x, (int32_t[]){5, 6, 7, 8, 9}, 20));
    ck_assert_int_eq(i.data[0], 8);
    OK(ad_fill(x, ad_int(1)));
    ck_assert_int_eq(i.data[0], 1);

    import_of(x).data[3] = 2; /* it does not move again */
    ck_assert_int_eq(i.data[0], 2);
}

TEST(a_call_has_read_an_exported_array_when_it_returns) {
    ad_array *x = filled(client(), 2, 0, AD_DEVICE), *results[20];
    ad_graph *graph = ad_graph_new(client());
    ad_array *input = ad_graph_input(graph, AD_INT32, AD_SHAPE(2));
    OK(ad_graph_finish(graph, 1, &input));
    const import i = import_of(x);
    for (int n = 0; n < 20; n++) {
        i.data[0] = i.data[1] = n;
        if (n % 2)
            OK(ad_graph_replay(graph, 1, &x, 1, &results[n]));
        else
            results[n] = ad_copy(x, AD_ROW_MAJOR);
    }
    for (int n = 0; n < 20; n++)
        ck_assert_int_eq(uniform_value(results[n]), n);
}

TEST_EACH(the_bytes_past_an_export_are_zeros_and_are_charged, 2) {
    test_daemon d = {0};
    daemon_start(&d);
    ad_client *c = daemon_connect(&d);
    const int64_t length = _i ? 1000 : 0;
    ad_array *x = filled(c, length, -1, AD_DEVICE);
    const import i = import_of(x);
    size_t wrong = 0;
    for (size_t at = 0; at < i.exported.bytes; at++)
        wrong += i.mapping[at] != (char)(at < (size_t)length * 4 ? -1 : 0);
    ck_assert_uint_eq(wrong, 0);
    OK(ad_sync(c));
    ck_assert_uint_eq(info_of(c).user_device_bytes, i.exported.bytes);
    ad_release(x);
    ad_release(i.held);
    OK(ad_sync(c));
    ck_assert_uint_eq(info_of(c).user_device_bytes, 0);
    daemon_remove(&d);
}

TEST(an_export_past_the_quota_leaves_the_array_whole) {
    test_daemon d = {.flags = (const char *[]){"--user-quota", "3M", NULL}};
    daemon_start(&d);
    ad_array *x = filled(daemon_connect(&d), MIB / 2, 7, AD_DEVICE);
    ad_exported exported;
    REFUSED(ad_export(x, &exported), AD_QUOTA_EXCEEDED);
    ck_assert_int_eq(exported.descriptor, -1);
    ck_assert_int_eq(uniform_value(x), 7);
    daemon_remove(&d);
}

TEST(snapshots_from_before_and_after_an_export_keep_their_values) {
    ad_array *x = filled(client(), 1, 1, AD_DEVICE), *replayed;
    OK(ad_publish("before", x, AD_TRANSIENT));
    const import i = import_of(x);
    i.data[0] = 2;
    OK(ad_publish("after", x, AD_TRANSIENT));
    i.data[0] = 3;
    ad_graph *graph = ad_graph_new(client());
    ad_array *captured = ad_graph_capture(graph, x);
    i.data[0] = 4;
    OK(ad_graph_finish(graph, 1, &captured));
    const channel written = channel_open();
    pid_t child;
    CHILD (child) {
        channel_await(written);
        ck_assert_int_eq(uniform_value(x), 4);
        OK(ad_fill(x, ad_int(9)));
    }
    i.data[0] = 5;
    channel_post(written);
    child_join(child);

    OK(ad_graph_replay(graph, 0, NULL, 1, &replayed));
    ck_assert_int_eq(published_value(client(), "before"), 1);
    ck_assert_int_eq(published_value(client(), "after"), 2);
    ck_assert_int_eq(uniform_value(replayed), 3);
    ck_assert_int_eq(uniform_value(x), 5);
    OK(ad_fill(x, ad_int(6)));
    ck_assert_int_eq(i.data[0], 6);
}

TEST_EACH(a_read_only_array_is_exported_as_a_copy, 2) {
    ad_array *x = filled(client(), 4, 1, AD_DEVICE);
    OK(ad_publish("table", x, AD_TRANSIENT));
    const ad_array *theirs =
        _i ? ad_open(client(), "table") : attached(client(), x, AD_ACCESS_READ);
    const import i = import_of(ad_slice(theirs, 0, 2, 4, 1));
    i.data[0] = 2;
    ASSERT_VALUES(i.held, 2, 1);
    ck_assert_int_eq(uniform_value(theirs), 1);
}

TEST(a_host_array_is_not_exported) {
    ad_exported exported;
    ad_array *x = filled(client(), 1, 1, AD_HOST);
    REFUSED(ad_export(x, &exported), AD_PLACEMENT_MISMATCH);
    ck_assert_uint_eq(info_of(client()).handles, 1);
}

TEST(a_gpu_that_cannot_export_says_so) {
    test_daemon d = {.environment = (const char *[]){"ARRAYD_SIM_NO_EXPORT=1", NULL}};
    daemon_start(&d);
    ad_exported exported;
    const ad_array *held = ad_export(filled(daemon_connect(&d), 1, 1, AD_DEVICE), &exported);
    if (backend_is("sim"))
        REFUSED(held, AD_UNSUPPORTED);
    else
        MUST((ad_array *)held);
    daemon_remove(&d);
}

TEST(a_sort_takes_a_private_copy_of_an_exported_array) {
    ad_array *x = ramp(client(), AD_INT32, AD_SHAPE(100));
    MUST(ad_sort(x, 0, AD_ASCENDING));
    const uint64_t packs = info_of(client()).packs;
    import_of(x);
    MUST(ad_sort(x, 0, AD_ASCENDING));
    ck_assert_uint_eq(info_of(client()).packs, packs + 1);
}

#define INCREMENTS 20
static atomic_bool has_begun;

static void *increment(void *x) {
    for (int n = 0; n < INCREMENTS; n++) {
        OK(ad_assign(x, ad_binary_scalar(AD_ADD, x, ad_int(1))));
        has_begun = true;
    }
    return NULL;
}

TEST(an_export_loses_none_of_another_clients_writes) {
    ad_array *x = filled(client(), backend_is("sim") ? 1000 : MIB / 4, 0, AD_DEVICE);
    ad_client *writer = daemon_connect(shared_daemon());
    pthread_t thread;
    pthread_create(&thread, NULL, increment, attached(writer, x, AD_ACCESS_WRITE));
    EVENTUALLY(has_begun);
    const import i = import_of(x);
    pthread_join(thread, NULL);
    OK(ad_sync(writer));
    ck_assert_int_eq(i.data[0], INCREMENTS);
    ck_assert_int_eq(uniform_value(x), INCREMENTS);
}

TEST(a_mapping_keeps_its_values_when_the_daemon_restarts) {
    test_daemon d = {0};
    daemon_start(&d);
    ad_client *c = daemon_connect(&d);
    const import i = import_of(filled(c, 1, 7, AD_DEVICE));
    crash_and_restart(&d, c);
    ck_assert_int_eq(i.data[0], 7);
    FAILS(ad_fill(i.held, ad_int(1)), AD_DAEMON_RESTARTED);
    daemon_remove(&d);
}
