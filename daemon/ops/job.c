#include "ops/lower.h"
#include "store/tenant.h"

void *tensor_data(const tensor *t) {
    return t->base + t->desc.offset * (int64_t)ad_dtype_size(t->desc.dtype);
}

tensor counter_along(const array_desc *shape, int axis) {
    tensor counter = {*shape, NULL};
    counter.desc.dtype = AD_INT64;
    counter.desc.offset = 0;
    for (int i = 0; i < shape->rank; i++)
        counter.desc.stride[i] = i == axis;
    return counter;
}

bool tensor_may_overlap(const tensor *a, const tensor *b) {
    if (a->base != b->base) return false;
    int64_t a_low, a_high, b_low, b_high;
    desc_extent(&a->desc, &a_low, &a_high);
    desc_extent(&b->desc, &b_low, &b_high);
    return a_low < b_high && b_low < a_high;
}

job job_begin(lane *l, int64_t work, ad_error *err) {
    return (job){
        .lane = l, .stream = l->stream, .backend = l->stream->backend, .err = err, .work = work};
}

void job_before_launch(job *j) {
    j->mark_before_launch = job_mark(j);
    j->lane->refused_scratch = false;
    j->lane->busy = true;
    j->lane->tenant->counters.launches++;
    lane_enter(j->lane);
}

ad_status job_after_launch(job *j, ad_status status) {
    lane_leave(j->lane);
    job_rewind(j, j->mark_before_launch);
    TRY(status);
    TRY(lane_pace(j->lane, j->work, j->err));
    return tenant_check_cancelled(j->lane->tenant, j->err);
}

ad_status job_scattered(job *j, const tensor *t, ad_status launch) {
    if (t->base == j->target && !j->lane->refused_scratch) j->lane->tenant->counters.scatters++;
    return launch;
}

ad_status job_temporary(job *j, ad_dtype dtype, int rank, const int64_t *dim, tensor *out) {
    array_desc desc; /* `dim` may point into *out */
    desc_dense(&desc, dtype, j->lane->placement, rank, dim, AD_ROW_MAJOR);
    void *memory;
    TRY(lane_temporary(j->lane, desc_bytes(&desc), &memory, j->err));
    *out = (tensor){desc, memory};
    return AD_OK;
}

int job_mark(const job *j) {
    return j->lane->temporary_count;
}

void job_rewind(job *j, int mark) {
    lane_rewind(j->lane, mark);
}

ad_status job_download(job *j, const tensor *t, void *to) {
    j->lane->busy = true;
    lane_enter(j->lane);
    const ad_status status = j->backend->ops->copy(j->stream, COPY_TO_HOST, to, tensor_data(t),
                                                   desc_bytes(&t->desc), false, j->err);
    lane_leave(j->lane);
    return status;
}
