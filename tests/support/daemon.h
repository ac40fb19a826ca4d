/* The real daemon over a real socket, for end-to-end tests.
 *
 * $ARRAYD_TEST_BACKEND chooses what serves AD_DEVICE: cpu (the default), deferred (the CPU behind
 * tests/deferred), sim (the CUDA back end on tests/sim) or cuda. With no GPU, cuda is skipped. One
 * daemon serves a whole executable, and must stop cleanly afterwards. */
#pragma once

#include <string.h>
#include <sys/types.h>

#include "arrayd.h"
#include "test.h"

#define LENGTH_OF(array) (sizeof(array) / sizeof((array)[0]))

typedef struct test_daemon {
    pid_t pid;
    char dir[64]; /* holds the socket, and the state directory "state" */
    char socket[96];
    const char *const *flags;       /* extra arguments, ending in NULL; or NULL */
    const char *const *environment; /* extra NAME=VALUE settings, likewise */
    const char *program;            /* within the build; or NULL for bin/arrayd */
} test_daemon;

/* For a test that needs a daemon of its own. Set `flags` and `environment`, and zero the rest. */
void daemon_start(test_daemon *d); /* again after a kill or a stop, it keeps the directory */
void daemon_stop(test_daemon *d);  /* by SIGTERM; asserts that it exits with 0 */
void daemon_kill(test_daemon *d);
int daemon_wait(test_daemon *d);      /* for it to exit by itself; gives waitpid()'s status */
void daemon_remove(test_daemon *d);   /* stops it if it is running, and deletes the directory */
int daemon_try_start(test_daemon *d); /* 0 once it answers; else waitpid()'s status, or -1 */
ad_client *daemon_connect(const test_daemon *d);

bool backend_is(const char *name);
const char *build_path(const char *relative); /* valid until the next call */

const test_daemon *shared_daemon(void);
ad_client *client(void); /* this test's connection to it */

#define OK(call) ck_assert_msg((call) == AD_OK, "%s: %s", #call, ad_last_error()->text)

/* Evaluates to a call's array or client, asserting that it is not NULL. */
#define MUST(call) ((__typeof__(call))must((call), #call, __FILE__, __LINE__))
void *must(void *result, const char *call, const char *file, int line);

/* Asserts that a call which returns a status, or one which returns a pointer, fails with `code`. */
#define FAILS(call, code) assert_failed((call) == (code), (code), #call, __FILE__, __LINE__)
#define REFUSED(call, code) assert_failed((call) == NULL, (code), #call, __FILE__, __LINE__)
void assert_failed(bool failed, ad_status code, const char *call, const char *file, int line);

#define ERROR_SAYS(part)                                                           \
    ck_assert_msg(strstr(ad_last_error()->text, part), "'%s' is not in: %s", part, \
                  ad_last_error()->text)

/* Polls for what another process does in its own time. The deadline only catches hangs. */
#define EVENTUALLY(condition)                  \
    for (int polls = 0; !(condition); polls++) \
    poll_again(polls, #condition, __FILE__, __LINE__)
void poll_again(int polls, const char *condition, const char *file, int line);

ad_info info_of(ad_client *connection);

/* 0, 1, 2, ... in row-major order, on the device. */
ad_array *ramp(ad_client *connection, ad_dtype dtype, ad_shape shape);

/* The elements in row-major order, in memory that the caller frees. */
void *download(const ad_array *x);

/* Asserts the elements of a real array, compared as doubles: ASSERT_VALUES(x, 1, 2, 3). */
#define ASSERT_VALUES(x, ...)                                                                     \
    assert_values((x), (const double[]){__VA_ARGS__}, LENGTH_OF(((const double[]){__VA_ARGS__})), \
                  __FILE__, __LINE__)
void assert_values(const ad_array *x, const double *expected, size_t count, const char *file,
                   int line);

#define ASSERT_SHAPE(x, shape) assert_shape((x), (shape), __FILE__, __LINE__)
void assert_shape(const ad_array *x, ad_shape expected, const char *file, int line);
