/* Instantiated by dtype and direction, not by key width. That takes longer to compile, but turning
 * elements into unsigned keys and back would cost every long sort two more passes over memory. */
#include "radix.h"

#include <cub/device/device_radix_sort.cuh>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

static_assert(cuda::is_floating_point_v<__half> && cuda::is_floating_point_v<__nv_bfloat16>,
              "CUB ties the two zeros only in what it knows to be floats");

namespace {

template <typename Key> cudaError_t sort_as(radix_job *job, cudaStream_t stream) {
    using Sort = cub::DeviceRadixSort;
    const auto *in = static_cast<const Key *>(job->keys);
    auto *out = static_cast<Key *>(job->sorted_keys);
    const int bits = 8 * sizeof(Key);
    if (!job->positions && !job->descending)
        return Sort::SortKeys(job->temp, job->temp_bytes, in, out, job->length, 0, bits, stream);
    if (!job->positions)
        return Sort::SortKeysDescending(job->temp, job->temp_bytes, in, out, job->length, 0, bits,
                                        stream);
    if (!job->descending)
        return Sort::SortPairs(job->temp, job->temp_bytes, in, out, job->positions,
                               job->sorted_positions, job->length, 0, bits, stream);
    return Sort::SortPairsDescending(job->temp, job->temp_bytes, in, out, job->positions,
                                     job->sorted_positions, job->length, 0, bits, stream);
}

} // namespace

int radix_sort(radix_job *job, void *cuda_stream) {
    const auto stream = static_cast<cudaStream_t>(cuda_stream);
    switch (job->dtype) {
    case AD_INT8: return sort_as<int8_t>(job, stream);
    case AD_INT16: return sort_as<int16_t>(job, stream);
    case AD_INT32: return sort_as<int32_t>(job, stream);
    case AD_INT64: return sort_as<int64_t>(job, stream);
    case AD_UINT8: return sort_as<uint8_t>(job, stream);
    case AD_UINT16: return sort_as<uint16_t>(job, stream);
    case AD_UINT32: return sort_as<uint32_t>(job, stream);
    case AD_UINT64: return sort_as<uint64_t>(job, stream);
    case AD_FLOAT16: return sort_as<__half>(job, stream);
    case AD_BFLOAT16: return sort_as<__nv_bfloat16>(job, stream);
    case AD_FLOAT32: return sort_as<float>(job, stream);
    case AD_FLOAT64: return sort_as<double>(job, stream);
    default: return cudaErrorInvalidValue;
    }
}
