/* Whichever thread frees a slot hands it on, under the pool's lock. There is no scheduler thread,
 * and a thread that is handed its own slot back never sleeps. */
#include "common/pool.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

#include "system/spin.h"

#define GUESTS_PER_SLOT 4
#define MAX_GUESTS 64 /* OpenBLAS has buffers for only so many callers */
#define NO_USER (-1)
#define NEXT_TASK_SPIN_NS 100000 /* spans the gap between two ops of a frame */

typedef struct run run;

/* A thread that can be given a task: a caller, which takes only its own, or a pool thread. */
typedef struct runner {
    pthread_cond_t wake;
    atomic_bool roused; /* the same news, for a thread that is spinning outside the lock */
    run *granted;       /* NULL while it holds no slot */
    int64_t index;
    bool started;
    int id; /* 0 for a caller */
} runner;

/* One call of pool_run(), on its caller's stack. It is queued while it has tasks to hand out. */
struct run {
    const pool_client *client;
    pool_task *task;
    void *context;
    int64_t count, handed_out;
    int active; /* tasks handed out and not over */
    bool cancelled;
    runner caller;

    /* The queue is a list of users, each represented by the first of its list of runs. */
    run *next_user, *next_of_user, *last_of_user;
};

typedef struct pool_thread {
    runner runner;
    pool *pool;
    pthread_t thread;
    struct pool_thread *next_idle;
} pool_thread;

struct pool {
    atomic_int guests;           /* brief tasks that run beside the slots */
    _Atomic int64_t latest_user; /* to be given a slot, or NO_USER while all are free */

    pthread_mutex_t lock; /* guards the rest, and every run and runner */
    int slots, free_slots;
    bool stopping;
    run *queue;
    pool_thread *idle; /* a stack, so the thread that has just finished goes on */
    int thread_count;  /* one fewer than the slots, since a caller works too */
    pool_thread threads[];
};

static void rouse(runner *r) {
    atomic_store_explicit(&r->roused, true, memory_order_relaxed);
    pthread_cond_signal(&r->wake);
}

static bool is_roused(void *waiting) {
    return atomic_load_explicit(&((runner *)waiting)->roused, memory_order_relaxed);
}

/* Lets go of the lock until there may be news. With every slot taken, no core is free to spin. */
static void doze(pool *p, runner *self, uint64_t spin_ns) {
    static _Thread_local spinner spun;
    atomic_store_explicit(&self->roused, false, memory_order_relaxed);
    if (p->free_slots > 0) {
        pthread_mutex_unlock(&p->lock);
        spin_until(&spun, spin_ns, is_roused, self);
        pthread_mutex_lock(&p->lock);
    }
    if (!is_roused(self)) pthread_cond_wait(&self->wake, &p->lock);
}

static void enqueue(pool *p, run *r) {
    run **user = &p->queue;
    while (*user && (*user)->client->user != r->client->user)
        user = &(*user)->next_user;
    r->next_user = r->next_of_user = NULL;
    if (*user)
        (*user)->last_of_user->next_of_user = r;
    else
        *user = r;
    (*user)->last_of_user = r;
}

/* Takes the first user's first run, and sends that user's others to the back. */
static run *dequeue(pool *p) {
    run *first = p->queue, *heir = first->next_of_user;
    p->queue = first->next_user;
    if (heir) {
        run **end = &p->queue;
        while (*end)
            end = &(*end)->next_user;
        *end = heir;
        heir->last_of_user = first->last_of_user;
    }
    return first;
}

/* If a run's caller is busy, it and the pool threads hold fewer than all slots, so one is idle. */
static runner *runner_for(pool *p, run *r) {
    if (!r->caller.granted) return &r->caller;
    pool_thread *thread = p->idle;
    assert(thread);
    p->idle = thread->next_idle;
    return &thread->runner;
}

static bool is_cancelled(const pool_client *client) {
    return client->cancelled && atomic_load(client->cancelled);
}

static void hand_out_slots(pool *p) {
    while (p->free_slots > 0 && p->queue) {
        run *r = dequeue(p);
        if (is_cancelled(r->client)) {
            r->cancelled = true;
            rouse(&r->caller);
            continue;
        }
        runner *chosen = runner_for(p, r);
        chosen->granted = r;
        chosen->index = r->handed_out++;
        chosen->started = false;
        r->active++;
        p->free_slots--;
        atomic_store_explicit(&p->latest_user, r->client->user, memory_order_relaxed);
        if (r->handed_out < r->count) enqueue(p, r);
        rouse(chosen);
    }
}

static bool has_tasks_left(const run *r) {
    return !r->cancelled && r->handed_out < r->count;
}

static void make_idle(pool *p, pool_thread *thread) {
    thread->next_idle = p->idle;
    p->idle = thread;
}

static void run_task(const pool_client *client, pool_task *task, void *context, int64_t index,
                     int worker) {
    task(context, index, worker);
    if (client->progressed) atomic_store_explicit(client->progressed, true, memory_order_relaxed);
}

/* Runs the granted task outside the lock, and frees its slot. */
static void work(pool *p, runner *self) {
    run *r = self->granted;
    const int64_t index = self->index;
    self->started = true;
    pthread_mutex_unlock(&p->lock);
    run_task(r->client, r->task, r->context, index, r->count <= p->slots ? (int)index : self->id);
    pthread_mutex_lock(&p->lock);
    self->granted = NULL;
    if (++p->free_slots == p->slots)
        atomic_store_explicit(&p->latest_user, NO_USER, memory_order_relaxed);
    if (--r->active == 0 && !has_tasks_left(r)) rouse(&r->caller);
}

/* Waking a thread can take longer than a task, so a caller with nothing else to do takes back a
 * task whose thread has not woken yet. */
static bool take_back(pool *p, run *r) {
    for (int i = 0; i < p->thread_count; i++) {
        runner *late = &p->threads[i].runner;
        if (late->granted != r || late->started) continue;
        r->caller.granted = r;
        r->caller.index = late->index;
        late->granted = NULL;
        make_idle(p, &p->threads[i]);
        return true;
    }
    return false;
}

ad_status pool_run(pool *p, const pool_client *client, int64_t count, pool_task *task,
                   void *context, ad_error *err) {
    if (count <= 0) return AD_OK;
    run r = {.client = client,
             .task = task,
             .context = context,
             .count = count,
             .caller = {.wake = PTHREAD_COND_INITIALIZER}};

    pthread_mutex_lock(&p->lock);
    enqueue(p, &r);
    hand_out_slots(p);
    while (has_tasks_left(&r) || r.active > 0) {
        if (r.caller.granted || take_back(p, &r)) {
            work(p, &r.caller);
            hand_out_slots(p);
        } else {
            doze(p, &r.caller, SPIN_FOR_WORK_NS);
        }
    }
    pthread_mutex_unlock(&p->lock);
    pthread_cond_destroy(&r.caller.wake);
    return r.cancelled ? fail(err, AD_CANCELLED, "the work was cancelled.") : AD_OK;
}

/* A slot that is handed on waits for its new thread to wake, and the old one sleeps at its next
 * task. With many small requests, that would be a switch of threads for every kernel. */
ad_status pool_run_brief(pool *p, const pool_client *client, pool_task *task, void *context,
                         ad_error *err) {
    const int64_t user = atomic_load_explicit(&p->latest_user, memory_order_relaxed);
    const int guests = atomic_fetch_add(&p->guests, 1);
    const bool is_guest = guests < GUESTS_PER_SLOT * p->slots && guests < MAX_GUESTS &&
                          (user == NO_USER || user == client->user) && !is_cancelled(client);
    if (is_guest) run_task(client, task, context, 0, 0);
    atomic_fetch_sub(&p->guests, 1);
    return is_guest ? AD_OK : pool_run(p, client, 1, task, context, err);
}

static void *thread_main(void *argument) {
    pool_thread *self = argument;
    pool *p = self->pool;
    pthread_setname_np(pthread_self(), "arrayd-pool");
    pthread_mutex_lock(&p->lock);
    while (!p->stopping) {
        if (self->runner.granted) {
            work(p, &self->runner);
            make_idle(p, self);
            hand_out_slots(p);
        } else {
            doze(p, &self->runner, NEXT_TASK_SPIN_NS);
        }
    }
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

pool *pool_create(int slots) {
    assert(slots > 0);
    pool *p = malloc(sizeof *p + (size_t)(slots - 1) * sizeof p->threads[0]);
    if (!p) return NULL;
    *p = (pool){.latest_user = NO_USER,
                .lock = PTHREAD_MUTEX_INITIALIZER,
                .slots = slots,
                .free_slots = slots};
    for (int id = 1; id < slots; id++) {
        pool_thread *thread = &p->threads[id - 1];
        *thread = (pool_thread){.runner = {.wake = PTHREAD_COND_INITIALIZER, .id = id}, .pool = p};
        if (pthread_create(&thread->thread, NULL, thread_main, thread) != 0) {
            pool_destroy(p);
            return NULL;
        }
        p->thread_count++;
        make_idle(p, thread);
    }
    return p;
}

void pool_destroy(pool *p) {
    pthread_mutex_lock(&p->lock);
    assert(p->free_slots == p->slots && !p->queue);
    p->stopping = true;
    for (int i = 0; i < p->thread_count; i++)
        rouse(&p->threads[i].runner);
    pthread_mutex_unlock(&p->lock);
    for (int i = 0; i < p->thread_count; i++) {
        pthread_join(p->threads[i].thread, NULL);
        pthread_cond_destroy(&p->threads[i].runner.wake);
    }
    pthread_mutex_destroy(&p->lock);
    free(p);
}

int pool_slots(const pool *p) {
    return p->slots;
}

int pool_width(const pool *p, int64_t task_count) {
    return task_count < p->slots ? (int)task_count : p->slots;
}
