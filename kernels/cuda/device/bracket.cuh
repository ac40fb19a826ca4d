/* The neighbours of a quantile, as bracket_plan describes them. */
#pragma once

#include "common/quantile.h"
#include "order.cuh"

DEVICE u32 bracket_rank(const bracket_rows_out *out, u32 numbers) {
    return numbers ? (u32)quantile_rank(out->q, (i64)numbers) : 0;
}

/* `next` is the key after `low` in order, and is ignored if no number has it. */
DEVICE void store_bracket(const bracket_rows_out *out, i64 row, u32 numbers, key_bits low,
                          key_bits next) {
    if (numbers == 0) low = KEY_MAX;
    const bool has_next = bracket_rank(out, numbers) + 1 < numbers;
    ((raw_bits *)out->low)[row] = value_of(low, 0);
    ((raw_bits *)out->high)[row] = value_of(has_next ? next : low, 0);
    out->numbers[row] = numbers;
}
