/* The best of every GROUP_LENGTH neighbours in a row.
 *
 * The first k of a row all lie in the k groups whose best come first, ties going to the earlier
 * group. So after this one read of the input, whatever it holds, a selection looks at those alone.
 *
 * Mapping:   a warp takes GROUPS_PER_WARP groups, and issues all their loads at once.
 * Reference: tests/support/sort_reference.h */
#include "order.cuh"

KERNEL(select_groups, ORDER_THREADS, group_params) {
    const i64 row = blockIdx.x / p.blocks_per_row;
    const u32 first = (blockIdx.x % p.blocks_per_row * ORDER_WARPS + warp_id()) * GROUPS_PER_WARP;
    if (first >= p.groups) return;
    const raw_bits *in = row_of(&p.in, row) + (i64)first * GROUP_LENGTH;
    const u32 last = p.in.length - 1 - first * GROUP_LENGTH;
    const key_bits flip = flip_of(&p.in);

    /* Repeating the row's last element does not change the best of its last group. */
    raw_bits raw[GROUPS_PER_WARP][GROUP_LENGTH / 32];
    UNROLL
    for (int group = 0; group < GROUPS_PER_WARP; group++)
        UNROLL
    for (int i = 0; i < GROUP_LENGTH / 32; i++)
        raw[group][i] = in[min(group * GROUP_LENGTH + 32 * i + lane_id(), last)];

    key_bits result = 0;
    UNROLL
    for (u32 group = 0; group < GROUPS_PER_WARP; group++) {
        key_bits best = KEY_MAX;
        UNROLL
        for (int i = 0; i < GROUP_LENGTH / 32; i++)
            best = min(best, key_of(raw[group][i], flip));
        best = warp_min(best);
        if (lane_id() == group) result = best;
    }
    if (lane_id() < GROUPS_PER_WARP && first + lane_id() < p.groups)
        ((raw_bits *)p.best)[row * p.groups + first + lane_id()] = value_of(result, flip);
}
