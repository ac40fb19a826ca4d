#include "store/pass.h"

#include <errno.h>
#include <semaphore.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <utlist.h>

#include "store/tenant.h"
#include "system/spin.h"

#define MAX_ROUTES 8 /* views of one block; while all are busy, another is read without company */
#define LONE_LEGS 4  /* that a driver with no company takes at once */
#define LINGER_NANOSECONDS 45000   /* with the time to wake, about 50 microseconds */
#define RECENT_NANOSECONDS 5000000 /* after this, the last leg's riders are no longer expected */

/* A request on its way, on its own thread's stack. That thread waits on `called` until the rider
 * has left or must drive, and meanwhile the driver may use its stream. */
typedef struct rider {
    struct rider *prev, *next;
    lane *lane;
    const pass_request *request;
    fence *ready; /* after the work that makes its queries; NULL once a driver has followed it */
    int64_t legs_left;
    sem_t called;
    bool must_drive;
} rider;

/* The passes over one view of a table. */
typedef struct route {
    sweep_table table;
    int64_t leg_rows, leg_count;

    /* These belong to the driver. */
    rider *aboard;
    int64_t next_leg;
    fence *last_leg; /* after all that has been launched, or NULL if that is over */

    /* These are under the lock. A driver that lingers polls the two counts without it. */
    bool driven;
    rider *waiting;
    atomic_int waiting_queries;
    const lane *expected[SWEEP_MAX_QUERIES]; /* left after the last leg; only ever compared */
    atomic_int expected_count;
    uint64_t launched_at;
    pthread_cond_t gathered;
} route;

typedef struct routes {
    pthread_mutex_t lock;
    route of[MAX_ROUTES];
} routes;

typedef struct driver {
    rider *self;
    route *route;
    pthread_mutex_t *lock; /* NULL on a route that no one else can find */
} driver;

static void drop_fence(backend *b, fence **f) {
    if (*f) b->ops->fence_free(b, *f);
    *f = NULL;
}

/* Orders a stream after a fence, at worst by waiting here. That fails only if the device is lost,
 * which the next call on it reports again. */
static void follow(stream *s, fence *f) {
    ad_error lost;
    if (f && s->backend->ops->fence_join(s, f, &lost) != AD_OK)
        (void)s->backend->ops->fence_wait(s->backend, f, &lost);
}

/* A fence after a lane's work so far. Work that is over needs none, so this cannot fail either. */
static fence *mark(lane *l) {
    ad_error lost;
    fence *f;
    if (l->stream->backend->ops->fence_record(l->stream, &f, &lost) == AD_OK) return f;
    (void)lane_await(l, NULL, &lost);
    return NULL;
}

/* ---- Routes -------------------------------------------------------------------------------- */

static void lay_route(route *r, const backend *b, const sweep_table *table) {
    const int64_t bytes = table->rows * table->depth * (int64_t)ad_dtype_size(table->dtype);
    const int64_t legs = howmany(bytes, b->sweep_leg_bytes);
    r->table = *table;
    r->leg_rows = roundup(howmany(table->rows, legs), SWEEP_ROW_MULTIPLE);
    r->leg_count = howmany(table->rows, r->leg_rows);
    r->expected_count = 0;
}

static routes *routes_of(block *b) {
    pthread_mutex_lock(&b->lock);
    if (!b->routes && (b->routes = calloc(1, sizeof *b->routes))) {
        pthread_condattr_t steady;
        pthread_condattr_init(&steady);
        pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
        pthread_mutex_init(&b->routes->lock, NULL);
        for (int i = 0; i < MAX_ROUTES; i++)
            pthread_cond_init(&b->routes->of[i].gathered, &steady);
        pthread_condattr_destroy(&steady);
    }
    routes *all = b->routes;
    pthread_mutex_unlock(&b->lock);
    return all;
}

void routes_free(backend *device, routes *all) {
    for (int i = 0; all && i < MAX_ROUTES; i++) {
        drop_fence(device, &all->of[i].last_leg);
        pthread_cond_destroy(&all->of[i].gathered);
    }
    free(all);
}

static bool same_table(const sweep_table *a, const sweep_table *b) {
    return a->data == b->data && a->dtype == b->dtype && a->score_dtype == b->score_dtype &&
           a->rows == b->rows && a->depth == b->depth && a->row_stride == b->row_stride &&
           a->depth_stride == b->depth_stride;
}

/* The table's route, for which the one that has been idle longest may give way; or NULL. */
static route *find_route(routes *all, backend *b, const sweep_table *table) {
    route *idlest = NULL;
    for (route *r = all->of; r < all->of + MAX_ROUTES; r++) {
        if (same_table(&r->table, table)) return r;
        if (!r->driven && (!idlest || r->launched_at < idlest->launched_at)) idlest = r;
    }
    if (!idlest) return NULL;
    drop_fence(b, &idlest->last_leg);
    lay_route(idlest, b, table);
    return idlest;
}

/* ---- Boarding. All of this is under the lock. ---------------------------------------------- */

static int queries_aboard(const route *r) {
    int count = 0;
    for (const rider *x = r->aboard; x; x = x->next)
        count += x->request->query_count;
    return count;
}

static bool expects_others(route *r, const lane *own) {
    if (steady_ns() - r->launched_at > RECENT_NANOSECONDS) r->expected_count = 0;
    return r->expected_count > 1 || (r->expected_count == 1 && r->expected[0] != own);
}

static bool has_gathered(const route *r) {
    return r->expected_count == 0 || r->waiting_queries >= SWEEP_MAX_QUERIES;
}

static void arrive(route *r, rider *x) {
    x->legs_left = r->leg_count;
    DL_APPEND(r->waiting, x);
    r->waiting_queries += x->request->query_count;
    for (int i = 0; i < r->expected_count; i++)
        if (r->expected[i] == x->lane) r->expected[i] = r->expected[--r->expected_count];
    if (has_gathered(r)) pthread_cond_signal(&r->gathered);
}

static bool probe_gathered(void *r) {
    return has_gathered(r);
}

/* Gives those who have just left a moment to come back with their next queries. */
static void linger(const driver *d) {
    static _Thread_local spinner spun;
    const struct timespec deadline = deadline_after(CLOCK_MONOTONIC, LINGER_NANOSECONDS);
    pthread_mutex_unlock(d->lock);
    if (!spin_until(&spun, LINGER_NANOSECONDS, probe_gathered, d->route))
        prctl(PR_SET_TIMERSLACK, 1); /* by default, a timer may be 50 microseconds late */
    pthread_mutex_lock(d->lock);
    while (!has_gathered(d->route) &&
           pthread_cond_timedwait(&d->route->gathered, d->lock, &deadline) != ETIMEDOUT)
        continue;
}

static bool has_user_aboard(const route *r, const rider *of) {
    for (const rider *x = r->aboard; x; x = x->next)
        if (x->lane->tenant->account == of->lane->tenant->account) return true;
    return false;
}

/* First come, first served, except that users with no seat go before users with one. */
static void board(route *r) {
    if (!r->aboard) r->next_leg = 0;
    int seats = SWEEP_MAX_QUERIES - queries_aboard(r);
    for (int round = 0; round < 2; round++) {
        rider *x, *next;
        DL_FOREACH_SAFE (r->waiting, x, next) {
            if (round == 0 && has_user_aboard(r, x)) continue;
            if (x->request->query_count > seats) return;
            seats -= x->request->query_count;
            r->waiting_queries -= x->request->query_count;
            DL_DELETE(r->waiting, x);
            DL_APPEND(r->aboard, x);
        }
    }
}

/* ---- Driving ------------------------------------------------------------------------------- */

/* Seats whoever is there when the next leg can start, and returns whether the driver is alone. A
 * GPU's launches return at once, so it is while the last leg runs that company has time to come. */
static bool gather(const driver *d) {
    route *r = d->route;
    if (!d->lock) return true;
    pthread_mutex_lock(d->lock);
    const int queries = queries_aboard(r) + r->waiting_queries;
    const bool alone =
        queries == d->self->request->query_count && !expects_others(r, d->self->lane);
    if (!alone && queries < SWEEP_MAX_QUERIES && r->last_leg) {
        ad_error lost; /* the launch reports it again */
        pthread_mutex_unlock(d->lock);
        (void)lane_await(d->self->lane, r->last_leg, &lost);
        pthread_mutex_lock(d->lock);
    }
    if (!alone && !r->aboard && !has_gathered(r)) linger(d);
    board(r);
    pthread_mutex_unlock(d->lock);
    return alone;
}

static void plan_legs(const route *r, int64_t legs, sweep_plan *plan) {
    plan->table = r->table;
    plan->first_row = r->next_leg * r->leg_rows;
    plan->end_row = MIN(plan->first_row + legs * r->leg_rows, r->table.rows);
    plan->query_count = 0;
    for (const rider *x = r->aboard; x; x = x->next) {
        for (int i = 0; i < x->request->query_count; i++) {
            sweep_query *q = &plan->queries[plan->query_count++];
            *q = x->request->queries[i];
            q->begins = x->legs_left == r->leg_count;
            q->ends = x->legs_left == legs;
        }
    }
}

/* In the CPU's pool, the shared tables of one owner have a turn of their own. In the driver's turn,
 * riders would wait behind all else that its user has queued. */
static ad_status launch(const driver *d, const sweep_plan *plan, ad_error *err) {
    lane *l = d->self->lane;
    pool_client *turn = &l->stream->owner.client;
    const uid_t user = turn->user;
    if (d->lock) turn->user = ~d->self->request->shared->payer->user;
    const ad_status status = l->stream->backend->ops->sweep(l->stream, plan, err);
    turn->user = user;
    return status;
}

/* Launches legs on the driver's stream, after the last ones and after the riders' own work. */
static ad_status launch_in_order(const driver *d, const sweep_plan *plan, ad_error *err) {
    route *r = d->route;
    stream *s = d->self->lane->stream;
    follow(s, r->last_leg);
    drop_fence(s->backend, &r->last_leg);
    for (rider *x = r->aboard; x; x = x->next) {
        if (x != d->self) follow(s, x->ready);
        drop_fence(s->backend, &x->ready);
    }
    const ad_status status = launch(d, plan, err);
    if (d->lock) r->last_leg = mark(d->self->lane);
    return status;
}

static void count_legs(const driver *d, const sweep_plan *plan) {
    traffic *counts = &d->self->lane->tenant->meter.traffic;
    const int64_t rows = plan->table.rows;
    tally_add(&counts->pass_millionths,
              (uint64_t)(plan->end_row * 1000000 / rows - plan->first_row * 1000000 / rows));
    for (int i = 0; i < plan->query_count; i++)
        tally_add(&counts->pass_queries, plan->queries[i].ends);
}

/* Moves the riders that have seen every leg, or whose clients have gone, to a list of their own. */
static rider *alight(const driver *d, bool driver_leaves) {
    route *r = d->route;
    rider *leaving = NULL, *x, *next;
    DL_FOREACH_SAFE (r->aboard, x, next) {
        const bool is_driver = x == d->self;
        if (is_driver ? !driver_leaves : x->legs_left > 0 && !x->lane->tenant->cancelled) continue;
        if (!is_driver) follow(x->lane->stream, r->last_leg);
        DL_DELETE(r->aboard, x);
        DL_APPEND(leaving, x);
    }
    return leaving;
}

/* Wakes the next driver, if one is needed, and then each who leaves. No one else is woken. */
static void see_off(const driver *d, bool driver_leaves) {
    route *r = d->route;
    rider *leaving = alight(d, driver_leaves), *heir = NULL, *x, *next;
    pthread_mutex_lock(d->lock);
    r->launched_at = steady_ns();
    r->expected_count = 0;
    DL_FOREACH (leaving, x)
        r->expected[r->expected_count++] = x->lane;
    if (driver_leaves) {
        heir = r->aboard ? r->aboard->prev : r->waiting; /* the last aboard will stay longest */
        r->driven = heir != NULL;
    }
    pthread_mutex_unlock(d->lock);
    if (heir) {
        heir->must_drive = true;
        sem_post(&heir->called);
    }
    DL_FOREACH_SAFE (leaving, x, next)
        if (x != d->self) sem_post(&x->called);
}

/* A driver that fails leaves alone, and its heir runs the same leg again. */
static ad_status drive(const driver *d, ad_error *err) {
    route *r = d->route;
    rider *self = d->self;
    ad_status status = AD_OK;
    int64_t work = 0; /* of the last launch */
    do {
        if (work > 0) status = lane_pace(self->lane, work, err);
        if (status == AD_OK) status = tenant_check_cancelled(self->lane->tenant, err);
        const int64_t most = gather(d) ? LONE_LEGS : 1;
        const int64_t legs = MIN(most, MIN(self->legs_left, r->leg_count - r->next_leg));
        sweep_plan plan;
        plan_legs(r, legs, &plan);
        if (status == AD_OK) status = launch_in_order(d, &plan, err);
        if (status == AD_OK) {
            count_legs(d, &plan);
            r->next_leg = (r->next_leg + legs) % r->leg_count;
            for (rider *x = r->aboard; x; x = x->next)
                x->legs_left -= legs;
            work = (plan.end_row - plan.first_row) * r->table.depth;
        } else {
            follow(self->lane->stream, r->last_leg);
        }
        if (d->lock) see_off(d, status != AD_OK || self->legs_left == 0);
    } while (status == AD_OK && self->legs_left > 0);
    return status;
}

/* ---- Riding -------------------------------------------------------------------------------- */

static bool take_call(void *called) {
    return sem_trywait(called) == 0;
}

/* A GPU may stand idle until an heir takes over, or until one who left is back. */
static void await_call(rider *self) {
    static _Thread_local spinner spun;
    if (!spin_until(&spun, SPIN_FOR_WORK_NS, take_call, &self->called))
        TEMP_FAILURE_RETRY(sem_wait(&self->called));
}

static ad_status ride_alone(rider *self, ad_error *err) {
    route own = {0};
    lay_route(&own, self->lane->stream->backend, &self->request->table);
    self->legs_left = own.leg_count;
    DL_APPEND(own.aboard, self);
    return drive(&(driver){self, &own}, err);
}

/* No one must have to wait for long work that another lane queued earlier. So a lane with some in
 * flight catches up if there is company, and otherwise keeps off the route and only leaves word. */
static ad_status ride_shared(rider *self, ad_error *err) {
    lane *l = self->lane;
    const sweep_table *table = &self->request->table;
    routes *all = routes_of(self->request->shared);
    if (!all) return fail_memory(err);
    const bool caught_up = lane_is_caught_up(l);

    pthread_mutex_lock(&all->lock);
    route *r = find_route(all, l->stream->backend, table);
    if (r && (r->driven || expects_others(r, l))) {
        pthread_mutex_unlock(&all->lock);
        if (!caught_up) TRY(lane_catch_up(l, err));
        self->ready = mark(l);
        pthread_mutex_lock(&all->lock);
        r = find_route(all, l->stream->backend, table);
    } else if (r && !caught_up) {
        r->expected[0] = l;
        r->expected_count = 1;
        r->launched_at = steady_ns();
        r = NULL;
    }
    const bool drives = r && !r->driven;
    if (r) {
        arrive(r, self);
        r->driven = true;
    }
    pthread_mutex_unlock(&all->lock);

    if (!r) return ride_alone(self, err);
    if (!drives) await_call(self);
    return drives || self->must_drive ? drive(&(driver){self, r, &all->lock}, err) : AD_OK;
}

ad_status pass_ride(lane *l, const pass_request *request, ad_error *err) {
    rider self = {.lane = l, .request = request};
    sem_init(&self.called, 0, 0);
    l->busy = true;
    l->tenant->counters.launches++;
    lane_enter(l);
    const ad_status status = request->shared ? ride_shared(&self, err) : ride_alone(&self, err);
    lane_leave(l);
    drop_fence(l->stream->backend, &self.ready);
    sem_destroy(&self.called);
    TRY(status);
    TRY(lane_pace(l, request->table.rows * request->table.depth, err));
    return tenant_check_cancelled(l->tenant, err); /* if so, it may have been put off early */
}
