#include "store/meter.h"

const uint64_t latency_bounds[LATENCY_BOUNDS] = {10000,     30000,     100000,     300000,
                                                 1000000,   3000000,   10000000,   30000000,
                                                 100000000, 300000000, 1000000000, 10000000000};

uint64_t meter_clock(void) {
    return clock_ns(CLOCK_MONOTONIC_COARSE);
}

void meter_latency(meter *m, unsigned kind, uint64_t nanoseconds) {
    latency *calls = &m->traffic.calls[kind % REQUEST_KINDS];
    int bucket = 0;
    while (bucket < LATENCY_BOUNDS && nanoseconds > latency_bounds[bucket])
        bucket++;
    tally_add(&calls->buckets[bucket], 1);
    tally_add(&calls->nanoseconds, nanoseconds);
}

void meter_enter_device(meter *m) {
    if (m->device_depth++ == 0)
        atomic_store_explicit(&m->on_device_since, meter_clock(), memory_order_relaxed);
}

void meter_leave_device(meter *m) {
    if (--m->device_depth > 0) return;
    const uint64_t spent = meter_clock() - m->on_device_since;
    atomic_store_explicit(&m->on_device_since, 0, memory_order_relaxed);
    tally_add(&m->traffic.device_nanoseconds, spent);
}

void meter_freed(roster *all, meter *own, uint64_t maker, ad_placement placement, uint64_t bytes) {
    if (maker == own->id) {
        tally_add(&own->bytes[placement], -bytes);
        return;
    }
    meter *m;
    pthread_mutex_lock(&all->lock);
    HASH_FIND(hh, all->table, &maker, sizeof maker, m);
    if (m) m->freed_by_others[placement] += bytes;
    pthread_mutex_unlock(&all->lock);
}

static void add_each(tally *sums, const tally *parts, int count) {
    for (int i = 0; i < count; i++)
        tally_add(&sums[i], parts[i]);
}

static void add_traffic(traffic *sum, const traffic *part) {
    add_each(sum->requests, part->requests, REQUEST_KINDS);
    add_each(sum->errors, part->errors, STATUS_CODES);
    tally_add(&sum->device_nanoseconds, part->device_nanoseconds);
    tally_add(&sum->pass_millionths, part->pass_millionths);
    tally_add(&sum->pass_queries, part->pass_queries);
    for (int kind = 0; kind < REQUEST_KINDS; kind++) {
        if (part->requests[kind] == 0) continue;
        add_each(sum->calls[kind].buckets, part->calls[kind].buckets, LATENCY_BOUNDS + 1);
        tally_add(&sum->calls[kind].nanoseconds, part->calls[kind].nanoseconds);
    }
}

void roster_add(roster *all, meter *m, const client_identity *who) {
    pthread_mutex_lock(&all->lock);
    m->id = ++all->last_id;
    m->who = *who;
    HASH_ADD(hh, all->table, id, sizeof m->id, m);
    if (!hash_added(m)) m->id = 0;
    pthread_mutex_unlock(&all->lock);
}

void roster_rename(roster *all, meter *m, const client_identity *who) {
    pthread_mutex_lock(&all->lock);
    m->who = *who;
    pthread_mutex_unlock(&all->lock);
}

void roster_remove(roster *all, meter *m) {
    pthread_mutex_lock(&all->lock);
    if (m->id) HASH_DELETE(hh, all->table, m);
    add_traffic(&all->departed, &m->traffic);
    pthread_mutex_unlock(&all->lock);
}

static uint64_t sum_of(const tally *tallies, int count) {
    uint64_t sum = 0;
    for (int i = 0; i < count; i++)
        sum += tallies[i];
    return sum;
}

static meter_reading read_meter(const meter *m) {
    /* In this order, a wait that ends meanwhile is left out and not counted twice. */
    const uint64_t finished = m->traffic.device_nanoseconds, since = m->on_device_since;
    return (meter_reading){.id = m->id,
                           .who = m->who,
                           .requests = sum_of(m->traffic.requests, REQUEST_KINDS),
                           .errors = sum_of(m->traffic.errors, STATUS_CODES),
                           .device_nanoseconds = finished + (since ? meter_clock() - since : 0),
                           .device_bytes = m->bytes[AD_DEVICE] - m->freed_by_others[AD_DEVICE],
                           .host_bytes = m->bytes[AD_HOST] - m->freed_by_others[AD_HOST]};
}

meter_reading *roster_read(roster *all, size_t *count) {
    pthread_mutex_lock(&all->lock);
    meter_reading *readings = calloc(HASH_COUNT(all->table) + 1, sizeof *readings);
    *count = 0;
    for (const meter *m = all->table; readings && m; m = m->hh.next)
        readings[(*count)++] = read_meter(m);
    pthread_mutex_unlock(&all->lock);
    return readings;
}

void roster_total(roster *all, traffic *sum) {
    pthread_mutex_lock(&all->lock);
    add_traffic(sum, &all->departed);
    for (const meter *m = all->table; m; m = m->hh.next)
        add_traffic(sum, &m->traffic);
    pthread_mutex_unlock(&all->lock);
}

uint64_t roster_longest_on_device(roster *all, client_identity *who) {
    uint64_t earliest = 0;
    pthread_mutex_lock(&all->lock);
    for (const meter *m = all->table; m; m = m->hh.next) {
        const uint64_t since = m->on_device_since;
        if (since == 0 || (earliest && earliest <= since)) continue;
        earliest = since;
        *who = m->who;
    }
    pthread_mutex_unlock(&all->lock);
    return earliest;
}
