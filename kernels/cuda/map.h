/* The two kernels behind the map primitive. cuda_map() chooses between them. */
#pragma once

#include "cuda/device/transpose_params.h"
#include "cuda/kernel.h"

/* Evaluates any plan, in launches of at most `max_elements`, so that indices fit 32 bits. */
#define MAP_MAX_ELEMENTS (INT64_C(1) << 30)
ad_status map_evaluate(stream *s, const map_plan *plan, int64_t max_elements, ad_error *err);

typedef struct transpose_plan {
    int element_bytes, pack_bytes;
    size_t shared_bytes;
    transpose_params params;
} transpose_plan;

/* Tiles a copy from in[0] whose operands run along different axes. Returns false for a copy that
 * would gain nothing by it. */
bool transpose_plan_copy(const map_plan *copy, transpose_plan *out);
ad_status transpose_launch(stream *s, const transpose_plan *plan, ad_error *err);
