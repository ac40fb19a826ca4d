/* More than 2^31 elements. tests/soak runs the case that needs memory. Back ends: cpu, cuda. */
#include "process.h"

#define TWO_31 (INT64_C(1) << 31)

static int element(const ad_array *x, int64_t index) {
    uint8_t value = 0;
    OK(ad_read_range(x, index, 1, &value));
    return value;
}

/* Pages of a host array that nothing touches take no memory. */
TEST(a_view_reaches_past_2_to_the_32) {
    ad_array *x = MUST(zero_bytes(client(), 2 * TWO_31 + 10, AD_HOST));
    ad_array *sparse = ad_slice(ad_flip(x, 0), 0, 0, AD_NONE, TWO_31 + 1);
    OK(ad_assign(sparse,
                 ad_to(ad_slice(ramp(client(), AD_UINT8, AD_SHAPE(4)), 0, 1, 4, 1), AD_HOST)));
    ck_assert_int_eq(element(x, 2 * TWO_31 + 9), 1);
    ck_assert_int_eq(element(x, TWO_31 + 8), 2);
    ck_assert_int_eq(((const uint8_t *)MUST(ad_host_data(x)))[7], 3);
    ASSERT_VALUES(ad_sort(sparse, 0, AD_DESCENDING), 3, 2, 1);
}

#define PERIOD 251
#define ROWS (TWO_31 / PERIOD + 5000)
#define SIZE (ROWS * PERIOD)

static void assert_elements(const ad_array *x, int (*expected)(int64_t index)) {
    static uint8_t piece[16 * MIB];
    for (int64_t first = 0; first < SIZE; first += 16 * MIB) {
        const int64_t count = SIZE - first < 16 * MIB ? SIZE - first : 16 * MIB;
        OK(ad_read_range(x, first, count, piece));
        for (int64_t i = 0; i < count; i++)
            if (piece[i] != expected(first + i))
                ck_abort_msg("element %lld is %d", (long long)(first + i), piece[i]);
    }
}

/* Rows of 250, 249, ... 0, with 255 in place of the very last 0. */
static int as_assigned(int64_t index) {
    return index == SIZE - 1 ? 255 : PERIOD - 1 - (int)(index % PERIOD);
}

static int as_sorted(int64_t index) {
    return index == SIZE - 1 ? 255 : (int)((index + 1) / ROWS);
}

static int as_sorted_by_row(int64_t index) {
    return index == SIZE - 1 ? 255 : (int)(index % PERIOD) + (index >= SIZE - PERIOD);
}

TEST_EACH(every_element_is_right_through_view_assign_and_sort, scaled(0, 1)) {
    ad_array *flat = MUST(zero_bytes(client(), SIZE, AD_DEVICE));
    ad_array *rows = ad_reshape(flat, AD_SHAPE(ROWS, PERIOD), AD_ROW_MAJOR, AD_COPY_NEVER);
    OK(ad_assign(ad_flip(rows, 1), ramp(client(), AD_INT32, AD_SHAPE(PERIOD))));
    OK(ad_fill(ad_index(flat, 0, -1), ad_int(255)));
    assert_elements(flat, as_assigned);

    ad_array *sorted = MUST(ad_sort(ad_flip(flat, 0), 0, AD_ASCENDING)), *position;
    assert_elements(sorted, as_sorted);
    ad_release(sorted);
    assert_elements(sorted = MUST(ad_sort(rows, 1, AD_ASCENDING)), as_sorted_by_row);
    ad_release(sorted);
    OK(ad_topk(flat, 1, 0, AD_DESCENDING, NULL, &position));
    int64_t found;
    OK(ad_read(position, &found, sizeof found));
    ck_assert_int_eq(found, SIZE - 1);
}
