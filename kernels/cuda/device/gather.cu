/* direct[i] = picked[i, picks[i]], as pick_plan describes.
 * Needs:     from the prelude: ELEMENT and PICK, types of scalar.h.
 * Mapping:   neighbouring threads write neighbouring elements. Each loads all of its picks, then
 * all of its elements, so that it waits for memory only twice. Reference: the CPU back end's
 * gather. */
#include "pick.cuh"

KERNEL(gather, PICK_THREADS, pick_params) {
    const u32 first = blockIdx.x * (PICK_THREADS * PICK_ITEMS) + threadIdx.x;
    place at[PICK_ITEMS];
    locate(&p, first, PICK_ITEMS, at);

    ELEMENT element[PICK_ITEMS];
    UNROLL for (int k = 0; k < PICK_ITEMS; k++) {
        const i64 position = pick_position_or_first(((const PICK *)p.picks)[at[k].picks], p.length);
        element[k] = ((const ELEMENT *)p.picked)[at[k].picked + position * p.step];
    }
    UNROLL for (int k = 0; k < PICK_ITEMS; k++) {
        if (first + k * PICK_THREADS < p.items) ((ELEMENT *)p.direct)[at[k].direct] = element[k];
    }
}
