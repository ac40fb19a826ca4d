/* What libarrayd promises about errors, queueing, threads and signals. Back ends: cpu, deferred. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "daemon.h"
#include "deferred/deferred.h"

static const char *const small_quota[] = {"--user-quota", "1M", NULL};

static ad_array *too_big(ad_client *c) {
    return MUST(ad_full(c, AD_INT32, AD_SHAPE(1 << 20), ad_int(1), AD_DEVICE)); /* it is queued */
}

TEST(a_null_operand_keeps_the_error_that_caused_it) {
    ad_array *x = ramp(client(), AD_FLOAT32, AD_SHAPE(1, 1, 4));
    ad_array *bias = ad_index(x, 7, 0);
    FAILS(ad_read(ad_sort(ad_conv_bias(x, x, bias, NULL), 0, AD_ASCENDING), &(float){0},
                  sizeof(float)),
          AD_INDEX_OUT_OF_RANGE);
    ck_assert_str_eq(ad_last_error()->op, "index");
}

TEST(a_missing_daemon_is_named_with_the_fix) {
    char path[sizeof shared_daemon()->dir + 16];
    snprintf(path, sizeof path, "%s/no\nsuch", shared_daemon()->dir);
    REFUSED(ad_connect(path), AD_NO_DAEMON);
    ERROR_SAYS("/no?such");
    ERROR_SAYS("Start arrayd");
    setenv("ARRAYD_SOCKET", shared_daemon()->socket, 1);
    OK(ad_disconnect(MUST(ad_connect(NULL))));
}

TEST(a_queued_failure_poisons_what_follows_and_names_the_first_call) {
    test_daemon d = {.flags = small_quota};
    daemon_start(&d);
    ad_client *c = daemon_connect(&d);
    ad_array *target = ramp(c, AD_INT32, AD_SHAPE(2)), *bystander = ramp(c, AD_INT32, AD_SHAPE(2));
    ad_array *derived = MUST(ad_sort(ad_slice(too_big(c), 0, 0, 2, 1), 0, AD_ASCENDING));
    OK(ad_assign(target, derived));

    int32_t got[2];
    ad_token token;
    FAILS(ad_read(target, got, sizeof got), AD_QUOTA_EXCEEDED);
    ck_assert_str_eq(ad_last_error()->op, "full");
    ERROR_SAYS("quota of 1.0 MiB, and asked for 4.0 MiB more");
    FAILS(ad_read(derived, got, sizeof got), AD_QUOTA_EXCEEDED);
    FAILS(ad_publish("spoiled", target, AD_TRANSIENT), AD_QUOTA_EXCEEDED);
    FAILS(ad_share(target, AD_ACCESS_READ, 0, &token), AD_QUOTA_EXCEEDED);
    ASSERT_VALUES(bystander, 0, 1);
    OK(ad_disconnect(c)); /* it has been reported */
    daemon_remove(&d);
}

TEST(sync_and_disconnect_report_a_failure_that_nothing_read) {
    test_daemon d = {.flags = small_quota};
    daemon_start(&d);
    ad_client *c = daemon_connect(&d);
    ad_release(too_big(c));
    FAILS(ad_sync(c), AD_QUOTA_EXCEEDED);
    OK(ad_sync(c));
    REFUSED(ad_alloc(c, AD_INT32, AD_SHAPE(1 << 20), AD_ROW_MAJOR, AD_DEVICE), AD_QUOTA_EXCEEDED);
    OK(ad_sync(c));
    too_big(c);
    FAILS(ad_disconnect(c), AD_QUOTA_EXCEEDED);
    daemon_remove(&d);
}

TEST(queued_calls_return_while_the_daemon_is_not_even_running) {
    test_daemon d = {0};
    daemon_start(&d);
    ad_client *c = daemon_connect(&d);
    kill(d.pid, SIGSTOP);
    ad_array *sorted = MUST(ad_sort(ad_flip(ramp(c, AD_INT32, AD_SHAPE(3)), 0), 0, AD_ASCENDING));
    OK(ad_flush(c));
    kill(d.pid, SIGCONT);
    ASSERT_VALUES(sorted, 0, 1, 2);
    OK(ad_disconnect(c));
    daemon_remove(&d);
}

TEST(a_killed_daemon_gives_an_error_not_a_signal_and_the_client_reconnects) {
    test_daemon d = {0};
    daemon_start(&d);
    ad_client *c = daemon_connect(&d);
    ad_array *old = ramp(c, AD_INT32, AD_SHAPE(3));
    signal(SIGPIPE, SIG_DFL);
    daemon_kill(&d);
    FAILS(ad_sync(c), AD_NO_DAEMON);
    FAILS(ad_sync(c), AD_NO_DAEMON);

    daemon_start(&d); /* over the stale socket */
    ASSERT_VALUES(ramp(c, AD_INT32, AD_SHAPE(3)), 0, 1, 2);
    REFUSED(ad_flip(old, 0), AD_DAEMON_RESTARTED);
    ad_release(old);
    OK(ad_disconnect(c));
    daemon_remove(&d);
}

TEST(a_lost_device_ends_the_daemon_and_every_client_gets_an_error) {
    setenv("ARRAYD_TEST_BACKEND", "deferred", 1);
    test_daemon d = {0};
    daemon_start(&d);
    ad_client *culprit = daemon_connect(&d), *bystander = daemon_connect(&d);
    MUST(ad_full(culprit, AD_INT64, AD_SHAPE(1), ad_int(FAULTING_VALUE), AD_DEVICE));
    FAILS(ad_sync(culprit), AD_DEVICE_FAULT);
    const int status = daemon_wait(&d);
    ck_assert(WIFEXITED(status) && WEXITSTATUS(status) != 0);
    FAILS(ad_sync(bystander), AD_NO_DAEMON);

    daemon_start(&d);
    ASSERT_VALUES(ramp(culprit, AD_INT32, AD_SHAPE(2)), 0, 1);
    OK(ad_disconnect(culprit));
    OK(ad_disconnect(bystander));
    daemon_remove(&d);
}

TEST(arrays_of_two_connections_do_not_mix) {
    ad_client *other = daemon_connect(shared_daemon());
    REFUSED(ad_matmul(ramp(client(), AD_INT32, AD_SHAPE(2)), ramp(other, AD_INT32, AD_SHAPE(2))),
            AD_PLACEMENT_MISMATCH);
    ck_assert_str_eq(ad_last_error()->operand_name, "b");
    OK(ad_disconnect(other));
}

/* Gives NULL if every answer and every error was its own. */
static void *work_on_a_shared_client(void *seed) {
    const int32_t id = *(const int32_t *)seed;
    for (int32_t round = 0; round < 200; round++) {
        const int32_t values[3] = {id + round, -id, round};
        int32_t got[3];
        ad_array *x = ad_upload(client(), AD_INT32, AD_SHAPE(3), values, sizeof values);
        ad_array *sorted = ad_sort(x, 0, AD_ASCENDING);
        const bool refused = id % 2 ? !ad_index(x, 0, 3) : !ad_slice(x, 0, 0, 1, 0);
        if (ad_read(sorted, got, sizeof got) != AD_OK || got[0] != -id || got[2] != id + round)
            return seed;
        if (!refused ||
            ad_last_error()->code != (id % 2 ? AD_INDEX_OUT_OF_RANGE : AD_INVALID_ARGUMENT))
            return seed;
        ad_release(x);
        ad_release(sorted);
    }
    return NULL;
}

TEST(threads_share_a_client_and_keep_their_own_errors) {
    pthread_t threads[6];
    int32_t ids[LENGTH_OF(threads)];
    client();
    for (size_t i = 0; i < LENGTH_OF(threads); i++) {
        ids[i] = (int32_t)i + 1;
        ck_assert_int_eq(pthread_create(&threads[i], NULL, work_on_a_shared_client, &ids[i]), 0);
    }
    for (size_t i = 0; i < LENGTH_OF(threads); i++) {
        void *failure;
        pthread_join(threads[i], &failure);
        ck_assert_ptr_null(failure);
    }
    ck_assert_uint_eq(info_of(client()).handles, 0);
}

TEST(an_errors_text_stays_short_whatever_the_shapes) {
    ad_shape shape = {.rank = AD_MAX_RANK};
    for (int axis = 0; axis < AD_MAX_RANK; axis++)
        shape.dim[axis] = INT64_MAX - axis;
    REFUSED(ad_alloc(client(), AD_INT8, shape, AD_ROW_MAJOR, AD_DEVICE), AD_LIMIT_EXCEEDED);
    ERROR_SAYS("...) is past the limit of 2^40 elements.");
}
