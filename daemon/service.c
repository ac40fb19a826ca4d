#include "service.h"

#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "device.h"
#include "store/directory.h"
#include "store/tokens.h"

#define DEFAULT_USER_HANDLES (4 * (uint64_t)MAX_HANDLES)
#define DEFAULT_USER_NAMED_ARRAYS 65536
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

static void measure_machine(service *s) {
    const store *st = &s->store;
    uint64_t *most = s->most.of;
    for (resource what = 0; what < RESOURCE_END; what++)
        most[what] = UNLIMITED;
    most[RESOURCE_DEVICE_BYTES] = st->device->capacity;
    most[RESOURCE_HOST_BYTES] = st->host->capacity;
    s->store.ledger.one_memory = st->device->uses_host_memory;

    /* A connection takes two descriptors and a host array one; a quarter stays free for files. */
    const uint64_t descriptors = raise_descriptor_limit();
    most[RESOURCE_CONNECTIONS] = smaller(MAX_CONNECTIONS, descriptors / 4);
    most[RESOURCE_HOST_ARRAYS] = smaller(MAX_HOST_ARRAYS, descriptors / 4);
}

static amounts or_else(amounts given, const amounts *otherwise) {
    for (resource what = 0; what < RESOURCE_END; what++)
        if (!given.of[what]) given.of[what] = otherwise->of[what];
    return given;
}

static amounts whole_quota(const service *s, amounts given) {
    amounts defaults;
    for (resource what = 0; what < RESOURCE_END; what++)
        defaults.of[what] = UNLIMITED;
    if (given.of[RESOURCE_DEVICE_BYTES])
        defaults.of[RESOURCE_HOST_BYTES] = given.of[RESOURCE_DEVICE_BYTES];
    defaults.of[RESOURCE_HANDLES] = DEFAULT_USER_HANDLES;
    defaults.of[RESOURCE_NAMED_ARRAYS] = DEFAULT_USER_NAMED_ARRAYS;
    defaults.of[RESOURCE_HOST_ARRAYS] = s->most.of[RESOURCE_HOST_ARRAYS] / 2;
    return or_else(given, &defaults);
}

ad_status service_policy(const service *s, const options *chosen, policy *out, ad_error *err) {
    *out = (policy){.capacity = or_else(chosen->limits, &s->most),
                    .quota = whole_quota(s, chosen->quota),
                    .users = calloc(chosen->user_count + 1, sizeof *out->users),
                    .user_count = chosen->user_count};
    if (!out->users) return fail_memory(err);
    for (resource what = 0; what < RESOURCE_END; what++)
        out->capacity.of[what] = smaller(out->capacity.of[what], s->most.of[what]);
    for (size_t i = 0; i < chosen->user_count; i++)
        out->users[i] = (user_quota){
            chosen->users[i].user, whole_quota(s, or_else(chosen->users[i].quota, &chosen->quota))};
    return AD_OK;
}

void service_configure(service *s, const options *chosen, policy rules) {
    backend *device = s->store.device;
    ledger_set_policy(&s->store.ledger, rules);
    if (device->ops->limit_kernel_cache)
        device->ops->limit_kernel_cache(device, chosen->kernel_cache_bytes);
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
    *s = (service){.store.ledger.lock = PTHREAD_MUTEX_INITIALIZER,
                   .store.roster.lock = PTHREAD_MUTEX_INITIALIZER,
                   .janitor.store = &s->store};
    /* The socket comes first: a second daemon stops here, and clients queue while the GPU starts.
     */
    if (chosen->inherited_socket)
        listener_adopt(&s->entrance, chosen->address.sun_path, chosen->inherited_socket);
    else
        TRY(listener_open(&s->entrance, chosen->address.sun_path, err));
    TRY(open_backends(s, chosen, err));
    measure_machine(s);
    policy rules;
    TRY(service_policy(s, chosen, &rules, err));
    service_configure(s, chosen, rules);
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
