/* Below each limit, the daemon's CPU time grows no faster than the job. Back ends: cpu. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "process.h"
#include "rules/bounds.h"

/* Over a range of 16 in size, linear cost keeps its cost a unit, give or take caches and a
 * logarithm, and quadratic cost multiplies it by 16. */
#define MAX_GROWTH_A_UNIT 3.0
#define ATTEMPTS 3

static test_daemon d;
static double started;

__attribute__((constructor)) static void skip_unless_soaking(void) {
    if (scaled(false, true)) return;
    puts("Skipped: this measures time, so only tests/soak runs it.");
    exit(EXIT_SKIPPED);
}

/* A job calls this when it has made its inputs. */
static void start_clock(ad_client *c) {
    OK(ad_sync(c));
    started = process_cpu_seconds(d.pid);
}

static ad_array *noise(ad_client *c, int64_t length) {
    uint32_t *values = MUST(malloc((size_t)length * sizeof *values));
    rng r = {1};
    for (int64_t i = 0; i < length; i++)
        values[i] = (uint32_t)rng_bits(&r);
    ad_array *x =
        MUST(ad_upload(c, AD_INT32, AD_SHAPE(length), values, (size_t)length * sizeof *values));
    free(values);
    start_clock(c);
    return x;
}

/* These two run once before the clock starts. The first touch of a page can cost twenty times the
 * work on it, and more for one run than for the next. */
static void elements(ad_client *c, int64_t n) {
    ad_array *x = ad_flip(noise(c, n), 0);
    ad_release(ad_cast(x, AD_FLOAT32));
    start_clock(c);
    MUST(ad_cast(x, AD_FLOAT32));
}

static void sort_length(ad_client *c, int64_t n) {
    ad_array *x = noise(c, n);
    ad_release(ad_argsort(x, 0, AD_ASCENDING));
    start_clock(c);
    MUST(ad_argsort(x, 0, AD_ASCENDING));
}

static void multiply_adds(ad_client *c, int64_t n) {
    const int64_t side = llround(cbrt((double)n));
    ad_array *x = ad_copy(ones(c, AD_FLOAT32, AD_SHAPE(side, side)), AD_ROW_MAJOR);
    start_clock(c);
    MUST(ad_matmul(x, x));
}

static void sort_operands(ad_client *c, int64_t n) {
    ad_array *x = noise(c, MIB), *operands[MAX_SORT_OPERANDS], *sorted[MAX_SORT_OPERANDS];
    for (int i = 0; i < n; i++)
        operands[i] = x;
    OK(ad_sort_together((int)n, operands, 1, 0, AD_ASCENDING, sorted));
}

static void terms(ad_client *c, int64_t n) {
    ad_expr *less = comparator_of_length((int)n - 1);
    ad_array *x = noise(c, 1 << 15), *sorted;
    OK(ad_sort_by(1, &x, less, 0, AD_ASCENDING, &sorted));
    ad_expr_free(less);
}

static void graph_ops(ad_client *c, int64_t n) {
    ad_array *input = filled(c, 4, 0, AD_DEVICE), *output;
    ad_graph *g = ad_graph_new(c);
    ad_array *x = ad_graph_input(g, AD_INT32, AD_SHAPE(4));
    for (int i = 0; i < n; i++)
        x = i % 8 ? ad_binary_scalar(AD_ADD, x, ad_int(1)) : ad_sort(x, 0, AD_ASCENDING);
    OK(ad_graph_finish(g, 1, &x));
    for (int i = 0; i < 3; i++)
        OK(ad_graph_replay(g, 1, &input, 1, &output));
}

static void rank(ad_client *c, int64_t n) {
    ad_shape shape = {(int)n};
    for (int axis = 0; axis < n; axis++)
        shape.dim[axis] = 1;
    ad_array *x = ramp(c, AD_INT32, shape);
    for (int i = 0; i < 50000; i++)
        ad_release(ad_copy(x, AD_COLUMN_MAJOR));
}

static void frame_bytes(ad_client *c, int64_t n) {
    static char data[MAX_FRAME_BYTES];
    ad_array *x = zero_bytes(c, 1024, AD_DEVICE);
    for (int frame = 0; frame < 200; frame++) {
        for (int64_t sent = 0; sent < n; sent += 1024)
            ad_write(x, data + sent, 1024);
        OK(ad_flush(c));
    }
}

static void name_bytes(ad_client *c, int64_t n) {
    char name[MAX_NAME_BYTES + 1] = "";
    memset(name, 'n', (size_t)n);
    publish_filled(c, name, 1, 0, AD_TRANSIENT);
    for (int i = 0; i < 5000; i++)
        ad_release(ad_open(c, name));
}

static void group_members(ad_client *c, int64_t n) {
    static char names[MAX_MEMBERS][16];
    static const char *members[MAX_MEMBERS];
    static ad_array *arrays[MAX_MEMBERS];
    for (int i = 0; i < n; i++) {
        snprintf(names[i], sizeof names[i], "%d", i);
        members[i] = names[i];
        arrays[i] = filled(c, 4, i, AD_DEVICE);
    }
    for (int round = 0; round < 20; round++) {
        OK(ad_publish_group("x", (int)n, members, arrays, AD_TRANSIENT));
        OK(ad_open_group(c, "x", (int)n, members, arrays));
    }
}

static void publish_many(ad_client *c, int64_t n) {
    ad_array *x = filled(c, 1, 0, AD_DEVICE);
    for (int i = 0; i < n; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        OK(ad_publish(name, x, AD_TRANSIENT));
    }
}

static void names_listed(ad_client *c, int64_t n) {
    publish_many(c, n);
    start_clock(c);
    ck_assert_uint_eq(list_count(c), (size_t)n);
}

static void tokens(ad_client *c, int64_t n) {
    ad_array *x = filled(c, 1, 0, AD_DEVICE);
    for (int i = 0; i < n; i++)
        OK(ad_share(x, AD_ACCESS_READ, MAX_TOKEN_SECONDS, &(ad_token){""}));
}

static void handles(ad_client *c, int64_t n) {
    ad_array *x = filled(c, 2, 0, AD_DEVICE);
    for (int i = 1; i < n; i++)
        ad_flip(x, 0);
}

static void handles_forked(ad_client *c, int64_t n) {
    for (int i = 0; i < n; i++)
        ad_alloc(c, AD_INT8, AD_RANK0, AD_ROW_MAJOR, AD_DEVICE);
    start_clock(c);
    pid_t child;
    CHILD (child)
        OK(ad_disconnect(c));
    child_join(child);
}

static void connections(ad_client *c, int64_t n) {
    static ad_client *others[MAX_CONNECTIONS];
    (void)c;
    for (int i = 1; i < n; i++)
        others[i] = daemon_connect(&d);
    for (int i = 1; i < n; i++)
        OK(ad_disconnect(others[i]));
}

#define JOB(name, largest) \
    { #name, name, largest }

static const struct {
    const char *name;
    void (*run)(ad_client *c, int64_t n);
    int64_t largest;
} jobs[] = {
    JOB(elements, 128 * MIB),
    JOB(multiply_adds, INT64_C(1) << 35),
    JOB(sort_length, 32 * MIB),
    JOB(sort_operands, MAX_SORT_OPERANDS),
    JOB(terms, MAX_TERMS),
    JOB(graph_ops, MAX_GRAPH_OPS),
    JOB(rank, AD_MAX_RANK),
    JOB(frame_bytes, MAX_FRAME_BYTES),
    JOB(name_bytes, MAX_NAME_BYTES),
    JOB(group_members, MAX_MEMBERS),
    JOB(publish_many, 65536),
    JOB(names_listed, 65536),
    JOB(tokens, 65536),
    JOB(handles, MAX_HANDLES),
    JOB(handles_forked, MAX_HANDLES / 4),
    JOB(connections, MAX_CONNECTIONS),
};

static double least_cpu_seconds(int job, int64_t n) {
    double least = INFINITY;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        daemon_start(&d);
        ad_client *c = daemon_connect(&d);
        start_clock(c);
        jobs[job].run(c, n);
        OK(ad_sync(c));
        least = fmin(least, process_cpu_seconds(d.pid) - started);
        OK(ad_disconnect(c));
        daemon_stop(&d);
    }
    return least;
}

TEST_EACH(cost_grows_no_faster_than_the_job, LENGTH_OF(jobs)) {
    raise_descriptor_limit();
    double a_unit[3];
    printf("%-15s", jobs[_i].name);
    for (int step = 0; step < 3; step++) {
        const int64_t n = jobs[_i].largest >> 2 * (2 - step);
        const double seconds = least_cpu_seconds(_i, n);
        a_unit[step] = seconds / (double)n;
        printf(" %12lld: %7.1f ms", (long long)n, 1e3 * seconds);
    }
    printf("   x%.2f a unit\n", a_unit[2] / a_unit[0]);
    fflush(stdout);
    daemon_remove(&d);
    ck_assert_double_le(fmax(a_unit[1], a_unit[2]), MAX_GROWTH_A_UNIT * a_unit[0]);
}
