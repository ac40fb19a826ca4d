/* Reading, writing and mapping. Small data travels in the frame, and the rest through the staging
 * buffer. Bulk data takes its first two thirds in turn, so that this process copies one while the
 * daemon copies the other. The last third holds the data of queued writes. */
#include <string.h>

#include "client.h"

/* The frame costs three more copies than the staging buffer. A write can be queued in it when
 * the buffer is full. */
#define INLINE_BYTES ((size_t)32 << 10)
#define QUEUED_INLINE_BYTES ((size_t)256 << 10)
#define STAGING_GRAIN 256 /* aligns the buffer's parts for any dtype, and for a GPU's copies */

typedef struct movement {
    const ad_array *x;
    bool writes;
    int64_t first, count;
    char *data;
} movement;

static size_t bytes_of(const movement *m) {
    return (size_t)m->count * ad_dtype_size(m->x->desc.dtype);
}

static size_t whole_grains(size_t bytes) {
    return (bytes + STAGING_GRAIN - 1) / STAGING_GRAIN * STAGING_GRAIN;
}

static size_t third_of_staging(const ad_client *client) {
    return client->staging_bytes / 3 / STAGING_GRAIN * STAGING_GRAIN;
}

static ad_status stage(ad_client *client, ad_error *err) {
    return client->staging ? AD_OK
                           : link_map(client, EMPTY_REQUEST(STAGE, stage), true, &client->staging,
                                      &client->staging_bytes, err);
}

/* `staged` is a place in the staging buffer, or NULL for data in the frame. */
static Arrayd__Read read_of(const movement *m, const char *staged) {
    return (Arrayd__Read){PROTOBUF_C_MESSAGE_INIT(&arrayd__read__descriptor),
                          m->x->handle,
                          m->first,
                          m->count,
                          staged != NULL,
                          staged ? (uint64_t)(staged - m->x->client->staging) : 0};
}

/* It also puts a write's data in its place. */
static ad_status pack(const movement *m, char *staged, bool more, size_t *bytes, ad_error *err) {
    Arrayd__Read read = read_of(m, staged);
    if (!m->writes) return link_pack(m->x->client, REQUEST(READ, read, &read), 0, bytes, err);
    if (staged) memcpy(staged, m->data, bytes_of(m));
    Arrayd__Write write = {PROTOBUF_C_MESSAGE_INIT(&arrayd__write__descriptor),
                           read.handle,
                           read.first,
                           read.count,
                           read.staged,
                           read.staging_offset,
                           {staged ? 0 : bytes_of(m), (uint8_t *)m->data},
                           more};
    return link_pack(m->x->client, REQUEST(WRITE, write, &write), 0, bytes, err);
}

/* Reads arrays that fit a reply together, or else the first third of the staging buffer. */
static ad_status read_at_once(int count, const movement *reads, bool staged, ad_error *err) {
    ad_client *client = reads[0].x->client;
    Arrayd__Read parts[MAX_READS], *listed[MAX_READS];
    size_t total = 0;
    for (int i = 0; i < count; i++) {
        parts[i] = read_of(&reads[i], staged ? client->staging + total : NULL);
        listed[i] = &parts[i];
        total += staged ? whole_grains(bytes_of(&reads[i])) : bytes_of(&reads[i]);
    }
    Arrayd__Reads all = {PROTOBUF_C_MESSAGE_INIT(&arrayd__reads__descriptor), (size_t)count,
                         listed};
    reply r;
    TRY(link_call(client, count == 1 ? REQUEST(READ, read, parts) : REQUEST(READS, reads, &all), &r,
                  err));
    const bool understood = r.message->data.len == (staged ? 0 : total);
    for (size_t i = 0, done = 0; understood && i < (size_t)count; i++) {
        const size_t bytes = bytes_of(&reads[i]);
        if (bytes > 0)
            memcpy(reads[i].data,
                   staged ? client->staging + parts[i].staging_offset
                          : (char *)r.message->data.data + done,
                   bytes);
        done += bytes;
    }
    reply_free(&r);
    return understood ? AD_OK : link_misunderstood(client, err);
}

/* Piece `index` of a movement that goes `step` elements at a time, and its part of the buffer. */
static movement piece(const movement *whole, int64_t index, int64_t step, char **part) {
    const ad_client *client = whole->x->client;
    const int64_t done = index * step, size = (int64_t)ad_dtype_size(whole->x->desc.dtype);
    *part = client->staging + index % 2 * step * size;
    return (movement){whole->x, whole->writes, whole->first + done,
                      whole->count - done < step ? whole->count - done : step,
                      whole->data + done * size};
}

static ad_status start_piece(const movement *whole, int64_t index, int64_t step, ad_error *err) {
    char *part;
    size_t bytes;
    const movement m = piece(whole, index, step, &part);
    TRY(pack(&m, part, (index + 1) * step < whole->count, &bytes, err));
    return link_send(whole->x->client, bytes, err);
}

static ad_status receive_nothing(ad_client *client, ad_error *err) {
    reply r;
    TRY(link_receive(client, &r, err));
    reply_free(&r);
    return AD_OK;
}

static ad_status finish_piece(const movement *whole, int64_t index, int64_t step, ad_error *err) {
    TRY(receive_nothing(whole->x->client, err));
    char *part;
    const movement m = piece(whole, index, step, &part);
    if (!m.writes) memcpy(m.data, part, bytes_of(&m));
    return AD_OK;
}

static ad_status move_in_pieces(const movement *m, ad_error *err) {
    ad_client *client = m->x->client;
    TRY(stage(client, err));
    TRY(link_catch_up(client, err)); /* a call that was given up may be using the buffer */
    const int64_t step = (int64_t)(third_of_staging(client) / ad_dtype_size(m->x->desc.dtype));
    const int64_t pieces = (m->count + step - 1) / step;

    /* The first piece of a write goes alone. If it is refused, the array is still whole. */
    if (m->writes && pieces > 1) client->patience = PATIENCE_ENDLESS;
    ad_status status = AD_OK;
    for (int64_t started = 0, finished = 0; status == AD_OK && finished < pieces;) {
        const int64_t window = m->writes && finished == 0 ? 1 : 2;
        status = started < pieces && started - finished < window
                     ? start_piece(m, started++, step, err)
                     : finish_piece(m, finished++, step, err);
    }
    client->patience = PATIENCE_ENDLESS;
    for (ad_error later; client->unanswered > client->abandoned;)
        (void)receive_nothing(client, &later);
    client->patience = PATIENCE_OF_HOOKS;
    return status;
}

/* Room for a queued write in the last third of the staging buffer, or NULL. */
static char *reserve(ad_client *client, size_t bytes) {
    const size_t third = third_of_staging(client), used = client->staged_writes_bytes;
    if (bytes > third - used) return NULL;
    client->staged_writes_bytes += whole_grains(bytes);
    return client->staging + 2 * third + used;
}

static ad_status write_out(const movement *m, ad_error *err) {
    ad_client *client = m->x->client;
    const bool queues =
        client->predicts && m->x->desc.placement == AD_DEVICE && !m->x->backing->shared;
    char *staged = NULL;
    if (bytes_of(m) > INLINE_BYTES) {
        TRY(stage(client, err));
        staged = queues ? reserve(client, bytes_of(m)) : NULL;
        if (!staged && (!queues || bytes_of(m) > QUEUED_INLINE_BYTES))
            return move_in_pieces(m, err);
    }
    size_t bytes;
    TRY(pack(m, staged, false, &bytes, err));
    if (queues) return link_queue(client, bytes, err);
    TRY(link_send(client, bytes, err));
    return receive_nothing(client, err);
}

static ad_status read_in(int count, const movement *reads, ad_error *err) {
    ad_client *client = reads[0].x->client;
    size_t total = 0;
    for (int i = 0; i < count; i++)
        total += whole_grains(bytes_of(&reads[i]));
    if (total <= INLINE_BYTES) return read_at_once(count, reads, false, err);
    TRY(stage(client, err));
    if (total <= third_of_staging(client)) return read_at_once(count, reads, true, err);
    for (int i = 0; i < count; i++)
        TRY(bytes_of(&reads[i]) > 0 ? move_in_pieces(&reads[i], err)
                                    : read_at_once(1, &reads[i], false, err));
    return AD_OK;
}

static ad_status check(const movement *m, ad_error *err) {
    TRY(range_check(&m->x->desc, m->first, m->count, m->writes, err));
    return m->data || m->count == 0 ? AD_OK : fail(err, AD_INVALID_ARGUMENT, "the buffer is NULL.");
}

static ad_status move_locked(const movement *m, ad_error *err) {
    TRY(check(m, err));
    m->x->backing->writes += m->writes;
    return m->writes ? write_out(m, err) : read_in(1, m, err);
}

static ad_status move(movement m) {
    const char *op = m.writes ? "write" : "read";
    if (!m.x) return report_null(op);
    ad_error err;
    TRY(client_enter(m.x->client, op));
    const ad_status status = array_begin(m.x, &err);
    return finish(m.x->client, status == AD_OK ? move_locked(&m, &err) : status, op, &err);
}

static ad_status check_whole(const ad_array *x, size_t bytes, ad_error *err) {
    if (bytes == desc_bytes(&x->desc)) return AD_OK;
    error_set(err, AD_SHAPE_MISMATCH, "the buffer has %zu bytes, but %s of shape %s takes %zu.",
              bytes, ad_dtype_name(x->desc.dtype), desc_shape_text(&x->desc).text,
              desc_bytes(&x->desc));
    err->expected = (ad_traits){x->desc.dtype, .shape = desc_shape(&x->desc)};
    return AD_SHAPE_MISMATCH;
}

static ad_status move_whole(const ad_array *x, bool writes, char *data, size_t bytes) {
    ad_error err;
    if (x) TRY(report(check_whole(x, bytes, &err), writes ? "write" : "read", &err));
    return move((movement){x, writes, 0, x ? desc_size(&x->desc) : 0, data});
}

static ad_status read_together_locked(int count, ad_array *const *arrays, void *const *data,
                                      const size_t *bytes, ad_error *err) {
    movement reads[MAX_READS];
    TRY(link_ready(arrays[0]->client, err));
    for (int i = 0; i < count; i++) {
        reads[i] = (movement){arrays[i], false, 0, desc_size(&arrays[i]->desc), data[i]};
        TRY(array_ready(arrays[0]->client, arrays[i], err));
        TRY(check_whole(arrays[i], bytes[i], err));
        TRY(check(&reads[i], err));
    }
    return read_in(count, reads, err);
}

ad_status ad_read_together(int count, ad_array *const *arrays, void *const *data,
                           const size_t *bytes) {
    if (!arrays || !data || !bytes) return report_null("read");
    ad_error err;
    if (count < 1 || count > MAX_READS)
        return report(fail(&err, count < 1 ? AD_INVALID_ARGUMENT : AD_LIMIT_EXCEEDED,
                           "1 to %d arrays can be read together, not %d.", MAX_READS, count),
                      "read", &err);
    for (int i = 0; i < count; i++)
        if (!arrays[i]) return report_null("read");
    TRY(client_enter(arrays[0]->client, "read"));
    return finish(arrays[0]->client, read_together_locked(count, arrays, data, bytes, &err), "read",
                  &err);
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
    if (client_enter(x->client, "map") != AD_OK) return NULL;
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
