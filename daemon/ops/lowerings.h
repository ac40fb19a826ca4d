/* How each row of the op table is lowered. */
#pragma once

#include "ops/lower.h"

typedef struct lowering {
    lower_fn *lower; /* NULL for ops that are always views */

    /* It counts its input in one pass and places it in the next, so input that changed in between
     * could send it out of bounds. */
    bool rereads;

    /* Its lowering is one lower_map() into its one output, so it can be a link in a fused chain. */
    bool fusible;

    bool takes_fused; /* its inputs may be fused tensors, so it can end a chain */
} lowering;

extern const lowering lowerings[OP_END];
