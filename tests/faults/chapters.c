/* Client code for trials: ops, data, tokens and fork. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "trial.h"

#define FRAME_FLOATS 4000       /* goes in a frame, which must grow for it */
#define STAGED_FLOATS (9 << 17) /* goes through the staging buffer, in three pieces */

/* 0, 1, 2, ... with the last axis reversed, so that it is neither dense nor sorted. */
static ad_array *sample(ad_dtype dtype, ad_shape shape, ad_placement where) {
    int64_t size = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        size *= shape.dim[axis];
    const ad_array *flat =
        KEEP(ad_arange(subject, dtype, ad_int(0), ad_int(size), ad_int(1), where));
    return KEEP(ad_flip(KEEP(ad_reshape(flat, shape, AD_ROW_MAJOR, AD_COPY_NEVER)), -1));
}

static void views_and_copies(ad_placement where) {
    ad_array *x = sample(AD_INT32, AD_SHAPE(3, 4), where);
    const ad_array *turned = KEEP(ad_permute(x, 2, (const int[]){1, 0}));
    EXPECT(ad_broadcast(KEEP(ad_index(turned, 0, 1)), AD_SHAPE(2, 3)));
    EXPECT(ad_reshape(turned, AD_SHAPE(12), AD_ROW_MAJOR, AD_COPY_IF_NEEDED));
    EXPECT(ad_reinterpret(KEEP(ad_cast(turned, AD_FLOAT16)), AD_UINT8));
    EXPECT(ad_to(turned, where == AD_HOST ? AD_DEVICE : AD_HOST));
    EXPECT(ad_full(subject, AD_COMPLEX64, AD_SHAPE(5), ad_complex(1, 2), where));
}

/* A write that fails leaves the old values or poison, and never a part of the new. */
static void writes(ad_placement where) {
    ad_array *x = sample(AD_FLOAT32, AD_SHAPE(3, 4), where);
    expect("the sample", x);
    const bool assigned = PASSED(ad_assign(x, KEEP(ad_flip(x, 0))));
    expect(assigned ? "the sample upside down" : "the sample", x);

    ad_array *y = KEEP(ad_alloc(subject, AD_FLOAT32, AD_SHAPE(3, 4), AD_COLUMN_MAJOR, where));
    expect("zeros", y);
    const ad_array *far =
        sample(AD_FLOAT32, AD_SHAPE(3, 4), where == AD_HOST ? AD_DEVICE : AD_HOST);
    const bool transferred = PASSED(ad_transfer(y, far));
    expect(transferred ? "the sample" : "zeros", y);
    const bool filled = PASSED(ad_fill(y, ad_int(7)));
    expect(filled ? "sevens" : transferred ? "the sample" : "zeros", y);
}

static void products(ad_placement where) {
    const ad_array *a = sample(AD_FLOAT32, AD_SHAPE(2, 3, 3), where);
    const ad_array *b = sample(AD_INT8, AD_SHAPE(3, 3), where);
    EXPECT(ad_matmul(a, b));
    EXPECT(ad_matmul(b, b));
    const ad_conv_options options = {.pad_low = {1}, .flip = true};
    EXPECT(ad_conv_bias(a, a, sample(AD_FLOAT16, AD_SHAPE(2), where), &options));
}

static void expect_pair(ad_status status, ad_array *pair[2], const char *first,
                        const char *second) {
    if (!PASSED(status)) {
        INSIST(!pair[0] && !pair[1]);
        return;
    }
    expect(first, KEEP(pair[0]));
    expect(second, KEEP(pair[1]));
}

static void selections(ad_placement where) {
    const ad_array *x = sample(AD_FLOAT32, AD_SHAPE(2, 300), where);
    ad_array *pair[2];
    expect_pair(ad_topk(x, 3, 1, AD_DESCENDING, &pair[0], &pair[1]), pair, "top", "top's places");
    EXPECT(ad_median(x, 1, AD_NAN_SKIP));
    EXPECT(ad_quantile(x, 0.3, 0, AD_NAN_PROPAGATE));
    EXPECT(
        ad_searchsorted(KEEP(ad_sort(KEEP(ad_index(x, 0, 1)), 0, AD_ASCENDING)), x, AD_SIDE_LEFT));
}

static void indexing(ad_placement where) {
    ad_array *x = sample(AD_FLOAT16, AD_SHAPE(3, 4), where), *pair[2];
    ad_array *indices = sample(AD_INT8, AD_SHAPE(3), where), *both[] = {indices, indices};
    EXPECT(ad_gather(x, 0, 2, both));
    EXPECT(ad_gather_masked(x, 0, KEEP(ad_cast(x, AD_BOOL))));
    EXPECT(ad_bincount(indices, 0));
    expect_pair(ad_unique(x, &pair[0], NULL, &pair[1], NULL), pair, "distinct", "the inverse");
    expect("the float16 sample", x);
    const bool added = PASSED(ad_scatter_add(x, 0, 2, both, indices));
    expect(added ? "the sums" : "the float16 sample", x);
}

static void sorts(ad_placement where) {
    ad_array *x = sample(AD_INT16, AD_SHAPE(2, 300), where), *both[] = {x, x}, *pair[2];
    EXPECT(ad_argsort(x, 1, AD_ASCENDING));
    expect_pair(ad_sort_together(2, both, 2, 1, AD_ASCENDING, pair), pair, "sorted", "sorted");

    /* Long enough that the daemon needs memory to decode it. */
    ad_expr *less = ad_expr_new();
    const ad_term scale =
        ad_expr_capture(less, KEEP(ad_full(subject, AD_INT16, AD_RANK0, ad_int(1), where)));
    ad_term gap = ad_expr_binary(less, AD_SUBTRACT, ad_expr_left(less, 0), ad_expr_right(less, 1));
    for (int i = 0; i < 45; i++)
        gap = ad_expr_binary(less, AD_MULTIPLY, gap, scale);
    ad_expr_binary(less, AD_LESS, gap, ad_expr_constant(less, ad_int(0)));
    expect_pair(ad_sort_by(2, both, less, 1, AD_ASCENDING, pair), pair, "sorted", "sorted");
    ad_expr_free(less);
}

/* On the device the chain arrives in one frame, and is fused. */
static void elementwise(ad_placement where) {
    const ad_array *x = sample(AD_FLOAT32, AD_SHAPE(3, 4), where);
    ad_array *sum = ad_binary(AD_ADD, x, x), *root = ad_unary(AD_SQRT, sum);
    const ad_array *result = KEEP(ad_binary(AD_MULTIPLY, root, x));
    ad_release(sum);
    ad_release(root);
    expect("a chain", result);

    ad_expr *square = ad_expr_new();
    ad_expr_unary(square, AD_SQUARE, ad_expr_input(square, 0));
    EXPECT(ad_map(square, 1, (ad_array *const *)&x));
    ad_expr_free(square);
}

static void move_floats(ad_placement where, int64_t count, const char *label) {
    static float data[STAGED_FLOATS];
    for (size_t i = 0; data[STAGED_FLOATS - 1] == 0; i++)
        data[i] = (float)i;
    ad_array *x = KEEP(ad_alloc(subject, AD_FLOAT32, AD_SHAPE(count), AD_ROW_MAJOR, where));
    if (!PASSED(ad_write(x, data, (size_t)count * sizeof data[0]))) {
        float second;
        if (PASSED(ad_read_range(x, 1, 1, &second))) INSIST(second == 0);
        return;
    }
    PASSED(ad_sync(subject)); /* reporting a failure does not make the array good */
    expect(label, x);
    const float *mapped = where == AD_HOST ? ad_host_data(x) : NULL;
    if (where == AD_HOST && GOT(mapped)) INSIST(mapped[count - 1] == data[count - 1]);
}

static void data_in_frames(ad_placement where) {
    move_floats(where, FRAME_FLOATS, "a frame of floats");
}

static void staged_data(ad_placement where) {
    move_floats(where, STAGED_FLOATS, "staged floats");
}

#define IN_BOTH_PLACEMENTS(name)         \
    static void name##_on_device(void) { \
        name(AD_DEVICE);                 \
    }                                    \
    static void name##_on_host(void) {   \
        name(AD_HOST);                   \
    }
IN_BOTH_PLACEMENTS(views_and_copies)
IN_BOTH_PLACEMENTS(writes)
IN_BOTH_PLACEMENTS(products)
IN_BOTH_PLACEMENTS(selections)
IN_BOTH_PLACEMENTS(indexing)
IN_BOTH_PLACEMENTS(sorts)
IN_BOTH_PLACEMENTS(elementwise)
IN_BOTH_PLACEMENTS(data_in_frames)
IN_BOTH_PLACEMENTS(staged_data)

/* A back end that records does so on the second replay, and uses the recording on the third. */
static void replay(ad_graph *graph, ad_array *x, int times, const char *label) {
    ad_array *result;
    while (times-- > 0)
        if (PASSED(ad_graph_replay(graph, 1, &x, 1, &result))) expect(label, KEEP(result));
}

static void graphs(void) {
    ad_array *x = sample(AD_FLOAT32, AD_SHAPE(3, 3), AD_DEVICE);
    ad_graph *graph = ad_graph_new(subject);
    const ad_array *product =
        KEEP(ad_matmul(KEEP(ad_graph_input(graph, AD_FLOAT32, AD_SHAPE(3, 3))), x));
    ad_array *result = KEEP(ad_unary(AD_SQRT, KEEP(ad_binary(AD_ADD, product, x))));
    if (PASSED(ad_graph_finish(graph, 1, &result))) {
        replay(graph, x, 3, "a replay");
        if (PASSED(ad_graph_publish("graph", graph, AD_TRANSIENT))) {
            ad_graph *opened = ad_graph_open(subject, "graph");
            if (GOT(opened)) replay(opened, x, 1, "a replay");
            ad_graph_free(opened);
        }
    }
    ad_graph_free(graph);
}

/* A graph's capture is shared, so its passes have a route, and its recording is in two parts. */
static void searches(void) {
    const ad_array *table =
        KEEP(ad_full(subject, AD_FLOAT32, AD_SHAPE(32, 32768), ad_int(1), AD_DEVICE));
    ad_array *query = sample(AD_INT8, AD_SHAPE(32), AD_DEVICE), *pair[2], *best;
    ad_array *scores = ad_matmul(query, table);
    expect_pair(ad_topk(scores, 2, 0, AD_DESCENDING, &pair[0], &pair[1]), pair, "best scores",
                "first rows");
    ad_release(scores);

    ad_graph *graph = ad_graph_new(subject);
    scores = KEEP(ad_matmul(KEEP(ad_graph_input(graph, AD_INT8, AD_SHAPE(32))), table));
    if (PASSED(ad_topk(scores, 2, 0, AD_DESCENDING, &best, NULL)) && KEEP(best) &&
        PASSED(ad_graph_finish(graph, 1, &best)))
        replay(graph, query, 3, "best scores");
    ad_graph_free(graph);
}

static void remove_graph(void) {
    const ad_status status = ad_remove(observer(), "graph");
    INSIST(status == AD_OK || status == AD_NOT_FOUND);
}

/* The quota refuses a queued call, and the fault may strike while that is being recorded. */
static void poison(void) {
    const ad_array *huge =
        KEEP(ad_full(subject, AD_INT8, AD_SHAPE(64 << 20), ad_int(1), AD_DEVICE));
    ad_array *target = KEEP(ad_alloc(subject, AD_INT8, AD_SHAPE(2), AD_ROW_MAJOR, AD_DEVICE));
    int8_t got[2];
    if (PASSED(ad_assign(target, KEEP(ad_slice(huge, 0, 0, 2, 1))))) {
        const ad_status status = ad_read(target, got, sizeof got);
        INSIST(status == AD_QUOTA_EXCEEDED || !PASSED(status));
    }
    for (int i = 0; i < 4 && subject; i++) /* later chapters must not be told of it */
        ad_sync(subject);
}

/* ---- Other processes ----------------------------------------------------------------------- */

static ad_token tokens[2];

static void hand_over(ad_client *receiver, ad_placement where, ad_token *token) {
    ad_array *x = sample(AD_FLOAT32, AD_SHAPE(3, 4), where);
    expect("the sample", x);
    if (!PASSED(ad_share(x, AD_ACCESS_WRITE, 0, token))) return;
    ad_array *attached = ad_attach(receiver, token);
    if (!GOT(attached)) return;
    *token = (ad_token){""};
    expect("the sample", attached);
    const bool filled = PASSED(ad_fill(attached, ad_int(7)));
    if (PASSED(ad_sync(receiver))) expect(filled ? "sevens" : "the sample", x);
}

static void sharing(void) {
    ad_client *receiver = trial_connect();
    hand_over(receiver, AD_DEVICE, &tokens[0]);
    hand_over(receiver, AD_HOST, &tokens[1]);
    PASSED(ad_disconnect(receiver));
}

/* A token whose attach failed is still good, unless the daemon has restarted. */
static void use_up_tokens(void) {
    for (size_t i = 0; i < LENGTH_OF(tokens); i++) {
        if (tokens[i].text[0]) ad_release(ad_attach(observer(), &tokens[i]));
        tokens[i] = (ad_token){""};
    }
}

/* An export that fails leaves the array as it was. */
static void exporting(void) {
    ad_array *x = sample(AD_FLOAT32, AD_SHAPE(3, 4), AD_DEVICE);
    ad_exported exported;
    if (KEEP(ad_export(x, &exported))) close(exported.descriptor);
    expect("the sample", x);
}

static void forking(void) {
    ad_array *x = sample(AD_FLOAT32, AD_SHAPE(3, 4), AD_DEVICE);
    const ad_array *shared = sample(AD_FLOAT32, AD_SHAPE(3, 4), AD_HOST);
    expect("the sample", x);
    const pid_t child = fork();
    if (child == 0) {
        expect("the sample", shared);
        const bool filled = PASSED(ad_fill(x, ad_int(7)));
        expect(filled ? "sevens" : "the sample", x);
        if (trial_fault->kind == FAULT_CLIENT_MEMORY) exit(EXIT_SUCCESS); /* and looks for leaks */
        _exit(EXIT_SUCCESS);
    }
    int status;
    INSIST(waitpid(child, &status, 0) == child && status == 0);
    expect("the sample", x);
    const bool filled = PASSED(ad_fill(x, ad_int(7)));
    expect(filled ? "sevens" : "the sample", x);
}

#define BOTH(name)                                       \
    {#name " on the device", .run = name##_on_device}, { \
#name " on the host", .run = name##_on_host      \
    }

const chapter array_chapters[] = {
    BOTH(views_and_copies),
    BOTH(writes),
    BOTH(products),
    BOTH(selections),
    BOTH(indexing),
    BOTH(sorts),
    BOTH(elementwise),
    {"graphs", .run = graphs, .settle = remove_graph},
    {"searches", .run = searches},
    BOTH(data_in_frames),
    BOTH(staged_data),
    {"poison", .run = poison},
    {"sharing", .run = sharing, .settle = use_up_tokens},
    {"exporting", .run = exporting},
    {"forking", .run = forking},
    {0},
};
