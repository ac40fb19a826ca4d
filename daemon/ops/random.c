/* Random numbers are one map over a counter. The seed and the position are constants, so new ones
 * need no compile. */
#include <math.h>

#include "ops/lower.h"
#include "rules/functions.h"

static int natural(expression *e, uint64_t value) {
    return expr_constant(e, ad_uint(value), AD_UINT64);
}

static int precision_of(ad_dtype dtype) {
    return dtype == AD_FLOAT64 ? 53 : dtype == AD_FLOAT32 ? 24 : dtype == AD_FLOAT16 ? 11 : 8;
}

/* It takes only as many bits as the dtype holds, so nothing rounds up to 1. */
static int uniform(expression *e, ad_dtype dtype, int seed, int counter) {
    const int precision = precision_of(dtype);
    const int bits = expr_binary(e, DRAW_BITS, seed, counter);
    const int leading = expr_binary(e, AD_SHIFT_RIGHT, bits, natural(e, 64 - precision));
    const ad_dtype wide = dtype_promote(dtype, AD_FLOAT32);
    const int whole = expr_cast(e, leading, wide == AD_FLOAT32 ? AD_INT32 : AD_INT64);
    return expr_binary(e, AD_MULTIPLY, expr_cast(e, whole, wide),
                       expr_constant(e, ad_float(ldexp(1, -precision)), wide));
}

/* Wrapping arithmetic is exact, since every value fits. */
static int integer(expression *e, const random_params *p, int seed, int counter) {
    const int most = natural(e, p->high.as.u - p->low.as.u);
    const int offset = expr_ternary(e, DRAW_INTEGER, seed, counter, most);
    return expr_binary(e, AD_ADD, offset, natural(e, p->low.as.u));
}

ad_status lower_random(job *j, const op_node *node, const tensor *in, const tensor *out) {
    (void)in;
    const random_params *p = &node->params.random;
    tensor index = {out->desc, NULL};
    index.desc.dtype = AD_INT64;
    expression e;
    expr_init(&e);
    const int element = expr_cast(&e, expr_input(&e, 0, AD_INT64), AD_UINT64);
    const int counter = expr_binary(&e, AD_ADD, element, natural(&e, p->state.position));
    const int seed = natural(&e, p->state.seed);
    const ad_function normal = p->dtype == AD_FLOAT64 ? DRAW_NORMAL_F64 : DRAW_NORMAL_F32;
    const int value = node->code == OP_RANDOM_UNIFORM  ? uniform(&e, p->dtype, seed, counter)
                      : node->code == OP_RANDOM_NORMAL ? expr_binary(&e, normal, seed, counter)
                                                       : integer(&e, p, seed, counter);
    expr_finish(&e, expr_cast(&e, value, p->dtype));
    return lower_map(j, &e, out, 1, &index);
}
