#pragma once

/* Writes one line to stderr, with anything unprintable replaced. Any thread may call it. */
__attribute__((format(printf, 1, 2))) void log_line(const char *format, ...);
