/* Sort, argsort and top-k, cut into work that fits the bound on scratch: batches of rows, and
 * halves of one row whose keys and positions would not fit. */
#include "ops/sort_batch.h"

static row_batch part_of_row(const row_batch *row, int64_t start, int64_t count, int64_t step) {
    row_batch part = *row;
    for (int i = 0; i < part.in_count; i++)
        part.in[i] = part.out[i] = rows_narrow(&row->out[i], start, count, step);
    return part;
}

/* How many of the first `half` elements stay among the first `half` when the two sorted parts of
 * the row merge. Walking outwards from the middle, pairs are out of order up to some point. */
static ad_status count_staying(job *j, const sorting *s, const row_batch *row, int64_t half,
                               tensor *staying) {
    TRY(rows_temporary(j, &row->in[0], AD_INT64, 1, staying));
    const int mark = job_mark(j);
    const row_batch front = part_of_row(row, 0, half, 1);
    const row_batch back = part_of_row(row, 2 * half - 1, half, -1);
    tensor crosses, no;
    TRY(rows_temporary(j, &row->in[0], AD_BOOL, half, &crosses));
    TRY(job_temporary(j, AD_BOOL, 0, NULL, &no));
    expression less;
    sort_order_less(s->order, &less);
    TRY(map_sides(j, s, &less, &crosses, back.in, front.in));
    TRY(lower_fill(j, &no, (ad_scalar){.dtype = AD_INT64}));
    const search_plan plan = {.dtype = AD_BOOL,
                              .right = true,
                              .table = tensor_data(&crosses),
                              .values = tensor_data(&no),
                              .table_length = half,
                              .value_count = 1,
                              .out = tensor_data(staying)};
    TRY(LAUNCH(j, search, &plan));
    job_rewind(j, mark);
    return AD_OK;
}

/* The positions from `first` on, once [staying, half) has changed places with as many after it. */
static ad_status map_exchange(job *j, const tensor *staying, int64_t half, int64_t first,
                              const tensor *order) {
    tensor in[] = {{.desc = order->desc}, *staying};
    in[0].desc.dtype = AD_INT64;
    in[0].desc.offset = first;

    expression e;
    expr_init(&e);
    const int at = expr_input(&e, 0, AD_INT64), stay = expr_input(&e, 1, AD_INT64);
    const int middle = expr_constant(&e, (ad_scalar){.dtype = AD_INT64, .as.i = half}, AD_INT64);
    const int moving = expr_binary(&e, AD_SUBTRACT, middle, stay);
    const int end = expr_binary(&e, AD_ADD, middle, moving);
    const int moves = expr_binary(&e, AD_LOGICAL_AND, expr_binary(&e, AD_LESS_EQUAL, stay, at),
                                  expr_binary(&e, AD_LESS, at, end));
    const int in_front = expr_binary(&e, AD_LESS, at, middle);
    const int ahead = expr_binary(&e, AD_ADD, at, moving);
    const int behind = expr_binary(&e, AD_SUBTRACT, at, moving);
    const int from = expr_where(&e, moves, expr_where(&e, in_front, ahead, behind), at);
    expr_finish(&e, expr_cast(&e, from, AD_UINT32));
    return lower_map(j, &e, order, 2, in);
}

/* Given two sorted parts, brings every element into the part where it belongs. Tied elements keep
 * their order, and any answer from the comparator leaves a permutation. */
static ad_status exchange_halves(job *j, const sorting *s, const row_batch *row, int64_t half) {
    const int mark = job_mark(j);
    tensor staying, order;
    TRY(count_staying(j, s, row, half, &staying));
    TRY(rows_temporary(j, &row->in[0], AD_UINT32, half, &order));
    sorting from_copy = *s;
    from_copy.in_place = false;
    const row_batch both = part_of_row(row, 0, 2 * half, 1);
    for (int i = 0; i < both.in_count; i++) {
        const int operand_mark = job_mark(j);
        tensor before;
        TRY(lower_pack(j, &both.in[i], both.in[i].desc.dtype, &before));
        for (int64_t first = 0; first <= half; first += half) {
            const tensor out = rows_narrow(&both.out[i], first, half, 1);
            TRY(map_exchange(j, &staying, half, first, &order));
            TRY(gather_operand(j, &from_copy, before, &order, &out));
        }
        job_rewind(j, operand_mark);
    }
    job_rewind(j, mark);
    return AD_OK;
}

/* Each halving doubles the work. A 64-bit key made from one byte needs the most: four. */
static ad_status sort_by_halves(job *j, const sorting *s, const row_batch *row) {
    if (sort_batch_scratch(s, row) <= s->budget) return sort_batch(j, s, *row);
    const int64_t length = row_length(&row->in[0]), half = length / 2;
    const row_batch front = part_of_row(row, 0, half, 1);
    const row_batch back = part_of_row(row, half, length - half, 1);
    TRY(sort_by_halves(j, s, &front));
    TRY(sort_by_halves(j, s, &back));
    TRY(exchange_halves(j, s, row, half));
    TRY(sort_by_halves(j, s, &front));
    return sort_by_halves(j, s, &back);
}

static size_t batch_scratch(const void *context, const row_batch *batch) {
    return sort_batch_scratch(context, batch);
}

static ad_status run_batch(job *j, const void *context, const row_batch *batch) {
    sorting s = *(const sorting *)context;
    if (sort_batch_scratch(&s, batch) <= s.budget) return sort_batch(j, &s, *batch);

    /* Indices widen the budget enough for all but complex128, which fits in narrower passes. */
    if (s.has_indices) {
        if (s.order->total_bits > s.word_bits) s.word_bits = 32;
        return sort_batch(j, &s, *batch);
    }
    for (int i = 0; i < batch->in_count; i++)
        TRY(lower_copy(j, &batch->out[i], &batch->in[i]));
    s.in_place = true;
    const row_batch row = part_of_row(batch, 0, row_length(&batch->in[0]), 1);
    return sort_by_halves(j, &s, &row);
}

ad_status lower_sort(job *j, const op_node *node, const tensor *in, const tensor *out) {
    sort_order order;
    TRY(sort_order_init(&order, node, j->err));
    const sorting s = {.order = &order,
                       .captures = in + order.operands,
                       .budget = scratch_budget(node),
                       .word_bits = 64,
                       .uses_spare_keys = j->backend->uses_spare_keys,
                       .has_values = node->code != OP_ARGSORT,
                       .has_indices = node->code != OP_SORT};

    row_batch all = {.in_count = order.operands, .out_count = node->output_count};
    for (int i = 0; i < all.in_count; i++)
        all.in[i] = rows_along(&in[i], node->params.ordering.axis);
    for (int i = 0; i < all.out_count; i++)
        all.out[i] = rows_along(&out[i], node->params.ordering.axis);
    const batch_work work = {s.budget, batch_scratch, run_batch, &s};
    return rows_in_batches(j, &work, &all);
}

ad_status lower_argsort(job *j, const op_node *node, const tensor *in, const tensor *out) {
    return lower_sort(j, node, in, out);
}

ad_status lower_topk(job *j, const op_node *node, const tensor *in, const tensor *out) {
    return lower_sort(j, node, in, out);
}
