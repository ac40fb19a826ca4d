#include "order_plan.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    /* From here on, one row's passes through CUB cost less than its share of the merges. */
    RADIX_MIN_LENGTH = 1 << 21,
    MERGE_RUN_MAX_LENGTH = 8192,
    TILE_STATIC_SHARED_BYTES = 1024,
    SMALLEST_TILE_LENGTH = 4096, /* every GPU holds this many keys of every width in a block */

    /* A kernel of its own takes a second to compile, and saves a small sort only two launches. */
    KEYED_MIN_ELEMENTS = 1 << 18,
    KEYED_MAX_INSTRUCTIONS = 64,

    /* Up to here a row is sorted in one warp's registers for less than a histogram costs. */
    WARP_SORT_LENGTH = 32 * 32,

    /* Up to here one block selects sooner than the launches that several would need. */
    SELECT_ALONE_LENGTH = 1 << 15,
    SELECT_ITEMS = 16,
    STREAMING_BLOCKS_PER_MULTIPROCESSOR = 4,

    NETWORK_MAX_TILE_BITS = 12,
    NETWORK_REGISTER_BYTES = 192,    /* for the records of one thread */
    NETWORK_MAX_INSTRUCTIONS = 2048, /* over all the copies of the comparator that are inlined */
};

int64_t ceil_div(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

int ceil_log2(int64_t x) {
    return x <= 1 ? 0 : 64 - __builtin_clzll((uint64_t)x - 1);
}

/* ---- Sorting ------------------------------------------------------------------------------- */

static size_t tile_shared_bytes(int64_t threads, int items, size_t key_bytes) {
    return (size_t)threads * (size_t)(items + 1) * (MAX(key_bytes, 4) + 4);
}

static bool tile_fits(int64_t threads, int items, size_t key_bytes, const device_limits *limits) {
    return threads <= TILE_MAX_THREADS &&
           tile_shared_bytes(threads, items, key_bytes) + TILE_STATIC_SHARED_BYTES <=
               limits->shared_bytes_per_block;
}

static int64_t team_for(uint32_t length, int items) {
    const int64_t threads = ceil_div(length, items);
    return threads <= 32 ? INT64_C(1) << ceil_log2(threads) : ceil_div(threads, 32) * 32;
}

/* Wide keys take twice the registers, so a thread has half as many. */
static int scaled_items(int items, size_t key_bytes) {
    return key_bytes == 8 ? items / 2 : items;
}

/* The slots to a thread that sort such a row with the least work, or 0 if no block can hold it. */
static int items_for(uint32_t length, size_t key_bytes, const device_limits *limits) {
    /* The cost of a slot, from instruction counts: fewer items need more shuffles, and a count with
     * an odd factor ends each merge with a small sort. */
    static const struct { int items, cost; } choices[] = {{32, 100}, {24, 106}, {20, 114}};
    if (length <= 16) return 8;

    int best = 0;
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        const int items = scaled_items(choices[i].items, key_bytes);
        const int64_t team = team_for(length, items);
        const int64_t cost = team * items * choices[i].cost;
        if (cost < least && tile_fits(team, items, key_bytes, limits)) {
            least = cost;
            best = items;
        }
    }
    return best;
}

sort_path sort_path_for(const key_rows *rows, size_t key_bytes, const device_limits *limits) {
    if (items_for(rows->length, key_bytes, limits)) return SORT_IN_TILES;
    return rows->count == 1 || rows->length >= RADIX_MIN_LENGTH ? SORT_BY_RADIX : SORT_BY_MERGING;
}

static uint32_t reciprocal(uint32_t x) {
    return (uint32_t)ceil_div(1 << RECIPROCAL_BITS, x);
}

tile_launch tile_launch_for(const row_sort *sort, size_t key_bytes, const device_limits *limits) {
    const key_rows *in = &sort->in;
    int items = items_for(in->length, key_bytes, limits);
    int64_t team;
    if (items) {
        team = team_for(in->length, items);
    } else {
        items = scaled_items(32, key_bytes);
        team = MERGE_RUN_MAX_LENGTH / items;
        while (!tile_fits(team, items, key_bytes, limits))
            team /= 2;
    }

    tile_params params = {.sort = *sort,
                          .team = (uint32_t)team,
                          .rows_per_block = 1,
                          .pieces = (uint32_t)ceil_div(in->length, team * items)};
    const bool offsets_fit = llabs(in->stride) <= INT32_MAX / 64; /* a block's are 32-bit */
    if (team < 32 && offsets_fit) {
        params.rows_per_block = 32 / params.team;
        params.length_reciprocal = reciprocal(in->length);
        params.keep_reciprocal = reciprocal(sort->out.keep);
    }
    const int threads = (int)MAX(team, 32);
    const launch_shape shape = {ceil_div(in->count, params.rows_per_block) * params.pieces, threads,
                                tile_shared_bytes(threads, items, key_bytes)};
    return (tile_launch){items, shape, params};
}

bool keyed_sort_pays(const key_rows *rows, size_t key_bytes, int instructions,
                     const device_limits *limits) {
    return rows->count * rows->length >= KEYED_MIN_ELEMENTS &&
           instructions <= KEYED_MAX_INSTRUCTIONS && items_for(rows->length, key_bytes, limits);
}

static piece_launch cut_into_pieces(int64_t count, uint32_t length, int64_t blocks_per_row,
                                    int threads) {
    const int64_t warps = threads / 32, batch = INT64_C(32) * IN_FLIGHT;
    const int64_t piece = ceil_div(length, blocks_per_row * warps * batch) * batch;
    blocks_per_row = ceil_div(length, piece * warps);
    return (piece_launch){
        {count * blocks_per_row, threads, 0}, (uint32_t)piece, (uint32_t)blocks_per_row};
}

static int64_t streaming_blocks(const device_limits *limits) {
    return (int64_t)limits->multiprocessors * STREAMING_BLOCKS_PER_MULTIPROCESSOR;
}

piece_launch radix_launch_for(uint32_t length, const device_limits *limits) {
    return cut_into_pieces(1, length, streaming_blocks(limits), ORDER_THREADS);
}

/* ---- Selection ----------------------------------------------------------------------------- */

piece_launch select_launch_for(int64_t count, uint32_t length, const device_limits *limits) {
    const int64_t share = streaming_blocks(limits) / count;
    if (length > SELECT_ALONE_LENGTH && share > 1)
        return cut_into_pieces(count, length, share, ORDER_THREADS);
    const int64_t warps =
        MIN(ceil_div(length, INT64_C(32) * SELECT_ITEMS), SELECT_MAX_THREADS / 32);
    return cut_into_pieces(count, length, 1, 32 * (int)warps);
}

select_path select_path_for(uint32_t length, uint32_t keep) {
    /* A round of a tournament costs as much as sorting 8 elements, and a warp to a row is a waste
     * on the shortest. */
    if (length >= 64 && length <= TOURNAMENT_MAX_LENGTH &&
        keep <= MIN(TOURNAMENT_MAX_KEEP, length / 8))
        return SELECT_BY_TOURNAMENT;

    /* What is kept must be sorted anyway, so selecting most of a tile first would only add work. */
    const bool most_of_tile = length <= SMALLEST_TILE_LENGTH && keep > length / 2;
    return length <= WARP_SORT_LENGTH || most_of_tile ? SELECT_BY_SORTING : SELECT_BY_RADIX;
}

bool select_narrows_to_groups(uint32_t length, uint32_t keep) {
    return length > WARP_SORT_LENGTH && length / 4 / GROUP_LENGTH >= keep;
}

bool bracket_sorts(uint32_t length) {
    return length <= WARP_SORT_LENGTH;
}

/* ---- Networks ------------------------------------------------------------------------------ */

network_shape network_shape_for(size_t record_bytes, int instructions,
                                const device_limits *limits) {
    network_shape shape = {4, NETWORK_MAX_TILE_BITS};
    while (shape.item_bits > 1 &&
           (record_bytes << shape.item_bits > NETWORK_REGISTER_BYTES ||
            (instructions * shape.item_bits) << shape.item_bits > NETWORK_MAX_INSTRUCTIONS))
        shape.item_bits--;
    while (record_bytes << shape.tile_bits > limits->shared_bytes_per_block)
        shape.tile_bits--;
    return shape;
}
