/* Choosing and opening the back end that serves AD_DEVICE. */
#pragma once

#include "backend.h"
#include "options.h"

/* Gives `host` itself for the CPU. A GPU that is there but does not start is an error. */
ad_status device_open(device_choice choice, const backend_config *config, backend *host,
                      backend **out, ad_error *err);
