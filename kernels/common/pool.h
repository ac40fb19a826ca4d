/* A core-sized pool of slots for CPU kernels and compiles. At most one task a slot runs at once,
 * however many connections ask, and waiting users take turns task by task. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "rules/error.h"

typedef struct pool pool;

typedef struct pool_client {
    uid_t user;
    const atomic_bool *cancelled; /* set from any thread when the work is no longer wanted */
    atomic_bool *progressed;      /* the pool sets it after each task; may be NULL */
} pool_client;

/* `worker` is below pool_width(), and no two tasks of one run have the same at once, so it can
 * index scratch memory. */
typedef void pool_task(void *context, int64_t index, int worker);

pool *pool_create(int slots); /* NULL if memory or threads run out */
void pool_destroy(pool *p);   /* no run may be in progress */

int pool_slots(const pool *p);
int pool_width(const pool *p, int64_t task_count); /* the most workers that such a run uses */

/* Runs task(context, i, worker) for every i in [0, count), on the calling thread and on idle pool
 * threads, and returns when all are over. Keep a task to a few milliseconds: turns and cancellation
 * come between tasks. Gives AD_CANCELLED, with some not run, if the client is cancelled. Tasks must
 * not call pool_run(). */
ad_status pool_run(pool *p, const pool_client *client, int64_t count, pool_task *task,
                   void *context, ad_error *err);

/* The same for one short task, such as a small kernel. A few of these may run beside the slots,
 * without waiting for a turn, unless the slots are serving another user. */
ad_status pool_run_brief(pool *p, const pool_client *client, pool_task *task, void *context,
                         ad_error *err);
