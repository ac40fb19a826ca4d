/* The two ways to multiply. cuda_gemm() chooses by dtype. */
#pragma once

#include "backend.h"

ad_status gemm_integers(stream *s, const gemm_plan *plan, ad_error *err);

/* What one call to cuBLASLt is given at most; a larger product is sliced. */
typedef struct gemm_limits {
    int64_t batch, length;
} gemm_limits;

ad_status gemm_floats(stream *s, const gemm_plan *plan, gemm_limits limits, ad_error *err);
