/* One pass of a stable merge sort over all rows at once: sorted runs become twice as long.
 *
 * Needs:     dense input, with labels if order is asked for.
 * Mapping:   a block makes MERGE_TILE elements of output. It finds where they start and end in
 *            both runs, merges their keys in shared memory, and then fetches what it has chosen.
 * Reference: tests/support/sort_reference.h */
#include "order.cuh"

/* How many of the first `taken` elements of the merge come from run `a`, which wins ties. The lanes
 * try 32 places at once, since each try waits for device memory. */
DEVICE u32 warp_split(const raw_bits *a, u32 a_length, const raw_bits *b, u32 b_length, u32 taken,
                      key_bits flip) {
    u32 low = taken - min(taken, b_length), high = min(taken, a_length);
    while (low < high) {
        const u32 step = (high - low + 31) / 32, probe = low + lane_id() * step + step - 1;
        const bool from_a =
            probe < high && key_of(a[probe], flip) <= key_of(b[taken - 1 - probe], flip);
        low += step * __popc(__ballot_sync(FULL_WARP, from_a));
        high = min(high, low + step - 1);
    }
    return low;
}

DEVICE u32 cell_of(u32 index) {
    return index + index / MERGE_ITEMS;
}

/* `keys` holds a_count keys of one run and then the other's, `count` in all. */
DEVICE void merge_tile(const key_bits *keys, u32 a_count, u32 count, u32 *chosen) {
    const u32 taken = min(threadIdx.x * MERGE_ITEMS, count);
    u32 a = taken - min(taken, count - a_count), high = min(taken, a_count);
    while (a < high) {
        const u32 probe = (a + high) / 2;
        if (keys[probe] <= keys[a_count + taken - 1 - probe])
            a = probe + 1;
        else
            high = probe;
    }
    u32 b = a_count + taken - a;
    key_bits a_key = keys[min(a, count - 1)], b_key = keys[min(b, count - 1)];
    UNROLL
    for (int i = 0; i < MERGE_ITEMS; i++) {
        const bool from_a = b >= count || (a < a_count && a_key <= b_key);
        const u32 source = from_a ? a++ : b++;
        const key_bits next = keys[min(source + 1, count - 1)];
        chosen[threadIdx.x * (MERGE_ITEMS + 1) + i] = source;
        a_key = from_a ? next : a_key;
        b_key = from_a ? b_key : next;
    }
}

KERNEL(sort_merge, ORDER_THREADS, merge_params) {
    SHARED(key_bits, keys, MERGE_TILE);
    SHARED(u32, chosen, ORDER_THREADS * (MERGE_ITEMS + 1));
    SHARED(u32, splits, 2);

    const key_bits flip = flip_of(&p.sort.in);
    const i64 row = blockIdx.x / p.tiles_per_row;
    const u32 start = blockIdx.x % p.tiles_per_row * MERGE_TILE;
    const u32 count = min(p.sort.out.keep - start, (u32)MERGE_TILE);
    const u32 taken = (u32)(start & (2 * p.run - 1)), pair = start - taken;
    const u32 a_length = (u32)min(p.run, (i64)(p.sort.in.length - pair));
    const u32 b_length = (u32)min(p.run, (i64)(p.sort.in.length - pair - a_length));
    const i64 origin = row * p.sort.in.length + pair;
    const raw_bits *values = (const raw_bits *)p.sort.in.data + origin;

    if (warp_id() < 2) {
        const u32 split = warp_split(values, a_length, values + a_length, b_length,
                                     taken + warp_id() * count, flip);
        if (lane_id() == 0) splits[warp_id()] = split;
    }
    __syncthreads();
    const u32 a_count = splits[1] - splits[0];
    const u32 a_offset = splits[0], b_offset = a_length + taken - splits[1];

    raw_bits raw[MERGE_ITEMS];
    UNROLL
    for (int i = 0; i < MERGE_ITEMS; i++) {
        const u32 index = min(threadIdx.x + i * ORDER_THREADS, count - 1);
        raw[i] = values[index + (index < a_count ? a_offset : b_offset)];
    }
    UNROLL
    for (int i = 0; i < MERGE_ITEMS; i++)
        keys[threadIdx.x + i * ORDER_THREADS] = key_of(raw[i], flip);
    __syncthreads();
    merge_tile(keys, a_count, count, chosen);
    __syncthreads();

    u32 label[MERGE_ITEMS];
    UNROLL
    for (int i = 0; i < MERGE_ITEMS; i++) {
        const u32 index = chosen[cell_of(min(threadIdx.x + i * ORDER_THREADS, count - 1))];
        const u32 source = index + (index < a_count ? a_offset : b_offset);
        raw[i] = values[source];
        label[i] = p.sort.labels ? p.sort.labels[origin + source] : 0;
    }
    const i64 first = row * p.sort.out.keep + start + threadIdx.x;
    UNROLL
    for (int i = 0; i < MERGE_ITEMS; i++) {
        if (threadIdx.x + i * ORDER_THREADS >= count) break;
        if (p.sort.out.values) ((raw_bits *)p.sort.out.values)[first + i * ORDER_THREADS] = raw[i];
        if (p.sort.out.order) store_order(&p.sort.out, first + i * ORDER_THREADS, label[i]);
    }
}
