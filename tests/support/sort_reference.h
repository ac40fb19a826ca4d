/* Plain references for the ordering ops, and data to try them on. They share no code with the
 * product: elements are read as numbers and compared as numbers. Any dtype works, unless noted. */
#pragma once

#include "arrayd.h"
#include "test.h"

typedef enum pattern {
    PATTERN_RANDOM,   /* any bits: floats of every size, with some NaNs */
    PATTERN_SMOOTH,   /* ordinary numbers around 0 */
    PATTERN_TIES,     /* a few distinct values */
    PATTERN_SPECIALS, /* NaNs of both signs with payloads, signed zeros, infinities, extremes */
    PATTERN_CROWDED,  /* most differ in their lowest bits alone, and a few lie far away */
    PATTERN_SORTED,
    PATTERN_REVERSED,
    PATTERN_CONSTANT,
    PATTERN_COUNT
} pattern;

/* `count` new elements, which the caller frees. */
void *pattern_data(pattern kind, ad_dtype dtype, int64_t count, rng *r);

size_t reference_size(ad_dtype dtype);

/* Element i of a real dtype, exactly. */
long double reference_value(ad_dtype dtype, const void *data, int64_t i);

/* Below, at or above 0 as a[i] sorts before, with or after b[j]. NaN is largest. */
int reference_compare(ad_dtype dtype, const void *a, int64_t i, const void *b, int64_t j);

/* Fills `order` with 0 to count - 1, stably sorted by `less`. */
typedef bool reference_less(const void *context, int64_t left, int64_t right);
void reference_order_by(reference_less *less, const void *context, int64_t count, int64_t *order);

/* The stable order of one contiguous row. */
void reference_order(ad_dtype dtype, const void *row, int64_t length, bool descending,
                     int64_t *order);

/* Fails the test unless `values` and `order`, each (rows, keep) or NULL, are to the bit the first
 * `keep` of a stable sort of each row of `data`, which is (rows, length). */
void reference_check_sort(ad_dtype dtype, const void *data, int64_t rows, int64_t length,
                          bool descending, int64_t keep, const void *values, const int64_t *order);
