/* The one table of settings, which flags, the configuration file and --help all follow. */
#pragma once

#include "options.h"

typedef struct value_kind {
    const char *placeholder; /* in --help */
    const char *expected;    /* completes "must be ..." */
    bool (*parse)(const char *text, void *field);
} value_kind;

typedef struct setting {
    const char *flag;
    const char *section, *key; /* NULL if it differs between daemons, which share one file */
    const value_kind *kind;    /* NULL for one that options.c reads itself */
    size_t offset;             /* of its field in `options` */
    const char *help;
} setting;

enum { SETTING_CONFIG, SETTING_SOCKET, SETTING_STATE_DIR, SETTING_GPU };

extern const setting setting_table[];
extern const int setting_count;

/* Applies a configuration file over *out. An error names the file, the line and the key. */
ad_status config_read(const char *path, options *out, ad_error *err);
