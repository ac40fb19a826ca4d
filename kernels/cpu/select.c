/* Top-k and the neighbours of a quantile. Both start from a pivot: a key with a given number of a
 * row's keys at or below it. A span finds it by bisection, since counting runs at the full width of
 * a vector, and a longer row by counting cells, 16 bits of the key at a time. */
#include "cpu/gather.h"
#include "cpu/sort_long.h"

/* Rows up to this length are sorted whole, which costs less than finding a pivot. */
#define SORT_LENGTH 48

#define SHORTLIST_KEEP 1024
#define GROUP_MULTIPLE 16 /* whole vectors of either word */

/* A pivot has exactly `wanted` keys at or below it, or else is the lowest key with more. */
static uint64_t bisect(const word_ops *ops, const void *keys, int64_t count, int64_t wanted,
                       key_range range) {
    while (range.low < range.high) {
        const uint64_t middle = range.low + (range.high - range.low) / 2;
        const int64_t found = ops->count_at_most(keys, count, middle);
        if (found == wanted) return middle;
        range =
            found < wanted ? (key_range){middle + 1, range.high} : (key_range){range.low, middle};
    }
    return range.low;
}

/* A range from the lowest key up that holds a pivot, or all keys if there are too few. When few are
 * wanted, a pivot among the lowest of twice as many groups comes close. */
static key_range pivot_range(const word_ops *ops, const void *keys, int64_t count, int64_t wanted,
                             void *spare) {
    const int64_t groups = divide_up(2 * wanted, GROUP_MULTIPLE) * GROUP_MULTIPLE;
    if (4 * groups > count) return ops->range(keys, count);
    ops->fold_lowest(keys, count, groups, spare);
    const key_range range = ops->range(spare, groups);
    return (key_range){range.low, bisect(ops, spare, groups, wanted, range)};
}

static uint64_t span_pivot(const word_ops *ops, const void *keys, int64_t count, int64_t wanted,
                           void *spare) {
    return bisect(ops, keys, count, wanted, pivot_range(ops, keys, count, wanted, spare));
}

typedef struct shared_bounds {
    int64_t wanted;
    _Atomic uint64_t low, high;
} shared_bounds;

static void bound_pivot(const sorter *s, void *context, const chunk *c) {
    shared_bounds *all = context;
    const key_range own =
        pivot_range(s->codec->words, c->w->keys, c->count, all->wanted, c->w->spare);
    atomic_lower(&all->low, own.low);
    if (c->count >= all->wanted) atomic_lower(&all->high, own.high);
}

static ad_status long_pivot(const long_sorter *l, span row, int64_t wanted, uint64_t *pivot,
                            ad_error *err) {
    const sorter *s = l->sorter;
    key_range range = {0, s->codec->highest};
    if (wanted <= SPAN_LENGTH / 16) {
        shared_bounds bounds = {wanted, UINT64_MAX, UINT64_MAX};
        TRY(for_each_chunk(s, row, s->plan->keys.length, bound_pivot, &bounds, err));
        range = (key_range){bounds.low, bounds.high};
    }
    while (range.low < range.high) {
        const key_cells cells = cells_of(range, CELL_BITS);
        TRY(count_cells(l, row, s->plan->keys.length, &cells, 1, err));
        int64_t cell = 0;
        for (; cell + 1 < cell_count(&cells) && l->counts[cell] < wanted; cell++)
            wanted -= l->counts[cell];
        range.low += (uint64_t)cell << cells.shift;
        if (cell + 1 < cell_count(&cells))
            range.high = range.low + (UINT64_C(1) << cells.shift) - 1;
        if (l->counts[cell] == wanted) break;
    }
    *pivot = range.high;
    return AD_OK;
}

/* ---- Top-k ---------------------------------------------------------------------------------- */

static int64_t count_below(const word_ops *ops, const void *keys, int64_t count, uint64_t pivot) {
    return pivot == 0 ? 0 : ops->count_at_most(keys, count, pivot - 1);
}

/* Copies `wanted` elements to `out`: those whose keys, in w->keys, are below the pivot, and the
 * first of those at it. `from` starts at position `first` of its row. */
static void take_lowest(const sorter *s, const workspace *w, span from, int64_t first,
                        int64_t count, uint64_t pivot, int64_t wanted, span out) {
    const word_ops *ops = s->codec->words;
    uint32_t *picks = w->spare;
    const int64_t found = ops->find_at_most(w->keys, count, pivot, picks);
    if (found > wanted) {
        int64_t ties = wanted - count_below(ops, w->keys, count, pivot);
        for (int64_t i = 0, taken = 0; taken < wanted; i++)
            if (word_at(ops, w->keys, picks[i]) < pivot || ties-- > 0) picks[taken++] = picks[i];
    }
    for (int64_t i = found; i < wanted; i++)
        picks[i] = 0; /* the input has changed since it was counted */

    gather_elements(out.values, from.values, s->codec->element_bytes, picks, wanted);
    for (int64_t i = 0; out.positions && i < wanted; i++)
        out.positions[i] = (uint32_t)first + picks[i];
}

static void select_group(const sorter *s, const void *context, const workspace *w,
                         int64_t first_row, int64_t rows) {
    (void)context;
    const int64_t length = s->plan->keys.length, keep = s->plan->keep;
    for (int64_t row = 0; row < rows; row++) {
        const span from = input_row(s, first_row + row);
        s->codec->encode(from.values, length, s->flip, w->keys);
        const uint64_t pivot = span_pivot(s->codec->words, w->keys, length, keep, w->spare);
        take_lowest(s, w, from, 0, length, pivot, keep, span_from(s, w->staged, row * keep));
    }
    sort_spans(s, w, &(span_set){w->staged, rows, keep, keep}, keep, first_row * keep);
}

typedef struct chunk_share {
    uint32_t below, at_most; /* how many of its keys, against the pivot */
    uint32_t first, count;   /* its part of what is kept */
} chunk_share;

typedef struct selection {
    const sorter *sorter;
    span row, kept;
    uint64_t pivot;
    chunk_share *shares;
} selection;

static void count_share(const sorter *s, void *context, const chunk *c) {
    const selection *p = context;
    const word_ops *ops = s->codec->words;
    p->shares[c->index].below = (uint32_t)count_below(ops, c->w->keys, c->count, p->pivot);
    p->shares[c->index].at_most = (uint32_t)ops->count_at_most(c->w->keys, c->count, p->pivot);
}

static void take_share(void *context, int64_t index, int worker) {
    const selection *p = context;
    const chunk_share *share = &p->shares[index];
    if (share->count == 0) return;
    const sorter *s = p->sorter;
    const workspace w = workspace_of(s, worker);
    const int64_t first = index * SPAN_LENGTH;
    const int64_t count = min64(SPAN_LENGTH, s->plan->keys.length - first);
    const span from = span_from(s, p->row, first);
    s->codec->encode(from.values, count, s->flip, w.keys);
    take_lowest(s, &w, from, first, count, p->pivot, share->count,
                span_from(s, p->kept, share->first));
}

/* Earlier chunks get the ties. The shares add up to `keep` even if the input has changed. */
static void deal_shares(chunk_share *shares, int64_t length, int64_t keep) {
    const int64_t chunks = divide_up(length, SPAN_LENGTH);
    int64_t ties = keep, dealt = 0;
    for (int64_t c = 0; c < chunks; c++)
        ties -= shares[c].below;
    for (int64_t c = 0; c < chunks; c++) {
        const int64_t own_ties = min64(max64(ties, 0), shares[c].at_most - shares[c].below);
        const int64_t later = max64(length - (c + 1) * SPAN_LENGTH, 0);
        const int64_t count = max64(shares[c].below + own_ties, keep - dealt - later);
        ties -= own_ties;
        shares[c].first = (uint32_t)dealt;
        shares[c].count = (uint32_t)min64(count, keep - dealt);
        dealt += shares[c].count;
    }
}

static ad_status select_long_rows(const long_sorter *l, ad_error *err) {
    const sorter *s = l->sorter;
    const stream_owner *owner = &s->stream->owner;
    const int64_t length = s->plan->keys.length, keep = s->plan->keep;
    void *shares = NULL;
    TRY(owner->scratch(owner->context, (size_t)divide_up(length, SPAN_LENGTH) * sizeof(chunk_share),
                       &shares, err));
    for (int64_t row = 0; row < s->plan->keys.count; row++) {
        selection p = {.sorter = s, .row = input_row(s, row), .kept = l->whole, .shares = shares};
        TRY(long_pivot(l, p.row, keep, &p.pivot, err));
        TRY(for_each_chunk(s, p.row, length, count_share, &p, err));
        deal_shares(p.shares, length, keep);
        TRY(cpu_run(s->stream, divide_up(length, SPAN_LENGTH), take_share, &p, err));
        TRY(sort_long(l, p.kept, keep, row * keep, err));
    }
    return AD_OK;
}

/* When few are kept, one reading of a long row is enough: each chunk names its own first `keep`,
 * and those, which fit a span, are sorted. */
typedef struct shortlist {
    const sorter *sorter;
    span row, named;
    int64_t count, at;
} shortlist;

static int64_t shortlist_length(const sort_plan *plan) {
    const int64_t length = plan->keys.length;
    return length / SPAN_LENGTH * plan->keep + min64(length % SPAN_LENGTH, plan->keep);
}

static void shortlist_chunk(const sorter *s, void *context, const chunk *c) {
    const shortlist *p = context;
    const word_ops *ops = s->codec->words;
    const workspace *w = c->w;
    const int64_t wanted = min64(s->plan->keep, c->count);

    /* Few keys lie in the pivot's range, so the bisection reads only those. */
    const key_range range = pivot_range(ops, w->keys, c->count, wanted, w->spare);
    const int64_t near = ops->find_at_most(w->keys, c->count, range.high, w->spare);
    gather_elements(w->words, w->keys, ops->bytes, w->spare, near);
    take_lowest(s, w, span_from(s, p->row, c->first), c->first, c->count,
                bisect(ops, w->words, near, wanted, range), wanted,
                span_from(s, p->named, c->index * s->plan->keep));
}

static void sort_shortlist(void *context, int64_t index, int worker) {
    (void)index;
    const shortlist *p = context;
    const workspace w = workspace_of(p->sorter, worker);
    sort_spans(p->sorter, &w, &(span_set){p->named, .rows = 1, .length = p->count},
               p->sorter->plan->keep, p->at);
}

static ad_status select_by_shortlist(const sorter *s, ad_error *err) {
    shortlist p = {.sorter = s, .count = shortlist_length(s->plan)};
    TRY(take_span(s, p.count, &p.named, err));
    for (int64_t row = 0; row < s->plan->keys.count; row++, p.at += s->plan->keep) {
        p.row = input_row(s, row);
        TRY(for_each_chunk(s, p.row, s->plan->keys.length, shortlist_chunk, &p, err));
        TRY(cpu_run(s->stream, 1, sort_shortlist, &p, err));
    }
    return AD_OK;
}

ad_status cpu_select_rows(stream *s, const sort_plan *plan, ad_error *err) {
    if (plan->keys.length <= SORT_LENGTH) return cpu_sort_rows(s, plan, err);
    sorter shared;
    TRY(sorter_open(&shared, s, plan, plan->keep, err));
    ad_status status;
    if (plan->keys.length <= SPAN_LENGTH) {
        status = sorter_run_groups(&shared, select_group, NULL, err);
    } else if (plan->keep <= SHORTLIST_KEEP && shortlist_length(plan) <= SPAN_LENGTH) {
        status = select_by_shortlist(&shared, err);
    } else {
        long_sorter l;
        status = long_sorter_open(&l, &shared, plan->keep, err);
        if (status == AD_OK) status = select_long_rows(&l, err);
        long_sorter_close(&l);
    }
    sorter_close(&shared);
    return status;
}

/* ---- The neighbours of a quantile ----------------------------------------------------------- */

static int64_t count_numbers(const key_codec *codec, const void *keys, int64_t count) {
    return codec->has_nan ? count_below(codec->words, keys, count, codec->highest) : count;
}

/* How many keys the pivot should have at or below it. With no numbers it is one NaN. */
static int64_t wanted_for(const bracket_plan *plan, int64_t numbers) {
    return numbers == 0 ? 1 : quantile_rank(plan->q, numbers) + 1;
}

static void write_element(const key_codec *codec, uint64_t key, void *elements, int64_t at) {
    const uint32_t narrow = (uint32_t)key;
    codec->decode(codec->words == &words_32 ? (const void *)&narrow : &key, 1, 0,
                  (char *)elements + at * codec->element_bytes);
}

static void write_bracket(const sorter *s, const bracket_plan *plan, int64_t row, int64_t numbers,
                          key_split split) {
    const int64_t wanted = wanted_for(plan, numbers);
    const bool repeats = split.at_most > wanted || wanted >= numbers;
    write_element(s->codec, split.below, plan->low, row);
    write_element(s->codec, repeats ? split.below : split.above, plan->high, row);
    plan->numbers[row] = numbers;
}

static void bracket_group(const sorter *s, const void *context, const workspace *w,
                          int64_t first_row, int64_t rows) {
    const bracket_plan *plan = context;
    const word_ops *ops = s->codec->words;
    const int64_t length = plan->keys.length;
    const span_set spans = {input_row(s, first_row), rows, length, plan->keys.stride};
    encode_spans(s, w, &spans);
    if (length <= SORT_LENGTH) sort_keys(s, w, &spans);
    for (int64_t row = 0; row < rows; row++) {
        const void *keys = (char *)w->keys + row * length * ops->bytes;
        const int64_t numbers = count_numbers(s->codec, keys, length);
        const int64_t wanted = wanted_for(plan, numbers);
        const key_split split =
            length <= SORT_LENGTH
                ? (key_split){wanted, word_at(ops, keys, wanted - 1),
                              word_at(ops, keys, min64(wanted, length - 1))}
                : ops->split(keys, length, span_pivot(ops, keys, length, wanted, w->spare));
        write_bracket(s, plan, first_row + row, numbers, split);
    }
}

typedef struct shared_split {
    uint64_t pivot;
    _Atomic int64_t at_most;
    _Atomic uint64_t below, above;
} shared_split;

static void split_chunk(const sorter *s, void *context, const chunk *c) {
    shared_split *all = context;
    const key_split own = s->codec->words->split(c->w->keys, c->count, all->pivot);
    all->at_most += own.at_most;
    atomic_raise(&all->below, own.below);
    atomic_lower(&all->above, own.above);
}

static ad_status bracket_long_row(const long_sorter *l, const bracket_plan *plan, int64_t row,
                                  ad_error *err) {
    const sorter *s = l->sorter;
    const span from = input_row(s, row);
    shared_split at_nan = {.pivot = s->codec->highest - 1}, split = {.above = UINT64_MAX};
    if (s->codec->has_nan)
        TRY(for_each_chunk(s, from, plan->keys.length, split_chunk, &at_nan, err));
    const int64_t numbers = s->codec->has_nan ? at_nan.at_most : plan->keys.length;
    TRY(long_pivot(l, from, wanted_for(plan, numbers), &split.pivot, err));
    TRY(for_each_chunk(s, from, plan->keys.length, split_chunk, &split, err));
    write_bracket(s, plan, row, numbers, (key_split){split.at_most, split.below, split.above});
    return AD_OK;
}

ad_status cpu_bracket_rows(stream *s, const bracket_plan *plan, ad_error *err) {
    const int64_t length = plan->keys.length;
    const sort_plan ascending = {.keys = plan->keys};
    sorter shared;
    TRY(sorter_open(&shared, s, &ascending, length <= SORT_LENGTH ? length : 1, err));
    ad_status status;
    if (length <= SPAN_LENGTH) {
        status = sorter_run_groups(&shared, bracket_group, plan, err);
    } else {
        long_sorter l;
        status = long_sorter_open(&l, &shared, 0, err);
        for (int64_t row = 0; status == AD_OK && row < plan->keys.count; row++)
            status = bracket_long_row(&l, plan, row, err);
        long_sorter_close(&l);
    }
    sorter_close(&shared);
    return status;
}
