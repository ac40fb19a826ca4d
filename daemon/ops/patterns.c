/* tril, triu, eye and linspace: values that follow from an element's position. */
#include <sys/param.h>

#include "ops/lower.h"

ad_status lower_triangle(job *j, const op_node *node, const tensor *in, const tensor *out) {
    const ad_dtype dtype = out->desc.dtype;
    tensor operands[] = {*in, counter_along(&out->desc, out->desc.rank - 1)};
    operands[1].desc.stride[out->desc.rank - 2] = -1; /* column less row */

    expression e;
    expr_init(&e);
    const int element = expr_input(&e, 0, dtype), diagonal = expr_input(&e, 1, AD_INT64);
    const int last = expr_constant(&e, ad_int(node->params.shaping.amount), AD_INT64);
    const int kept =
        expr_binary(&e, node->code == OP_TRIL ? AD_LESS_EQUAL : AD_GREATER_EQUAL, diagonal, last);
    expr_finish(&e, expr_where(&e, kept, element, expr_constant(&e, ad_int(0), dtype)));
    return lower_map(j, &e, out, 2, operands);
}

ad_status lower_eye(job *j, const op_node *node, const tensor *in, const tensor *out) {
    (void)in;
    const int64_t k = node->params.shaping.amount;
    const int64_t rows = out->desc.dim[0], columns = out->desc.dim[1];
    TRY(lower_fill(j, out, ad_int(0)));
    if (k <= -rows || k >= columns) return AD_OK;

    const int64_t row = MAX(-k, 0), column = MAX(k, 0);
    const int64_t size = rows * columns;
    tensor diagonal = *out;
    desc_reshape(&diagonal.desc, 1, &size);
    j->work = MIN(rows - row, columns - column);
    desc_narrow(&diagonal.desc, 0, row * columns + column, j->work, columns + 1);
    return lower_fill(j, &diagonal, ad_int(1));
}

static double imaginary_part(const ad_scalar *literal) {
    return literal->dtype == AD_COMPLEX128 ? literal->as.f[1] : 0;
}

/* index * step + start in 64 bits, rounded as NumPy rounds it. That divides a complex span by way
 * of a reciprocal, and if the step underflows it scales the index instead. */
static int even_steps(expression *e, const range_params *range, int index) {
    const bool is_complex =
        range->start.dtype == AD_COMPLEX128 || range->stop.dtype == AD_COMPLEX128;
    const ad_dtype wide = is_complex ? AD_COMPLEX128 : AD_FLOAT64;
    const double steps = range->count > 1 ? (double)(range->count - range->endpoint) : 1;
    const double real = literal_real(&range->stop) - literal_real(&range->start);
    const double imag = imaginary_part(&range->stop) - imaginary_part(&range->start);

    ad_scalar step =
        is_complex ? ad_complex(real * (1 / steps), imag * (1 / steps)) : ad_float(real / steps);
    int value = expr_cast(e, index, AD_FLOAT64);
    if (step.as.f[0] == 0 && step.as.f[1] == 0) {
        value = expr_binary(e, AD_DIVIDE, value, expr_constant(e, ad_float(steps), AD_FLOAT64));
        step = is_complex ? ad_complex(real, imag) : ad_float(real);
    }
    value = expr_binary(e, AD_MULTIPLY, value, expr_constant(e, step, wide));
    value = expr_binary(e, AD_ADD, value, expr_constant(e, range->start, wide));

    const int64_t exact = range->endpoint && range->count > 1 ? range->count - 1 : -1;
    const int is_end = expr_binary(e, AD_EQUAL, index, expr_constant(e, ad_int(exact), AD_INT64));
    return expr_where(e, is_end, expr_constant(e, range->stop, wide), value);
}

ad_status lower_linspace(job *j, const op_node *node, const tensor *in, const tensor *out) {
    (void)in;
    const tensor counter = counter_along(&out->desc, 0);
    expression e;
    expr_init(&e);
    int value = even_steps(&e, &node->params.range, expr_input(&e, 0, AD_INT64));
    if (dtype_is_integer(out->desc.dtype)) value = expr_unary(&e, AD_FLOOR, value);
    expr_finish(&e, expr_cast(&e, value, out->desc.dtype));
    return lower_map(j, &e, out, 1, &counter);
}
