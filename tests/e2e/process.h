/* Tests of several processes: children, pipes between them, and what the daemon holds. */
#pragma once

#include <unistd.h>

#include "daemon.h"

#define MIB (INT64_C(1) << 20)

/* CHILD(pid) { ... } runs the block in a child, where assertions work, and goes on past it. */
#define CHILD(pid) for ((pid) = fork_or_fail(); (pid) == 0; _exit(0), (pid) = -1)
pid_t fork_or_fail(void);
void child_join(pid_t pid); /* asserts that it reached the end of its block */
void child_kill(pid_t pid);

/* A pipe, for handing over a value or a turn. */
typedef struct channel {
    int ends[2];
} channel;

channel channel_open(void);
void channel_send(channel c, const void *data, size_t bytes);
void channel_receive(channel c, void *data, size_t bytes);
void channel_post(channel c);
void channel_await(channel c);

/* `full` under tests/soak, and `quick` otherwise. */
int64_t scaled(int64_t quick, int64_t full);

void raise_descriptor_limit(void);

/* From /proc: a figure in a process's status, such as "Threads" or "VmRSS" (in KiB). */
int64_t process_status(pid_t pid, const char *field);
int64_t process_descriptors(pid_t pid);
double process_cpu_seconds(pid_t pid);

/* The paths in the daemon's directory of stored files; the last in order goes to `last`. */
typedef struct file_path {
    char text[256];
} file_path;

size_t stored_files(const test_daemon *d, file_path *last); /* `last` may be NULL */

/* `length` int32 elements, all `value`. */
ad_array *filled(ad_client *connection, int64_t length, int32_t value, ad_placement placement);
ad_array *zero_bytes(ad_client *connection, int64_t bytes, ad_placement placement); /* or NULL */

/* Asserts that all elements of an int32 array are equal, and gives their value. */
int32_t uniform_value(const ad_array *x);

/* A view of one element, so it takes no memory whatever its shape. */
ad_array *ones(ad_client *connection, ad_dtype dtype, ad_shape shape);

/* A comparator of integers with `terms` terms. With an odd number it means left < right. */
ad_expr *comparator_of_length(int terms);

void publish_filled(ad_client *connection, const char *name, int64_t length, int32_t value,
                    ad_lifetime lifetime);
int32_t published_value(ad_client *connection, const char *name);
size_t list_count(ad_client *connection);
ad_entry list_entry(ad_client *connection, const char *name); /* asserts that it is listed */

/* Kills and starts the daemon. The client meets the broken connection, so its next call works. */
void crash_and_restart(test_daemon *d, ad_client *connection);
