#include "store/tokens.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <utlist.h>

#include "system/clock.h"

#define DEFAULT_SECONDS 600
#define WHEEL_SECONDS (1 << 17)

_Static_assert(WHEEL_SECONDS > MAX_TOKEN_SECONDS, "or a sweep would meet tickets that are not due");

typedef struct ticket {
    ad_token token;
    storage *storage;
    array_desc desc;
    account *payer;
    double expires;
    struct ticket *prev, *next; /* among those that expire in the same second */
    uint32_t linger;
    tenant *sender; /* if it is to linger and has not begun to */
    struct ticket *prev_sent, *next_sent;
    UT_hash_handle hh;
} ticket;

struct tokens {
    pthread_mutex_t lock;
    ticket *table;

    /* Tickets by the second in which they expire, so that one user's millions do not hold the lock
     * against the others at every sweep. */
    ticket *wheel[WHEEL_SECONDS];
    uint64_t swept; /* the first second that may still have any; the janitor's */
};

static double now(void) {
    return seconds_of(steady_ns());
}

tokens *tokens_create(void) {
    tokens *all = calloc(1, sizeof *all);
    if (!all) return NULL;
    pthread_mutex_init(&all->lock, NULL);
    all->swept = (uint64_t)now();
    return all;
}

static ticket **spoke(tokens *all, double time) {
    return &all->wheel[(uint64_t)time % WHEEL_SECONDS];
}

static void forget_sender(ticket *k) {
    if (k->sender) DL_DELETE2(k->sender->tickets, k, prev_sent, next_sent);
    k->sender = NULL;
}

static void leave_wheel(tokens *all, ticket *k) {
    ticket **list = spoke(all, k->expires);
    assert(*list != k || k->prev == k || k->next); /* a first that is not alone has a next */
    DL_DELETE(*list, k);
}

static void withdraw(tokens *all, ticket *k) {
    forget_sender(k);
    HASH_DELETE(hh, all->table, k);
    leave_wheel(all, k);
}

static void ticket_free(tenant *t, ticket *k) {
    storage_unref(t, k->storage);
    account_credit(k->payer, RESOURCE_HANDLES, 1);
    free(k);
}

static bool enter(tokens *all, ticket *k, uint32_t seconds) {
    pthread_mutex_lock(&all->lock);
    k->expires = now() + seconds; /* under the lock, so that no sweep has passed it */
    HASH_ADD_STR(all->table, token.text, k);
    const bool added = hash_added(k);
    if (added) DL_APPEND(*spoke(all, k->expires), k);
    if (added && k->sender) DL_APPEND2(k->sender->tickets, k, prev_sent, next_sent);
    pthread_mutex_unlock(&all->lock);
    return added;
}

ad_status token_issue(tenant *t, const handle *h, bool writable, uint32_t seconds, uint32_t linger,
                      ad_token *out, ad_error *err) {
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
    *k = (ticket){*out,       storage_ref(h->storage), h->desc,
                  t->account, .linger = linger,        .sender = linger ? t : NULL};
    k->desc.read_only = !writable;
    storage_share(t, h->storage);
    if (enter(t->store->tokens, k, seconds ? seconds : DEFAULT_SECONDS)) return AD_OK;
    ticket_free(t, k);
    return fail_memory(err);
}

ad_status token_redeem(tenant *t, const void *text, size_t length, handle *into, ad_error *err) {
    tokens *all = t->store->tokens;
    ticket *k = NULL;
    pthread_mutex_lock(&all->lock);
    if (length > 0 && length < sizeof k->token.text) HASH_FIND(hh, all->table, text, length, k);
    if (k && k->expires <= now()) k = NULL;
    if (k) withdraw(all, k);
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

static bool begin_to_linger(tokens *all, const tenant *sender) {
    pthread_mutex_lock(&all->lock);
    ticket *k = sender->tickets;
    if (k) {
        forget_sender(k);
        const double soon = now() + k->linger;
        leave_wheel(all, k);
        if (soon < k->expires) k->expires = soon;
        DL_APPEND(*spoke(all, k->expires), k);
    }
    pthread_mutex_unlock(&all->lock);
    return k;
}

void tokens_outlive(tenant *sender) {
    tokens *all = sender->store->tokens;
    while (all && begin_to_linger(all, sender))
        continue;
}

/* Freeing memory can be slow, so tickets are taken one at a time and freed outside the lock. */
static ticket *take_expired(tokens *all, uint64_t second) {
    pthread_mutex_lock(&all->lock);
    ticket *k = *spoke(all, (double)second);
    if (k && (uint64_t)k->expires != second) k = NULL; /* it is a whole turn later */
    if (k) withdraw(all, k);
    pthread_mutex_unlock(&all->lock);
    return k;
}

void tokens_expire(tenant *janitor) {
    tokens *all = janitor->store->tokens;
    for (const uint64_t present = (uint64_t)now(); all->swept < present; all->swept++)
        for (ticket *k; (k = take_expired(all, all->swept));)
            ticket_free(janitor, k);
}

void tokens_destroy(tenant *janitor) {
    tokens *all = janitor->store->tokens;
    if (!all) return;
    ticket *k = all->table;
    HASH_CLEAR(hh, all->table);
    for (ticket *next; k; k = next) {
        next = k->hh.next;
        ticket_free(janitor, k);
    }
    free(all);
    janitor->store->tokens = NULL;
}
