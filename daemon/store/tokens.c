#include "store/tokens.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <time.h>

#define DEFAULT_SECONDS 600

typedef struct ticket {
    ad_token token;
    storage *storage;
    array_desc desc;
    account *payer;
    double expires;
    struct ticket *next_expired;
    UT_hash_handle hh;
} ticket;

struct tokens {
    pthread_mutex_t lock;
    ticket *table;
};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

tokens *tokens_create(void) {
    tokens *all = malloc(sizeof *all);
    if (all) *all = (tokens){.lock = PTHREAD_MUTEX_INITIALIZER};
    return all;
}

static void ticket_free(tenant *t, ticket *k) {
    storage_unref(t, k->storage);
    account_credit(k->payer, RESOURCE_HANDLES, 1);
    free(k);
}

static bool enter(tokens *all, ticket *k) {
    pthread_mutex_lock(&all->lock);
    HASH_ADD_STR(all->table, token.text, k);
    const bool added = hash_added(k);
    pthread_mutex_unlock(&all->lock);
    return added;
}

ad_status token_issue(tenant *t, const handle *h, bool writable, uint32_t seconds, ad_token *out,
                      ad_error *err) {
    if (seconds > MAX_TOKEN_SECONDS)
        return fail(err, AD_LIMIT_EXCEEDED,
                    "%" PRIu32 " seconds is past the limit of %d for a token.", seconds,
                    MAX_TOKEN_SECONDS);
    if (writable && h->desc.read_only)
        return fail_hint(err, AD_READ_ONLY, "Share it read-only, or share a copy.",
                         "a read-only array cannot be shared for writing.");
    TRY(storage_check_poison(t, h->storage, err));
    uint64_t secret[2];
    if (getentropy(secret, sizeof secret) != 0)
        return fail(err, AD_INTERNAL_ERROR, "the system gave no random bytes: %s.",
                    errno_text(errno).text);
    snprintf(out->text, sizeof out->text, "%016" PRIx64 "%016" PRIx64, secret[0], secret[1]);

    TRY(account_charge(t->account, RESOURCE_HANDLES, 1, err));
    ticket *k = malloc(sizeof *k);
    if (!k) {
        account_credit(t->account, RESOURCE_HANDLES, 1);
        return fail_memory(err);
    }
    *k = (ticket){*out, storage_ref(h->storage), h->desc, t->account,
                  now() + (seconds ? seconds : DEFAULT_SECONDS)};
    k->desc.read_only = !writable;
    storage_share(t, h->storage);
    if (enter(t->store->tokens, k)) return AD_OK;
    ticket_free(t, k);
    return fail_memory(err);
}

ad_status token_redeem(tenant *t, const void *text, size_t length, handle *into, ad_error *err) {
    tokens *all = t->store->tokens;
    ticket *k = NULL;
    pthread_mutex_lock(&all->lock);
    if (length > 0 && length < sizeof k->token.text) HASH_FIND(hh, all->table, text, length, k);
    if (k && k->expires <= now()) k = NULL;
    if (k) HASH_DELETE(hh, all->table, k);
    pthread_mutex_unlock(&all->lock);
    if (!k)
        return fail_hint(err, AD_NOT_FOUND, "Ask the sender to share the array again.",
                         "this daemon has no such token: it was used already, has expired, or was "
                         "never issued here.");
    into->storage = storage_ref(k->storage);
    into->desc = k->desc;
    ticket_free(t, k);
    return AD_OK;
}

static void expire_until(tenant *janitor, double time) {
    tokens *all = janitor->store->tokens;
    ticket *expired = NULL, *k, *next;
    pthread_mutex_lock(&all->lock);
    HASH_ITER (hh, all->table, k, next) {
        if (k->expires > time) continue;
        HASH_DELETE(hh, all->table, k);
        k->next_expired = expired;
        expired = k;
    }
    pthread_mutex_unlock(&all->lock);
    for (; expired; expired = next) { /* freeing memory can be slow, so not under the lock */
        next = expired->next_expired;
        ticket_free(janitor, expired);
    }
}

void tokens_expire(tenant *janitor) {
    expire_until(janitor, now());
}

void tokens_destroy(tenant *janitor) {
    if (!janitor->store->tokens) return;
    expire_until(janitor, now() + MAX_TOKEN_SECONDS);
    free(janitor->store->tokens);
}
