/* The checks of `arrayctl doctor`. Each prints its findings, and none ends the run. */
#pragma once

#include "arrayd.h"

typedef enum grade {
    DETAIL, /* a pass that only --verbose shows */
    PASS,
    NOTE,
    FAILURE
} grade;

/* From here on, a long wait for the next finding is itself a failure, and ends the program. */
void findings_begin(bool verbose);

/* A failure must have a fix; for the rest it may be NULL. */
__attribute__((format(printf, 4, 5))) void finding(grade g, const char *subject, const char *fix,
                                                   const char *format, ...);

/* Makes ad_last_error() a failure. */
void finding_from_library(const char *subject);

bool findings_end(void); /* whether all is well */

/* Whether a daemon answers at the socket that ad_connect(socket) uses. If so, fills *info. */
bool check_daemon(const char *socket, ad_info *info);
void check_libraries_of(const ad_info *info);

bool check_for_gpu(bool daemon_on_cpu); /* whether this machine has one */
void check_cuda(void);                  /* as a daemon started from here would find it */

void check_ops(const char *socket, bool on_gpu);
