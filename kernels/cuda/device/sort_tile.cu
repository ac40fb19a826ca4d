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

/* NaN, -0, or a true other than 1. Any other element's sort key is its total-order key, which costs
 * half as much and gives the element back. */
DEVICE bool is_irregular(raw_bits raw) {
    if (KEY_IS_BOOL) return raw > 1;
    return KEY_IS_FLOAT && (JOIN(isnan_, KEY)(typed(raw)) | (raw == KEY_SIGN));
}

/* Copies this thread's share of the input to t->keys, and returns whether any of it is irregular.
 * If `seamless`, the warp's elements are neighbours both there and in slots, and no addresses need
 * working out. If not, it repeats the last element past the end, which spares each access a test.
 */
DEVICE bool copy_share(const tile *t, const tile_params *p, bool seamless) {
    const u32 first = warp_id() * 32 * ITEMS + lane_id(), last = t->rows * t->length - 1;
    const i32 gap = (i32)(p->sort.in.stride - t->length);
    raw_bits raw[ITEMS];
    u32 cell[ITEMS];
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
        const u32 index = min(first + 32 * i, last), row = divide(index, p->length_reciprocal);
        raw[i] = seamless ? (t->source + first)[32 * i] : t->source[(i32)index + (i32)row * gap];
        cell[i] = seamless ? warp_id() * 32 * PITCH + cell_of(lane_id() + 32 * i)
                           : cell_of(index + row * (t->span - t->length));
    }
    bool irregular = false;
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
        irregular |= is_irregular(raw[i]);
        t->keys[cell[i]] = JOIN(total_order_key_, KEY)(typed(raw[i])) ^ t->flip;
    }
    return irregular;
}

/* Fills t->keys, and leaves this thread's cells in `key`. Returns whether the tile has an irregular
 * element. Other threads' cells are ready after the next barrier. */
DEVICE bool load_keys(const tile *t, const tile_params *p, key_bits key[ITEMS]) {
    const bool gapless = t->rows == 1 || (p->sort.in.stride == t->span && t->length == t->span);
    const bool seamless = gapless && (warp_id() + 1) * 32 * ITEMS <= t->rows * t->length;
    bool irregular = seamless ? copy_share(t, p, true) : copy_share(t, p, false);
    key_bits *own = &t->keys[threadIdx.x * PITCH];
    for (u32 i = t->filled; i < ITEMS; i++)
        own[i] = KEY_MAX;
    irregular = __syncthreads_or(irregular);
    if (irregular) {
        NO_UNROLL
        for (u32 i = 0; i < t->filled; i++)
            own[i] = key_of(value_of(own[i], t->flip), t->flip);
    }
    UNROLL
    for (int i = 0; i < ITEMS; i++)
        key[i] = own[i];
    return irregular;
}

/* Two distances do not count, because they wrap: 0, and the greatest, which NaNs and padding have.
 */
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

/* Copies what each row keeps from the cells of `from`, in shared memory, to an output of type T. */
#define DRAIN(t, p, T, output, from)                                                              \
    do {                                                                                          \
        const u32 kept = min((p)->sort.out.keep - (t)->start, (t)->span);                         \
        const u32 first = warp_id() * 32 * ITEMS;                                                 \
        const u32 end = min((t)->rows * kept, first + 32 * ITEMS);                                \
        T *to =                                                                                   \
            (T *)(output) + (t)->first_row * (p)->sort.out.keep + (t)->start + first + lane_id(); \
        UNROLL_BY_4                                                                               \
        for (u32 index = first + lane_id(); index < end; index += 32, to += 32) {                 \
            const u32 row = divide(index, (p)->keep_reciprocal);                                  \
            *to = (T)(from)[cell_of(index + row * ((t)->span - kept))];                           \
        }                                                                                         \
    } while (0)

/* Overwrites t->keys. */
DEVICE void store_values(const tile *t, const tile_params *p, const key_bits value[ITEMS]) {
    __syncthreads();
    UNROLL
    for (int i = 0; i < ITEMS; i++)
        t->keys[threadIdx.x * PITCH + i] = value[i];
    __syncthreads();
    DRAIN(t, p, raw_bits, p->sort.out.values, t->keys);
}

DEVICE void values_in_slots(const tile *t, const tile_params *p, const u32 slot[ITEMS],
                            bool irregular, key_bits value[ITEMS]) {
    UNROLL
    for (int i = 0; i < ITEMS; i++)
        value[i] = value_of(t->keys[cell_of(slot[i])], t->flip);
    if (!irregular) return;
    const raw_bits *row = t->source + t->row * p->sort.in.stride;
    UNROLL
    for (u32 i = 0; i < ITEMS; i++) {
        const bool reread = (i < t->filled) & key_is_shared(key_of((raw_bits)value[i], 0), 0);
        if (reread) value[i] = row[slot[i] - t->row * t->span];
    }
}

DEVICE void store_positions(const tile *t, const tile_params *p, const u32 slot[ITEMS]) {
    u32 position[ITEMS];
    UNROLL
    for (int i = 0; i < ITEMS; i++)
        position[i] = slot[i] + (t->start - t->row * t->span);
    if (p->sort.labels) {
        const i64 first_label = (t->first_row + t->row) * p->sort.in.length;
        UNROLL
        for (u32 i = 0; i < ITEMS; i++)
            if (i < t->filled) position[i] = p->sort.labels[first_label + position[i]];
    }
    publish(t, position);
    if (p->sort.out.order_bytes == 8)
        DRAIN(t, p, u64, p->sort.out.order, t->words);
    else
        DRAIN(t, p, u32, p->sort.out.order, t->words);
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
    t.source = row_of(&p->sort.in, t.first_row) + t.start;
    t.row = threadIdx.x / t.team;
    t.rank = threadIdx.x % t.team;
    t.filled = t.row < t.rows ? min(t.length - min(t.rank * ITEMS, t.length), (u32)ITEMS) : 0;
    return t;
}

KERNEL(sort_tile, TILE_MAX_THREADS, tile_params) {
    DYNAMIC_SHARED(key_bits, shared);
    const tile t = tile_of(&p, shared);
    key_bits key[ITEMS];
    const bool irregular = load_keys(&t, &p, key);
    const bool by_slot = KEY_BITS > 32 || p.sort.out.order || irregular;

    u32 word[ITEMS];
    bool exact = true;
    if (by_slot) {
        exact = make_digests(&t, key, word);
    } else {
        UNROLL
        for (int i = 0; i < ITEMS; i++)
            word[i] = (u32)key[i];
    }
    sort_words(word, t.team, t.words);

    key_bits value[ITEMS];
    if (by_slot) {
        UNROLL
        for (int i = 0; i < ITEMS; i++)
            word[i] &= (1U << t.slot_bits) - 1;
        if (!exact && !settle(&t, word)) sort_by_digits(&t, word);
        if (p.sort.out.order) store_positions(&t, &p, word);
        if (!p.sort.out.values) return;
        values_in_slots(&t, &p, word, irregular, value);
    } else {
        UNROLL
        for (int i = 0; i < ITEMS; i++)
            value[i] = value_of(word[i], t.flip);
    }
    store_values(&t, &p, value);
}
