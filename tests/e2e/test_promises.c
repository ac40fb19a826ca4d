/* Things that other array libraries get wrong. See also test_missing_library.c and test_sort.c. */
#include "model.h"

TEST(a_reshaped_column_major_slice_is_a_view_that_matmul_takes_without_a_copy) {
    ad_array *cube = ad_alloc(client(), AD_FLOAT32, AD_SHAPE(11, 5, 2), AD_COLUMN_MAJOR, AD_DEVICE);
    ad_array *rows = ad_slice(cube, 0, 0, 10, 1);
    ad_array *matrix = MUST(ad_reshape(rows, AD_SHAPE(10, 10), AD_COLUMN_MAJOR, AD_COPY_NEVER));
    ck_assert_int_eq(ad_strides_of(matrix)[0], 1);
    ck_assert_int_eq(ad_strides_of(matrix)[1], 11);

    /* Written after the reshape, so only a view can see it. */
    OK(ad_assign(cube, ramp(client(), AD_FLOAT32, AD_SHAPE(11, 5, 2))));
    const ad_info before = info_of(client());
    ad_array *square = ad_matmul(matrix, matrix);
    const ad_info after = info_of(client());
    ck_assert_uint_eq(after.packs, before.packs);
    ck_assert_uint_eq(after.launches, before.launches + 1);

    double expected[100] = {0};
    for (int i = 0; i < 10; i++)
        for (int j = 0; j < 10; j++)
            for (int k = 0; k < 10; k++) {
                const int left = 10 * i + k % 5 * 2 + k / 5, right = 10 * k + j % 5 * 2 + j / 5;
                expected[10 * i + j] += left * right;
            }
    assert_values(square, expected, 100, __FILE__, __LINE__);
}

TEST_EACH(assigning_rows_works_alike_for_three_two_and_one_columns, 3) {
    const int64_t columns = 3 - _i;
    ad_array *x = ad_alloc(client(), AD_INT32, AD_SHAPE(5, columns), AD_ROW_MAJOR, AD_DEVICE);
    ad_array *middle = ad_slice(x, 0, 1, 4, 1), *last = ad_index(x, 0, 4);
    ASSERT_SHAPE(middle, AD_SHAPE(3, columns));
    ASSERT_SHAPE(last, AD_SHAPE(columns));
    OK(ad_assign(middle, ramp(client(), AD_INT32, AD_SHAPE(3, columns))));
    OK(ad_assign(last, ad_full(client(), AD_INT32, AD_SHAPE(columns), ad_int(-7), AD_DEVICE)));

    double expected[15] = {0};
    for (int64_t i = columns; i < 5 * columns; i++)
        expected[i] = i < 4 * columns ? (double)(i - columns) : -7;
    assert_values(x, expected, (size_t)(5 * columns), __FILE__, __LINE__);
}

TEST(rank_is_never_guessed_from_trailing_ones) {
    ad_array *column = ad_alloc(client(), AD_INT32, AD_SHAPE(3, 1), AD_ROW_MAJOR, AD_DEVICE);
    FAILS(ad_assign(column, ramp(client(), AD_INT32, AD_SHAPE(3))), AD_SHAPE_MISMATCH);
    FAILS(ad_assign(column, ramp(client(), AD_INT32, AD_SHAPE(3, 2))), AD_SHAPE_MISMATCH);
    ck_assert_str_eq(ad_last_error()->text,
                     "SHAPE_MISMATCH assign: a value of shape (3, 2) does not "
                     "broadcast to the target's shape (3, 1); axis 1 differs.");
    ASSERT_VALUES(column, 0, 0, 0);
    ASSERT_SHAPE(ad_sort(ramp(client(), AD_INT32, AD_SHAPE(2, 1, 1)), -1, AD_ASCENDING),
                 AD_SHAPE(2, 1, 1));
    ASSERT_SHAPE(ad_matmul(column, ramp(client(), AD_INT32, AD_SHAPE(1, 1))), AD_SHAPE(3, 1));
}

/* tests/python sends the same request from a raw protobuf client. */
TEST_EACH(a_host_array_among_device_operands_gives_one_short_error_before_any_launch, 2) {
    ad_array *input = ramp(client(), AD_FLOAT32, AD_SHAPE(1, 1, 4, 4));
    ad_array *weight = ad_full(client(), AD_FLOAT32, AD_SHAPE(1, 1, 2, 2), ad_int(1), AD_HOST);
    if (_i == 1) weight = ad_flip(ad_slice(weight, 2, 0, 1, 1), 3);
    const ad_info before = info_of(client());

    REFUSED(ad_conv(input, weight, NULL), AD_PLACEMENT_MISMATCH);
    const ad_error *err = ad_last_error();
    ck_assert_str_eq(
        err->text, "PLACEMENT_MISMATCH conv: 'weight' is on the host but 'input' is on the device. "
                   "Move it with ad_to(weight, AD_DEVICE).");
    ck_assert_str_eq(err->op, "conv");
    ck_assert_str_eq(err->operand_name, "weight");
    ck_assert_int_eq(err->operand, 1);
    ck_assert_int_eq(err->expected.placement, AD_DEVICE);
    ck_assert_int_eq(err->actual.placement, AD_HOST);

    const ad_info after = info_of(client());
    ck_assert_uint_eq(after.launches, before.launches);
    ck_assert_uint_eq(after.handles, before.handles);
    OK(ad_sync(client())); /* it was reported once, and poisoned nothing */
    OK(ad_read(ad_index(ad_index(ad_conv(input, ad_to(weight, AD_DEVICE), NULL), 3, 0), 2, 0),
               &(float){0}, sizeof(float)));
}
