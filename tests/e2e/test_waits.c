/* Giving up a wait, and meeting a daemon that is on its way out. Back ends: cpu, deferred. */
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "process.h"

static test_daemon own;
static bool impatient;
static int sleeps;

static void count_sleep(void) {
    sleeps++;
}

static bool is_impatient(void) {
    return impatient;
}

static ad_client *start(void) {
    daemon_start(&own);
    ad_client *c = daemon_connect(&own);
    ad_set_wait_hooks(c, (ad_wait_hooks){count_sleep, is_impatient});
    return c;
}

static void stall(void) {
    kill(own.pid, SIGSTOP);
    ck_assert_int_eq(waitpid(own.pid, NULL, WUNTRACED), own.pid);
    impatient = true;
}

static void resume(void) {
    impatient = false;
    kill(own.pid, SIGCONT);
}

static void stop(ad_client *c) {
    OK(ad_disconnect(c));
    daemon_remove(&own);
}

TEST(queued_calls_run_no_hook) {
    ad_client *c = start();
    ad_array *x = ad_flip(filled(c, 4, 7, AD_DEVICE), 0);
    ad_release(MUST(ad_unary(AD_NEGATIVE, x)));
    OK(ad_flush(c));
    ck_assert_int_eq(sleeps, 0);
    ck_assert_int_eq(uniform_value(x), 7);
    ck_assert_int_gt(sleeps, 0);
    stop(c);
}

static bool wait_in_one_way(int way, ad_client *c, ad_array *x, const ad_token *token) {
    static int32_t values[2 * MIB];

    switch (way) {
    case 0: return ad_sync(c) == AD_OK;
    case 1: return ad_read_range(x, 0, 4, values) == AD_OK;
    case 2: return ad_read(x, values, sizeof values) == AD_OK;
    case 3: return zero_bytes(c, 4 * MIB, AD_DEVICE);
    case 4: return ad_nonzero(x);
    case 5: return ad_open(c, "kept");
    case 6: return ad_open(c, "never published");
    case 7: return ad_attach(c, token);
    default: {
        ad_graph *graph = ad_graph_new(c);
        ad_array *input = ad_graph_input(graph, AD_INT32, AD_RANK0);
        return ad_graph_finish(graph, 1, (ad_array *[]){ad_unary(AD_ABS, input)}) == AD_OK;
    }
    }
}

TEST(a_call_that_gives_up_leaves_the_client_whole_and_leaks_nothing) {
    ad_client *c = start();
    ad_array *x = filled(c, 2 * MIB, 7, AD_DEVICE);
    publish_filled(c, "kept", 4, 9, AD_TRANSIENT);
    ad_token token;
    OK(ad_share(ramp(c, AD_INT32, AD_SHAPE(2)), AD_ACCESS_READ, 0, &token));
    ck_assert_int_eq(uniform_value(x), 7);
    const ad_info before = info_of(c);
    for (int way = 0; way < 9; way++) {
        stall();
        FAILS(wait_in_one_way(way, c, x, &token) ? AD_OK : AD_CANCELLED, AD_CANCELLED);
        FAILS(ad_sync(c), AD_CANCELLED); /* and so does the next, which waits behind it */
        resume();
        ck_assert_int_eq(uniform_value(x), 7);
        ck_assert_int_eq(ad_sync(c), way == 6 ? AD_NOT_FOUND : AD_OK);
        ck_assert_uint_eq(info_of(c).handles, before.handles);
        ck_assert_uint_eq(info_of(c).user_device_bytes, before.user_device_bytes);
    }
    stop(c);
}

TEST(work_queued_behind_a_full_socket_is_neither_lost_nor_repeated) {
    ad_client *c = start();
    ad_array *total = filled(c, 1, 0, AD_DEVICE);
    OK(ad_sync(c));
    stall();
    int32_t added = 0;
    for (ad_status sent = AD_OK; sent == AD_OK; added++) {
        ad_array *next = MUST(ad_binary_scalar(AD_ADD, total, ad_int(1)));
        ad_release(total);
        total = next;
        if (added % 100 == 99) sent = ad_flush(c);
    }
    ck_assert_int_eq(ad_last_error()->code, AD_CANCELLED);
    resume();
    ck_assert_int_eq(uniform_value(total), added);
    ck_assert_uint_eq(info_of(c).handles, 1);
    stop(c);
}

TEST(after_giving_up_a_release_and_a_disconnect_do_not_wait_for_that_call) {
    ad_client *c = start();
    ad_array *large = MUST(zero_bytes(c, 4 * MIB, AD_DEVICE));
    stall();
    FAILS(ad_sync(c), AD_CANCELLED);
    sleeps = 0;
    ad_release(large);
    ck_assert_int_eq(sleeps, 0);
    FAILS(ad_disconnect(c), AD_CANCELLED);
    resume();
    daemon_remove(&own);
}

TEST(a_child_forked_after_giving_up_has_the_arrays) {
    ad_client *c = start();
    ad_array *x = filled(c, 4, 7, AD_DEVICE);
    stall();
    FAILS(ad_sync(c), AD_CANCELLED);
    resume();
    pid_t child;
    CHILD (child)
        ck_assert_int_eq(uniform_value(x), 7);
    child_join(child);
    stop(c);
}

TEST(a_connection_that_is_dropped_before_its_hello_is_made_again) {
    test_daemon d = {0};
    daemon_start(&d);
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/dying", d.dir);
    const int dying = socket(AF_UNIX, SOCK_STREAM, 0);
    ck_assert_int_eq(bind(dying, (const struct sockaddr *)&address, sizeof address), 0);
    ck_assert_int_eq(listen(dying, 1), 0);
    pid_t predecessor;
    CHILD (predecessor) {
        ck_assert_int_ge(accept(dying, NULL, NULL), 0);
        ck_assert_int_eq(rename(d.socket, address.sun_path), 0);
    }
    ad_client *c = MUST(ad_connect(address.sun_path));
    child_join(predecessor);
    ASSERT_VALUES(ramp(c, AD_INT32, AD_SHAPE(2)), 0, 1);
    OK(ad_disconnect(c));
    daemon_remove(&d);
}
