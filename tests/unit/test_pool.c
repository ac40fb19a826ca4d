#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/pool.h"
#include "test.h"

#define MAX_TASKS 200

/* A thread that makes one call of pool_run(). */
typedef struct caller {
    pool *pool;
    pool_client client;
    int64_t count;
    pool_task *task; /* its context is the caller */
    void *shared;
    pthread_t thread;
    atomic_int tid;
    ad_status status;
    atomic_int runs[MAX_TASKS], busy[MAX_TASKS]; /* by index, and by worker */
    bool brief;
} caller;

static void *caller_main(void *argument) {
    caller *c = argument;
    ad_error err;
    c->tid = gettid();
    c->status = c->brief ? pool_run_brief(c->pool, &c->client, c->task, c, &err)
                         : pool_run(c->pool, &c->client, c->count, c->task, c, &err);
    return NULL;
}

static void start(caller *c) {
    ck_assert_int_eq(pthread_create(&c->thread, NULL, caller_main, c), 0);
}

static ad_status finish(caller *c) {
    pthread_join(c->thread, NULL);
    return c->status;
}

/* While no other thread is moving, a caller can be asleep only in the pool's queue. */
static void start_and_wait_until_queued(caller *c) {
    start(c);
    for (char state = 0; state != 'S'; sched_yield()) {
        if (!c->tid) continue;
        char path[64];
        snprintf(path, sizeof path, "/proc/self/task/%d/stat", c->tid);
        FILE *file = fopen(path, "r");
        ck_assert_ptr_nonnull(file);
        ck_assert_int_eq(fscanf(file, "%*d %*s %c", &state), 1);
        fclose(file);
    }
}

typedef struct census {
    atomic_int running, faults;
} census;

static void count_task(void *context, int64_t index, int worker) {
    caller *c = context;
    census *all = c->shared;
    all->faults += ++all->running > pool_slots(c->pool);
    all->faults += worker < 0 || worker >= pool_width(c->pool, c->count);
    all->faults += c->busy[worker]++ != 0;
    c->runs[index]++;
    if (index % 8 == 0) sched_yield();
    c->busy[worker]--;
    all->running--;
}

TEST_EACH(many_callers_run_each_task_once_within_the_slots, 5) {
    static caller callers[24];
    rng r = {_i};
    census all = {0};
    pool *p = pool_create(_i + 1);
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        const int64_t count = rng_range(&r, 0, i % 2 ? 6 : MAX_TASKS);
        callers[i] = (caller){p, {.user = i % 3}, count, count_task, &all};
        start(&callers[i]);
    }
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        ck_assert_int_eq(finish(&callers[i]), AD_OK);
        for (int task = 0; task < MAX_TASKS; task++)
            ck_assert_int_eq(callers[i].runs[task], task < callers[i].count);
    }
    ck_assert_int_eq(all.faults, 0);
    pool_destroy(p);
}

static void meet_task(void *context, int64_t index, int worker) {
    (void)index, (void)worker;
    pthread_barrier_wait(context);
}

/* It hangs unless four tasks run at once. */
TEST(one_caller_can_use_every_slot) {
    pool *p = pool_create(4);
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 4);
    ad_error err;
    ck_assert_int_eq(pool_run(p, &(pool_client){0}, 12, meet_task, &barrier, &err), AD_OK);
    pthread_barrier_destroy(&barrier);
    pool_destroy(p);
}

static void note_thread_task(void *context, int64_t index, int worker) {
    (void)index, (void)worker;
    *(pid_t *)context = gettid();
}

TEST(a_lone_task_runs_on_the_calling_thread) {
    pool *p = pool_create(4);
    ad_error err;
    pid_t tid = 0;
    ck_assert_int_eq(pool_run(p, &(pool_client){0}, 1, note_thread_task, &tid, &err), AD_OK);
    ck_assert_int_eq(tid, gettid());
    pool_destroy(p);
}

/* Holds a pool's only slot until `open` is posted. */
typedef struct gate {
    sem_t entered, open;
    caller keeper;
} gate;

static void gate_task(void *context, int64_t index, int worker) {
    (void)index, (void)worker;
    gate *g = ((caller *)context)->shared;
    sem_post(&g->entered);
    sem_wait(&g->open);
}

static void close_gate(gate *g, pool *p) {
    sem_init(&g->entered, 0, 0);
    sem_init(&g->open, 0, 0);
    g->keeper = (caller){p, {0}, 1, gate_task, g};
    start(&g->keeper);
    sem_wait(&g->entered);
}

static void open_gate(gate *g) {
    sem_post(&g->open);
    ck_assert_int_eq(finish(&g->keeper), AD_OK);
}

static void log_user_task(void *context, int64_t index, int worker) {
    (void)index, (void)worker;
    const caller *c = context;
    char *log = c->shared;
    log[strlen(log)] = (char)c->client.user;
}

TEST(a_brief_task_waits_only_for_another_user) {
    static caller own, other;
    static gate g;
    char log[4] = "";
    pool *p = pool_create(1);
    close_gate(&g, p);
    other = (caller){p, {.user = 'b'}, 1, log_user_task, log, .brief = true};
    start_and_wait_until_queued(&other);
    own = (caller){p, g.keeper.client, 1, count_task, &(census){0}, .brief = true};
    start(&own);
    ck_assert_int_eq(finish(&own), AD_OK);
    ck_assert_int_eq(own.runs[0], 1);
    ck_assert_str_eq(log, "");
    open_gate(&g);
    ck_assert_int_eq(finish(&other), AD_OK);
    ck_assert_str_eq(log, "b");
    pool_destroy(p);
}

TEST(users_take_turns_however_many_runs_each_has) {
    static caller callers[5];
    static gate g;
    char log[32] = "";
    pool *p = pool_create(1);
    close_gate(&g, p);
    for (int i = 0; i < 5; i++) {
        callers[i] = (caller){p, {.user = "aaabc"[i]}, i == 3 ? 4 : 2, log_user_task, log};
        start_and_wait_until_queued(&callers[i]);
    }
    ck_assert_str_eq(log, "");
    open_gate(&g);
    for (int i = 0; i < 5; i++)
        ck_assert_int_eq(finish(&callers[i]), AD_OK);
    ck_assert_str_eq(log, "abcabcababaa");
    pool_destroy(p);
}

TEST(a_run_cancelled_in_the_queue_runs_nothing_and_holds_up_no_one) {
    static caller doomed, other;
    static gate g;
    char log[32] = "";
    atomic_bool cancelled = false;
    pool *p = pool_create(1);
    close_gate(&g, p);
    doomed = (caller){p, {'a', &cancelled}, 3, log_user_task, log};
    other = (caller){p, {'a'}, 2, log_user_task, log};
    start_and_wait_until_queued(&doomed);
    start_and_wait_until_queued(&other);
    cancelled = true;
    open_gate(&g);
    ck_assert_int_eq(finish(&doomed), AD_CANCELLED);
    ck_assert_int_eq(finish(&other), AD_OK);
    ck_assert_str_eq(log, "aa");
    pool_destroy(p);
}

typedef struct quitter {
    atomic_bool cancelled;
    atomic_int started, finished, late;
} quitter;

static void quit_task(void *context, int64_t index, int worker) {
    (void)worker;
    quitter *q = context;
    q->started++;
    q->late += q->cancelled;
    if (index == 10) q->cancelled = true;
    sched_yield();
    q->finished++;
}

TEST_EACH(cancelling_stops_a_run_between_tasks, 4) {
    pool *p = pool_create(_i + 1);
    quitter q = {0};
    ad_error err;
    const pool_client client = {.cancelled = &q.cancelled};
    ck_assert_int_eq(pool_run(p, &client, INT64_MAX, quit_task, &q, &err), AD_CANCELLED);
    ck_assert_int_eq(err.code, AD_CANCELLED);
    ck_assert_int_eq(q.finished, q.started);
    ck_assert_int_lt(q.late, pool_slots(p));
    pool_destroy(p);
}
