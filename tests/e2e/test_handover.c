/* Each way of handing an array over, with work still in flight, on every back end. */
#include "process.h"

#define LENGTH 64
#define ROUNDS 12 /* the deferred back end lets a missing fence pass now and then */

static ad_array *attached(ad_client *receiver, const ad_array *x, ad_access access) {
    ad_token token;
    OK(ad_share(x, access, 0, &token));
    return MUST(ad_attach(receiver, &token));
}

TEST(a_receiver_sees_writes_made_before_the_share_with_no_sync) {
    ad_client *receiver = daemon_connect(shared_daemon());
    for (int round = 0; round < ROUNDS; round++) {
        ad_array *x = filled(client(), LENGTH, -1, AD_DEVICE);
        OK(ad_fill(x, ad_int(round)));
        ad_array *theirs = attached(receiver, x, AD_ACCESS_READ);
        ck_assert_int_eq(uniform_value(theirs), round);
        OK(ad_fill(x, ad_int(100 + round)));
        ck_assert_int_eq(uniform_value(attached(receiver, x, AD_ACCESS_READ)), 100 + round);
    }
}

TEST(a_receivers_write_comes_after_the_senders_earlier_reads) {
    ad_client *receiver = daemon_connect(shared_daemon());
    for (int round = 0; round < ROUNDS; round++) {
        ad_array *x = filled(client(), LENGTH, round, AD_DEVICE);
        ad_array *theirs = attached(receiver, x, AD_ACCESS_WRITE);
        ad_array *before = MUST(ad_copy(x, AD_ROW_MAJOR));
        info_of(client()); /* the daemon has taken the copy, and may not have run it */
        OK(ad_fill(theirs, ad_int(-1)));
        OK(ad_sync(receiver));
        ck_assert_int_eq(uniform_value(before), round);
        ck_assert_int_eq(uniform_value(x), -1);
    }
}

TEST(a_published_snapshot_is_whole_and_keeps_its_values) {
    ad_client *reader = daemon_connect(shared_daemon());
    for (int round = 0; round < ROUNDS; round++) {
        ad_array *x = filled(client(), LENGTH, round, AD_DEVICE);
        OK(ad_publish("snapshot", x, round % 4 ? AD_TRANSIENT : AD_DURABLE));
        ad_array *opened = MUST(ad_open(reader, "snapshot"));
        if (round % 2) OK(ad_fill(x, ad_int(-1)));
        OK(ad_flush(client()));
        ck_assert_int_eq(uniform_value(opened), round);
        ck_assert_int_eq(uniform_value(x), round % 2 ? -1 : round);
    }
}

TEST(a_write_in_place_waits_for_readers_of_a_snapshot_that_has_gone) {
    ad_client *reader = daemon_connect(shared_daemon());
    for (int round = 0; round < ROUNDS; round++) {
        ad_array *x = filled(client(), LENGTH, round, AD_DEVICE);
        OK(ad_publish("brief", x, AD_TRANSIENT));
        ad_array *opened = ad_open(reader, "brief"), *copy = MUST(ad_copy(opened, AD_ROW_MAJOR));
        ad_release(opened);
        OK(ad_remove(reader, "brief"));
        OK(ad_fill(x, ad_int(-1)));
        OK(ad_sync(client()));
        ck_assert_int_eq(uniform_value(copy), round);
    }
}

TEST(a_shared_storage_that_moves_off_a_snapshot_stays_ordered_for_both_sides) {
    ad_client *receiver = daemon_connect(shared_daemon());
    for (int round = 0; round < ROUNDS; round++) {
        ad_array *x = filled(client(), 2, -1, AD_DEVICE);
        ad_array *theirs = attached(receiver, x, AD_ACCESS_WRITE);
        OK(ad_fill(theirs, ad_int(round)));
        OK(ad_publish("left behind", x, AD_TRANSIENT));
        OK(ad_fill(ad_index(x, 0, 1), ad_int(-2)));
        ASSERT_VALUES(theirs, round, -2);
        ck_assert_int_eq(published_value(client(), "left behind"), round);
    }
}

TEST(fused_chains_and_replays_are_ordered_against_another_clients_writes) {
    ad_client *receiver = daemon_connect(shared_daemon());
    ad_array *x = filled(client(), LENGTH, 0, AD_DEVICE);
    ad_array *theirs = attached(receiver, x, AD_ACCESS_READ);
    ad_graph *g = ad_graph_new(receiver);
    ad_array *sum = ad_binary(AD_ADD, ad_graph_input(g, AD_INT32, AD_SHAPE(LENGTH)), theirs);
    OK(ad_graph_finish(g, 1, &sum)); /* which has captured zeros */
    for (int round = 1; round < ROUNDS; round++) {
        OK(ad_fill(x, ad_int(round)));
        ad_array *result;
        if (round % 2) {
            OK(ad_graph_replay(g, 1, &theirs, 1, &result));
        } else {
            ad_array *negated = ad_unary(AD_NEGATIVE, theirs);
            result = ad_unary(AD_ABS, negated);
            ad_release(negated);
        }
        info_of(receiver);
        OK(ad_fill(x, ad_int(-1)));
        OK(ad_sync(client()));
        ck_assert_int_eq(uniform_value(result), round);
    }
}

TEST(memory_outlives_its_last_handle_while_work_on_it_is_in_flight) {
    ad_client *receiver = daemon_connect(shared_daemon());
    for (int round = 0; round < ROUNDS; round++) {
        ad_array *x = filled(client(), LENGTH, round, AD_DEVICE);
        ad_array *theirs = attached(receiver, x, AD_ACCESS_READ);
        ad_array *copy = MUST(ad_copy(theirs, AD_ROW_MAJOR));
        ad_release(theirs);
        info_of(receiver);
        ad_release(x);
        OK(ad_sync(client()));
        ck_assert_int_eq(uniform_value(copy), round);
    }
}

TEST(after_fork_each_side_writes_its_own_copy) {
    for (int round = 0; round < 4; round++) {
        ad_array *x = filled(client(), LENGTH, round, AD_DEVICE);
        ad_array *half = MUST(ad_slice(x, 0, 0, LENGTH / 2, 1));
        ad_array *rest = MUST(ad_slice(x, 0, LENGTH / 2, LENGTH, 1));
        const channel written = channel_open();
        pid_t child;
        CHILD (child) {
            channel_await(written);
            OK(ad_fill(rest, ad_int(-2))); /* in place, perhaps before the parent's copy has run */
            ck_assert_int_eq(uniform_value(rest), -2);
            ck_assert_int_eq(uniform_value(half), round);
        }
        OK(ad_fill(half, ad_int(-1)));
        info_of(client());
        channel_post(written);
        child_join(child);
        ck_assert_int_eq(uniform_value(half), -1);
        ck_assert_int_eq(uniform_value(rest), round);
    }
}

TEST(a_transfer_into_a_shared_host_array_is_over_when_it_returns) {
    ad_client *receiver = daemon_connect(shared_daemon());
    const int64_t length = MIB / 4; /* large enough to be pinned */
    ad_array *frame = filled(client(), length, 0, AD_HOST);
    const int32_t *seen = MUST(ad_host_data(attached(receiver, frame, AD_ACCESS_READ)));
    ad_array *value = filled(client(), 1, 0, AD_DEVICE);
    for (int round = 1; round < 5; round++) {
        OK(ad_fill(value, ad_int(round)));
        OK(ad_transfer(frame, ad_broadcast(value, AD_SHAPE(length))));
        ck_assert(seen[0] == round && seen[length - 1] == round);
    }
}
