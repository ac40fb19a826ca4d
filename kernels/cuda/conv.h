#pragma once

#include "cuda/runtime.h"

/* One call to cuDNN. It leaves out the bias. */
ad_status conv_call(stream *s, const conv_plan *plan, workspace *space, ad_error *err);

/* A whole plan, in calls whose tensors have at most `max_elements`. cuDNN counts in 32 bits. */
#define CONV_MAX_ELEMENTS INT32_MAX
ad_status conv_sliced(stream *s, const conv_plan *plan, int64_t max_elements, ad_error *err);
