#include <signal.h>
#include <sysexits.h>
#include <systemd/sd-daemon.h>

#include "log.h"
#include "steward.h"

#define EXIT_USAGE 2

static void report(const ad_error *err) {
    log_line(LOG_ERR, "%s%s%s", err->message, err->hint[0] ? " " : "", err->hint);
    sd_notifyf(false, "STATUS=Could not start: %s", err->message);
}

/* Which file is read depends on the socket, so silence could pass for approval of another. */
static void say_what_was_checked(const options *chosen) {
    if (chosen->config[0])
        log_line(LOG_INFO, "%s is valid", chosen->config);
    else
        log_line(LOG_INFO, "a daemon on %s has no configuration file; --config names one to check",
                 chosen->address.sun_path);
}

static ad_status run(options *chosen, ad_error *err) {
    log_set_level(chosen->log_level);
    service daemon;
    ad_status status = service_open(&daemon, chosen, err);
    if (status == AD_OK) status = steward_run(&daemon, chosen, err);
    if (status != AD_OK) {
        report(err);
        if (daemon.entrance.socket >= 0) listener_turn_away(daemon.entrance.socket, err);
    }
    service_close(&daemon);
    return status;
}

int main(int argc, char **argv) {
    /* A closed log or a file size limit must be an error from write(), not the end of the daemon.
     * The loop takes over SIGHUP once it runs. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    const int inherited = listener_inherit();
    log_open();

    options chosen;
    ad_error err;
    int exit_status = EXIT_SUCCESS;
    if (options_parse(argc, argv, inherited, &chosen, &err) != AD_OK) {
        report(&err);
        if (inherited) listener_turn_away(inherited, &err);
        exit_status = EXIT_USAGE;
    } else if (chosen.check_only) {
        say_what_was_checked(&chosen);
    } else if (run(&chosen, &err) != AD_OK) {
        /* The units restart a daemon that fails, but leave this status for the next client to
         * retry. */
        exit_status = inherited ? EX_UNAVAILABLE : EXIT_FAILURE;
    }
    options_free(&chosen);
    return exit_status;
}
