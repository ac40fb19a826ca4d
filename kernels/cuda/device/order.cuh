/* Keys and warp-wide steps, shared by the ordering kernels.
 *
 * The prelude defines KEY, a type of scalar.h, with KEY_BITS, KEY_IS_FLOAT and KEY_IS_BOOL.
 * Elements move as raw bits. They compare as keys: sort_key_T(), inverted for a descending order,
 * so that every kernel puts the least key first and breaks ties by position. */
#pragma once

#include "common.cuh"
#include "order_params.h"

#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define JOIN_EXPANDED(a, b) a##b

typedef JOIN(u, KEY_BITS) raw_bits;
#if KEY_BITS == 64
typedef u64 key_bits;
typedef i64 signed_key;
#else
typedef u32 key_bits;
typedef i32 signed_key;
#endif

#define KEY_MAX ((key_bits)(raw_bits)-1)
#define KEY_SIGN ((key_bits)1 << (KEY_BITS - 1))

DEVICE key_bits flip_of(const key_rows *rows) {
    return rows->descending ? KEY_MAX : 0;
}

DEVICE const raw_bits *row_of(const key_rows *rows, i64 row) {
    return (const raw_bits *)rows->data + row * rows->stride;
}

DEVICE KEY typed(raw_bits raw) {
    union {
        raw_bits raw;
        KEY value;
    } pun;
    pun.raw = raw;
    return pun.value;
}

DEVICE key_bits key_of(raw_bits raw, key_bits flip) {
    return JOIN(sort_key_, KEY)(typed(raw)) ^ flip;
}

/* All ones if the key is in the lower half of their range, and else 0. */
DEVICE key_bits lower_half_mask(key_bits key) {
    return (key_bits) ~((signed_key)(key << (8 * sizeof key - KEY_BITS)) >> (8 * sizeof key - 1));
}

/* A value that has this key: the only one, unless it shares_key(). */
DEVICE raw_bits value_of(key_bits key, key_bits flip) {
    key ^= flip;
    return (raw_bits)(key ^ (KEY_IS_FLOAT ? lower_half_mask(key) | KEY_SIGN : key_of(0, 0)));
}

/* Two keys may stand for several bit patterns: the top one, of NaN or true, and that of zero. */
DEVICE bool has_top_key(raw_bits raw) {
    return (KEY_IS_FLOAT || KEY_IS_BOOL) && key_of(raw, 0) == key_of((raw_bits)-1, 0);
}

DEVICE bool shares_key(raw_bits raw) {
    return has_top_key(raw) || (KEY_IS_FLOAT && key_of(raw, 0) == key_of(0, 0));
}

DEVICE void store_order(const sorted_rows *out, i64 index, u32 position) {
    if (out->order_bytes == 8)
        ((u64 *)out->order)[index] = position;
    else
        ((u32 *)out->order)[index] = position;
}

/* ---- Across a warp. Every lane calls these, and gets the same answer. ----------------------- */

DEVICE u32 lane_id(void) {
    return threadIdx.x % 32;
}

DEVICE u32 warp_id(void) {
    return threadIdx.x / 32;
}

DEVICE u32 warp_min_u32(u32 x) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    return __reduce_min_sync(FULL_WARP, x);
#else
    for (int step = 16; step; step /= 2)
        x = min(x, __shfl_xor_sync(FULL_WARP, x, step));
    return x;
#endif
}

DEVICE key_bits warp_min(key_bits x) {
#if KEY_BITS == 64
    const u32 high = warp_min_u32((u32)(x >> 32));
    return (u64)high << 32 | warp_min_u32(x >> 32 == high ? (u32)x : ~0U);
#else
    return warp_min_u32(x);
#endif
}

DEVICE u32 warp_sum(u32 x) {
    for (int step = 16; step; step /= 2)
        x += __shfl_xor_sync(FULL_WARP, x, step);
    return x;
}

/* Numbers the lanes that are `chosen` from *count upwards, and moves *count past them. */
DEVICE u32 warp_enumerate(bool chosen, u32 *count) {
    const u32 lanes = __ballot_sync(FULL_WARP, chosen);
    const u32 number = *count + __popc(lanes & ((1U << lane_id()) - 1));
    *count += __popc(lanes);
    return number;
}

/* ---- Long rows are cut into a contiguous piece for each warp, so that a warp can number what it
 * finds in input order without waiting for any other. ---------------------------------------- */

typedef struct piece {
    u32 start, length;
} piece;

DEVICE piece piece_of(u32 number, u32 piece_length, u32 row_length) {
    const u32 start = (u32)min((u64)number * piece_length, (u64)row_length);
    const piece p = {start, min(piece_length, row_length - start)};
    return p;
}

/* Runs the statements that follow `load` for each element of a piece, 32 neighbours at a time and
 * in order, with `index` in the row, `offset` in the piece and `raw` set to `load`. All lanes
 * take part: beyond the end they repeat the last element, with `valid` false. */
#define FOR_PIECE(part, load, ...)                                                                 \
    for (u32 done = 0; done < (part).length; done += 32 * IN_FLIGHT) {                             \
        raw_bits loaded[IN_FLIGHT];                                                                \
        UNROLL for (int item = 0; item < IN_FLIGHT; item++) {                                      \
            const u32 index = (part).start + min(done + 32 * item + lane_id(), (part).length - 1); \
            loaded[item] = (load);                                                                 \
        }                                                                                          \
        UNROLL for (int item = 0; item < IN_FLIGHT; item++) {                                      \
            const u32 offset = done + 32 * item + lane_id();                                       \
            const bool valid = offset < (part).length;                                             \
            const u32 index = (part).start + min(offset, (part).length - 1);                       \
            const raw_bits raw = loaded[item];                                                     \
            (void)index;                                                                           \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
