#include <signal.h>

#include "log.h"
#include "service.h"

#define EXIT_USAGE 2

static int report(const ad_error *err, int exit_status) {
    log_line("%s%s%s", err->message, err->hint[0] ? " " : "", err->hint);
    return exit_status;
}

int main(int argc, char **argv) {
    options chosen;
    ad_error err;
    if (options_parse(argc, argv, &chosen, &err) != AD_OK) return report(&err, EXIT_USAGE);

    /* A closed log or a file size limit must be an error from write(), not the end of the daemon.
     */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    service daemon;
    ad_status status = service_open(&daemon, &chosen, &err);
    if (status == AD_OK) status = server_run(&daemon.entrance, &daemon.janitor, &err);
    service_close(&daemon);
    return status == AD_OK ? EXIT_SUCCESS : report(&err, EXIT_FAILURE);
}
