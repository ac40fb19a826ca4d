/* One random trial of a back end's sweep. Each query runs alone, and its scores are checked against
 * sums in long double. Then all run together, in legs, and must give the same bits and the top-k of
 * sort_reference.h. It uses only the back end's interface. */
#pragma once

#include "backend.h"
#include "test.h"

/* `table` has its dtypes, lengths and strides. `offset` is its distance from an aligned address. */
void sweep_trial(stream *s, sweep_table table, int64_t offset, int query_count, rng *r);
