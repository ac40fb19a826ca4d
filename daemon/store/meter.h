/* What each client has done, for top, metrics and the watchdog. A meter is written by its tenant's
 * thread alone, so counting takes no lock and no atomic read-modify-write. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "backend.h"
#include "store/hash.h"
#include "system/clock.h"

#define REQUEST_KINDS 64 /* field numbers of Request; 0 stands for one that could not be read */
#define STATUS_CODES 32
#define LATENCY_BOUNDS 12

extern const uint64_t latency_bounds[LATENCY_BOUNDS]; /* in nanoseconds, ascending */

typedef _Atomic uint64_t tally;

/* Only one thread at a time may add to a tally. */
static inline void tally_add(tally *t, uint64_t amount) {
    atomic_store_explicit(t, atomic_load_explicit(t, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

typedef struct latency {
    tally buckets[LATENCY_BOUNDS + 1]; /* the last has no bound */
    tally nanoseconds;
} latency;

typedef struct traffic {
    tally requests[REQUEST_KINDS], errors[STATUS_CODES];
    tally device_nanoseconds;
    tally pass_millionths, pass_queries; /* of the passes that it drove, and whomever they served */
    latency calls[REQUEST_KINDS];
} traffic;

typedef struct client_identity {
    uid_t user;
    pid_t pid;        /* 0 if it is not known */
    char process[16]; /* printable */
    char label[56];   /* all three, for people */
} client_identity;

typedef struct meter {
    uint64_t id; /* 0 unless it is on the roster; never reused */
    client_identity who;
    traffic traffic;

    /* By placement: bytes that it allocated and has not freed, and those of them that others have
     * freed since. The roster's lock guards the second. */
    tally bytes[AD_HOST + 1];
    uint64_t freed_by_others[AD_HOST + 1];

    tally
        on_device_since; /* by meter_clock(); 0 unless its thread is inside the device's back end */
    int device_depth;
    UT_hash_handle hh;
} meter;

/* The meters of all clients. Any thread may use it. */
typedef struct roster {
    pthread_mutex_t lock; /* guards the table, identities, and `departed` */
    meter *table;
    uint64_t last_id;
    traffic departed;
    atomic_bool progressed;  /* the device has finished some work since the watchdog last looked */
    cache_counts name_loads; /* whether an opened name was in memory */
} roster;

/* A meter that could not be added still counts, but only shows in the totals, once it leaves. */
void roster_add(roster *all, meter *m, const client_identity *who);
void roster_rename(roster *all, meter *m, const client_identity *who);
void roster_remove(roster *all, meter *m);

/* One client at one moment. */
typedef struct meter_reading {
    uint64_t id;
    client_identity who;
    uint64_t requests, errors, device_nanoseconds, device_bytes, host_bytes;
} meter_reading;

/* Every client, oldest first, for the caller to free(). Gives NULL if memory runs out. */
meter_reading *roster_read(roster *all, size_t *count);

/* Adds the traffic of all clients, past and present, to *sum. */
void roster_total(roster *all, traffic *sum);

/* Since when the client that has been on the device longest has been there, or 0 if none is. */
uint64_t roster_longest_on_device(roster *all, client_identity *who);

/* Nanoseconds that advance by kernel ticks. It is cheap enough to read around every launch, and
 * sums of its intervals are right on average. */
uint64_t meter_clock(void);

static inline void meter_request(meter *m, unsigned kind) {
    tally_add(&m->traffic.requests[kind % REQUEST_KINDS], 1);
}

static inline void meter_error(meter *m, ad_status status) {
    tally_add(&m->traffic.errors[status % STATUS_CODES], 1);
}

void meter_latency(meter *m, unsigned kind, uint64_t nanoseconds);

/* Bracket a call into the device's back end that may take time. They nest. */
void meter_enter_device(meter *m);
void meter_leave_device(meter *m);

/* Memory that the meter with the id `maker` allocated has been freed by the thread of `own`. */
void meter_freed(roster *all, meter *own, uint64_t maker, ad_placement placement, uint64_t bytes);
