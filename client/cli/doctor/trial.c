#include "trial.h"

#include "doctor.h"
#include "report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TOLERANCE 5e-5 /* tight enough to catch TF32 */
#define MISMATCH_FIX                                                                           \
    "Check 'nvidia-smi -q -d ECC' and update the driver. If it stays, it is a bug in arrayd; " \
    "report it with this output."

struct outcome {
    outcome *next;
    bool failed;
    ad_dtype dtype;
    ad_shape shape;
    size_t bytes;
    _Alignas(double) unsigned char data[];
};

static void *allocate(size_t bytes) {
    void *memory = calloc(1, bytes);
    if (memory) return memory;
    report(NULL, "out of memory");
    exit(EXIT_FAILURE);
}

/* ---- Inputs -------------------------------------------------------------------------------- */

/* Made here and not by an op, so that one broken op fails only its own case. */
static ad_array *input(trial *t, ad_dtype dtype, ad_shape shape, int low, int high) {
    uint32_t random = ++t->inputs * 2654435761U; /* whatever became of earlier inputs */
    ad_array *x = ad_alloc(t->client, dtype, shape, AD_ROW_MAJOR, t->placement);
    if (!x) return NULL;
    const size_t count = (size_t)ad_size_of(x);
    union {
        float real;
        int32_t integer;
    } *values = allocate(count * sizeof *values);
    for (size_t i = 0; i < count; i++) {
        random = random * 1664525 + 1013904223;
        const double value = low + 0x1p-24 * (random >> 8) * (high - low);
        if (dtype == AD_FLOAT32)
            values[i].real = (float)value;
        else
            values[i].integer = (int32_t)floor(value);
    }
    const ad_status status = ad_write(x, values, count * sizeof *values);
    free(values);
    return status == AD_OK ? x : NULL;
}

ad_array *floats(trial *t, ad_shape shape) {
    return input(t, AD_FLOAT32, shape, -2, 2);
}

ad_array *integers(trial *t, ad_shape shape, int low, int high) {
    return input(t, AD_INT32, shape, low, high + 1);
}

/* ---- Results ------------------------------------------------------------------------------- */

const ad_array *after(ad_status status, ad_array *const *result) {
    return status == AD_OK ? *result : NULL;
}

static void fail_with_library_error(trial *t, const char *name) {
    const ad_status code = ad_last_error()->code;
    finding_from_library(name);
    t->failed++;
    t->daemon_lost = code == AD_DEVICE_FAULT || code == AD_NO_DAEMON || code == AD_DAEMON_RESTARTED;
}

static outcome *download(trial *t, const char *name, const ad_array *x) {
    const size_t bytes = x ? (size_t)ad_size_of(x) * ad_dtype_size(ad_dtype_of(x)) : 0;
    outcome *o = allocate(sizeof *o + bytes);
    o->failed = !x || ad_read(x, o->data, bytes) != AD_OK;
    if (o->failed) {
        fail_with_library_error(t, name);
        return o;
    }
    o->dtype = ad_dtype_of(x);
    o->shape = ad_shape_of(x);
    o->bytes = bytes;
    return o;
}

/* The width of the floats in an element, or 0 if it is compared by its bits. */
static size_t float_width(ad_dtype dtype) {
    if (dtype == AD_FLOAT32 || dtype == AD_COMPLEX64) return sizeof(float);
    return dtype == AD_FLOAT64 || dtype == AD_COMPLEX128 ? sizeof(double) : 0;
}

static double float_at(const outcome *o, size_t offset) {
    const void *at = o->data + offset;
    return float_width(o->dtype) == sizeof(float) ? *(const float *)at : *(const double *)at;
}

static bool close_enough(double found, double expected, double tolerance) {
    if (!isfinite(expected)) return found == expected || (isnan(found) && isnan(expected));
    return fabs(found - expected) <= tolerance * (1 + fabs(expected));
}

static bool agree(const char *name, const outcome *device, const outcome *host, double tolerance) {
    if (device->dtype != host->dtype || device->shape.rank != host->shape.rank ||
        memcmp(device->shape.dim, host->shape.dim, (size_t)host->shape.rank * sizeof(int64_t)) !=
            0) {
        finding(FAILURE, name, MISMATCH_FIX,
                "the device gives another dtype or shape than the host");
        return false;
    }
    const size_t width = float_width(host->dtype), item = ad_dtype_size(host->dtype);
    for (size_t at = 0; at < host->bytes; at += width ? width : 1) {
        if (width && !close_enough(float_at(device, at), float_at(host, at), tolerance)) {
            finding(FAILURE, name, MISMATCH_FIX,
                    "element %zu is %.9g on the device and %.9g on the host", at / item,
                    float_at(device, at), float_at(host, at));
            return false;
        }
        if (!width && device->data[at] != host->data[at]) {
            finding(FAILURE, name, MISMATCH_FIX, "element %zu differs between device and host",
                    at / item);
            return false;
        }
    }
    finding(DETAIL, name, NULL, "%zu elements of %s agree", host->bytes / item,
            ad_dtype_name(host->dtype));
    return true;
}

static void take(trial *t, const char *name, const ad_array *result, double tolerance) {
    if (t->daemon_lost) return;
    if (t->placement == AD_HOST) {
        *t->next = download(t, name, result);
    } else if (!(*t->next)->failed) {
        outcome *found = download(t, name, result);
        if (!found->failed) ++*(agree(name, found, *t->next, tolerance) ? &t->passed : &t->failed);
        free(found);
    }
    t->next = &(*t->next)->next;
}

void exact(trial *t, const char *name, const ad_array *result) {
    take(t, name, result, 0);
}

void approximate(trial *t, const char *name, const ad_array *result) {
    take(t, name, result, TOLERANCE);
}

/* ---- The whole run ------------------------------------------------------------------------- */

static void run_family(trial *t, const char *socket, void (*family)(trial *)) {
    static const ad_placement placements[] = {AD_HOST, AD_DEVICE};
    for (int i = 0; i < 2 && !t->daemon_lost; i++) {
        t->placement = placements[i];
        t->inputs = 0;
        t->next = &t->recorded;
        t->client = ad_connect(socket);
        if (t->client) {
            family(t);
        } else {
            fail_with_library_error(t, "ops");
            t->daemon_lost = true;
        }
        ad_disconnect(t->client);
    }
    for (outcome *next; t->recorded; t->recorded = next) {
        next = t->recorded->next;
        free(t->recorded);
    }
}

void check_ops(const char *socket, bool on_gpu) {
    static void (*const families[])(trial *) = {
        creation_cases, view_cases,      copy_cases,   elementwise_cases, product_cases,
        ordering_cases, graph_cases,     random_cases, joining_cases,     vision_cases,
        indexing_cases, reduction_cases, NULL};
    trial t = {0};
    for (void (*const *family)(trial *) = families; *family; family++)
        run_family(&t, socket, *family);

    /* One fault costs every client its arrays, so the daemon is not given the chance of another. */
    finding(t.failed ? NOTE : PASS, "ops", NULL, "%d of %d cases agree between device and host%s",
            t.passed, t.passed + t.failed,
            t.daemon_lost ? "; the rest were not run"
            : on_gpu      ? ""
                          : ", which here are both the CPU");
}
