/* A binary search for each value, as search_plan describes. The first probes are the same for all,
 * so the caches serve them. */
#include "order.cuh"

KERNEL(search, ORDER_THREADS, search_params) {
    const raw_bits *table = (const raw_bits *)p.table;
    const i64 threads = (i64)gridDim.x * ORDER_THREADS;
    for (i64 i = (i64)blockIdx.x * ORDER_THREADS + threadIdx.x; i < p.value_count; i += threads) {
        const key_bits wanted = key_of(((const raw_bits *)p.values)[i], 0);
        i64 low = 0, high = p.table_length;
        while (low < high) {
            const i64 probe = (low + high) >> 1;
            const key_bits key = key_of(table[probe], 0);
            if (key < wanted || (p.right && key == wanted))
                low = probe + 1;
            else
                high = probe;
        }
        p.out[i] = low;
    }
}
