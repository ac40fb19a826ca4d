/* Reduce and scan. One kernel serves an expression at every shape and layout, and in every pass.
 * Numerics:  a fixed order and no atomics, so reruns match bit for bit. The order does not depend
 *            on BATCH, or on how the terms are loaded.
 * Reference: the CPU back end's reduce and scan. */
#include "fold_terms.cuh"

#ifdef ENTRY_reduce
/* A team is a block. Each lane folds its terms in turn; then lanes and threads join in a tree. */
KERNEL_RESIDENT(reduce, FOLD_THREADS, 1, fold_params) {
    const fold_header *h = &p.header;
    const share s = share_of(&p, blockIdx.x, threadIdx.x, FOLD_THREADS);
    pack total = empty_pack(h);
    NO_UNROLL for (count place = s.first + s.offset; place < s.end; place += BATCH * s.stride) {
        pack terms[BATCH];
        load_packs(&p, &s, place, terms);
        EACH_PACK EACH_LANE total.lane[lane] = join(total.lane[lane], terms[k].lane[lane]);
    }
    if (!h->across)
        total.lane[0] =
            join(join(total.lane[0], total.lane[1]), join(total.lane[2], total.lane[3]));

    /* A thread writes its slots once, so one barrier a round is enough. */
    SHARED(partial, slots, FOLD_LANES * FOLD_THREADS);
    NO_UNROLL for (u32 half = (1U << h->depth_bits) / 2; half > 0; half /= 2) {
        EACH_LANE
            if (lane < s.lines && s.depth >= half && s.depth < 2 * half) {
                slots[lane * FOLD_THREADS + threadIdx.x] = total.lane[lane];
            }
        __syncthreads();
        EACH_LANE
            if (lane < s.lines && s.depth < half) {
                const u32 peer = threadIdx.x + half * s.peer_stride;
                total.lane[lane] = join(total.lane[lane], slots[lane * FOLD_THREADS + peer]);
            }
    }
    if (s.depth > 0) return;
    if (h->totals)
        store_partials(h, h->totals, &s, s.chunk, &total, s.lines);
    else
        store_results(&p, s.start.address[INPUT_COUNT], &total, s.lines);
}
#endif

#ifdef ENTRY_scan
typedef union shuffled {
    TERM value;
    u32 word[sizeof(TERM) / 4];
} shuffled;

DEVICE TERM value_in(u32 member, TERM value) {
    shuffled x;
    x.value = value;
    UNROLL for (u32 i = 0; i < sizeof(TERM) / 4; i++) {
        x.word[i] = __shfl_sync(FULL_WARP, x.word[i], (int)(member % WARP_SIZE));
    }
    return x.value;
}

/* The total of all that comes before this thread's `value`. *carry moves past every peer's. */
DEVICE TERM scan_peers(const fold_header *h, const share *s, TERM value, TERM *carry) {
    const u32 depth = 1U << h->depth_bits;
    TERM before = *carry;
    if (depth > 1) {
        NO_UNROLL for (u32 gap = 1; gap < depth; gap *= 2) {
            const TERM earlier = value_in(threadIdx.x - gap * s->peer_stride, value);
            if (s->depth >= gap) value = join(earlier, value);
        }
        const TERM earlier = value_in(threadIdx.x - s->peer_stride, value);
        if (s->depth > 0) before = join(before, earlier);
        value = value_in(threadIdx.x + (depth - 1 - s->depth) * s->peer_stride, value);
    }
    *carry = join(*carry, value);
    return before;
}

/* Turns terms into running totals. Along a line, only lane 0 of *carry is used. */
DEVICE void scan_pack(const fold_header *h, const share *s, pack *x, pack *carry) {
    if (h->across) {
        EACH_LANE
            x->lane[lane] =
                join(scan_peers(h, s, x->lane[lane], &carry->lane[lane]), x->lane[lane]);
        return;
    }
    EACH_LANE
        if (lane > 0) x->lane[lane] = join(x->lane[lane - 1], x->lane[lane]);
    const TERM before = scan_peers(h, s, x->lane[FOLD_LANES - 1], &carry->lane[0]);
    EACH_LANE
        x->lane[lane] = join(before, x->lane[lane]);
}

/* A team is a warp, which walks along its chunk with no barriers. */
KERNEL_RESIDENT(scan, FOLD_THREADS, 1, fold_params) {
    const fold_header *h = &p.header;
    const u32 team = blockIdx.x * (FOLD_THREADS / WARP_SIZE) + threadIdx.x / WARP_SIZE;
    if (team >= h->team_count) return;
    const share s = share_of(&p, team, threadIdx.x % WARP_SIZE, WARP_SIZE);
    pack carry = empty_pack(h);
    EACH_LANE
        if (h->carries && s.chunk > 0 && lane < s.lines) {
            carry.lane[lane] = *partial_at(h, h->carries, &s, s.chunk - 1, lane);
        }

    NO_UNROLL for (count step = s.first; step < s.end;) {
        pack terms[BATCH];
        load_packs(&p, &s, step + s.offset, terms);
        NO_UNROLL for (int n = 0; n < BATCH && step < s.end; n++, step += s.stride) {
            pack x = terms[0];
            UNROLL for (int k = 1; k < BATCH; k++) terms[k - 1] = terms[k];
            scan_pack(h, &s, &x, &carry);
            const count place = step + s.offset;
            const int size = s.lines ? pack_size(h, &s, place) : 0;
            if (h->totals) continue;
            if (h->partials)
                store_partials(h, h->partials, &s, place, &x, size);
            else
                store_results(&p, s.start.address[INPUT_COUNT] + place * p.out.stride[h->kept], &x,
                              size);
        }
    }
    if (h->totals && s.depth == 0) store_partials(h, h->totals, &s, s.chunk, &carry, s.lines);
}
#endif
