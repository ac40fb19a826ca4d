#include "steward.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <systemd/sd-daemon.h>

#include "exporter.h"
#include "log.h"
#include "store/tokens.h"
#include "watchdog.h"

#define ROUND_MS 1000
#define IDLE_RETRY_MS 100

typedef struct steward {
    uv_loop_t loop;
    service *service;
    options *chosen;
    server server;
    exporter exporter;
    watchdog watchdog;
    uv_signal_t signals[3];
    char status[256]; /* as systemd last heard it */

    /* Rounds of housekeeping run only while there is something to do, so an idle daemon sleeps. */
    uv_timer_t round_timer, idle_timer;
    uv_work_t round;
    bool in_round, visited; /* a client has arrived since the round began */
    bool memory_to_trim;

    uv_work_t reload;
    bool reloading, reload_again;
    options next;
    ad_status reload_status;
    ad_error reload_error;
} steward;

static bool is_stopping(const steward *s) {
    return atomic_load(&s->service->store.stopping);
}

static void report_status(steward *s) {
    store *st = &s->service->store;
    const amounts used = ledger_usage(&st->ledger);
    const uint64_t clients = used.of[RESOURCE_CONNECTIONS];
    char status[sizeof s->status];
    snprintf(status, sizeof status, "%" PRIu64 " client%s, %s of %s in use, on %s: %s", clients,
             clients == 1 ? "" : "s", bytes_text(used.of[RESOURCE_DEVICE_BYTES]).text,
             bytes_text(ledger_capacity(&st->ledger).of[RESOURCE_DEVICE_BYTES]).text,
             st->device->name, st->device->device);
    if (strcmp(status, s->status) != 0) sd_notifyf(false, "STATUS=%s", status);
    memcpy(s->status, status, sizeof status);
}

/* ---- Stopping ------------------------------------------------------------------------------ */

static void stop(steward *s, const char *why) {
    log_line(LOG_INFO, "stopping %s", why);
    sd_notify(false, "STOPPING=1\nSTATUS=Stopping");
    uv_timer_stop(&s->round_timer);
    uv_timer_stop(&s->idle_timer);
    exporter_close(&s->exporter);
    server_stop(&s->server);
}

static void close_handle(uv_handle_t *watcher, void *unused) {
    (void)unused;
    if (!uv_is_closing(watcher)) uv_close(watcher, NULL);
}

/* The exporter's handles close each other, so they get a turn of the loop first. */
static void close_loop(steward *s) {
    atomic_store(&s->service->store.stopping, true);
    exporter_close(&s->exporter);
    uv_run(&s->loop, UV_RUN_NOWAIT);
    uv_walk(&s->loop, close_handle, NULL);
    uv_run(&s->loop, UV_RUN_DEFAULT);
    uv_loop_close(&s->loop);
}

/* Transient names keep the daemon only while someone could still open them. */
static void on_idle(uv_timer_t *timer) {
    steward *s = timer->loop->data;
    const listener *entrance = &s->service->entrance;
    if (names_any_transient(s->service->store.names) && listener_is_reachable(entrance))
        uv_timer_start(timer, on_idle, s->chosen->idle_seconds * 1000, IDLE_RETRY_MS);
    else if (listener_bar(entrance))
        stop(s, "because it is idle");
}

/* ---- Housekeeping -------------------------------------------------------------------------- */

static void keep_house(uv_work_t *work) {
    steward *s = work->loop->data;
    const store *st = &s->service->store;
    tokens_expire(&s->service->janitor);
    s->memory_to_trim = st->device->ops->trim(st->device);
    if (st->host != st->device) s->memory_to_trim |= st->host->ops->trim(st->host);
}

/* With no connection and no token, nothing changes until a client arrives. */
static bool is_unused(store *st) {
    const amounts used = ledger_usage(&st->ledger);
    return used.of[RESOURCE_CONNECTIONS] == 0 && used.of[RESOURCE_HANDLES] == 0;
}

static void after_round(uv_work_t *work, int status) {
    (void)status;
    steward *s = work->loop->data;
    store *st = &s->service->store;
    s->in_round = false;
    if (is_stopping(s)) return;
    report_status(s);
    if (!is_unused(st)) s->visited = true;
    if (s->visited) return; /* what it frees on leaving needs one more round */
    if (!s->memory_to_trim) uv_timer_stop(&s->round_timer);
    if (s->chosen->idle_seconds && !uv_is_active((uv_handle_t *)&s->idle_timer))
        uv_timer_start(&s->idle_timer, on_idle, s->chosen->idle_seconds * 1000 - ROUND_MS,
                       IDLE_RETRY_MS);
}

static void on_round(uv_timer_t *timer) {
    steward *s = timer->loop->data;
    if (s->in_round) return;
    s->visited = !is_unused(&s->service->store);
    s->in_round = uv_queue_work(&s->loop, &s->round, keep_house, after_round) == 0;
}

static void wake(uv_loop_t *loop) {
    steward *s = loop->data;
    s->visited = true;
    uv_timer_stop(&s->idle_timer);
    if (!uv_is_active((uv_handle_t *)&s->round_timer))
        uv_timer_start(&s->round_timer, on_round, ROUND_MS, ROUND_MS);
}

/* ---- Reloading ----------------------------------------------------------------------------- */

static void read_settings(uv_work_t *work) {
    steward *s = work->loop->data;
    s->reload_status = options_reload(s->chosen, &s->next, &s->reload_error);
}

/* Changes nothing if it fails. */
static ad_status adopt_settings(steward *s, ad_error *err) {
    policy rules;
    TRY(service_policy(s->service, &s->next, &rules, err));
    if (exporter_listen(&s->exporter, &s->loop, &s->next.metrics, err) != AD_OK) {
        free(rules.users);
        return err->code;
    }
    log_set_level(s->next.log_level);
    service_configure(s->service, &s->next, rules);
    if (s->next.device != s->chosen->device)
        log_line(LOG_WARNING, "'device' takes effect only on a restart");
    s->next.device = s->chosen->device;

    const options old = *s->chosen;
    *s->chosen = s->next;
    s->next = old;
    wake(&s->loop);
    return AD_OK;
}

static void begin_reload(steward *s);

static void after_reading(uv_work_t *work, int status) {
    (void)status;
    steward *s = work->loop->data;
    s->reloading = false;
    if (!is_stopping(s)) {
        if (s->reload_status != AD_OK || adopt_settings(s, &s->reload_error) != AD_OK)
            log_line(LOG_ERR, "keeping the old settings: %s", s->reload_error.message);
        else
            log_line(LOG_INFO, "reloaded %s",
                     s->chosen->config[0] ? s->chosen->config : "with no configuration file");
    }
    options_free(&s->next);
    if (s->reload_again && !is_stopping(s)) begin_reload(s);
}

static void begin_reload(steward *s) {
    s->reload_again = s->reloading; /* the file may have changed behind the reader */
    if (!s->reloading)
        s->reloading = uv_queue_work(&s->loop, &s->reload, read_settings, after_reading) == 0;
}

/* ---- Running ------------------------------------------------------------------------------- */

static void on_signal(uv_signal_t *watcher, int number) {
    steward *s = watcher->loop->data;
    if (is_stopping(s)) return;
    if (number == SIGHUP) {
        begin_reload(s);
        return;
    }
    /* If it can, it keeps the next client from starting a successor while the state is locked. */
    if (s->chosen->idle_seconds) listener_bar(&s->service->entrance);
    stop(s, number == SIGTERM ? "on SIGTERM" : "on SIGINT");
}

static ad_status loop_failure(int failure, ad_error *err) {
    return fail(err, AD_INTERNAL_ERROR, "the event loop did not start: %s.", uv_strerror(failure));
}

static ad_status start(steward *s, ad_error *err) {
    static const int numbers[COUNT_OF(s->signals)] = {SIGTERM, SIGINT, SIGHUP};
    store *st = &s->service->store;
    uv_timer_init(&s->loop, &s->round_timer);
    uv_timer_init(&s->loop, &s->idle_timer);
    TRY(exporter_listen(&s->exporter, &s->loop, &s->chosen->metrics, err));
    int failure = 0;
    for (size_t i = 0; i < COUNT_OF(numbers) && !failure; i++) {
        failure = uv_signal_init(&s->loop, &s->signals[i]);
        if (!failure) failure = uv_signal_start(&s->signals[i], on_signal, numbers[i]);
    }
    if (!failure)
        failure = server_open(&s->server, &s->loop, &s->service->entrance, st,
                              (server_events){wake, uv_stop});
    if (failure) return loop_failure(failure, err);
    watchdog_start(&s->watchdog, &s->loop, &st->roster);
    wake(&s->loop);

    log_line(LOG_INFO, "ready on %s, using %s: %s; %s", s->service->entrance.path, st->device->name,
             st->device->device, st->device->libraries);
    sd_notify(false, "READY=1");
    report_status(s);
    return AD_OK;
}

ad_status steward_run(service *daemon, options *chosen, ad_error *err) {
    steward s = {.service = daemon,
                 .chosen = chosen,
                 .server.hangup_set = -1,
                 .exporter.store = &daemon->store};
    const int failure = uv_loop_init(&s.loop);
    if (failure) return loop_failure(failure, err);
    s.loop.data = &s;
    const ad_status status = start(&s, err);
    if (status == AD_OK) uv_run(&s.loop, UV_RUN_DEFAULT);
    close_loop(&s);
    server_close(&s.server);
    return status;
}
