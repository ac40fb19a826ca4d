/* picked[i, picks[i]] = or += direct[i], as scatter_plan describes. No result depends on timing:
 * repeats are brought together by a sort, or else are integers, whose sum has no order.
 * Needs:     from the prelude: ELEMENT and PICK, types of scalar.h; ADD(a, b) if it adds.
 * Reference: the CPU back end's scatter. */
#include "pick.cuh"

DEVICE u64 position_at(const pick_params *p, i64 offset) {
    return pick_position(((const PICK *)p->picks)[offset], p->length);
}

/* For picks that do not repeat. It mirrors gather. */
#ifdef ENTRY_scatter_distinct
KERNEL(scatter_distinct, PICK_THREADS, pick_params) {
    const u32 first = blockIdx.x * (PICK_THREADS * PICK_ITEMS) + threadIdx.x;
    place at[PICK_ITEMS];
    locate(&p, first, PICK_ITEMS, at);

    u64 position[PICK_ITEMS];
    ELEMENT element[PICK_ITEMS];
    UNROLL for (int k = 0; k < PICK_ITEMS; k++) {
        position[k] = position_at(&p, at[k].picks);
        element[k] = ((const ELEMENT *)p.direct)[at[k].direct];
    }
    UNROLL for (int k = 0; k < PICK_ITEMS; k++) {
        if (first + k * PICK_THREADS < p.items && position[k] < (u64)p.length)
            ((ELEMENT *)p.picked)[at[k].picked + (i64)position[k] * p.step] = element[k];
    }
}
#endif

/* Writes each pick's position to `direct`, as a key to sort by; `length` if it is out of range. */
#ifdef ENTRY_scatter_keys
KERNEL(scatter_keys, PICK_THREADS, pick_params) {
    const u32 first = blockIdx.x * (PICK_THREADS * PICK_ITEMS) + threadIdx.x;
    u64 position[PICK_ITEMS];
    UNROLL for (int k = 0; k < PICK_ITEMS; k++) {
        position[k] = position_at(&p, MIN(first + k * PICK_THREADS, p.items - 1) * p.axis[0].picks);
    }
    UNROLL for (int k = 0; k < PICK_ITEMS; k++) {
        const u32 item = first + k * PICK_THREADS;
        if (item < p.items) ((ELEMENT *)p.direct)[item] = (ELEMENT)MIN(position[k], (u64)p.length);
    }
}
#endif

/* A thread takes RUN_CHUNK sorted keys, for one element of the slice. A run of equal keys ends in
 * just one chunk, whose thread writes the target. The sum of a run that goes on is carried to the
 * next launch, which has one key for each chunk of this one. */
#ifdef ENTRY_scatter_runs
KERNEL(scatter_runs, PICK_THREADS, run_params) {
    const u32 item = blockIdx.x * PICK_THREADS + threadIdx.x;
    if (item >= p.chunks.items) return;
    place at;
    locate(&p.chunks, item, 1, &at);
    const PICK none = (PICK)p.chunks.length;
    const ELEMENT *values = (const ELEMENT *)p.chunks.direct + at.direct;
    ELEMENT *target = (ELEMENT *)p.chunks.picked + at.picked;

    PICK key[RUN_CHUNK + 1];
    UNROLL for (int k = 0; k <= RUN_CHUNK; k++) {
        key[k] = at.picks + k < p.count ? ((const PICK *)p.chunks.picks)[at.picks + k] : none;
    }
    ELEMENT value[RUN_CHUNK];
    UNROLL for (int k = 0; k < RUN_CHUNK; k++) {
        const i64 entry = MIN(at.picks + k, (i64)p.count - 1);
        value[k] = values[(p.order ? p.order[entry] : entry) * p.value_step];
    }
#ifdef ADD
    UNROLL for (int k = 0; k < RUN_CHUNK; k++) {
        if (k > 0 && key[k] == key[k - 1]) value[k] = ADD(value[k - 1], value[k]);
        if (key[k] != none && key[k] != key[k + 1])
            value[k] = ADD(target[(i64)key[k] * p.chunks.step], value[k]);
    }
    if (p.carried_keys) {
        const u32 chunk = (u32)at.picks / RUN_CHUNK;
        const bool goes_on = key[RUN_CHUNK - 1] == key[RUN_CHUNK];
        ((ELEMENT *)p.carried_values)[item] = value[RUN_CHUNK - 1];
        if (item == chunk * p.slice)
            ((PICK *)p.carried_keys)[chunk] = goes_on ? key[RUN_CHUNK] : none;
    }
#endif
    UNROLL for (int k = 0; k < RUN_CHUNK; k++) {
        if (key[k] != none && key[k] != key[k + 1]) target[(i64)key[k] * p.chunks.step] = value[k];
    }
}
#endif

/* Adds a list of 32- or 64-bit integers, at positions below NO_POSITION. A thread sums neighbours
 * that repeat, and a block sums in a direct-mapped table in shared memory, whose slots go to the
 * first position that asks. So what is picked most often reaches global memory once a block. */
#ifdef ENTRY_scatter_tally
#define NO_POSITION 0xffffffffU

/* Shared memory has no native 64-bit add, so a sum is two words. */
typedef struct tally_table {
    u32 position[TALLY_SLOTS], low[TALLY_SLOTS], high[TALLY_SLOTS];
} tally_table;

DEVICE void add_to_target(const pick_params *p, u32 position, u64 sum) {
    if (sum != 0) atomicAdd((ELEMENT *)p->picked + position * p->step, (ELEMENT)sum);
}

DEVICE void add_to_table(const pick_params *p, tally_table *table, u32 position, u64 sum) {
    const u32 slot = position % TALLY_SLOTS;
    if (p->length > TALLY_SLOTS) {
        const u32 holder = atomicCAS(&table->position[slot], NO_POSITION, position);
        if (holder != NO_POSITION && holder != position) {
            add_to_target(p, position, sum);
            return;
        }
    }
    const u32 before = atomicAdd(&table->low[slot], (u32)sum);
    const u32 high = (u32)(sum >> 32) + (before + (u32)sum < before);
    if (high != 0) atomicAdd(&table->high[slot], high);
}

KERNEL(scatter_tally, TALLY_THREADS, pick_params) {
    SHARED(tally_table, table, 1);
    for (u32 slot = threadIdx.x; slot < TALLY_SLOTS; slot += TALLY_THREADS) {
        table->position[slot] = p.length > TALLY_SLOTS ? NO_POSITION : slot;
        table->low[slot] = table->high[slot] = 0;
    }
    __syncthreads();

    u32 held = 0;
    u64 sum = 0;
    const u32 tile = TALLY_THREADS * PICK_ITEMS;
    for (u32 first = blockIdx.x * tile + threadIdx.x; first < p.items; first += gridDim.x * tile) {
        u64 position[PICK_ITEMS], term[PICK_ITEMS];
        UNROLL for (int k = 0; k < PICK_ITEMS; k++) {
            const u32 item = MIN(first + k * TALLY_THREADS, p.items - 1);
            position[k] = position_at(&p, item * p.axis[0].picks);
            term[k] = ((const ELEMENT *)p.direct)[item * p.axis[0].direct];
        }
        UNROLL for (int k = 0; k < PICK_ITEMS; k++) {
            if (first + k * TALLY_THREADS >= p.items || position[k] >= (u64)p.length) continue;
            if (position[k] != held) {
                if (sum != 0) add_to_table(&p, table, held, sum);
                held = (u32)position[k];
                sum = 0;
            }
            sum += term[k];
        }
    }
    if (sum != 0) add_to_table(&p, table, held, sum);
    __syncthreads();

    for (u32 slot = threadIdx.x; slot < TALLY_SLOTS; slot += TALLY_THREADS)
        add_to_target(&p, table->position[slot], (u64)table->high[slot] << 32 | table->low[slot]);
}
#endif
