#include "store/tenant.h"

#include <poll.h>

#include "log.h"
#include "store/tokens.h"

ad_status tenant_open(tenant *t, ad_error *err) {
    TRY(lane_open(&t->device, t, AD_DEVICE, err));
    return lane_open(&t->host, t, AD_HOST, err);
}

void tenant_close(tenant *t) {
    tokens_outlive(t);
    handles_clear(t);
    ad_error lost;
    if (t->device.stream) (void)lane_wait(&t->device, &lost);
    lane_close(&t->device);
    lane_close(&t->host);
    while (t->unreported_count > 0)
        poison_unref(t->unreported[--t->unreported_count]);
    poison_unref(t->stranded);
    poison_unref(t->met);
}

lane *tenant_lane(tenant *t, ad_placement placement) {
    return placement == AD_DEVICE ? &t->device : &t->host;
}

bool tenant_is_gone(const tenant *t) {
    struct pollfd hangup = {.fd = t->socket};
    return atomic_load(&t->cancelled) || poll(&hangup, 1, 0) > 0;
}

ad_status tenant_check_cancelled(const tenant *t, ad_error *err) {
    if (!atomic_load_explicit(&t->cancelled, memory_order_relaxed)) return AD_OK;
    return fail(err, AD_CANCELLED, "the connection is closing.");
}

void tenant_range_begin(const tenant *t, const char *op) {
    const backend_ops *device = t->store->device->ops;
    if (device->range_begin) device->range_begin(t->meter.who.label, op);
}

void tenant_range_end(const tenant *t) {
    const backend_ops *device = t->store->device->ops;
    if (device->range_end) device->range_end();
}

void tenant_count_failure(tenant *t, const ad_error *err) {
    meter_error(&t->meter, err->code);
    log_client(LOG_DEBUG, &t->meter.who, err->code, "%s %s: %s", ad_status_name(err->code), err->op,
               err->message);
}

ad_status tenant_meet(tenant *t, poison *p, ad_error *err) {
    poison_ref(p);
    poison_unref(t->met);
    t->met = p;
    *err = p->error;
    return err->code;
}

poison *tenant_poison(tenant *t, const ad_error *err) {
    if (t->met) return t->met;
    if (err->code == AD_CANCELLED) return t->met = poison_for_dead_writer(err->op);
    ad_error later = *err;
    error_prefix(&later, "this earlier call failed: ");
    return t->met = poison_create(&later);
}

void tenant_settle_failure(tenant *t, bool queued, const ad_error *err) {
    const poison *cause = queued ? tenant_poison(t, err) : t->met;
    int at = 0;
    while (at < t->unreported_count && t->unreported[at] != cause)
        at++;
    const bool listed = at < t->unreported_count;
    if (queued && !listed && at < MAX_UNREPORTED)
        t->unreported[t->unreported_count++] = poison_ref(t->met);
    if (!queued && listed) {
        poison_unref(t->unreported[at]);
        memmove(&t->unreported[at], &t->unreported[at + 1],
                (size_t)(--t->unreported_count - at) * sizeof(poison *));
    }
    poison_unref(t->met);
    t->met = NULL;
}

ad_status tenant_sync(tenant *t, ad_error *err) {
    TRY(lane_wait(&t->device, err));
    return t->unreported_count > 0 ? tenant_meet(t, t->unreported[0], err) : AD_OK;
}
