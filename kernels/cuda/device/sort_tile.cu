/* A stable sort of rows that fit a block: one read of the input and one write of each output.
 *
 * Needs:     ITEMS from the prelude, and shared memory as tile.cuh lays it out.
 * Mapping:   as in tile.cuh; but if only values are wanted, and the keys give them back and fit a
 *            word, the keys themselves are sorted.
 * Reference: tests/support/sort_reference.h */
#include "tile.cuh"

DEVICE const raw_bits *source_of(const tile *t, const tile_params *p) {
    return row_of(&p->sort.in, t->first_row) + t->start;
}

/* NaN, -0, or a true other than 1. Any other element's sort key is its total-order key, which costs
 * half as much and gives the element back. */
DEVICE bool is_irregular(raw_bits raw) {
    if (KEY_IS_BOOL) return raw > 1;
    return KEY_IS_FLOAT && (JOIN(isnan_, KEY)(typed(raw)) | (raw == KEY_SIGN));
}

/* Copies this thread's share of the input to t->keys, and returns whether any of it is irregular.
 * If `seamless`, the warp's elements are neighbours both there and in slots, and no addresses need
 * working out. If not, it repeats the last element past the end, to spare each access a test. */
DEVICE bool copy_share(const tile *t, const tile_params *p, bool seamless) {
    const u32 first = warp_id() * 32 * ITEMS + lane_id(), last = t->rows * t->length - 1;
    const i32 gap = (i32)(p->sort.in.stride - t->length);
    const raw_bits *source = source_of(t, p);
    raw_bits raw[ITEMS];
    u32 cell[ITEMS];
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
        const u32 index = min(first + 32 * i, last), row = divide(index, p->length_reciprocal);
        raw[i] = seamless ? (source + first)[32 * i] : source[(i32)index + (i32)row * gap];
        cell[i] = seamless ? warp_id() * 32 * PITCH + cell_of(lane_id() + 32 * i)
                           : cell_of_element(t, index, row, t->length);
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
    pad_keys(t);
    key_bits *own = own_cells(t);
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
            *to = (T)(from)[cell_of_element(t, index, row, kept)];                                \
        }                                                                                         \
    } while (0)

/* Replaces the keys, once no thread needs them. */
DEVICE void set_values(const tile *t, const key_bits sorted_key[ITEMS]) {
    __syncthreads();
    UNROLL
    for (int i = 0; i < ITEMS; i++)
        own_cells(t)[i] = value_of(sorted_key[i], t->flip);
}

/* Fetches again the values that their keys did not give back. */
DEVICE void mend_values(const tile *t, const tile_params *p, const u32 slot[ITEMS]) {
    u32 *column = &t->words[threadIdx.x * PITCH];
    UNROLL
    for (int i = 0; i < ITEMS; i++)
        column[i] = slot[i] - t->row * t->span;
    const raw_bits *row = source_of(t, p) + t->row * p->sort.in.stride;
    key_bits *value = own_cells(t);
    UNROLL_BY_4
    for (u32 i = 0; i < t->filled; i++)
        if (shares_key((raw_bits)value[i])) value[i] = row[column[i]];
}

DEVICE void store_positions(const tile *t, const tile_params *p, const u32 slot[ITEMS]) {
    u32 *position = &t->words[threadIdx.x * PITCH];
    __syncthreads();
    UNROLL
    for (int i = 0; i < ITEMS; i++)
        position[i] = slot[i] + (t->start - t->row * t->span);
    if (p->sort.labels) {
        const u32 *labels = p->sort.labels + (t->first_row + t->row) * p->sort.in.length;
        UNROLL_BY_4
        for (u32 i = 0; i < t->filled; i++)
            position[i] = labels[position[i]];
    }
    __syncthreads();
    if (p->sort.out.order_bytes == 8)
        DRAIN(t, p, u64, p->sort.out.order, t->words);
    else
        DRAIN(t, p, u32, p->sort.out.order, t->words);
}

KERNEL_RESIDENT(sort_tile, TILE_MAX_THREADS, 1, tile_params) {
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

    if (by_slot) {
        resolve_digests(&t, exact, word);
        if (p.sort.out.order) store_positions(&t, &p, word);
        if (!p.sort.out.values) return;
        UNROLL
        for (int i = 0; i < ITEMS; i++)
            key[i] = t.keys[cell_of(word[i])];
    } else {
        UNROLL
        for (int i = 0; i < ITEMS; i++)
            key[i] = word[i];
    }
    set_values(&t, key);
    if (irregular) mend_values(&t, &p, word);
    __syncthreads();
    DRAIN(&t, &p, raw_bits, p.sort.out.values, t.keys);
}
