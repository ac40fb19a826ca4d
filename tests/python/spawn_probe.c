/* Makes the library start a daemon from several threads at once, and fails if this process could
 * tell: by a signal, a child, a fork handler or a descriptor. It holds an inheritable descriptor
 * and odd signal settings, which the daemon must not get. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arrayd.h"

#define THREADS 8

static void require(bool condition, const char *complaint) {
    if (condition) return;
    fprintf(stderr, "%s\n", complaint);
    _exit(EXIT_FAILURE);
}

static void on_fork(void) {
    require(false, "a fork handler ran");
}

static void *visit(void *unused) {
    ad_client *client = ad_connect(NULL);
    require(client && ad_disconnect(client) == AD_OK, ad_last_error()->text);
    return unused;
}

static int open_descriptors(void) {
    int count = 0;
    for (int descriptor = 0; descriptor < 256; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

int main(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGUSR1, SIG_IGN);
    pthread_atfork(on_fork, NULL, NULL);
    require(open("/proc/self/exe", O_RDONLY) >= 0, "no descriptor to offer");
    const int descriptors = open_descriptors();

    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        require(pthread_create(&threads[i], NULL, visit, NULL) == 0, "no thread");
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    sigpending(&signals);
    require(!sigismember(&signals, SIGCHLD), "SIGCHLD was raised");
    require(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD, "a child is left");
    require(open_descriptors() == descriptors, "a descriptor is left");
    return EXIT_SUCCESS;
}
