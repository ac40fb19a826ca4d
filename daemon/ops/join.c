/* concat, stack and roll: pieces laid side by side along one axis. */
#include "ops/integers.h"
#include "ops/lower.h"

/* Memory moves in sectors this long. If pieces are narrower, copying them one by one would read and
 * write each sector of the result several times. */
#define SECTOR_BYTES 32
#define MIN_INTERLEAVED (1 << 15) /* elements; a smaller result stays in a cache anyway */
#define MAX_COLUMNS 8             /* with more, choosing among them costs more than a second pass */
#define MAX_PASSES 4

typedef struct pieces {
    int axis, count;
    const tensor *at;
} pieces;

static ad_status copy_each(job *j, const pieces *p, const tensor *out) {
    int64_t first = 0;
    for (int i = 0; i < p->count; i++) {
        const int64_t length = p->at[i].desc.dim[p->axis];
        tensor part = *out;
        desc_narrow(&part.desc, p->axis, first, length, 1);
        j->work = desc_size(&part.desc);
        TRY(lower_copy(j, &part, &p->at[i]));
        first += length;
    }
    return AD_OK;
}

/* One pass. The pieces are cut into columns of one `width`, and each element of the result reads
 * its row of every column, which the cache serves, and keeps its own. */
static ad_status choose_columns(job *j, const pieces *p, int64_t width, const tensor *out) {
    const int axis = p->axis;
    tensor target = *out, in[1 + MAX_COLUMNS];
    desc_insert_axis(&target.desc, axis);
    target.desc.dim[axis] = out->desc.dim[axis] / width;
    target.desc.stride[axis] = out->desc.stride[axis] * width;
    target.desc.dim[axis + 1] = width;
    in[0] = counter_along(&target.desc, axis);

    expression e;
    expr_init(&e);
    const int wanted = expr_cast(&e, expr_input(&e, 0, AD_INT64), AD_INT32);
    int columns = 0, value = 0;
    for (const tensor *piece = p->at; piece < p->at + p->count; piece++) {
        for (int64_t first = 0; first < piece->desc.dim[axis]; first += width, columns++) {
            tensor *column = &in[1 + columns];
            *column = *piece;
            desc_narrow(&column->desc, axis, first, width, 1);
            desc_insert_axis(&column->desc, axis);
            const int element =
                expr_cast(&e, expr_input(&e, 1 + columns, piece->desc.dtype), out->desc.dtype);
            const int number = expr_constant(&e, ad_int(columns), AD_INT32);
            value = columns == 0
                        ? element
                        : expr_where(&e, expr_binary(&e, AD_EQUAL, wanted, number), element, value);
        }
    }
    expr_finish(&e, value);
    return lower_map(j, &e, &target, 1 + columns, in);
}

/* Two passes, both over whole sectors: a join with the axis outermost, then a permuted copy. */
static ad_status join_as_planes(job *j, const pieces *p, const tensor *out) {
    tensor planes = *out;
    desc_move_axis(&planes.desc, p->axis, 0);
    TRY(job_temporary(j, planes.desc.dtype, planes.desc.rank, planes.desc.dim, &planes));
    desc_move_axis(&planes.desc, 0, p->axis);
    TRY(copy_each(j, p, &planes));
    j->work = desc_size(&out->desc);
    return lower_copy(j, out, &planes);
}

static ad_status join(job *j, const pieces *p, const tensor *out) {
    const array_desc *desc = &out->desc;
    const int64_t length = desc->dim[p->axis], bytes = (int64_t)ad_dtype_size(desc->dtype);
    int64_t filled = 0, width = 0;
    for (int i = 0; i < p->count; i++) {
        filled += p->at[i].desc.dim[p->axis] > 0;
        width = gcd(width, p->at[i].desc.dim[p->axis]);
    }
    if (filled == 1 || desc_size(desc) < MIN_INTERLEAVED ||
        length * desc->stride[p->axis] * bytes >= filled * SECTOR_BYTES)
        return copy_each(j, p, out);

    if (bytes < 4 || length > MAX_COLUMNS * width || desc->rank == AD_MAX_RANK)
        return join_as_planes(j, p, out);

    /* A GPU has instructions to spare for each word that it moves. A CPU has not, and does better
     * to pass over the result a few times. */
    if (!j->backend->uses_host_memory) return choose_columns(j, p, width, out);
    return (filled <= MAX_PASSES ? copy_each : join_as_planes)(j, p, out);
}

ad_status lower_concat(job *j, const op_node *node, const tensor *in, const tensor *out) {
    return join(j, &(pieces){node->params.shaping.axis, node->input_count, in}, out);
}

ad_status lower_stack(job *j, const op_node *node, const tensor *in, const tensor *out) {
    const int axis = node->params.shaping.axis;
    tensor slices[OP_MAX_INPUTS];
    for (int i = 0; i < node->input_count; i++) {
        slices[i] = in[i];
        desc_insert_axis(&slices[i].desc, axis);
    }
    return join(j, &(pieces){axis, node->input_count, slices}, out);
}

ad_status lower_roll(job *j, const op_node *node, const tensor *in, const tensor *out) {
    const int axis = node->params.shaping.axis;
    const int64_t shift = node->params.shaping.amount, rest = in->desc.dim[axis] - shift;
    tensor ends[] = {*in, *in};
    desc_narrow(&ends[0].desc, axis, rest, shift, 1);
    desc_narrow(&ends[1].desc, axis, 0, rest, 1);
    return join(j, &(pieces){axis, 2, ends}, out);
}
