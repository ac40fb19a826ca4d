/* Sorts operands by a key that is computed as they are read, as keyed_plan describes. No keys and
 * no positions reach device memory.
 *
 * Needs:     what row_expr.cuh and tile.cuh need; dense rows that fit a block.
 * Mapping:   as in tile.cuh. Then each operand in turn takes the keys' place in shared memory, a
 *            word at most of each element at a time, and is written out in order.
 * Reference: tests/support/sort_reference.h */
#include "row_expr.cuh"
#include "tile.cuh"

#define BATCH (ITEMS / 2) /* loads in flight */

typedef struct keyed_launch {
    keyed_params keyed;
    constant_slot constants[CONSTANT_SLOTS];
} keyed_launch;

DEVICE u32 cell_at(const tile *t, const keyed_params *p, u32 index) {
    return cell_of_element(t, index, divide(index, p->tile.length_reciprocal), t->length);
}

/* Fills t->keys with `load`, which depends on `index`, the number of an element in the tile. Past
 * the end it repeats the last, which spares each access a test. */
#define FILL_CELLS(t, p, load)                                                                    \
    NO_UNROLL                                                                                     \
    for (u32 first = threadIdx.x; first < (t)->rows * (t)->length; first += BATCH * blockDim.x) { \
        key_bits loaded[BATCH];                                                                   \
        u32 cell[BATCH];                                                                          \
        UNROLL                                                                                    \
        for (int i = 0; i < BATCH; i++) {                                                         \
            const u32 index = min(first + i * blockDim.x, (t)->rows * (t)->length - 1);           \
            loaded[i] = (load);                                                                   \
            cell[i] = cell_at(t, p, index);                                                       \
        }                                                                                         \
        UNROLL                                                                                    \
        for (int i = 0; i < BATCH; i++)                                                           \
            (t)->keys[cell[i]] = loaded[i];                                                       \
    }

DEVICE key_bits key_at(const row_inputs *inputs, const row_state *state, i64 origin, u32 index) {
#define FIELD(n, T) ((const T *)inputs->fields[n] + origin)[index],
    return row_expr(FIELDS(FIELD) FIELDS(FIELD) STATE_ARGUMENTS);
}

DEVICE void make_keys(const tile *t, const keyed_launch *launch) {
    const row_state state = row_state_of(&launch->keyed.inputs, launch->constants);
    const i64 origin = t->first_row * t->length;
    FILL_CELLS(t, &launch->keyed, key_at(&launch->keyed.inputs, &state, origin, index) ^ t->flip)
    pad_keys(t);
    __syncthreads();
}

/* Moves one part of each element of an operand, whose elements are `parts` of type T. */
#define DEFINE_CARRY(T)                                                                 \
    DEVICE void carry_##T(const tile *t, const keyed_params *p, u32 operand, u32 part,  \
                          u32 parts) {                                                  \
        const i64 origin = t->first_row * t->length * parts + part;                     \
        const T *from = (const T *)p->operands[operand] + origin;                       \
        T *to = (T *)p->sorted[operand] + origin;                                       \
        FILL_CELLS(t, p, from[index * parts])                                           \
        __syncthreads();                                                                \
        UNROLL_BY_4                                                                     \
        for (u32 index = threadIdx.x; index < t->rows * t->length; index += blockDim.x) \
            to[index * parts] = (T)t->keys[cell_of(t->words[cell_at(t, p, index)])];    \
        __syncthreads();                                                                \
    }

DEFINE_CARRY(u8)
DEFINE_CARRY(u16)
DEFINE_CARRY(u32)

KERNEL_RESIDENT(sort_keyed, TILE_MAX_THREADS, 1, keyed_launch) {
    DYNAMIC_SHARED(key_bits, shared);
    const tile t = tile_of(&p.keyed.tile, shared);
    make_keys(&t, &p);

    key_bits key[ITEMS];
    u32 word[ITEMS];
    UNROLL
    for (int i = 0; i < ITEMS; i++)
        key[i] = own_cells(&t)[i];
    const bool exact = make_digests(&t, key, word);
    sort_words(word, t.team, t.words);
    resolve_digests(&t, exact, word);
    publish(&t, word);

    NO_UNROLL
    for (u32 operand = 0; operand < p.keyed.operand_count; operand++) {
        const u32 bytes = p.keyed.element_bytes[operand];
        if (bytes == 1) carry_u8(&t, &p.keyed, operand, 0, 1);
        if (bytes == 2) carry_u16(&t, &p.keyed, operand, 0, 1);
        NO_UNROLL
        for (u32 part = 0; part < bytes / 4; part++)
            carry_u32(&t, &p.keyed, operand, part, bytes / 4);
    }
}
