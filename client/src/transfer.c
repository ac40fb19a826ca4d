/* Reading, writing and mapping. Small data travels in the frame. Bulk data goes through the two
 * halves of the staging buffer, so that this process copies one while the daemon copies the other.
 */
#include <string.h>

#include "client.h"

/* A write in the frame can be queued, which is worth more copying than a read's reply is. */
#define INLINE_WRITE_BYTES ((size_t)256 << 10)
#define INLINE_READ_BYTES ((size_t)32 << 10)

typedef struct movement {
    const ad_array *x;
    bool writes;
    int64_t first, count;
    char *data;
} movement;

static size_t bytes_of(const movement *m) {
    return (size_t)m->count * ad_dtype_size(m->x->desc.dtype);
}

/* `staging_offset` is -1 for data in the frame. */
static ad_status pack(const movement *m, int64_t staging_offset, bool more, size_t *bytes,
                      ad_error *err) {
    const bool staged = staging_offset >= 0;
    const uint64_t offset = staged ? (uint64_t)staging_offset : 0;
    if (!m->writes) {
        Arrayd__Read read = {PROTOBUF_C_MESSAGE_INIT(&arrayd__read__descriptor),
                             m->x->handle,
                             m->first,
                             m->count,
                             staged,
                             offset};
        return link_pack(m->x->client, REQUEST(READ, read, &read), 0, bytes, err);
    }
    const ProtobufCBinaryData data = {staged ? 0 : bytes_of(m), (uint8_t *)m->data};
    Arrayd__Write write = {PROTOBUF_C_MESSAGE_INIT(&arrayd__write__descriptor),
                           m->x->handle,
                           m->first,
                           m->count,
                           staged,
                           offset,
                           data,
                           more};
    return link_pack(m->x->client, REQUEST(WRITE, write, &write), 0, bytes, err);
}

static ad_status move_inline(const movement *m, ad_error *err) {
    ad_client *client = m->x->client;
    size_t bytes;
    TRY(pack(m, -1, false, &bytes, err));
    if (m->writes && client->predicts && m->x->desc.placement == AD_DEVICE &&
        !m->x->backing->shared)
        return link_queue(client, bytes, err);

    reply r;
    TRY(link_send(client, bytes, err));
    TRY(link_receive(client, &r, err));
    const ProtobufCBinaryData data = r.message->data;
    const bool understood = data.len == (m->writes ? 0 : bytes_of(m));
    if (understood && m->data && data.len > 0) memcpy(m->data, data.data, data.len);
    reply_free(&r);
    return understood ? AD_OK : link_misunderstood(client, err);
}

/* Piece `index` of a movement that goes `step` elements at a time, and its half of the buffer. */
static movement piece(const movement *whole, int64_t index, int64_t step, char **half) {
    const ad_client *client = whole->x->client;
    const int64_t done = index * step, size = (int64_t)ad_dtype_size(whole->x->desc.dtype);
    *half = client->staging + index % 2 * step * size;
    return (movement){whole->x, whole->writes, whole->first + done,
                      whole->count - done < step ? whole->count - done : step,
                      whole->data + done * size};
}

static ad_status start_piece(const movement *whole, int64_t index, int64_t step, ad_error *err) {
    ad_client *client = whole->x->client;
    char *half;
    size_t bytes;
    const movement m = piece(whole, index, step, &half);
    if (m.writes) memcpy(half, m.data, bytes_of(&m));
    TRY(pack(&m, half - client->staging, (index + 1) * step < whole->count, &bytes, err));
    return link_send(client, bytes, err);
}

static ad_status finish_piece(const movement *whole, int64_t index, int64_t step, ad_error *err) {
    reply r;
    TRY(link_receive(whole->x->client, &r, err));
    reply_free(&r);
    char *half;
    const movement m = piece(whole, index, step, &half);
    if (!m.writes) memcpy(m.data, half, bytes_of(&m));
    return AD_OK;
}

static ad_status move_staged(const movement *m, ad_error *err) {
    ad_client *client = m->x->client;
    if (!client->staging)
        TRY(link_map(client, EMPTY_REQUEST(STAGE, stage), true, &client->staging,
                     &client->staging_bytes, err));
    const int64_t step = (int64_t)(client->staging_bytes / 2 / ad_dtype_size(m->x->desc.dtype));
    const int64_t pieces = (m->count + step - 1) / step;

    /* The first piece of a write goes alone. If it is refused, the array is still whole. */
    ad_status status = AD_OK;
    int64_t started = 0, finished = 0;
    while (status == AD_OK && finished < pieces) {
        const int64_t window = m->writes && finished == 0 ? 1 : 2;
        status = started < pieces && started - finished < window
                     ? start_piece(m, started++, step, err)
                     : finish_piece(m, finished++, step, err);
    }
    ad_error later;
    while (client->socket >= 0 && finished < started)
        (void)finish_piece(m, finished++, step, &later);
    return status;
}

static ad_status move_locked(const movement *m, ad_error *err) {
    TRY(range_check(&m->x->desc, m->first, m->count, m->writes, err));
    m->x->backing->writes += m->writes;
    if (!m->data && m->count > 0) return fail(err, AD_INVALID_ARGUMENT, "the buffer is NULL.");
    return bytes_of(m) <= (m->writes ? INLINE_WRITE_BYTES : INLINE_READ_BYTES)
               ? move_inline(m, err)
               : move_staged(m, err);
}

static ad_status move(movement m) {
    const char *op = m.writes ? "write" : "read";
    if (!m.x) return report_null(op);
    ad_error err;
    const ad_status status = array_begin(m.x, &err);
    return finish(m.x->client, status == AD_OK ? move_locked(&m, &err) : status, op, &err);
}

static ad_status move_whole(const ad_array *x, bool writes, char *data, size_t bytes) {
    if (!x || bytes == desc_bytes(&x->desc))
        return move((movement){x, writes, 0, x ? desc_size(&x->desc) : 0, data});
    ad_error err;
    error_set(&err, AD_SHAPE_MISMATCH, "the buffer has %zu bytes, but %s of shape %s takes %zu.",
              bytes, ad_dtype_name(x->desc.dtype), desc_shape_text(&x->desc).text,
              desc_bytes(&x->desc));
    err.expected = (ad_traits){x->desc.dtype, .shape = desc_shape(&x->desc)};
    return report(AD_SHAPE_MISMATCH, writes ? "write" : "read", &err);
}

ad_status ad_read(const ad_array *x, void *data, size_t bytes) {
    return move_whole(x, false, data, bytes);
}

ad_status ad_write(ad_array *x, const void *data, size_t bytes) {
    return move_whole(x, true, (char *)data, bytes);
}

ad_status ad_read_range(const ad_array *x, int64_t first, int64_t count, void *data) {
    return move((movement){x, false, first, count, data});
}

ad_status ad_write_range(ad_array *x, int64_t first, int64_t count, const void *data) {
    return move((movement){x, true, first, count, (char *)data});
}

ad_array *ad_upload(ad_client *client, ad_dtype dtype, ad_shape shape, const void *data,
                    size_t bytes) {
    ad_array *x = ad_alloc(client, dtype, shape, AD_ROW_MAJOR, AD_DEVICE);
    if (ad_write(x, data, bytes) == AD_OK) return x;
    ad_release(x);
    return NULL;
}

void *ad_host_data(ad_array *x) {
    if (!x) return report_null("map"), NULL;
    backing *b = x->backing;
    Arrayd__Map map = ARRAYD__MAP__INIT;
    map.handle = x->handle;
    ad_error err;
    ad_status status = array_begin(x, &err);
    /* While no connection held a revived array, the daemon may have taken its memory back. */
    if (status == AD_OK && (!b->mapping || b->mapping_epoch != x->epoch))
        status = link_map(x->client, REQUEST(MAP, map, &map), !x->desc.read_only, &b->mapping,
                          &b->mapping_bytes, &err);
    if (status == AD_OK) b->mapping_epoch = x->epoch;
    if (finish(x->client, status, "map", &err) != AD_OK) return NULL;
    return b->mapping +
           (desc_size(&x->desc) > 0 ? x->desc.offset * (int64_t)ad_dtype_size(x->desc.dtype) : 0);
}
