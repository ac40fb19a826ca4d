#include "daemon.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_ARGUMENTS 32
#define POLL_MICROSECONDS 2000
#define MAX_POLLS 30000

static test_daemon shared;

bool backend_is(const char *name) {
    const char *chosen = getenv("ARRAYD_TEST_BACKEND");
    return strcmp(chosen ? chosen : "cpu", name) == 0;
}

/* Tests are in BUILD/tests/bin, wherever the build has been moved to. */
const char *build_path(const char *relative) {
    static char path[2 * PATH_MAX];
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0) abort();
    snprintf(path, sizeof path, "%s/%s", dirname(dirname(dirname(self))), relative);
    return path;
}

/* The daemon loads the first libarrayd-cuda.so that it finds. */
static void substitute_module(const char *directory) {
    char path[4 * PATH_MAX];
    const char *rest = getenv("LD_LIBRARY_PATH");
    snprintf(path, sizeof path, "%s%s%s", build_path(directory), rest ? ":" : "", rest ? rest : "");
    setenv("LD_LIBRARY_PATH", path, 1);
}

static void become_daemon(const test_daemon *d) {
    char state[sizeof d->dir + 8], log[sizeof d->dir + 8];
    snprintf(state, sizeof state, "%s/state", d->dir);
    snprintf(log, sizeof log, "%s/log", d->dir);
    const char *arguments[MAX_ARGUMENTS] = {"arrayd",
                                            "--socket",
                                            d->socket,
                                            "--state-dir",
                                            state,
                                            "--device",
                                            backend_is("cpu") ? "cpu" : "cuda"};
    for (int i = 0; d->flags && d->flags[i]; i++)
        arguments[7 + i] = d->flags[i];
    if (backend_is("deferred")) substitute_module("tests/deferred");
    if (backend_is("sim")) substitute_module("tests/sim");
    for (int i = 0; d->environment && d->environment[i]; i++)
        putenv((char *)d->environment[i]);
    dup2(open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644), STDERR_FILENO);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    execv(build_path(d->program ? d->program : "bin/arrayd"), (char *const *)arguments);
    _exit(EXIT_FAILURE);
}

static void show_log(const test_daemon *d) {
    char line[1024];
    snprintf(line, sizeof line, "%s/log", d->dir);
    FILE *log = fopen(line, "re");
    while (log && fgets(line, sizeof line, log))
        fputs(line, stderr);
    if (log) fclose(log);
}

int daemon_try_start(test_daemon *d) {
    if (!d->dir[0]) {
        snprintf(d->dir, sizeof d->dir, "/tmp/arrayd-test-XXXXXX");
        if (!mkdtemp(d->dir) || chmod(d->dir, 0755) != 0) return -1; /* other users connect too */
        snprintf(d->socket, sizeof d->socket, "%s/socket", d->dir);
    }
    d->pid = fork();
    if (d->pid == 0) become_daemon(d);
    int status = 0;
    for (int polls = 0; d->pid > 0 && polls < MAX_POLLS && waitpid(d->pid, &status, WNOHANG) == 0;
         polls++) {
        ad_client *probe = ad_connect(d->socket);
        if (probe) return ad_disconnect(probe) == AD_OK ? 0 : -1;
        usleep(POLL_MICROSECONDS);
    }
    return status ? status : -1;
}

/* These two also run outside any test, where Check's assertions cannot. */
static bool try_start(test_daemon *d) {
    const bool started = daemon_try_start(d) == 0;
    if (!started) show_log(d);
    return started;
}

static bool try_stop(test_daemon *d) {
    kill(d->pid, SIGTERM);
    const int status = daemon_wait(d);
    if (status != 0) show_log(d);
    return status == 0;
}

void daemon_start(test_daemon *d) {
    ck_assert_msg(try_start(d), "the daemon did not start");
}

void daemon_stop(test_daemon *d) {
    ck_assert_msg(try_stop(d), "the daemon did not stop cleanly");
}

int daemon_wait(test_daemon *d) {
    int status = -1;
    waitpid(d->pid, &status, 0);
    d->pid = 0;
    return status;
}

void daemon_kill(test_daemon *d) {
    kill(d->pid, SIGKILL);
    daemon_wait(d);
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *where) {
    (void)about, (void)kind, (void)where;
    return remove(path);
}

void daemon_remove(test_daemon *d) {
    if (d->pid > 0) daemon_stop(d);
    nftw(d->dir, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

ad_client *daemon_connect(const test_daemon *d) {
    return MUST(ad_connect(d->socket));
}

const test_daemon *shared_daemon(void) {
    return &shared;
}

ad_client *client(void) {
    static ad_client *connection;
    if (!connection) connection = daemon_connect(&shared);
    return connection;
}

int test_suite_start(void) {
    glob_t gpus;
    const bool has_gpu = glob("/dev/nvidia[0-9]*", 0, NULL, &gpus) == 0;
    globfree(&gpus);
    if ((backend_is("cuda") && !has_gpu) ||
        (backend_is("sim") && access(build_path("tests/sim/libarrayd-cuda.so"), F_OK) != 0)) {
        puts(backend_is("sim") ? "Skipped: the simulator needs the CUDA headers."
                               : "Skipped: there is no GPU.");
        return EXIT_SKIPPED;
    }
    return try_start(&shared) ? EXIT_SUCCESS : EXIT_FAILURE;
}

int test_suite_stop(void) {
    const bool clean = try_stop(&shared);
    daemon_remove(&shared);
    if (!clean) puts("The daemon did not stop cleanly.");
    return clean ? EXIT_SUCCESS : EXIT_FAILURE;
}

void poll_again(int polls, const char *condition, const char *file, int line) {
    ck_assert_msg(polls < MAX_POLLS, "%s:%d: never true: %s", file, line, condition);
    usleep(POLL_MICROSECONDS);
}
