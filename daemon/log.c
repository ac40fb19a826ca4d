#include "log.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define SD_JOURNAL_SUPPRESS_LOCATION /* it would always be this file */
#include <systemd/sd-journal.h>

#include "rules/text.h"

static atomic_int threshold = LOG_INFO;
static bool to_journal;

/* The variable is inherited by processes whose stderr has been redirected since, so it is checked.
 */
void log_open(void) {
    const char *journal = getenv("JOURNAL_STREAM");
    struct stat about;
    if (!journal || fstat(STDERR_FILENO, &about) != 0) return;
    char own[48];
    snprintf(own, sizeof own, "%ju:%ju", (uintmax_t)about.st_dev, (uintmax_t)about.st_ino);
    to_journal = strcmp(journal, own) == 0;
}

void log_set_level(int level) {
    threshold = level;
}

__attribute__((format(printf, 4, 0))) static void
emit(int level, const client_identity *who, ad_status code, const char *format, va_list args) {
    if (level > threshold) return;
    char line[1024];
    const int prefix = who ? snprintf(line, sizeof line, "%s: ", who->label) : 0;
    vsnprintf(line + prefix, sizeof line - (size_t)prefix, format, args);
    text_make_printable(line);
    if (!to_journal)
        fprintf(stderr, "arrayd: %s\n", line);
    else if (!who)
        sd_journal_send("MESSAGE=%s", line, "PRIORITY=%d", level, "SYSLOG_IDENTIFIER=arrayd", NULL);
    else
        sd_journal_send("MESSAGE=%s", line, "PRIORITY=%d", level, "SYSLOG_IDENTIFIER=arrayd",
                        "ARRAYD_CLIENT_UID=%u", who->user, "ARRAYD_CLIENT_PID=%d", who->pid,
                        "ARRAYD_CLIENT_PROCESS=%s", who->process, "ARRAYD_CODE=%s",
                        ad_status_name(code), NULL);
}

void log_line(int level, const char *format, ...) {
    va_list args;
    va_start(args, format);
    emit(level, NULL, AD_OK, format, args);
    va_end(args);
}

void log_client(int level, const client_identity *who, ad_status code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    emit(level, who, code, format, args);
    va_end(args);
}
