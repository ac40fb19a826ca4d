/* The assertions and conveniences of daemon.h. */
#include <math.h>
#include <stdlib.h>

#include "daemon.h"

void *must(void *result, const char *call, const char *file, int line) {
    ck_assert_msg(result, "%s:%d: %s: %s", file, line, call, ad_last_error()->text);
    return result;
}

void assert_failed(bool failed, ad_status code, const char *call, const char *file, int line) {
    const ad_error *err = ad_last_error();
    ck_assert_msg(failed && err->code == code, "%s:%d: %s should give %s; the last error is: %s",
                  file, line, call, ad_status_name(code), err->text);
}

ad_info info_of(ad_client *connection) {
    ad_info info;
    OK(ad_get_info(connection, &info));
    return info;
}

ad_array *ramp(ad_client *connection, ad_dtype dtype, ad_shape shape) {
    int64_t size = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        size *= shape.dim[axis];
    ad_array *flat = ad_arange(connection, dtype, ad_int(0), ad_int(size), ad_int(1), AD_DEVICE);
    ad_array *x = MUST(ad_reshape(flat, shape, AD_ROW_MAJOR, AD_COPY_NEVER));
    ad_release(flat);
    return x;
}

void *download(const ad_array *x) {
    ck_assert_msg(x, "%s", ad_last_error()->text);
    const size_t bytes = (size_t)ad_size_of(x) * ad_dtype_size(ad_dtype_of(x));
    void *data = malloc(bytes + 1);
    OK(ad_read(x, data, bytes));
    return data;
}

void assert_values(const ad_array *x, const double *expected, size_t count, const char *file,
                   int line) {
    ad_array *wide = must(ad_cast(x, AD_FLOAT64), "the array", file, line);
    ck_assert_msg((size_t)ad_size_of(x) == count, "%s:%d: it has %zu elements, not %zu", file, line,
                  (size_t)ad_size_of(x), count);
    double *got = download(wide);
    for (size_t i = 0; i < count; i++)
        if (got[i] != expected[i] && !(isnan(got[i]) && isnan(expected[i])))
            ck_abort_msg("%s:%d: element %zu is %.17g, not %.17g", file, line, i, got[i],
                         expected[i]);
    free(got);
    ad_release(wide);
}

void assert_shape(const ad_array *x, ad_shape expected, const char *file, int line) {
    const ad_shape shape = ad_shape_of(must((void *)x, "the array", file, line));
    ck_assert_msg(shape.rank == expected.rank, "%s:%d: the rank is %d, not %d", file, line,
                  shape.rank, expected.rank);
    for (int axis = 0; axis < shape.rank; axis++)
        ck_assert_msg(shape.dim[axis] == expected.dim[axis],
                      "%s:%d: axis %d has length %lld, not %lld", file, line, axis,
                      (long long)shape.dim[axis], (long long)expected.dim[axis]);
}
