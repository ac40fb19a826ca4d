/* Calls on a client as a whole. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "client.h"

static void client_free(ad_client *client) {
    fork_unwatch(client);
    while (client->graphs)
        graph_free(client->graphs);
    while (client->arrays)
        array_free(client->arrays);
    free(client->queue);
    free(client);
}

static ad_status client_create(const char *socket, int gpu, ad_client **out, ad_error *err) {
    struct sockaddr_un address;
    const char *own_gpu = "";
    char number[5];
    if (gpu >= 0 && snprintf(number, sizeof number, "%d", gpu) >= (int)sizeof number)
        return fail(err, AD_INVALID_ARGUMENT, "%d is not a GPU's number.", gpu);
    TRY(find_daemon(socket, gpu < 0 ? NULL : number, &address, &own_gpu, err));
    ad_client *client = malloc(sizeof *client);
    uint8_t *queue =
        malloc(FRAME_PREFIX_BYTES + MAX_FRAME_BYTES); /* untouched pages cost nothing */
    if (!client || !queue || fork_prepare_once() != 0) {
        free(client);
        free(queue);
        return fail_memory(err);
    }
    *client = (ad_client){.turnstile = PTHREAD_MUTEX_INITIALIZER,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .address = address,
                          .socket = -1,
                          .queue = queue};
    snprintf(client->own_gpu, sizeof client->own_gpu, "%s", own_gpu);
    fork_watch(client);
    *out = client;
    return AD_OK;
}

ad_client *ad_connect_later(const char *socket, int gpu) {
    ad_client *client = NULL;
    ad_error err;
    report(client_create(socket, gpu, &client, &err), "connect", &err);
    return client;
}

ad_client *ad_connect(const char *socket) {
    ad_client *client = ad_connect_later(socket, -1);
    if (!client) return NULL;
    ad_error err;
    client_lock(client);
    if (finish(client, link_ready(client, &err), "connect", &err) == AD_OK) return client;
    client_free(client);
    return NULL;
}

const char *ad_socket_of(const ad_client *client) {
    return client->address.sun_path;
}

ad_status ad_disconnect(ad_client *client) {
    if (!client) return AD_OK;
    client_lock(client);
    const bool has_news = client->socket >= 0 || client->ending_is_news;
    client_unlock(client);
    const ad_status status = has_news ? ad_sync(client) : AD_OK;
    client_lock(client);
    link_hang_up(client);
    client_unlock(client);
    client_free(client);
    return status;
}

ad_status ad_flush(ad_client *client) {
    if (!client) return report_null("flush");
    ad_error err;
    TRY(client_enter(client, "flush"));
    const ad_status status = link_ready(client, &err);
    return finish(client, status == AD_OK ? link_flush(client, &err) : status, "flush", &err);
}

ad_status client_call(ad_client *client, const char *op, const Arrayd__Request *request,
                      reply *out) {
    ad_error err;
    TRY(client_enter(client, op));
    ad_status status = link_ready(client, &err);
    if (status == AD_OK) status = link_call(client, request, out, &err);
    finish(client, status, op, &err);
    return status;
}

static ad_status sync_locked(ad_client *client, ad_error *err) {
    TRY(link_ready(client, err));
    const ad_status status = link_call(client, EMPTY_REQUEST(SYNC, sync), NULL, err);
    if (client->unheard.code == AD_OK || status == AD_CANCELLED) return status;
    const ad_error older = client->unheard;
    client->unheard = status == AD_OK ? (ad_error){0} : *err;
    return (*err = older).code;
}

ad_status ad_sync(ad_client *client) {
    if (!client) return report_null("sync");
    ad_error err;
    TRY(client_enter(client, "sync"));
    return finish(client, sync_locked(client, &err), "sync", &err);
}

void ad_set_wait_hooks(ad_client *client, ad_wait_hooks hooks) {
    if (client) client->hooks = hooks;
}

static ad_amounts amounts_decode(const Arrayd__Amounts *from) {
    if (!from) return (ad_amounts){0};
    return (ad_amounts){from->device_bytes, from->host_bytes,  from->disk_bytes,  from->handles,
                        from->connections,  from->host_arrays, from->named_arrays};
}

static ad_status add_fixed_limits(ad_client *client, ad_info *info) {
    reply r;
    TRY(client_call(client, "info", EMPTY_REQUEST(HELLO, hello), &r));
    const Arrayd__Hello *from =
        r.message->hello ? r.message->hello : &(Arrayd__Hello)ARRAYD__HELLO__INIT;
    info->max_frame_bytes = from->max_frame_bytes;
    info->max_rank = from->max_rank;
    info->max_handles = from->max_handles;
    info->max_elements = from->max_elements;
    info->max_multiply_adds = from->max_multiply_adds;
    reply_free(&r);
    return AD_OK;
}

ad_status ad_get_info(ad_client *client, ad_info *info) {
    if (!client || !info) return report_null("info");
    reply r;
    TRY(client_call(client, "info", EMPTY_REQUEST(INFO, info), &r));
    const Arrayd__Info *from =
        r.message->info ? r.message->info : &(Arrayd__Info)ARRAYD__INFO__INIT;
    *info = (ad_info){
        .device_bytes_total = from->device_bytes_total,
        .device_bytes_used = from->device_bytes_used,
        .host_bytes_used = from->host_bytes_used,
        .user_quota = from->user_quota,
        .connections = from->connections,
        .handles = from->handles,
        .launches = from->launches,
        .packs = from->packs,
        .scratch_bytes = from->scratch_bytes,
        .user_device_bytes = from->user_device_bytes,
        .user_host_bytes = from->user_host_bytes,
        .user_disk_bytes = from->user_disk_bytes,
        .user_handles = from->user_handles,
        .limits = amounts_decode(from->limits),
        .quotas = amounts_decode(from->quotas),
    };
    if (from->gpu_uuid.len == sizeof info->gpu_uuid)
        memcpy(info->gpu_uuid, from->gpu_uuid.data, sizeof info->gpu_uuid);
    snprintf(info->version, sizeof info->version, "%s", from->version);
    snprintf(info->backend, sizeof info->backend, "%s", from->backend);
    snprintf(info->device, sizeof info->device, "%s", from->device);
    snprintf(info->libraries, sizeof info->libraries, "%s", from->libraries);
    reply_free(&r);
    return add_fixed_limits(client, info);
}
