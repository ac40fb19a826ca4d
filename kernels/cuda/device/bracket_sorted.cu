/* Brackets of rows that are sorted already, a thread to a row. */
#include "bracket.cuh"

KERNEL(bracket_sorted, ORDER_THREADS, sorted_bracket_params) {
    const i64 row = (i64)blockIdx.x * ORDER_THREADS + threadIdx.x;
    if (row >= p.in.count) return;
    const raw_bits *in = row_of(&p.in, row);

    u32 numbers = KEY_IS_FLOAT ? 0 : p.in.length;
    for (u32 high = p.in.length; numbers < high;) {
        const u32 probe = (numbers + high) / 2;
        if (key_of(in[probe], 0) == KEY_MAX)
            high = probe;
        else
            numbers = probe + 1;
    }
    const u32 rank = bracket_rank(&p.bracket, numbers);
    store_bracket(&p.bracket, row, numbers, key_of(in[rank], 0),
                  key_of(in[min(rank + 1, p.in.length - 1)], 0));
}
