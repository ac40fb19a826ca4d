/* Sorts 32-bit words that a team of threads holds in registers, ITEMS to a thread.
 *
 * A comparison of such words is one min and one max, a third of the cost of one that carries a
 * position beside its key. Each thread sorts its own, and bitonic merges then double the number of
 * threads that are in order. Every comparison puts the lesser word first, so a team can lack its
 * last warps: they would hold the greatest words and never trade any. */
#pragma once

#include "order.cuh"

/* ITEMS is even, so with this many words to a thread, lanes meet in no bank of shared memory. */
#define PITCH (ITEMS + 1)

DEVICE void order_pair(u32 *first, u32 *second) {
    const u32 least = min(*first, *second);
    *second = max(*first, *second);
    *first = least;
}

/* Batcher's odd-even merge sort of each run of `run` words, cut down from 32. */
DEVICE void sort_runs(u32 word[ITEMS], int run) {
    UNROLL
    for (int level = 0; level < 5; level++)
        UNROLL
    for (int stage = 0; stage < 5; stage++)
        UNROLL
    for (int i = 0; i < ITEMS; i++) {
        const int step = (1 << level) >> stage, low = i % run, high = low + step;
        const bool leads = stage == 0 ? !(low & step) : (low & step) != 0;
        if (1 << level < run && leads && high < run && low >> (level + 1) == high >> (level + 1))
            order_pair(&word[i], &word[i + step]);
    }
}

/* Sorts a bitonic sequence: by halves while the length is even, and then whatever odd runs remain.
 */
DEVICE void sort_bitonic(u32 word[ITEMS]) {
    const int odd_run = ITEMS / (ITEMS & -ITEMS);
    UNROLL
    for (int stage = 1; stage <= 5; stage++)
        UNROLL
    for (int i = 0; i < ITEMS; i++) {
        const int step = ITEMS >> stage;
        if (step >= odd_run && i % (2 * step) < step) order_pair(&word[i], &word[i + step]);
    }
    sort_runs(word, odd_run);
}

/* Compares each word with its like in thread `threadIdx.x ^ mask`, or with the one at the other end
 * if `mirrored`. The earlier thread keeps the lesser. */
DEVICE void trade_words(u32 word[ITEMS], u32 mask, bool mirrored, u32 *exchange) {
    const u32 partner = threadIdx.x ^ mask;
    u32 other[ITEMS];
    if (mask < 32) {
        UNROLL
        for (int i = 0; i < ITEMS; i++)
            other[i] = __shfl_xor_sync(FULL_WARP, word[mirrored ? ITEMS - 1 - i : i], mask);
    } else {
        __syncthreads();
        UNROLL
        for (int i = 0; i < ITEMS; i++)
            exchange[threadIdx.x * PITCH + i] = word[i];
        __syncthreads();
        if (partner >= blockDim.x) return;
        UNROLL
        for (int i = 0; i < ITEMS; i++)
            other[i] = exchange[partner * PITCH + (mirrored ? ITEMS - 1 - i : i)];
    }
    UNROLL
    for (int i = 0; i < ITEMS; i++)
        word[i] = threadIdx.x < partner ? min(word[i], other[i]) : max(word[i], other[i]);
}

/* A team is a power of two up to 32, or the whole block. `exchange` has PITCH words for each
 * thread, and other threads may still be reading it on return. */
DEVICE void sort_words(u32 word[ITEMS], u32 team, u32 *exchange) {
    sort_runs(word, ITEMS);
    NO_UNROLL
    for (u32 sorted = 1; sorted < team; sorted *= 2) {
        trade_words(word, 2 * sorted - 1, true, exchange);
        NO_UNROLL
        for (u32 step = sorted / 2; step; step /= 2)
            trade_words(word, step, false, exchange);
        sort_bitonic(word);
    }
}
