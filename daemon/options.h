/* The daemon's settings: defaults, then the configuration file, then flags. */
#pragma once

#include <limits.h>
#include <netinet/in.h>

#include "store/ledger.h"
#include "wire/address.h"

typedef enum device_choice { DEVICE_AUTO, DEVICE_CPU, DEVICE_CUDA } device_choice;

typedef union network_address {
    struct sockaddr any; /* of family AF_UNSPEC for none */
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} network_address;

#define MAX_SETTINGS 32

typedef struct options {
    /* These are fixed when the daemon starts. */
    int inherited_socket; /* listening already; 0 if the daemon makes its own */
    struct sockaddr_un address;
    device_choice device;
    int device_index;
    char state_dir[PATH_MAX - 64]; /* leaves room for what goes in it */
    bool check_only;
    const char *flags[MAX_SETTINGS]; /* their values in argv, by row of the table; NULL if absent */

    /* A reload may change these. An amount of 0 was not given. */
    char config[PATH_MAX]; /* the file that was read, or empty */
    amounts limits, quota;
    user_quota *users;
    size_t user_count;
    uint64_t kernel_cache_bytes;
    uint64_t idle_seconds; /* 0 for never */
    int log_level;
    network_address metrics;
} options;

/* Fills in defaults too. Prints and exits for --help and --version. Free *out either way. */
ad_status options_parse(int argc, char **argv, int inherited_socket, options *out, ad_error *err);

/* Reads the file again, under the same flags. It may block. Free *out either way. */
ad_status options_reload(const options *current, options *out, ad_error *err);

void options_free(options *chosen);
