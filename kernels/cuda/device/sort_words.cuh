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

/* One stage of Batcher's odd-even merge of blocks of 2^level words, within runs of `run`. */
DEVICE void merge_stage(u32 word[ITEMS], int run, int level, int stage) {
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
        const int step = (1 << level) >> stage, low = i % run, high = low + step;
        const bool leads = stage == 0 ? !(low & step) : (low & step) != 0;
        if (leads && high < run && low >> (level + 1) == high >> (level + 1))
            order_pair(&word[i], &word[i + step]);
    }
}

/* Sorts each run of `run` words, by the network for 32 with the rest left out. */
DEVICE void sort_runs(u32 word[ITEMS], int run) {
    UNROLL
    for (int level = 0; level < 5; level++) {
        UNROLL
        for (int stage = 0; stage < 5; stage++)
            if (1 << level < run && stage <= level) merge_stage(word, run, level, stage);
    }
}

/* Sorts a bitonic sequence: by halves while the length is even, then the odd runs that remain. */
DEVICE void sort_bitonic(u32 word[ITEMS]) {
    const int odd_run = ITEMS / (ITEMS & -ITEMS);
    UNROLL
    for (int stage = 1; stage <= 5; stage++) {
        const int step = ITEMS >> stage;
        UNROLL
        for (int i = 0; i < ITEMS; i++)
            if (step >= odd_run && i % (2 * step) < step) order_pair(&word[i], &word[i + step]);
    }
    sort_runs(word, odd_run);
}

/* ~word if `invert`, as a multiply-add, which runs beside the unit that min and max keep busy. */
DEVICE u32 invert_if(bool invert, u32 word) {
    return word * (invert ? ~0U : 1U) + (invert ? ~0U : 0U);
}

/* Compares each word with its like in thread `threadIdx.x ^ mask`, or with the one at the other end
 * if `mirrored`. The earlier thread keeps the lesser. The later keeps the greater, inverted, so
 * that both take a min. `inverted` says how the words stand, which is alike in the two threads, and
 * the result how they are left. */
DEVICE bool trade_words(u32 word[ITEMS], bool inverted, u32 mask, bool mirrored, u32 *exchange) {
    const u32 partner = threadIdx.x ^ mask;
    const bool later = partner < threadIdx.x, invert = later != inverted;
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
        UNROLL
        for (int i = 0; i < ITEMS; i++) {
            other[i] = partner < blockDim.x
                           ? exchange[partner * PITCH + (mirrored ? ITEMS - 1 - i : i)]
                           : word[i];
        }
    }
    UNROLL
    for (int i = 0; i < ITEMS; i++)
        word[i] = min(invert_if(invert, word[i]), invert_if(invert, other[i]));
    return later;
}

/* A team is a power of two up to 32, or the whole block. `exchange` has PITCH words for each
 * thread, and other threads may still be reading it on return. */
DEVICE void sort_words(u32 word[ITEMS], u32 team, u32 *exchange) {
    sort_runs(word, ITEMS);
    NO_UNROLL
    for (u32 sorted = 1; sorted < team; sorted *= 2) {
        bool inverted = trade_words(word, false, 2 * sorted - 1, true, exchange);
        NO_UNROLL
        for (u32 step = sorted / 2; step; step /= 2)
            inverted = trade_words(word, inverted, step, false, exchange);
        UNROLL
        for (int i = 0; i < ITEMS; i++)
            word[i] = invert_if(inverted, word[i]);
        sort_bitonic(word);
    }
}
