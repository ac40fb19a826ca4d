/* A bitonic sorting network with the comparator compiled in, as network_plan describes.
 *
 * Needs:     ITEM_BITS and TILE_BITS from the prelude, and the comparator as row_expr.cuh has it.
 * Network:   the first step of each merge is mirrored, so every comparison puts the lesser record
 *            in the lower slot. Slots past the end of a row never trade, so any length works.
 * Mapping:   a thread takes the ITEMS slots that differ in ITEM_BITS neighbouring bits, runs the
 *            steps on those bits in registers, and puts them back. One thread decides each
 *            comparison and can only exchange two records, so any comparator gives a permutation.
 * Reference: tests/support/sort_reference.h */
#include "row_expr.cuh"

#define ITEMS (1 << ITEM_BITS)
#define TILE (1 << TILE_BITS)

typedef struct network_launch {
    network_params network;
    constant_slot constants[CONSTANT_SLOTS];
} network_launch;

#define DECLARE_FIELD(n, T) T field##n;
typedef struct record {
    u32 position; /* NO_POSITION past the end of a row */
    FIELDS(DECLARE_FIELD)
} record;

/* A record past the end borrows the fields of the row's last, and never wins with them. */
DEVICE record fetch_record(const network_params *p, i64 row, u32 position) {
    record r;
    r.position = position;
#define FETCH_FIELD(n, T) \
    r.field##n =          \
        ((const T *)      \
             p->inputs.fields[n])[row * p->inputs.strides[n] + min(position, p->length - 1)];
    FIELDS(FETCH_FIELD)
    return r;
}

DEVICE record either(bool first, record a, record b) {
    record r;
    r.position = first ? a.position : b.position;
#define CHOOSE_FIELD(n, T) r.field##n = where_##T(first, a.field##n, b.field##n);
    FIELDS(CHOOSE_FIELD)
    return r;
}

DEVICE void order_pair(const row_state *state, record *low, record *high) {
    const record a = *low, b = *high;
    const bool as_input = a.position < b.position;
#define LATER_FIELD(n, T) either(as_input, b, a).field##n,
#define EARLIER_FIELD(n, T) either(as_input, a, b).field##n,
    const bool later_leads =
        row_expr(FIELDS(LATER_FIELD) FIELDS(EARLIER_FIELD) STATE_ARGUMENTS) != 0;
    const bool swap = (later_leads == as_input) & (b.position != NO_POSITION);
    *low = either(swap, b, a);
    *high = either(swap, a, b);
}

/* A thread's share of the steps on bits `top` down to `bottom`. */
typedef struct steps {
    i32 top, bottom;
    bool mirrored; /* the first of them begins a merge */
} steps;

DEVICE steps steps_from(i32 level, i32 top) {
    const steps s = {top, max(top - ITEM_BITS + 1, 0), top == level - 1};
    return s;
}

/* The slot of a thread's item is `unit_slot() ^ item_slot()`. */
DEVICE u32 unit_slot(steps s, u32 unit) {
    const u32 below = (1U << s.bottom) - 1;
    return (unit & ~below) << ITEM_BITS | (unit & below);
}

DEVICE u32 item_slot(steps s, u32 item) {
    return item << s.bottom | (s.mirrored && item >= ITEMS / 2 ? (1U << s.bottom) - 1 : 0);
}

DEVICE void run_steps(const row_state *state, steps s, record item[ITEMS]) {
    UNROLL
    for (int bit = ITEM_BITS - 1; bit >= 0; bit--) {
        if (s.mirrored && s.bottom + bit == s.top) {
            UNROLL
            for (int i = 0; i < ITEMS; i++)
                if (!(i >> bit & 1)) order_pair(state, &item[i], &item[i ^ ((2 << bit) - 1)]);
        } else if (s.bottom + bit <= s.top) {
            UNROLL
            for (int i = 0; i < ITEMS; i++)
                if (!(i >> bit & 1)) order_pair(state, &item[i], &item[i | 1 << bit]);
        }
    }
}

#ifdef ENTRY_network_tiles

#define DECLARE_COLUMN(n, T) T field##n[TILE];
typedef struct tile {
    u32 position[TILE];
    FIELDS(DECLARE_COLUMN)
} tile;

/* Whichever bits the steps are on, this spreads a warp's 32 slots over all 32 banks. It distributes
 * over xor, so that an item's part is worked out once for the warp. */
DEVICE u32 cell_of(u32 slot) {
    return slot ^ (slot >> ITEM_BITS & 31);
}

DEVICE record read_cell(const tile *t, u32 cell) {
    record r;
    r.position = t->position[cell];
#define READ_FIELD(n, T) r.field##n = t->field##n[cell];
    FIELDS(READ_FIELD)
    return r;
}

DEVICE void write_cell(tile *t, u32 cell, record r) {
    t->position[cell] = r.position;
#define WRITE_FIELD(n, T) t->field##n[cell] = r.field##n;
    FIELDS(WRITE_FIELD)
}

DEVICE void run_steps_in_tile(const row_state *state, steps s, tile *t) {
    NO_UNROLL
    for (u32 unit = threadIdx.x; unit < TILE / ITEMS; unit += blockDim.x) {
        const u32 first = cell_of(unit_slot(s, unit));
        if (t->position[first] == NO_POSITION) continue;
        record item[ITEMS];
        UNROLL
        for (int i = 0; i < ITEMS; i++)
            item[i] = read_cell(t, first ^ cell_of(item_slot(s, i)));
        run_steps(state, s, item);
        UNROLL
        for (int i = 0; i < ITEMS; i++)
            write_cell(t, first ^ cell_of(item_slot(s, i)), item[i]);
    }
}

/* Runs, in shared memory, every step from the given one that stays within a tile. A tile has one
 * piece of a long row, or as many short rows as fit. */
KERNEL(network_tiles, ORDER_THREADS, network_launch) {
    DYNAMIC_SHARED(tile, t);
    const network_params *n = &p.network;
    const row_state state = row_state_of(&n->inputs, p.constants);
    const i64 first_row = (i64)(blockIdx.x / n->blocks_per_row) << (TILE_BITS - n->span_bits);
    const u32 start = blockIdx.x % n->blocks_per_row * TILE, span = 1U << n->span_bits;
    const u32 rows = (u32)min(n->count - first_row, (i64)(TILE >> n->span_bits));
    u32 *order = n->order + first_row * n->length;

    NO_UNROLL
    for (u32 first = threadIdx.x; first < TILE; first += ITEMS * blockDim.x) {
        record item[ITEMS];
        UNROLL
        for (int i = 0; i < ITEMS; i++) {
            const u32 slot = first + i * blockDim.x, column = start + (slot & (span - 1));
            const u32 row = slot >> n->span_bits;
            const bool real = (row < rows) & (column < n->length);
            u32 position = real ? column : NO_POSITION;
            if (real & (n->level > 1)) position = order[column]; /* the tile has one row */
            item[i] = fetch_record(n, first_row + min(row, rows - 1), position);
        }
        UNROLL
        for (int i = 0; i < ITEMS; i++)
            write_cell(t, cell_of(first + i * blockDim.x), item[i]);
    }
    __syncthreads();

    NO_UNROLL
    for (i32 level = n->level, top = n->top; level == n->level || level <= n->span_bits;) {
        const steps s = steps_from(level, top);
        run_steps_in_tile(&state, s, t);
        __syncthreads();
        top = s.bottom > 0 ? s.bottom - 1 : level++;
    }

    for (u32 slot = threadIdx.x; slot < TILE; slot += blockDim.x) {
        const u32 row = slot >> n->span_bits;
        const u32 position = t->position[cell_of(slot)];
        if (position != NO_POSITION)
            order[row * n->length + start + (slot & (span - 1))] = position;
    }
}

#endif
#ifdef ENTRY_network_across

/* Runs ITEM_BITS steps that reach across tiles. Only positions are stored between them. */
KERNEL(network_across, ORDER_THREADS, network_launch) {
    const network_params *n = &p.network;
    const steps s = steps_from(n->level, n->top);
    const i64 row = blockIdx.x / n->blocks_per_row;
    const u32 unit = blockIdx.x % n->blocks_per_row * ORDER_THREADS + threadIdx.x;
    const u32 first = unit_slot(s, unit);
    if (first >= n->length) return;

    u32 *order = n->order + row * n->length;
    record item[ITEMS];
    UNROLL
    for (int i = 0; i < ITEMS; i++) {
        const u32 slot = first ^ item_slot(s, i);
        item[i] = fetch_record(n, row, slot < n->length ? order[slot] : NO_POSITION);
    }
    const row_state state = row_state_of(&n->inputs, p.constants);
    run_steps(&state, s, item);
    UNROLL
    for (int i = 0; i < ITEMS; i++)
        if (item[i].position != NO_POSITION) order[first ^ item_slot(s, i)] = item[i].position;
}

#endif
