/* bench_sharing WHAT [ARGUMENT...] prints arrayd's figure in seconds, and its peer's if it
 * has one. Where there is a peer the two take turns, so that they meet the same load. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#define MAX_SAMPLES 20000
#define MATMUL_SIDE 8192

typedef struct samples {
    int count;
    double seconds[MAX_SAMPLES];
} samples;

static samples ours, peer;

static void record(samples *s, double start) {
    s->seconds[s->count++] = now() - start;
}

static void print_quantiles(double q) {
    for (int side = 0; side < 2; side++) {
        samples *s = side == 0 ? &ours : &peer;
        if (s->count > 0) reply(quantile(s->seconds, s->count, q));
    }
}

static ad_array *sevens(ad_client *client, int64_t bytes) {
    return ad_full(client, AD_UINT8, AD_SHAPE(bytes), ad_int(7), AD_DEVICE);
}

static void require_last(const ad_array *x, uint8_t expected) {
    uint8_t last = 0;
    check(ad_read_range(x, x ? ad_size_of(x) - 1 : 0, 1, &last));
    require(last == expected, "the answer is wrong");
}

/* The peer is a sync with nothing to wait for. */
static void time_taking(ad_client *giver, bool by_token, int64_t bytes) {
    ad_client *taker = ad_connect(NULL);
    ad_array *x = sevens(giver, bytes);
    check(ad_publish("taken", x, AD_TRANSIENT));
    for (int i = 0; i < 2000; i++) {
        ad_token token;
        if (by_token) check(ad_share(x, AD_ACCESS_READ, 0, &token));
        double start = 0;
        for (int turn = 0; turn < 2; turn++) { /* the first wakes the daemon's thread */
            start = now();
            check(ad_sync(taker));
        }
        record(&peer, start);
        start = now();
        ad_array *taken = by_token ? ad_attach(taker, &token) : ad_open(taker, "taken");
        record(&ours, start);
        require_last(taken, 7);
        ad_release(taken);
    }
    check(ad_remove(giver, "taken"));
    check(ad_disconnect(taker));
    print_quantiles(0.5);
}

static void time_fork(ad_client *client, int arrays) {
    ad_array *x = NULL;
    int result[2];
    for (int i = 0; i < arrays; i++)
        x = sevens(client, 1024);
    require(pipe(result) == 0, "no pipe");
    for (int i = 0; i < 101; i++) {
        check(ad_sync(client));
        const double start = now();
        if (fork() == 0) {
            require_last(ad_sort(x, 0, AD_ASCENDING), 7);
            const double seconds = now() - start;
            check(ad_disconnect(client));
            _exit(write(result[1], &seconds, sizeof seconds) < 0);
        }
        int status;
        require(wait(&status) > 0 && status == 0 &&
                    read(result[0], &ours.seconds[ours.count++], sizeof(double)) > 0,
                "the child failed");
    }
    print_quantiles(0.5);
}

/* The peer writes the same bytes to a new file on the same disk, and syncs it. */
static void time_publish(ad_client *client, int64_t bytes, const char *file_path) {
    uint8_t *data = malloc((size_t)bytes);
    require(data, "no memory");
    for (int64_t i = 0; i < bytes; i++)
        data[i] = (uint8_t)((uint64_t)i * i * 2654435761U >> 24);
    ad_array *x = ad_upload(client, AD_UINT8, AD_SHAPE(bytes), data, (size_t)bytes);
    for (int i = 0; i < 7; i++) {
        double start = now();
        check(ad_publish("stored", x, AD_DURABLE));
        record(&ours, start);
        ad_array *stored = ad_open(client, "stored");
        require_last(stored, data[bytes - 1]);
        ad_release(stored);
        check(ad_remove(client, "stored"));

        start = now();
        const int file = open(file_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        require(write(file, data, (size_t)bytes) == bytes && fsync(file) == 0, "the disk failed");
        record(&peer, start);
        close(file);
        unlink(file_path);
    }
    free(data);
    print_quantiles(0.5);
}

static void disturb(bool by_matmul, int started) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    ad_client *client = ad_connect(NULL);
    const ad_shape shape = by_matmul ? AD_SHAPE(MATMUL_SIDE, MATMUL_SIDE) : AD_SHAPE(4, 4);
    ad_array *x = ad_full(client, AD_FLOAT32, shape, ad_int(1), AD_DEVICE);
    ad_release(ad_matmul(x, x));
    check(ad_sync(client));
    require(write(started, "", 1) == 1, "no pipe");
    for (ad_array *y; (y = ad_matmul(x, x));)
        ad_release(y);
    check(ad_last_error()->code);
}

static void time_small_requests(ad_array *x, samples *s, int count) {
    for (int i = 0; i < count; i++) {
        const double start = now();
        check(ad_fill(x, ad_int(i % 256)));
        require_last(x, (uint8_t)i);
        record(s, start);
    }
}

/* The peer is the same request with the daemon idle. */
static void time_beside(ad_client *client, bool matmuls) {
    const int count = matmuls ? 200 : MAX_SAMPLES / 5;
    ad_array *x = sevens(client, 16);
    int started[2];
    for (int turn = 0; turn < 5; turn++) {
        ad_info info;
        do
            check(ad_get_info(client, &info));
        while (info.connections > 1);
        time_small_requests(x, &peer, count);

        require(pipe(started) == 0, "no pipe");
        const pid_t neighbour = fork();
        if (neighbour == 0) disturb(matmuls, started[1]);
        close(started[1]);
        require(neighbour > 0 && read(started[0], &(char){0}, 1) == 1, "the neighbour failed");
        close(started[0]);
        time_small_requests(x, &ours, count);
        int status;
        kill(neighbour, SIGKILL);
        require(wait(&status) > 0 && WIFSIGNALED(status), "the neighbour failed");
    }
    print_quantiles(0.99);
}

int main(int argc, char **argv) {
    require(argc >= 2, "usage: bench_sharing open BYTES | attach BYTES | fork ARRAYS | "
                       "publish BYTES FILE | flood | matmuls");
    const char *what = argv[1];
    const int64_t amount = argc > 2 ? strtoll(argv[2], NULL, 10) : 1;
    require(amount > 0, "the amount must be positive");
    ad_client *client = ad_connect(NULL);
    if (strcmp(what, "open") == 0 || strcmp(what, "attach") == 0)
        time_taking(client, what[0] == 'a', amount);
    else if (strcmp(what, "fork") == 0)
        time_fork(client, (int)amount);
    else if (strcmp(what, "publish") == 0 && argc == 4)
        time_publish(client, amount, argv[3]);
    else if (strcmp(what, "flood") == 0 || strcmp(what, "matmuls") == 0)
        time_beside(client, what[0] == 'm');
    else
        require(false, "no such measurement");
    check(ad_disconnect(client));
    return EXIT_SUCCESS;
}
