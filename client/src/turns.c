/* Threads take turns on a client. A release does not wait for its turn: it is left for the thread
 * whose turn it is. */
#include "client.h"
#include "system/clock.h"

static bool take_until_given_up(const ad_client *client, pthread_mutex_t *mutex) {
    do {
        const struct timespec until =
            deadline_after(CLOCK_REALTIME, ASK_HOOK_EVERY_MS * NANOSECONDS_PER_MS);
        if (pthread_mutex_timedlock(mutex, &until) == 0) return true;
    } while (!client->hooks.should_give_up());
    return false;
}

static bool take(const ad_client *client, pthread_mutex_t *mutex, bool may_give_up) {
    if (pthread_mutex_trylock(mutex) == 0) return true;
    client_may_sleep(client);
    if (may_give_up && client->hooks.should_give_up) return take_until_given_up(client, mutex);
    pthread_mutex_lock(mutex);
    return true;
}

static bool try_lock(ad_client *client) {
    return atomic_load(&client->waiters) == 0 && pthread_mutex_trylock(&client->lock) == 0;
}

static bool wait_for_lock(ad_client *client, bool may_give_up) {
    atomic_fetch_add(&client->waiters, 1);
    bool locked = take(client, &client->turnstile, may_give_up);
    if (locked) {
        locked = take(client, &client->lock, may_give_up);
        pthread_mutex_unlock(&client->turnstile);
    }
    atomic_fetch_sub(&client->waiters, 1);
    return locked;
}

static void release_dropped(ad_client *client) {
    if (!atomic_load(&client->dropped)) return;
    for (ad_array *x = atomic_exchange(&client->dropped, NULL), *next; x; x = next) {
        next = x->next_dropped;
        array_release(x);
    }
}

static bool lock(ad_client *client, bool may_give_up) {
    if (!try_lock(client) && !wait_for_lock(client, may_give_up)) return false;
    release_dropped(client);
    return true;
}

void client_lock(ad_client *client) {
    lock(client, false);
}

ad_status client_enter(ad_client *client, const char *op) {
    if (lock(client, true)) return AD_OK;
    ad_error err;
    return report(fail(&err, AD_CANCELLED, "the wait for another thread's call was interrupted."),
                  op, &err);
}

/* Whoever has the lock, or takes it next, will see to them if this thread cannot. */
static void settle_dropped(ad_client *client) {
    while (atomic_load(&client->dropped) && pthread_mutex_trylock(&client->lock) == 0) {
        release_dropped(client);
        pthread_mutex_unlock(&client->lock);
    }
}

void client_unlock(ad_client *client) {
    pthread_mutex_unlock(&client->lock);
    settle_dropped(client);
}

void ad_release(ad_array *x) {
    if (!x) return;
    ad_client *client = x->client;
    if (try_lock(client)) {
        array_release(x);
        client_unlock(client);
        return;
    }
    x->next_dropped = atomic_load(&client->dropped);
    while (!atomic_compare_exchange_weak(&client->dropped, &x->next_dropped, x))
        continue;
    settle_dropped(client);
}

void client_lock_for_fork(ad_client *client) {
    atomic_fetch_add(&client->waiters, 1);
    take(client, &client->turnstile, false);
    take(client, &client->lock, false);
    release_dropped(client);
}

void client_unlock_after_fork(ad_client *client, bool in_child) {
    if (in_child)
        atomic_store(&client->waiters, 0); /* the others are not there */
    else
        atomic_fetch_sub(&client->waiters, 1);
    pthread_mutex_unlock(&client->turnstile);
    client_unlock(client);
}
