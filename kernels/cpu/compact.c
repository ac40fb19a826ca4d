/* count_flags and compact. A task takes whole tiles. */
#include <string.h>

#include "cpu/gather.h"

#define TASK_TILES 64
#define LOW_BITS UINT64_C(0x7f7f7f7f7f7f7f7f)

typedef struct tile {
    int64_t first, length;
} tile;

static int64_t tile_count(const compact_plan *plan) {
    return divide_up(plan->length, COMPACT_TILE);
}

static tile tile_at(const compact_plan *plan, int64_t index) {
    return (tile){index * COMPACT_TILE, min64(COMPACT_TILE, plan->length - index * COMPACT_TILE)};
}

VECTORISED static int64_t count_set(const uint8_t *flags, int64_t length) {
    uint16_t count = 0;
    for (int64_t i = 0; i < length; i++)
        count += flags[i] != 0;
    return count;
}

static void count_task(void *context, int64_t task, int worker) {
    (void)worker;
    const compact_plan *plan = context;
    for (int64_t i = task * TASK_TILES; i < min64((task + 1) * TASK_TILES, tile_count(plan)); i++) {
        const tile t = tile_at(plan, i);
        plan->tallies[i] = count_set(plan->flags + t.first, t.length);
    }
}

ad_status cpu_count_flags(stream *s, const compact_plan *plan, ad_error *err) {
    return cpu_run(s, divide_up(tile_count(plan), TASK_TILES), count_task, (void *)plan, err);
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

/* Looping over bits costs one mispredicted branch in 64 flags, however they fall. */
VECTORISED static int64_t list_set(const uint8_t *flags, uint32_t length, uint32_t *picks) {
    uint32_t *next = picks, i = 0;
    for (; i + 64 <= length; i += 64)
        for (uint64_t bits = bits_of(flags + i); bits; bits &= bits - 1)
            *next++ = i + (uint32_t)__builtin_ctzll(bits);
    for (; i < length; i++)
        if (flags[i]) *next++ = i;
    return next - picks;
}

VECTORISED static void write_positions(int64_t *out, int64_t first, const uint32_t *picks,
                                       int64_t count) {
    for (int64_t i = 0; i < count; i++)
        out[i] = first + picks[i];
}

static void compact_tile(const compact_plan *plan, int64_t index) {
    const tile t = tile_at(plan, index);
    const int64_t start = index > 0 ? plan->tallies[index - 1] : 0;
    const int64_t count = plan->tallies[index] - start, size = (int64_t)ad_dtype_size(plan->dtype);
    char *out = (char *)plan->out + start * size;
    const char *source = plan->source ? (const char *)plan->source + t.first * size : NULL;
    if (count == 0) return;
    if (count == t.length && source) {
        memcpy(out, source, (size_t)(count * size));
        return;
    }

    uint32_t picks[COMPACT_TILE];
    for (int64_t i = list_set(plan->flags + t.first, (uint32_t)t.length, picks); i < count; i++)
        picks[i] = 0;
    if (source)
        gather_elements(out, source, size, picks, count);
    else
        write_positions((int64_t *)out, t.first, picks, count);
}

static void compact_task(void *context, int64_t task, int worker) {
    (void)worker;
    for (int64_t i = task * TASK_TILES; i < min64((task + 1) * TASK_TILES, tile_count(context)); i++)
        compact_tile(context, i);
}

ad_status cpu_compact(stream *s, const compact_plan *plan, ad_error *err) {
    return cpu_run(s, divide_up(tile_count(plan), TASK_TILES), compact_task, (void *)plan, err);
}
