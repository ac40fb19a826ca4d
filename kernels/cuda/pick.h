/* The primitives of backend_ops that read and write at picks. */
#pragma once

#include "cuda/kernel.h"

ad_status cuda_gather(stream *s, const pick_plan *plan, ad_error *err);
