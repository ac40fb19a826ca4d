/* CUB's sorts of dense float32 rows, for nvidia.py. Each queues its work on the default
 * stream and returns a cudaError_t; with `temp` NULL it only sets `temp_bytes`. */
#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_store.cuh>
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>

#define EXPORT extern "C" __attribute__((visibility("default")))

/* nvidia.py has the same struct. */
struct sort_job {
    const float *keys;
    float *sorted;
    const int *offsets; /* rows + 1 of them */
    void *work[2];      /* 8 bytes an element each */
    int64_t *order;     /* NULL to sort values alone */
    void *temp;
    size_t temp_bytes;
    int rows, length;
};

namespace {

constexpr int THREADS = 256, ITEMS = 4;

template <typename Function> __global__ void each_index(int count, Function function) {
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        const int i = (blockIdx.x * ITEMS + item) * THREADS + threadIdx.x;
        if (i < count) function(i);
    }
}

template <typename Function> void for_each(const sort_job *job, Function function) {
    const int count = job->rows * job->length;
    if (job->temp) each_index<<<(count - 1) / (THREADS * ITEMS) + 1, THREADS>>>(count, function);
}

template <typename Position> void number_positions(const sort_job *job, Position *positions) {
    const unsigned length = job->length;
    for_each(job, [=] __device__(int i) { positions[i] = i % length; });
}

void widen_positions(const sort_job *job, const int *positions) {
    int64_t *order = job->order;
    for_each(job, [=] __device__(int i) { order[i] = positions[i]; });
}

/* An argsort has to number the positions first, and to hand them back as int64. */
template <typename SortPairs> cudaError_t argsort(const sort_job *job, SortPairs sort_pairs) {
    auto *before = static_cast<int *>(job->work[0]), *after = static_cast<int *>(job->work[1]);
    number_positions(job, before);
    const cudaError_t error = sort_pairs(before, after);
    widen_positions(job, after);
    return error;
}

/* A consistent order that is not a comparison of keys, as far as its form shows. */
struct difference_is_negative {
    __device__ bool operator()(float a, float b) const {
        return a - b < 0;
    }
};

struct alignas(8) tagged {
    int row;
    float value;
};

struct by_row_then_comparator {
    __device__ bool operator()(tagged a, tagged b) const {
        return a.row != b.row ? a.row < b.row : difference_is_negative()(a.value, b.value);
    }
};

template <int Threads, int Items>
__global__ void block_merge_sort(const float *keys, float *sorted, int length) {
    using Load = cub::BlockLoad<float, Threads, Items, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
    using Sort = cub::BlockMergeSort<float, Threads, Items>;
    using Store = cub::BlockStore<float, Threads, Items, cub::BLOCK_STORE_WARP_TRANSPOSE>;
    __shared__ union {
        typename Load::TempStorage load;
        typename Sort::TempStorage sort;
        typename Store::TempStorage store;
    } shared;
    float items[Items];
    Load(shared.load).Load(keys + blockIdx.x * length, items, length, FLT_MAX);
    __syncthreads();
    Sort(shared.sort).StableSort(items, difference_is_negative());
    __syncthreads();
    Store(shared.store).Store(sorted + blockIdx.x * length, items, length);
}

} // namespace

EXPORT int cub_radix(sort_job *j) {
    using Sort = cub::DeviceRadixSort;
    if (!j->order) return Sort::SortKeys(j->temp, j->temp_bytes, j->keys, j->sorted, j->length);
    return argsort(j, [=](const int *in, int *out) {
        return Sort::SortPairs(j->temp, j->temp_bytes, j->keys, j->sorted, in, out, j->length);
    });
}

/* An argsort that carries int64 positions through every pass, and so needs no pass after. */
EXPORT int cub_radix_int64(sort_job *j) {
    auto *positions = static_cast<int64_t *>(j->work[0]);
    number_positions(j, positions);
    return cub::DeviceRadixSort::SortPairs(j->temp, j->temp_bytes, j->keys, j->sorted, positions,
                                           j->order, j->length);
}

EXPORT int cub_segmented(sort_job *j) {
    using Sort = cub::DeviceSegmentedSort;
    const int count = j->rows * j->length;
    if (!j->order)
        return Sort::StableSortKeys(j->temp, j->temp_bytes, j->keys, j->sorted, count, j->rows,
                                    j->offsets, j->offsets + 1);
    return argsort(j, [=](const int *in, int *out) {
        return Sort::StableSortPairs(j->temp, j->temp_bytes, j->keys, j->sorted, in, out, count,
                                     j->rows, j->offsets, j->offsets + 1);
    });
}

EXPORT int cub_segmented_radix(sort_job *j) {
    using Sort = cub::DeviceSegmentedRadixSort;
    const int count = j->rows * j->length;
    if (!j->order)
        return Sort::SortKeys(j->temp, j->temp_bytes, j->keys, j->sorted, count, j->rows,
                              j->offsets, j->offsets + 1);
    return argsort(j, [=](const int *in, int *out) {
        return Sort::SortPairs(j->temp, j->temp_bytes, j->keys, j->sorted, in, out, count, j->rows,
                               j->offsets, j->offsets + 1);
    });
}

/* DeviceMergeSort has no segments, so each value is tagged with its row. */
EXPORT int cub_merge(sort_job *j) {
    auto *items = static_cast<tagged *>(j->work[0]);
    const sort_job job = *j;
    for_each(j, [=] __device__(int i) { items[i] = {i / job.length, job.keys[i]}; });
    const cudaError_t error = cub::DeviceMergeSort::StableSortKeys(
        j->temp, j->temp_bytes, items, j->rows * j->length, by_row_then_comparator());
    for_each(j, [=] __device__(int i) { job.sorted[i] = items[i].value; });
    return error;
}

/* A kernel written around BlockMergeSort, for rows of up to 4,096. */
EXPORT int cub_block_merge(sort_job *j) {
    if (!j->temp) return cudaSuccess;
    if (j->length <= 256)
        block_merge_sort<32, 8><<<j->rows, 32>>>(j->keys, j->sorted, j->length);
    else if (j->length <= 1024)
        block_merge_sort<64, 16><<<j->rows, 64>>>(j->keys, j->sorted, j->length);
    else
        block_merge_sort<256, 16><<<j->rows, 256>>>(j->keys, j->sorted, j->length);
    return cudaGetLastError();
}
