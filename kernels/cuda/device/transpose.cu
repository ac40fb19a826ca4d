/* A permuted copy through shared memory: see transpose_params.h.
 * Needs:     ELEMENT_BYTES, a type ELEMENT of that width, and PACK_BYTES from the prelude. The
 *            source and the target do not overlap.
 * Mapping:   a block reads a tile in the source's order and writes it in the target's, so both are
 *            coalesced. It then takes another. Offsets within a tile are the same for all, so the
 *            divisions are done once, and the next tile is in flight while this one is written.
 * Reference: the CPU back end's map. */
#include "transpose_params.h"

#define ITEMS TRANSPOSE_ITEMS(PACK_BYTES)
#define HAS_ITEM(k) ((k)*TRANSPOSE_THREADS + threadIdx.x < p.packs_in_tile)

/* Narrow elements travel in words, and are taken out of them only to cross the tile. */
#define IS_SUBWORD (ELEMENT_BYTES < 4 && PACK_BYTES >= 4)
#if IS_SUBWORD
#define PART u32
#else
#define PART ELEMENT
#endif
#define PARTS (int)(PACK_BYTES / sizeof(PART))
#define PER_WORD (4 / ELEMENT_BYTES)

typedef struct ALIGNED(PACK_BYTES) pack {
    PART part[PARTS];
} pack;

typedef struct spot {
    i32 global;
    u32 shared;
} spot;

/* A thread with no pack left loads the last again, so that no branch parts the loads. */
DEVICE spot locate(const transpose_params *p, const tile_walk *walk, u32 index) {
    index = MIN(index, p->packs_in_tile - 1);
    spot at = {0, 0};
    NO_UNROLL for (u32 i = 0; i < walk->rank; i++) {
        const u32 digit = take_digit(&index, walk->axis[i].length);
        at.global += (i32)digit * walk->axis[i].global_stride;
        at.shared += digit * walk->axis[i].shared_stride;
    }
    at.shared += quotient(at.shared, p->group) * p->padding;
    return at;
}

DEVICE void put(ELEMENT *at, u32 step, pack value) {
#if IS_SUBWORD
    if (step != 1) {
        UNROLL for (int i = 0; i < PARTS * PER_WORD; i++) {
            at[i * step] = (ELEMENT)(value.part[i / PER_WORD] >> i % PER_WORD * 8 * ELEMENT_BYTES);
        }
        return;
    }
#endif
    UNROLL for (int i = 0; i < PARTS; i++) {
        ((PART *)at)[i * step] = value.part[i];
    }
}

DEVICE pack get(const ELEMENT *at, u32 step) {
    pack value = {0};
#if IS_SUBWORD
    if (step != 1) {
        UNROLL for (int i = 0; i < PARTS * PER_WORD; i++) {
            value.part[i / PER_WORD] |= (u32)at[i * step] << i % PER_WORD * 8 * ELEMENT_BYTES;
        }
        return value;
    }
#endif
    UNROLL for (int i = 0; i < PARTS; i++) {
        value.part[i] = ((const PART *)at)[i * step];
    }
    return value;
}

/* Starts the loads of a tile, and returns its place in the target. */
DEVICE pack *load_tile(const transpose_params *p, u32 tile, const spot *reads, pack *values) {
    const char *source = p->source;
    char *target = p->target;
    NO_UNROLL for (u32 i = 0; i < p->grid_rank; i++) {
        const grid_axis *axis = &p->grid[i];
        const u32 unclamped = take_digit(&tile, axis->tiles) * axis->extent;
        const u32 start = MIN(unclamped, axis->last_start);
        source += start * axis->source_stride;
        target += start * axis->target_stride;
    }
    UNROLL for (int k = 0; k < ITEMS; k++) {
        values[k] = ((const pack *)source)[reads[k].global];
    }
    return (pack *)target;
}

KERNEL_RESIDENT(transpose, TRANSPOSE_THREADS, TRANSPOSE_RESIDENT(PACK_BYTES), transpose_params) {
    DYNAMIC_SHARED(ELEMENT, shared);
    spot reads[ITEMS], writes[ITEMS];
    UNROLL for (int k = 0; k < ITEMS; k++) {
        reads[k] = locate(&p, &p.read, k * TRANSPOSE_THREADS + threadIdx.x);
        writes[k] = locate(&p, &p.write, k * TRANSPOSE_THREADS + threadIdx.x);
    }

    pack values[ITEMS];
    pack *next_target = load_tile(&p, blockIdx.x, reads, values);
    NO_UNROLL for (u32 tile = blockIdx.x; tile < p.tiles; tile += gridDim.x) {
        pack *const target = next_target;
        UNROLL for (int k = 0; k < ITEMS; k++) {
            if (HAS_ITEM(k)) put(shared + reads[k].shared, p.read.shared_step, values[k]);
        }
        __syncthreads();
        if (tile + gridDim.x < p.tiles)
            next_target = load_tile(&p, tile + gridDim.x, reads, values);
        UNROLL for (int k = 0; k < ITEMS; k++) {
            if (HAS_ITEM(k))
                target[writes[k].global] = get(shared + writes[k].shared, p.write.shared_step);
        }
        __syncthreads();
    }
}
