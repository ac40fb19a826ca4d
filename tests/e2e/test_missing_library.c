/* A daemon on the CUDA back end, with cuDNN hidden from it. Back ends: sim, cuda. */
#include <stdio.h>
#include <stdlib.h>

#include "daemon.h"

#define LIBRARY "libcudnn_graph.so.9"

/* The loader stops at the first file of that name, so an empty one hides any other. */
static void start_without_cudnn(test_daemon *d, char *directory) {
    ck_assert_ptr_nonnull(mkdtemp(directory));
    char path[8192];
    snprintf(path, sizeof path, "%s/" LIBRARY, directory);
    FILE *empty = fopen(path, "we");
    ck_assert_ptr_nonnull(empty);
    fclose(empty);

    const char *rest = getenv("LD_LIBRARY_PATH");
    char setting[8192];
    snprintf(setting, sizeof setting, "LD_LIBRARY_PATH=%s:%s:%s", directory,
             build_path(backend_is("sim") ? "tests/sim" : "lib"), rest ? rest : directory);
    d->environment = (const char *[]){setting, NULL};
    daemon_start(d);
    d->environment = NULL;
    ck_assert(remove(path) == 0 && remove(directory) == 0);
}

TEST(device_conv_without_cudnn_fails_at_once_and_nothing_falls_back) {
    test_daemon d = {0};
    start_without_cudnn(&d, (char[]){"/tmp/arrayd-test-XXXXXX"});
    ad_client *c = daemon_connect(&d);
    ad_array *x = ramp(c, AD_FLOAT32, AD_SHAPE(1, 1, 4));
    ad_array *w = MUST(ad_full(c, AD_FLOAT32, AD_SHAPE(1, 1, 2), ad_int(1), AD_DEVICE));
    OK(ad_sync(c));
    const ad_info before = info_of(c);
    ck_assert_str_eq(before.backend, "cuda");
    ck_assert_ptr_nonnull(strstr(before.libraries, LIBRARY " did not load"));

    REFUSED(ad_conv(x, w, NULL), AD_MISSING_LIBRARY);
    ck_assert_str_eq(ad_last_error()->text,
                     "MISSING_LIBRARY conv: cuDNN 9 is needed on the device, and " LIBRARY
                     " did not load. Install it and restart arrayd.");
    REFUSED(ad_conv_transpose(x, w, NULL, NULL), AD_MISSING_LIBRARY);
    const ad_info after = info_of(c);
    ck_assert_uint_eq(after.launches, before.launches);
    ck_assert_uint_eq(after.handles, before.handles);
    OK(ad_sync(c));

    ASSERT_VALUES(MUST(ad_sort(x, -1, AD_DESCENDING)), 3, 2, 1, 0);
    ASSERT_VALUES(MUST(ad_matmul(x, ad_permute(x, 3, (int[]){0, 2, 1}))), 14);
    ASSERT_VALUES(MUST(ad_conv(ad_to(x, AD_HOST), ad_to(w, AD_HOST), NULL)), 1, 3, 5);
    OK(ad_disconnect(c));
    daemon_remove(&d);
}

TEST(the_same_conv_works_with_cudnn) {
    ad_array *w = MUST(ad_full(client(), AD_FLOAT32, AD_SHAPE(1, 1, 2), ad_int(1), AD_DEVICE));
    ASSERT_VALUES(MUST(ad_conv(ramp(client(), AD_FLOAT32, AD_SHAPE(1, 1, 4)), w, NULL)), 1, 3, 5);
}
