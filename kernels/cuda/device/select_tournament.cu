/* The first few of each short row, in order, with one read of the input.
 *
 * Needs:     at most TOURNAMENT_MAX_LENGTH to a row and TOURNAMENT_MAX_KEEP kept; for each warp,
 *            TOURNAMENT_PITCH keys of shared memory for each of TOURNAMENT_LINES.
 * Mapping:   a warp takes a row, as a table of 32 columns, and each lane knows the best left in its
 *            column. A round picks the best of those, and then all lanes search the winner's column
 *            for its next. The work does not depend on the data.
 * Reference: tests/support/sort_reference.h */
#include "order.cuh"

KERNEL(select_tournament, 32 * TOURNAMENT_WARPS, row_sort) {
    const i64 row = (i64)blockIdx.x * TOURNAMENT_WARPS + warp_id();
    if (row >= p.in.count) return;
    const raw_bits *in = row_of(&p.in, row);
    const key_bits flip = flip_of(&p.in);
    const u32 lane = lane_id(), lines = TOURNAMENT_LINES(p.in.length);
    DYNAMIC_SHARED(key_bits, tables);
    key_bits *table = tables + warp_id() * lines * TOURNAMENT_PITCH;

    key_bits best = KEY_MAX;
    u32 best_position = lane < p.in.length ? lane : NO_POSITION;
    const piece whole = {0, p.in.length};
    FOR_PIECE(whole, in[index], {
        const key_bits key = key_of(raw, flip) | (valid ? 0 : KEY_MAX);
        table[(done / 32 + item) * TOURNAMENT_PITCH + lane] = key;
        best_position = key < best ? offset : best_position;
        best = min(best, key);
    })
    __syncwarp();

    const key_bits *line = &table[min(lane, lines - 1) * TOURNAMENT_PITCH];
    u32 result = 0; /* lane r keeps the winner of round r */
    NO_UNROLL
    for (u32 round = 0; round < p.out.keep; round++) {
        const key_bits winning = warp_min(best);
        const u32 winner = warp_min_u32(best == winning ? best_position : NO_POSITION);
        if (lane == round) result = winner;

        /* Of the winner's column, whatever comes after the winner is left. */
        const u32 column = winner % 32, position = lane * 32 + column;
        const key_bits key = line[column];
        const bool left =
            (position < p.in.length) & ((key > winning) | ((key == winning) & (position > winner)));
        const key_bits next = warp_min(left ? key : KEY_MAX);
        const u32 next_position = warp_min_u32(left & (key == next) ? position : NO_POSITION);
        best = lane == column ? next : best;
        best_position = lane == column ? next_position : best_position;
    }

    if (lane >= p.out.keep) return;
    if (p.out.values) ((raw_bits *)p.out.values)[row * p.out.keep + lane] = in[result];
    if (p.out.order) store_order(&p.out, row * p.out.keep + lane, result);
}
