#include "cpu/sort_long.h"

static void sort_group(const sorter *s, const void *context, const workspace *w, int64_t first_row,
                       int64_t rows) {
    (void)context;
    const row_set *keys = &s->plan->keys;
    const span_set spans = {input_row(s, first_row), rows, keys->length, keys->stride};
    sort_spans(s, w, &spans, s->plan->keep, first_row * s->plan->keep);
}

static ad_status sort_long_rows(const sorter *s, ad_error *err) {
    const int64_t length = s->plan->keys.length;
    long_sorter l;
    ad_status status = long_sorter_open(&l, s, length, err);
    for (int64_t row = 0; status == AD_OK && row < s->plan->keys.count; row++) {
        const span from = input_row(s, row);
        /* A bucket waits in the part of the row where its result will be. */
        if (s->plan->keys_are_spare)
            l.whole = (span){from.values, (uint32_t *)s->plan->order + row * length};
        status = sort_long(&l, from, length, row * length, err);
    }
    long_sorter_close(&l);
    return status;
}

/* Rows of at most a span may also keep fewer than all. */
ad_status cpu_sort_rows(stream *s, const sort_plan *plan, ad_error *err) {
    sorter shared;
    TRY(sorter_open(&shared, s, plan, plan->keys.length, err));
    const ad_status status = plan->keys.length <= SPAN_LENGTH
                                 ? sorter_run_groups(&shared, sort_group, NULL, err)
                                 : sort_long_rows(&shared, err);
    sorter_close(&shared);
    return status;
}
