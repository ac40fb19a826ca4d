#include "ops/transfer.h"

/* With no GPU one back end serves both placements, and any copy is a single map. */
static bool one_memory(const job *j) {
    const store *st = j->lane->tenant->store;
    return st->device == st->host;
}

/* Both are dense. */
static ad_status copy_bytes(job *j, const tensor *to, const tensor *from, bool pinned) {
    const copy_direction direction =
        to->desc.placement == AD_DEVICE ? COPY_TO_DEVICE : COPY_TO_HOST;
    job_before_launch(j);
    return job_after_launch(j, j->backend->ops->copy(j->stream, direction, tensor_data(to),
                                                     tensor_data(from), desc_bytes(&to->desc),
                                                     pinned, j->err));
}

/* Each side that is not dense is packed or unpacked in its own memory. */
static ad_status cross(job *device, job *host, const tensor *target, const tensor *source,
                       block *host_block) {
    const bool upload = target->desc.placement == AD_DEVICE;
    job *near = upload ? host : device, *far = upload ? device : host;
    tensor from, to = *target;
    TRY(lower_dense(near, source, source->desc.dtype, &from));
    if (!desc_is_dense(&to.desc))
        TRY(job_temporary(far, to.desc.dtype, to.desc.rank, to.desc.dim, &to));
    const bool in_place = (upload ? from.base : to.base) == host_block->data;
    TRY(copy_bytes(device, &to, &from,
                   in_place && block_pin(device->lane, host_block, desc_bytes(&to.desc))));
    return to.base == target->base ? AD_OK : lower_copy(far, target, &to);
}

ad_status lower_crossing(job *j, const tensor *target, const tensor *source, block *host_block) {
    if (one_memory(j)) return lower_copy(j, target, source);
    job host = job_begin(&j->lane->tenant->host, j->work, j->err);
    j->lane->tenant->host_in_flight = true;
    const ad_status status = cross(j, &host, target, source, host_block);
    job_rewind(&host, 0);
    return status;
}

/* A range of a view is a few boxes: part of a first row, whole rows, and part of a last row, with
 * the same again inside each part. Copies each box to or from *flat, and moves that past it. */
static ad_status copy_boxes(job *j, const tensor *view, int64_t first, int64_t count, bool writes,
                            char **flat) {
    const array_desc *desc = &view->desc;
    const int64_t size = desc_size(desc);
    if (count == size) {
        tensor packed = {.base = *flat};
        desc_dense(&packed.desc, desc->dtype, desc->placement, desc->rank, desc->dim, AD_ROW_MAJOR);
        *flat += desc_bytes(desc);
        return writes ? lower_copy(j, view, &packed) : lower_copy(j, &packed, view);
    }
    const int64_t row = size / desc->dim[0];
    while (count > 0) {
        const int64_t within = first % row, rows = within == 0 ? count / row : 0;
        const int64_t taken = rows > 0 ? rows * row : count < row - within ? count : row - within;
        tensor part = *view;
        desc_narrow(&part.desc, 0, first / row, rows > 0 ? rows : 1, 1);
        if (rows == 0) desc_drop_axis(&part.desc, 0);
        TRY(copy_boxes(j, &part, within, taken, writes, flat));
        first += taken;
        count -= taken;
    }
    return AD_OK;
}

static ad_status move_range(job *j, tensor array, bool writes, const element_range *range) {
    const ad_dtype dtype = array.desc.dtype;
    const bool dense = desc_is_dense(&array.desc);
    int64_t first = range->first;
    if (dense) {
        const int64_t offset = array.desc.offset;
        desc_dense(&array.desc, dtype, array.desc.placement, 1, &range->count, AD_ROW_MAJOR);
        array.desc.offset = offset + first;
        first = 0;
    }
    char *flat = range->buffer;
    if (array.desc.placement == AD_HOST || one_memory(j))
        return copy_boxes(j, &array, first, range->count, writes, &flat);

    tensor buffer = {.base = range->buffer}, packed = array;
    desc_dense(&buffer.desc, dtype, AD_HOST, 1, &range->count, AD_ROW_MAJOR);
    if (!dense) TRY(job_temporary(j, dtype, 1, &range->count, &packed));
    flat = packed.base;
    if (writes) TRY(copy_bytes(j, &packed, &buffer, range->pinned));
    if (!dense) TRY(copy_boxes(j, &array, first, range->count, writes, &flat));
    return writes ? AD_OK : copy_bytes(j, &buffer, &packed, range->pinned);
}

ad_status transfer_range(tenant *t, const handle *h, bool writes, const element_range *range,
                         ad_error *err) {
    if (range->count == 0) return storage_check_poison(t, h->storage, err);
    lane *l = tenant_lane(t, h->desc.placement);
    const uint64_t scratch_of_last_op = t->counters.scratch_bytes;
    admission a;
    TRY(storage_admit(l, h->storage, writes, &a, err));
    job j = job_begin(l, range->count, err);
    ad_status status = move_range(&j, (tensor){h->desc, a.use.block->data}, writes, range);
    job_rewind(&j, 0);
    storage_leave(l, &a, 1);
    t->counters.scratch_bytes = scratch_of_last_op;
    t->host_in_flight |= range->pinned && l == &t->device;
    return status;
}
