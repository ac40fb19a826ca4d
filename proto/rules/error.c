#include "rules/error.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "rules/text.h"

static const char *const status_names[] = {
    [AD_OK] = "OK",
    [AD_INVALID_ARGUMENT] = "INVALID_ARGUMENT",
    [AD_SHAPE_MISMATCH] = "SHAPE_MISMATCH",
    [AD_DTYPE_MISMATCH] = "DTYPE_MISMATCH",
    [AD_PLACEMENT_MISMATCH] = "PLACEMENT_MISMATCH",
    [AD_INDEX_OUT_OF_RANGE] = "INDEX_OUT_OF_RANGE",
    [AD_NEEDS_COPY] = "NEEDS_COPY",
    [AD_OVERLAPPING_WRITE] = "OVERLAPPING_WRITE",
    [AD_BAD_HANDLE] = "BAD_HANDLE",
    [AD_LIMIT_EXCEEDED] = "LIMIT_EXCEEDED",
    [AD_OUT_OF_MEMORY] = "OUT_OF_MEMORY",
    [AD_QUOTA_EXCEEDED] = "QUOTA_EXCEEDED",
    [AD_MISSING_LIBRARY] = "MISSING_LIBRARY",
    [AD_UNSUPPORTED] = "UNSUPPORTED",
    [AD_PROTOCOL_ERROR] = "PROTOCOL_ERROR",
    [AD_DEVICE_FAULT] = "DEVICE_FAULT",
    [AD_NO_DAEMON] = "NO_DAEMON",
    [AD_DAEMON_RESTARTED] = "DAEMON_RESTARTED",
    [AD_CANCELLED] = "CANCELLED",
    [AD_INTERNAL_ERROR] = "INTERNAL_ERROR",
    [AD_READ_ONLY] = "READ_ONLY",
    [AD_NOT_FOUND] = "NOT_FOUND",
    [AD_STORAGE_ERROR] = "STORAGE_ERROR",
    [AD_WRITER_DIED] = "WRITER_DIED",
};

const char *ad_status_name(ad_status code) {
    return (size_t)code < COUNT_OF(status_names) ? status_names[code] : "UNKNOWN";
}

void error_set(ad_error *err, ad_status code, const char *format, ...) {
    char message[sizeof err->message]; /* an argument may be the old message */
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    text_make_printable(message);
    *err =
        (ad_error){.code = code, .operand = -1, .expected.shape.rank = -1, .actual.shape.rank = -1};
    memcpy(err->message, message, strlen(message));
}

void error_hint(ad_error *err, ad_fix fix, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(err->hint, sizeof err->hint, format, args);
    va_end(args);
    text_make_printable(err->hint);
    err->fix = fix;
}

void error_prefix(ad_error *err, const char *format, ...) {
    char message[sizeof err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    strncat(message, err->message, sizeof message - strlen(message) - 1);
    text_make_printable(message);
    memcpy(err->message, message, strlen(message) + 1);
}

void error_blame(ad_error *err, int operand, const char *name) {
    err->operand = operand;
    snprintf(err->operand_name, sizeof err->operand_name, "%s", name);
}

void error_name_op(ad_error *err, const char *op) {
    if (!err->op[0]) snprintf(err->op, sizeof err->op, "%s", op);
}

void error_compose(ad_error *err) {
    char text[sizeof err->text];
    snprintf(text, sizeof text, "%s%s%s: %s%s%s", ad_status_name(err->code), err->op[0] ? " " : "",
             err->op, err->message, err->hint[0] ? " " : "", err->hint);
    text_make_printable(text);
    memcpy(err->text, text, strlen(text) + 1);
}

short_text shape_text(int rank, const int64_t *dim) {
    short_text out = {"("};
    size_t used = 1;
    for (int axis = 0; axis < rank; axis++) {
        char item[32];
        const size_t length = (size_t)snprintf(item, sizeof item, "%" PRId64 "%s", dim[axis],
                                               axis < rank - 1 ? ", " : "");
        const bool fits = used + length + sizeof "...)" <= sizeof out.text;
        used +=
            (size_t)snprintf(out.text + used, sizeof out.text - used, "%s", fits ? item : "...");
        if (!fits) break;
    }
    out.text[used] = ')';
    return out;
}

short_text bytes_text(uint64_t bytes) {
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    short_text out;
    if (bytes < 1024) {
        snprintf(out.text, sizeof out.text, "%" PRIu64 " bytes", bytes);
        return out;
    }
    int unit = 0;
    for (; bytes >> 20; unit++)
        bytes >>= 10;
    /* No %f: a client's locale could turn its point into a comma. */
    const uint64_t tenths = (bytes * 10 + 512) >> 10;
    snprintf(out.text, sizeof out.text, "%" PRIu64 ".%" PRIu64 " %s", tenths / 10, tenths % 10,
             units[unit]);
    return out;
}

short_text errno_text(int number) {
    short_text out, buffer;
    snprintf(out.text, sizeof out.text, "%s", strerror_r(number, buffer.text, sizeof buffer.text));
    return out;
}

const char *placement_name(ad_placement placement) {
    return placement == AD_HOST ? "host" : "device";
}
