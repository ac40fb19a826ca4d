/* What the benchmark's C programs share. Each finds its daemon through $ARRAYD_SOCKET, and ends
 * with one line on stderr at the first failure. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "arrayd.h"

static inline void require(bool condition, const char *problem) {
    if (condition) return;
    fprintf(stderr, "%s\n", problem);
    exit(EXIT_FAILURE);
}

static inline void check(ad_status status) {
    require(status == AD_OK, ad_last_error()->text);
}

static inline ad_array *checked(ad_array *x) {
    require(x, ad_last_error()->text);
    return x;
}

static inline double seconds_on(clockid_t clock) {
    struct timespec t;
    clock_gettime(clock, &t);
    return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
}

/* The clock of Python's time.monotonic(), so that processes can compare their times. */
static inline double now(void) {
    return seconds_on(CLOCK_MONOTONIC);
}

/* False at the end of stdin. */
static inline bool read_number(double *number) {
    char line[64];
    if (!fgets(line, sizeof line, stdin)) return false;
    *number = strtod(line, NULL);
    return true;
}

static inline void reply(double number) {
    printf("%.9g\n", number);
    fflush(stdout);
}

static inline int compare_doubles(const void *a, const void *b) {
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* Sorts the samples. */
static inline double quantile(double *samples, int count, double q) {
    qsort(samples, (size_t)count, sizeof *samples, compare_doubles);
    return samples[(int)(q * (count - 1))];
}

/* One of the arrays that Daemon.publish() in programs.py has published. */
static inline ad_array *open_numbered(ad_client *client, int number) {
    char name[32];
    snprintf(name, sizeof name, "array-%d", number);
    return checked(ad_open(client, name));
}
