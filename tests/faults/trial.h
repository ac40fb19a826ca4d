/* A trial is some client code, run while one call is made to fail. A sweep is a trial for every
 * call that the code leads to. After each, the ledger, descriptors and mappings must be as they
 * began. LeakSanitizer has its say whenever a daemon or a test exits. */
#pragma once

#include "daemon.h"
#include "inject.h"

typedef struct fault {
    const char *name;
    fault_kind kind;
    int cause;
    bool lasting;
} fault;

typedef struct chapter {
    const char *name;
    void (*prepare)(void); /* before faults begin; or NULL */
    void (*run)(void);
    void (*settle)(void); /* after they end: checks and removes what is left; or NULL */
} chapter;

extern const chapter array_chapters[], name_chapters[]; /* each ends with an empty one */

/* Starts and stops the daemon that trials use. */
void trials_begin(void);
void trials_end(void);
void plan_create(void); /* the first half of trials_begin(), for a test that must come between */

/* Runs the chapters as one trial with no fault, and then once for each call. Returns how many. */
long sweep(const fault *f, const chapter *chapters, size_t count);

/* ---- For chapters -------------------------------------------------------------------------- */

extern const fault *trial_fault;
extern ad_client *subject; /* NULL if connecting failed, which fails every call on it */

/* Whether a call passed. One may fail only after the fault, and with an error that fits that. */
#define PASSED(call) passed((call) == AD_OK, #call, __FILE__, __LINE__)
#define GOT(pointer) ((pointer) || (passed(false, #pointer, __FILE__, __LINE__), false))
bool passed(bool ok, const char *call, const char *file, int line);

/* Has the array released when the trial ends. Accepts NULL, as a failure. */
#define KEEP(call) keep((call), #call, __FILE__, __LINE__)
ad_array *keep(ad_array *x, const char *call, const char *file, int line);

/* If `x` can be read, it must hold what arrays with this label held when nothing had failed. */
void expect(const char *label, const ad_array *x);
#define EXPECT(call) expect(#call, KEEP(call))

/* Unlike Check's assertions, this writes nothing while it holds, which matters in loops. */
#define INSIST(condition)                                                                          \
    do {                                                                                           \
        if (!(condition))                                                                          \
            ck_abort_msg("%s: not true: %s; %s", trial_text(), #condition, ad_last_error()->text); \
    } while (0)
const char *trial_text(void);

ad_client *trial_connect(void); /* NULL if that fails */
ad_client *observer(void);      /* for use while no fault is on */
const char *names_directory(void);

/* The daemon may fail to start, cleanly. It is then started again with faults held off. */
void restart_daemon(void);
