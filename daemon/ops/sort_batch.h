/* Sorting one batch of rows, which run along the last axis of every tensor. */
#pragma once

#include "ops/rows.h"
#include "ops/sort_order.h"

/* A batch's outputs are the sorted operands, if it has values, and then the indices, if any. */
typedef struct sorting {
    const sort_order *order;
    const tensor *captures;
    size_t budget;
    int word_bits; /* of one radix pass */
    bool has_values, has_indices;
    bool uses_spare_keys; /* the back end does */
    bool in_place;        /* the outputs are the inputs */
} sorting;

ad_status sort_batch(job *j, const sorting *s, row_batch batch);

/* At least what sort_batch() holds at its peak, less the fixed allowance of a primitive. */
size_t sort_batch_scratch(const sorting *s, const row_batch *batch);

/* Maps an expression over left and right elements, renumbering it to the inputs that it reads. */
ad_status map_sides(job *j, const sorting *s, expression *e, const tensor *out, const tensor *left,
                    const tensor *right);

/* Fills each row of `out` from that of `source` by dense uint32 positions. The two may overlap only
 * if s->in_place. */
ad_status gather_operand(job *j, const sorting *s, tensor source, const tensor *order,
                         const tensor *out);
