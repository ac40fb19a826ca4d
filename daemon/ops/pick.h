/* Reading and writing at positions that a tensor holds. None of the tensors may be fused. */
#pragma once

#include "ops/lower.h"

/* out[i] = source[i, with picks[i] as the index along `axis`], which is NumPy's take_along_axis.
 * All three have one rank. `picks`, and `source` on its other axes, broadcast to `out`, which has
 * the dtype of `source`, overlaps neither and may be empty. Picks have any integer dtype and are
 * not checked: a negative one counts from the end, and one out of range reads element 0. Rows along
 * which `picks` is broadcast are copied whole. */
ad_status lower_pick(job *j, const tensor *out, const tensor *source, int axis,
                     const tensor *picks);

/* The same with rank-1 `picks`, as long as that axis of `out`, for every index of the others. */
ad_status lower_pick_list(job *j, const tensor *out, const tensor *source, int axis,
                          const tensor *picks);
