#include "doctor.h"
#include "report.h"

#include <assert.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PATIENCE_SECONDS 120 /* a GPU's start or a first compile takes a few */
#define FIX_INDENT "      fix: "

static bool show_details;
static int failures;

static void give_up(int number) {
    (void)number;
    static const char text[] =
        "FAIL  the next check has not ended in two minutes; the daemon or the GPU is "
        "stuck\n" FIX_INDENT
        "Look for an Xid in 'journalctl -k', then run: systemctl restart 'arrayd@*.service'\n";
    (void)!write(STDOUT_FILENO, text, sizeof text - 1);
    _exit(EXIT_FAILURE);
}

void findings_begin(bool verbose) {
    show_details = verbose;
    setlinebuf(stdout);
    signal(SIGALRM, give_up);
    alarm(PATIENCE_SECONDS);
}

void finding(grade g, const char *subject, const char *fix, const char *format, ...) {
    static const char *const labels[] = {"ok", "ok", "note", "FAIL"};
    assert(fix || g != FAILURE);
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);

    alarm(0); /* a pager may hold up the output for as long as it likes */
    if (g != DETAIL || show_details)
        printf("%-5s %-15s %s\n", labels[g], subject, make_printable(text).text);
    if (fix) printf(FIX_INDENT "%s\n", make_printable(fix).text);
    failures += g == FAILURE;
    alarm(PATIENCE_SECONDS);
}

static const char *general_fix(ad_status code) {
    switch (code) {
    case AD_OUT_OF_MEMORY:
    case AD_QUOTA_EXCEEDED:
        return "Free a few MiB; 'arrayctl top' and 'arrayctl info' show who holds what.";
    case AD_DEVICE_FAULT:
        return "Look for an Xid in 'journalctl -k'; NVIDIA lists what each means.";
    case AD_UNSUPPORTED: return "Upgrade the daemon to arrayctl's version, and restart it.";
    case AD_PROTOCOL_ERROR: return "Check the socket's path; another program listens there.";
    default: return "See the daemon's log: journalctl -u 'arrayd@*'";
    }
}

void finding_from_library(const char *subject) {
    const ad_error *error = ad_last_error();
    const bool has_hint =
        error->fix == AD_FIX_NONE && *error->hint && error->code != AD_QUOTA_EXCEEDED;
    finding(FAILURE, subject, has_hint ? error->hint : general_fix(error->code), "%s: %s",
            ad_status_name(error->code), error->message);
}

bool findings_end(void) {
    alarm(0);
    if (failures)
        printf("\n%d check%s failed.\n", failures, failures == 1 ? "" : "s");
    else
        puts("\nAll is well.");
    return failures == 0;
}
