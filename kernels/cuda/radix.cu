/* Every key type, direction and payload is an instantiation, and costs seconds to compile. So sorts
 * with positions go by key width: the pass that numbers the positions makes the keys too. Only
 * sorts of values alone, which have no such pass, are instantiated by dtype. */
#include "radix.h"

#include <cub/device/device_radix_sort.cuh>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

namespace {

template <typename Key> cudaError_t sort_keys(radix_key_sort *sort, cudaStream_t stream) {
    cub::DoubleBuffer<Key> keys(static_cast<Key *>(sort->keys[0]),
                                static_cast<Key *>(sort->keys[1]));
    cub::DoubleBuffer<uint32_t> positions(sort->positions[0], sort->positions[1]);
    const int bits = 8 * sizeof(Key);
    const cudaError_t error =
        sort->positions[0]
            ? cub::DeviceRadixSort::SortPairs(sort->temp, sort->temp_bytes, keys, positions,
                                              sort->length, 0, bits, stream)
            : cub::DeviceRadixSort::SortKeys(sort->temp, sort->temp_bytes, keys, sort->length, 0,
                                             bits, stream);
    sort->keys[0] = keys.Current();
    sort->keys[1] = keys.Alternate();
    sort->positions[0] = positions.Current();
    sort->positions[1] = positions.Alternate();
    return error;
}

template <typename Value> cudaError_t sort_values(radix_value_sort *sort, cudaStream_t stream) {
    const auto *in = static_cast<const Value *>(sort->in);
    auto *out = static_cast<Value *>(sort->out);
    const int bits = 8 * sizeof(Value);
    return sort->descending
               ? cub::DeviceRadixSort::SortKeysDescending(sort->temp, sort->temp_bytes, in, out,
                                                          sort->length, 0, bits, stream)
               : cub::DeviceRadixSort::SortKeys(sort->temp, sort->temp_bytes, in, out, sort->length,
                                                0, bits, stream);
}

} // namespace

int radix_sort_keys(radix_key_sort *sort, void *cuda_stream) {
    const auto stream = static_cast<cudaStream_t>(cuda_stream);
    switch (sort->key_bytes) {
    case 1: return sort_keys<uint8_t>(sort, stream);
    case 2: return sort_keys<uint16_t>(sort, stream);
    case 4: return sort_keys<uint32_t>(sort, stream);
    case 8: return sort_keys<uint64_t>(sort, stream);
    default: return cudaErrorInvalidValue;
    }
}

int radix_sort_values(radix_value_sort *sort, void *cuda_stream) {
    const auto stream = static_cast<cudaStream_t>(cuda_stream);
    switch (sort->dtype) {
    case AD_INT8: return sort_values<int8_t>(sort, stream);
    case AD_INT16: return sort_values<int16_t>(sort, stream);
    case AD_INT32: return sort_values<int32_t>(sort, stream);
    case AD_INT64: return sort_values<int64_t>(sort, stream);
    case AD_UINT8: return sort_values<uint8_t>(sort, stream);
    case AD_UINT16: return sort_values<uint16_t>(sort, stream);
    case AD_UINT32: return sort_values<uint32_t>(sort, stream);
    case AD_UINT64: return sort_values<uint64_t>(sort, stream);
    case AD_FLOAT16: return sort_values<__half>(sort, stream);
    case AD_BFLOAT16: return sort_values<__nv_bfloat16>(sort, stream);
    case AD_FLOAT32: return sort_values<float>(sort, stream);
    case AD_FLOAT64: return sort_values<double>(sort, stream);
    default: return cudaErrorInvalidValue;
    }
}
