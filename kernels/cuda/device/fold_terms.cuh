/* How a thread of fold.cu finds its terms and stores its results.
 * Needs, from the prelude:
 *   evaluate(), TERM, TERM_SLOTS   the terms' expression, its type and its number of constants
 *   finish(), OUT, CONSTANT_SLOTS  likewise; the constants of both expressions
 *   INPUTS(X), INPUT_COUNT         X(index, type, MEMORY or COUNTER) for each input
 *   JOIN(a, b) or BEATS(a, b)      from common/fold.h; the latter to find a position
 *   BATCH, LIGHT                   packs loaded at once; whether evaluate() is cheap to inline
 *   WIDE                           whether counts need 64 bits */
#pragma once

#include "common/fold.h"
#include "fold_params.h"

#if WIDE
typedef u64 count;
#else
typedef u32 count;
#endif

typedef struct fold_params {
    fold_header header;
    fold_access out, in[MAX(INPUT_COUNT, 1)];
    constant_slot constants[CONSTANT_SLOTS];
} fold_params;

#define EACH_LANE UNROLL for (int lane = 0; lane < FOLD_LANES; lane++)
#define EACH_PACK UNROLL for (int k = 0; k < BATCH; k++)

/* ---- Partial totals ------------------------------------------------------------------------ */

#ifdef BEATS
typedef struct partial {
    TERM value;
    count place;
} partial;

DEVICE partial partial_of(TERM value, count place) {
    const partial one = {value, place};
    return one;
}

DEVICE partial join(partial a, partial b) {
    const bool wins = BEATS(b.value, a.value) | (!BEATS(a.value, b.value) & (b.place < a.place));
    return partial_of(wins ? b.value : a.value, wins ? b.place : a.place);
}

#define TOTAL_OF(x) ((i64)(x).place)
#else
typedef TERM partial;
#define partial_of(value, place) (value)
#define join JOIN
#define TOTAL_OF(x) (x)
#endif

typedef struct pack {
    partial lane[FOLD_LANES];
} pack;

#define SLOT_AS(T) SLOT_AS_PASTED(T)
#define SLOT_AS_PASTED(T) as_##T

DEVICE pack empty_pack(const fold_header *h) {
    pack empty;
    EACH_LANE
        empty.lane[lane] = partial_of(h->identity.SLOT_AS(TERM), (count)-1);
    return empty;
}

/* ---- Where things are ---------------------------------------------------------------------- */

/* An address in each operand. The output comes last. */
typedef struct spot {
    u64 address[INPUT_COUNT + 1];
} spot;

DEVICE count next_digit(const fold_header *h, u32 axis, count *n) {
#if WIDE
    const u64 rest = *n / h->length[axis], digit = *n - rest * h->length[axis];
    *n = rest;
    return digit;
#else
    return take_digit(n, h->narrow_length[axis]);
#endif
}

DEVICE void advance(const fold_params *p, spot *at, u32 axis, count digit) {
    UNROLL for (int i = 0; i < INPUT_COUNT; i++) {
        at->address[i] += digit * p->in[i].stride[axis];
    }
    at->address[INPUT_COUNT] += digit * p->out.stride[axis];
}

/* Moves by a row-major index over the axes [first, end). */
DEVICE spot moved(const fold_params *p, spot at, u32 first, u32 end, count n) {
    NO_UNROLL for (u32 axis = first; axis + 1 < end; axis++) {
        advance(p, &at, axis, next_digit(&p->header, axis, &n));
    }
    advance(p, &at, end - 1, n);
    return at;
}

/* What one thread is to do. One that has no item reads the last, and has no lines to store. */
typedef struct share {
    spot start; /* of its first line */
    u64 line;
    int lines, loaded_lines;
    u32 chunk;
    u32 depth,
        peer_stride;  /* its rank among the threads that share its item; the next one's distance */
    count first, end; /* the chunk's places */
    count offset, stride; /* of its own first pack from `first`, and between its packs */
} share;

DEVICE share share_of(const fold_params *p, u32 team, u32 member, u32 team_size) {
    const fold_header *h = &p->header;
    const u32 depth = 1U << h->depth_bits, width = team_size >> h->depth_bits;
    const u32 pack_lines = h->across ? FOLD_LANES : 1, pack_places = h->across ? 1 : FOLD_LANES;
    share s;
    s.chunk = team;
    const count band = take_digit(&s.chunk, h->band_count);
    const count item = band * width + (h->across ? member & (width - 1) : member >> h->depth_bits);
    s.depth = h->across ? (member << h->depth_bits) / team_size : member & (depth - 1);
    s.peer_stride = h->across ? width : 1;
    s.first = s.chunk * (count)h->chunk_length;
    s.end = MIN(s.first + (count)h->chunk_length, (count)h->line_length);
    s.offset = s.depth * pack_places;
    s.stride = depth * pack_places;

    UNROLL for (int i = 0; i < INPUT_COUNT; i++) {
        s.start.address[i] = p->in[i].address;
    }
    s.start.address[INPUT_COUNT] = p->out.address;
    count row = MIN(item, (count)h->item_count - 1);
    s.start = moved(p, s.start, 0, h->kept, row);
    const count column = next_digit(h, 0, &row) * pack_lines;
    s.line = row * h->row_lines + column;
    s.loaded_lines = (int)MIN(pack_lines, (count)h->row_lines - column);
    s.lines = item < h->item_count ? s.loaded_lines : 0;
    return s;
}

/* How many terms the pack at `place` has. */
DEVICE int pack_size(const fold_header *h, const share *s, count place) {
    if (place >= s->end) return 0;
    return h->across ? s->loaded_lines : (int)MIN(FOLD_LANES, s->end - place);
}

DEVICE count place_of(const fold_header *h, count place, int lane) {
    return h->across ? place : place + lane;
}

DEVICE partial *partial_at(const fold_header *h, u64 array, const share *s, count place, int lane) {
    return (partial *)array + place_of(h, place, lane) * h->line_count + s->line +
           (h->across ? lane : 0);
}

/* ---- Loading ------------------------------------------------------------------------------- */

#define DEFINE_VECTOR(name, T)                                     \
    typedef struct ALIGNED(MIN(16, FOLD_LANES * sizeof(T))) name { \
        T lane[FOLD_LANES];                                        \
    } name;

#define READ_MEMORY(T, address) (*(const T *)(address))
#define READ_COUNTER(T, address) ((T)(address))
#define DEFINE_INPUT(i, T, source) DEFINE_VECTOR(vector##i, T)
INPUTS(DEFINE_INPUT)

#define LOAD_VECTORS(i, T, source)                                                            \
    vector##i in##i[BATCH];                                                                   \
    if (full && p->in[i].whole_packs) {                                                       \
        EACH_PACK in##i[k] = *(const vector##i *)at[k].address[i];                            \
    } else {                                                                                  \
        EACH_PACK EACH_LANE in##i[k].lane[lane] =                                             \
            READ_##source(T, at[k].address[i] + (lane < size[k] ? lane * p->in[i].step : 0)); \
    }
#define PASS_LANE(i, T, source) in##i[k].lane[lane],

/* A pack past the end loads the first one again, so that no branch parts the loads. */
DEVICE void load_vectors(const fold_params *p, const share *s, count first, pack *terms) {
    const fold_header *h = &p->header;
    spot at[BATCH];
    int size[BATCH];
    count rest[BATCH];
    bool full = true;
    EACH_PACK {
        rest[k] = first + k * s->stride < s->end ? first + k * s->stride : first;
        size[k] = pack_size(h, s, rest[k]);
        full &= size[k] == FOLD_LANES;
        at[k] = s->start;
    }
    NO_UNROLL for (u32 axis = h->kept; axis + 1 < h->rank; axis++) {
        EACH_PACK advance(p, &at[k], axis, next_digit(h, axis, &rest[k]));
    }
    EACH_PACK advance(p, &at[k], h->rank - 1, rest[k]);
    INPUTS(LOAD_VECTORS)
    EACH_PACK EACH_LANE terms[k].lane[lane] = partial_of(evaluate(INPUTS(PASS_LANE) p->constants),
                                                         place_of(h, first + k * s->stride, lane));
}

#define PASS_ONE(i, T, source) READ_##source(T, at.address[i] + skip * p->in[i].step),

/* Finds each term by itself. Results shift through the arrays, which keeps those in registers and
 * evaluate() inlined once. */
DEVICE void load_singly(const fold_params *p, const share *s, count first, pack *terms) {
    const fold_header *h = &p->header;
    NO_UNROLL for (int n = 0; n < BATCH; n++) {
        const count start = first + n * s->stride < s->end ? first + n * s->stride : first;
        const int size = pack_size(h, s, start);
        pack next = terms[0];
#if LIGHT
        UNROLL
#else
        NO_UNROLL
#endif
        for (int lane = 0; lane < FOLD_LANES; lane++) {
            const count place = place_of(h, start, MIN(lane, size - 1));
            const i64 skip = h->across ? MIN(lane, size - 1) : 0;
            const spot at = moved(p, s->start, h->kept, h->rank, place);
            (void)at, (void)skip; /* there may be no inputs */
            UNROLL for (int i = 1; i < FOLD_LANES; i++) next.lane[i - 1] = next.lane[i];
            next.lane[FOLD_LANES - 1] = partial_of(evaluate(INPUTS(PASS_ONE) p->constants), place);
        }
        UNROLL for (int k = 1; k < BATCH; k++) terms[k - 1] = terms[k];
        terms[BATCH - 1] = next;
    }
}

/* The thread's next BATCH packs from `first`, with the identity wherever there is no term. */
DEVICE void load_packs(const fold_params *p, const share *s, count first, pack *terms) {
    const fold_header *h = &p->header;
    const pack empty = empty_pack(h);
    EACH_PACK terms[k] = empty;
    if (first >= s->end) return;
    if (h->partials) {
        EACH_PACK {
            const count place = first + k * s->stride;
            EACH_LANE
                if (lane < pack_size(h, s, place) && s->lines) {
                    terms[k].lane[lane] = *partial_at(h, h->partials, s, place, lane);
                }
        }
        return;
    }
    if (LIGHT && !h->split_packs)
        load_vectors(p, s, first, terms);
    else
        load_singly(p, s, first, terms);
    EACH_PACK EACH_LANE if (lane >= pack_size(h, s, first + k * s->stride)) {
        terms[k].lane[lane] = empty.lane[lane];
    }
}

/* ---- Storing ------------------------------------------------------------------------------- */

DEFINE_VECTOR(out_vector, OUT)

DEVICE void store_results(const fold_params *p, u64 address, const pack *totals, int size) {
    out_vector results;
    EACH_LANE
        results.lane[lane] = finish(TOTAL_OF(totals->lane[lane]), p->constants + TERM_SLOTS);
    if (size == FOLD_LANES && p->out.whole_packs) {
        *(out_vector *)address = results;
        return;
    }
    EACH_LANE
        if (lane < size) *(OUT *)(address + lane * p->out.step) = results.lane[lane];
}

DEVICE void store_partials(const fold_header *h, u64 array, const share *s, count place,
                           const pack *totals, int size) {
    EACH_LANE
        if (lane < size) *partial_at(h, array, s, place, lane) = totals->lane[lane];
}
