/* Connections that trade arrays at random. Back ends: cpu, deferred. */
#include <pthread.h>
#include <stdio.h>

#include "process.h"

#define THREADS 4
#define SLOTS 4
#define LENGTH 16384

static test_daemon d = {.flags = (const char *const[]){"--user-quota", "2500K", NULL}};

/* Only one thread at a time holds an array that can be written, so its value is known. */
typedef struct held {
    ad_array *x;
    int32_t value;
} held;

static pthread_mutex_t mailbox_lock = PTHREAD_MUTEX_INITIALIZER;
static struct letter {
    ad_token token;
    int32_t value;
} mailbox;

static void replace(held *slot, ad_array *x, int32_t value) {
    ad_release(slot->x);
    *slot = (held){MUST(x), value};
}

/* Posts a token for the slot's array, and takes whichever was there. */
static void swap_by_token(ad_client *c, held *slot) {
    struct letter mine = {.value = slot->value};
    OK(ad_share(slot->x, ad_is_read_only(slot->x) ? AD_ACCESS_READ : AD_ACCESS_WRITE, 0,
                &mine.token));
    ad_release(slot->x);
    slot->x = NULL;
    OK(ad_flush(c));
    pthread_mutex_lock(&mailbox_lock);
    const struct letter theirs = mailbox;
    mailbox = mine;
    pthread_mutex_unlock(&mailbox_lock);
    replace(slot, ad_attach(c, &theirs.token), theirs.value);
}

static void step(ad_client *c, held *slot, rng *r) {
    char name[16];
    snprintf(name, sizeof name, "%d", (int)rng_range(r, 0, 39));
    const int32_t value = (int32_t)rng_range(r, 0, 1000000);
    ad_array *x;
    switch (rng_range(r, 0, 8)) {
    case 0: replace(slot, filled(c, LENGTH, value, value % 4 ? AD_DEVICE : AD_HOST), value); break;
    case 1: replace(slot, ad_to(slot->x, value % 4 ? AD_DEVICE : AD_HOST), slot->value); break;
    case 2: OK(ad_publish(name, slot->x, name[1] ? AD_DURABLE : AD_TRANSIENT)); break;
    case 3:
        x = ad_open(c, name);
        if (x) replace(slot, x, uniform_value(x));
        ck_assert(x || ad_last_error()->code == AD_NOT_FOUND);
        break;
    case 4: swap_by_token(c, slot); break;
    case 5:
        if (!ad_is_read_only(slot->x)) OK(ad_fill(slot->x, ad_int(slot->value = value)));
        break;
    case 6:
        ck_assert((value % 4 ? ad_grant(c, name, AD_EVERYONE, 0) : ad_remove(c, name)) == AD_OK ||
                  ad_last_error()->code == AD_NOT_FOUND);
        list_count(c);
        break;
    default: ck_assert_int_eq(uniform_value(slot->x), slot->value);
    }
}

static void *tangle(void *seed) {
    for (int64_t life = 0; life < scaled(3, 200); life++) {
        ad_client *c = daemon_connect(&d);
        held slots[SLOTS];
        for (int i = 0; i < SLOTS; i++)
            slots[i] = (held){filled(c, LENGTH, i, AD_DEVICE), i};
        for (int i = 0; i < 150; i++)
            step(c, &slots[i % SLOTS], seed);
        OK(ad_disconnect(c));
    }
    return NULL;
}

/* The quota holds what the threads can have at once, but not every name as well. */
TEST(every_array_keeps_its_value_while_names_load_and_unload_around_it) {
    daemon_start(&d);
    ad_client *c = daemon_connect(&d);
    OK(ad_share(filled(c, LENGTH, 0, AD_DEVICE), AD_ACCESS_WRITE, 0, &mailbox.token));
    OK(ad_disconnect(c));

    pthread_t threads[THREADS];
    rng seeds[THREADS];
    for (int i = 0; i < THREADS; i++) {
        seeds[i] = (rng){(uint64_t)i};
        ck_assert_int_eq(pthread_create(&threads[i], NULL, tangle, &seeds[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    daemon_remove(&d);
}
