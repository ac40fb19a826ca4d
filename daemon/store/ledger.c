#include "store/ledger.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

static const struct {
    const char *noun, *fix;
    bool in_bytes;
} resources[RESOURCE_END] = {
    [RESOURCE_DEVICE_BYTES] = {"device memory", "Release arrays, or remove transient names.", true},
    [RESOURCE_HOST_BYTES] = {"host memory", "Release host arrays.", true},
    [RESOURCE_DISK_BYTES] = {"disk space",
                             "Remove names; replacing one needs room for both versions.", true},
    [RESOURCE_HANDLES] = {"handles", "Release arrays and views that are no longer needed."},
    [RESOURCE_CONNECTIONS] = {"connections", "Close connections, or share one between threads."},
    [RESOURCE_HOST_ARRAYS] = {"host arrays", "Release host arrays, or use views of a larger one."},
    [RESOURCE_NAMED_ARRAYS] = {"named arrays", "Remove names that are no longer needed."},
};

void ledger_free(ledger *book) {
    account *first = book->accounts;
    HASH_CLEAR(hh, book->accounts);
    for (account *next; first; first = next) {
        next = first->hh.next;
        free(first);
    }
    free(book->policy.users);
}

static amounts quota_for(const policy *rules, uid_t user) {
    for (size_t i = 0; i < rules->user_count; i++)
        if (rules->users[i].user == user) return rules->users[i].quota;
    return rules->quota;
}

void ledger_set_policy(ledger *book, policy next) {
    pthread_mutex_lock(&book->lock);
    free(book->policy.users);
    book->policy = next;
    for (account *each = book->accounts; each; each = each->hh.next)
        each->quota = quota_for(&next, each->user);
    pthread_mutex_unlock(&book->lock);
}

account *ledger_statement(ledger *book, size_t *count) {
    pthread_mutex_lock(&book->lock);
    account *copies = calloc(HASH_COUNT(book->accounts) + 1, sizeof *copies);
    *count = 0;
    for (const account *each = book->accounts; copies && each; each = each->hh.next)
        copies[(*count)++] = *each;
    pthread_mutex_unlock(&book->lock);
    return copies;
}

ad_status ledger_account(ledger *book, uid_t user, account **out, ad_error *err) {
    account *found;
    pthread_mutex_lock(&book->lock);
    HASH_FIND(hh, book->accounts, &user, sizeof user, found);
    if (!found && (found = malloc(sizeof *found))) {
        *found = (account){.ledger = book, .user = user, .quota = quota_for(&book->policy, user)};
        HASH_ADD(hh, book->accounts, user, sizeof user, found);
        if (!hash_added(found)) {
            free(found);
            found = NULL;
        }
    }
    pthread_mutex_unlock(&book->lock);
    *out = found;
    return found ? AD_OK : fail_memory(err);
}

static amounts read_locked(ledger *book, const amounts *counts) {
    pthread_mutex_lock(&book->lock);
    const amounts copy = *counts;
    pthread_mutex_unlock(&book->lock);
    return copy;
}

amounts ledger_usage(ledger *book) {
    return read_locked(book, &book->used);
}

amounts ledger_capacity(ledger *book) {
    return read_locked(book, &book->policy.capacity);
}

amounts account_quota(const account *payer) {
    return read_locked(payer->ledger, &payer->quota);
}

amounts account_usage(account *payer) {
    return read_locked(payer->ledger, &payer->used);
}

static short_text amount_text(resource what, uint64_t amount) {
    if (resources[what].in_bytes) return bytes_text(amount);
    short_text out;
    snprintf(out.text, sizeof out.text, "%" PRIu64, amount);
    return out;
}

static uint64_t used_by_all(const ledger *book, resource what) {
    const uint64_t *used = book->used.of;
    const bool is_memory = what == RESOURCE_DEVICE_BYTES || what == RESOURCE_HOST_BYTES;
    return book->one_memory && is_memory ? used[RESOURCE_DEVICE_BYTES] + used[RESOURCE_HOST_BYTES]
                                         : used[what];
}

static void add(account *payer, resource what, uint64_t amount) {
    payer->used.of[what] += amount;
    payer->ledger->used.of[what] += amount;
}

ad_status account_charge(account *payer, resource what, uint64_t amount, ad_error *err) {
    ledger *book = payer->ledger;
    pthread_mutex_lock(&book->lock);
    const uint64_t quota = payer->quota.of[what], capacity = book->policy.capacity.of[what];
    const uint64_t own = payer->used.of[what], all = used_by_all(book, what);
    const bool over_quota = own + amount > quota, over_capacity = all + amount > capacity;
    if (!over_quota && !over_capacity) add(payer, what, amount);
    pthread_mutex_unlock(&book->lock);

    if (over_quota)
        return fail_hint(err, AD_QUOTA_EXCEEDED, resources[what].fix,
                         "%s: user %u holds %s of a quota of %s, and asked for %s more.",
                         resources[what].noun, payer->user, amount_text(what, own).text,
                         amount_text(what, quota).text, amount_text(what, amount).text);
    if (!over_capacity) return AD_OK;
    const ad_status code = resources[what].in_bytes ? AD_OUT_OF_MEMORY : AD_LIMIT_EXCEEDED;
    return fail_hint(err, code, resources[what].fix,
                     "%s: all clients hold %s of the daemon's limit of %s, and this needs %s more.",
                     resources[what].noun, amount_text(what, all).text,
                     amount_text(what, capacity).text, amount_text(what, amount).text);
}

void account_charge_regardless(account *payer, resource what, uint64_t amount) {
    pthread_mutex_lock(&payer->ledger->lock);
    add(payer, what, amount);
    pthread_mutex_unlock(&payer->ledger->lock);
}

void account_credit(account *payer, resource what, uint64_t amount) {
    pthread_mutex_lock(&payer->ledger->lock);
    assert(payer->used.of[what] >= amount);
    payer->used.of[what] -= amount;
    payer->ledger->used.of[what] -= amount;
    pthread_mutex_unlock(&payer->ledger->lock);
}

bool account_could_afford(const account *payer, resource what, uint64_t amount) {
    return amount <= account_quota(payer).of[what] &&
           amount <= ledger_capacity(payer->ledger).of[what];
}
