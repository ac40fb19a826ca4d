#pragma once

#include <sys/types.h>

#include "rules/error.h"

/* Makes a directory and its missing parents, and syncs them so that they survive a power loss. */
ad_status directory_make(const char *path, mode_t mode, ad_error *err);
