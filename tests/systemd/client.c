/* Usage: systemd_client hang|fault|wait
 * Opens a durable name, and then hangs the stand-in device, makes it fault, or prints a line and
 * waits for the daemon to go. Succeeds if it gets an error, and then its array back from the next
 * daemon. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "arrayd.h"
#include "deferred/deferred.h"

#define KEPT_VALUE 42

static void require(bool condition, const char *promise) {
    if (condition) return;
    fprintf(stderr, "not so: %s. The last error was: %s\n", promise, ad_last_error()->text);
    exit(EXIT_FAILURE);
}

int main(int argc, char **argv) {
    require(argc == 2, "there is one argument");
    ad_client *client = ad_connect(NULL);
    ad_array *own = ad_full(client, AD_INT64, AD_RANK0, ad_int(KEPT_VALUE), AD_DEVICE);
    require(ad_publish("kept", own, AD_DURABLE) == AD_OK, "it publishes");
    ad_array *opened = ad_open(client, "kept");
    require(opened, "it opens the name");

    require(ad_publish("mapped", ad_to(own, AD_HOST), AD_TRANSIENT) == AD_OK,
            "it copies to the host");
    const int64_t *mapped = ad_host_data(ad_open(client, "mapped"));
    require(mapped && *mapped == KEPT_VALUE, "the sandbox lets it map a host array");

    if (strcmp(argv[1], "wait") == 0) {
        puts("attached");
        fflush(stdout);
        while (ad_sync(client) == AD_OK)
            usleep(10000);
    } else {
        ad_fill(own, ad_int(strcmp(argv[1], "hang") == 0 ? HANGING_VALUE : FAULTING_VALUE));
        require(ad_sync(client) != AD_OK, "the call fails");
    }

    int64_t value = 0;
    require(ad_read(opened, &value, sizeof value) == AD_OK && value == KEPT_VALUE,
            "the opened array survives");
    require(ad_read(own, &value, sizeof value) == AD_DAEMON_RESTARTED, "the other array is gone");
    ad_disconnect(client);
    return EXIT_SUCCESS;
}
