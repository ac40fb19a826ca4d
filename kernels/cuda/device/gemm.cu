/* c = a b for integers, which cuBLAS does not multiply at these widths.
 * Needs:     T, u32 or u64, from the prelude. Any number of blocks.
 * Mapping:   a block takes a tile of c at a time, and each thread 4 by 4 elements of it. Slabs of a
 *            and b pass through shared memory, read along whichever axis is contiguous.
 * Numerics:  wraps, so it is exact and serves signed integers too.
 * Reference: the CPU back end's gemm. */
#include "gemm_params.h"

#define SLAB 16 /* its depth along k */
#define SIDE 16 /* threads along each edge of the tile */
#define SHARE (GEMM_TILE / SIDE)
#define PITCH (GEMM_TILE + 2)

DEVICE void load_slab(T *slab, const gemm_factor *f, i64 batch, i64 first_outer, i64 first_k,
                      u32 depth) {
    const T *data = (const T *)f->data + batch * f->batch_stride + first_k * f->k_stride;
    UNROLL for (u32 pass = 0; pass < SLAB * GEMM_TILE / GEMM_THREADS; pass++) {
        const u32 i = pass * GEMM_THREADS + threadIdx.x;
        const u32 k = f->k_stride == 1 ? i % SLAB : i / GEMM_TILE;
        const u32 within = f->k_stride == 1 ? i / SLAB : i % GEMM_TILE;
        const i64 outer = first_outer + within;
        const bool inside = k < depth && outer < f->outer_length;
        slab[k * PITCH + within] = inside ? data[outer * f->outer_stride + k * f->k_stride] : 0;
    }
}

DEVICE void multiply_tile(const gemm_params *p, i64 batch, i64 top, i64 left) {
    SHARED(T, a, SLAB * PITCH);
    SHARED(T, b, SLAB * PITCH);
    const u32 y = threadIdx.x / SIDE, x = threadIdx.x % SIDE;
    const i64 m = p->a.outer_length, n = p->b.outer_length;
    const bool has_work = top + y < m && left + x < n;
    T sum[SHARE][SHARE] = {{0}};

    for (i64 first_k = 0; first_k < p->k; first_k += SLAB) {
        const u32 depth = (u32)MIN(p->k - first_k, SLAB);
        load_slab(a, &p->a, batch, top, first_k, depth);
        load_slab(b, &p->b, batch, left, first_k, depth);
        __syncthreads();
        for (u32 k = 0; has_work && k < depth; k++) {
            UNROLL for (int i = 0; i < SHARE; i++) {
                UNROLL for (int j = 0; j < SHARE; j++) {
                    sum[i][j] += a[k * PITCH + y + i * SIDE] * b[k * PITCH + x + j * SIDE];
                }
            }
        }
        __syncthreads();
    }

    T *c = (T *)p->c + batch * p->c_batch_stride;
    UNROLL for (int i = 0; i < SHARE; i++) {
        UNROLL for (int j = 0; j < SHARE; j++) {
            const i64 row = top + y + i * SIDE, column = left + x + j * SIDE;
            if (row < m && column < n) c[row * n + column] = sum[i][j];
        }
    }
}

KERNEL(gemm, GEMM_THREADS, gemm_params) {
    const i64 down = (p.a.outer_length + GEMM_TILE - 1) / GEMM_TILE;
    const i64 across = (p.b.outer_length + GEMM_TILE - 1) / GEMM_TILE;
    for (i64 tile = blockIdx.x; tile < p.batch * down * across; tile += gridDim.x)
        multiply_tile(&p, tile / across / down, tile / across % down * GEMM_TILE,
                      tile % across * GEMM_TILE);
}
