/* matmul: NumPy's vectors, batches and dtypes, as strided-batched gemm calls. */
#include "common/blas_plan.h"
#include "ops/product.h"
#include "ops/thin_product.h"
#include "rules/thin.h"

#define ROW_SLICE_MULTIPLE 256 /* whole tiles of any gemm kernel */

static ad_dtype gemm_dtype(const backend *b, ad_dtype dtype, int64_t k) {
    if (b->gemm_dtypes & DTYPE_BIT(dtype)) return dtype;
    if (dtype_kind_of(dtype) == KIND_FLOAT) return AD_FLOAT32;
    /* Wrapping sums agree in their low bits. A count of true products must not wrap to 0. */
    return ad_dtype_size(dtype) == 8 || (dtype == AD_BOOL && k > UINT32_MAX) ? AD_UINT64
                                                                             : AD_UINT32;
}

static void treat_as(tensor *t, ad_dtype dtype) {
    if (dtype_is_integer(t->desc.dtype) && dtype_is_integer(dtype) &&
        ad_dtype_size(t->desc.dtype) == ad_dtype_size(dtype))
        t->desc.dtype = dtype;
}

/* Makes an operand fit for gemm, and broadcasts its batch axes to those of `c`. */
static ad_status prepare(job *j, tensor *t, const tensor *c) {
    const int rank = c->desc.rank;
    treat_as(t, c->desc.dtype);
    if (t->desc.dtype != c->desc.dtype || !blas_takes(&t->desc))
        TRY(lower_pack_unique(j, t, c->desc.dtype, t->desc.rank - 2));
    ad_shape shape = desc_shape(&c->desc);
    shape.dim[rank - 2] = t->desc.dim[t->desc.rank - 2];
    shape.dim[rank - 1] = t->desc.dim[t->desc.rank - 1];
    desc_broadcast(&t->desc, rank, shape.dim);
    return AD_OK;
}

static void advance(const void **data, int64_t elements, ad_dtype dtype) {
    *data = (const char *)*data + elements * (int64_t)ad_dtype_size(dtype);
}

static ad_status launch_in_slices(job *j, const gemm_plan *whole) {
    const int64_t per_row = whole->n * whole->k;
    const int64_t batches = slice_length(whole->batch, whole->m * per_row, whole->dtype);
    const int64_t rows = (slice_length(whole->m, per_row, whole->dtype) + ROW_SLICE_MULTIPLE - 1) /
                         ROW_SLICE_MULTIPLE * ROW_SLICE_MULTIPLE;
    for (int64_t batch = 0; batch < whole->batch; batch += batches) {
        for (int64_t row = 0; row < whole->m; row += rows) {
            gemm_plan p = *whole;
            p.batch = whole->batch - batch < batches ? whole->batch - batch : batches;
            p.m = whole->m - row < rows ? whole->m - row : rows;
            advance(&p.a.data, batch * p.a.batch_stride + row * (p.a.transposed ? 1 : p.a.ld),
                    p.dtype);
            advance(&p.b.data, batch * p.b.batch_stride, p.dtype);
            p.c = (char *)p.c +
                  (batch * p.c_batch_stride + row * p.n) * (int64_t)ad_dtype_size(p.dtype);
            j->work = p.batch * p.m * per_row / MULTIPLY_ADDS_PER_ELEMENT;
            TRY(LAUNCH(j, gemm, &p));
        }
    }
    return AD_OK;
}

/* Loops over the batch axes that one call cannot take. */
static ad_status launch_all(job *j, const blas_loop *loops, int count, const gemm_plan *plan) {
    if (count == 0) return launch_in_slices(j, plan);
    for (int64_t i = 0; i < loops->length; i++) {
        gemm_plan p = *plan;
        advance(&p.a.data, i * loops->a, p.dtype);
        advance(&p.b.data, i * loops->b, p.dtype);
        p.c = (char *)p.c + i * loops->c * (int64_t)ad_dtype_size(p.dtype);
        TRY(launch_all(j, loops + 1, count - 1, &p));
    }
    return AD_OK;
}

ad_status lower_matmul(job *j, const op_node *node, const tensor *in, const tensor *out) {
    const int table = thin_table_of(node);
    if (table >= 0) return lower_thin_product(j, table, in, &(thin_results){.scores = out});

    tensor a = in[0], b = in[1], result = *out;
    const int64_t k = a.desc.dim[a.desc.rank - 1];
    if (k == 0) return lower_fill(j, out, ad_int(0));
    if (b.desc.rank == 1) {
        desc_insert_axis(&b.desc, 1);
        desc_insert_axis(&result.desc, result.desc.rank);
    }
    if (a.desc.rank == 1) {
        desc_insert_axis(&a.desc, 0);
        desc_insert_axis(&result.desc, result.desc.rank - 1);
    }

    const ad_dtype dtype = gemm_dtype(j->backend, result.desc.dtype, k);
    treat_as(&result, dtype);
    tensor c = result;
    if (c.desc.dtype != dtype) TRY(job_temporary(j, dtype, c.desc.rank, c.desc.dim, &c));
    TRY(prepare(j, &a, &c));
    TRY(prepare(j, &b, &c));

    gemm_plan plan = {.precision = node->params.product.precision,
                      .a.data = tensor_data(&a),
                      .b.data = tensor_data(&b),
                      .c = tensor_data(&c)};
    blas_loop loops[AD_MAX_RANK];
    const int loop_count = blas_plan(&a.desc, &b.desc, &plan, loops);
    TRY(launch_all(j, loops, loop_count, &plan));
    return c.base == result.base ? AD_OK : lower_copy(j, &result, &c);
}
