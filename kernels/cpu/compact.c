/* count_flags, compact and expand. A task takes whole tiles. */
#include <assert.h>
#include <string.h>

#include "cpu/gather.h"
#include "cpu/move.h"

#define TASK_TILES 64
#define LOW_BITS UINT64_C(0x7f7f7f7f7f7f7f7f)

typedef struct tile {
    int64_t index, first, length;
} tile;

typedef struct tile_job {
    const compact_plan *plan;
    void (*visit)(const compact_plan *plan, tile t);
} tile_job;

static void tile_task(void *context, int64_t task, int worker) {
    (void)worker;
    const tile_job *job = context;
    const int64_t length = job->plan->length;
    const int64_t end = min64((task + 1) * TASK_TILES, divide_up(length, COMPACT_TILE));
    for (int64_t i = task * TASK_TILES; i < end; i++)
        job->visit(job->plan,
                   (tile){i, i * COMPACT_TILE, min64(COMPACT_TILE, length - i * COMPACT_TILE)});
}

static ad_status run_tiles(stream *s, tile_job job, ad_error *err) {
    const int64_t tasks = divide_up(job.plan->length, (int64_t)COMPACT_TILE * TASK_TILES);
    return cpu_run(s, tasks, tile_task, &job, err);
}

VECTORISED static void count_tile(const compact_plan *plan, tile t) {
    uint16_t count = 0;
    for (int64_t i = 0; i < t.length; i++)
        count += plan->flags[t.first + i] != 0;
    plan->tallies[t.index] = count;
}

ad_status cpu_count_flags(stream *s, const compact_plan *plan, ad_error *err) {
    return run_tiles(s, (tile_job){plan, count_tile}, err);
}

/* Bit i is whether flag i of 64 is set. The product lines up the top bits of eight bytes. */
INLINE uint64_t bits_of(const uint8_t *flags) {
    uint64_t bits = 0;
    UNROLLED
    for (int i = 0; i < 64; i += 8) {
        uint64_t word;
        memcpy(&word, flags + i, sizeof word);
        const uint64_t tops = (((word & LOW_BITS) + LOW_BITS) | word) & ~LOW_BITS;
        bits |= tops * UINT64_C(0x0002040810204081) >> 56 << i;
    }
    return bits;
}

typedef uint32_t four_picks __attribute__((vector_size(16)));

/* Which bits are set in each number below 16. */
static const four_picks set_bits[16] = {
    {0}, {0},    {1},    {0, 1},    {2},    {0, 2},    {1, 2},    {0, 1, 2},
    {3}, {0, 3}, {1, 3}, {0, 1, 3}, {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3}};

/* Lists the set flags of a tile. `picks` has room for a whole one. No branch turns on one flag: a
 * sparse tile loops over its bits, and a dense one writes four picks and keeps those that count. */
VECTORISED static int64_t list_set(const uint8_t *flags, uint32_t length, bool dense,
                                   uint32_t *picks) {
    uint32_t *next = picks, i = 0;
    for (; i + 64 <= length; i += 64) {
        uint64_t bits = bits_of(flags + i);
        if (!dense) {
            for (; bits; bits &= bits - 1)
                *next++ = i + (uint32_t)__builtin_ctzll(bits);
            continue;
        }
        four_picks first = {i, i, i, i};
        UNROLLED
        for (int k = 0; k < 16; k++, bits >>= 4, first += 4) {
            const four_picks found = first + set_bits[bits & 15];
            memcpy(next, &found, sizeof found);
            next += __builtin_popcount(bits & 15);
        }
    }
    for (; i < length; i++)
        if (flags[i]) *next++ = i;
    return next - picks;
}

/* A tile's part of each side, once the tallies are a running sum. */
typedef struct tile_sides {
    int64_t count, size;
    char *whole, *kept;
} tile_sides;

static tile_sides sides_of(const compact_plan *plan, tile t, int64_t kept_stride) {
    const int64_t start = t.index > 0 ? plan->tallies[t.index - 1] : 0;
    const int64_t size = (int64_t)ad_dtype_size(plan->dtype);
    return (tile_sides){plan->tallies[t.index] - start, size,
                        plan->whole ? (char *)plan->whole + t.first * size : NULL,
                        (char *)plan->kept + start * kept_stride * size};
}

static int64_t list_tile(const compact_plan *plan, tile t, int64_t count, uint32_t *picks) {
    return list_set(plan->flags + t.first, (uint32_t)t.length, count > t.length / 8, picks);
}

VECTORISED static void write_positions(int64_t *out, int64_t first, const uint32_t *picks,
                                       int64_t count) {
    for (int64_t i = 0; i < count; i++)
        out[i] = first + picks[i];
}

static void compact_tile(const compact_plan *plan, tile t) {
    const tile_sides s = sides_of(plan, t, 1);
    if (s.count == 0) return;
    if (s.count == t.length && s.whole) {
        memcpy(s.kept, s.whole, (size_t)(s.count * s.size));
        return;
    }
    uint32_t picks[COMPACT_TILE];
    for (int64_t i = list_tile(plan, t, s.count, picks); i < s.count; i++)
        picks[i] = 0;
    if (s.whole)
        gather_elements(s.kept, s.whole, s.size, picks, s.count);
    else
        write_positions((int64_t *)s.kept, t.first, picks, s.count);
}

ad_status cpu_compact(stream *s, const compact_plan *plan, ad_error *err) {
    return run_tiles(s, (tile_job){plan, compact_tile}, err);
}

INLINE void spread(const tile_sides s, int64_t stride, const uint32_t *picks, int64_t count,
                   int64_t size) {
    assert(s.whole); /* only compaction does without, to give positions */
    for (int64_t i = 0; i < count; i++)
        memcpy(s.whole + picks[i] * size, s.kept + i * stride * size, (size_t)size);
}

static void expand_tile(const compact_plan *plan, tile t) {
    assert(plan->whole);
    const tile_sides s = sides_of(plan, t, plan->kept_stride);
    if (s.count == 0) return;
    if (s.count == t.length) {
        move_box((size_t)s.size, 1, &s.count, s.whole, &(int64_t){1}, s.kept, &plan->kept_stride);
        return;
    }
    uint32_t picks[COMPACT_TILE];
    const int64_t found = list_tile(plan, t, s.count, picks);
    WITH_ELEMENT_SIZE(s.size, spread(s, plan->kept_stride, picks, min64(found, s.count), size))
}

ad_status cpu_expand(stream *s, const compact_plan *plan, ad_error *err) {
    return run_tiles(s, (tile_job){plan, expand_tile}, err);
}
