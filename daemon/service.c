#include "service.h"

#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "device.h"
#include "store/directory.h"
#include "store/tokens.h"

#define MAX_HOST_ARRAYS 32768 /* half of Linux's default limit on a process's mappings */

static uint64_t smaller(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static int usable_cores(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                               : (int)sysconf(_SC_NPROCESSORS_ONLN);
}

static uint64_t raise_descriptor_limit(void) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

static void set_limits(store *st, const amounts *quota) {
    ledger *book = &st->ledger;
    policy rules = {.quota = *quota};
    uint64_t *capacity = rules.capacity.of;
    for (resource what = 0; what < RESOURCE_END; what++)
        capacity[what] = UNLIMITED;
    capacity[RESOURCE_DEVICE_BYTES] = st->device->capacity;
    capacity[RESOURCE_HOST_BYTES] = st->host->capacity;
    book->one_memory = st->device->uses_host_memory;

    /* A connection takes two descriptors and a host array one; a quarter stays free for files. */
    const uint64_t descriptors = raise_descriptor_limit();
    capacity[RESOURCE_CONNECTIONS] = smaller(MAX_CONNECTIONS, descriptors / 4);
    capacity[RESOURCE_HOST_ARRAYS] = smaller(MAX_HOST_ARRAYS, descriptors / 4);
    rules.quota.of[RESOURCE_HOST_ARRAYS] = capacity[RESOURCE_HOST_ARRAYS] / 2;
    ledger_set_policy(book, rules);
}

static ad_status open_backends(service *s, const options *chosen, ad_error *err) {
    snprintf(s->cache_dir, sizeof s->cache_dir, "%s/kernels", chosen->state_dir);
    TRY(directory_make(s->cache_dir, S_IRWXU, err));
    s->workers = pool_create(usable_cores());
    if (!s->workers) return fail(err, AD_OUT_OF_MEMORY, "the worker threads did not start.");
    const backend_config config = {chosen->device_index, s->cache_dir, s->workers};
    TRY(cpu_backend_open(&config, &s->store.host, err));
    return device_open(chosen->device, &config, s->store.host, &s->store.device, err);
}

ad_status service_open(service *s, const options *chosen, ad_error *err) {
    *s = (service){.store.ledger.lock = PTHREAD_MUTEX_INITIALIZER, .janitor.store = &s->store};
    /* The socket comes first: a second daemon stops here, and clients queue while the GPU starts.
     */
    TRY(listener_open(&s->entrance, chosen->address.sun_path, err));
    TRY(open_backends(s, chosen, err));
    set_limits(&s->store, &chosen->quota);
    TRY(ledger_account(&s->store.ledger, geteuid(), &s->janitor.account, err));
    TRY(tenant_open(&s->janitor, err));
    s->store.tokens = tokens_create();
    if (!s->store.tokens) return fail_memory(err);
    return names_create(&s->janitor, chosen->state_dir, err);
}

void service_close(service *s) {
    store *st = &s->store;
    listener_close(&s->entrance);
    tokens_destroy(&s->janitor);
    names_destroy(&s->janitor);
    tenant_close(&s->janitor);
    ledger_free(&st->ledger);
    if (st->device && st->device != st->host) st->device->ops->close(st->device);
    if (st->host) st->host->ops->close(st->host);
    if (s->workers) pool_destroy(s->workers);
}
