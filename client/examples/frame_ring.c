/* A producer hands frames to consumers through a ring of shared device arrays.
 *
 * The pixels cross once, from the producer to the device. Only a token and then one byte a frame
 * pass between the processes, which could as well be unrelated ones. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <arrayd.h>

enum { SLOTS = 3, PIXELS = 120 * 160, FRAMES = 24, CONSUMERS = 2 };

static void check(ad_status status) {
    if (status == AD_OK) return;
    fprintf(stderr, "%s\n", ad_last_error()->text);
    exit(EXIT_FAILURE);
}

static void tell(int peer, const void *message, size_t bytes) {
    if (send(peer, message, bytes, MSG_NOSIGNAL) != (ssize_t)bytes) exit(EXIT_FAILURE);
}

static void hear(int peer, void *message, size_t bytes) {
    if (recv(peer, message, bytes, MSG_WAITALL) != (ssize_t)bytes) exit(EXIT_FAILURE);
}

static int consume(int producer) {
    ad_client *client = ad_connect(NULL);
    ad_token token;
    hear(producer, &token, sizeof token);
    ad_array *ring = ad_attach(client, &token);

    double total = 0;
    for (int i = 0; i < FRAMES; i++) {
        unsigned char slot;
        double brightness;
        hear(producer, &slot, 1);
        ad_array *frame = ad_index(ring, 0, slot), *median = ad_median(frame, 0, AD_NAN_PROPAGATE);
        /* The read waits for the work on the frame, as ad_sync() would. Then the slot is free. */
        check(ad_read(median, &brightness, sizeof brightness));
        tell(producer, &slot, 1);
        total += brightness;
        ad_release(frame);
        ad_release(median);
    }
    printf("%d frames, mean brightness %g\n", FRAMES, total / FRAMES);
    check(ad_disconnect(client));
    return EXIT_SUCCESS;
}

static void produce(const int *consumers) {
    ad_client *client = ad_connect(NULL);
    ad_array *ring = ad_alloc(client, AD_UINT8, AD_SHAPE(SLOTS, PIXELS), AD_ROW_MAJOR, AD_DEVICE);
    for (int c = 0; c < CONSUMERS; c++) {
        ad_token token; /* each works once */
        check(ad_share(ring, AD_ACCESS_READ, 0, &token));
        tell(consumers[c], &token, sizeof token);
    }
    for (int i = 0; i < FRAMES + SLOTS; i++) {
        unsigned char slot = (unsigned char)(i % SLOTS), freed, pixels[PIXELS];
        for (int c = 0; i >= SLOTS && c < CONSUMERS; c++)
            hear(consumers[c], &freed, 1);
        if (i >= FRAMES) continue;

        memset(pixels, 10 * i, sizeof pixels); /* the camera */
        check(ad_write_range(ring, slot * PIXELS, PIXELS, pixels));
        check(ad_sync(client));
        for (int c = 0; c < CONSUMERS; c++)
            tell(consumers[c], &slot, 1);
    }
    check(ad_disconnect(client));
}

int main(void) {
    int consumers[CONSUMERS], finished = 0;
    for (int c = 0; c < CONSUMERS; c++) {
        int ends[2];
        if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) return EXIT_FAILURE;
        consumers[c] = ends[0];
        if (fork() == 0) {
            for (int inherited = 0; inherited <= c; inherited++)
                close(consumers[inherited]);
            return consume(ends[1]);
        }
        close(ends[1]);
    }
    produce(consumers);
    for (int status; wait(&status) > 0;)
        finished += status == 0;
    return finished == CONSUMERS ? EXIT_SUCCESS : EXIT_FAILURE;
}
