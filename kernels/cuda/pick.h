/* The primitives of backend_ops that read and write at picks. */
#pragma once

#include "cuda/kernel.h"

ad_status cuda_gather(stream *s, const pick_plan *plan, ad_error *err);
ad_status cuda_scatter(stream *s, const scatter_plan *plan, ad_error *err);
ad_status cuda_count_flags(stream *s, const compact_plan *plan, ad_error *err);
ad_status cuda_compact(stream *s, const compact_plan *plan, ad_error *err);
ad_status cuda_expand(stream *s, const compact_plan *plan, ad_error *err);
