/* The steps around CUB's sort of one long row, which knows nothing of our order for NaNs.
 *
 * Mapping:   a warp takes one piece of the row, in every step.
 * NaNs:      CUB's result is right unless a NaN stands at one of its ends. If one does, the numbers
 *            move to one side, and the NaNs are copied to the other from the input, in its order.
 *            If none does, a sort of values alone costs two launches that return at once.
 * Booleans:  CUB sorts 0s and 1s, and the true ones are then copied from the input likewise.
 * Reference: tests/support/sort_reference.h */
#include "order.cuh"

DEVICE u32 piece_number(void) {
    return blockIdx.x * ORDER_WARPS + warp_id();
}

DEVICE top_tally warp_tally(top_tally t) {
    const top_tally sum = {warp_sum(t.all), warp_sum(t.negative)};
    return sum;
}

DEVICE top_tally sum_tallies(const top_tally *tallies, u32 count) {
    top_tally sum = {0, 0};
    UNROLL_BY_4
    for (u32 i = lane_id(); i < count; i += 32) {
        sum.all += tallies[i].all;
        sum.negative += tallies[i].negative;
    }
    return warp_tally(sum);
}

/* Tallies a piece of the input, and makes its keys if it is boolean. */
DEVICE void read_input(const radix_params *p, piece part) {
    const raw_bits *in = row_of(&p->sort.in, 0);
    top_tally tally = {0, 0};
    FOR_PIECE(part, in[index], {
        const bool top = valid & has_top_key(raw);
        tally.all += top;
        tally.negative += top & (raw >= KEY_SIGN);
        if (KEY_IS_BOOL && valid) p->bool_keys[index] = top;
    })
    tally = warp_tally(tally);
    if (lane_id() == 0) p->tallies[piece_number()] = tally;
}

/* The order's memory holds CUB's positions until the last step. */
DEVICE void prepare(const radix_params *p, piece part) {
    if (KEY_IS_BOOL) read_input(p, part);
    u32 *positions = (u32 *)p->sort.out.order;
    if (!positions) return;
    for (u32 i = lane_id(); i < part.length; i += 32)
        positions[part.start + i] = part.start + i;
}

/* Values cannot move in place unless blocks wait for each other, so they move by way of a copy. */
DEVICE void stash(const radix_params *p, piece part) {
    const raw_bits *sorted = (const raw_bits *)p->sorted_keys;
    const bool has_nans = has_top_key(sorted[0]) || has_top_key(sorted[p->sort.in.length - 1]);
    if (blockIdx.x == 0 && threadIdx.x == 0) *p->has_nans = has_nans;
    if (!has_nans) return;
    read_input(p, part);
    if (!p->sort.out.values) return;
    FOR_PIECE(part, sorted[index], {
        if (valid) ((raw_bits *)p->stash)[index] = raw;
    })
}

/* The `count` numbers in CUB's result move from `from` onwards to `to` onwards. */
typedef struct move {
    u32 from, to, count;
} move;

DEVICE void move_values(const radix_params *p, piece part, move m){
    FOR_PIECE(part, ((const raw_bits *)p->stash)[index],
              {
                  const u32 number = index - m.from;
                  if (valid && number < m.count)
                      ((raw_bits *)p->sort.out.values)[m.to + number] = raw;
              })}

DEVICE void move_positions(const radix_params *p, piece part, move m) {
    for (u32 done = lane_id(); done < part.length; done += 32 * IN_FLIGHT) {
        u32 position[IN_FLIGHT];
        UNROLL
        for (int i = 0; i < IN_FLIGHT; i++)
            position[i] = p->sorted_positions[part.start + min(done + 32 * i, part.length - 1)];
        if (p->sort.labels) {
            UNROLL
            for (int i = 0; i < IN_FLIGHT; i++)
                position[i] = p->sort.labels[position[i]];
        }
        UNROLL
        for (int i = 0; i < IN_FLIGHT; i++) {
            const u32 number = part.start + done + 32 * i - m.from;
            if (done + 32 * i < part.length && number < m.count)
                store_order(&p->sort.out, m.to + number, position[i]);
        }
    }
}

/* Copies the elements that have the top key to the output from `first` onwards, in input order. */
DEVICE void place_tops(const radix_params *p, piece part, u32 first) {
    if (p->tallies[piece_number()].all == 0) return;
    const raw_bits *in = row_of(&p->sort.in, 0);
    const sorted_rows *out = &p->sort.out;
    u32 next = first + sum_tallies(p->tallies, piece_number()).all;
    FOR_PIECE(part, in[index], {
        const bool top = valid & has_top_key(raw);
        const u32 place = warp_enumerate(top, &next);
        if (top && out->values) ((raw_bits *)out->values)[place] = raw;
        if (top && out->order && KEY_IS_FLOAT)
            store_order(out, place, p->sort.labels ? p->sort.labels[index] : index);
    })
}

DEVICE void finish(const radix_params *p, piece part) {
    if (part.length == 0) return;
    const u32 length = p->sort.in.length;
    const bool descending = p->sort.in.descending, has_nans = KEY_IS_FLOAT && *p->has_nans;
    move numbers = {0, 0, length};
    if (has_nans || (KEY_IS_BOOL && p->sort.out.values)) {
        const top_tally tops = sum_tallies(p->tallies, gridDim.x * ORDER_WARPS);
        place_tops(p, part, descending ? 0 : length - tops.all);
        if (has_nans) {
            numbers.from = descending ? tops.all - tops.negative : tops.negative;
            numbers.to = descending ? tops.all : 0;
            numbers.count = length - tops.all;
            if (p->sort.out.values) move_values(p, part, numbers);
        }
    }
    if (p->sort.out.order) move_positions(p, part, numbers);
}

KERNEL(sort_radix, ORDER_THREADS, radix_params) {
    const piece part = piece_of(piece_number(), p.piece, p.sort.in.length);
    if (p.step == RADIX_PREPARE) prepare(&p, part);
    if (p.step == RADIX_STASH && KEY_IS_FLOAT) stash(&p, part);
    if (p.step == RADIX_FINISH) finish(&p, part);
}
