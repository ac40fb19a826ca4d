/* Stands in for kernels/cuda/radix.cu, with what CUB documents of DeviceRadixSort: it is stable in
 * both directions, ties the two zeros, orders NaNs by their bits, and may spoil its temporary
 * memory and whichever half of a double buffer does not hold the result. */
#include "cuda/radix.h"

#include <stdlib.h>
#include <string.h>

#include "lib/sim.h"
#include "rules/dtype.h"

typedef struct entry {
    uint64_t key;
    uint32_t index;
} entry;

/* Histograms, and 256 counters for each tile; CUB's tiles have upwards of 4,096 keys. */
static size_t bookkeeping_bytes(uint32_t length) {
    return 16384 + ((size_t)length / 4096 + 1) * 256 * sizeof(uint32_t);
}

static uint64_t radix_key(uint64_t bits, ad_dtype dtype, bool descending) {
    const uint64_t sign = UINT64_C(1) << (8 * ad_dtype_size(dtype) - 1);
    uint64_t key = dtype_kind_of(dtype) == KIND_UNSIGNED ? bits : bits ^ sign;
    if (dtype_kind_of(dtype) == KIND_FLOAT && bits & sign) key = bits == sign ? sign : ~bits;
    return descending ? ~key : key;
}

/* The caller frees the result. */
static entry *sorted_entries(const void *in, uint32_t length, ad_dtype dtype, bool descending) {
    const size_t width = ad_dtype_size(dtype);
    entry *from = malloc(length * sizeof *from), *to = malloc(length * sizeof *to);
    if (!from || !to) abort();
    for (uint32_t i = 0; i < length; i++) {
        uint64_t bits = 0;
        memcpy(&bits, (const char *)in + i * width, width);
        from[i] = (entry){radix_key(bits, dtype, descending), i};
    }
    for (size_t shift = 0; shift < 8 * width; shift += 8) {
        uint32_t next[257] = {0};
        for (uint32_t i = 0; i < length; i++)
            next[(from[i].key >> shift & 255) + 1]++;
        for (int digit = 1; digit < 256; digit++)
            next[digit] += next[digit - 1];
        for (uint32_t i = 0; i < length; i++)
            to[next[from[i].key >> shift & 255]++] = from[i];
        entry *const done = to;
        to = from;
        from = done;
    }
    free(to);
    return from;
}

static void permute(void *out, const void *in, size_t width, const entry *order, uint32_t length) {
    for (uint32_t i = 0; i < length; i++)
        memcpy((char *)out + i * width, (const char *)in + order[i].index * width, width);
}

/* With an odd number of passes, the result is in the other half. */
static void permute_double_buffer(void *buffers[2], size_t width, const entry *order,
                                  uint32_t length, bool odd_passes) {
    permute(buffers[1], buffers[0], width, order, length);
    if (odd_passes) {
        void *const result = buffers[1];
        buffers[1] = buffers[0];
        buffers[0] = result;
    } else {
        memcpy(buffers[0], buffers[1], length * width);
    }
    sim_fill_garbage(buffers[1], length * width);
}

static cudaError_t take_temp(void *temp, size_t given, size_t needed, void *cuda_stream) {
    if (given < needed || !sim_is_device_memory(temp, needed)) return cudaErrorInvalidValue;
    sim_fill_garbage(temp, needed);
    return sim_check_stream(cuda_stream);
}

int radix_sort_keys(radix_key_sort *sort, void *cuda_stream) {
    const size_t needed = bookkeeping_bytes(sort->length);
    if (!sort->temp) {
        sort->temp_bytes = needed;
        return cudaSuccess;
    }
    const cudaError_t error = take_temp(sort->temp, sort->temp_bytes, needed, cuda_stream);
    if (error != cudaSuccess) return sim_result(error);

    entry *order =
        sorted_entries(sort->keys[0], sort->length, dtype_unsigned(sort->key_bytes), false);
    const bool odd_passes = sort->key_bytes % 2;
    permute_double_buffer(sort->keys, sort->key_bytes, order, sort->length, odd_passes);
    if (sort->positions[0]) {
        void *positions[2] = {sort->positions[0], sort->positions[1]};
        permute_double_buffer(positions, sizeof(uint32_t), order, sort->length, odd_passes);
        sort->positions[0] = positions[0];
        sort->positions[1] = positions[1];
    }
    free(order);
    return cudaSuccess;
}

int radix_sort_values(radix_value_sort *sort, void *cuda_stream) {
    if (sort->dtype == AD_BOOL) return cudaErrorInvalidValue;
    const size_t width = ad_dtype_size(sort->dtype);
    const size_t needed = bookkeeping_bytes(sort->length) + (width > 1 ? sort->length * width : 0);
    if (!sort->temp) {
        sort->temp_bytes = needed;
        return cudaSuccess;
    }
    const cudaError_t error = take_temp(sort->temp, sort->temp_bytes, needed, cuda_stream);
    if (error != cudaSuccess) return sim_result(error);

    entry *order = sorted_entries(sort->in, sort->length, sort->dtype, sort->descending);
    permute(sort->out, sort->in, width, order, sort->length);
    free(order);
    return cudaSuccess;
}
