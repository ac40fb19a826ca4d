/* One line an event, with anything unprintable replaced. It goes to the journal, with fields, if
 * that is where stderr leads, and otherwise to stderr. Any thread may write. */
#pragma once

#include <syslog.h> /* for the levels: LOG_ERR, LOG_WARNING, LOG_INFO and LOG_DEBUG */

#include "store/meter.h"

void log_open(void); /* before any thread starts */
void log_set_level(int level);

__attribute__((format(printf, 2, 3))) void log_line(int level, const char *format, ...);

/* The same for an event of one client. `code` is AD_OK unless the event is a failure. */
__attribute__((format(printf, 4, 5))) void log_client(int level, const client_identity *who,
                                                      ad_status code, const char *format, ...);
