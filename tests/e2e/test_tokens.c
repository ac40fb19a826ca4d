/* Tokens. test_handover.c has their ordering. Back ends: cpu, deferred. */
#include <signal.h>

#include "process.h"
#include "raw.h"

static ad_token share(const ad_array *x, ad_access access) {
    ad_token token;
    OK(ad_share(x, access, 0, &token));
    return token;
}

static ad_array *attach(ad_client *c, ad_token token) {
    return ad_attach(c, &token);
}

TEST_EACH(a_writable_token_gives_the_same_view_of_the_same_storage, 2) {
    ad_client *receiver = daemon_connect(shared_daemon());
    ad_array *x = ad_to(ramp(client(), AD_INT32, AD_SHAPE(5)), _i ? AD_HOST : AD_DEVICE);
    ad_array *theirs = attach(receiver, share(ad_slice(x, 0, 3, 0, -2), AD_ACCESS_WRITE));
    ASSERT_VALUES(theirs, 3, 1);
    OK(ad_write(theirs, (int32_t[]){30, 10}, 8));
    OK(ad_sync(receiver));
    ASSERT_VALUES(x, 0, 10, 2, 30, 4);
}

TEST(a_read_only_token_cannot_be_written_or_passed_on_for_writing) {
    ad_array *x = filled(client(), 4, 1, AD_DEVICE);
    ad_array *theirs = MUST(attach(daemon_connect(shared_daemon()), share(x, AD_ACCESS_READ)));
    FAILS(ad_fill(ad_flip(theirs, 0), ad_int(2)), AD_READ_ONLY);
    FAILS(ad_write(theirs, (int32_t[4]){0}, 16), AD_READ_ONLY);
    FAILS(ad_share(theirs, AD_ACCESS_WRITE, 0, &(ad_token){""}), AD_READ_ONLY);
    ck_assert(ad_is_read_only(MUST(attach(client(), share(theirs, AD_ACCESS_READ)))));
    ck_assert_int_eq(uniform_value(x), 1);
}

TEST(a_token_works_once_and_a_near_miss_never) {
    const ad_token token = share(filled(client(), 1, 1, AD_DEVICE), AD_ACCESS_READ);
    ad_token wrong = token, cut = token, unended;
    wrong.text[31] ^= 1;
    cut.text[31] = '\0';
    memset(unended.text, 'a', sizeof unended.text);
    REFUSED(attach(client(), wrong), AD_NOT_FOUND);
    REFUSED(attach(client(), cut), AD_NOT_FOUND);
    REFUSED(attach(client(), unended), AD_NOT_FOUND);
    REFUSED(attach(client(), (ad_token){""}), AD_NOT_FOUND);
    MUST(attach(client(), token));
    REFUSED(attach(client(), token), AD_NOT_FOUND);
    ck_assert_uint_eq(info_of(client()).handles, 2);
}

TEST(a_token_that_expires_frees_its_memory_and_no_other) {
    test_daemon d = {0};
    daemon_start(&d);
    ad_client *sender = daemon_connect(&d), *c = daemon_connect(&d);
    ad_token brief;
    const ad_token lasting = share(filled(sender, MIB / 4, 2, AD_DEVICE), AD_ACCESS_READ);
    OK(ad_share(filled(sender, MIB, 1, AD_DEVICE), AD_ACCESS_READ, 1, &brief));
    OK(ad_disconnect(sender));
    EVENTUALLY(info_of(c).device_bytes_used == MIB && info_of(c).user_handles == 1);
    REFUSED(attach(c, brief), AD_NOT_FOUND);
    ck_assert_int_eq(uniform_value(attach(c, lasting)), 2);
    daemon_remove(&d);
}

TEST(a_token_lingers_from_when_its_sender_goes) {
    test_daemon d = {0};
    daemon_start(&d);
    ad_client *going = daemon_connect(&d), *staying = daemon_connect(&d);
    ad_token kept, used, lost, lasting;
    OK(ad_share_with(filled(staying, 1, 1, AD_DEVICE), AD_ACCESS_READ, 0, 1, &kept));
    OK(ad_share_with(filled(going, 1, 2, AD_DEVICE), AD_ACCESS_READ, 0, 1, &used));
    OK(ad_share_with(filled(going, MIB, 3, AD_DEVICE), AD_ACCESS_READ, 0, 1, &lost));
    OK(ad_share_with(filled(going, 1, 4, AD_DEVICE), AD_ACCESS_READ, 0, 600, &lasting));
    ck_assert_int_eq(uniform_value(attach(staying, used)), 2);
    OK(ad_disconnect(going));
    EVENTUALLY(info_of(staying).device_bytes_used < MIB);
    REFUSED(attach(staying, lost), AD_NOT_FOUND);
    ck_assert_int_eq(uniform_value(attach(staying, kept)), 1);
    ck_assert_int_eq(uniform_value(attach(staying, lasting)), 4);
    daemon_remove(&d);
}

TEST_EACH(a_token_outlives_a_sender_that_is_killed, 2) {
    const channel tokens = channel_open();
    ad_token token;
    pid_t sender;
    CHILD (sender) {
        token = share(filled(client(), 100, 7, _i ? AD_HOST : AD_DEVICE), AD_ACCESS_WRITE);
        channel_send(tokens, &token, sizeof token);
        pause();
    }
    channel_receive(tokens, &token, sizeof token);
    child_kill(sender);
    EVENTUALLY(info_of(client()).connections == 1);
    ck_assert_int_eq(uniform_value(attach(client(), token)), 7);
}

TEST(a_write_just_before_exit_is_not_lost) {
    ad_array *x = filled(client(), 4, 0, AD_DEVICE);
    const ad_token token = share(x, AD_ACCESS_WRITE);
    pid_t writer;
    CHILD (writer) {
        ad_array *theirs = attach(daemon_connect(shared_daemon()), token);
        OK(ad_fill(ad_flip(theirs, 0), ad_int(5)));
        OK(ad_write_range(theirs, 1, 1, &(int32_t){6}));
    }
    child_join(writer);
    ASSERT_VALUES(x, 5, 6, 5, 5);
}

TEST(a_computed_write_just_before_exit_is_not_lost) {
    ad_array *x = filled(client(), 2, 3, AD_DEVICE);
    const ad_token token = share(x, AD_ACCESS_WRITE);
    pid_t writer;
    CHILD (writer) {
        ad_array *theirs = attach(client(), token);
        OK(ad_assign(theirs, ad_binary(AD_MULTIPLY, theirs, theirs)));
    }
    child_join(writer);
    ASSERT_VALUES(x, 9, 9);
}

TEST(sharing_stays_live_after_a_snapshot_moves_the_storage) {
    ad_client *receiver = daemon_connect(shared_daemon());
    ad_array *x = filled(client(), 4, 1, AD_DEVICE);
    ad_array *theirs = attach(receiver, share(x, AD_ACCESS_WRITE));
    OK(ad_publish("before", x, AD_TRANSIENT));
    OK(ad_fill(theirs, ad_int(2)));
    OK(ad_sync(receiver));
    ck_assert_int_eq(uniform_value(x), 2);
    ck_assert_int_eq(published_value(client(), "before"), 1);
}

TEST(an_assignment_between_two_handles_to_one_storage_reads_first) {
    ad_array *x = ramp(client(), AD_INT32, AD_SHAPE(4));
    OK(ad_assign(x, ad_flip(attach(client(), share(x, AD_ACCESS_READ)), 0)));
    ASSERT_VALUES(x, 3, 2, 1, 0);
}

/* A supervisor reads as soon as it sees the death, which may be before the daemon has. */
TEST(a_writer_that_dies_between_two_pieces_poisons_the_storage_at_once) {
    for (int round = 0; round < 200; round++) {
        ad_array *x = filled(client(), 2, 0, round % 2 ? AD_HOST : AD_DEVICE);
        const ad_token token = share(x, AD_ACCESS_WRITE);
        raw_client writer = raw_connect(shared_daemon()->socket);
        raw_attach(&writer, &token, 1);
        Arrayd__Write half = ARRAYD__WRITE__INIT;
        half.handle = 1;
        half.count = 1;
        half.data = (ProtobufCBinaryData){4, (uint8_t[]){1, 0, 0, 0}};
        half.more = true;
        ck_assert_int_eq(raw_call(&writer, RAW(WRITE, write, &half)), AD_OK);
        ASSERT_VALUES(x, 1, 0); /* a writer that is only slow spoils nothing */
        raw_close(&writer);
        FAILS(ad_read(x, (int32_t[2]){0}, 8), AD_WRITER_DIED);
        FAILS(ad_publish("torn", x, AD_TRANSIENT), AD_WRITER_DIED);
        ad_release(x);
    }
}

TEST_EACH(a_writer_killed_at_any_moment_leaves_one_whole_value_or_poison, 2) {
    enum { LENGTH = 2 * MIB };
    static int32_t values[LENGTH];
    rng r = {(uint64_t)_i};
    for (int round = 0; round < scaled(4, 200); round++) {
        ad_array *x = filled(client(), LENGTH, 0, AD_DEVICE),
                 *ends = ad_slice(x, 0, 0, LENGTH, LENGTH - 1);
        const ad_token token = share(x, AD_ACCESS_WRITE);
        const channel started = channel_open();
        pid_t writer;
        CHILD (writer) {
            ad_array *theirs = attach(client(), token);
            for (int32_t value = 1;; value++) {
                values[0] = values[LENGTH - 1] = value;
                if (value == 2) channel_post(started);
                OK(_i ? ad_fill(theirs, ad_int(value)) : ad_write(theirs, values, sizeof values));
            }
        }
        channel_await(started);
        usleep((useconds_t)rng_range(&r, 0, 3000));
        child_kill(writer);
        int32_t got[2];
        if (ad_read(ends, got, sizeof got) == AD_OK)
            ck_assert_int_eq(got[0], got[1]);
        else
            ck_assert_int_eq(ad_last_error()->code, AD_WRITER_DIED);
        ad_release(ends);
        ad_release(x);
    }
}

TEST(sorting_memory_that_another_process_is_changing_stays_in_bounds) {
    enum { LENGTH = 50000 };
    ad_array *x = filled(client(), LENGTH, 0, AD_HOST);
    volatile uint32_t *live = MUST(ad_host_data(x));
    pid_t scribbler;
    CHILD (scribbler)
        for (rng r = {1};;)
            live[rng_bits(&r) % LENGTH] = (uint32_t)rng_bits(&r);
    for (int round = 0; round < 10; round++) {
        ad_array *sorted = ad_sort(x, 0, AD_ASCENDING);
        const int32_t *got = MUST(ad_host_data(sorted));
        for (int i = 1; i < LENGTH; i++)
            if (got[i - 1] > got[i]) ck_abort_msg("element %d is out of order", i);
        ad_release(sorted);
    }
    child_kill(scribbler);
}
