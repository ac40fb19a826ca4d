#include "sort_reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct format {
    int bytes;
    int fraction_bits; /* of a float */
    bool is_signed;    /* of an integer */
    ad_dtype part;     /* of a complex number */
} formats[] = {
    [AD_BOOL] = {1},
    [AD_INT8] = {1, .is_signed = true},
    [AD_INT16] = {2, .is_signed = true},
    [AD_INT32] = {4, .is_signed = true},
    [AD_INT64] = {8, .is_signed = true},
    [AD_UINT8] = {1},
    [AD_UINT16] = {2},
    [AD_UINT32] = {4},
    [AD_UINT64] = {8},
    [AD_FLOAT16] = {2, 10},
    [AD_BFLOAT16] = {2, 7},
    [AD_FLOAT32] = {4, 23},
    [AD_FLOAT64] = {8, 52},
    [AD_COMPLEX64] = {8, .part = AD_FLOAT32},
    [AD_COMPLEX128] = {16, .part = AD_FLOAT64},
};

size_t reference_size(ad_dtype dtype) {
    return (size_t)formats[dtype].bytes;
}

static void *allocate(int64_t count, size_t size) {
    void *memory = calloc((size_t)count + 1, size);
    if (!memory) abort();
    return memory;
}

static uint64_t sign_of(const struct format *f) {
    return UINT64_C(1) << (8 * f->bytes - 1);
}

static uint64_t infinity_of(const struct format *f) {
    return (sign_of(f) - 1) >> f->fraction_bits << f->fraction_bits;
}

long double reference_value(ad_dtype dtype, const void *data, int64_t i) {
    const struct format *f = &formats[dtype];
    uint64_t bits = 0;
    memcpy(&bits, (const char *)data + i * f->bytes, (size_t)f->bytes);
    const bool negative = bits & sign_of(f);
    if (dtype == AD_BOOL) return bits != 0;
    if (!f->fraction_bits) return bits - (f->is_signed && negative ? 2.0L * sign_of(f) : 0);

    const uint64_t magnitude = bits & (sign_of(f) - 1), unit = UINT64_C(1) << f->fraction_bits;
    const int exponent = (int)(magnitude / unit), bias = (int)(infinity_of(f) / unit / 2);
    const uint64_t digits = magnitude % unit + (exponent ? unit : 0);
    const long double size = magnitude > infinity_of(f) ? NAN
                             : magnitude == infinity_of(f)
                                 ? INFINITY
                                 : ldexpl(digits, exponent + !exponent - bias - f->fraction_bits);
    return negative ? -size : size;
}

/* An element, ready to compare. NumPy ranks complex numbers first by which parts are NaN. */
typedef struct number {
    long double re, im; /* 0 in place of NaN */
    int nans;
} number;

static number number_at(ad_dtype dtype, const void *data, int64_t i) {
    const ad_dtype part = formats[dtype].part;
    const long double re =
        part ? reference_value(part, data, 2 * i) : reference_value(dtype, data, i);
    const long double im = part ? reference_value(part, data, 2 * i + 1) : 0;
    return (number){isnan(re) ? 0 : re, isnan(im) ? 0 : im, (isnan(re) ? 2 : 0) + (isnan(im) != 0)};
}

static int compare_numbers(const number *a, const number *b) {
    if (a->nans != b->nans) return a->nans - b->nans;
    if (a->re != b->re) return a->re < b->re ? -1 : 1;
    return (a->im > b->im) - (a->im < b->im);
}

int reference_compare(ad_dtype dtype, const void *a, int64_t i, const void *b, int64_t j) {
    const number first = number_at(dtype, a, i), second = number_at(dtype, b, j);
    return compare_numbers(&first, &second);
}

void reference_order_by(reference_less *less, const void *context, int64_t count, int64_t *order) {
    int64_t *runs = allocate(count, sizeof *runs);
    for (int64_t i = 0; i < count; i++)
        order[i] = i;
    for (int64_t width = 1; width < count; width *= 2) {
        memcpy(runs, order, (size_t)count * sizeof *runs);
        for (int64_t first = 0; first + width < count; first += 2 * width) {
            const int64_t middle = first + width,
                          end = middle + width < count ? middle + width : count;
            for (int64_t i = first, a = first, b = middle; i < end; i++)
                order[i] = a == middle || (b < end && less(context, runs[b], runs[a])) ? runs[b++]
                                                                                       : runs[a++];
        }
    }
    free(runs);
}

static bool number_below(const void *numbers, int64_t left, int64_t right) {
    return compare_numbers((const number *)numbers + left, (const number *)numbers + right) < 0;
}

static bool number_above(const void *numbers, int64_t left, int64_t right) {
    return compare_numbers((const number *)numbers + left, (const number *)numbers + right) > 0;
}

void reference_order(ad_dtype dtype, const void *row, int64_t length, bool descending,
                     int64_t *order) {
    number *numbers = allocate(length, sizeof *numbers);
    for (int64_t i = 0; i < length; i++)
        numbers[i] = number_at(dtype, row, i);
    reference_order_by(descending ? number_above : number_below, numbers, length, order);
    free(numbers);
}

void reference_check_sort(ad_dtype dtype, const void *data, int64_t rows, int64_t length,
                          bool descending, int64_t keep, const void *values, const int64_t *order) {
    const int64_t size = formats[dtype].bytes;
    int64_t *expected = allocate(length, sizeof *expected);
    for (int64_t r = 0; r < rows; r++) {
        const char *row = (const char *)data + r * length * size;
        reference_order(dtype, row, length, descending, expected);
        for (int64_t i = 0, at = r * keep; i < keep; i++, at++) {
            const bool bad_order = order && order[at] != expected[i];
            if (bad_order || (values && memcmp((const char *)values + at * size,
                                               row + expected[i] * size, (size_t)size) != 0))
                ck_abort_msg("dtype %d, %s, %lld of %lld by %lld: wrong %s at [%lld, %lld]", dtype,
                             descending ? "descending" : "ascending", (long long)keep,
                             (long long)rows, (long long)length, bad_order ? "index" : "value",
                             (long long)r, (long long)i);
        }
    }
    free(expected);
}

/* ---- Data. The functions below give an element's bits, of which the lowest count. ----------- */

static uint64_t smooth_bits(const struct format *f, rng *r) {
    if (!f->fraction_bits) return (uint64_t)rng_range(r, f->is_signed ? -30000 : 0, 30000);
    const uint64_t unit = UINT64_C(1) << f->fraction_bits, one = infinity_of(f) / unit / 2 * unit;
    const uint64_t magnitude = one + (uint64_t)rng_range(r, -3 * (int64_t)unit, 3 * (int64_t)unit);
    return magnitude | (rng_bits(r) & sign_of(f));
}

static uint64_t special_bits(const struct format *f, rng *r) {
    const uint64_t sign = rng_bits(r) & sign_of(f), infinity = infinity_of(f);
    switch (rng_range(r, 0, 7)) {
    case 0: return sign;
    case 1: return sign | 1;
    case 2: return sign | infinity;
    case 3: return sign | (infinity - 1);
    case 4: return sign | infinity | rng_bits(r) | 1;
    case 5: return sign | (sign_of(f) - 1);
    default: return smooth_bits(f, r);
    }
}

static uint64_t pattern_bits(pattern kind, const struct format *f, const uint64_t *few, rng *r) {
    switch (kind) {
    case PATTERN_RANDOM: return rng_bits(r);
    case PATTERN_TIES: return few[rng_range(r, 0, 4)];
    case PATTERN_SPECIALS: return special_bits(f, r);
    case PATTERN_CROWDED: return rng_range(r, 0, 31) ? few[0] ^ rng_bits(r) >> 54 : rng_bits(r);
    case PATTERN_CONSTANT: return few[0];
    default: return smooth_bits(f, r);
    }
}

void *pattern_data(pattern kind, ad_dtype dtype, int64_t count, rng *r) {
    const ad_dtype part = formats[dtype].part;
    const struct format *f = &formats[part ? part : dtype];
    const size_t size = reference_size(dtype);
    uint64_t few[5];
    for (int i = 0; i < 5; i++)
        few[i] = smooth_bits(f, r);

    char *data = allocate(count, size);
    for (int64_t i = 0; i < (part ? 2 * count : count); i++) {
        uint64_t bits = pattern_bits(kind, f, few, r);
        if (dtype == AD_BOOL) bits &= kind == PATTERN_SPECIALS ? 0x81 : 1;
        memcpy(data + i * f->bytes, &bits, (size_t)f->bytes);
    }
    if (kind != PATTERN_SORTED && kind != PATTERN_REVERSED) return data;

    int64_t *order = allocate(count, sizeof *order);
    char *sorted = allocate(count, size);
    reference_order(dtype, data, count, kind == PATTERN_REVERSED, order);
    for (int64_t i = 0; i < count; i++)
        memcpy(sorted + (size_t)i * size, data + (size_t)order[i] * size, size);
    free(order);
    free(data);
    return sorted;
}
