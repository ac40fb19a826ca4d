/* count_flags, compact and expand, as compact_plan describes.
 * Needs:     from the prelude: ELEMENT, a type of scalar.h, and POSITIONS if there is no `whole`.
 * Mapping:   a block takes a tile, and a thread 16 neighbouring flags in one load. The set ones are
 *            listed in shared memory, so that neighbouring threads move neighbouring elements.
 * Reference: the CPU back end's. */
#include "common.cuh"
#include "pick_params.h"

#define TILE (COMPACT_THREADS * COMPACT_ITEMS)
#define WARPS (COMPACT_THREADS / WARP_SIZE)

typedef struct ALIGNED(16) flag_pack {
    u32 word[COMPACT_ITEMS / 4];
} flag_pack;

/* Bit i is whether the thread's flag i is set. The product lines up the top bits of four bytes. */
DEVICE u32 load_bits(const compact_params *p) {
    const i64 first = ((i64)blockIdx.x * COMPACT_THREADS + threadIdx.x) * COMPACT_ITEMS;
    u32 bits = 0;
    if (first + COMPACT_ITEMS > p->length) {
        NO_UNROLL for (int i = 0; first + i < p->length; i++) {
            bits |= (u32)(p->flags[first + i] != 0) << i;
        }
        return bits;
    }
    const flag_pack pack = *(const flag_pack *)(p->flags + first);
    UNROLL for (int i = 0; i < COMPACT_ITEMS / 4; i++) {
        const u32 tops =
            (((pack.word[i] & 0x7f7f7f7fU) + 0x7f7f7f7fU) | pack.word[i]) & 0x80808080U;
        bits |= tops * 0x00204081U >> 28 << 4 * i;
    }
    return bits;
}

/* The sum of `own` over the earlier threads of the block, and in *total over all of them. */
DEVICE u32 sum_before(u32 own, u32 *total) {
    SHARED(u32, warp_sums, WARPS);
    const u32 lane = threadIdx.x % WARP_SIZE, warp = threadIdx.x / WARP_SIZE;
    u32 sum = own;
    UNROLL for (u32 reach = 1; reach < WARP_SIZE; reach *= 2) {
        const u32 earlier = __shfl_up_sync(FULL_WARP, sum, reach);
        if (lane >= reach) sum += earlier;
    }
    if (lane == WARP_SIZE - 1) warp_sums[warp] = sum;
    __syncthreads();
    *total = 0;
    UNROLL for (u32 w = 0; w < WARPS; w++) {
        if (w == warp) sum += *total;
        *total += warp_sums[w];
    }
    return sum - own;
}

#ifdef ENTRY_count_flags
KERNEL(count_flags, COMPACT_THREADS, compact_params) {
    u32 total;
    sum_before(__popc(load_bits(&p)), &total);
    if (threadIdx.x == 0) p.tallies[blockIdx.x] = total;
}
#endif

/* Lists where in the tile its set flags are, and returns how many. */
DEVICE u32 list_set(const compact_params *p, u16 *listed) {
    u32 bits = load_bits(p), found;
    for (u32 next = sum_before(__popc(bits), &found); bits; bits &= bits - 1)
        listed[next++] = (u16)(threadIdx.x * COMPACT_ITEMS + __ffs(bits) - 1);
    __syncthreads();
    return found;
}

#ifdef ENTRY_compact
KERNEL(compact, COMPACT_THREADS, compact_params) {
    SHARED(u16, listed, TILE);
    const i64 start = blockIdx.x > 0 ? p.tallies[blockIdx.x - 1] : 0;
    const u32 count = (u32)(p.tallies[blockIdx.x] - start);
    if (count == 0) return;
    const u32 found = list_set(&p, listed);

    for (u32 i = threadIdx.x; i < count; i += COMPACT_THREADS * PICK_ITEMS) {
        ELEMENT element[PICK_ITEMS];
        UNROLL for (int k = 0; k < PICK_ITEMS; k++) {
            const u32 at = i + k * COMPACT_THREADS;
            const i64 position = (i64)blockIdx.x * TILE + (at < found ? listed[at] : 0);
#ifdef POSITIONS
            element[k] = position;
#else
            element[k] = ((const ELEMENT *)p.whole)[position];
#endif
        }
        UNROLL for (int k = 0; k < PICK_ITEMS; k++) {
            const u32 at = i + k * COMPACT_THREADS;
            if (at < count) ((ELEMENT *)p.kept)[start + at] = element[k];
        }
    }
}
#endif

#ifdef ENTRY_expand
KERNEL(expand, COMPACT_THREADS, compact_params) {
    SHARED(u16, listed, TILE);
    const i64 start = blockIdx.x > 0 ? p.tallies[blockIdx.x - 1] : 0;
    const u32 counted = (u32)(p.tallies[blockIdx.x] - start);
    if (counted == 0) return;
    const u32 found = list_set(&p, listed), count = MIN(counted, found);

    for (u32 i = threadIdx.x; i < count; i += COMPACT_THREADS * PICK_ITEMS) {
        ELEMENT element[PICK_ITEMS];
        UNROLL for (int k = 0; k < PICK_ITEMS; k++) {
            const u32 at = MIN(i + k * COMPACT_THREADS, count - 1);
            element[k] = ((const ELEMENT *)p.kept)[(start + at) * p.kept_stride];
        }
        UNROLL for (int k = 0; k < PICK_ITEMS; k++) {
            const u32 at = i + k * COMPACT_THREADS;
            if (at < count) ((ELEMENT *)p.whole)[(i64)blockIdx.x * TILE + listed[at]] = element[k];
        }
    }
}
#endif
