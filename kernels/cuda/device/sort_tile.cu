/* A stable sort of rows that fit a block: one read of the input and one write of each output.
 *
 * Needs:     ITEMS slots to a thread, from the prelude; a key and a word of shared memory for
 *            PITCH slots a thread.
 * Mapping:   a row fills the first slots of a team, and the greatest key pads the rest. Keys stay
 * in shared memory while 32-bit words that stand for them are sorted in registers:
 *            - the keys themselves, if that settles every bit of the answer;
 *            - else a short digest of each key above its slot number, after which a few exchanges
 *              between neighbours order the keys whose digests tie;
 *            - else, where too many tie, a digit at a time from the lowest.
 * Reference: tests/support/sort_reference.h */
#include "sort_words.cuh"

#define SETTLE_ROUNDS 8 /* sorts 16 neighbours, for less than the cost of one more digit */

typedef struct tile {
    key_bits *keys;
    u32 *words;
    key_bits flip;
    const raw_bits *source;
    i64 first_row;
    u32 rows, start, length; /* the block has these columns of each row */
    u32 team, span;          /* threads and slots to a row */
    u32 slot_bits;
} tile;

/* The least and greatest distance of a key from the middle of the range of keys. The least leaves
 * out 0, and is one short. */
typedef struct key_range {
    key_bits floor, ceiling;
} key_range;

DEVICE u32 cell_of(u32 slot) {
    return slot + slot / ITEMS;
}

DEVICE key_bits distance_of(key_bits key) {
    return key ^ (key & KEY_SIGN ? KEY_SIGN : KEY_SIGN - 1);
}

/* Returns whether some value cannot be had back from its key. */
DEVICE bool load_keys(const tile *t, const tile_params *p, bool values_only, key_range *range) {
    const u32 first = warp_id() * 32 * ITEMS + lane_id(), last = t->rows * t->length - 1;
    const i32 gap = (i32)(p->sort.in.stride - t->length);
    raw_bits raw[ITEMS];
    key_bits key[ITEMS];
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
        const u32 index = min(first + 32 * i, last);
        const u32 row = index * p->length_reciprocal >> RECIPROCAL_BITS;
        raw[i] = t->source[(i32)index + (i32)row * gap];
    }
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
        const u32 index = first + 32 * i, row = index * p->length_reciprocal >> RECIPROCAL_BITS;
        key[i] = key_of(raw[i], t->flip);
        if (index <= last) t->keys[cell_of(index + row * (t->span - t->length))] = key[i];
    }

    const u32 column = threadIdx.x % t->team * ITEMS;
    const u32 filled = threadIdx.x / t->team < t->rows ? t->length - min(column, t->length) : 0;
    for (u32 i = filled; i < ITEMS; i++)
        t->keys[threadIdx.x * PITCH + i] = KEY_MAX;

    bool lossy = false;
    if (values_only) {
        UNROLL
        for (int i = 0; i < ITEMS; i++)
            lossy |= value_of(key[i], t->flip) != raw[i];
    }
    lossy = __syncthreads_or(lossy);
    if (KEY_BITS <= 16 || (values_only && !lossy)) return lossy;

    key_bits floor = KEY_MAX, ceiling = 0;
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
        floor = min(floor, distance_of(key[i]) - 1);
        ceiling = max(ceiling, distance_of(key[i]));
    }
    SHARED(key_range, ranges, TILE_MAX_THREADS / 32);
    const key_range of_warp = {warp_min(floor), ~warp_min(~ceiling)};
    if (lane_id() == 0) ranges[warp_id()] = of_warp;
    __syncthreads();
    for (u32 warp = 0; warp < blockDim.x / 32; warp++) {
        floor = min(floor, ranges[warp].floor);
        ceiling = max(ceiling, ranges[warp].ceiling);
    }
    range->floor = min(floor, ceiling);
    range->ceiling = ceiling;
    return lossy;
}

/* A digest never falls as its key rises. It spends its bits on the distances that occur, which for
 * floats leaves out the exponents that do not. Returns whether unequal keys have unequal digests.
 */
DEVICE bool make_digests(const tile *t, key_range range, u32 word[ITEMS]) {
    const int spread_bits = 64 - __clzll((i64)(range.ceiling - range.floor));
    const int shift = KEY_BITS <= 16 ? 0 : max(spread_bits - (31 - (int)t->slot_bits), 0);
    const u32 middle = 1U << (31 - t->slot_bits);
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
        const key_bits key = t->keys[threadIdx.x * PITCH + i];
        const key_bits distance = min(max(distance_of(key), range.floor), range.ceiling);
        const u32 scaled = (u32)((distance - range.floor) >> shift);
        const u32 digest =
            KEY_BITS <= 16 ? (u32)key : scaled ^ (key & KEY_SIGN ? middle : middle - 1);
        word[i] = (digest << t->slot_bits) + threadIdx.x * ITEMS + i;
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
    const u32 rank = threadIdx.x % t->team;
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
        const u32 left = rank > 0 ? ends[1 - PITCH] : slot[0];
        const u32 right = rank + 1 < t->team ? ends[PITCH] : slot[ITEMS - 1];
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

/* t->words holds the sorted keys, or if `by_slot` the slots that they came from. */
DEVICE void store_rows(const tile *t, const tile_params *p, bool by_slot) {
    const sorted_rows *out = &p->sort.out;
    const u32 kept = min(out->keep - t->start, t->span), total = t->rows * kept;
    const i64 first = t->first_row * out->keep + t->start;
    const i64 first_label = t->first_row * p->sort.in.length + t->start;

    if (out->values) {
        raw_bits *values = (raw_bits *)out->values + first;
        UNROLL_BY_4
        for (u32 index = threadIdx.x; index < total; index += blockDim.x) {
            const u32 row = index * p->keep_reciprocal >> RECIPROCAL_BITS;
            const u32 word = t->words[cell_of(index + row * (t->span - kept))];
            if (!by_slot) {
                values[index] = value_of(word, t->flip);
                continue;
            }
            const key_bits key = t->keys[cell_of(word)];
            values[index] = key_is_shared(key, t->flip)
                                ? t->source[row * p->sort.in.stride + (word - row * t->span)]
                                : value_of(key, t->flip);
        }
    }
    if (out->order) {
        UNROLL_BY_4
        for (u32 index = threadIdx.x; index < total; index += blockDim.x) {
            const u32 row = index * p->keep_reciprocal >> RECIPROCAL_BITS;
            const u32 column = t->words[cell_of(index + row * (t->span - kept))] - row * t->span;
            const u32 *labels = p->sort.labels;
            store_order(out, first + index,
                        labels ? labels[first_label + (row * t->length + column)]
                               : t->start + column);
        }
    }
}

KERNEL(sort_tile, TILE_MAX_THREADS, tile_params) {
    DYNAMIC_SHARED(key_bits, shared);
    tile t;
    t.keys = shared;
    t.words = (u32 *)(t.keys + blockDim.x * PITCH);
    t.flip = flip_of(&p.sort.in);
    t.team = p.team;
    t.span = p.team * ITEMS;
    t.slot_bits = 32 - __clz((i32)(blockDim.x * ITEMS - 1));
    t.first_row = (i64)(blockIdx.x / p.pieces) * p.rows_per_block;
    t.rows = (u32)min(p.sort.in.count - t.first_row, (i64)p.rows_per_block);
    t.start = blockIdx.x % p.pieces * t.span;
    t.length = min(p.sort.in.length - t.start, t.span);
    t.source = row_of(&p.sort.in, t.first_row) + t.start;

    const bool values_only = KEY_BITS <= 32 && !p.sort.out.order;
    key_range range = {0, 0};
    const bool by_slot = load_keys(&t, &p, values_only, &range) || !values_only;

    u32 word[ITEMS];
    bool exact = true;
    if (by_slot) {
        exact = make_digests(&t, range, word);
    } else {
        UNROLL
        for (int i = 0; i < ITEMS; i++)
            word[i] = (u32)t.keys[threadIdx.x * PITCH + i];
    }
    sort_words(word, t.team, t.words);
    if (by_slot) {
        UNROLL
        for (int i = 0; i < ITEMS; i++)
            word[i] &= (1U << t.slot_bits) - 1;
        if (!exact && !settle(&t, word)) sort_by_digits(&t, word);
    }
    publish(&t, word);
    store_rows(&t, &p, by_slot);
}
