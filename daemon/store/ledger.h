/* Who holds how much. Each Unix user has an account with quotas, and the daemon has a capacity for
 * all of them together. Any thread may call these. */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "rules/error.h"
#include "store/hash.h"

typedef enum resource {
    RESOURCE_DEVICE_BYTES,
    RESOURCE_HOST_BYTES,
    RESOURCE_DISK_BYTES,
    RESOURCE_HANDLES, /* tokens count too */
    RESOURCE_CONNECTIONS,
    RESOURCE_HOST_ARRAYS, /* each takes one of the daemon's descriptors and mappings */
    RESOURCE_NAMED_ARRAYS,
    RESOURCE_END
} resource;

#define UNLIMITED UINT64_MAX

typedef struct amounts {
    uint64_t of[RESOURCE_END];
} amounts;

typedef struct user_quota {
    uid_t user;
    amounts quota;
} user_quota;

typedef struct policy {
    amounts capacity;
    amounts quota;     /* for users who are not listed */
    user_quota *users; /* from malloc() */
    size_t user_count;
} policy;

typedef struct ledger ledger;

/* Lives as long as the ledger. */
typedef struct account {
    ledger *ledger;
    uid_t user;
    amounts quota, used;
    UT_hash_handle hh;
} account;

struct ledger {
    pthread_mutex_t lock; /* guards the policy, and all amounts here and in every account */
    policy policy;
    amounts used;
    bool one_memory; /* device and host bytes come out of one capacity */
    account *accounts;
};

void ledger_free(ledger *book);
ad_status ledger_account(ledger *book, uid_t user, account **out, ad_error *err);
amounts ledger_usage(ledger *book);
amounts ledger_capacity(ledger *book);

/* Takes over next.users. Nothing is taken from a user who is now past a bound. */
void ledger_set_policy(ledger *book, policy next);

/* Copies every account, for the caller to free(). Gives NULL if memory runs out. */
account *ledger_statement(ledger *book, size_t *count);

/* Whether a status is one that a refused charge or allocation gives. */
static inline bool is_shortage(ad_status status) {
    return status == AD_QUOTA_EXCEEDED || status == AD_OUT_OF_MEMORY || status == AD_LIMIT_EXCEEDED;
}

ad_status account_charge(account *payer, resource what, uint64_t amount, ad_error *err);
void account_credit(account *payer, resource what, uint64_t amount);
amounts account_usage(account *payer);
amounts account_quota(const account *payer);

/* For what exists already, such as stored files at start-up: a lowered quota must lose nothing. */
void account_charge_regardless(account *payer, resource what, uint64_t amount);

/* Whether the charge would pass if nothing else were held. */
bool account_could_afford(const account *payer, resource what, uint64_t amount);
