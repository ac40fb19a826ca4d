/* Comparators: those that become keys, those that run in the network, and inconsistent ones. */
#include <math.h>

#include "ordering.h"

/* The operands are x, a float32, and n, an int16. The state is a captured float32 and a constant.
 */
typedef struct terms {
    ad_expr *e;
    ad_term x[2], n[2], centre, modulus;
} terms;

typedef struct state {
    float centre;
    int modulus;
} state;

typedef struct record {
    float x;
    int n;
} record;

#define CALL1(function, a) ad_expr_unary(t->e, AD_##function, a)
#define CALL2(function, a, b) ad_expr_binary(t->e, AD_##function, a, b)
#define CONSTANT(value) ad_expr_constant(t->e, ad_int(value))

static ad_term distance(const terms *t, int side) {
    return CALL1(ABS, CALL2(SUBTRACT, t->x[side], t->centre));
}

static ad_term residue(const terms *t, int side) {
    return CALL2(REMAINDER, t->n[side], t->modulus);
}

static int residue_of(record a, const state *s) {
    return (a.n % s->modulus + s->modulus) % s->modulus;
}

static void build_nearest(const terms *t) {
    CALL2(LESS, distance(t, 0), distance(t, 1));
}

static bool nearest(record a, record b, const state *s) {
    return fabsf(a.x - s->centre) < fabsf(b.x - s->centre);
}

static void build_by_second_operand(const terms *t) {
    CALL2(LESS, t->n[1], t->n[0]);
}

static bool by_second_operand(record a, record b, const state *s) {
    (void)s;
    return b.n < a.n;
}

static void build_residue_then_farthest(const terms *t) {
    const ad_term a = residue(t, 0), b = residue(t, 1);
    ad_expr_where(t->e, CALL2(NOT_EQUAL, a, b), CALL2(LESS, a, b),
                  CALL2(GREATER, distance(t, 0), distance(t, 1)));
}

static bool residue_then_farthest(record a, record b, const state *s) {
    if (residue_of(a, s) != residue_of(b, s)) return residue_of(a, s) < residue_of(b, s);
    return nearest(b, a, s);
}

/* The same order in a key of 80 bits, of which the distance straddles two words. */
static void build_wide_chain(const terms *t) {
    const ad_term a = ad_expr_cast(t->e, residue(t, 0), AD_INT16);
    const ad_term b = ad_expr_cast(t->e, residue(t, 1), AD_INT16);
    const ad_term farther = CALL2(GREATER, ad_expr_cast(t->e, distance(t, 0), AD_FLOAT64),
                                  ad_expr_cast(t->e, distance(t, 1), AD_FLOAT64));
    CALL2(LOGICAL_OR, CALL2(LESS, a, b), CALL2(LOGICAL_AND, CALL2(EQUAL, a, b), farther));
}

static void build_total_order(const terms *t) {
    CALL2(LESS, CALL1(TOTAL_ORDER_KEY, t->x[0]), CALL1(TOTAL_ORDER_KEY, t->x[1]));
}

static bool total_order(record a, record b, const state *s) {
    (void)s;
    return !totalorderf(&b.x, &a.x);
}

/* NaNs last. Equal numbers go by n, but NaNs are not equal and so keep their order. */
static void build_nans_end_the_chain(const terms *t) {
    const ad_term a = CALL1(ISNAN, t->x[0]), b = CALL1(ISNAN, t->x[1]);
    const ad_term rest =
        ad_expr_where(t->e, CALL2(EQUAL, t->x[0], t->x[1]), CALL2(LESS, t->n[0], t->n[1]),
                      CALL2(LESS, t->x[0], t->x[1]));
    ad_expr_where(t->e, CALL2(EQUAL, a, b), rest, CALL2(LESS, a, b));
}

static bool nans_end_the_chain(record a, record b, const state *s) {
    (void)s;
    if (isnan(a.x) || isnan(b.x)) return !isnan(a.x);
    return a.x == b.x ? a.n < b.n : a.x < b.x;
}

static void build_nearest_by_difference(const terms *t) {
    CALL2(LESS, CALL2(SUBTRACT, distance(t, 0), distance(t, 1)), CONSTANT(0));
}

static void build_residue_by_difference(const terms *t) {
    const ad_term gap = CALL2(SUBTRACT, residue(t, 0), residue(t, 1));
    ad_expr_where(t->e, CALL2(EQUAL, gap, CONSTANT(0)),
                  CALL2(GREATER, distance(t, 0), distance(t, 1)), CALL2(LESS, gap, CONSTANT(0)));
}

typedef bool record_less(record a, record b, const state *s);

static const struct comparator {
    void (*build)(const terms *t);
    record_less *less;
    pattern kind;
    uint64_t launches; /* which tell the paths apart */
} comparators[] = {
    {build_nearest, nearest, PATTERN_SMOOTH, 4},
    {build_by_second_operand, by_second_operand, PATTERN_SPECIALS, 2},
    {build_residue_then_farthest, residue_then_farthest, PATTERN_TIES, 4},
    {build_wide_chain, residue_then_farthest, PATTERN_SMOOTH, 9},
    {build_total_order, total_order, PATTERN_SPECIALS, 4},
    {build_nans_end_the_chain, nans_end_the_chain, PATTERN_SPECIALS, 4},
    {build_nearest_by_difference, nearest, PATTERN_TIES, 3},
    {build_residue_by_difference, residue_then_farthest, PATTERN_SMOOTH, 3},
};

static ad_expr *build(void (*builder)(const terms *t), int operands, const ad_array *centre,
                      int modulus) {
    ad_expr *e = ad_expr_new();
    builder(&(terms){e,
                     {ad_expr_left(e, 0), ad_expr_right(e, 0)},
                     {ad_expr_left(e, operands - 1), ad_expr_right(e, operands - 1)},
                     ad_expr_capture(e, centre),
                     ad_expr_constant(e, ad_int(modulus))});
    return e;
}

typedef struct judge {
    record_less *less;
    state state;
} judge;

static record record_at(const operand_rows *rows, int64_t i) {
    return (record){((const float *)rows->data[0])[i],
                    rows->count > 1 ? ((const int16_t *)rows->data[1])[i] : 0};
}

static bool judge_records(const operand_rows *rows, int64_t left, int64_t right) {
    const judge *j = rows->state;
    return j->less(record_at(rows, left), record_at(rows, right), &j->state);
}

/* Sorts with new random state, checks the result, and returns how many launches it took. */
static uint64_t check_comparator(const struct comparator *c, int count, ad_array *const *operands,
                                 int axis, rng *r) {
    const judge j = {c->less, {(float)rng_range(r, -8, 8) / 4, (int)rng_range(r, 2, 9)}};
    const ad_direction direction = random_direction(r);
    ad_expr *less =
        build(c->build, count, array_of(AD_FLOAT32, AD_RANK0, &j.state.centre), j.state.modulus);
    ad_array *sorted[2];
    const uint64_t before = info_of(client()).launches;
    OK(ad_sort_by(count, operands, less, axis, direction, sorted));
    const uint64_t launches = info_of(client()).launches - before;
    ad_expr_free(less);
    check_together(count, operands, sorted, axis, direction, judge_records, &j);
    return launches;
}

TEST_EACH(comparators_with_state_sort_stably_on_their_own_path, LENGTH_OF(comparators)) {
    const struct comparator *c = &comparators[_i];
    /* The CPU's network keeps 2,048 slots to a task. */
    const ad_shape shapes[] = {AD_SHAPE(3, 100), AD_SHAPE(2, 100),  AD_SHAPE(4, 1),
                               AD_SHAPE(700, 3), AD_SHAPE(1, 2048), AD_SHAPE(2, 2049),
                               AD_SHAPE(1, 9000)};
    rng r = {(uint64_t)_i};
    for (size_t i = 0; i < (on_simulator() ? 2 : LENGTH_OF(shapes)); i++) {
        ad_array *operands[] = {patterned(c->kind, AD_FLOAT32, shapes[i], &r),
                                patterned(PATTERN_SMOOTH, AD_INT16, shapes[i], &r)};
        ck_assert_uint_eq(check_comparator(c, 2, operands, 1, &r), c->launches);
    }
    for (int axis = 0; !on_simulator() && axis < 3; axis++) {
        ad_array *operands[] = {random_view(c->kind, AD_FLOAT32, AD_SHAPE(9, 20, 5), &r),
                                random_view(PATTERN_TIES, AD_INT16, AD_SHAPE(9, 20, 5), &r)};
        check_comparator(c, 2, operands, axis, &r);
    }
}

TEST(a_capture_is_read_when_the_sort_runs) {
    ad_array *x = array_of(AD_FLOAT32, AD_SHAPE(3), (float[]){1, 2, 3}), *sorted[2];
    ad_array *points = array_of(AD_FLOAT32, AD_SHAPE(2), (float[]){9, 0});
    ad_expr *less = build(build_nearest, 1, ad_index(points, 0, 1), 0);
    OK(ad_sort_by(1, &x, less, 0, AD_ASCENDING, &sorted[0]));
    OK(ad_fill(points, ad_float(2.25)));
    OK(ad_sort_by(1, &x, less, 0, AD_ASCENDING, &sorted[1]));
    ad_expr_free(less);

    const float expected[2][3] = {{1, 2, 3}, {2, 3, 1}};
    for (int i = 0; i < 2; i++) {
        float actual[3];
        OK(ad_read(sorted[i], actual, sizeof actual));
        ck_assert(memcmp(actual, expected[i], sizeof actual) == 0);
    }
}

TEST(a_captured_host_array_in_a_device_sort_is_named) {
    ad_array *x = array_of(AD_FLOAT32, AD_SHAPE(3), (float[]){1, 2, 3}), *sorted;
    ad_expr *less =
        build(build_nearest, 1, ad_full(client(), AD_FLOAT32, AD_RANK0, ad_int(1), AD_HOST), 0);
    ck_assert_int_eq(ad_sort_by(1, &x, less, 0, AD_ASCENDING, &sorted), AD_PLACEMENT_MISMATCH);
    ad_expr_free(less);
    ck_assert_ptr_null(sorted);
    ck_assert_str_eq(ad_last_error()->operand_name, "capture 0");
    ck_assert_int_eq(ad_last_error()->actual.placement, AD_HOST);
    ck_assert_int_eq(ad_last_error()->expected.placement, AD_DEVICE);
}

/* ---- One long row, with no room for its keys and positions ---------------------------------- */

LARGE_TEST(one_long_row_sorts_by_halves_if_it_must, 3) {
    const pattern kinds[] = {PATTERN_SMOOTH, PATTERN_TIES, PATTERN_SMOOTH};
    rng r = {(uint64_t)_i};
    ad_array *operands[] = {patterned(kinds[_i], AD_FLOAT32, AD_SHAPE(250001), &r),
                            patterned(PATTERN_RANDOM, AD_INT16, AD_SHAPE(250001), &r)};
    const struct comparator *c = &comparators[_i < 2 ? 0 : 3];
    const uint64_t launches = check_comparator(c, _i < 2 ? 1 : 2, operands, 0, &r);
    if (_i < 2 && backend_is("cpu"))
        ck_assert_uint_eq(launches, 2); /* a map, and a sort that uses its keys as scratch */
    else
        ck_assert_uint_gt(launches, 2 * c->launches);
}

LARGE_TEST(several_long_rows_sort_by_a_computed_key, 2) {
    rng r = {(uint64_t)_i};
    ad_array *x =
        patterned(_i ? PATTERN_CONSTANT : PATTERN_TIES, AD_FLOAT32, AD_SHAPE(2, 140000), &r);
    check_comparator(&comparators[0], 1, &x, 1, &r);
}

static bool less_by_low_bits(const operand_rows *rows, int64_t left, int64_t right) {
    const uint8_t *x = rows->data[0];
    return x[left] % 8 < x[right] % 8;
}

LARGE_TEST(one_long_strided_row_of_bytes_fits_on_either_path, 2) {
    const terms *t = &(terms){.e = ad_expr_new()};
    const ad_dtype dtype = _i == 0 ? AD_FLOAT64 : AD_INT8;
    const ad_term a =
        ad_expr_cast(t->e, CALL2(BITWISE_AND, ad_expr_left(t->e, 0), CONSTANT(7)), dtype);
    const ad_term b =
        ad_expr_cast(t->e, CALL2(BITWISE_AND, ad_expr_right(t->e, 0), CONSTANT(7)), dtype);
    if (_i == 0)
        CALL2(LESS, a, b);
    else
        CALL2(LESS, CALL2(SUBTRACT, a, b), CONSTANT(0));

    rng r = {1};
    ad_array *x =
        ad_flip(patterned(PATTERN_RANDOM, AD_UINT8, AD_SHAPE(_i ? 460001 : 100001), &r), 0);
    ad_array *sorted;
    OK(ad_sort_by(1, &x, t->e, 0, AD_DESCENDING, &sorted));
    ad_expr_free(t->e);
    check_together(1, &x, &sorted, 0, AD_DESCENDING, less_by_low_bits, NULL);
}

/* ---- Inconsistent comparators --------------------------------------------------------------- */

static void build_hash(const terms *t) {
    const ad_term mixed = CALL2(BITWISE_XOR, CALL2(MULTIPLY, t->n[0], CONSTANT(25171)),
                                CALL2(MULTIPLY, t->n[1], CONSTANT(13849)));
    CALL2(LESS, mixed, CONSTANT(0));
}

static void build_always(const terms *t) {
    ad_expr_cast(t->e, CONSTANT(1), AD_BOOL);
}

static void build_less_over_nans(const terms *t) {
    CALL2(LESS, t->x[0], t->x[1]);
}

static void build_difference_over_nans(const terms *t) {
    CALL2(LESS, CALL2(SUBTRACT, t->x[0], t->x[1]), CONSTANT(0));
}

static void (*const inconsistent[])(const terms *t) = {
    build_hash, build_always, build_less_over_nans, build_difference_over_nans};

TEST_EACH(an_inconsistent_comparator_gives_a_permutation, LENGTH_OF(inconsistent)) {
    const int64_t lengths[] = {100, 2, 5000};
    rng r = {(uint64_t)_i};
    for (size_t i = 0; i < (on_simulator() ? 1 : LENGTH_OF(lengths)); i++) {
        const int64_t length = lengths[i];
        const ad_shape shape = AD_SHAPE(3, length);
        ad_array *positions =
            ad_arange(client(), AD_INT16, ad_int(0), ad_int(length), ad_int(1), AD_DEVICE);
        ad_array *operands[] = {patterned(PATTERN_SPECIALS, AD_FLOAT32, shape, &r),
                                ad_broadcast(positions, shape)};
        ad_array *sorted[2];
        ad_expr *less = build(inconsistent[_i], 2, array_of(AD_FLOAT32, AD_RANK0, &(float){0}), 0);
        OK(ad_sort_by(2, operands, less, 1, AD_ASCENDING, sorted));
        ad_expr_free(less);

        uint32_t *before = read_rows(operands[0], 1), *after = read_rows(sorted[0], 1);
        int16_t *from = read_rows(sorted[1], 1);
        bool *seen = calloc((size_t)(3 * length), sizeof *seen);
        for (int64_t at = 0; at < 3 * length; at++) {
            const int64_t source = at - at % length + from[at];
            if (from[at] < 0 || from[at] >= length || seen[source] || before[source] != after[at])
                ck_abort_msg("element %lld is not a new one from its row", (long long)at);
            seen[source] = true;
        }
        free(seen);
        free(from);
        free(after);
        free(before);
    }
}
