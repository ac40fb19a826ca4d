/* An op of several passes goes through a large array in slabs that stay in cache, so that only the
 * first pass waits for memory and temporaries stay small. */
#pragma once

#include "ops/lower.h"

/* Calls `lower` on matching parts of one input, which may be fused, and one output of its rank. The
 * axes in `whole` are never cut, and the two have equal lengths along the rest. Only axes that lie
 * outside those in the input's memory are cut, so a fold along them keeps its order and its bits.
 */
ad_status lower_in_slabs(job *j, lower_fn *lower, const op_node *node, const tensor *in,
                         const tensor *out, uint32_t whole);
