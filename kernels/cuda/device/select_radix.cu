/* Selection of any rank: histograms fix the wanted key a byte at a time, from the top.
 *
 * Mapping:   a warp takes one piece of a row. A row with one block goes through every step in one
 *            launch. One with several takes a launch for each, in which every block works out the
 *            earlier bytes again from their histograms, so none waits for another.
 * Order:     atomics only count. What is kept is numbered by position, the same on every run.
 * Reference: tests/support/sort_reference.h */
#include "bracket.cuh"

#define PASSES (KEY_BITS / 8)
#define NAN_BIN (SELECT_BINS - 1)

typedef struct candidates {
    const raw_bits *row;
    const u32 *groups;
    key_bits flip;
    piece part;
} candidates;

/* Of the keys that begin as `key` does, the wanted one is number `rank` out of `count`. */
typedef struct target {
    key_bits key;
    u32 rank, count;
} target;

DEVICE u32 position_of(const candidates *c, u32 index) {
    if (!c->groups) return index;
    return c->groups[index / GROUP_LENGTH] * GROUP_LENGTH + index % GROUP_LENGTH;
}

DEVICE candidates candidates_of(const select_params *p, i64 row, u32 piece_number) {
    candidates c;
    c.row = row_of(&p->in, row);
    c.groups = p->groups ? p->groups + row * p->out.keep : 0;
    c.flip = flip_of(&p->in);
    u32 length = p->in.length;
    if (c.groups) { /* only the last can be short */
        const u32 rest = length - c.groups[p->out.keep - 1] * GROUP_LENGTH;
        length = (p->out.keep - 1) * GROUP_LENGTH + min(rest, (u32)GROUP_LENGTH);
    }
    c.part = piece_of(piece_number, p->piece, length);
    return c;
}

DEVICE void count_bytes(const candidates *c, key_bits prefix, int shift, bool nans_apart,
                        u32 *bins){
    FOR_PIECE(c->part, c->row[position_of(c, index)],
              {
                  const key_bits key = key_of(raw, c->flip), bin = (key ^ prefix) >> shift;
                  if (valid && bin < NAN_BIN)
                      atomicAdd(&bins[bin + (nans_apart && key == KEY_MAX)], 1U);
              })}

/* Finds the bin that holds the wanted rank. Each warp does so for itself. */
DEVICE void narrow(target *t, const u32 *bins, int shift) {
    const u32 *own = bins + 8 * lane_id();
    u32 count[8], sum = 0;
    UNROLL
    for (int i = 0; i < 8; i++)
        sum += count[i] = own[i];
    u32 through = sum;
    for (u32 step = 1; step < 32; step *= 2) {
        const u32 earlier = __shfl_up_sync(FULL_WARP, through, step);
        if (lane_id() >= step) through += earlier;
    }

    u32 rank = t->rank - (through - sum), bin = 0, in_bin = count[0];
    UNROLL
    for (int i = 1; i < 8; i++) {
        if (rank < in_bin) break;
        rank -= in_bin;
        bin = i;
        in_bin = count[i];
    }
    /* No lane holds the rank if the row is all NaN, and then the answer is not used. */
    const u32 holder = __popc(__ballot_sync(FULL_WARP, through <= t->rank)) % 32;
    t->key |= (key_bits)(8 * holder + __shfl_sync(FULL_WARP, bin, holder)) << shift;
    t->rank = __shfl_sync(FULL_WARP, rank, holder);
    t->count = __shfl_sync(FULL_WARP, in_bin, holder);
}

DEVICE select_tally tally_piece(const candidates *c, key_bits wanted) {
    u32 before = 0, equal = 0;
    key_bits next = KEY_MAX;
    FOR_PIECE(c->part, c->row[position_of(c, index)], {
        const key_bits key = key_of(raw, c->flip);
        before += valid && key < wanted;
        equal += valid && key == wanted;
        if (key > wanted) next = min(next, key);
    })
    const select_tally tally = {warp_sum(before), warp_sum(equal), warp_min(next)};
    return tally;
}

DEVICE select_tally sum_tallies(const select_tally *tallies, u32 count) {
    u32 before = 0, equal = 0;
    key_bits next = KEY_MAX;
    for (u32 i = lane_id(); i < count; i += 32) {
        before += tallies[i].before;
        equal += tallies[i].equal;
        next = min(next, (key_bits)tallies[i].next);
    }
    const select_tally sum = {warp_sum(before), warp_sum(equal), warp_min(next)};
    return sum;
}

/* Keeps what comes before the wanted key, and the first `ties` that equal it. */
DEVICE void keep_first(const candidates *c, key_bits wanted, u32 ties, select_tally earlier,
                       const sorted_rows *out, i64 row) {
    u32 kept = earlier.before + min(earlier.equal, ties), tied = earlier.equal;
    FOR_PIECE(c->part, c->row[position_of(c, index)], {
        const key_bits key = key_of(raw, c->flip);
        const bool equal = valid && key == wanted;
        const bool early_tie = warp_enumerate(equal, &tied) < ties && equal;
        const bool keep = (valid && key < wanted) || early_tie;
        const i64 place = row * out->keep + warp_enumerate(keep, &kept);
        if (keep && out->values) ((raw_bits *)out->values)[place] = raw;
        if (keep && out->order) ((u32 *)out->order)[place] = position_of(c, index);
    })
}

KERNEL(select_radix, SELECT_MAX_THREADS, select_params) {
    SHARED(u32, block_histograms, PASSES * SELECT_BINS);
    SHARED(select_tally, block_tallies, SELECT_MAX_THREADS / 32);

    const bool alone = p.blocks_per_row == 1, bracket = p.bracket.numbers;
    const i64 row = blockIdx.x / p.blocks_per_row;
    const u32 warps = blockDim.x / 32, pieces = p.blocks_per_row * warps;
    const u32 piece_number = blockIdx.x % p.blocks_per_row * warps + warp_id();
    u32 *histograms = alone ? block_histograms : p.histograms + row * PASSES * SELECT_BINS;
    select_tally *tallies = alone ? block_tallies : p.tallies + row * pieces;

    const bool clearing = !alone && p.step == SELECT_CLEAR;
    if (clearing && piece_number >= warps) return;
    for (u32 i = threadIdx.x; i < PASSES * SELECT_BINS; i += blockDim.x)
        (clearing ? histograms : block_histograms)[i] = 0;
    if (clearing) return;
    __syncthreads();

    const candidates c = candidates_of(&p, row, piece_number);
    target t = {0, p.out.keep - 1, 0};
    u32 numbers = 0;
    NO_UNROLL
    for (int pass = 0; pass < PASSES; pass++) {
        const int shift = KEY_BITS - 8 - 8 * pass;
        u32 *bins = histograms + pass * SELECT_BINS;
        if (alone || p.step == pass) {
            u32 *block_bins = block_histograms + pass * SELECT_BINS;
            count_bytes(&c, t.key, shift, KEY_IS_FLOAT && bracket, block_bins);
            __syncthreads();
            if (!alone) {
                for (u32 i = threadIdx.x; i < SELECT_BINS; i += blockDim.x)
                    if (block_bins[i]) atomicAdd(&bins[i], block_bins[i]);
                return;
            }
        }
        if (bracket && pass == 0) {
            numbers = p.in.length - bins[NAN_BIN];
            t.rank = bracket_rank(&p.bracket, numbers);
        }
        narrow(&t, bins, shift);
        if (!bracket && t.rank + 1 == t.count) { /* the whole bin is kept: lower bytes are moot */
            t.key |= ((key_bits)1 << shift) - 1;
            break;
        }
    }

    if (alone || p.step == PASSES) {
        const select_tally own = tally_piece(&c, t.key);
        if (lane_id() == 0) tallies[piece_number] = own;
    }
    if (!alone && p.step <= PASSES) return;
    __syncthreads();

    if (bracket) {
        if (piece_number > 0) return;
        const key_bits next = (key_bits)sum_tallies(tallies, pieces).next;
        if (lane_id() == 0)
            store_bracket(&p.bracket, row, numbers, t.key, t.rank + 1 < t.count ? t.key : next);
    } else if (tallies[piece_number].before + tallies[piece_number].equal > 0) {
        keep_first(&c, t.key, t.rank + 1, sum_tallies(tallies, piece_number), &p.out, row);
    }
}
