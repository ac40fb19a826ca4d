#include "accounts.h"
#include "command.h"
#include "report.h"

#include <stdlib.h>

enum { GROUP, EVERYONE, PRIVATE };

static int run(const arguments *args) {
    const char *const *given = args->options;
    if (!!given[GROUP] + !!given[EVERYONE] + !!given[PRIVATE] != 1) {
        usage_error(args, "give one of --group, --everyone and --private");
        return EXIT_USAGE;
    }
    uint32_t group = 0;
    if (given[GROUP] && !find_group(given[GROUP], &group)) {
        report(NULL, "there is no group '%s'; 'getent group' lists them", given[GROUP]);
        return EXIT_FAILURE;
    }

    const ad_audience audience = given[GROUP]      ? AD_GROUP
                                 : given[EVERYONE] ? AD_EVERYONE
                                                   : AD_OWNER_ONLY;
    ad_client *client = ad_connect(args->socket);
    const bool granted =
        ad_grant(client, args->operands[0], audience, group) == AD_OK || report_library_error(NULL);
    ad_disconnect(client);
    return granted ? EXIT_SUCCESS : EXIT_FAILURE;
}

const command grant_command = {
    .name = "grant",
    .operands = {"NAME"},
    .summary = "Choose who else may open and list a name.",
    .details = "This replaces the earlier grant, and holds for later versions too.\n"
               "Processes that have the name open keep its values.",
    .options =
        {
            [GROUP] = {"group", "GROUP", "the members of a Unix group, by name or number"},
            [EVERYONE] = {"everyone", NULL, "every user who can connect"},
            [PRIVATE] = {"private", NULL, "no one else"},
        },
    .run = run,
};
