#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon.h"

static ad_array *replay(ad_graph *g, ad_array *input) {
    ad_array *result;
    OK(ad_graph_replay(g, 1, &input, 1, &result));
    return result;
}

static ad_array *pair(ad_client *c, float first, float second) {
    return ad_upload(c, AD_FLOAT32, AD_SHAPE(2), (const float[]){first, second}, 2 * sizeof(float));
}

/* x -> sort(max(x w' + 1, 0)), descending, with w = [[0, 1], [2, 3], [4, 5]]. */
static ad_graph *small_model(ad_client *c) {
    ad_array *w = ramp(c, AD_FLOAT32, AD_SHAPE(3, 2)),
             *turned = ad_permute(w, 2, (const int[]){1, 0});
    ad_graph *g = ad_graph_new(c);
    ad_array *product = ad_matmul(ad_graph_input(g, AD_FLOAT32, AD_SHAPE(2)), turned);
    ad_array *active =
        ad_binary_scalar(AD_MAXIMUM, ad_binary_scalar(AD_ADD, product, ad_int(1)), ad_int(0));
    ad_array *sorted = ad_sort(active, 0, AD_DESCENDING);
    OK(ad_fill(w, ad_int(-1))); /* the graph keeps what it saw */
    ad_release(w);
    ad_release(turned);
    OK(ad_graph_finish(g, 1, &sorted));
    return g;
}

TEST(a_graph_replays_with_new_inputs_and_keeps_what_it_captured) {
    ad_graph *g = small_model(client());
    ck_assert_int_eq(ad_graph_input_count(g), 1);
    ck_assert_int_eq(ad_graph_output_count(g), 1);
    ad_array *first = replay(g, pair(client(), 1, 0)), *second = replay(g, pair(client(), 0, 1));
    ad_array *third = replay(g, ad_flip(pair(client(), 1, -2), 0));
    ad_graph_free(g);
    ASSERT_VALUES(first, 5, 3, 1);
    ASSERT_VALUES(second, 6, 4, 2);
    ASSERT_VALUES(third, 2, 0, 0);
}

TEST(a_back_end_that_records_replays_a_graph_with_one_launch) {
    ad_graph *g = small_model(client());
    ad_array *x = pair(client(), 1, 1);
    replay(g, x);
    replay(g, x);
    const ad_info before = info_of(client());
    ad_array *y = replay(g, x);
    const uint64_t copies = 2, steps = backend_is("cpu") ? 3 : 1;
    ck_assert_uint_eq(info_of(client()).launches - before.launches, copies + steps);
    ASSERT_VALUES(y, 10, 6, 2);
}

TEST(a_graph_may_write_to_its_own_results_and_give_views_inputs_and_captures) {
    ad_array *constant = pair(client(), 7, 8);
    ad_graph *g = ad_graph_new(client());
    ad_array *a = ad_graph_input(g, AD_FLOAT32, AD_SHAPE(2)),
             *b = ad_graph_input(g, AD_FLOAT32, AD_SHAPE(2));
    ad_array *own = ad_copy(ad_graph_capture(g, constant), AD_ROW_MAJOR),
             *head = ad_index(own, 0, 0);
    OK(ad_assign(head, ad_binary(AD_ADD, head, ad_index(b, 0, 1))));
    OK(ad_graph_finish(g, 3, (ad_array *[]){ad_flip(own, 0), a, constant}));
    for (int round = 0; round < 4; round++) {
        ad_array *out[3];
        OK(ad_graph_replay(
            g, 2, (ad_array *[]){pair(client(), 1, 2), pair(client(), 0, (float)round)}, 3, out));
        ASSERT_VALUES(out[0], 8, 7 + round);
        ASSERT_VALUES(out[1], 1, 2);
        ASSERT_VALUES(out[2], 7, 8);
        OK(ad_fill(out[2], ad_int(0)));
    }
}

TEST(an_array_written_between_two_uses_is_captured_twice) {
    ad_array *term = pair(client(), 1, 2);
    ad_graph *g = ad_graph_new(client());
    ad_array *sum = ad_binary(AD_ADD, ad_graph_input(g, AD_FLOAT32, AD_SHAPE(2)), term);
    OK(ad_fill(term, ad_int(10)));
    sum = ad_binary(AD_ADD, sum, term);
    OK(ad_graph_finish(g, 1, &sum));
    ASSERT_VALUES(replay(g, pair(client(), 100, 200)), 111, 212);
}

TEST(errors_in_a_graph_name_the_op_and_its_position) {
    ad_array *outside = pair(client(), 1, 2);
    ad_graph *g = ad_graph_new(client());
    ad_array *x = ad_graph_input(g, AD_FLOAT32, AD_SHAPE(2)), *y = ad_flip(ad_unary(AD_ABS, x), 0);
    REFUSED(ad_matmul(y, ramp(client(), AD_FLOAT32, AD_SHAPE(3))), AD_SHAPE_MISMATCH);
    ERROR_SAYS("matmul: op 2 of the graph: ");
    FAILS(ad_assign(x, y), AD_READ_ONLY);
    FAILS(ad_assign(outside, y), AD_READ_ONLY);
    ad_array *spread = ad_graph_capture(g, ad_broadcast(outside, AD_SHAPE(2, 2)));
    FAILS(ad_fill(ad_reshape(spread, AD_SHAPE(4), AD_ROW_MAJOR, AD_COPY_IF_NEEDED), ad_int(0)),
          AD_READ_ONLY);
    REFUSED(ad_to(y, AD_HOST), AD_UNSUPPORTED);
    REFUSED(ad_binary(AD_ADD, y, ad_to(outside, AD_HOST)), AD_PLACEMENT_MISMATCH);
    FAILS(ad_read(y, (float[2]){0}, 2 * sizeof(float)), AD_INVALID_ARGUMENT);
    ERROR_SAYS("placeholder");

    ad_array *result;
    FAILS(ad_graph_replay(g, 1, &outside, 1, &result), AD_INVALID_ARGUMENT);
    OK(ad_graph_finish(g, 1, &y));
    REFUSED(ad_flip(y, 0), AD_INVALID_ARGUMENT);
    FAILS(
        ad_graph_replay(g, 1, (ad_array *[]){ramp(client(), AD_FLOAT32, AD_SHAPE(3))}, 1, &result),
        AD_SHAPE_MISMATCH);
    ck_assert_str_eq(ad_last_error()->operand_name, "input 0");
    FAILS(ad_graph_replay(g, 1, (ad_array *[]){ad_cast(outside, AD_INT8)}, 1, &result),
          AD_DTYPE_MISMATCH);
    FAILS(ad_graph_replay(g, 1, (ad_array *[]){ad_to(outside, AD_HOST)}, 1, &result),
          AD_PLACEMENT_MISMATCH);
    FAILS(ad_graph_replay(g, 0, NULL, 1, &result), AD_INVALID_ARGUMENT);
    ASSERT_VALUES(replay(g, outside), 2, 1);
}

TEST(a_replay_that_runs_out_of_memory_says_where_and_works_once_there_is_room) {
    test_daemon d = {.flags = (const char *const[]){"--user-quota", "6M", NULL}};
    daemon_start(&d);
    ad_client *c = daemon_connect(&d);
    ad_graph *g = ad_graph_new(c);
    ad_array *wide = ad_broadcast(ad_graph_input(g, AD_FLOAT32, AD_SHAPE(2)), AD_SHAPE(1 << 19, 2));
    ad_array *last = ad_index(ad_unary(AD_NEGATIVE, wide), 0, -1);
    OK(ad_graph_finish(g, 1, &last));
    ad_array *hog = MUST(ad_alloc(c, AD_UINT8, AD_SHAPE(4 << 20), AD_ROW_MAJOR, AD_DEVICE));
    FAILS(ad_read(replay(g, pair(c, 1, 2)), (float[2]){0}, 2 * sizeof(float)), AD_QUOTA_EXCEEDED);
    ERROR_SAYS("negative: this earlier call failed: op 1 of the graph: ");
    ad_release(hog);
    for (int round = 0; round < 3; round++)
        ASSERT_VALUES(replay(g, pair(c, 1, 2)), -1, -2);
    ad_graph_free(g);
    ck_assert_uint_lt(info_of(c).user_device_bytes, 1 << 20);
    OK(ad_disconnect(c));
    daemon_remove(&d);
}

TEST(a_graph_holds_4096_ops_and_no_more) {
    ad_graph *g = ad_graph_new(client());
    ad_array *x = ad_graph_input(g, AD_FLOAT32, AD_SHAPE(2));
    for (int i = 0; i < 4096; i++)
        x = MUST(ad_binary_scalar(AD_ADD, x, ad_int(1)));
    REFUSED(ad_flip(x, 0), AD_LIMIT_EXCEEDED);
    OK(ad_graph_finish(g, 1, &x));
    ASSERT_VALUES(replay(g, pair(client(), 0, 1)), 4096, 4097);
}

TEST(workers_share_a_published_graph_which_survives_a_restart) {
    test_daemon d = {0};
    daemon_start(&d);
    ad_client *author = daemon_connect(&d), *first = daemon_connect(&d),
              *second = daemon_connect(&d);
    OK(ad_graph_publish("model", small_model(author), AD_DURABLE));
    OK(ad_disconnect(author));
    EVENTUALLY(info_of(first).connections == 2);

    const uint64_t published = info_of(first).device_bytes_used;
    ad_graph *mine = MUST(ad_graph_open(first, "model")),
             *theirs = MUST(ad_graph_open(second, "model"));
    ck_assert_uint_eq(info_of(first).device_bytes_used, published);
    ASSERT_VALUES(replay(theirs, pair(second, 1, 0)), 5, 3, 1);

    daemon_kill(&d);
    daemon_start(&d);
    FAILS(ad_sync(first), AD_NO_DAEMON);
    ASSERT_VALUES(replay(mine, pair(first, 0, 1)), 6, 4, 2);
    OK(ad_publish_group("junk", 1, (const char *[]){"graph"}, (ad_array *[]){pair(first, -1, -1)},
                        AD_TRANSIENT));
    REFUSED(ad_graph_open(first, "junk"), AD_INVALID_ARGUMENT);
    REFUSED(ad_graph_open(first, "nothing"), AD_NOT_FOUND);
    OK(ad_disconnect(first));
    FAILS(ad_disconnect(second), AD_NO_DAEMON);
    daemon_remove(&d);
}

TEST(a_forked_child_replays_an_inherited_graph) {
    ad_graph *g = small_model(client());
    replay(g, pair(client(), 1, 0));
    const pid_t child = fork();
    if (child == 0) {
        float got[3] = {0};
        ad_array *x = pair(client(), 0, 1), *y;
        ad_graph_replay(g, 1, &x, 1, &y);
        _exit(ad_read(y, got, sizeof got) != AD_OK || got[0] != 6);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    ASSERT_VALUES(replay(g, pair(client(), 1, 0)), 5, 3, 1);
}

/* Records x * weights + bias, and says whether that matches `earlier`. */
static bool matches(ad_graph *earlier, const ad_array *weights, double bias, ad_graph **out) {
    ad_graph *g = ad_graph_new(client());
    ad_array *product = ad_binary(AD_MULTIPLY, ad_graph_input(g, AD_FLOAT32, AD_SHAPE(2)), weights);
    ad_array *y = ad_binary_scalar(AD_ADD, product, ad_float(bias));
    const bool same = ad_graph_matches(g, 1, &y, earlier);
    OK(ad_graph_finish(g, 1, &y));
    if (out) *out = g;
    return same;
}

TEST(a_graph_matches_another_only_if_nothing_in_it_can_have_changed) {
    ad_array *w = pair(client(), 1, 2);
    ad_graph *first, *second;
    ck_assert(!matches(NULL, w, 0.0, &first));
    ck_assert(matches(first, w, 0.0, &second));
    ASSERT_VALUES(replay(second, w), 1, 4);
    ck_assert(matches(first, ad_slice(w, 0, 0, 2, 1), 0.0, NULL));
    ck_assert(!matches(first, w, -0.0, NULL));
    ck_assert(!matches(first, ad_flip(w, 0), 0.0, NULL));
    ck_assert(!matches(first, pair(client(), 1, 3), 0.0, NULL));
    OK(ad_fill(ad_index(w, 0, 1), ad_int(5)));
    ck_assert(!matches(first, w, 0.0, &second));
    ck_assert(matches(second, w, 0.0, NULL));
    OK(ad_share(w, AD_ACCESS_WRITE, 1, &(ad_token){""}));
    ck_assert(!matches(second, w, 0.0, NULL));
}
