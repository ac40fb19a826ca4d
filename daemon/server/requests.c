/* The table of requests, and those that concern the connection itself. */
#include "server/requests.h"

#include "ops/run.h"
#include "wire/codec.h"

/* The most that an Array adds to a packed Reply, with room to spare for the Reply's other fields.
 */
#define PACKED_ARRAY_BYTES (2 * AD_MAX_RANK * 10 + 64)

ad_status reply_reserve_arrays(exchange *x, size_t count, ad_error *err) {
    if (x->queued) return AD_OK;
    Arrayd__Array *arrays = arena_alloc(&x->memory, count * sizeof *arrays);
    x->reply.arrays = arena_alloc(&x->memory, count * sizeof(Arrayd__Array *));
    if (!arrays || !x->reply.arrays) return fail_memory(err);
    for (size_t i = 0; i < count; i++)
        x->reply.arrays[i] = &arrays[i];
    x->reply.n_arrays = count;

    const size_t packed = count * PACKED_ARRAY_BYTES;
    if (packed <= SMALL_REPLY_BYTES) return AD_OK;
    arena_allow(&x->memory, packed);
    x->reply_frame = arena_alloc(&x->memory, FRAME_PREFIX_BYTES + packed);
    return x->reply_frame ? AD_OK : fail_memory(err);
}

void reply_describe(exchange *x, size_t index, const handle *h) {
    if (!x->queued) array_encode(&h->desc, x->reply.arrays[index]);
}

static ad_status serve_sync(connection *c, exchange *x, ad_error *err) {
    (void)x;
    return tenant_sync(&c->tenant, err);
}

static ad_status serve_hello(connection *c, exchange *x, ad_error *err) {
    Arrayd__Hello *hello = x->reply.hello = arena_alloc(&x->memory, sizeof *hello);
    Arrayd__OpCode *unavailable = arena_alloc(&x->memory, OP_END * sizeof *unavailable);
    if (!hello || !unavailable) return fail_memory(err);
    arrayd__hello__init(hello);
    hello->version = ARRAYD_VERSION;
    hello->rules_version = RULES_VERSION;
    hello->unavailable_ops = unavailable;
    for (op_code code = 1; code < OP_END; code++)
        if (op_unavailable(c->tenant.store, code, AD_DEVICE))
            unavailable[hello->n_unavailable_ops++] = (Arrayd__OpCode)code;
    hello->max_frame_bytes = MAX_FRAME_BYTES;
    hello->max_inline_bytes = MAX_INLINE_BYTES;
    hello->max_rank = AD_MAX_RANK;
    hello->max_handles = MAX_HANDLES;
    hello->max_elements = MAX_ELEMENTS;
    hello->max_multiply_adds = MAX_MULTIPLY_ADDS;
    return AD_OK;
}

static Arrayd__Amounts *bounds_encode(amounts bounds, Arrayd__Amounts *out) {
    for (resource what = 0; what < RESOURCE_END; what++)
        if (bounds.of[what] == UNLIMITED) bounds.of[what] = 0;
    arrayd__amounts__init(out);
    out->device_bytes = bounds.of[RESOURCE_DEVICE_BYTES];
    out->host_bytes = bounds.of[RESOURCE_HOST_BYTES];
    out->disk_bytes = bounds.of[RESOURCE_DISK_BYTES];
    out->handles = bounds.of[RESOURCE_HANDLES];
    out->connections = bounds.of[RESOURCE_CONNECTIONS];
    out->host_arrays = bounds.of[RESOURCE_HOST_ARRAYS];
    out->named_arrays = bounds.of[RESOURCE_NAMED_ARRAYS];
    return out;
}

static ad_status serve_info(connection *c, exchange *x, ad_error *err) {
    Arrayd__Info *info = x->reply.info = arena_alloc(&x->memory, sizeof *info);
    Arrayd__Amounts *bounds = arena_alloc(&x->memory, 2 * sizeof *bounds);
    if (!info || !bounds) return fail_memory(err);
    const tenant *t = &c->tenant;
    backend *device = t->store->device;
    const amounts all = ledger_usage(&t->store->ledger), own = account_usage(t->account);
    arrayd__info__init(info);
    info->version = ARRAYD_VERSION;
    info->backend = (char *)device->name;
    info->device = device->device;
    info->libraries = device->libraries;
    if (!device->uses_host_memory)
        info->gpu_uuid = (ProtobufCBinaryData){sizeof device->gpu_uuid, device->gpu_uuid};
    info->device_bytes_total = device->capacity;
    info->device_bytes_used = all.of[RESOURCE_DEVICE_BYTES];
    info->host_bytes_used = all.of[RESOURCE_HOST_BYTES];
    info->limits = bounds_encode(ledger_capacity(&t->store->ledger), &bounds[0]);
    info->quotas = bounds_encode(account_quota(t->account), &bounds[1]);
    info->user_quota = info->quotas->device_bytes;
    info->connections = all.of[RESOURCE_CONNECTIONS];
    info->handles = handles_count(t);
    info->launches = t->counters.launches;
    info->packs = t->counters.packs;
    info->scratch_bytes = t->counters.scratch_bytes;
    info->user_device_bytes = own.of[RESOURCE_DEVICE_BYTES];
    info->user_host_bytes = own.of[RESOURCE_HOST_BYTES];
    info->user_disk_bytes = own.of[RESOURCE_DISK_BYTES];
    info->user_handles = own.of[RESOURCE_HANDLES];
    return AD_OK;
}

typedef struct request_def {
    const char *name;
    request_handler *serve;
    bool may_queue;
    bool joins_batch; /* if it is queued, ops before it may still be waiting */
    bool gives_descriptor;
} request_def;

static const request_def request_table[] = {
    [ARRAYD__REQUEST__KIND_OP] = {"op", serve_op, .may_queue = true, .joins_batch = true},
    [ARRAYD__REQUEST__KIND_RELEASE] = {"release", serve_release, .may_queue = true,
                                       .joins_batch = true},
    [ARRAYD__REQUEST__KIND_DEFINE] = {"graph", serve_define},
    [ARRAYD__REQUEST__KIND_REPLAY] = {"replay", serve_replay, .may_queue = true},
    [ARRAYD__REQUEST__KIND_READ] = {"read", serve_read},
    [ARRAYD__REQUEST__KIND_READS] = {"read", serve_reads},
    [ARRAYD__REQUEST__KIND_WRITE] = {"write", serve_write, .may_queue = true, .joins_batch = true},
    [ARRAYD__REQUEST__KIND_SYNC] = {"sync", serve_sync},
    [ARRAYD__REQUEST__KIND_HELLO] = {"hello", serve_hello},
    [ARRAYD__REQUEST__KIND_INFO] = {"info", serve_info},
    [ARRAYD__REQUEST__KIND_MAP] = {"map", serve_map, .gives_descriptor = true},
    [ARRAYD__REQUEST__KIND_EXPORT_STORAGE] = {"export", serve_export, .gives_descriptor = true},
    [ARRAYD__REQUEST__KIND_STAGE] = {"stage", serve_stage, .gives_descriptor = true},
    [ARRAYD__REQUEST__KIND_PUBLISH] = {"publish", serve_publish},
    [ARRAYD__REQUEST__KIND_OPEN] = {"open", serve_open},
    [ARRAYD__REQUEST__KIND_IS_CURRENT] = {"is_current", serve_is_current},
    [ARRAYD__REQUEST__KIND_GRANT] = {"grant", serve_grant},
    [ARRAYD__REQUEST__KIND_REMOVE] = {"remove", serve_remove},
    [ARRAYD__REQUEST__KIND_LIST] = {"list", serve_list},
    [ARRAYD__REQUEST__KIND_SHARE] = {"share", serve_share},
    [ARRAYD__REQUEST__KIND_ATTACH] = {"attach", serve_attach},
    [ARRAYD__REQUEST__KIND_FORK] = {"fork", serve_fork, .gives_descriptor = true},
    [ARRAYD__REQUEST__KIND_CLIENTS] = {"clients", serve_clients},
    [ARRAYD__REQUEST__KIND_METRICS] = {"metrics", serve_metrics},
};

static ad_status serve_row(connection *c, const request_def *def, exchange *x, ad_error *err) {
    if (x->queued && !def->may_queue)
        return fail(err, AD_PROTOCOL_ERROR,
                    "this request has an answer, so it must be a frame's call.");
    /* Descriptors in flight are limited for the daemon as a whole, so each client gets one. */
    if (def->gives_descriptor && c->descriptor_sent && has_unread_replies(c))
        return fail(err, AD_PROTOCOL_ERROR,
                    "read every earlier reply before asking for another descriptor.");
    if (!def->joins_batch) TRY(batch_run(&c->batch, &c->tenant, err));
    return def->serve(c, x, err);
}

static const char *range_name(const Arrayd__Request *request) {
    const op_def *op = request->kind_case == ARRAYD__REQUEST__KIND_OP
                           ? op_lookup((op_code)request->op->code)
                           : NULL;
    return op ? op->name : request_table[request->kind_case].name;
}

ad_status serve_request(connection *c, exchange *x, ad_error *err) {
    const size_t kind = x->request->kind_case;
    if (kind == ARRAYD__REQUEST__KIND__NOT_SET || kind >= COUNT_OF(request_table))
        return fail_hint(err, AD_UNSUPPORTED, HINT_OLD_DAEMON,
                         "the request is empty, or of a kind that this daemon does not know.");
    tenant_range_begin(&c->tenant, range_name(x->request));
    const ad_status status = serve_row(c, &request_table[kind], x, err);
    tenant_range_end(&c->tenant);
    if (status != AD_OK) error_name_op(err, request_table[kind].name);
    return status;
}
