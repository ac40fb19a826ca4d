#include "system/spin.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "system/clock.h"

#define LOAD_LASTS_NS 200000
#define DISPLACED_NS 50000 /* a turn of the loop takes this long only if another thread ran */
#define MAX_PENALTY 256

/* The kernel's count of runnable threads, this one included, stands before the slash. */
static bool cores_are_free(void) {
    char text[96] = "";
    const int file = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    char *slash = read(file, text, sizeof text - 1) > 0 ? strchr(text, '/') : NULL;
    close(file);
    const char *runnable = slash ? memrchr(text, ' ', (size_t)(slash - text)) : NULL;
    cpu_set_t cores;
    return runnable && sched_getaffinity(0, sizeof cores, &cores) == 0 &&
           strtol(runnable, NULL, 10) <= CPU_COUNT(&cores);
}

static bool poll_while_free(spinner *s, uint64_t limit_ns, spin_probe *done, void *context) {
    const uint64_t began = steady_ns();
    for (uint64_t before = began, now = began; now - began < limit_ns; now = steady_ns()) {
        if (now - before > DISPLACED_NS) return false;
        before = now;
        if (done(context)) return true;
        if (now - s->load_seen_at > LOAD_LASTS_NS) {
            if (!cores_are_free()) return false;
            s->load_seen_at = now;
        }
        sched_yield(); /* whoever is to answer may have been woken on this core */
    }
    return false;
}

/* Each spin that is wasted doubles the number of waits that go straight to sleep. */
bool spin_until(spinner *s, uint64_t limit_ns, spin_probe *done, void *context) {
    if (s->waits_to_skip > 0) {
        s->waits_to_skip--;
        return false;
    }
    const bool paid = poll_while_free(s, limit_ns, done, context);
    s->waits_to_skip = paid ? 0 : s->penalty;
    s->penalty = paid ? s->penalty / 2 : s->penalty < MAX_PENALTY ? 2 * s->penalty + 1 : s->penalty;
    return paid;
}

static bool has_input(void *watched) {
    return poll(watched, 1, 0) > 0;
}

/* A thread asleep in recv() would also be woken, for nothing, when its peer reads. */
bool await_input(int socket, spinner *s, uint64_t spin_ns, int timeout_ms) {
    struct pollfd watched = {.fd = socket, .events = POLLIN};
    return spin_until(s, spin_ns, has_input, &watched) || poll(&watched, 1, timeout_ms) > 0;
}
