/* Filling in an ad_error. The caller owns the struct, so reporting needs no allocation. */
#pragma once

#include "arrayd.h"

#define TRY(call)                                   \
    do {                                            \
        const ad_status try_status = (call);        \
        if (try_status != AD_OK) return try_status; \
    } while (0)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Resets *err to a message with no operand and no hint, and evaluates to `code`. A macro, so that
 * static analysis sees that it never gives AD_OK. */
#define fail(err, code, ...) (error_set((err), (code), __VA_ARGS__), (code))

/* The same with a hint that names no call. */
#define fail_hint(err, code, hint, ...) \
    (error_set((err), (code), __VA_ARGS__), error_hint((err), AD_FIX_NONE, "%s", (hint)), (code))

/* For a failed malloc(). */
#define fail_memory(err) fail((err), AD_OUT_OF_MEMORY, "host memory for bookkeeping ran out.")

__attribute__((format(printf, 3, 4))) void error_set(ad_error *err, ad_status code,
                                                     const char *format, ...);
__attribute__((format(printf, 3, 4))) void error_hint(ad_error *err, ad_fix fix, const char *format,
                                                      ...);
/* Puts words before the message, and keeps the rest. */
__attribute__((format(printf, 2, 3))) void error_prefix(ad_error *err, const char *format, ...);
void error_blame(ad_error *err, int operand, const char *name);

/* Names the op, unless one is named already: poison keeps the name of its first cause. */
void error_name_op(ad_error *err, const char *op);

/* Fills err->text from the other fields. */
void error_compose(ad_error *err);

/* Text returned by value, for use in one format call: fail(..., "%s", shape_text(...).text). */
typedef struct short_text {
    char text[56];
} short_text;

short_text shape_text(int rank, const int64_t *dim); /* "(3, 2)"; long shapes end in "...)" */
short_text bytes_text(uint64_t bytes);               /* "1.5 GiB" */
short_text errno_text(int number);

const char *placement_name(ad_placement placement); /* "host" or "device" */
