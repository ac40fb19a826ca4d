/* A sample of the elementwise functions on every back end, and that their bits are steady.
 * tests/python/test_functions.py holds all of them to NumPy's values. */
#include <complex.h>
#include <math.h>
#include <stdlib.h>

#include "rules/expr.h"
#include "rules/functions.h"

#undef fail /* Check has one too */
#include "daemon.h"

#define COUNT 203 /* whole vectors and chunks, and a remainder */

static long double sigmoid(long double x) {
    return 1 / (1 + expl(-x));
}

static const struct {
    ad_function function;
    ad_dtype dtype;
    double epsilon;
    long double (*real)(long double);
    long double complex (*paired)(long double complex);
} samples[] = {
    {AD_TANH, AD_FLOAT32, 0x1p-21, tanhl},           {AD_ERF, AD_FLOAT64, 0x1p-50, erfl},
    {AD_SIGMOID, AD_BFLOAT16, 0x1p-8, sigmoid},      {AD_ROUND, AD_FLOAT16, 0, rintl},
    {AD_ACOS, AD_COMPLEX128, 0x1p-50, NULL, cacosl}, {AD_EXP, AD_COMPLEX64, 0x1p-23, NULL, cexpl},
};

/* Multiples of 1/8 from -12.5 on, which every float dtype holds. */
static ad_array *eighths(ad_dtype dtype) {
    double complex values[COUNT];
    double reals[COUNT];
    for (int i = 0; i < COUNT; i++) {
        reals[i] = (i - 100) / 8.0;
        values[i] = reals[i] + I * (i % 5 - 2);
    }
    const ad_shape shape = AD_SHAPE(COUNT);
    return MUST(ad_cast(dtype >= AD_COMPLEX64
                            ? ad_upload(client(), AD_COMPLEX128, shape, values, sizeof values)
                            : ad_upload(client(), AD_FLOAT64, shape, reals, sizeof reals),
                        dtype));
}

TEST_EACH(functions_agree_with_the_c_library, LENGTH_OF(samples)) {
    ad_array *x = eighths(samples[_i].dtype), *y = MUST(ad_unary(samples[_i].function, x));
    ck_assert_int_eq(ad_dtype_of(y), samples[_i].dtype);
    double complex *in = download(ad_cast(x, AD_COMPLEX128)),
                   *got = download(ad_cast(y, AD_COMPLEX128));
    for (int i = 0; i < COUNT; i++) {
        const long double complex exact =
            samples[_i].real ? samples[_i].real(creal(in[i])) : samples[_i].paired(in[i]);
        ck_assert_msg(cabsl(got[i] - exact) <= samples[_i].epsilon * cabsl(exact), "element %d", i);
    }
    free(in);
    free(got);
}

static ad_array *apply(ad_function function, const ad_array *x) {
    const ad_operand operands[] = {{x}, {.scalar = ad_float(1.25)}, {.scalar = ad_float(3)}};
    return MUST(ad_apply(function, function_arity(function), operands));
}

static bool is_tested(ad_function function, ad_dtype dtype) {
    return backend_is("sim") ? function == AD_SIN : function_dtype(function, dtype) == dtype;
}

/* Reversed, each element has other neighbours, and the remainder holds other elements. */
TEST_EACH(an_elements_bits_do_not_depend_on_its_place, 2) {
    const ad_dtype dtype = _i ? AD_FLOAT64 : AD_FLOAT32;
    ad_array *x = ad_binary_scalar(AD_POW, eighths(dtype), ad_int(7)); /* small, and huge */
    ad_array *reversed = ad_flip(x, 0);
    for (ad_function f = AD_NEGATIVE; f < FUNCTION_END; f++) {
        if (!is_tested(f, dtype)) continue;
        ad_array *y = apply(f, x);
        char *forward = download(y), *backward = download(ad_flip(apply(f, reversed), 0));
        ck_assert_msg(memcmp(forward, backward, COUNT * ad_dtype_size(ad_dtype_of(y))) == 0, "%s",
                      function_name(f));
        free(forward);
        free(backward);
    }
}

TEST(bfloat16_is_float32_rounded_once) {
    ad_array *narrow = eighths(AD_BFLOAT16), *wide = eighths(AD_FLOAT32);
    for (ad_function f = AD_NEGATIVE; f < FUNCTION_END; f++) {
        const bool goes_by_width = f == AD_NEXTAFTER || f == AD_SORT_KEY || f == AD_TOTAL_ORDER_KEY;
        if (!is_tested(f, AD_BFLOAT16) || goes_by_width) continue;
        ad_array *y = apply(f, narrow), *rounded = ad_cast(apply(f, wide), ad_dtype_of(y));
        double *got = download(ad_cast(y, AD_FLOAT64)),
               *expected = download(ad_cast(rounded, AD_FLOAT64));
        for (int i = 0; i < COUNT; i++)
            if (got[i] != expected[i] && !(isnan(got[i]) && isnan(expected[i])))
                ck_abort_msg("%s gives %g, not %g", function_name(f), got[i], expected[i]);
        free(got);
        free(expected);
    }
}
