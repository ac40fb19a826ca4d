/* Named arrays, while the daemon runs. Back ends: cpu, deferred. */
#include <stdio.h>
#include <stdlib.h>

#include "process.h"
#include "rules/bounds.h"

static const char *const pair[] = {"keys", "values"};

static bool is_current(const ad_array *x) {
    bool current = false;
    OK(ad_is_current(x, &current));
    return current;
}

TEST_EACH(any_view_is_published_as_a_row_major_snapshot, 4) {
    const ad_placement placement = _i % 2 ? AD_HOST : AD_DEVICE;
    ad_array *x = MUST(ad_to(ramp(client(), AD_INT16, AD_SHAPE(2, 3)), placement));
    OK(ad_publish("view", ad_flip(ad_permute(x, 2, (int[]){1, 0}), 0),
                  _i / 2 ? AD_DURABLE : AD_TRANSIENT));
    OK(ad_publish("whole", x, AD_TRANSIENT));
    if (placement == AD_HOST)
        memset(MUST(ad_host_data(x)), 0, 6 * sizeof(int16_t));
    else
        OK(ad_fill(x, ad_int(0)));

    ad_array *opened = MUST(ad_open(client(), "view"));
    ASSERT_SHAPE(opened, AD_SHAPE(3, 2));
    ASSERT_VALUES(opened, 2, 5, 1, 4, 0, 3);
    ASSERT_VALUES(ad_open(client(), "whole"), 0, 1, 2, 3, 4, 5);
    ck_assert_int_eq(ad_placement_of(opened), placement);
    ck_assert_int_eq(ad_strides_of(opened)[0], 2);
}

TEST(nothing_writes_through_an_opened_array_or_its_views) {
    publish_filled(client(), "fixed", 4, 7, AD_TRANSIENT);
    ad_array *x = MUST(ad_open(client(), "fixed")), *other = filled(client(), 4, 0, AD_DEVICE);
    ad_array *views[] = {x, ad_flip(x, 0), ad_reinterpret(x, AD_FLOAT32),
                         ad_reshape(x, AD_SHAPE(4), AD_ROW_MAJOR, AD_COPY_IF_NEEDED)};
    for (size_t i = 0; i < LENGTH_OF(views); i++) {
        FAILS(ad_fill(views[i], ad_int(0)), AD_READ_ONLY);
        FAILS(ad_assign(views[i], other), AD_READ_ONLY);
        FAILS(ad_write(views[i], (int32_t[4]){0}, 16), AD_READ_ONLY);
        FAILS(ad_share(views[i], AD_ACCESS_WRITE, 0, &(ad_token){""}), AD_READ_ONLY);
    }
    FAILS(ad_transfer(x, other), AD_READ_ONLY);
    OK(ad_fill(ad_copy(x, AD_ROW_MAJOR), ad_int(0)));
    OK(ad_fill(ad_reshape(x, AD_SHAPE(4), AD_ROW_MAJOR, AD_COPY_ALWAYS), ad_int(0)));
    ck_assert_int_eq(uniform_value(x), 7);
}

TEST(publish_open_and_attach_copy_nothing) {
    ad_client *reader = daemon_connect(shared_daemon());
    ad_array *x = filled(client(), MIB, 1, AD_DEVICE);
    const ad_info before = info_of(client());
    ad_token token;
    OK(ad_publish("big", x, AD_TRANSIENT));
    OK(ad_share(x, AD_ACCESS_READ, 0, &token));
    MUST(ad_open(reader, "big"));
    MUST(ad_attach(reader, &token));
    ck_assert_uint_le(info_of(reader).device_bytes_used, before.device_bytes_used);
    ck_assert_uint_eq(info_of(reader).launches, 0);
    ck_assert_uint_eq(info_of(client()).launches, before.launches);
}

TEST(a_holder_keeps_its_version_and_can_ask_whether_it_is_current) {
    publish_filled(client(), "table", 4, 1, AD_DURABLE);
    ad_array *first = MUST(ad_open(client(), "table")), *view = MUST(ad_flip(first, 0));
    ck_assert(is_current(first) && is_current(view));
    publish_filled(client(), "table", 9, 2, AD_DURABLE);
    ad_array *second = MUST(ad_open(client(), "table"));
    ck_assert(!is_current(first) && !is_current(view) && is_current(second));

    OK(ad_remove(client(), "table"));
    ck_assert(!is_current(second));
    REFUSED(ad_open(client(), "table"), AD_NOT_FOUND);
    ERROR_SAYS("'table'");
    FAILS(ad_remove(client(), "table"), AD_NOT_FOUND);
    FAILS(ad_grant(client(), "table", AD_EVERYONE, 0), AD_NOT_FOUND);
    ck_assert_int_eq(uniform_value(view), 1);
    ck_assert_int_eq(uniform_value(second), 2);
    FAILS(ad_is_current(ad_copy(first, AD_ROW_MAJOR), &(bool){0}), AD_INVALID_ARGUMENT);
}

static void publish_pair(ad_client *c, int32_t value, ad_lifetime lifetime) {
    ad_array *arrays[] = {filled(c, 100, value, AD_DEVICE), filled(c, 3, value, AD_HOST)};
    OK(ad_publish_group("pair", 2, pair, arrays, lifetime));
    ad_release(arrays[0]);
    ad_release(arrays[1]);
}

TEST(a_group_is_opened_from_one_version_while_two_processes_republish_it) {
    publish_pair(client(), 0, AD_DURABLE);
    pid_t publishers[2];
    for (int i = 0; i < 2; i++)
        CHILD (publishers[i])
            for (int32_t value = i;; value += 2)
                publish_pair(client(), value, value % 3 ? AD_TRANSIENT : AD_DURABLE);
    for (int32_t changes = 0, last = 0; changes < 30;) {
        ad_array *got[2];
        OK(ad_open_group(client(), "pair", 2, pair, got));
        const int32_t value = uniform_value(got[0]);
        ck_assert_int_eq(uniform_value(got[1]), value);
        changes += value != last;
        last = value;
        ad_release(got[0]);
        ad_release(got[1]);
    }
    child_kill(publishers[0]);
    child_kill(publishers[1]);
}

TEST(a_mistake_with_a_group_changes_nothing) {
    ad_array *x = filled(client(), 1, 5, AD_DEVICE), *twice[] = {x, x}, *got[2];
    OK(ad_publish_group("group", 2, pair, twice, AD_TRANSIENT));
    FAILS(ad_publish_group("group", 2, (const char *[]){"a", "a"}, twice, AD_TRANSIENT),
          AD_INVALID_ARGUMENT);
    FAILS(ad_publish_group("group", 2, (const char *[]){"a", ""}, twice, AD_TRANSIENT),
          AD_INVALID_ARGUMENT);
    FAILS(ad_publish_group("group", 0, pair, twice, AD_TRANSIENT), AD_INVALID_ARGUMENT);
    REFUSED(ad_open(client(), "group"), AD_NOT_FOUND);
    ERROR_SAYS("is a group of 2");
    FAILS(ad_open_group(client(), "group", 2, (const char *[]){"keys", "nope"}, got), AD_NOT_FOUND);
    ERROR_SAYS("no member 'nope'");
    ck_assert(!got[0] && !got[1]);
    ck_assert_uint_eq(info_of(client()).handles, 1);
    OK(ad_open_group(client(), "group", 1, &pair[1], got));
    ck_assert_int_eq(uniform_value(got[0]), 5);
}

TEST(a_name_is_never_taken_for_a_path) {
    char longest[MAX_NAME_BYTES + 1] = "", own[32];
    memset(longest, 'n', MAX_NAME_BYTES);
    const char *const odd[] = {".", "..",    "../x", "a/b",  "/",
                               " ", "tmp.0", "%s%n", "名前", longest};
    test_daemon d = {0};
    daemon_start(&d);
    ad_client *c = daemon_connect(&d);
    for (int32_t i = 0; i < (int32_t)LENGTH_OF(odd); i++)
        publish_filled(c, odd[i], 1, i, AD_DURABLE);
    crash_and_restart(&d, c);
    for (int32_t i = 0; i < (int32_t)LENGTH_OF(odd); i++)
        ck_assert_int_eq(published_value(c, odd[i]), i);
    ck_assert_uint_eq(stored_files(&d, NULL), LENGTH_OF(odd));
    snprintf(own, sizeof own, "%u:a/b", getuid());
    ck_assert_int_eq(published_value(c, own), 3);
    daemon_remove(&d);
}

TEST(a_bad_name_is_refused) {
    ad_array *x = filled(client(), 1, 0, AD_DEVICE);
    const char *const bad[] = {"",     ":",        "a\nb",         "\x1b[2J",
                               "\xff", "\xc0\xaf", "\xed\xa0\x80", "0:"};
    for (size_t i = 0; i < LENGTH_OF(bad); i++) {
        FAILS(ad_publish(bad[i], x, AD_DURABLE), AD_INVALID_ARGUMENT);
        REFUSED(ad_open(client(), bad[i]), AD_INVALID_ARGUMENT);
        FAILS(ad_remove(client(), bad[i]), AD_INVALID_ARGUMENT);
    }
    FAILS(ad_publish("root:x", x, AD_DURABLE), AD_INVALID_ARGUMENT);
    REFUSED(ad_open(client(), "no-such-user:x"), AD_NOT_FOUND);
}

TEST(a_list_of_many_pages_has_every_array_once_and_in_order) {
    enum { LONE = 700 };
    static char names[MAX_MEMBERS][MAX_NAME_BYTES + 1];
    static const char *members[MAX_MEMBERS];
    static ad_array *arrays[MAX_MEMBERS];
    test_daemon d = {0};
    daemon_start(&d);
    ad_client *c = daemon_connect(&d);
    /* Empty, but with the longest description that there is. */
    const ad_shape widest = AD_SHAPE(0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, MAX_ELEMENTS);
    ad_array *x = MUST(ad_alloc(c, AD_COMPLEX128, widest, AD_ROW_MAJOR, AD_DEVICE));
    for (int i = 0; i < MAX_MEMBERS; i++) {
        snprintf(names[i], sizeof names[i], "%0*d", MAX_NAME_BYTES, i);
        members[i] = names[i];
        arrays[i] = x;
    }
    OK(ad_publish_group("z", MAX_MEMBERS, members, arrays, AD_DURABLE));
    crash_and_restart(&d, c);
    OK(ad_open_group(c, "z", MAX_MEMBERS, members, arrays));
    for (int i = LONE; i-- > 0;)
        OK(ad_publish(names[i], arrays[i], AD_TRANSIENT));

    ad_entry *entries;
    size_t count;
    OK(ad_list(c, &entries, &count));
    ck_assert_uint_eq(count, LONE + MAX_MEMBERS);
    for (size_t i = 0; i < count; i++) {
        const ad_entry *e = &entries[i];
        ck_assert(i < LONE ? !strcmp(e->name, names[i]) && e->lifetime == AD_TRANSIENT
                           : !strcmp(e->member, names[i - LONE]) && e->lifetime == AD_DURABLE);
        ck_assert(e->owner == getuid() && e->traits.shape.dim[15] == MAX_ELEMENTS);
    }
    free(entries);
    daemon_remove(&d);
}
