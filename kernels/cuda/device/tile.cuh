/* The stable order of keys that a block holds in shared memory.
 *
 * A row fills the first slots of a team of threads, ITEMS to a thread, and the greatest key pads
 * the rest. Each slot has a cell for its key, and one for a word. The keys stay where they are, and
 * what is sorted, in registers, is a 32-bit word for each: a digest of the key above its slot. A
 * few exchanges between neighbours then order the keys whose digests tie. If too many tie for that,
 * the keys are sorted again, a digit at a time from the lowest. */
#pragma once

#include "sort_words.cuh"

#define SETTLE_ROUNDS 8 /* sorts 16 neighbours, for less than the cost of one more digit */

typedef struct tile {
    key_bits *keys;
    u32 *words;
    key_bits flip;
    i64 first_row;
    u32 rows, start, length; /* the block has these columns of each row */
    u32 team, span;          /* threads and slots to a row */
    u32 slot_bits;
    u32 row, rank; /* of this thread: its row in the block, and its place in the team */
    u32 filled;    /* how many of its slots are not padding */
} tile;

/* How far keys lie from the middle of all keys: strictly between `floor` and `floor + spread`,
 * unless by 0 or as far as can be. */
typedef struct key_range {
    signed_key floor, spread;
} key_range;

DEVICE u32 cell_of(u32 slot) {
    return slot + slot / ITEMS;
}

DEVICE u32 divide(u32 x, u32 reciprocal) {
    return x * reciprocal >> RECIPROCAL_BITS;
}

DEVICE key_bits distance_of(key_bits key) {
    return (key ^ lower_half_mask(key)) & (KEY_SIGN - 1);
}

DEVICE tile tile_of(const tile_params *p, key_bits *shared) {
    tile t;
    t.keys = shared;
    t.words = (u32 *)(t.keys + blockDim.x * PITCH);
    t.flip = flip_of(&p->sort.in);
    t.team = p->team;
    t.span = p->team * ITEMS;
    t.slot_bits = 32 - __clz((i32)(blockDim.x * ITEMS - 1));
    t.first_row = (i64)(blockIdx.x / p->pieces) * p->rows_per_block;
    t.rows = (u32)min(p->sort.in.count - t.first_row, (i64)p->rows_per_block);
    t.start = blockIdx.x % p->pieces * t.span;
    t.length = min(p->sort.in.length - t.start, t.span);
    t.row = threadIdx.x / t.team;
    t.rank = threadIdx.x % t.team;
    t.filled = t.row < t.rows ? min(t.length - min(t.rank * ITEMS, t.length), (u32)ITEMS) : 0;
    return t;
}

/* The cell of the tile's element number `index`, which is in row `row` if rows have `length`. */
DEVICE u32 cell_of_element(const tile *t, u32 index, u32 row, u32 length) {
    return cell_of(index + row * (t->span - length));
}

DEVICE key_bits *own_cells(const tile *t) {
    return &t->keys[threadIdx.x * PITCH];
}

DEVICE void pad_keys(const tile *t) {
    for (u32 i = t->filled; i < ITEMS; i++)
        own_cells(t)[i] = KEY_MAX;
}

/* Two distances wrap, and so do not count: 0, and the greatest, which NaNs and padding have. */
DEVICE key_range range_of(const key_bits key[ITEMS]) {
    key_bits floor = KEY_MAX, ceiling = 1;
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
        floor = min(floor, distance_of(key[i]) - 1);
        ceiling = (key_bits)max((signed_key)ceiling, (signed_key)(distance_of(key[i]) + 1));
    }
    floor = warp_min(floor);
    ceiling = ~warp_min(~ceiling);

    SHARED(key_bits, bounds, 2 * TILE_MAX_THREADS / 32);
    if (lane_id() < 2) bounds[2 * warp_id() + lane_id()] = lane_id() ? ceiling : floor;
    __syncthreads();
    NO_UNROLL
    for (u32 warp = 0; warp < blockDim.x / 32; warp++) {
        floor = min(floor, bounds[2 * warp]);
        ceiling = max(ceiling, bounds[2 * warp + 1]);
    }
    floor = min(floor, ceiling - 1);
    const key_range range = {(signed_key)floor, (signed_key)(ceiling - floor)};
    return range;
}

/* Makes each word a digest of its key above its slot. A digest never falls as its key rises, and
 * spends its bits on the distances that occur, which for floats leaves out the exponents that do
 * not. Returns whether unequal keys have unequal digests. */
DEVICE bool make_digests(const tile *t, const key_bits key[ITEMS], u32 word[ITEMS]) {
    const u32 first_slot = threadIdx.x * ITEMS, slots = 1U << t->slot_bits;
    if (KEY_BITS <= 16) {
        UNROLL
        for (int i = 0; i < ITEMS; i++)
            word[i] = (u32)key[i] * slots + first_slot + i;
        return true;
    }
    const key_range range = range_of(key);
    const int shift = max(64 - __clzll(range.spread) - (31 - (int)t->slot_bits), 0);
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
        const signed_key above = min((signed_key)distance_of(key[i]) - range.floor, range.spread);
        const u32 digest = (u32)(max(above, (signed_key)0) >> shift) ^ (u32)lower_half_mask(key[i]);
        word[i] = digest * slots + ((1U << 31) + first_slot + i);
    }
    return shift == 0;
}

DEVICE void settle_pairs(key_bits key[ITEMS], u32 slot[ITEMS], int first) {
    UNROLL
    for (int i = first; i + 1 < ITEMS; i += 2) {
        const key_bits key_a = key[i], key_b = key[i + 1];
        const u32 slot_a = slot[i], slot_b = slot[i + 1];
        const bool swap = key_b < key_a;
        key[i] = swap ? key_b : key_a;
        key[i + 1] = swap ? key_a : key_b;
        slot[i] = swap ? slot_b : slot_a;
        slot[i + 1] = swap ? slot_a : slot_b;
    }
}

/* Odd-even transposition by whole keys, which is stable. Returns whether the tile came to order. */
DEVICE bool settle(const tile *t, u32 slot[ITEMS]) {
    u32 *ends = &t->words[threadIdx.x * PITCH];
    key_bits key[ITEMS];
    UNROLL
    for (int i = 0; i < ITEMS; i++)
        key[i] = t->keys[cell_of(slot[i])];
    __syncthreads();

    NO_UNROLL
    for (int round = 0;; round++) {
        ends[0] = slot[0];
        ends[1] = slot[ITEMS - 1];
        __syncthreads();
        const u32 left = t->rank > 0 ? ends[1 - PITCH] : slot[0];
        const u32 right = t->rank + 1 < t->team ? ends[PITCH] : slot[ITEMS - 1];
        const key_bits left_key = t->keys[cell_of(left)], right_key = t->keys[cell_of(right)];

        bool disorder = key[0] < left_key;
        UNROLL
        for (int i = 0; i + 1 < ITEMS; i++)
            disorder |= key[i + 1] < key[i];
        if (!__syncthreads_or(disorder)) return true;
        if (round == SETTLE_ROUNDS) return false;

        if (key[0] < left_key) {
            key[0] = left_key;
            slot[0] = left;
        }
        if (right_key < key[ITEMS - 1]) {
            key[ITEMS - 1] = right_key;
            slot[ITEMS - 1] = right;
        }
        settle_pairs(key, slot, 1);
        settle_pairs(key, slot, 0);
    }
}

DEVICE void publish(const tile *t, const u32 word[ITEMS]) {
    __syncthreads();
    UNROLL
    for (int i = 0; i < ITEMS; i++)
        t->words[threadIdx.x * PITCH + i] = word[i];
    __syncthreads();
}

/* Each pass sorts a digit above the rank from the pass before, which makes it stable. */
DEVICE void sort_by_digits(const tile *t, u32 slot[ITEMS]) {
    UNROLL
    for (int i = 0; i < ITEMS; i++)
        slot[i] = threadIdx.x * ITEMS + i;
    NO_UNROLL
    for (u32 shift = 0; shift < KEY_BITS; shift += 32 - t->slot_bits) {
        u32 word[ITEMS];
        UNROLL
        for (int i = 0; i < ITEMS; i++) {
            const u32 digit = (u32)(t->keys[cell_of(slot[i])] >> shift);
            word[i] = (digit << t->slot_bits) + threadIdx.x * ITEMS + i;
        }
        sort_words(word, t->team, t->words);
        publish(t, slot);
        UNROLL
        for (int i = 0; i < ITEMS; i++)
            slot[i] = t->words[cell_of(word[i] & ((1U << t->slot_bits) - 1))];
    }
}

/* Turns sorted digests into the slots of the keys in order. */
DEVICE void resolve_digests(const tile *t, bool exact, u32 word[ITEMS]) {
    UNROLL
    for (int i = 0; i < ITEMS; i++)
        word[i] &= (1U << t->slot_bits) - 1;
    if (!exact && !settle(t, word)) sort_by_digits(t, word);
}
