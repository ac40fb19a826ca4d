/* bench_client WHAT prints one figure, in seconds: the CPU time of a kind of queued call, sending
 * included, or the time from ad_connect() to a first result. "idle" instead gets a first result,
 * and stays connected until stdin ends. */
#include <string.h>

#include "common.h"

#define SAMPLES 21
#define STEPS 10000

static const float original[4] = {1, 2, 3, 4};

static void require_values(const ad_array *x, const float *expected) {
    float values[4];
    check(ad_read(x, values, sizeof values));
    require(memcmp(values, expected, sizeof values) == 0, "the answer is wrong");
}

static ad_array *upload(ad_client *client) {
    return ad_upload(client, AD_FLOAT32, AD_SHAPE(2, 2), original, sizeof original);
}

/* Each step reads x, and leaves its answer in *y. */
static void fill_step(const ad_array *x, ad_array **y) {
    (void)x;
    ad_fill(*y, ad_float(7));
}

static void assign_step(const ad_array *x, ad_array **y) {
    ad_assign(*y, x);
}

static void slice_step(const ad_array *x, ad_array **y) {
    ad_release(*y);
    *y = ad_slice(x, 0, AD_NONE, AD_NONE, -1);
}

static void matmul_step(const ad_array *x, ad_array **y) {
    ad_release(*y);
    *y = ad_matmul(x, x);
}

typedef struct workload {
    const char *name;
    void (*step)(const ad_array *x, ad_array **y);
    int calls; /* in a step */
    float answer[4];
} workload;

static const workload workloads[] = {
    {"fill", fill_step, 1, {7, 7, 7, 7}},
    {"assign", assign_step, 1, {1, 2, 3, 4}},
    {"slice", slice_step, 2, {3, 4, 1, 2}},
    {"matmul", matmul_step, 2, {7, 10, 15, 22}},
};

static double queued_call_seconds(const workload *w) {
    ad_client *client = ad_connect(NULL);
    const ad_array *x = upload(client);
    ad_array *y = ad_alloc(client, AD_FLOAT32, AD_SHAPE(2, 2), AD_ROW_MAJOR, AD_DEVICE);
    const double start = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < STEPS; i++)
        w->step(x, &y);
    ad_flush(client);
    const double seconds = seconds_on(CLOCK_THREAD_CPUTIME_ID) - start;
    require_values(y, w->answer);
    check(ad_disconnect(client));
    return seconds / (STEPS * w->calls);
}

static ad_client *first_result(void) {
    ad_client *client = ad_connect(NULL);
    require_values(ad_sort(upload(client), 1, AD_DESCENDING), (const float[]){2, 1, 4, 3});
    return client;
}

static double first_result_seconds(void) {
    const double start = now();
    ad_client *client = first_result();
    const double seconds = now() - start;
    check(ad_disconnect(client));
    return seconds;
}

static int stay_idle(void) {
    ad_client *client = first_result();
    for (double ignored; read_number(&ignored);)
        reply(0);
    check(ad_disconnect(client));
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    require(argc == 2, "usage: bench_client fill|assign|slice|matmul|connect|idle");
    if (strcmp(argv[1], "idle") == 0) return stay_idle();
    const workload *chosen = NULL;
    for (size_t i = 0; i < sizeof workloads / sizeof workloads[0]; i++)
        if (strcmp(argv[1], workloads[i].name) == 0) chosen = &workloads[i];
    require(chosen || strcmp(argv[1], "connect") == 0, "no such measurement");

    double samples[SAMPLES];
    for (int i = 0; i < SAMPLES; i++)
        samples[i] = chosen ? queued_call_seconds(chosen) : first_result_seconds();
    reply(quantile(samples, SAMPLES, 0.5));
    return EXIT_SUCCESS;
}
