/* Scores the rows of a table against up to QUERIES queries, with one read of it.
 *
 * Needs:     from the prelude: KEY, the type of queries and scores; the table's ELEMENT and
 *            ELEMENT_BYTES; ROWS_ARE_CONTIGUOUS; ROWS_ARE_ALIGNED, if they start and end on 16
 *            bytes. QUERIES floats of shared memory for each element of a row, in whole steps.
 * Mapping:   a warp takes a tile of 32 rows, and loads each step while it multiplies the one
 *            before. Where rows are contiguous, 8 lanes share 8 rows and read a 128-byte line of
 *            each, so that one load of a query from shared memory feeds 32 multiply-adds; three
 *            rounds of shuffles then leave each lane with one row's totals. Otherwise a lane has
 *            its own row.
 * Numerics:  a lane adds its terms in order with fused multiply-adds, and the 8 lanes' sums meet in
 *            one fixed tree. Neither depends on QUERIES, on the seat or on alignment.
 * Reference: tests/support/sweep_reference.h */
#include "order.cuh"
#include "sweep_params.h"

#define STEP SWEEP_STEP(ROWS_ARE_CONTIGUOUS, ELEMENT_BYTES)
#define TEAM (ROWS_ARE_CONTIGUOUS ? 8 : 1) /* lanes that share rows, and how many rows */
#define TERMS (STEP / TEAM)                /* of each row, for a lane at a step */
#define PACKED (ROWS_ARE_CONTIGUOUS && ELEMENT_BYTES == 2) /* two terms to a register */
#define WORDS (PACKED ? TERMS / 2 : TERMS)
#define LOADS_AHEAD (ROWS_ARE_ALIGNED || !PACKED) /* packing by hand waits for the loads anyway */

typedef struct ALIGNED(16) terms {
    u32 word[WORDS];
} terms;

/* A step of a tile. Past the last tile it loads nothing. */
typedef struct place {
    u32 tile, at;
} place;

DEVICE u32 raw_element(const ELEMENT *element) {
    return JOIN(bits_of_, ELEMENT)(__ldg(element));
}

DEVICE f32 term_of(const terms *t, int i) {
    const u32 raw = PACKED ? t->word[i / 2] >> 16 * (i % 2) : t->word[i];
    return JOIN(widen_, ELEMENT)(JOIN(ELEMENT, _of_bits)(raw));
}

/* Whatever lies outside the table counts as 0. */
DEVICE void load_step(const sweep_params *p, place where, terms *loaded) {
    const u32 first_row = where.tile * SWEEP_TILE + lane_id() / TEAM * TEAM;
    const u32 at = where.at + lane_id() % TEAM * TERMS;
    const i32 rows = where.tile < p->end_tile && at < p->depth ? (i32)(p->rows - first_row) : 0;
    const i64 row_stride = ROWS_ARE_CONTIGUOUS ? p->pitch : 1;
    const i64 term_stride = ROWS_ARE_CONTIGUOUS ? 1 : p->pitch;
    const ELEMENT *first = (const ELEMENT *)p->table + first_row * row_stride + at * term_stride;
    UNROLL for (int r = 0; r < TEAM; r++) {
        const ELEMENT *row = first + r * row_stride;
        terms t = {{0}};
#if ROWS_ARE_ALIGNED
        if (r < rows) {
            const uint4 line = __ldg((const uint4 *)row);
            t.word[0] = line.x, t.word[1] = line.y, t.word[2] = line.z, t.word[3] = line.w;
        }
#else
        UNROLL for (int i = 0; i < TERMS; i++, row += term_stride) {
            const u32 raw = r < rows && at + i < p->depth ? raw_element(row) : 0;
            t.word[PACKED ? i / 2 : i] |= PACKED ? raw << 16 * (i % 2) : raw;
        }
#endif
        loaded[r] = t;
    }
}

/* Shared memory holds, for every 4 terms of a step and every query, a float4 for each of a team's
 * lanes. So neighbours read neighbouring banks, and a step's offsets are constants. */
DEVICE u32 slot_of(u32 step_start, u32 quad, u32 query, u32 member) {
    return step_start / 4 * QUERIES + (quad * QUERIES + query) * TEAM + member;
}

DEVICE void load_queries(const sweep_params *p, f32 *shared) {
    const u32 padded_depth = (p->depth + STEP - 1) / STEP * STEP;
    for (u32 d = threadIdx.x; d < padded_depth; d += blockDim.x) {
        KEY elements[QUERIES];
        UNROLL for (u32 q = 0; q < QUERIES; q++) {
            const sweep_seat *seat = &p->seats[q];
            const bool inside = q < p->count && d < p->depth;
            elements[q] = inside ? ((const KEY *)seat->query)[d * seat->query_stride] : 0;
        }
        UNROLL for (u32 q = 0; q < QUERIES; q++) {
            const u32 slot = slot_of(d / STEP * STEP, d % TERMS / 4, q, d % STEP / TERMS);
            shared[4 * slot + d % 4] = JOIN(widen_, KEY)(elements[q]);
        }
    }
}

DEVICE void add_step(const float4 *queries, u32 at, const terms *loaded, f32 sums[][TEAM]) {
    queries += slot_of(at, 0, 0, lane_id() % TEAM);
    UNROLL for (int quad = 0; quad < TERMS / 4; quad++) {
        UNROLL for (int q = 0; q < QUERIES; q++) {
            const float4 four = queries[slot_of(0, quad, q, 0)];
            const f32 factors[4] = {four.x, four.y, four.z, four.w};
            UNROLL for (int i = 0; i < 4; i++) {
                UNROLL for (int r = 0; r < TEAM; r++) {
                    sums[q][r] = fmaf(term_of(&loaded[r], 4 * quad + i), factors[i], sums[q][r]);
                }
            }
        }
    }
}

/* At each round a lane gives away half its rows. It ends with the row of its own number. */
DEVICE f32 team_total(f32 *sums) {
    UNROLL for (int half = TEAM / 2; half > 0; half /= 2) {
        const bool upper = (lane_id() & half) != 0;
        UNROLL for (int r = 0; r < TEAM / 2; r++) {
            if (r >= half) continue;
            const f32 kept = upper ? sums[r + half] : sums[r];
            const f32 given = upper ? sums[r] : sums[r + half];
            sums[r] = kept + __shfl_xor_sync(FULL_WARP, given, half);
        }
    }
    return sums[0];
}

DEVICE void finish_tile(const sweep_params *p, u32 tile, f32 sums[][TEAM]) {
    const u32 row = tile * SWEEP_TILE + lane_id();
    f32 totals[QUERIES];
    UNROLL for (int q = 0; q < QUERIES; q++) {
        totals[q] = team_total(sums[q]);
        UNROLL for (int r = 0; r < TEAM; r++) {
            sums[q][r] = 0;
        }
    }
    UNROLL for (u32 q = 0; q < QUERIES; q++) {
        if (q >= p->count) continue;
        const sweep_seat *seat = &p->seats[q];
        const KEY score = JOIN(KEY, _from_f32)(totals[q]);
        if (row < p->rows) ((KEY *)seat->scores)[row * seat->score_stride] = score;
        if (!seat->keep) continue;
        const u32 best =
            warp_min_u32(row < p->rows ? JOIN(sort_key_, KEY)(score) ^ seat->flip : ~0U);
        if (lane_id() == 0) seat->tile_keys[tile] = best;
    }
}

KERNEL_RESIDENT(sweep, SWEEP_THREADS(QUERIES), 1, sweep_params) {
    DYNAMIC_SHARED(float4, queries);
    place next = {p.first_tile + warp_id() * gridDim.x + blockIdx.x, 0};
    terms ahead[TEAM];
    load_step(&p, next, ahead);
    load_queries(&p, (f32 *)queries);
    __syncthreads();

    f32 sums[QUERIES][TEAM] = {{0}};
    NO_UNROLL
    while (next.tile < p.end_tile) {
        const place here = next;
        terms loaded[TEAM];
        UNROLL for (int r = 0; r < TEAM; r++) {
            loaded[r] = ahead[r];
        }
        const bool ends_tile = here.at + STEP >= p.depth;
        next.at = ends_tile ? 0 : here.at + STEP;
        next.tile += ends_tile ? gridDim.x * (blockDim.x / WARP_SIZE) : 0;
        if (LOADS_AHEAD) load_step(&p, next, ahead);
        add_step(queries, here.at, loaded, sums);
        if (ends_tile) finish_tile(&p, here.tile, sums);
        if (!LOADS_AHEAD) load_step(&p, next, ahead);
    }
}
