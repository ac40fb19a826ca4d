/* Clients that behave badly hold up no other. A failure here is a hang. Back ends: cpu. */
#include <stdio.h>
#include <sys/socket.h>

#include "process.h"
#include "raw.h"

/* Uses every table that connections share. */
static void work_in_every_way(void) {
    ad_client *c = daemon_connect(shared_daemon());
    ad_token token;
    ad_array *x = MUST(ad_sort(ad_flip(ramp(c, AD_INT32, AD_SHAPE(3)), 0), 0, AD_ASCENDING));
    OK(ad_publish("polite", x, AD_DURABLE));
    OK(ad_share(ad_open(c, "polite"), AD_ACCESS_READ, 0, &token));
    ASSERT_VALUES(ad_to(ad_attach(c, &token), AD_HOST), 0, 1, 2);
    ck_assert_uint_eq(list_count(c), 1);
    OK(ad_remove(c, "polite"));
    OK(ad_disconnect(c));
}

static void assert_all_is_freed(void) {
    EVENTUALLY(info_of(client()).connections == 1);
    ck_assert_uint_eq(info_of(client()).device_bytes_used, 0);
    ck_assert_uint_eq(info_of(client()).user_handles, 0);
}

static void flood(channel started) {
    ad_array *x = filled(client(), 4, 0, AD_DEVICE);
    OK(ad_sync(client()));
    channel_post(started);
    for (;;)
        ad_fill(x, ad_int(1));
}

/* Each op has 2^40 multiply-adds or more, from operands that take next to no memory. */
static void queue_hours(channel started, int kind) {
    const ad_dtype dtype = kind == 1 ? AD_INT64 : AD_FLOAT32;
    ad_array *one = ad_full(client(), dtype, AD_RANK0, ad_int(1), AD_DEVICE);
    ad_array *left = ad_broadcast(one, AD_SHAPE(512, 1 << 12)),
             *right = ad_permute(left, 2, (int[]){1, 0});
    ad_array *image = ad_broadcast(one, AD_SHAPE(1, 1, 2048, 2048));
    ad_array *filter = ad_broadcast(one, AD_SHAPE(1, 1, 1024, 1024));
    OK(ad_sync(client()));
    for (int i = 0; i < (kind == 2 ? 8 : 100000); i++) {
        ad_release(MUST(kind == 2 ? ad_conv(image, filter, NULL) : ad_matmul(left, right)));
        if (i == 0) channel_post(started);
    }
    pause();
}

TEST_EACH(a_client_that_floods_or_queues_hours_of_work_is_passed_and_cancelled, 4) {
    const channel started = channel_open();
    pid_t hogs[3];
    for (size_t i = 0; i < LENGTH_OF(hogs); i++) {
        CHILD (hogs[i])
            _i == 3 ? flood(started) : queue_hours(started, _i);
        channel_await(started);
    }
    work_in_every_way();
    for (size_t i = 0; i < LENGTH_OF(hogs); i++)
        child_kill(hogs[i]);
    assert_all_is_freed();
}

TEST(a_client_that_never_reads_or_stops_mid_frame_holds_nothing_that_others_need) {
    ad_array *x = filled(client(), MIB / 8, 1, AD_DEVICE);
    ad_token token;
    OK(ad_share(x, AD_ACCESS_READ, 0, &token));
    raw_client deaf = raw_connect(shared_daemon()->socket),
               mute = raw_connect(shared_daemon()->socket);
    raw_attach(&deaf, &token, 1);
    Arrayd__Read read = ARRAYD__READ__INIT;
    read.handle = 1;
    read.count = MIB / 8;
    for (int i = 0; i < 50; i++)
        raw_send(&deaf, RAW(READ, read, &read));
    ck_assert_int_eq(send(mute.socket, "\xff\xff\x0f\x00\x12", 5, 0), 5);

    work_in_every_way();
    OK(ad_fill(x, ad_int(2)));
    ck_assert_int_eq(uniform_value(x), 2);
    ad_release(x);
    raw_close(&deaf);
    raw_close(&mute);
    assert_all_is_freed();
}

TEST_EACH(a_client_that_leaves_a_descriptor_unread_gets_no_second_and_goes_on_paying, 2) {
    const Arrayd__Request *asking = _i ? RAW_EMPTY(FORK, fork) : RAW_EMPTY(STAGE, stage);
    Arrayd__Op marker = ARRAYD__OP__INIT;
    Arrayd__Form form = ARRAYD__FORM__INIT;
    form.dtype = ARRAYD__DTYPE__DTYPE_UINT8;
    form.placement = ARRAYD__PLACEMENT__PLACEMENT_DEVICE;
    marker.code = ARRAYD__OP_CODE__OP_ALLOC;
    marker.n_outputs = 1;
    marker.outputs = &(uint64_t){1};
    marker.params_case = ARRAYD__OP__PARAMS_FORM;
    marker.form = &form;

    raw_client hoarder = raw_connect(shared_daemon()->socket);
    for (int i = 0; i < 20; i++)
        raw_send(&hoarder, asking);
    raw_send(&hoarder, RAW(OP, op, &marker));
    EVENTUALLY(info_of(client()).user_handles == 1);
    shutdown(hoarder.socket, SHUT_WR);
    EVENTUALLY(info_of(client()).user_handles == 0);
    work_in_every_way();
    EVENTUALLY(info_of(client()).connections == 2 + (uint64_t)_i);

    for (int i = 0; i < 20; i++)
        ck_assert_int_eq(raw_receive(&hoarder), i == 0 ? AD_OK : AD_PROTOCOL_ERROR);
    raw_close(&hoarder);
    assert_all_is_freed();
}
