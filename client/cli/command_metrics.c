#include "command.h"
#include "report.h"

#include <stdio.h>
#include <stdlib.h>

static int run(const arguments *args) {
    ad_client *client = ad_connect(args->socket);
    char *text = NULL;
    const bool answered = ad_get_metrics(client, &text) == AD_OK;
    if (answered)
        fputs(text, stdout);
    else
        report_library_error(NULL);
    free(text);
    ad_disconnect(client);
    return answered ? EXIT_SUCCESS : EXIT_FAILURE;
}

const command metrics_command = {
    .name = "metrics",
    .summary = "Print the daemon's metrics in Prometheus's text format.",
    .details = "Root and the daemon's own user get every user's series, and others only their own.",
    .run = run,
};
