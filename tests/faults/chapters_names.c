/* Client code for trials: named arrays, held against a model of what each name may hold. */
#include <dirent.h>
#include <stdlib.h>

#include "trial.h"

#define ELEMENTS 1500
#define MANY 50 /* members at once: a reply too long for the daemon's stack */
#define ONLY(choice) (1u << (choice))

/* A version is a device array and a host array, both full of its number. */
enum { ABSENT, FIRST, SECOND, TRANSIENT };
static const char *const members[] = {"on the device", "on the host"};

/* The sets have more than one element only after a disk has failed for good, since a change then
 * can be neither finished nor taken back. */
typedef struct model {
    const char *name;
    unsigned versions, audiences;
} model;

static model fresh = {"fresh"}, replaced = {"replaced"}, granted = {"granted"},
             removed = {"removed"}, shadowed = {"shadowed"}, loaded = {"loaded"};

static bool is_unsure(void) {
    return trial_fault->kind == FAULT_DISK && trial_fault->lasting;
}

static void update(model *m, bool ok, unsigned *set, int choice) {
    if (ok) *set = 0;
    if (ok || is_unsure()) *set |= ONLY(choice);
    if (!ok && ad_last_error()->code == AD_STORAGE_ERROR)
        INSIST(strstr(ad_last_error()->message, m->name));
}

static void publish(ad_client *connection, model *m, int version) {
    ad_array *arrays[2];
    for (int i = 0; i < 2; i++)
        arrays[i] = ad_full(connection, AD_INT32, AD_SHAPE(ELEMENTS), ad_int(version),
                            i ? AD_HOST : AD_DEVICE);
    const ad_lifetime lifetime = version == TRANSIENT ? AD_TRANSIENT : AD_DURABLE;
    update(m, PASSED(ad_publish_group(m->name, 2, members, arrays, lifetime)), &m->versions,
           version);
    ad_release(arrays[0]);
    ad_release(arrays[1]);
}

/* The version that a whole array belongs to, or -1 if it could not be read. */
static int version_in(const ad_array *x) {
    int32_t data[ELEMENTS];
    if (!PASSED(ad_read(x, data, sizeof data))) return -1;
    for (int i = 0; i < ELEMENTS; i++)
        INSIST(data[i] == data[0]);
    return data[0];
}

/* Narrows the model to what is found, so that a later look must agree. */
static void look(ad_client *connection, model *m) {
    ad_array *arrays[2];
    const ad_status status = ad_open_group(connection, m->name, 2, members, arrays);
    if (connection && status == AD_NOT_FOUND) {
        INSIST(m->versions & ONLY(ABSENT));
        m->versions = ONLY(ABSENT);
        return;
    }
    if (!connection || !PASSED(status)) return;
    for (int i = 0; i < 2; i++) {
        const int version = version_in(arrays[i]);
        ad_release(arrays[i]);
        if (version < 0) continue;
        INSIST(version <= TRANSIENT && m->versions & ONLY(version));
        m->versions = ONLY(version);
    }
    ad_entry *entries;
    size_t count;
    if (!PASSED(ad_list(connection, &entries, &count))) return;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(entries[i].name, m->name) != 0) continue;
        INSIST(m->audiences & ONLY(entries[i].audience));
        m->audiences = ONLY(entries[i].audience);
    }
    free(entries);
}

static void forget_transient(model *m) {
    if (m->versions & ONLY(TRANSIENT))
        m->versions = (m->versions & ~ONLY(TRANSIENT)) | ONLY(ABSENT);
}

static model *const models[] = {&fresh, &replaced, &granted, &removed, &shadowed, &loaded};

static void restart(void) {
    restart_daemon();
    for (size_t i = 0; i < LENGTH_OF(models); i++)
        forget_transient(models[i]);
}

static void begin(model *m, int version) {
    *m = (model){m->name, ONLY(ABSENT), ONLY(AD_OWNER_ONLY)};
    if (version != ABSENT) publish(observer(), m, version);
}

static int count_files(void) {
    DIR *files = MUST(opendir(names_directory()));
    int count = 0;
    for (const struct dirent *file; (file = readdir(files));)
        count += file->d_name[0] != '.';
    closedir(files);
    return count;
}

/* With the fault over, every call must pass. */
static void look_closely(model *m) {
    const long first = active_plan->first;
    const long calls = atomic_exchange(&active_plan->calls, first - 1);
    look(observer(), m);
    active_plan->calls = calls;
}

/* What the daemon says must be what a restart finds, and the names must still take changes. A file
 * that could not be read at the start stays refused until the next. */
static void settle(void) {
    int in_use = 0;
    for (size_t i = 0; i < LENGTH_OF(models); i++) {
        in_use += models[i]->versions != 0;
        if (models[i]->versions && !loaded.versions) look_closely(models[i]);
    }
    if (in_use == 0) return;
    if (granted.versions && !loaded.versions) publish(observer(), &granted, SECOND);
    if (trial_fault->kind == FAULT_DISK) restart();
    for (size_t i = 0; i < LENGTH_OF(models); i++) {
        model *m = models[i];
        if (m->versions) look_closely(m);
        if (m->versions > ONLY(ABSENT)) OK(ad_remove(observer(), m->name));
        m->versions = 0;
    }
    INSIST(count_files() == 0);
}

static void prepare_fresh(void) {
    begin(&fresh, ABSENT);
}

static void publish_fresh(void) {
    publish(subject, &fresh, FIRST);
    look(subject, &fresh);
}

static void prepare_replaced(void) {
    begin(&replaced, FIRST);
}

static void republish(void) {
    ad_array *old;
    if (PASSED(ad_open_group(subject, replaced.name, 1, &members[1], &old))) KEEP(old);
    publish(subject, &replaced, SECOND);
    bool current;
    if (PASSED(ad_is_current(old, &current)))
        INSIST(replaced.versions & ONLY(current ? FIRST : SECOND));
    const int32_t *mapped = ad_host_data(old);
    if (GOT(mapped)) INSIST(mapped[ELEMENTS - 1] == FIRST);
}

static void prepare_shadowed(void) {
    begin(&shadowed, FIRST);
}

static void publish_transient(void) {
    publish(subject, &shadowed, TRANSIENT);
}

static void prepare_granted(void) {
    begin(&granted, FIRST);
}

static void grant(void) {
    update(&granted, PASSED(ad_grant(subject, granted.name, AD_EVERYONE, 0)), &granted.audiences,
           AD_EVERYONE);
}

static void open_many(void) {
    const char *wanted[MANY];
    ad_array *arrays[MANY];
    for (int i = 0; i < MANY; i++)
        wanted[i] = "";
    if (!PASSED(ad_open_group(subject, "deep", MANY, wanted, arrays))) return;
    for (int i = 0; i < MANY; i++)
        KEEP(arrays[i]);
    expect("the deep array", arrays[MANY - 1]);
}

static void publish_deep(void) {
    ad_array *x =
        ramp(observer(), AD_INT8, AD_SHAPE(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 100));
    OK(ad_publish("deep", x, AD_TRANSIENT));
    ad_release(x);
}

static void remove_deep(void) {
    const ad_status status = ad_remove(observer(), "deep");
    INSIST(status == AD_OK || status == AD_NOT_FOUND); /* a restart may have taken it */
}

static void prepare_removed(void) {
    begin(&removed, FIRST);
}

static void remove_name(void) {
    update(&removed, PASSED(ad_remove(subject, removed.name)), &removed.versions, ABSENT);
}

static void prepare_loaded(void) {
    begin(&loaded, FIRST);
}

static void open_after_restart(void) {
    ad_array *held;
    if (PASSED(ad_open_group(subject, loaded.name, 1, members, &held))) KEEP(held);
    restart();
    if (held) { /* it revives */
        int32_t last;
        const ad_status status = ad_read_range(held, ELEMENTS - 1, 1, &last);
        if (status != AD_DAEMON_RESTARTED || trial_fault->kind != FAULT_DISK) PASSED(status);
        INSIST(status == AD_OK ? last == FIRST : active_plan->calls >= active_plan->first);
    }
    look(subject, &loaded);
}

const chapter name_chapters[] = {
    {"publishing", prepare_fresh, publish_fresh, settle},
    {"republishing", prepare_replaced, republish, settle},
    {"publishing over a durable name", prepare_shadowed, publish_transient, settle},
    {"granting", prepare_granted, grant, settle},
    {"removing", prepare_removed, remove_name, settle},
    {"opening many", publish_deep, open_many, remove_deep},
    {"opening after a restart", prepare_loaded, open_after_restart, settle},
    {0},
};
