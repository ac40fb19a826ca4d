#include "log.h"

#include <stdarg.h>
#include <stdio.h>

#include "rules/text.h"

void log_line(const char *format, ...) {
    char line[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    text_make_printable(line);
    fprintf(stderr, "arrayd: %s\n", line);
}
