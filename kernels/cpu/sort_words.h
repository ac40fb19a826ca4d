/* The loops that sorting and selection are made of, over unsigned words of 32 or 64 bits. Each runs
 * on one thread, on at most SPAN_LENGTH words, which the cache holds. */
#pragma once

#include "cpu/cpu.h"

#define POSITION_BITS 17
#define SPAN_LENGTH (INT64_C(1) << POSITION_BITS)

/* A sorting network runs on this many bytes of rows at once, one row in each vector lane. */
#define LANE_BYTES 64

typedef struct key_range {
    uint64_t low, high; /* both included */
} key_range;

/* How words lie around a pivot. With none on a side, its neighbour is 0 or all ones. */
typedef struct key_split {
    int64_t at_most;
    uint64_t below, above; /* the highest word at most the pivot, and the lowest over it */
} key_split;

typedef struct sorting_network {
    int64_t size;
    struct exchange {
        uint16_t low, high;
    } * exchanges;
} sorting_network;

/* A word's cell is (word - range.low) >> shift. */
typedef struct key_cells {
    key_range range;
    int shift;
} key_cells;

typedef struct word_ops {
    int64_t bytes;
    key_range (*range)(const void *words, int64_t count);
    int64_t (*count_at_most)(const void *words, int64_t count, uint64_t pivot);
    key_split (*split)(const void *words, int64_t count, uint64_t pivot);

    /* out[g] is the lowest of words g, g + groups, ... `groups` is at most `count`. */
    void (*fold_lowest)(const void *words, int64_t count, int64_t groups, void *out);

    /* Lists the positions of the words that are at most `pivot`. `positions` has room for all. */
    int64_t (*find_at_most)(const void *words, int64_t count, uint64_t pivot, uint32_t *positions);

    /* Adds to the count of each word's cell, and skips words that are out of range. */
    void (*count_cells)(const void *words, int64_t count, const key_cells *cells, uint32_t *counts);

    /* The cell of each word, or the last cell if it is out of range. */
    void (*find_cells)(const void *words, int64_t count, const key_cells *cells, uint16_t *out);

    /* out[i] = (words[i] - cells.range.low) >> cells.shift, above POSITION_BITS that hold i. */
    void (*tag)(const void *words, int64_t count, const key_cells *cells, uint64_t *out);

    /* Sorts words whose bits below `low_bit` ascend already. `spare` is as large as `words`. If
     * `uneven`, they may crowd into small parts of their range, as floats do. */
    void (*sort)(void *words, int64_t count, int low_bit, bool uneven, void *spare);

    /* Sorts each of `rows` adjacent rows. `spare` has length * LANE_BYTES bytes. */
    void (*sort_by_network)(void *words, int64_t rows, int64_t length,
                            const sorting_network *network, void *spare);
} word_ops;

extern const word_ops words_32, words_64;

INLINE int bit_length(uint64_t x) {
    return x ? 64 - __builtin_clzll(x) : 0;
}

/* Cuts a range into at most 2^bits cells. */
INLINE key_cells cells_of(key_range range, int bits) {
    return (key_cells){range, (int)max64(bit_length(range.high - range.low) - bits, 0)};
}

INLINE int64_t cell_count(const key_cells *cells) {
    return (int64_t)((cells->range.high - cells->range.low) >> cells->shift) + 1;
}

INLINE uint64_t word_at(const word_ops *ops, const void *words, int64_t i) {
    return ops->bytes == 4 ? ((const uint32_t *)words)[i] : ((const uint64_t *)words)[i];
}
