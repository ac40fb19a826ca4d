#pragma once

#include "cuda/kernel.h"

/* Past this many lines, or terms in a line, the kernels count in 64 bits. */
#define FOLD_NARROW_LIMIT (INT64_C(1) << 30)

/* cuda_reduce() or cuda_scan(), with a limit that a test can reach. */
ad_status fold_run(stream *s, const fold_plan *plan, bool scan, int64_t narrow_limit,
                   ad_error *err);
