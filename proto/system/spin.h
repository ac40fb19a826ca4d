/* Polling for a short while in place of sleeping, because waking a thread costs more than most
 * requests do. It is done only while cores are free, and only for as long as it keeps paying. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* For work that is known to be under way. A longer wait dwarfs the wake-up at its end. */
#define SPIN_FOR_WORK_NS 1000000

/* What one waiter has learnt. It starts as zeros, and belongs to one thread at a time. */
typedef struct spinner {
    uint64_t load_seen_at;
    unsigned waits_to_skip, penalty;
} spinner;

typedef bool spin_probe(void *context);

/* Returns whether `done` came true. If not, the caller goes on to sleep. */
bool spin_until(spinner *s, uint64_t limit_ns, spin_probe *done, void *context);

/* Whether a socket has input, or has ended: by spinning, and else by sleeping for `timeout_ms`,
 * which may be -1. A signal cuts the sleep short. */
bool await_input(int socket, spinner *s, uint64_t spin_ns, int timeout_ms);
