/* A plan for making calls fail. It lives in a file that the test, its children and the daemon all
 * map, so one count runs on through forks and restarts. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

#define PLAN_VARIABLE "ARRAYD_TEST_FAULT_PLAN" /* tells the daemon the file's path */
#define MAX_EVENTS 512

typedef enum fault_kind {
    FAULT_NONE,
    FAULT_DAEMON_MEMORY, /* also mappings, threads and sockets */
    FAULT_CLIENT_MEMORY,
    FAULT_DISK
} fault_kind;

typedef enum event_kind {
    EVENT_WRITE,  /* to the file `inode` */
    EVENT_SYNC,   /* of the file or directory `inode` */
    EVENT_RENAME, /* of `inode`, into `directory` */
    EVENT_MKDIR,  /* in `directory` */
    EVENT_REPLY
} event_kind;

typedef struct event {
    event_kind kind;
    ino_t inode, directory;
} event;

typedef struct fault_plan {
    _Atomic fault_kind kind; /* set last */
    int cause;               /* an errno value */
    long first;              /* the call of that kind which fails, counted from 1 */
    bool lasting;            /* every later one fails too */
    atomic_long calls;
    char failed_call[24]; /* the name of the first */

    /* What the daemon has done, if it is asked to say. */
    atomic_bool tracing;
    atomic_int event_count;
    event events[MAX_EVENTS];
} fault_plan;

/* The test sets the client library's. */
__attribute__((visibility("default"))) extern fault_plan *active_plan;
