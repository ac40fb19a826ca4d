/* How data travels: in a frame or through the staging buffer, queued or waited for. */
#include <signal.h>
#include <stdlib.h>

#include "process.h"

static uint8_t *pattern(size_t bytes, int seed) {
    uint8_t *data = MUST(malloc(bytes + 1));
    for (size_t i = 0; i < bytes; i++)
        data[i] = (uint8_t)(i % 251 + (size_t)seed);
    return data;
}

static ad_array *upload_pattern(ad_client *c, size_t bytes, int seed) {
    uint8_t *data = pattern(bytes, seed);
    ad_array *x = MUST(ad_upload(c, AD_UINT8, AD_SHAPE((int64_t)bytes), data, bytes));
    free(data);
    return x;
}

static void assert_pattern(uint8_t *got, size_t bytes, int seed) {
    uint8_t *expected = pattern(bytes, seed);
    ck_assert_msg(memcmp(got, expected, bytes) == 0, "%zu bytes of seed %d differ", bytes, seed);
    free(expected);
    free(got);
}

TEST(queued_uploads_do_not_overwrite_each_other) {
    const size_t sizes[] = {40001, 700001, 900000, 900000, 200000, 32768, 900000, 32769, 40001};
    ad_array *arrays[LENGTH_OF(sizes)];
    for (size_t i = 0; i < LENGTH_OF(sizes); i++)
        arrays[i] = upload_pattern(client(), sizes[i], (int)i);
    for (size_t i = 0; i < LENGTH_OF(sizes); i++)
        assert_pattern(download(arrays[i]), sizes[i], (int)i);
}

TEST(an_upload_of_a_camera_frame_is_queued_and_takes_one_launch) {
    const size_t bytes = sizeof(float) * 3 * 224 * 224;
    ad_release(upload_pattern(client(), bytes, 0));
    const uint64_t launches = info_of(client()).launches;
    kill(shared_daemon()->pid, SIGSTOP);
    ad_array *x = upload_pattern(client(), bytes, 1);
    kill(shared_daemon()->pid, SIGCONT);
    ck_assert_uint_eq(info_of(client()).launches, launches + 1);
    assert_pattern(download(x), bytes, 1);
}

TEST(a_new_array_shows_zeros_where_a_write_has_not_reached) {
    ad_release(filled(client(), 3, -1, AD_DEVICE));
    OK(ad_sync(client()));
    ad_array *x = ad_alloc(client(), AD_INT32, AD_SHAPE(3), AD_ROW_MAJOR, AD_DEVICE);
    OK(ad_write_range(x, 0, 2, (int32_t[]){5, 6}));
    ASSERT_VALUES(x, 5, 6, 0);

    ad_array *y = ad_alloc(client(), AD_INT32, AD_SHAPE(3), AD_ROW_MAJOR, AD_DEVICE);
    ad_array *before = ad_copy(y, AD_ROW_MAJOR);
    OK(ad_write(y, (int32_t[]){1, 2, 3}, 3 * sizeof(int32_t)));
    ASSERT_VALUES(before, 0, 0, 0);

    ad_array *z = ad_alloc(client(), AD_INT32, AD_SHAPE(3), AD_ROW_MAJOR, AD_DEVICE);
    OK(ad_write(ad_slice(z, 0, 1, 3, 1), (int32_t[]){1, 2}, 2 * sizeof(int32_t)));
    ASSERT_VALUES(z, 0, 1, 2);
}

TEST(arrays_of_any_sizes_are_read_together) {
    const size_t sizes[][3] = {{1, 0, 7}, {3, 40000, 5}, {0, 5, 3 * MIB}, {MIB, MIB, 1}, {0, 0, 0}};
    for (size_t row = 0; row < LENGTH_OF(sizes); row++) {
        ad_array *arrays[3];
        void *data[3];
        for (int i = 0; i < 3; i++) {
            arrays[i] = upload_pattern(client(), sizes[row][i], i);
            data[i] = MUST(malloc(sizes[row][i] + 1));
        }
        OK(ad_read_together(3, arrays, data, sizes[row]));
        for (int i = 0; i < 3; i++)
            assert_pattern(data[i], sizes[row][i], i);
    }
}

TEST(views_and_placements_mix_in_one_read) {
    ad_array *arrays[] = {ramp(client(), AD_UINT8, AD_SHAPE(3)),
                          ad_flip(ramp(client(), AD_FLOAT64, AD_SHAPE(2)), 0),
                          ad_to(ramp(client(), AD_INT16, AD_SHAPE(2)), AD_HOST)};
    uint8_t first[3];
    double second[2];
    int16_t third[2];
    void *data[] = {first, second, third};
    size_t bytes[] = {sizeof first, sizeof second, sizeof third};
    OK(ad_read_together(3, arrays, data, bytes));
    ck_assert(first[2] == 2 && second[0] == 1 && second[1] == 0 && third[1] == 1);

    FAILS(ad_read_together(0, arrays, data, bytes), AD_INVALID_ARGUMENT);
    FAILS(ad_read_together(17, arrays, data, bytes), AD_LIMIT_EXCEEDED);
    bytes[1]--;
    FAILS(ad_read_together(3, arrays, data, bytes), AD_SHAPE_MISMATCH);
    ad_client *other = daemon_connect(shared_daemon());
    arrays[1] = ramp(other, AD_UINT8, AD_SHAPE(15));
    FAILS(ad_read_together(3, arrays, data, bytes), AD_PLACEMENT_MISMATCH);
    OK(ad_disconnect(other));
}
