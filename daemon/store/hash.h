/* uthash, set to report a failed allocation instead of exiting: the item is then not added, and
 * hash_added() is false. */
#pragma once

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#define hash_added(item) ((item)->hh.tbl != NULL)
