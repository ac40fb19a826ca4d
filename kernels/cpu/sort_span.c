#include "cpu/sort_span.h"

#include <string.h>

#include "cpu/gather.h"
#include "cpu/sort_bitonic.h"

/* Up to these lengths a network across rows beats a radix sort of each, for 32 and 64-bit words. */
#define NETWORK_LENGTH_32 1024
#define NETWORK_LENGTH_64 512
#define NETWORK_MIN_ROWS 32 /* fewer would not repay building it */

/* Shorter rows would be mostly padding in a bitonic sort. */
#define BITONIC_MIN_LENGTH 9

#define GROUP_ELEMENTS 2048
#define TASK_ELEMENTS (1 << 16)
#define WORKSPACE_BUFFERS 5
#define POSITION_MASK ((uint64_t)SPAN_LENGTH - 1)

/* Batcher's odd-even merge sort. Slots from `length` on act as if they held the highest word. */
static void build_network(sorting_network *network, int64_t length) {
    for (int64_t run = 1; run < length; run *= 2)
        for (int64_t step = run; step > 0; step /= 2)
            for (int64_t low = 0; low + step < length; low++)
                if (((low & step) == 0) == (step == run) && (low ^ (low + step)) < 2 * run)
                    network->exchanges[network->size++] =
                        (struct exchange){(uint16_t)low, (uint16_t)(low + step)};
}

/* One radix pass sorts a long row of bytes, which is faster still. */
static bool suits_bitonic(const key_codec *codec, int64_t length) {
    return has_avx512() && length >= BITONIC_MIN_LENGTH &&
           (codec->element_bytes > 1 || length <= NETWORK_LENGTH_32);
}

/* ---- The sorter ----------------------------------------------------------------------------- */

static size_t buffer_bytes(const sorter *s) {
    /* The odd lines keep the buffers of one worker out of each other's cache sets. */
    return (size_t)(divide_up(s->capacity * 8, LANE_BYTES) + 5) * LANE_BYTES;
}

static int64_t groups_per_task(const sorter *s) {
    return divide_up(TASK_ELEMENTS, s->group_rows * s->plan->keys.length);
}

static int64_t group_task_count(const sorter *s) {
    return divide_up(s->plan->keys.count, s->group_rows * groups_per_task(s));
}

ad_status sorter_open(sorter *s, stream *on, const sort_plan *plan, int64_t sorted_length,
                      ad_error *err) {
    const key_codec *codec = key_codec_of(plan->keys.dtype);
    const int64_t length = plan->keys.length, lanes = LANE_BYTES / sizeof(uint32_t);
    const bool wide = plan->order || codec->words == &words_64;
    const bool in_groups = plan->keys.count >= NETWORK_MIN_ROWS && length * lanes <= SPAN_LENGTH &&
                           sorted_length <= (wide ? NETWORK_LENGTH_64 : NETWORK_LENGTH_32);
    const bool by_network = in_groups && !suits_bitonic(codec, sorted_length);
    const int64_t multiple = by_network ? lanes : 1;
    *s = (sorter){.stream = on,
                  .plan = plan,
                  .codec = codec,
                  .flip = plan->descending ? codec->highest : 0,
                  .group_rows =
                      in_groups ? multiple * divide_up(GROUP_ELEMENTS, multiple * length) : 1};
    s->capacity = min64(s->group_rows * length, SPAN_LENGTH);
    s->workers = cpu_width(on, length > SPAN_LENGTH ? INT64_MAX : group_task_count(s));

    const int64_t depth = bit_length((uint64_t)sorted_length - 1);
    const int64_t exchanges = by_network ? depth * (depth + 1) / 2 * (sorted_length / 2) : 0;
    const size_t workspaces = (size_t)s->workers * WORKSPACE_BUFFERS * buffer_bytes(s);
    s->memory_bytes = workspaces + (size_t)exchanges * sizeof(struct exchange);
    void *memory = NULL;
    TRY(cpu_alloc(on, s->memory_bytes, &memory, err));
    s->memory = memory;
    if (by_network) {
        s->network_length = sorted_length;
        s->network.exchanges = (struct exchange *)(s->memory + workspaces);
        build_network(&s->network, sorted_length);
    }
    return AD_OK;
}

void sorter_close(sorter *s) {
    cpu_release(s->stream, s->memory, s->memory_bytes);
}

workspace workspace_of(const sorter *s, int worker) {
    const size_t bytes = buffer_bytes(s);
    char *first = s->memory + (size_t)worker * WORKSPACE_BUFFERS * bytes;
    return (workspace){
        .keys = first,
        .words = first + bytes,
        .spare = first + 2 * bytes,
        .staged = {first + 3 * bytes, s->plan->order ? (uint32_t *)(first + 4 * bytes) : NULL}};
}

typedef struct group_run {
    const sorter *sorter;
    group_task *task;
    const void *context;
} group_run;

static void run_groups(void *context, int64_t index, int worker) {
    const group_run *run = context;
    const sorter *s = run->sorter;
    const workspace w = workspace_of(s, worker);
    const int64_t task_rows = s->group_rows * groups_per_task(s);
    const int64_t end = min64((index + 1) * task_rows, s->plan->keys.count);
    for (int64_t row = index * task_rows; row < end; row += s->group_rows)
        run->task(s, run->context, &w, row, min64(s->group_rows, end - row));
}

ad_status sorter_run_groups(const sorter *s, group_task *task, const void *context, ad_error *err) {
    group_run run = {s, task, context};
    return cpu_run(s->stream, group_task_count(s), run_groups, &run, err);
}

/* ---- Sorting spans -------------------------------------------------------------------------- */

bool encode_spans(const sorter *s, const workspace *w, const span_set *spans) {
    const key_codec *codec = s->codec;
    if (spans->stride == spans->length)
        return codec->encode(spans->first.values, spans->rows * spans->length, s->flip, w->keys);
    bool lossless = true;
    for (int64_t row = 0; row < spans->rows; row++)
        lossless &=
            codec->encode(span_from(s, spans->first, row * spans->stride).values, spans->length,
                          s->flip, (char *)w->keys + row * spans->length * codec->words->bytes);
    return lossless;
}

static void sort_words(const sorter *s, const workspace *w, const span_set *spans,
                       const word_ops *ops, void *words, int low_bit) {
    if (suits_bitonic(s->codec, spans->length)) {
        bitonic_sort(words, ops->bytes, spans->rows, spans->length);
        return;
    }
    if (spans->length == s->network_length) {
        ops->sort_by_network(words, spans->rows, spans->length, &s->network, w->spare);
        return;
    }
    for (int64_t row = 0; row < spans->rows; row++)
        ops->sort((char *)words + row * spans->length * ops->bytes, spans->length, low_bit,
                  !spans->is_bucket, w->spare);
}

void sort_keys(const sorter *s, const workspace *w, const span_set *spans) {
    sort_words(s, w, spans, s->codec->words, w->keys, 0);
}

/* A tagged word has no room for the lowest bits of a wide key. Sorts each run that ties without. */
static void sort_dropped_bits(uint64_t *tagged, int64_t count, const uint64_t *keys,
                              const key_cells *cells, void *spare) {
    for (int64_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && (tagged[end] ^ tagged[first]) <= POSITION_MASK)
            end++;
        if (end - first == 1) continue;
        for (int64_t i = first; i < end; i++) {
            const uint64_t at = tagged[i] & POSITION_MASK;
            const uint64_t dropped = (keys[at] - cells->range.low) & ((1U << cells->shift) - 1);
            tagged[i] = dropped << POSITION_BITS | at;
        }
        words_64.sort(tagged + first, end - first, POSITION_BITS, false, spare);
    }
}

VECTORISED static void untag(const uint64_t *tagged, int64_t count, uint32_t *restrict picks) {
    for (int64_t i = 0; i < count; i++)
        picks[i] = (uint32_t)(tagged[i] & POSITION_MASK);
}

VECTORISED static void widen(const uint32_t *positions, int64_t count, int64_t *restrict out) {
    for (int64_t i = 0; i < count; i++)
        out[i] = positions[i];
}

void emit_picks(const sorter *s, span from, uint32_t *picks, int64_t count, int64_t at) {
    const sort_plan *plan = s->plan;
    const int64_t bytes = s->codec->element_bytes;
    if (plan->values)
        gather_elements((char *)plan->values + at * bytes, from.values, bytes, picks, count);
    if (!plan->order) return;
    for (int64_t i = 0; from.positions && i < count; i++)
        picks[i] = from.positions[picks[i]];
    if (plan->order_dtype == AD_INT64)
        widen(picks, count, (int64_t *)plan->order + at);
    else
        memcpy((uint32_t *)plan->order + at, picks, (size_t)count * sizeof *picks);
}

/* With its position in its low bits every word is distinct, so any sort of them is stable. */
static void sort_with_positions(const sorter *s, const workspace *w, const span_set *spans,
                                int64_t keep, int64_t at) {
    const word_ops *ops = s->codec->words;
    const int64_t length = spans->length;
    const key_cells cells = cells_of(ops->range(w->keys, spans->rows * length), 64 - POSITION_BITS);
    uint64_t *tagged = w->words;
    for (int64_t row = 0; row < spans->rows; row++)
        ops->tag((char *)w->keys + row * length * ops->bytes, length, &cells,
                 tagged + row * length);
    sort_words(s, w, spans, &words_64, tagged, POSITION_BITS);

    for (int64_t row = 0; row < spans->rows; row++, tagged += length) {
        if (cells.shift > 0)
            sort_dropped_bits(tagged, length, (uint64_t *)w->keys + row * length, &cells, w->spare);
        untag(tagged, keep, w->spare);
        emit_picks(s, span_from(s, spans->first, row * spans->stride), w->spare, keep,
                   at + row * keep);
    }
}

void sort_spans(const sorter *s, const workspace *w, const span_set *spans, int64_t keep,
                int64_t at) {
    const bool lossless = encode_spans(s, w, spans);
    if (!lossless || s->plan->order || keep < spans->length) {
        sort_with_positions(s, w, spans, keep, at);
        return;
    }
    /* Elements that tie have the same bits, so no one can tell in which order they stand. */
    sort_keys(s, w, spans);
    s->codec->decode(w->keys, spans->rows * keep, s->flip,
                     (char *)s->plan->values + at * s->codec->element_bytes);
}
