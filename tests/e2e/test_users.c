/* What Unix users of one daemon cannot do to each other. Back ends: cpu, deferred. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "process.h"
#include "raw.h"

/* Each user's own group has the user's number. None needs to exist in /etc/passwd. */
enum { OWNER = 61001, COLLEAGUE, STRANGER, TEAM };

static test_daemon d;

__attribute__((constructor)) static void skip_unless_root(void) {
    if (geteuid() == 0) return;
    puts("Skipped: only root can act as other users.");
    exit(EXIT_SKIPPED);
}

static void become(uid_t user) {
    const gid_t team = TEAM;
    ck_assert_int_eq(setgroups(user == COLLEAGUE, &team), 0);
    ck_assert_int_eq(setgid(user), 0);
    ck_assert_int_eq(setuid(user), 0);
}

/* NULL in the parent, once the child has finished. */
static ad_client *connect_in_child_as(uid_t user) {
    const pid_t child = fork_or_fail();
    if (child > 0) return child_join(child), NULL;
    become(user);
    return daemon_connect(&d);
}

/* AS(user, c) { ... } runs the block in a process of that user, with the client c. */
#define AS(user, c) for (ad_client *c = connect_in_child_as(user); c; _exit(0))

static size_t entries_of(ad_client *c, const char *name) {
    ad_entry *entries;
    size_t count;
    OK(ad_list_name(c, name, &entries, &count));
    free(entries);
    return count;
}

static void assert_hidden(ad_client *c) {
    REFUSED(ad_open(c, "61001:secret"), AD_NOT_FOUND);
    ad_error granted_to_others = *ad_last_error();
    REFUSED(ad_open(c, "61001:absent"), AD_NOT_FOUND);
    memcpy(strstr(granted_to_others.text, "secret"), "absent", sizeof "absent" - 1);
    ck_assert_str_eq(granted_to_others.text, ad_last_error()->text);
    REFUSED(ad_open(c, "secret"), AD_NOT_FOUND);
    ck_assert_uint_eq(list_count(c), 0);
    ck_assert_uint_eq(entries_of(c, "61001:secret"), 0);
}

static void assert_readable_only(ad_client *c) {
    ck_assert_uint_eq(entries_of(c, "61001:secret"), 1);
    ck_assert_uint_eq(entries_of(c, "secret"), 0);
    ck_assert_int_eq(published_value(c, "61001:secret"), 42);
    ck_assert_uint_eq(list_entry(c, "secret").owner, OWNER);
    FAILS(ad_fill(ad_open(c, "61001:secret"), ad_int(0)), AD_READ_ONLY);
    FAILS(ad_remove(c, "61001:secret"), AD_INVALID_ARGUMENT);
    FAILS(ad_grant(c, "61001:secret", AD_EVERYONE, 0), AD_INVALID_ARGUMENT);
    FAILS(ad_publish("61001:secret", filled(c, 1, 0, AD_DEVICE), AD_DURABLE), AD_INVALID_ARGUMENT);
    publish_filled(c, "secret", 1, 0, AD_DURABLE);
    OK(ad_remove(c, "secret"));
}

TEST(a_name_is_for_its_owner_and_whoever_it_is_granted_to) {
    daemon_start(&d);
    AS (OWNER, c)
        publish_filled(c, "secret", 4, 42, AD_DURABLE);
    const ad_audience audiences[] = {AD_OWNER_ONLY, AD_GROUP, AD_EVERYONE, AD_OWNER_ONLY};
    for (size_t i = 0; i < 2 * LENGTH_OF(audiences); i++) {
        const ad_audience audience = audiences[i / 2];
        if (i % 2) {
            daemon_kill(&d);
            daemon_start(&d);
        } else {
            AS (OWNER, c)
                OK(ad_grant(c, "secret", audience, TEAM));
        }
        AS (COLLEAGUE, c)
            (audience != AD_OWNER_ONLY ? assert_readable_only : assert_hidden)(c);
        AS (STRANGER, c)
            (audience == AD_EVERYONE ? assert_readable_only : assert_hidden)(c);
    }
    file_path file;
    ck_assert_uint_eq(stored_files(&d, &file), 1);
    AS (STRANGER, c)
        ck_assert(open(file.text, O_RDONLY | O_CLOEXEC) < 0 && errno == EACCES);
    daemon_remove(&d);
}

TEST(knowing_a_version_tells_a_stranger_nothing) {
    daemon_start(&d);
    const channel versions = channel_open();
    AS (OWNER, c) {
        publish_filled(c, "secret", 4, 42, AD_TRANSIENT);
        channel_send(versions, &(uint64_t){list_entry(c, "secret").version}, sizeof(uint64_t));
    }
    AS (STRANGER, c) {
        Arrayd__Member member = ARRAYD__MEMBER__INIT;
        Arrayd__Open open = ARRAYD__OPEN__INIT;
        member.handle = 1;
        open.name = (ProtobufCBinaryData){12, (uint8_t *)"61001:secret"};
        open.n_members = 1;
        open.members = (Arrayd__Member *[]){&member};
        channel_receive(versions, &open.version, sizeof open.version);
        raw_client raw = raw_connect(d.socket);
        ck_assert_int_eq(raw_call(&raw, RAW(OPEN, open, &open)), AD_NOT_FOUND);
    }
    daemon_remove(&d);
}

TEST(a_read_only_mapping_cannot_be_made_writable) {
    daemon_start(&d);
    ad_client *owner = daemon_connect(&d);
    ad_array *x = filled(owner, 4, 42, AD_HOST);
    ad_token token;
    OK(ad_share(x, AD_ACCESS_READ, 0, &token));
    AS (STRANGER, c) {
        raw_client raw = raw_connect(d.socket);
        raw_attach(&raw, &token, 1);
        Arrayd__Map map = ARRAYD__MAP__INIT;
        map.handle = 1;
        const int file = raw_call_for_descriptor(&raw, RAW(MAP, map, &map));
        int32_t *values = mmap(NULL, 16, PROT_READ, MAP_SHARED, file, 0);
        ck_assert(values != MAP_FAILED && values[3] == 42);

        char path[32];
        snprintf(path, sizeof path, "/proc/self/fd/%d", file);
        ck_assert(mmap(NULL, 16, PROT_WRITE, MAP_SHARED, file, 0) == MAP_FAILED);
        ck_assert_int_ne(mprotect(values, 16, PROT_READ | PROT_WRITE), 0);
        ck_assert_int_ne(madvise(values, 16, MADV_REMOVE), 0);
        ck_assert_int_lt(pwrite(file, "", 1, 0), 0);
        ck_assert_int_ne(ftruncate(file, 0), 0);
        ck_assert_int_ne(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 16), 0);
        ck_assert_int_ne(fchmod(file, 0666), 0);
        ck_assert(open(path, O_RDWR | O_CLOEXEC) < 0 && errno == EACCES);
    }
    ck_assert_int_eq(uniform_value(x), 42);
    daemon_remove(&d);
}

TEST(new_memory_holds_no_one_elses_data) {
    daemon_start(&d);
    for (int64_t length = 1; length <= MIB; length *= 32) {
        AS (OWNER, c) {
            for (int i = 0; i < 4; i++)
                ck_assert_int_eq(uniform_value(filled(c, length, -1, i ? AD_DEVICE : AD_HOST)), -1);
            OK(ad_disconnect(c));
        }
        AS (STRANGER, c) {
            ad_array *x = ad_alloc(c, AD_INT32, AD_SHAPE(length), AD_ROW_MAJOR, AD_DEVICE);
            ad_array *column = ad_alloc(c, AD_INT32, AD_SHAPE(length, 0), AD_ROW_MAJOR, AD_DEVICE);
            ad_array *no_terms = ad_matmul(column, filled(c, 0, 0, AD_DEVICE));
            ck_assert_int_eq(uniform_value(x), 0);
            ck_assert_int_eq(uniform_value(no_terms), 0);
            const int32_t *page = MUST(ad_host_data(zero_bytes(c, length * 4, AD_HOST)));
            for (int64_t i = 0; i < (length < 1024 ? 1024 : length); i++)
                if (page[i] != 0) ck_abort_msg("element %lld is not zero", (long long)i);
        }
    }
    daemon_remove(&d);
}

TEST(running_out_is_an_error_for_that_user_alone) {
    d.flags = (const char *const[]){"--user-quota",
                                    "2M",
                                    "--user-disk-quota",
                                    "3M",
                                    "--user-handles",
                                    "3",
                                    "--user-connections",
                                    "1",
                                    NULL};
    daemon_start(&d);
    const channel exhausted = channel_open();
    pid_t hogs[2];
    for (uid_t i = 0; i < 2; i++) {
        CHILD (hogs[i]) {
            become(OWNER + i);
            ad_client *c = daemon_connect(&d);
            ad_array *x = MUST(zero_bytes(c, 2 * MIB, AD_DEVICE));
            MUST(zero_bytes(c, 2 * MIB, AD_HOST));
            OK(ad_publish("x", x, AD_DURABLE));
            REFUSED(zero_bytes(c, MIB, AD_DEVICE), AD_QUOTA_EXCEEDED);
            ERROR_SAYS(i ? "user 61002 holds 2.0 MiB" : "user 61001 holds 2.0 MiB");
            REFUSED(zero_bytes(c, MIB, AD_HOST), AD_QUOTA_EXCEEDED);
            FAILS(ad_publish("y", x, AD_DURABLE), AD_QUOTA_EXCEEDED);
            MUST(ad_open(c, "x"));
            REFUSED(ad_open(c, "x"), AD_QUOTA_EXCEEDED);
            REFUSED(ad_connect(d.socket), AD_QUOTA_EXCEEDED);
            channel_post(exhausted);
            pause();
        }
        channel_await(exhausted);
    }
    child_kill(hogs[0]);
    child_kill(hogs[1]);
    daemon_remove(&d);
}

TEST(an_opened_array_is_charged_to_its_owner_and_a_republished_one_to_the_republisher) {
    daemon_start(&d);
    AS (OWNER, c) {
        publish_filled(c, "x", MIB / 4, 1, AD_DURABLE);
        OK(ad_grant(c, "x", AD_EVERYONE, 0));
    }
    AS (STRANGER, c) {
        ad_array *x = MUST(ad_open(c, "61001:x"));
        ck_assert_uint_eq(info_of(c).user_device_bytes, 0);
        OK(ad_publish("mine", x, AD_TRANSIENT));
        ck_assert_uint_eq(info_of(c).user_device_bytes, MIB);
    }
    daemon_remove(&d);
}
