#include "command.h"
#include "report.h"

#include <stdlib.h>

static int run(const arguments *args) {
    ad_client *client = ad_connect(args->socket);
    const bool removed =
        ad_remove(client, args->operands[0]) == AD_OK || report_library_error(NULL);
    ad_disconnect(client);
    return removed ? EXIT_SUCCESS : EXIT_FAILURE;
}

const command rm_command = {
    .name = "rm",
    .operands = {"NAME"},
    .summary = "Remove a named array or group.",
    .details = "Processes that have it open keep its values.",
    .run = run,
};
