/* The daemon's command line. */
#pragma once

#include <limits.h>

#include "store/ledger.h"
#include "wire/address.h"

typedef enum device_choice { DEVICE_AUTO, DEVICE_CPU, DEVICE_CUDA } device_choice;

typedef struct options {
    struct sockaddr_un address;
    device_choice device;
    int device_index;
    char state_dir[PATH_MAX - 64]; /* leaves room for what goes in it */
    amounts quota;
} options;

/* Fills in defaults too. Prints and exits for --help and --version. */
ad_status options_parse(int argc, char **argv, options *out, ad_error *err);
