#include "trial.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

#define MAX_KEPT 512
#define MAX_LABELS 128
#define MAX_ARRAY_BYTES (5 << 20)

const fault *trial_fault;
ad_client *subject;

static test_daemon tested;
static char plan_setting[] = PLAN_VARIABLE "=/tmp/arrayd-plan-XXXXXX";
static char *const plan_path = plan_setting + sizeof PLAN_VARIABLE;
static ad_client *watching;
static const char *chapter_name = "setting up";

static ad_array *kept[MAX_KEPT];
static int kept_count;

static struct {
    const char *label;
    uint64_t hash;
} known[MAX_LABELS];

static bool has_fired(void) {
    return active_plan->first > 0 && active_plan->calls >= active_plan->first;
}

const char *trial_text(void) {
    static char text[200];
    snprintf(text, sizeof text, "%s, call %ld (%s), in '%s'", trial_fault ? trial_fault->name : "",
             active_plan->first, active_plan->failed_call, chapter_name);
    return text;
}

/* ---- The daemon ---------------------------------------------------------------------------- */

void plan_create(void) {
    const int file = mkostemp(plan_path, O_CLOEXEC);
    ck_assert(file >= 0 && ftruncate(file, sizeof *active_plan) == 0);
    active_plan = mmap(NULL, sizeof *active_plan, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    ck_assert(active_plan != MAP_FAILED);
    close(file);
}

void trials_begin(void) {
    static const char *const flags[] = {"--user-quota", "32M", NULL};
    /* A sanitizer's finding must not pass for a refusal to start. */
    static const char *const environment[] = {plan_setting, "ASAN_OPTIONS=exitcode=99",
                                              "UBSAN_OPTIONS=exitcode=99", "OPENBLAS_NUM_THREADS=1",
                                              NULL};
    if (!active_plan) plan_create();
    tested = (test_daemon){
        .flags = flags, .environment = environment, .program = "tests/bin/faulty_arrayd"};
    daemon_start(&tested);
}

static void stop_watching(void) {
    ad_disconnect(watching);
    watching = NULL;
}

void trials_end(void) {
    stop_watching();
    daemon_remove(&tested);
    unlink(plan_path);
}

void restart_daemon(void) {
    const fault_kind kind = active_plan->kind;
    stop_watching();
    daemon_stop(&tested);

    /* A lasting fault would never let the fixture see that the daemon is up. */
    const bool lasting = active_plan->lasting, unfired = !has_fired();
    active_plan->lasting = false;
    const int status = daemon_try_start(&tested);
    if (status != 0) {
        INSIST(unfired && has_fired() && WIFEXITED(status) && WEXITSTATUS(status) == EXIT_FAILURE);
        active_plan->kind = FAULT_NONE;
        daemon_start(&tested);
    }
    active_plan->lasting = lasting;
    active_plan->kind = kind;
    if (subject) ad_sync(subject); /* it learns that its connection has ended */
}

ad_client *trial_connect(void) {
    ad_client *connection = ad_connect(tested.socket);
    return GOT(connection) ? connection : NULL;
}

ad_client *observer(void) {
    if (!watching) watching = daemon_connect(&tested);
    return watching;
}

const char *names_directory(void) {
    static char path[sizeof tested.dir + 16];
    snprintf(path, sizeof path, "%s/state/names", tested.dir);
    return path;
}

/* ---- Judging calls ------------------------------------------------------------------------- */

/* With no memory for a frame or a reply, either side closes the connection. */
static bool fits_fault(ad_status code) {
    if (trial_fault->kind == FAULT_DISK) return code == AD_STORAGE_ERROR;
    return code == AD_OUT_OF_MEMORY || code == AD_NO_DAEMON || code == AD_DAEMON_RESTARTED;
}

bool passed(bool ok, const char *call, const char *file, int line) {
    const ad_error *err = ad_last_error();
    if (!ok && !(has_fired() && fits_fault(err->code) && err->message[0]))
        ck_abort_msg("%s:%d: %s: %s: %s", file, line, trial_text(), call, err->text);
    return ok;
}

ad_array *keep(ad_array *x, const char *call, const char *file, int line) {
    if (!passed(x != NULL, call, file, line)) return NULL;
    INSIST(kept_count < MAX_KEPT);
    return kept[kept_count++] = x;
}

void expect(const char *label, const ad_array *x) {
    static char data[MAX_ARRAY_BYTES];
    if (!x) return;
    const size_t bytes = (size_t)ad_size_of(x) * ad_dtype_size(ad_dtype_of(x));
    INSIST(bytes <= sizeof data);
    if (!PASSED(ad_read(x, data, bytes))) return;
    const uint64_t hash = XXH3_64bits(data, bytes);
    int at = 0;
    while (known[at].label && strcmp(known[at].label, label) != 0)
        at++;
    if (!known[at].label) {
        INSIST(!has_fired() && at < MAX_LABELS - 1);
        known[at].label = label;
        known[at].hash = hash;
    }
    ck_assert_msg(hash == known[at].hash, "%s: wrong values in %s", trial_text(), label);
}

/* ---- What is left afterwards --------------------------------------------------------------- */

static int count_descriptors(pid_t process) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", process);
    DIR *list = MUST(opendir(path));
    int count = 0;
    while (readdir(list))
        count++;
    closedir(list);
    return count;
}

static bool maps_shared_memory(pid_t process) {
    char line[512];
    snprintf(line, sizeof line, "/proc/%d/maps", process);
    FILE *maps = MUST(fopen(line, "re"));
    bool found = false;
    while (!found && fgets(line, sizeof line, maps))
        found = strstr(line, "memfd:arrayd");
    fclose(maps);
    return found;
}

static bool daemon_is_idle(void) {
    const ad_info info = info_of(observer());
    return info.connections == 1 && info.device_bytes_used == 0 && info.host_bytes_used == 0 &&
           info.user_disk_bytes == 0 && info.user_handles == 0;
}

/* It is not enough that hanging up would free everything: a call that failed made no handle. */
static void release_everything(void) {
    while (kept_count > 0)
        ad_release(kept[--kept_count]);
    if (!subject) return;
    int reported = 0;
    while (ad_sync(subject) != AD_OK)
        INSIST(++reported < 100);
    INSIST(info_of(subject).handles == 0);
    OK(ad_disconnect(subject));
    subject = NULL;
}

/* Returns whether there was a call of that number. */
static bool run_trial(long first, const chapter *chapters, size_t count) {
    *active_plan = (fault_plan){.cause = trial_fault->cause};
    for (const chapter *c = chapters; c < chapters + count; c++)
        if (c->prepare) c->prepare();

    active_plan->first = first;
    active_plan->lasting = trial_fault->lasting;
    active_plan->kind = trial_fault->kind;
    subject = trial_connect();
    for (const chapter *c = chapters; c < chapters + count; c++) {
        chapter_name = c->name;
        c->run();
    }
    if (subject)
        ad_get_info(subject, &(ad_info){0}); /* the daemon has now run all that was queued */
    active_plan->kind = FAULT_NONE;

    release_everything();
    for (const chapter *c = chapters; c < chapters + count; c++) {
        chapter_name = c->name;
        if (c->settle) c->settle();
    }
    return has_fired();
}

#define SOON(condition)                        \
    for (int polls = 0; !(condition); polls++) \
    poll_again(polls, #condition, trial_text(), __LINE__)

long sweep(const fault *f, const chapter *chapters, size_t count) {
    trial_fault = f;
    SOON(daemon_is_idle());
    const int own = count_descriptors(getpid());
    int daemons = count_descriptors(tested.pid); /* too high if a socket is about to be closed */
    for (long first = 0;; first++) {
        const bool fired = run_trial(first ? first : LONG_MAX, chapters, count);
        SOON(daemon_is_idle());
        SOON(count_descriptors(tested.pid) <= daemons);
        daemons = count_descriptors(tested.pid);
        INSIST(count_descriptors(getpid()) == own);
        INSIST(!maps_shared_memory(tested.pid) && !maps_shared_memory(getpid()));
        if (first > 0 && !fired) return first - 1;
    }
}
