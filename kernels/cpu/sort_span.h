/* Sorting what one worker's cache holds: a span of at most SPAN_LENGTH elements, which is a row, a
 * few short rows, or one bucket of a long row.
 *
 * A client can change a host array while it is being sorted. So nothing here or in the callers
 * counts on two readings of the input agreeing, except to get the order right. */
#pragma once

#include "cpu/sort_keys.h"

/* Elements, and where each stood in its input row, or else its label. */
typedef struct span {
    char *values;
    uint32_t *positions; /* NULL if they count from 0, or if no order is asked for */
} span;

/* One worker's buffers, each with room for the sorter's `capacity` elements of 8 bytes. */
typedef struct workspace {
    void *keys, *words, *spare;
    span staged; /* for callers: sort_spans() leaves it alone */
} workspace;

/* What the tasks of one primitive share. Read-only while they run. */
typedef struct sorter {
    stream *stream;
    const sort_plan *plan;
    const key_codec *codec;
    uint64_t flip; /* turns ascending keys into the plan's direction */
    int workers;
    int64_t capacity;
    int64_t group_rows;      /* how many rows to take at once */
    sorting_network network; /* for rows of `network_length`, if it has exchanges */
    int64_t network_length;
    char *memory;
    size_t memory_bytes;
} sorter;

/* Most spans will be `sorted_length` long, which decides whether a network pays. */
ad_status sorter_open(sorter *s, stream *on, const sort_plan *plan, int64_t sorted_length,
                      ad_error *err);
void sorter_close(sorter *s);

workspace workspace_of(const sorter *s, int worker);

/* Calls `task` on the pool for each group of the plan's rows, which are at most SPAN_LENGTH. */
typedef void group_task(const sorter *s, const void *context, const workspace *w, int64_t first_row,
                        int64_t rows);
ad_status sorter_run_groups(const sorter *s, group_task *task, const void *context, ad_error *err);

INLINE span span_from(const sorter *s, span whole, int64_t first) {
    return (span){whole.values + first * s->codec->element_bytes,
                  whole.positions ? whole.positions + first : NULL};
}

INLINE span input_row(const sorter *s, int64_t row) {
    const span all = {(char *)s->plan->keys.data, (uint32_t *)s->plan->labels};
    return span_from(s, all, row * s->plan->keys.stride);
}

/* `rows` spans of `length`, `stride` elements apart. Several must fit one group. */
typedef struct span_set {
    span first;
    int64_t rows, length, stride;
    bool is_bucket; /* its keys fill their range evenly */
} span_set;

/* Puts the keys of each span in w->keys, one span after another. Returns what encode() does. */
bool encode_spans(const sorter *s, const workspace *w, const span_set *spans);

/* Sorts the keys that encode_spans() has left, span by span. */
void sort_keys(const sorter *s, const workspace *w, const span_set *spans);

/* Writes the first `keep` of each span, sorted, to the plan's outputs from element `at`. */
void sort_spans(const sorter *s, const workspace *w, const span_set *spans, int64_t keep,
                int64_t at);

/* Writes element picks[i] of `from` to the plan's outputs at element at + i. Spoils `picks`. */
void emit_picks(const sorter *s, span from, uint32_t *picks, int64_t count, int64_t at);
