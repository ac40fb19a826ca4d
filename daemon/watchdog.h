/* systemd's watchdog, tied to the device. The loop's pings show that the loop is alive. On top of
 * that, it asks to be killed when a client has been on the device for the whole timeout and no
 * work of any client has finished in that time. An op that is long but advancing finishes slices.
 */
#pragma once

#include <uv.h>

#include "store/meter.h"

typedef struct watchdog {
    uv_timer_t timer;
    roster *roster;
    uint64_t timeout, last_progress; /* by meter_clock() */
} watchdog;

/* Does nothing unless systemd has asked for it. The loop's owner closes the timer. */
void watchdog_start(watchdog *w, uv_loop_t *loop, roster *all);
