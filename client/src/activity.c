/* What the daemon's clients are doing. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client.h"

ad_status ad_get_activity(ad_client *client, ad_activity **connections, size_t *count) {
    if (!client || !connections || !count) return report_null("clients");
    *connections = NULL;
    *count = 0;
    reply r;
    TRY(client_call(client, "clients", EMPTY_REQUEST(CLIENTS, clients), &r));
    ad_activity *all = *connections = calloc(r.message->n_clients + 1, sizeof *all);
    for (; all && *count < r.message->n_clients; ++*count) {
        const Arrayd__Client *from = r.message->clients[*count];
        all[*count] = (ad_activity){.id = from->id,
                                    .user = from->user,
                                    .pid = from->pid,
                                    .device_bytes = from->device_bytes,
                                    .host_bytes = from->host_bytes,
                                    .requests = from->requests,
                                    .errors = from->errors,
                                    .device_nanoseconds = from->device_nanoseconds};
        snprintf(all[*count].process, sizeof all->process, "%s", from->process);
    }
    reply_free(&r);
    ad_error err;
    return all ? AD_OK : report(fail_memory(&err), "clients", &err);
}

ad_status ad_get_metrics(ad_client *client, char **text) {
    if (!client || !text) return report_null("metrics");
    *text = NULL;
    reply r;
    TRY(client_call(client, "metrics", EMPTY_REQUEST(METRICS, metrics), &r));
    *text = strdup(r.message->metrics);
    reply_free(&r);
    ad_error err;
    return *text ? AD_OK : report(fail_memory(&err), "metrics", &err);
}
