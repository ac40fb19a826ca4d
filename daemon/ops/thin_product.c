/* Thin products, alone or together with the top-k of their scores, as rides on a pass. */
#include "ops/thin_product.h"

#include "ops/graph.h"
#include "store/pass.h"

/* Turns an operand or a result so that it has a row for each query, or each row of the table. */
static tensor by_rows(tensor t, bool transposed) {
    if (t.desc.rank == 1)
        desc_insert_axis(&t.desc, 0);
    else if (transposed)
        desc_reverse_axes(&t.desc);
    return t;
}

static void *row_of(tensor t, int row) {
    desc_narrow(&t.desc, 0, row, 1, 1);
    return tensor_data(&t);
}

static ad_status give_scratch(job *j, pass_request *request) {
    const size_t bytes = j->backend->ops->sweep_scratch(&request->table, &request->queries[0]);
    for (int i = 0; bytes > 0 && i < request->query_count; i++)
        TRY(lane_temporary(j->lane, bytes, &request->queries[i].scratch, j->err));
    return AD_OK;
}

ad_status lower_thin_product(job *j, int table_input, const tensor *in, const thin_results *out) {
    const bool table_first = table_input == 0;
    const ad_dtype dtype = (out->scores ? out->scores : out->values)->desc.dtype;
    const tensor table = by_rows(in[table_input], !table_first);
    tensor queries = by_rows(in[1 - table_input], table_first);
    if (queries.desc.dtype != dtype) TRY(lower_pack(j, &queries, dtype, &queries));

    const bool has_company =
        table.block && table.block->shared && table.desc.placement == AD_DEVICE;
    pass_request request = {.shared = has_company ? table.block : NULL,
                            .table = {.data = tensor_data(&table),
                                      .dtype = table.desc.dtype,
                                      .score_dtype = dtype,
                                      .rows = table.desc.dim[0],
                                      .depth = table.desc.dim[1],
                                      .row_stride = table.desc.stride[0],
                                      .depth_stride = table.desc.stride[1]},
                            .query_count = (int)queries.desc.dim[0]};
    for (int i = 0; i < request.query_count; i++) {
        sweep_query *q = &request.queries[i];
        *q = (sweep_query){.data = row_of(queries, i), .stride = queries.desc.stride[1]};
        if (out->scores) {
            const tensor scores = by_rows(*out->scores, table_first);
            q->scores = row_of(scores, i);
            q->score_stride = scores.desc.stride[1];
        }
        if (out->values) {
            const tensor values = by_rows(*out->values, table_first);
            q->keep = (int)values.desc.dim[1];
            q->descending = out->descending;
            q->values = row_of(values, i);
            q->order = row_of(by_rows(*out->indices, table_first), i);
            q->kept_stride = values.desc.stride[1];
        }
    }
    TRY(give_scratch(j, &request));
    if (request.shared && j->recorder) return recorder_stop_for(j, &request);
    return pass_ride(j->lane, &request, j->err);
}
