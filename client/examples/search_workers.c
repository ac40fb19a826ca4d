/* Forked workers search one published table while their parent republishes it. It is large enough
 * that the daemon serves their queries together; see docs/search.md.
 *
 * Each version holds the same items in another order, so a worker that mixed one version's vectors
 * with another's labels would find the wrong item. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <arrayd.h>

enum { WIDTH = 32, ITEMS = 1 << 15, WORKERS = 4, LAST_GENERATION = 5 };
enum { VECTORS, LABELS, GENERATION, MEMBERS };

static const char *const members[MEMBERS] = {"vectors", "labels", "generation"};
static char name[32];

static void check(ad_status status) {
    if (status == AD_OK) return;
    fprintf(stderr, "%s\n", ad_last_error()->text);
    exit(EXIT_FAILURE);
}

static void release_all(ad_array **arrays, int count) {
    for (int i = 0; i < count; i++)
        ad_release(arrays[i]);
}

static void embed(int32_t item, float *vector) {
    for (int bit = 0; bit < WIDTH; bit++)
        vector[bit] = item >> bit & 1 ? 1.0F : -1.0F;
}

static void publish(ad_client *client, int32_t generation) {
    static float vectors[ITEMS][WIDTH];
    static int32_t labels[ITEMS];
    for (int32_t row = 0; row < ITEMS; row++) {
        labels[row] = (row + 97 * generation) % ITEMS;
        embed(labels[row], vectors[row]);
    }
    ad_array *table[MEMBERS] = {
        ad_upload(client, AD_FLOAT32, AD_SHAPE(ITEMS, WIDTH), vectors, sizeof vectors),
        ad_upload(client, AD_INT32, AD_SHAPE(ITEMS), labels, sizeof labels),
        ad_upload(client, AD_INT32, AD_RANK0, &generation, sizeof generation)};
    check(ad_publish_group(name, MEMBERS, members, table, AD_DURABLE));
    release_all(table, MEMBERS);
}

static int32_t nearest(ad_client *client, ad_array **table, const float *vector) {
    ad_array *query =
        ad_upload(client, AD_FLOAT32, AD_SHAPE(WIDTH), vector, WIDTH * sizeof *vector);
    ad_array *scores = ad_matmul(table[VECTORS], query), *best;
    int64_t row;
    int32_t label;
    check(ad_topk(scores, 1, 0, AD_DESCENDING, NULL, &best));
    release_all((ad_array *[]){query, scores}, 2); /* so the scores need never be stored */
    check(ad_read(best, &row, sizeof row));
    check(ad_read_range(table[LABELS], row, 1, &label));
    ad_release(best);
    return label;
}

/* `client` and `table` are inherited: a worker connects to nothing and loads nothing. */
static int work(ad_client *client, ad_array **table, int32_t item) {
    for (int32_t generation = 0; generation < LAST_GENERATION; item = (item * 5 + 1) % ITEMS) {
        bool current;
        check(ad_is_current(table[VECTORS], &current));
        if (!current) {
            release_all(table, MEMBERS);
            check(ad_open_group(client, name, MEMBERS, members, table));
            check(ad_read(table[GENERATION], &generation, sizeof generation));
        }
        float vector[WIDTH];
        embed(item, vector);
        if (nearest(client, table, vector) != item) return EXIT_FAILURE;
    }
    check(ad_disconnect(client));
    return EXIT_SUCCESS;
}

int main(void) {
    snprintf(name, sizeof name, "example-table-%d", (int)getpid());
    ad_client *client = ad_connect(NULL);
    ad_array *table[MEMBERS];
    publish(client, 0);
    check(ad_open_group(client, name, MEMBERS, members, table));
    for (int worker = 0; worker < WORKERS; worker++)
        if (fork() == 0) return work(client, table, worker);
    release_all(table, MEMBERS);

    for (int32_t generation = 1; generation <= LAST_GENERATION; generation++)
        publish(client, generation);

    int right = 0;
    for (int status; wait(&status) > 0;)
        right += status == 0;
    printf("%d of %d workers found every item\n", right, WORKERS);
    check(ad_remove(client, name));
    check(ad_disconnect(client));
    return right == WORKERS ? EXIT_SUCCESS : EXIT_FAILURE;
}
