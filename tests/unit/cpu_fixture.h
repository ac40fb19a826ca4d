/* A CPU back end and a stream on it, for tests that call primitives directly. */
#pragma once

#include "backend.h"
#include "test.h"

typedef struct cpu_fixture {
    pool *workers;
    backend *backend;
    stream *stream;
} cpu_fixture;

static inline cpu_fixture cpu_fixture_open(int slots, const atomic_bool *cancelled) {
    cpu_fixture f = {.workers = pool_create(slots)};
    ck_assert_ptr_nonnull(f.workers);
    ad_error err;
    const stream_owner owner = {.client = {.cancelled = cancelled}};
    ck_assert_int_eq(cpu_backend_open(&(backend_config){.workers = f.workers}, &f.backend, &err),
                     AD_OK);
    ck_assert_int_eq(f.backend->ops->stream_open(f.backend, &owner, &f.stream, &err), AD_OK);
    return f;
}

static inline void cpu_fixture_close(const cpu_fixture *f) {
    f->backend->ops->stream_close(f->stream);
    f->backend->ops->close(f->backend);
    pool_destroy(f->workers);
}

/* Runs a primitive that must succeed: CPU_RUN(&fixture, map, &plan). */
#define CPU_RUN(f, primitive, plan)                                                               \
    do {                                                                                          \
        ad_error run_error;                                                                       \
        ck_assert_msg((f)->backend->ops->primitive((f)->stream, plan, &run_error) == AD_OK, "%s", \
                      run_error.message);                                                         \
    } while (0)

#define PICK(r, array) ((array)[rng_range((r), 0, (int64_t)COUNT_OF(array) - 1)])
