/* The kernel's clocks, in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NANOSECONDS_PER_SECOND UINT64_C(1000000000)
#define NANOSECONDS_PER_MS UINT64_C(1000000)

static inline uint64_t clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NANOSECONDS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t steady_ns(void) {
    return clock_ns(CLOCK_MONOTONIC);
}

static inline double seconds_of(uint64_t nanoseconds) {
    return (double)nanoseconds / (double)NANOSECONDS_PER_SECOND;
}

/* For a timed wait. */
static inline struct timespec deadline_after(clockid_t clock, uint64_t nanoseconds) {
    const uint64_t end = clock_ns(clock) + nanoseconds;
    return (struct timespec){(time_t)(end / NANOSECONDS_PER_SECOND),
                             (long)(end % NANOSECONDS_PER_SECOND)};
}
