/* The per-user daemon, started on demand.
 *
 * A client holds a lock on the socket's directory while it connects. If nothing listens, it makes
 * the socket itself, joins its queue, and starts arrayd with the socket as stdin. So one daemon
 * starts however many clients come, none holds the lock while a GPU starts, and a daemon that fails
 * can tell each of them why. An idle daemon takes the same lock to exit; see listener_bar().
 *
 * The client's lock is held throughout, so fork() in another thread waits and inherits nothing. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client.h"

#define GO_BETWEEN_STACK_BYTES ((size_t)256 << 10)
#define MAX_LOG_BYTES (1 << 20)
#define PRIVATE_FILE (S_IRUSR | S_IWUSR)

typedef struct path {
    char text[PATH_MAX];
} path;

static ad_status cannot(const char *verb, const char *what, int cause, ad_error *err) {
    return fail(err, AD_NO_DAEMON, "cannot %s %s: %s.", verb, what, errno_text(cause).text);
}

static path log_path(const ad_client *client) {
    const char *socket_path = client->address.sun_path;
    path log;
    snprintf(log.text, sizeof log.text, "%.*s.log", (int)(strlen(socket_path) - strlen(".sock")),
             socket_path);
    return log;
}

/* Found at load time, because the library's path may be relative to that moment's directory. */
static char library_path[PATH_MAX];

__attribute__((constructor)) static void find_library(void) {
    Dl_info library;
    if (!dladdr(library_path, &library) || !realpath(library.dli_fname, library_path))
        library_path[0] = '\0';
}

/* The daemon that came with this library, or else a name for the search of PATH. */
static path find_program(void) {
    static const char *const places[] = {"../bin", INSTALLED_LIB_TO_BIN};
    const char *slash = strrchr(library_path, '/');
    for (size_t i = 0; slash && i < COUNT_OF(places); i++) {
        path program;
        snprintf(program.text, sizeof program.text, "%.*s/%s/arrayd", (int)(slash - library_path),
                 library_path, places[i]);
        if (access(program.text, X_OK) == 0) return program;
    }
    return (path){"arrayd"};
}

typedef struct launch {
    char *arguments[4];
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
} launch;

/* Its exit status is an errno value. */
static int go_between(void *argument) {
    const launch *l = argument;
    pid_t unused;
    return posix_spawnp(&unused, l->arguments[0], &l->files, &l->attributes, l->arguments, environ);
}

/* The daemon must not be this process's child, so a short-lived process starts it and leaves it to
 * init. fork() will not do for that one: it runs fork handlers, copies the page tables and ends in
 * a SIGCHLD. A clone with no exit signal does none of those, and the program's wait() cannot see
 * it. It borrows this thread's memory, so it runs with signals blocked. Returns 0 or an errno
 * value. */
static int spawn_orphan(launch *l) {
    char *stack = mmap(NULL, GO_BETWEEN_STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED) return errno;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const pid_t pid = clone(go_between, stack + GO_BETWEEN_STACK_BYTES, CLONE_VM | CLONE_VFORK, l);
    int status = 0;
    const int cause = pid < 0 || waitpid(pid, &status, __WCLONE) < 0 ? errno : WEXITSTATUS(status);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    munmap(stack, GO_BETWEEN_STACK_BYTES);
    return cause;
}

/* The daemon gets a session of its own, and none of this process's descriptors or signal settings.
 */
static int spawn(ad_client *client, char *program, int listening) {
    const path log = log_path(client);
    struct stat about;
    const int keep = stat(log.text, &about) == 0 && about.st_size > MAX_LOG_BYTES ? O_TRUNC : 0;
    launch l = {{program, "--gpu", client->own_gpu}};
    sigset_t signals;
    posix_spawn_file_actions_init(&l.files);
    posix_spawnattr_init(&l.attributes);
    posix_spawnattr_setflags(&l.attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&l.attributes, &signals);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&l.attributes, &signals);
    int cause = posix_spawn_file_actions_adddup2(&l.files, listening, STDIN_FILENO);
    if (!cause)
        cause = posix_spawn_file_actions_addopen(
            &l.files, STDOUT_FILENO, log.text, O_WRONLY | O_CREAT | O_APPEND | keep, PRIVATE_FILE);
    if (!cause) cause = posix_spawn_file_actions_adddup2(&l.files, STDOUT_FILENO, STDERR_FILENO);
    if (!cause) cause = posix_spawn_file_actions_addclosefrom_np(&l.files, STDERR_FILENO + 1);
    if (!cause) cause = posix_spawn_file_actions_addchdir_np(&l.files, "/");
    if (!cause) cause = spawn_orphan(&l);
    posix_spawn_file_actions_destroy(&l.files);
    posix_spawnattr_destroy(&l.attributes);
    return cause;
}

static ad_status start_on(ad_client *client, int listening, ad_error *err) {
    const char *socket_path = client->address.sun_path;
    unlink(socket_path);
    if (bind(listening, (const struct sockaddr *)&client->address, sizeof client->address) != 0 ||
        listen(listening, SOMAXCONN) != 0)
        return cannot("listen on", socket_path, errno, err);
    int cause = link_dial(client);
    if (cause) return cannot("connect to", socket_path, cause, err);

    path program = find_program();
    if (!(cause = spawn(client, program.text, listening))) return AD_OK;
    error_set(err, AD_NO_DAEMON, "no daemon is running, and %s could not be started: %s.",
              program.text, errno_text(cause).text);
    error_hint(err, AD_FIX_NONE,
               "Install arrayd, put it on PATH, or set ARRAYD_SOCKET to a daemon's socket.");
    link_end(client, err);
    return AD_NO_DAEMON;
}

static ad_status dial_or_start(ad_client *client, bool *started, ad_error *err) {
    const int cause = link_dial(client);
    if (!cause) return AD_OK;
    if (cause != ENOENT && cause != ECONNREFUSED)
        return cannot("connect to", client->address.sun_path, cause, err);
    const int listening = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listening < 0) return cannot("make", "a socket", errno, err);
    *started = true;
    const ad_status status = start_on(client, listening, err);
    close(listening);
    return status;
}

/* Under /tmp another user could have made the directory first, to pose as the daemon. */
static ad_status lock_private(int directory, const char *name, ad_error *err) {
    struct stat about;
    if (fstat(directory, &about) != 0 || about.st_uid != geteuid() ||
        (about.st_mode & (S_IRWXG | S_IRWXO)))
        return fail_hint(err, AD_NO_DAEMON,
                         "Remove it, or set XDG_RUNTIME_DIR to a directory of your own.",
                         "%s is not private to this user, so no daemon there is trusted.", name);
    return TEMP_FAILURE_RETRY(flock(directory, LOCK_EX)) == 0 ? AD_OK
                                                              : cannot("lock", name, errno, err);
}

ad_status own_daemon_dial(ad_client *client, bool *started, ad_error *err) {
    struct sockaddr_un copy = client->address;
    const char *name = dirname(copy.sun_path);
    if (mkdir(name, S_IRWXU) != 0 && errno != EEXIST) return cannot("make", name, errno, err);
    const int directory = open(name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0) return cannot("open", name, errno, err);
    ad_status status = lock_private(directory, name, err);
    if (status == AD_OK) status = dial_or_start(client, started, err);
    close(directory);
    return status;
}

/* The daemon reports its own failures over the socket. This is for the loader's, and for crashes.
 */
void own_daemon_explain(const ad_client *client, ad_error *err) {
    const path log = log_path(client);
    FILE *file = fopen(log.text, "re");
    char line[512], last[sizeof line] = "";
    while (file && fgets(line, sizeof line, file))
        snprintf(last, sizeof last, "%.*s", (int)strcspn(line, "\n"), line);
    if (file) fclose(file);
    error_set(err, AD_NO_DAEMON, "arrayd ended while starting. Its log ends: %s", last);
    error_hint(err, AD_FIX_NONE, "See %s.", log.text);
}
