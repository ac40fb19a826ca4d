/* The C compiler and NVRTC both read this file, so that the back ends pick the same element. */
#pragma once

/* The rank of the lower neighbour of quantile q, among n numbers. */
#define quantile_rank(q, n) ((long long)((q) * (double)((n)-1)))
