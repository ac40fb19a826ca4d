#include "rules/thin.h"

static bool is_table(const array_desc *table, int row_axis, ad_dtype result) {
    if (table->rank != 2) return false;
    const int64_t rows = table->dim[row_axis], row_stride = table->stride[row_axis];
    const int64_t depth = table->dim[1 - row_axis], depth_stride = table->stride[1 - row_axis];
    return dtype_kind_of(table->dtype) == KIND_FLOAT && table->dtype != AD_FLOAT64 &&
           (result == table->dtype || result == AD_FLOAT32) && rows >= THIN_MIN_ROWS &&
           rows <= INT32_MAX && depth >= THIN_MIN_DEPTH && depth <= THIN_MAX_DEPTH &&
           ((depth_stride == 1 && row_stride >= depth) ||
            (row_stride == 1 && depth_stride >= rows));
}

int thin_table_of(const op_node *node) {
    if (node->code != OP_MATMUL) return -1;
    for (int table = 0; table < 2; table++) {
        const array_desc *queries = node->in[1 - table];
        const int64_t count = queries->rank == 1 ? 1 : queries->dim[1 - table];
        if (queries->rank <= 2 && count >= 1 && count <= THIN_MAX_QUERIES &&
            is_table(node->in[table], table, node->out[0].dtype))
            return table;
    }
    return -1;
}
