/* Surviving a power loss rests on the order of system calls: a file is synced before it is renamed
 * into place, and a directory that has changed is synced before the reply. */
#include "trial.h"

#define MAX_DIRTY 8

typedef struct tally {
    int of[EVENT_REPLY + 1];
} tally;

/* The slot that holds `inode`, or else a free one. */
static ino_t *slot_for(ino_t *dirty, ino_t inode) {
    ino_t *free_slot = NULL;
    for (ino_t *slot = dirty; slot < dirty + MAX_DIRTY; slot++) {
        if (*slot == inode) return slot;
        if (!*slot) free_slot = slot;
    }
    return MUST(free_slot);
}

/* Checks the events since the last call, and counts them. */
static tally check_trace(void) {
    ino_t dirty[MAX_DIRTY] = {0}; /* what has changed since it was synced */
    tally seen = {0};
    const int count = atomic_exchange(&active_plan->event_count, 0);
    for (const event *e = active_plan->events; e < active_plan->events + count; e++) {
        seen.of[e->kind]++;
        switch (e->kind) {
        case EVENT_WRITE: *slot_for(dirty, e->inode) = e->inode; break;
        case EVENT_SYNC: *slot_for(dirty, e->inode) = 0; break;
        case EVENT_RENAME:
            ck_assert_msg(*slot_for(dirty, e->inode) == 0,
                          "a file was renamed before it was synced");
            /* fall through */
        case EVENT_MKDIR: *slot_for(dirty, e->directory) = e->directory; break;
        case EVENT_REPLY:
            for (int i = 0; i < MAX_DIRTY; i++)
                ck_assert_msg(dirty[i] == 0, "a reply was sent before a change was synced");
        }
    }
    ck_assert(count > 0 && active_plan->events[count - 1].kind == EVENT_REPLY);
    return seen;
}

TEST(every_change_is_on_disk_before_its_reply) {
    plan_create();
    active_plan->tracing = true;
    trials_begin();
    ad_array *x = ramp(observer(), AD_INT32, AD_SHAPE(300000));
    ck_assert_int_ge(check_trace().of[EVENT_MKDIR], 2); /* the state directory, and names in it */

    for (int version = 0; version < 2; version++) {
        OK(ad_publish("table", x, AD_DURABLE));
        const tally seen = check_trace();
        ck_assert(seen.of[EVENT_WRITE] > 0 && seen.of[EVENT_RENAME] == 1);
    }
    OK(ad_grant(observer(), "table", AD_EVERYONE, 0));
    ck_assert_int_eq(check_trace().of[EVENT_RENAME], 1);
    OK(ad_remove(observer(), "table"));
    ck_assert_int_eq(check_trace().of[EVENT_RENAME], 1);

    OK(ad_publish("table", x, AD_DURABLE));
    check_trace();
    OK(ad_publish("table", x, AD_TRANSIENT)); /* or a restart would bring back the older value */
    ck_assert_int_eq(check_trace().of[EVENT_RENAME], 1);
    trials_end();
}
