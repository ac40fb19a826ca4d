/* The best few of each seat's scores, in order, given the best key of each tile.
 *
 * Split the scores into any sets: the k best lie in the k sets whose own best come first.
 *
 * Needs:     at most 32 kept, and no more than there are rows.
 * Mapping:   a block takes a seat. At first a thread's set is the tiles whose number it has, modulo
 *            the block's size. Then warp i splits the ith best set in 32, until the sets are single
 *            tiles, and at last single rows. The work does not depend on the data.
 * Reference: tests/support/sweep_reference.h */
#include "order.cuh"
#include "sweep_params.h"

/* A rank is a key and then a position, so no two are equal. This one comes after them all. */
#define NO_RANK (~0ULL)

DEVICE u64 warp_min_rank(u64 rank) {
    const u32 key = warp_min_u32((u32)(rank >> 32));
    return (u64)key << 32 | warp_min_u32(rank >> 32 == key ? (u32)rank : ~0U);
}

/* Gives warp i the ith least of the block's ranks, or NO_RANK if i is not below `keep`. */
DEVICE u64 choose(u64 rank, u32 keep, u64 *boards) {
    u64 chosen = NO_RANK, best_of_warp = warp_min_rank(rank);
    NO_UNROLL
    for (u32 round = 0; round < keep; round++) {
        u64 *board = boards + round % 2 * WARP_SIZE; /* slow warps may still be reading the other */
        if (lane_id() == 0) board[warp_id()] = best_of_warp;
        __syncthreads();
        const u64 winner = warp_min_rank(board[lane_id()]);
        if (warp_id() == round) chosen = winner;
        if (rank == winner) rank = NO_RANK;
        if (best_of_warp == winner) best_of_warp = warp_min_rank(rank);
    }
    __syncthreads();
    return chosen;
}

/* The best of tiles first, first + step, ... Loads go in batches, so that they overlap. */
DEVICE u64 best_tile(const u32 *keys, u32 first, u32 step, u32 tiles) {
    enum { BATCH = 8 };
    u64 best = NO_RANK;
    for (u64 start = first; start < tiles; start += (u64)BATCH * step) {
        u64 ranks[BATCH];
        UNROLL for (u32 i = 0; i < BATCH; i++) {
            const u64 tile = start + (u64)i * step;
            ranks[i] = tile < tiles ? (u64)keys[tile] << 32 | tile : NO_RANK;
        }
        UNROLL for (u32 i = 0; i < BATCH; i++) {
            best = MIN(best, ranks[i]);
        }
    }
    return best;
}

KERNEL(sweep_select, SWEEP_SELECT_THREADS, sweep_params) {
    SHARED(u64, boards, 2 * WARP_SIZE);
    const sweep_seat *seat = &p.seats[blockIdx.x];
    const raw_bits *scores = (const raw_bits *)seat->scores;
    const u32 tiles = (p.rows + SWEEP_TILE - 1) / SWEEP_TILE;

    u64 chosen;
    for (u32 first = threadIdx.x, step = SWEEP_SELECT_THREADS;; step *= WARP_SIZE) {
        chosen = choose(best_tile(seat->tile_keys, first, step, tiles), seat->keep, boards);
        if (step >= tiles) break;
        first = chosen == NO_RANK ? tiles : ((u32)chosen & (step - 1)) + lane_id() * step;
    }

    const u32 row = (u32)chosen * SWEEP_TILE + lane_id();
    u64 rank = NO_RANK;
    if (chosen != NO_RANK && row < p.rows)
        rank = (u64)key_of(scores[row * seat->score_stride], seat->flip) << 32 | row;
    const u32 winner = (u32)choose(rank, seat->keep, boards);
    if (lane_id() != 0 || warp_id() >= seat->keep) return;
    ((raw_bits *)seat->values)[warp_id() * seat->kept_stride] = scores[winner * seat->score_stride];
    seat->order[warp_id() * seat->kept_stride] = winner;
}
