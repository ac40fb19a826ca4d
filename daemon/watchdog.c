#include "watchdog.h"

#include <systemd/sd-daemon.h>

#include "log.h"

#define LOOKS_PER_TIMEOUT 4

static void look(uv_timer_t *timer) {
    watchdog *w = timer->data;
    client_identity who;
    const uint64_t since = roster_longest_on_device(w->roster, &who), now = meter_clock();
    if (atomic_exchange(&w->roster->progressed, false)) w->last_progress = now;
    if (since == 0 || now - since < w->timeout || now - w->last_progress < w->timeout) {
        sd_notify(false, "WATCHDOG=1");
        return;
    }
    log_client(LOG_ERR, &who, AD_DEVICE_FAULT,
               "has waited %.1f s for the device, which has finished nothing; asking for a restart",
               seconds_of(now - since));
    sd_notify(false, "STATUS=The device has stopped making progress\nWATCHDOG=trigger");
}

void watchdog_start(watchdog *w, uv_loop_t *loop, roster *all) {
    uint64_t microseconds;
    if (sd_watchdog_enabled(false, &microseconds) <= 0) return;
    *w = (watchdog){.timer.data = w, .roster = all, .timeout = microseconds * 1000};
    const uint64_t period_ms = 1 + microseconds / 1000 / LOOKS_PER_TIMEOUT;
    uv_timer_init(loop, &w->timer);
    uv_timer_start(&w->timer, look, period_ms, period_ms);
}
