/* Stands in for kernels/cuda/radix.cu, with what CUB documents of DeviceRadixSort: it is stable in
 * both directions, ties the two zeros, orders NaNs by their bits, and wants outputs that overlap no
 * input. */
#include "cuda/radix.h"

#include <stdlib.h>
#include <string.h>

#include "lib/sim.h"
#include "rules/dtype.h"

typedef struct entry {
    uint64_t key;
    uint32_t index;
} entry;

/* Histograms; 256 counters for each tile, of upwards of 4,096 keys; and a second copy of everything
 * if there is more than one pass. */
static size_t temp_bytes_for(const radix_job *job) {
    const size_t length = job->length, width = ad_dtype_size(job->dtype);
    const size_t copy = length * (width + (job->positions ? sizeof(uint32_t) : 0));
    return 16384 + (length / 4096 + 1) * 256 * sizeof(uint32_t) + (width > 1 ? copy : 0);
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

static void run_sort(const void *arguments) {
    const radix_job *job = arguments;
    const size_t needed = temp_bytes_for(job), width = ad_dtype_size(job->dtype);

    /* Spoiled first, so that an input which overlaps any of them gives a wrong answer. */
    sim_fill_garbage(job->temp, needed);
    sim_fill_garbage(job->sorted_keys, job->length * width);
    if (job->positions) sim_fill_garbage(job->sorted_positions, job->length * sizeof(uint32_t));

    entry *order = sorted_entries(job->keys, job->length, job->dtype, job->descending);
    permute(job->sorted_keys, job->keys, width, order, job->length);
    if (job->positions)
        permute(job->sorted_positions, job->positions, sizeof(uint32_t), order, job->length);
    free(order);
}

int radix_sort(radix_job *job, void *cuda_stream) {
    if (job->dtype == AD_BOOL) return sim_result(cudaErrorInvalidValue);
    const size_t needed = temp_bytes_for(job);
    if (!job->temp) {
        job->temp_bytes = needed;
        return cudaSuccess;
    }
    if (job->temp_bytes < needed || !sim_is_device_memory(job->temp, needed))
        return sim_result(cudaErrorInvalidValue);
    const cudaError_t error = sim_result(sim_check_stream(cuda_stream));
    if (error != cudaSuccess) return error;

    sim_submit(cuda_stream, run_sort, job, sizeof *job);
    return cudaSuccess;
}
