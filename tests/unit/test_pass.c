/* Who rides which leg of a pass. The back end holds each leg until the test lets it end, and the
 * test looks into the route to know when a client is waiting, so nothing depends on timing. */
#include "store/pass.c" // NOLINT(bugprone-suspicious-include)

#include <sched.h>

#include "test.h"

enum { LEGS = 8, LEG_ROWS = SWEEP_ROW_MULTIPLE, DEPTH = 32 };

struct fence {
    sem_t passed;
};

typedef struct searcher {
    tenant tenant;
    stream stream;
    pass_request request;
    pthread_t thread;
    ad_status status;
} searcher;

static searcher searchers[20];
static account users[] = {{.user = 1000}, {.user = 1001}};
static block table = {.payer = &users[0], .lock = PTHREAD_MUTEX_INITIALIZER};

/* The legs that the test is looking at. */
static struct {
    sem_t begun, may_end, room;
    sweep_plan plan;
    const stream *stream;
    uid_t turn;
    ad_status verdict;
} held;

static ad_status hold_sweep(stream *s, const sweep_plan *plan, ad_error *err) {
    sem_wait(&held.room);
    held.plan = *plan;
    held.stream = s;
    held.turn = s->owner.client.user;
    sem_post(&held.begun);
    sem_wait(&held.may_end);
    const ad_status verdict = held.verdict;
    sem_post(&held.room);
    return err->code = verdict;
}

static ad_status no_fence(stream *s, fence **out, ad_error *err) {
    (void)s, (void)err;
    *out = NULL;
    return AD_OK;
}

static ad_status wait_for_fence(backend *b, fence *f, ad_error *err) {
    (void)b, (void)err;
    sem_wait(&f->passed);
    return AD_OK;
}

static bool has_not_passed(backend *b, fence *f) {
    (void)b, (void)f;
    return false;
}

static const backend_ops ops = {.sweep = hold_sweep,
                                .fence_record = no_fence,
                                .fence_wait = wait_for_fence,
                                .fence_passed = has_not_passed};
static backend device = {.ops = &ops, .sweep_leg_bytes = (int64_t)sizeof(float) * LEG_ROWS * DEPTH};

static void *search(void *argument) {
    searcher *s = argument;
    ad_error err;
    s->status = pass_ride(&s->tenant.device, &s->request, &err);
    return NULL;
}

static void start(int number, int user, int queries, fence *backlog) {
    searcher *s = &searchers[number];
    s->stream = (stream){&device, .owner.client.user = users[user].user};
    s->tenant.account = &users[user];
    s->tenant.device = (lane){&s->tenant, AD_DEVICE, &s->stream, .checkpoints[1] = backlog};
    s->request =
        (pass_request){&table,
                       {&table, AD_FLOAT32, AD_FLOAT32, (int64_t)LEGS * LEG_ROWS, DEPTH, DEPTH, 1},
                       queries};
    for (int i = 0; i < queries; i++)
        s->request.queries[i].data = s;
    ck_assert_int_eq(pthread_create(&s->thread, NULL, search, s), 0);
}

static int queries_waiting(void) {
    pthread_mutex_lock(&table.routes->lock);
    const int count = table.routes->of[0].waiting_queries;
    pthread_mutex_unlock(&table.routes->lock);
    return count;
}

/* While a leg is held. */
static void arrive_now(int number, int user, int queries) {
    const int before = queries_waiting();
    start(number, user, queries, NULL);
    while (queries_waiting() < before + queries)
        sched_yield();
}

/* `riders` has a letter for each, from 'a'. It is a capital if this is the rider's last leg. */
static void expect_legs(int first, int end, const char *riders) {
    sem_wait(&held.begun);
    char seen[SWEEP_MAX_QUERIES + 1] = "", *next = seen;
    for (const sweep_query *q = held.plan.queries; q < held.plan.queries + held.plan.query_count;
         q++)
        if (q == held.plan.queries || q->data != q[-1].data)
            *next++ = (char)((q->ends ? 'A' : 'a') + ((const searcher *)q->data - searchers));
    ck_assert_str_eq(seen, riders);
    ck_assert_int_eq(held.plan.first_row, (int64_t)first * LEG_ROWS);
    ck_assert_int_eq(held.plan.end_row, (int64_t)end * LEG_ROWS);
}

static void end_leg(ad_status verdict) {
    held.verdict = verdict;
    sem_post(&held.may_end);
}

static void run_legs(int first, int end, const char *riders) {
    for (int leg = first; leg < end; leg++) {
        expect_legs(leg, leg + 1, riders);
        end_leg(AD_OK);
    }
}

static void expect_status(int number, ad_status status) {
    pthread_join(searchers[number].thread, NULL);
    ck_assert_int_eq(searchers[number].status, status);
}

/* Searcher a, alone, takes the first half of the table at once, and is held there. */
static void begin(int queries, fence *backlog) {
    sem_init(&held.begun, 0, 0);
    sem_init(&held.may_end, 0, 0);
    sem_init(&held.room, 0, 1);
    start(0, 0, queries, backlog);
    expect_legs(0, LONE_LEGS, "a");
}

TEST(latecomers_board_at_the_next_leg_and_go_round) {
    begin(1, NULL);
    arrive_now(1, 0, 1);
    arrive_now(2, 1, 3);
    end_leg(AD_OK);
    run_legs(4, 7, "acb");
    run_legs(7, 8, "Acb");
    expect_status(0, AD_OK);
    run_legs(0, 3, "cb");
    run_legs(3, 4, "CB");
    expect_status(1, AD_OK);
    expect_status(2, AD_OK);
    ck_assert_uint_ne(held.turn, users[0].user);
    ck_assert_uint_ne(held.turn, users[1].user);
    ck_assert_uint_eq(searchers[1].stream.owner.client.user, users[0].user);

    uint64_t millionths = 0, queries = 0;
    for (int i = 0; i < 3; i++) {
        millionths += searchers[i].tenant.meter.traffic.pass_millionths;
        queries += searchers[i].tenant.meter.traffic.pass_queries;
    }
    ck_assert_uint_eq(millionths, 1500000);
    ck_assert_uint_eq(queries, 5);
}

TEST(a_user_with_no_seat_goes_before_a_user_with_some) {
    begin(8, NULL);
    arrive_now(1, 0, 8);
    arrive_now(2, 1, 8);
    end_leg(AD_OK);
    run_legs(4, 7, "ac");
    run_legs(7, 8, "Ac");
    expect_legs(0, 1, "cb");
    ck_assert(!held.plan.queries[0].begins && held.plan.queries[8].begins);
}

TEST_EACH(a_driver_that_fails_or_dies_leaves_alone, 2) {
    begin(1, NULL);
    arrive_now(1, 0, 1);
    arrive_now(2, 0, 1);
    end_leg(AD_OK);
    expect_legs(4, 5, "abc");
    ck_assert_ptr_eq(held.stream, &searchers[0].stream);
    searchers[0].tenant.cancelled = _i;
    end_leg(_i ? AD_OK : AD_OUT_OF_MEMORY);
    expect_status(0, _i ? AD_CANCELLED : AD_OUT_OF_MEMORY);
    run_legs(4 + _i, 8, "bc");
    run_legs(0, 3, "bc");
    run_legs(3, 4, "BC");
    expect_status(1, AD_OK);
    expect_status(2, AD_OK);
}

TEST(a_rider_that_dies_is_put_off_after_the_leg) {
    begin(1, NULL);
    arrive_now(1, 0, 1);
    arrive_now(2, 0, 1);
    end_leg(AD_OK);
    expect_legs(4, 5, "abc");
    searchers[1].tenant.cancelled = true;
    end_leg(AD_OK);
    expect_status(1, AD_CANCELLED);
    expect_legs(5, 6, "ac");
}

TEST(a_client_with_long_work_in_flight_boards_only_once_that_is_over) {
    static fence backlog;
    sem_init(&backlog.passed, 0, 0);
    begin(1, NULL);
    start(1, 0, 1, &backlog);
    arrive_now(2, 0, 1);
    end_leg(AD_OK);
    run_legs(4, 6, "ac");
    expect_legs(6, 7, "ac");
    sem_post(&backlog.passed);
    while (queries_waiting() == 0)
        sched_yield();
    end_leg(AD_OK);
    expect_legs(7, 8, "Acb");
}

TEST(a_lone_client_with_long_work_in_flight_neither_waits_nor_takes_riders) {
    static fence never_passes;
    sem_init(&never_passes.passed, 0, 0);
    begin(1, &never_passes);
    ck_assert(!table.routes->of[0].driven);
}
