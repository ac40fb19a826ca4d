/* Each stated limit: what is at it works, and what is past it costs nothing. Back ends: cpu. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "process.h"
#include "raw.h"
#include "rules/bounds.h"

#define CAP_CPU_SECONDS 60
#define CAP_RESIDENT_KIB (256 << 10)
#define CAP_KIB_A_CONNECTION 128

static test_daemon d = {.flags = (const char *const[]){"--user-quota", "64M", NULL}};

static ad_client *start_capped(void) {
    raise_descriptor_limit();
    daemon_start(&d);
    const struct rlimit cpu = {CAP_CPU_SECONDS, CAP_CPU_SECONDS};
    ck_assert_int_eq(prlimit(d.pid, RLIMIT_CPU, &cpu, NULL), 0);
    return daemon_connect(&d);
}

#define PAST_LIMIT(failed, limit)                                                \
    do {                                                                         \
        const uint64_t launches = info_of(c).launches;                           \
        assert_failed((failed), AD_LIMIT_EXCEEDED, #failed, __FILE__, __LINE__); \
        ERROR_SAYS(limit);                                                       \
        ck_assert_uint_eq(info_of(c).launches, launches);                        \
    } while (0)

static void stop_within_cap(ad_client *c) {
    const int64_t connections = (int64_t)info_of(c).connections;
    ck_assert_int_le(process_status(d.pid, "VmHWM"),
                     CAP_RESIDENT_KIB + connections * CAP_KIB_A_CONNECTION);
    daemon_remove(&d);
}

TEST(sizes_of_arrays_and_ops) {
    ad_client *c = start_capped();
    ad_shape deep = AD_SHAPE(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2);
    ASSERT_VALUES(ones(c, AD_INT8, deep), 1, 1);
    deep.rank++;
    PAST_LIMIT(!ad_alloc(c, AD_INT8, deep, AD_ROW_MAJOR, AD_DEVICE), "limit of 16");

    ad_array *one = ones(c, AD_INT8, AD_RANK0), *most = ones(c, AD_INT8, AD_SHAPE(MAX_ELEMENTS));
    ASSERT_VALUES(ad_index(most, 0, -1), 1);
    REFUSED(zero_bytes(c, MAX_ELEMENTS, AD_DEVICE), AD_QUOTA_EXCEEDED);
    PAST_LIMIT(!ad_broadcast(one, AD_SHAPE(MAX_ELEMENTS + 1)), "2^40");
    PAST_LIMIT(!zero_bytes(c, MAX_ELEMENTS + 1, AD_HOST), "2^40");
    PAST_LIMIT(!ad_arange(c, AD_INT64, ad_int(0), ad_int(INT64_MAX), ad_int(1), AD_DEVICE), "2^40");

    ad_array *tall = ones(c, AD_FLOAT32, AD_SHAPE(1 << 21, 1));
    ad_array *square = ones(c, AD_FLOAT32, AD_SHAPE(1 << 17, 1 << 17));
    ad_array *signal = ones(c, AD_FLOAT32, AD_SHAPE(1, 1, 1 << 27));
    ad_array *long_axis = ones(c, AD_INT8, AD_SHAPE(MAX_SORT_LENGTH + 1));
    PAST_LIMIT(!ad_matmul(tall, ad_permute(tall, 2, (int[]){1, 0})), "2^40");
    PAST_LIMIT(!ad_matmul(square, square), "2^50");
    PAST_LIMIT(!ad_conv(signal, ad_slice(signal, 2, 0, 1 << 26, 1), NULL), "2^50");
    PAST_LIMIT(!ad_sort(long_axis, 0, AD_ASCENDING), "2^32 - 1");
    PAST_LIMIT(!ad_median(long_axis, 0, AD_NAN_SKIP), "2^32 - 1");
    stop_within_cap(c);
}

static ad_status sort_capturing(ad_array *x, const ad_array *state, int captures) {
    ad_expr *less = ad_expr_new();
    ad_term right = ad_expr_right(less, 0);
    for (int i = 0; i < captures; i++)
        right = ad_expr_binary(less, AD_ADD, right, ad_expr_capture(less, ad_index(state, 0, i)));
    ad_expr_binary(less, AD_LESS, ad_expr_left(less, 0), right);
    const ad_status status = ad_sort_by(1, &x, less, 0, AD_ASCENDING, (ad_array *[1]){NULL});
    ad_expr_free(less);
    return status;
}

TEST(parts_of_a_sort) {
    ad_client *c = start_capped();
    ad_array *x = ramp(c, AD_INT32, AD_SHAPE(3)),
             *state = filled(c, MAX_CAPTURES + 1, 0, AD_DEVICE);
    ad_array *operands[MAX_SORT_OPERANDS + 1], *sorted[LENGTH_OF(operands)];
    for (size_t i = 0; i < LENGTH_OF(operands); i++)
        operands[i] = x;
    OK(ad_sort_together(MAX_SORT_OPERANDS, operands, 1, 0, AD_DESCENDING, sorted));
    ASSERT_VALUES(sorted[MAX_SORT_OPERANDS - 1], 2, 1, 0);
    PAST_LIMIT(ad_sort_together(MAX_SORT_OPERANDS + 1, operands, 1, 0, AD_ASCENDING, sorted) !=
                   AD_OK,
               "limit of 16");

    ad_expr *longest = comparator_of_length(MAX_TERMS), *past = comparator_of_length(MAX_TERMS + 1);
    OK(ad_sort_by(1, &x, longest, 0, AD_ASCENDING, sorted));
    PAST_LIMIT(ad_sort_by(1, &x, past, 0, AD_ASCENDING, sorted) != AD_OK, "limit of 256");
    ad_expr_free(longest);
    ad_expr_free(past);

    OK(sort_capturing(x, state, MAX_CAPTURES));
    PAST_LIMIT(sort_capturing(x, state, MAX_CAPTURES + 1) != AD_OK, "limit of 16");
    OK(ad_sync(c));
    stop_within_cap(c);
}

TEST(parts_of_a_graph) {
    ad_client *c = start_capped();
    ad_graph *g = ad_graph_new(c);
    ad_array *x = NULL, *outputs[MAX_GRAPH_OUTPUTS + 1];
    for (int i = 0; i < MAX_GRAPH_INPUTS; i++)
        x = MUST(ad_graph_input(g, AD_INT32, AD_SHAPE(1)));
    PAST_LIMIT(!ad_graph_input(g, AD_INT32, AD_SHAPE(1)), "16 inputs");
    for (int i = 0; i < MAX_GRAPH_CAPTURES; i++)
        x = MUST(ad_binary(AD_ADD, x, filled(c, 1, 1, AD_DEVICE)));
    ad_array *surplus = filled(c, 1, 1, AD_DEVICE);
    PAST_LIMIT(!ad_graph_capture(g, surplus), "2047 captured");
    for (int i = MAX_GRAPH_CAPTURES; i < MAX_GRAPH_OPS; i++)
        x = MUST(ad_binary_scalar(AD_ADD, x, ad_int(1)));
    PAST_LIMIT(!ad_flip(x, 0), "4096 ops");
    for (size_t i = 0; i < LENGTH_OF(outputs); i++)
        outputs[i] = x;
    PAST_LIMIT(ad_graph_finish(g, MAX_GRAPH_OUTPUTS + 1, outputs) != AD_OK, "16 outputs");
    OK(ad_graph_finish(g, MAX_GRAPH_OUTPUTS, outputs));

    ad_array *inputs[MAX_GRAPH_INPUTS];
    for (int i = 0; i < MAX_GRAPH_INPUTS; i++)
        inputs[i] = surplus;
    OK(ad_graph_publish("largest", g, AD_DURABLE));
    OK(ad_graph_replay(ad_graph_open(c, "largest"), MAX_GRAPH_INPUTS, inputs, MAX_GRAPH_OUTPUTS,
                       outputs));
    ASSERT_VALUES(outputs[MAX_GRAPH_OUTPUTS - 1], 1 + MAX_GRAPH_OPS);
    stop_within_cap(c);
}

TEST(names_tokens_and_frames) {
    static char name[2 * MAX_FRAME_BYTES];
    static const char *members[MAX_MEMBERS + 1];
    static ad_array *arrays[MAX_MEMBERS + 1];
    ad_client *c = start_capped();
    ad_array *x = filled(c, 1, 1, AD_DEVICE);
    memset(name, 'n', MAX_NAME_BYTES + 1);
    OK(ad_publish_group(name + 1, 1, (const char *[]){name + 1}, &x, AD_DURABLE));
    PAST_LIMIT(ad_publish(name, x, AD_DURABLE) != AD_OK, "limit of 255");
    PAST_LIMIT(ad_publish_group("x", 1, (const char *[]){name}, &x, AD_DURABLE) != AD_OK,
               "limit of 255");
    PAST_LIMIT(!ad_open(c, name), "limit of 255");
    memset(name, 'n', sizeof name - 1);
    PAST_LIMIT(!ad_open(c, name), "limit of 1048576");

    for (size_t i = 0; i < LENGTH_OF(arrays); i++) {
        members[i] = "m";
        arrays[i] = x;
    }
    PAST_LIMIT(ad_publish_group("x", MAX_MEMBERS + 1, members, arrays, AD_DURABLE) != AD_OK,
               "limit of 2048");
    ad_token token;
    OK(ad_share(x, AD_ACCESS_READ, MAX_TOKEN_SECONDS, &token));
    PAST_LIMIT(ad_share(x, AD_ACCESS_READ, MAX_TOKEN_SECONDS + 1, &token) != AD_OK,
               "limit of 86400");

    raw_client raw = raw_connect(d.socket);
    ck_assert_int_eq(send(raw.socket, &(uint32_t){MAX_FRAME_BYTES + 1}, 4, 0), 4);
    ck_assert_int_eq(raw_receive(&raw), AD_LIMIT_EXCEEDED);
    raw_close(&raw);
    stop_within_cap(c);
}

/* The daemon's limit is a quarter of its descriptors, if that is less. */
TEST(connections) {
    const int limit = (int)scaled(32, MAX_CONNECTIONS);
    const struct rlimit files = {4 * (rlim_t)limit, 4 * (rlim_t)limit};
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &files), 0);
    ad_client *c = start_capped(), *last = NULL;
    for (int i = 1; i < limit; i++)
        last = daemon_connect(&d);
    char figure[32];
    snprintf(figure, sizeof figure, "limit of %d", limit);
    PAST_LIMIT(!ad_connect(d.socket), figure);
    OK(ad_disconnect(last));
    daemon_connect(&d);
    stop_within_cap(c);
}

TEST_EACH(handles, scaled(0, 1)) {
    ad_client *c = start_capped();
    ad_array *x = ramp(c, AD_INT8, AD_SHAPE(2)), *last = NULL;
    for (int i = 1; i < MAX_HANDLES; i++)
        if (!(last = ad_flip(x, 0))) ck_abort_msg("%s", ad_last_error()->text);
    PAST_LIMIT(!ad_flip(x, 0), "limit of 1048576");
    ad_release(last);
    int8_t got[2];
    OK(ad_read(ad_flip(x, 0), got, sizeof got));
    ck_assert(got[0] == 1 && got[1] == 0);
    daemon_remove(&d);
}
