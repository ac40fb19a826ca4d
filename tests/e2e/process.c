#include "process.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

pid_t fork_or_fail(void) {
    const pid_t pid = fork();
    if (pid < 0) ck_abort_msg("fork() failed");
    return pid;
}

void child_join(pid_t pid) {
    int status;
    ck_assert_int_eq(waitpid(pid, &status, 0), pid);
    ck_assert_msg(status == 0, "a child failed, with status %#x", status);
}

void child_kill(pid_t pid) {
    int status;
    kill(pid, SIGKILL);
    ck_assert_int_eq(waitpid(pid, &status, 0), pid);
    ck_assert_msg(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL, "a child had ended already");
}

channel channel_open(void) {
    channel c;
    ck_assert_int_eq(pipe(c.ends), 0);
    return c;
}

void channel_send(channel c, const void *data, size_t bytes) {
    if (write(c.ends[1], data, bytes) != (ssize_t)bytes) ck_abort_msg("a pipe is broken");
}

void channel_receive(channel c, void *data, size_t bytes) {
    if (read(c.ends[0], data, bytes) != (ssize_t)bytes) ck_abort_msg("a pipe is broken");
}

void channel_post(channel c) {
    channel_send(c, "", 1);
}

void channel_await(channel c) {
    channel_receive(c, &(char){0}, 1);
}

int64_t scaled(int64_t quick, int64_t full) {
    return getenv("ARRAYD_TEST_SOAK") ? full : quick;
}

void raise_descriptor_limit(void) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

int64_t process_status(pid_t pid, const char *field) {
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", pid);
    FILE *status = MUST(fopen(line, "re"));
    int64_t value = -1;
    const size_t length = strlen(field);
    while (fgets(line, sizeof line, status))
        if (strncmp(line, field, length) == 0 && line[length] == ':')
            value = strtoll(line + length + 1, NULL, 10);
    fclose(status);
    ck_assert_int_ge(value, 0);
    return value;
}

static size_t count_paths(const char *pattern, file_path *last) {
    glob_t found;
    const size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    if (last && count > 0) snprintf(last->text, sizeof last->text, "%s", found.gl_pathv[count - 1]);
    globfree(&found);
    return count;
}

int64_t process_descriptors(pid_t pid) {
    char pattern[64];
    snprintf(pattern, sizeof pattern, "/proc/%d/fd/*", pid);
    return (int64_t)count_paths(pattern, NULL);
}

double process_cpu_seconds(pid_t pid) {
    clockid_t clock;
    struct timespec time = {0};
    ck_assert(clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &time) == 0);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

size_t stored_files(const test_daemon *d, file_path *last) {
    char pattern[sizeof d->dir + 16];
    snprintf(pattern, sizeof pattern, "%s/state/names/*", d->dir);
    return count_paths(pattern, last);
}

ad_array *filled(ad_client *connection, int64_t length, int32_t value, ad_placement placement) {
    return MUST(ad_full(connection, AD_INT32, AD_SHAPE(length), ad_int(value), placement));
}

ad_array *zero_bytes(ad_client *connection, int64_t bytes, ad_placement placement) {
    return ad_alloc(connection, AD_UINT8, AD_SHAPE(bytes), AD_ROW_MAJOR, placement);
}

int32_t uniform_value(const ad_array *x) {
    int32_t *got = download(x);
    const int32_t value = got[0];
    for (int64_t i = 1, size = ad_size_of(x); i < size; i++)
        if (got[i] != value)
            ck_abort_msg("element %lld is %d, not %d", (long long)i, got[i], value);
    free(got);
    return value;
}

ad_array *ones(ad_client *connection, ad_dtype dtype, ad_shape shape) {
    return MUST(ad_broadcast(ad_full(connection, dtype, AD_RANK0, ad_int(1), AD_DEVICE), shape));
}

ad_expr *comparator_of_length(int terms) {
    ad_expr *less = MUST(ad_expr_new());
    const ad_term left = ad_expr_left(less, 0), right = ad_expr_right(less, 0);
    ad_term mixed = left;
    for (int i = 3; i < terms; i++)
        mixed = ad_expr_binary(less, AD_BITWISE_XOR, mixed, right);
    ad_expr_binary(less, AD_LESS, mixed, right);
    return less;
}

void publish_filled(ad_client *connection, const char *name, int64_t length, int32_t value,
                    ad_lifetime lifetime) {
    ad_array *x = filled(connection, length, value, AD_DEVICE);
    OK(ad_publish(name, x, lifetime));
    ad_release(x);
    OK(ad_sync(connection));
}

int32_t published_value(ad_client *connection, const char *name) {
    ad_array *x = MUST(ad_open(connection, name));
    const int32_t value = uniform_value(x);
    ad_release(x);
    OK(ad_sync(connection));
    return value;
}

size_t list_count(ad_client *connection) {
    ad_entry *entries;
    size_t count;
    OK(ad_list(connection, &entries, &count));
    free(entries);
    return count;
}

ad_entry list_entry(ad_client *connection, const char *name) {
    ad_entry *entries, found = {0};
    size_t count;
    OK(ad_list(connection, &entries, &count));
    for (size_t i = 0; i < count; i++)
        if (strcmp(entries[i].name, name) == 0) found = entries[i];
    free(entries);
    ck_assert_str_eq(found.name, name);
    return found;
}

void crash_and_restart(test_daemon *d, ad_client *connection) {
    daemon_kill(d);
    FAILS(ad_sync(connection), AD_NO_DAEMON);
    daemon_start(d);
}
