/* One vectorised loop over contiguous elements for every scalar function and cast. */
#pragma once

#include "rules/expr.h"

/* out[i] = f(a[i], b[i], c[i]) for i below `count`. Arguments that f lacks are not looked at. `out`
 * is exactly an argument or apart from them all. */
typedef void block_loop(void *out, const void *a, const void *b, const void *c, int64_t count);

block_loop *function_loop(ad_function function, ad_dtype arg_dtype);
block_loop *cast_loop(ad_dtype to, ad_dtype from);

/* The parts of function_loop() that have files of their own. */
block_loop *math_loop(ad_function function, ad_dtype arg_dtype);
block_loop *complex_loop(ad_function function); /* of complex128, or NULL if there is none */
block_loop *draw_loop(ad_function function);

/* Faster ways to the same bits as a plain loop over the scalar function, or NULL if there is none.
 */
block_loop *quick_function_loop(ad_function function, ad_dtype arg_dtype);
block_loop *quick_cast_loop(ad_dtype to, ad_dtype from);

/* These move bits, so they go by the element's size. The fill repeats a[0]. */
block_loop *copy_loop(size_t size);
block_loop *fill_loop(size_t size);

#define PLAIN_LOOP(name)                                                              \
    static void name(void *out, const void *a, __attribute__((unused)) const void *b, \
                     __attribute__((unused)) const void *c, int64_t count)
#define BLOCK_LOOP(name) VECTORISED PLAIN_LOOP(name)
