/* A batch of rows goes in two steps: find its order (one radix sort or selection, several radix
 * passes for a key wider than a word, or the network), then gather each operand by that order. */
#include "ops/sort_batch.h"

#include <string.h>

#include "ops/pick.h"

#define POSITION_BYTES sizeof(uint32_t)
#define CACHED_ROW (1 << 17)

static size_t element_bytes(const tensor *t) {
    return ad_dtype_size(t->desc.dtype);
}

static const tensor *indices_of(const row_batch *batch) {
    return &batch->out[batch->out_count - 1];
}

static bool writes_directly(const sorting *s, const tensor *out) {
    return !s->in_place && desc_is_dense(&out->desc);
}

/* Where a primitive should write what is meant for `out`. deliver() then takes it there. */
static ad_status stage(job *j, const sorting *s, const tensor *out, tensor *staged) {
    *staged = *out;
    if (writes_directly(s, out)) return AD_OK;
    return rows_temporary(j, out, out->desc.dtype, row_length(out), staged);
}

static ad_status deliver(job *j, const tensor *out, const tensor *staged) {
    return staged->base == out->base ? AD_OK : lower_copy(j, out, staged);
}

ad_status map_sides(job *j, const sorting *s, expression *e, const tensor *out, const tensor *left,
                    const tensor *right) {
    if (e->overflowed)
        return fail(j->err, AD_LIMIT_EXCEEDED,
                    "the comparator's keys are past the limit of %d instructions or %d constants.",
                    EXPR_MAX_INSTRUCTIONS, EXPR_MAX_CONSTANTS);
    const int operands = s->order->operands;
    tensor used[EXPR_MAX_INPUTS];
    int slot[EXPR_MAX_INPUTS], count = 0;
    memset(slot, -1, sizeof slot);
    for (instruction *in = e->code; in < e->code + e->count; in++) {
        if (in->kind != INSTRUCTION_INPUT) continue;
        const int input = in->arg[0];
        if (slot[input] < 0) {
            slot[input] = count;
            used[count++] = input < operands       ? left[input]
                            : input < 2 * operands ? right[input - operands]
                                                   : s->captures[input - 2 * operands];
        }
        in->arg[0] = (uint16_t)slot[input];
    }
    return lower_map(j, e, out, count, used);
}

static ad_status map_word(job *j, const sorting *s, const row_batch *batch, int low, int bits,
                          const tensor *word) {
    expression e;
    sort_order_word(s->order, low, bits, &e);
    return map_sides(j, s, &e, word, batch->in, batch->in);
}

/* Either of `values` and `order` may be NULL. */
static ad_status sort_keys(job *j, const sorting *s, const tensor *keys, const tensor *values,
                           const tensor *order, bool keys_are_spare) {
    const sort_plan plan = {.keys = rows_of(keys),
                            .descending = s->order->descending,
                            .keep = row_length(values ? values : order),
                            .values = values ? tensor_data(values) : NULL,
                            .order = order ? tensor_data(order) : NULL,
                            .order_dtype = order ? order->desc.dtype : AD_UINT32,
                            .keys_are_spare = keys_are_spare};
    return plan.keep < plan.keys.length ? LAUNCH(j, select_rows, &plan)
                                        : LAUNCH(j, sort_rows, &plan);
}

/* ---- Finding the order ---------------------------------------------------------------------- */

/* How a batch is sorted when its key fits one word. */
typedef struct single_pass {
    ad_dtype key_dtype;
    int values;         /* the operand that the primitive itself writes, or -1 */
    bool makes_keys;    /* they are computed or packed, and not read where they lie */
    const tensor *host; /* an output that holds the keys until it is written, or NULL */
    bool needs_order, order_is_indices;
    bool keys_are_spare;
} single_pass;

static single_pass plan_single_pass(const sorting *s, const row_batch *batch) {
    const int plain = s->order->plain_key;
    single_pass pass = {
        .key_dtype = plain >= 0 ? batch->in[plain].desc.dtype : word_dtype(s->order->total_bits),
        .values = s->has_values ? plain : -1,
        .makes_keys = plain < 0 || (!s->has_values && !rows_are_ready(&batch->in[plain]))};
    pass.needs_order = batch->out_count > 1 || pass.values < 0;

    /* Keys in the indices cost a cast afterwards, and only the widest need that to fit. */
    const size_t key_bytes = ad_dtype_size(pass.key_dtype);
    const bool whole_rows = row_length(&batch->out[0]) == row_length(&batch->in[0]);
    if (pass.makes_keys && whole_rows && (s->has_values || key_bytes == sizeof(int64_t)))
        for (const tensor *out = batch->out; out < batch->out + batch->out_count; out++)
            if (!pass.host && writes_directly(s, out) && element_bytes(out) >= key_bytes)
                pass.host = out;

    pass.order_is_indices =
        s->has_indices && writes_directly(s, indices_of(batch)) && pass.host != indices_of(batch);
    pass.keys_are_spare =
        pass.makes_keys && whole_rows && pass.values < 0 && !pass.order_is_indices;
    return pass;
}

static ad_status make_keys(job *j, const sorting *s, const row_batch *batch,
                           const single_pass *pass, tensor *keys) {
    if (pass->host) {
        *keys = (tensor){.desc = pass->host->desc, .base = tensor_data(pass->host)};
        keys->desc.dtype = pass->key_dtype;
        keys->desc.offset = 0;
    } else {
        TRY(rows_temporary(j, &batch->in[0], pass->key_dtype, row_length(&batch->in[0]), keys));
    }
    if (s->order->plain_key >= 0) return lower_copy(j, keys, &batch->in[s->order->plain_key]);
    return map_word(j, s, batch, 0, s->order->total_bits, keys);
}

static ad_status order_in_one_pass(job *j, const sorting *s, const row_batch *batch,
                                   const single_pass *pass, tensor *order) {
    if (pass->order_is_indices)
        *order = *indices_of(batch);
    else if (pass->needs_order)
        TRY(rows_temporary(j, &batch->in[0], AD_UINT32, row_length(&batch->out[0]), order));

    const int mark = job_mark(j);
    tensor keys, values;
    if (pass->makes_keys) {
        TRY(make_keys(j, s, batch, pass, &keys));
    } else {
        keys = batch->in[s->order->plain_key];
        TRY(rows_prepare(j, &keys));
    }
    if (pass->values < 0) {
        TRY(sort_keys(j, s, &keys, NULL, order, pass->keys_are_spare));
    } else {
        TRY(stage(j, s, &batch->out[pass->values], &values));
        TRY(sort_keys(j, s, &keys, &values, pass->needs_order ? order : NULL, false));
        TRY(deliver(j, &batch->out[pass->values], &values));
    }
    job_rewind(j, mark);
    return AD_OK;
}

/* Stably sorts *order again, by a more significant word. */
static ad_status refine_order(job *j, const sorting *s, const row_batch *batch, int low, int bits,
                              const tensor *order) {
    const int64_t length = row_length(order);
    tensor step, keys, word, refined;
    TRY(rows_temporary(j, order, AD_UINT32, length, &step));
    const int before_keys = job_mark(j);
    TRY(rows_temporary(j, order, word_dtype(bits), length, &keys));
    const int before_word = job_mark(j);
    TRY(rows_temporary(j, order, word_dtype(bits), length, &word));
    TRY(map_word(j, s, batch, low, bits, &word));
    TRY(lower_pick(j, &keys, &word, order->desc.rank - 1, order));
    job_rewind(j, before_word);
    TRY(sort_keys(j, s, &keys, NULL, &step, false));
    job_rewind(j, before_keys);

    TRY(rows_temporary(j, order, AD_UINT32, length, &refined));
    TRY(lower_pick(j, &refined, order, order->desc.rank - 1, &step));
    return lower_copy(j, order, &refined);
}

static ad_status order_by_words(job *j, const sorting *s, const row_batch *batch, tensor *order) {
    const int64_t length = row_length(&batch->in[0]);
    TRY(rows_temporary(j, &batch->in[0], AD_UINT32, length, order));
    const int mark = job_mark(j);
    tensor word;
    TRY(rows_temporary(j, order, word_dtype(s->word_bits), length, &word));
    TRY(map_word(j, s, batch, 0, s->word_bits, &word));
    TRY(sort_keys(j, s, &word, NULL, order, false));
    job_rewind(j, mark);

    for (int low = s->word_bits; low < s->order->total_bits; low += s->word_bits) {
        const int rest = s->order->total_bits - low;
        TRY(refine_order(j, s, batch, low, rest < s->word_bits ? rest : s->word_bits, order));
        job_rewind(j, mark);
    }
    *order = rows_narrow(order, 0, row_length(&batch->out[0]), 1);
    return AD_OK;
}

static ad_status order_by_network(job *j, const sorting *s, const row_batch *batch, tensor *order) {
    TRY(rows_temporary(j, &batch->in[0], AD_UINT32, row_length(&batch->in[0]), order));
    expression less;
    sort_order_less(s->order, &less);
    network_plan plan = {.less = &less,
                         .operand_count = batch->in_count,
                         .capture_count = s->order->captures,
                         .order = tensor_data(order)};
    for (int i = 0; i < plan.operand_count; i++)
        plan.operands[i] = rows_of(&batch->in[i]);
    for (int i = 0; i < plan.capture_count; i++)
        plan.captures[i] = tensor_data(&s->captures[i]);
    return LAUNCH(j, sort_network, &plan);
}

/* ---- One batch ------------------------------------------------------------------------------ */

static bool uses_network(const sorting *s) {
    return s->order->field_count == 0;
}

static bool uses_one_pass(const sorting *s) {
    return !uses_network(s) && s->order->total_bits <= s->word_bits;
}

ad_status gather_operand(job *j, const sorting *s, tensor source, const tensor *order,
                         const tensor *out) {
    const int mark = job_mark(j);
    tensor staged;
    TRY(rows_prepare(j, &source));
    TRY(stage(j, s, out, &staged));
    TRY(lower_pick(j, &staged, &source, order->desc.rank - 1, order));
    TRY(deliver(j, out, &staged));
    job_rewind(j, mark);
    return AD_OK;
}

/* Whether the back end does in one step what would take a map or a gather besides the sort. */
static bool plan_keyed_sort(const job *j, const sorting *s, const row_batch *batch, expression *key,
                            keyed_plan *plan) {
    const backend_ops *ops = j->backend->ops;
    const bool sorts_alone = batch->in_count == 1 && s->order->plain_key >= 0;
    if (!ops->sort_by_key || !uses_one_pass(s) || s->has_indices || sorts_alone) return false;

    sort_order_word(s->order, 0, s->order->total_bits, key);
    *plan = (keyed_plan){key, s->order->descending, batch->in_count};
    for (int i = 0; i < batch->in_count; i++) {
        if (!rows_are_ready(&batch->in[i]) || !writes_directly(s, &batch->out[i])) return false;
        plan->operands[i] = rows_of(&batch->in[i]);
        plan->sorted[i] = tensor_data(&batch->out[i]);
    }
    for (int i = 0; i < s->order->captures; i++)
        plan->captures[i] = tensor_data(&s->captures[i]);
    return !key->overflowed && ops->can_sort_by_key(j->stream, plan);
}

/* A lone operand of 32 bits can travel with its keys as positions would. That saves a gather, which
 * in a row beyond the cache takes as long as the sort. */
static bool travels_as_labels(const sorting *s, const row_batch *batch) {
    const tensor *in = &batch->in[0];
    return s->uses_spare_keys && uses_one_pass(s) && s->order->plain_key < 0 && !s->has_indices &&
           batch->in_count == 1 && element_bytes(in) == POSITION_BYTES &&
           row_length(in) > CACHED_ROW && desc_is_dense(&in->desc) &&
           writes_directly(s, &batch->out[0]);
}

static ad_status sort_as_labels(job *j, const sorting *s, const row_batch *batch) {
    const int mark = job_mark(j);
    const tensor *in = &batch->in[0];
    tensor keys;
    TRY(rows_temporary(j, in, word_dtype(s->order->total_bits), row_length(in), &keys));
    TRY(map_word(j, s, batch, 0, s->order->total_bits, &keys));
    const sort_plan plan = {.keys = rows_of(&keys),
                            .descending = s->order->descending,
                            .keep = row_length(in),
                            .order = tensor_data(&batch->out[0]),
                            .order_dtype = AD_UINT32,
                            .keys_are_spare = true,
                            .labels = tensor_data(in)};
    TRY(LAUNCH(j, sort_rows, &plan));
    job_rewind(j, mark);
    return AD_OK;
}

ad_status sort_batch(job *j, const sorting *s, row_batch batch) {
    if (travels_as_labels(s, &batch)) return sort_as_labels(j, s, &batch);
    expression key;
    keyed_plan keyed;
    if (plan_keyed_sort(j, s, &batch, &key, &keyed)) return LAUNCH(j, sort_by_key, &keyed);
    const int mark = job_mark(j);

    /* Packing first lets the keys and the gather share one transpose. A single row has none to
     * share, and less memory to spare. */
    if (uses_network(s) || (s->has_values && row_count(&batch.in[0]) > 1))
        for (int i = 0; i < batch.in_count; i++)
            TRY(rows_prepare(j, &batch.in[i]));

    tensor order = {0};
    single_pass pass = {.values = -1};
    if (uses_one_pass(s)) {
        pass = plan_single_pass(s, &batch);
        TRY(order_in_one_pass(j, s, &batch, &pass, &order));
    } else if (uses_network(s)) {
        TRY(order_by_network(j, s, &batch, &order));
    } else {
        TRY(order_by_words(j, s, &batch, &order));
    }

    if (s->has_indices && !pass.order_is_indices) TRY(lower_copy(j, indices_of(&batch), &order));
    for (int i = 0; s->has_values && i < batch.in_count; i++) {
        if (i == pass.values) continue;
        TRY(lower_dense(j, &order, AD_UINT32, &order));
        TRY(gather_operand(j, s, batch.in[i], &order, &batch.out[i]));
    }
    job_rewind(j, mark);
    return AD_OK;
}

/* The next two follow the bounds in backend.h. */
static size_t sort_scratch(size_t count, size_t key_bytes, bool with_order) {
    return count * 2 * (key_bytes + (with_order ? POSITION_BYTES : 0)) * 9 / 8;
}

static size_t select_scratch(size_t count, size_t kept, size_t key_bytes) {
    return count * key_bytes + kept * 2 * (key_bytes + sizeof(int64_t));
}

size_t sort_batch_scratch(const sorting *s, const row_batch *batch) {
    const size_t count = (size_t)desc_size(&batch->in[0].desc);
    const size_t kept = (size_t)desc_size(&batch->out[0].desc);
    if (travels_as_labels(s, batch)) {
        const size_t key = ad_dtype_size(word_dtype(s->order->total_bits));
        return count * key + sort_scratch(count, key, true) / 2;
    }
    size_t bytes = 0, staged = 0;
    for (int i = 0; s->has_values && i < batch->in_count; i++) {
        const size_t width = element_bytes(&batch->in[i]);
        if (!rows_are_ready(&batch->in[i])) bytes += count * width;
        if (!writes_directly(s, &batch->out[i]) && kept * width > staged) staged = kept * width;
    }
    bytes += staged;

    if (uses_network(s)) return bytes + count * POSITION_BYTES;
    if (!uses_one_pass(s)) {
        const size_t word = (size_t)s->word_bits / 8;
        return bytes + count * (2 * POSITION_BYTES + word) + sort_scratch(count, word, true);
    }
    const single_pass pass = plan_single_pass(s, batch);
    const size_t key = ad_dtype_size(pass.key_dtype);
    if (pass.makes_keys && !pass.host) bytes += count * key;
    if (pass.needs_order && !pass.order_is_indices) bytes += kept * POSITION_BYTES;
    if (kept < count) return bytes + select_scratch(count, kept, key);
    const bool halved = pass.keys_are_spare && s->uses_spare_keys;
    return bytes + sort_scratch(count, key, pass.needs_order) / (halved ? 2 : 1);
}
