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

/* The reverse of lower_pick_list(), with a pick out of range skipped. `value` has the rank and
 * dtype of `target`, and a length for each pick along `axis`. Neither it nor `picks` overlaps
 * `target`. */
ad_status lower_put_list(job *j, const tensor *target, int axis, const tensor *picks,
                         const tensor *value, scatter_mode mode);

/* The largest of picks + bias, taken as uint64, into a rank-0 `out`. There is at least one. */
ad_status lower_largest_pick(job *j, const tensor *picks, int64_t bias, const tensor *out);

/* The elements of a tensor that are not zero, counted. It lives in the job's temporaries. */
typedef struct marks {
    int64_t count;
    tensor flags, ends;
} marks;

ad_status marks_count(job *j, const tensor *t, marks *out); /* waits */

/* Fills a dense `out` with the marked elements of `source`, which has as many elements as the
 * tensor that was counted, or if that is NULL with their row-major positions as int64. */
ad_status marks_collect(job *j, const marks *m, const tensor *source, const tensor *out);

/* The reverse, for at least one mark: a dense `target` gets rank-1 `values` of its dtype. Neither
 * they nor the flags overlap it. */
ad_status marks_assign(job *j, const marks *m, const tensor *target, const tensor *values);

/* The same elements in row-major order and with rank 1, packed if strides do not allow that. */
ad_status lower_flat(job *j, const tensor *t, tensor *out);

/* A counter that is 0, 1, 2, ... along `length`. */
tensor list_counter(int64_t length);
