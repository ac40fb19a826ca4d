/* bench_client SOCKET WHAT prints one figure, in seconds: the CPU time of a kind of queued call,
 * sending included, or the time from ad_connect() to a first result. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "arrayd.h"

#define SAMPLES 21
#define STEPS 10000

static const float original[4] = {1, 2, 3, 4};

static void require(bool condition, const char *problem) {
    if (condition) return;
    fprintf(stderr, "bench_client: %s\n", problem);
    exit(EXIT_FAILURE);
}

static void require_values(const ad_array *x, const float *expected) {
    float values[4];
    require(ad_read(x, values, sizeof values) == AD_OK, ad_last_error()->text);
    require(memcmp(values, expected, sizeof values) == 0, "the answer is wrong");
}

static double now(clockid_t clock) {
    struct timespec t;
    clock_gettime(clock, &t);
    return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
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

static double queued_call_seconds(const char *socket, const workload *w) {
    ad_client *client = ad_connect(socket);
    const ad_array *x = upload(client);
    ad_array *y = ad_alloc(client, AD_FLOAT32, AD_SHAPE(2, 2), AD_ROW_MAJOR, AD_DEVICE);
    const double start = now(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < STEPS; i++)
        w->step(x, &y);
    ad_flush(client);
    const double seconds = now(CLOCK_THREAD_CPUTIME_ID) - start;
    require_values(y, w->answer);
    require(ad_disconnect(client) == AD_OK, ad_last_error()->text);
    return seconds / (STEPS * w->calls);
}

static double first_result_seconds(const char *socket) {
    const double start = now(CLOCK_MONOTONIC);
    ad_client *client = ad_connect(socket);
    require_values(ad_sort(upload(client), 1, AD_DESCENDING), (const float[]){2, 1, 4, 3});
    const double seconds = now(CLOCK_MONOTONIC) - start;
    require(ad_disconnect(client) == AD_OK, ad_last_error()->text);
    return seconds;
}

static int compare_doubles(const void *a, const void *b) {
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

int main(int argc, char **argv) {
    require(argc == 3, "usage: bench_client SOCKET fill|assign|slice|matmul|connect");
    const workload *chosen = NULL;
    for (size_t i = 0; i < sizeof workloads / sizeof workloads[0]; i++)
        if (strcmp(argv[2], workloads[i].name) == 0) chosen = &workloads[i];
    require(chosen || strcmp(argv[2], "connect") == 0, "no such measurement");

    double samples[SAMPLES];
    for (int i = 0; i < SAMPLES; i++)
        samples[i] = chosen ? queued_call_seconds(argv[1], chosen) : first_result_seconds(argv[1]);
    qsort(samples, SAMPLES, sizeof samples[0], compare_doubles);
    printf("%g\n", samples[SAMPLES / 2]);
    return EXIT_SUCCESS;
}
