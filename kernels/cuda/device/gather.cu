/* Rows in a given order, as gather_plan describes. The prelude defines ELEMENT, a type of scalar.h
 * of the right size. A block writes a contiguous stretch of the output. */
#include "common.cuh"
#include "order_params.h"

KERNEL(gather, ORDER_THREADS, gather_params) {
    const i64 first = (i64)blockIdx.x * ORDER_THREADS * IN_FLIGHT + threadIdx.x;
    if (first >= p.total) return;
    const i64 rows_per_step = ORDER_THREADS / p.keep, columns_per_step = ORDER_THREADS % p.keep;
    i64 row = first / p.keep, column = first % p.keep;

    ELEMENT element[IN_FLIGHT];
    UNROLL
    for (int i = 0; i < IN_FLIGHT; i++) {
        const i64 index = first + i * ORDER_THREADS;
        if (index < p.total)
            element[i] = ((const ELEMENT *)p.source)[row * p.stride + p.order[index]];
        column += columns_per_step;
        row += rows_per_step + (column >= p.keep);
        if (column >= p.keep) column -= p.keep;
    }
    UNROLL
    for (int i = 0; i < IN_FLIGHT; i++)
        if (first + i * ORDER_THREADS < p.total)
            ((ELEMENT *)p.out)[first + i * ORDER_THREADS] = element[i];
}
