/* conv of small float32 images whose outputs each read few taps, as in a depthwise layer. */
#pragma once

#include "cpu/cpu.h"

bool conv_masked_suits(const conv_plan *plan);
ad_status conv_masked(stream *s, const conv_plan *plan, ad_error *err);
