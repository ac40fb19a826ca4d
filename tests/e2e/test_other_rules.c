/* A daemon whose rules the library does not have. Back ends: cpu. */
#include <stdio.h>

#include "process.h"
#include "raw.h"

TEST(with_another_rules_version_nothing_is_predicted_and_everything_works) {
    char path[sizeof shared_daemon()->socket];
    snprintf(path, sizeof path, "%s/proxy", shared_daemon()->dir);
    const pid_t proxy = raw_proxy_other_rules(path, shared_daemon());
    ad_client *c = MUST(ad_connect(path));

    ad_array *x = ad_upload(c, AD_INT32, AD_SHAPE(3), (int32_t[]){3, 1, 2}, 12);
    ASSERT_VALUES(ad_sort(x, 0, AD_ASCENDING), 1, 2, 3);
    REFUSED(ad_index(x, 0, 3), AD_INDEX_OUT_OF_RANGE);
    ck_assert_int_eq(uniform_value(filled(c, MIB, 4, AD_DEVICE)), 4);

    ad_array *host = ad_to(x, AD_HOST), *last = MUST(ad_index(host, 0, 2));
    ad_release(host);
    ck_assert_int_eq(*(int32_t *)MUST(ad_host_data(last)), 2);

    bool current = false;
    OK(ad_publish("x", x, AD_TRANSIENT));
    ad_array *opened = ad_open(c, "x");
    OK(ad_is_current(ad_flip(opened, 0), &current));
    ck_assert(current);
    FAILS(ad_is_current(ad_copy(opened, AD_ROW_MAJOR), &current), AD_INVALID_ARGUMENT);

    ad_array *step = ad_full(c, AD_INT32, AD_SHAPE(3), ad_int(10), AD_DEVICE), *result;
    ad_graph *g = ad_graph_new(c);
    ad_array *sum = ad_binary(AD_ADD, ad_graph_input(g, AD_INT32, AD_SHAPE(3)), step);
    OK(ad_fill(ad_index(step, 0, 0), ad_int(100))); /* by a view, between two captures */
    sum = ad_binary(AD_ADD, sum, step);
    OK(ad_graph_finish(g, 1, &sum));
    OK(ad_graph_replay(g, 1, &x, 1, &result));
    ASSERT_VALUES(result, 113, 21, 22);

    pid_t child;
    CHILD (child)
        ASSERT_VALUES(x, 3, 1, 2);
    child_join(child);
    OK(ad_disconnect(c));
    child_join(proxy);
}
