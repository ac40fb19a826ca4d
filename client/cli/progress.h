/* The progress bar: one line on stderr, drawn only on a terminal and only for a transfer that is
 * large or turns out to be slow. */
#pragma once

#include <stdint.h>

/* The strings must last until progress_end(). */
void progress_begin(const char *verb, const char *file, int64_t total_bytes);

/* These do nothing unless a transfer has begun. */
void progress_advance(int64_t bytes);
void progress_end(void); /* erases the bar */
