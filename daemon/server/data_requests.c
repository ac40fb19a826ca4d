/* Requests that move elements in and out: Read, Reads, Write, Map, Export and Stage. */
#include <inttypes.h>

#include "ops/transfer.h"
#include "server/requests.h"

#define STAGING_BYTES ((size_t)6 << 20)
#define STAGING_ALIGNMENT 16 /* of the widest dtype */

void staging_close(connection *c) {
    backend *device = c->tenant.store->device;
    if (c->staging_pinned) device->ops->unpin(device, c->staging.data);
    c->staging_pinned = false;
    shared_memory_close(&c->staging, !atomic_load(&c->tenant.store->stopping));
}

ad_status serve_stage(connection *c, exchange *x, ad_error *err) {
    backend *device = c->tenant.store->device;
    TRY(lane_wait(&c->tenant.device, err)); /* a queued write may be reading the old one */
    staging_close(c);
    TRY(shared_memory_create("arrayd staging", STAGING_BYTES, &c->staging, err));
    c->staging_pinned = device->ops->pin(device, c->staging.data, c->staging.bytes);
    x->reply.mapping_bytes = c->staging.bytes;
    return shared_memory_export(&c->staging, true, &x->descriptor, err);
}

static ad_status check_placement(const handle *h, ad_placement wanted, ad_error *err) {
    if (h->desc.placement == wanted) return AD_OK;
    const bool host = wanted == AD_HOST;
    error_set(err, AD_PLACEMENT_MISMATCH, "%s",
              host ? "'x' is on the device, and only host arrays can be mapped."
                   : "'x' is on the host, and only device arrays can be exported.");
    error_blame(err, 0, "x");
    error_hint(err, AD_FIX_MOVE, "Move it to the %s with the 'to' op.", host ? "host" : "device");
    err->expected.placement = wanted;
    err->actual = (ad_traits){h->desc.dtype, h->desc.placement, desc_shape(&h->desc)};
    return AD_PLACEMENT_MISMATCH;
}

static ad_status give_storage(connection *c, const handle *h, exchange *x, ad_error *err) {
    size_t bytes;
    TRY(storage_export(&c->tenant, h->storage, !h->desc.read_only, &x->descriptor, &bytes, err));
    x->reply.mapping_bytes = bytes;
    return AD_OK;
}

ad_status serve_map(connection *c, exchange *x, ad_error *err) {
    handle *h;
    TRY(handle_find(&c->tenant, x->request->map->handle, &h, err));
    TRY(check_placement(h, AD_HOST, err));
    return give_storage(c, h, x, err);
}

ad_status serve_export(connection *c, exchange *x, ad_error *err) {
    const backend *device = c->tenant.store->device;
    handle *h;
    TRY(handle_find(&c->tenant, x->request->export_storage->handle, &h, err));
    TRY(check_placement(h, AD_DEVICE, err));
    if (h->desc.read_only)
        return fail_hint(err, AD_READ_ONLY, "Export a copy.",
                         "CUDA has no read-only export, so a read-only array cannot be exported.");
    if (!device->uses_host_memory && !device->export_granule)
        return fail_hint(err, AD_UNSUPPORTED, "Go through a host array instead.",
                         "the driver cannot export this GPU's memory as a file descriptor.");
    return give_storage(c, h, x, err);
}

static size_t range_bytes(const handle *h, const element_range *range) {
    return (size_t)range->count * ad_dtype_size(h->desc.dtype);
}

static ad_status use_staging(const connection *c, uint64_t offset, size_t bytes,
                             element_range *range, ad_error *err) {
    if (!c->staging.data)
        return fail(err, AD_PROTOCOL_ERROR, "there is no staging buffer; send Stage first.");
    if (offset % STAGING_ALIGNMENT != 0 || offset > c->staging.bytes ||
        bytes > c->staging.bytes - offset)
        return fail(err, AD_PROTOCOL_ERROR,
                    "%zu bytes at offset %" PRIu64
                    " are misaligned, or outside the staging buffer of %zu.",
                    bytes, offset, c->staging.bytes);
    range->buffer = c->staging.data + offset;
    range->pinned = c->staging_pinned;
    return AD_OK;
}

typedef struct reading {
    handle *source;
    element_range range;
} reading;

/* Adds the size of one that is not staged to *inline_bytes. */
static ad_status check_read(connection *c, const Arrayd__Read *read, reading *out,
                            size_t *inline_bytes, ad_error *err) {
    TRY(handle_find(&c->tenant, read->handle, &out->source, err));
    TRY(range_check(&out->source->desc, read->first, read->count, false, err));
    out->range = (element_range){read->first, read->count};
    const size_t bytes = range_bytes(out->source, &out->range);
    if (read->staged) return use_staging(c, read->staging_offset, bytes, &out->range, err);
    *inline_bytes += bytes;
    if (*inline_bytes <= MAX_INLINE_BYTES) return AD_OK;
    return fail_hint(err, AD_LIMIT_EXCEEDED, "Read it in ranges, or through the staging buffer.",
                     "%zu bytes are past the limit of %d in a reply.", *inline_bytes,
                     MAX_INLINE_BYTES);
}

/* Kernels need their elements aligned, so a read lands a little further on and is moved back. */
static ad_status read_inline(tenant *t, reading *r, exchange *x, ad_error *err) {
    ProtobufCBinaryData *data = &x->reply.data;
    const size_t bytes = range_bytes(r->source, &r->range);
    r->range.buffer =
        data->data + (data->len + STAGING_ALIGNMENT - 1) / STAGING_ALIGNMENT * STAGING_ALIGNMENT;
    TRY(transfer_range(t, r->source, false, &r->range, err));
    memmove(data->data + data->len, r->range.buffer, bytes);
    data->len += bytes;
    return AD_OK;
}

static ad_status read_all(connection *c, size_t count, Arrayd__Read *const *reads, exchange *x,
                          ad_error *err) {
    if (count > MAX_READS)
        return fail(err, AD_LIMIT_EXCEEDED, "%zu reads are past the limit of %d.", count,
                    MAX_READS);
    reading readings[MAX_READS];
    size_t inline_bytes = 0;
    for (size_t i = 0; i < count; i++)
        TRY(check_read(c, reads[i], &readings[i], &inline_bytes, err));
    x->reply.data.data = arena_alloc(&x->memory, inline_bytes + STAGING_ALIGNMENT);
    if (!x->reply.data.data) return fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        reading *r = &readings[i];
        TRY(reads[i]->staged ? transfer_range(&c->tenant, r->source, false, &r->range, err)
                             : read_inline(&c->tenant, r, x, err));
    }
    return AD_OK;
}

ad_status serve_read(connection *c, exchange *x, ad_error *err) {
    return read_all(c, 1, &x->request->read, x, err);
}

ad_status serve_reads(connection *c, exchange *x, ad_error *err) {
    return read_all(c, x->request->reads->n_reads, x->request->reads->reads, x, err);
}

static ad_status write_to(connection *c, handle *h, const Arrayd__Write *write, ad_error *err) {
    TRY(range_check(&h->desc, write->first, write->count, true, err));
    element_range range = {write->first, write->count, write->data.data};
    const size_t bytes = range_bytes(h, &range);
    if (write->data.len != (write->staged ? 0 : bytes))
        return fail(err, AD_PROTOCOL_ERROR, "%zu bytes of data were sent for %s of %zu.",
                    write->data.len, write->staged ? "a staged range" : "a range", bytes);
    if (write->staged) TRY(use_staging(c, write->staging_offset, bytes, &range, err));
    return transfer_range(&c->tenant, h, true, &range, err);
}

ad_status serve_write(connection *c, exchange *x, ad_error *err) {
    tenant *t = &c->tenant;
    const Arrayd__Write *write = x->request->write;
    handle *h = handle_lookup(t, write->handle);
    /* Such a write either fills the array or poisons it. */
    if (h && x->queued && !write->more && write->first == 0 && write->count == desc_size(&h->desc))
        batch_skip_zeros(&c->batch, h);
    TRY(batch_run(&c->batch, t, err));
    TRY(handle_find(t, write->handle, &h, err));
    const uint64_t launches = t->counters.launches;
    const bool may_write = !h->desc.read_only; /* or a reader could poison it by going away */
    if (may_write && !h->mid_write) storage_begin_write(t, h->storage);
    const ad_status status = write_to(c, h, write, err);
    if (status != AD_OK && (x->queued || h->mid_write || t->counters.launches > launches)) {
        error_name_op(err, "write");
        handle_spoil(t, h->id, err);
    }
    h->mid_write = status == AD_OK && write->more;
    if (may_write && !h->mid_write) storage_end_write(t, h->storage);
    return status;
}
