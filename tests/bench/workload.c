/* bench_workload NAME NUMBER LENGTH... is client NUMBER of a workload, whose requests have that
 * shape. workloads.py has the workloads, and crowd.py says how a client is driven. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common.h"

enum { TOP = 10, MAX_OUTPUTS = 2, INPUTS_BETWEEN_CLIENTS = 5 };

static ad_client *client;

typedef struct session {
    ad_graph *graph; /* or, for search: */
    ad_array *transposed_table;

    ad_shape shape;
    const char *inputs;
    size_t input_bytes;
    int64_t input_count, next_input;

    char *answer; /* the outputs, end to end */
    size_t answer_bytes;
    char **logged; /* for each input, the last answer that went to the log */
    FILE *log;
} session;

static void *allocated(void *memory) {
    require(memory, "no memory");
    return memory;
}

static void download(session *s, int count, ad_array **outputs) {
    size_t bytes[MAX_OUTPUTS] = {0};
    for (int i = 0; i < count; i++)
        bytes[i] = (size_t)ad_size_of(outputs[i]) * ad_dtype_size(ad_dtype_of(outputs[i]));
    s->answer_bytes = bytes[0] + bytes[1];
    if (!s->answer) s->answer = allocated(malloc(s->answer_bytes + 1));
    check(count == 1 ? ad_read(outputs[0], s->answer, bytes[0])
                     : ad_read_together(count, outputs, (void *[]){s->answer, s->answer + bytes[0]},
                                        bytes));
}

static void request(session *s, int64_t input) {
    const char *data = s->inputs + (size_t)input * s->input_bytes;
    ad_array *x = ad_upload(client, AD_FLOAT32, s->shape, data, s->input_bytes);
    ad_array *outputs[MAX_OUTPUTS] = {NULL};
    if (s->graph) {
        check(ad_graph_replay(s->graph, 1, &x, 1, outputs));
    } else {
        ad_array *scores = ad_matmul(x, s->transposed_table);
        check(ad_topk(scores, TOP, -1, AD_DESCENDING, &outputs[0], &outputs[1]));
        ad_release(scores);
    }
    ad_release(x);
    download(s, s->graph ? 1 : 2, outputs);
    ad_release(outputs[0]);
    ad_release(outputs[1]);
}

static void log_if_new(session *s, int64_t input) {
    char **logged = &s->logged[input];
    if (*logged && memcmp(*logged, s->answer, s->answer_bytes) == 0) return;
    if (!*logged) *logged = allocated(malloc(s->answer_bytes));
    memcpy(*logged, s->answer, s->answer_bytes);
    require(fwrite(&input, sizeof input, 1, s->log) && fwrite(*logged, s->answer_bytes, 1, s->log),
            "the log cannot be written");
}

static void run_until(session *s, double deadline) {
    double(*spans)[2] = NULL;
    size_t count = 0, capacity = 0;
    do {
        if (count == capacity)
            spans = allocated(realloc(spans, (capacity = 2 * capacity + 1024) * sizeof *spans));
        const int64_t input = s->next_input++ % s->input_count;
        spans[count][0] = now();
        request(s, input);
        spans[count][1] = now();
        log_if_new(s, input);
    } while (spans[count++][1] < deadline);
    printf("%zu\n", count);
    require(fwrite(spans, sizeof *spans, count, stdout) == count && fflush(stdout) == 0,
            "the times cannot be written");
    free(spans);
}

static void map_inputs(session *s) {
    s->input_bytes = sizeof(float);
    for (int axis = 0; axis < s->shape.rank; axis++)
        s->input_bytes *= (size_t)s->shape.dim[axis];
    const int file = open("inputs", O_RDONLY | O_CLOEXEC);
    require(file >= 0, "the inputs cannot be opened");
    const size_t bytes = (size_t)lseek(file, 0, SEEK_END);
    s->inputs = mmap(NULL, bytes, PROT_READ, MAP_SHARED | MAP_POPULATE, file, 0);
    s->input_count = (int64_t)(bytes / s->input_bytes);
    require(s->inputs != MAP_FAILED && s->input_count > 0, "the inputs cannot be read");
    close(file);
}

static void serve(const char *name, int64_t number, ad_shape shape) {
    session s = {.shape = shape, .next_input = number * INPUTS_BETWEEN_CLIENTS};
    if (strcmp(name, "search") == 0)
        s.transposed_table = checked(ad_permute(open_numbered(client, 0), 2, (const int[]){1, 0}));
    else
        require((s.graph = ad_graph_open(client, name)), ad_last_error()->text);
    map_inputs(&s);
    s.logged = (char **)allocated(calloc((size_t)s.input_count, sizeof *s.logged));
    char path[32];
    snprintf(path, sizeof path, "%d.answers", (int)number);
    require((s.log = fopen(path, "we")), "the log cannot be made");

    for (double deadline; read_number(&deadline);)
        run_until(&s, deadline);

    require(fclose(s.log) == 0, "the log cannot be written");
    for (int64_t i = 0; i < s.input_count; i++)
        free(s.logged[i]);
    free((void *)s.logged);
    free(s.answer);
}

int main(int argc, char **argv) {
    require(argc > 3 && argc <= 3 + AD_MAX_RANK,
            "usage: bench_workload mlp|mix|resnet18|search NUMBER LENGTH...");
    ad_shape shape = {.rank = argc - 3};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dim[axis] = strtoll(argv[3 + axis], NULL, 10);
    client = ad_connect(NULL);
    serve(argv[1], strtoll(argv[2], NULL, 10), shape);
    check(ad_disconnect(client));
    return EXIT_SUCCESS;
}
