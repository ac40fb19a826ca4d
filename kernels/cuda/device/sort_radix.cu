/* The steps around CUB's sort of one long row, which knows nothing of our order for NaNs.
 *
 * Mapping:   a warp takes one piece of the row, in every step.
 * Ties:      zeros, NaNs and true booleans cannot be had back from their keys. Each kind is one run
 *            in the result, so it is copied there from the input, in input order.
 * NaNs:      where CUB has sorted the floats themselves, the result is right unless a NaN stands at
 *            one of its ends. If none does, both steps that mend it return after a load or two.
 * Reference: tests/support/sort_reference.h */
#include "order.cuh"

#define KEYS_TIE (KEY_IS_FLOAT || KEY_IS_BOOL)

DEVICE u32 piece_number(void) {
    return blockIdx.x * ORDER_WARPS + warp_id();
}

DEVICE tie_tally warp_tally(tie_tally t) {
    const tie_tally sum = {warp_sum(t.before_zero), warp_sum(t.zeros), warp_sum(t.tops),
                           warp_sum(t.negative_nans)};
    return sum;
}

DEVICE tie_tally sum_tallies(const tie_tally *tallies, u32 count) {
    tie_tally sum = {0, 0, 0, 0};
    UNROLL_BY_4
    for (u32 i = lane_id(); i < count; i += 32) {
        sum.before_zero += tallies[i].before_zero;
        sum.zeros += tallies[i].zeros;
        sum.tops += tallies[i].tops;
        sum.negative_nans += tallies[i].negative_nans;
    }
    return warp_tally(sum);
}

/* Tallies a piece of the input, and makes its keys if they are wanted. */
DEVICE void read_input(const radix_params *p, piece part, bool make_keys) {
    const raw_bits *in = row_of(&p->sort.in, 0);
    const key_bits flip = flip_of(&p->sort.in);
    tie_tally tally = {0, 0, 0, 0};
    FOR_PIECE(part, in[index], {
        const key_bits key = key_of(raw, flip);
        const bool top = valid & key_is_top(key, flip);
        tally.before_zero += valid & (key < key_of(0, flip));
        tally.zeros += valid & key_is_zero(key, flip);
        tally.tops += top;
        tally.negative_nans += top & (raw >= KEY_SIGN);
        if (make_keys && valid) ((raw_bits *)p->keys)[index] = (raw_bits)key;
        if (make_keys && valid && p->positions) p->positions[index] = index;
    })
    if (!KEYS_TIE) return;
    tally = warp_tally(tally);
    if (lane_id() == 0) p->tallies[piece_number()] = tally;
}

DEVICE void restore_ties(const radix_params *p, piece part) {
    if (!KEYS_TIE) return;
    const tie_tally own = p->tallies[piece_number()];
    if (own.zeros + own.tops == 0) return;

    const raw_bits *in = row_of(&p->sort.in, 0);
    const key_bits flip = flip_of(&p->sort.in);
    const tie_tally all = sum_tallies(p->tallies, gridDim.x * ORDER_WARPS);
    const tie_tally earlier = sum_tallies(p->tallies, piece_number());
    u32 next_zero = all.before_zero + earlier.zeros;
    u32 next_top = (flip ? 0 : p->sort.in.length - all.tops) + earlier.tops;
    FOR_PIECE(part, in[index], {
        const key_bits key = key_of(raw, flip);
        const bool zero = valid && key_is_zero(key, flip), top = valid && key_is_top(key, flip);
        const u32 zero_place = warp_enumerate(zero, &next_zero);
        const u32 top_place = warp_enumerate(top, &next_top);
        const u32 place = zero ? zero_place : top_place;
        if (zero || top) ((raw_bits *)p->sort.out.values)[place] = raw;
    })
}

DEVICE void write_result(const radix_params *p, piece part) {
    const sorted_rows *out = &p->sort.out;
    const key_bits flip = flip_of(&p->sort.in);
    if (out->values) {
        FOR_PIECE(part, ((const raw_bits *)p->keys)[index], {
            if (valid && !key_is_shared(raw, flip))
                ((raw_bits *)out->values)[index] = value_of(raw, flip);
        })
        restore_ties(p, part);
    }
    if (!out->order) return;
    for (u32 done = lane_id(); done < part.length; done += 32 * IN_FLIGHT) {
        u32 position[IN_FLIGHT];
        UNROLL
        for (int i = 0; i < IN_FLIGHT; i++)
            position[i] = p->positions[part.start + min(done + 32 * i, part.length - 1)];
        if (p->sort.labels) {
            UNROLL
            for (int i = 0; i < IN_FLIGHT; i++)
                position[i] = p->sort.labels[position[i]];
        }
        UNROLL
        for (int i = 0; i < IN_FLIGHT; i++)
            if (done + 32 * i < part.length)
                store_order(out, part.start + done + 32 * i, position[i]);
    }
}

DEVICE void stash(const radix_params *p, piece part) {
    const raw_bits *sorted = (const raw_bits *)p->sort.out.values;
    const bool has_nans = key_is_top(key_of(sorted[0], 0), 0) ||
                          key_is_top(key_of(sorted[p->sort.in.length - 1], 0), 0);
    if (blockIdx.x == 0 && threadIdx.x == 0) *p->has_nans = has_nans;
    if (!has_nans) return;
    FOR_PIECE(part, sorted[index], {
        if (valid) ((raw_bits *)p->keys)[index] = raw;
    })
    read_input(p, part, false);
}

/* The negative NaNs stand at the wrong end, so the numbers move that far towards it. */
DEVICE void move_nans(const radix_params *p, piece part) {
    if (!*p->has_nans) return;
    const key_bits flip = flip_of(&p->sort.in);
    const u32 misplaced = sum_tallies(p->tallies, gridDim.x * ORDER_WARPS).negative_nans;
    FOR_PIECE(part, ((const raw_bits *)p->keys)[index], {
        if (valid && !key_is_shared(key_of(raw, flip), flip))
            ((raw_bits *)p->sort.out.values)[flip ? index + misplaced : index - misplaced] = raw;
    })
    restore_ties(p, part);
}

KERNEL(sort_radix, ORDER_THREADS, radix_params) {
    const piece part = piece_of(piece_number(), p.piece, p.sort.in.length);
    if (p.step == RADIX_MAKE_KEYS) read_input(&p, part, true);
    if (p.step == RADIX_WRITE_RESULT) write_result(&p, part);
    if (!KEY_IS_FLOAT) return;
    if (p.step == RADIX_STASH) stash(&p, part);
    if (p.step == RADIX_MOVE_NANS) move_nans(&p, part);
}
