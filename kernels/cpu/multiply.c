#include "cpu/multiply.h"

#include <cblas.h>
#include <string.h>

#include "common/scalar.h"
#include "cpu/cpu.h"
#include "cpu/move.h"

#define TINY_PRODUCT 64 /* multiply-adds that take less time than a call of OpenBLAS */
#define PANEL_DEPTH 64
#define PANEL_BYTES 256 /* of a row, which stays in vector registers */

/* ---- OpenBLAS ------------------------------------------------------------------------------ */

/* A matrix as BLAS takes it: `rows` by `cols` in memory. */
typedef struct stored {
    const void *data;
    enum CBLAS_TRANSPOSE op;
    int rows, cols, ld;
} stored;

static stored as_stored(matrix x, int64_t rows, int64_t cols) {
    if (x.col == 1 && (rows == 1 || x.row >= cols))
        return (stored){x.data, CblasNoTrans, (int)rows, (int)cols, (int)(rows > 1 ? x.row : cols)};
    return (stored){x.data, CblasTrans, (int)cols, (int)rows, (int)(cols > 1 ? x.col : rows)};
}

static int increment(int64_t stride, int64_t length) {
    return length > 1 ? (int)stride : 1;
}

/* Real routines take their factors by value, and complex ones by address. */
#define REAL_FACTOR(T, x) (T)(x)
#define COMPLEX_FACTOR(T, x) &((T){(x), 0})
#define REAL_DOT(x, result, ...) (result) = cblas_##x##dot(__VA_ARGS__)
#define COMPLEX_DOT(x, result, ...) cblas_##x##dotu_sub(__VA_ARGS__, &(result))

/* gemm packs both operands, which a product with a vector cannot repay. */
#define DEFINE_BLAS(T, x, KIND)                                                                    \
    static void blas_##T(const product *p) {                                                       \
        const int m = (int)p->m, n = (int)p->n, k = (int)p->k;                                     \
        const int a_step = increment(p->a.col, k), b_step = increment(p->b.row, k);                \
        T *c = p->c;                                                                               \
        if (m == 1 && n == 1) {                                                                    \
            T sum;                                                                                 \
            KIND##_DOT(x, sum, k, p->a.data, a_step, p->b.data, b_step);                           \
            *c = p->accumulate ? add_##T(*c, sum) : sum;                                           \
        } else if (m == 1 || (n == 1 && p->c_row == 1)) {                                          \
            const stored w = m == 1 ? as_stored((matrix){p->b.data, p->b.col, p->b.row}, n, k)     \
                                    : as_stored(p->a, m, k);                                       \
            if (!p->accumulate) memset(c, 0, sizeof(T) * m * n);                                   \
            cblas_##x##gemv(CblasRowMajor, w.op, w.rows, w.cols, KIND##_FACTOR(T, 1), w.data,      \
                            w.ld, m == 1 ? p->a.data : p->b.data, m == 1 ? a_step : b_step,        \
                            KIND##_FACTOR(T, 1), c, 1);                                            \
        } else {                                                                                   \
            const stored a = as_stored(p->a, m, k), b = as_stored(p->b, k, n);                     \
            cblas_##x##gemm(CblasRowMajor, a.op, b.op, m, n, k, KIND##_FACTOR(T, 1), a.data, a.ld, \
                            b.data, b.ld, KIND##_FACTOR(T, p->accumulate), c, (int)p->c_row);      \
        }                                                                                          \
    }

DEFINE_BLAS(f32, s, REAL)
DEFINE_BLAS(f64, d, REAL)
DEFINE_BLAS(c64, c, COMPLEX)
DEFINE_BLAS(c128, z, COMPLEX)

/* ---- Our own loops, for integers and tiny matrices ----------------------------------------- */

/* One dot product for each element of c. `k` is a parameter so that it can be a constant. */
#define DEFINE_DOTS(T)                                                                \
    INLINE void dots_of_depth_##T(const product *p, int64_t k) {                      \
        const product q = *p;                                                         \
        for (int64_t i = 0; i < q.m; i++) {                                           \
            for (int64_t j = 0; j < q.n; j++) {                                       \
                const T *a = (const T *)q.a.data + i * q.a.row;                       \
                const T *b = (const T *)q.b.data + j * q.b.col;                       \
                T *c = (T *)q.c + i * q.c_row + j;                                    \
                T sum = q.accumulate ? *c : T##_from_i64(0);                          \
                for (int64_t l = 0; l < k; l++)                                       \
                    sum = add_##T(sum, multiply_##T(a[l * q.a.col], b[l * q.b.row])); \
                *c = sum;                                                             \
            }                                                                         \
        }                                                                             \
    }                                                                                 \
    static void dots_##T(const product *p) {                                          \
        switch (p->k) {                                                               \
        case 2: dots_of_depth_##T(p, 2); break;                                       \
        case 3: dots_of_depth_##T(p, 3); break;                                       \
        case 4: dots_of_depth_##T(p, 4); break;                                       \
        default: dots_of_depth_##T(p, p->k);                                          \
        }                                                                             \
    }

/* Packs a panel of b into L1, and runs every row of a past it. */
#define DEFINE_PANELS(T)                                                                           \
    VECTORISED static void panels_##T(const product *p) {                                          \
        enum { WIDTH = PANEL_BYTES / sizeof(T) };                                                  \
        _Alignas(CACHE_LINE) T panel[PANEL_DEPTH][WIDTH] = {{0}};                                  \
        for (int64_t l = 0; l < p->k; l += PANEL_DEPTH) {                                          \
            for (int64_t j = 0; j < p->n; j += WIDTH) {                                            \
                const int64_t depth = min64(PANEL_DEPTH, p->k - l);                                \
                const int64_t width = min64(WIDTH, p->n - j);                                      \
                const T *b = (const T *)p->b.data + l * p->b.row + j * p->b.col;                   \
                move_matrix(sizeof(T),                                                             \
                            &(matrix_move){panel, b, depth, width, WIDTH, 1, p->b.row, p->b.col}); \
                for (int64_t i = 0; i < p->m; i++) {                                               \
                    const T *a = (const T *)p->a.data + i * p->a.row + l * p->a.col;               \
                    T sum[WIDTH] = {0}, *c = (T *)p->c + i * p->c_row + j;                         \
                    for (int64_t d = 0; d < depth; d++)                                            \
                        for (int w = 0; w < WIDTH; w++)                                            \
                            sum[w] += a[d * p->a.col] * panel[d][w];                               \
                    const bool adding = p->accumulate || l > 0;                                    \
                    for (int64_t w = 0; w < width; w++)                                            \
                        c[w] = adding ? c[w] + sum[w] : sum[w];                                    \
                }                                                                                  \
            }                                                                                      \
        }                                                                                          \
    }

DEFINE_DOTS(f32)
DEFINE_DOTS(f64)
DEFINE_DOTS(c64)
DEFINE_DOTS(c128)
DEFINE_DOTS(u32)
DEFINE_DOTS(u64)
DEFINE_PANELS(u32)
DEFINE_PANELS(u64)

multiplier *multiplier_for(ad_dtype dtype, int64_t m, int64_t n, int64_t k) {
    const bool tiny = m * n * k <= TINY_PRODUCT, narrow = n < 8 || m * n * k < 4096;
    switch (dtype) {
    case AD_FLOAT32: return tiny ? dots_f32 : blas_f32;
    case AD_FLOAT64: return tiny ? dots_f64 : blas_f64;
    case AD_COMPLEX64: return tiny ? dots_c64 : blas_c64;
    case AD_COMPLEX128: return tiny ? dots_c128 : blas_c128;
    case AD_UINT32: return narrow ? dots_u32 : panels_u32;
    default: return narrow ? dots_u64 : panels_u64;
    }
}
