/* Cases for making, viewing, copying, multiplying and ordering arrays. */
#include "trial.h"

#include <stdio.h>

void creation_cases(trial *t) {
    ad_client *c = t->client;
    const ad_placement here = t->placement;
    exact(t, "alloc", ad_alloc(c, AD_FLOAT32, AD_SHAPE(33, 7), AD_COLUMN_MAJOR, here));
    exact(t, "full", ad_full(c, AD_COMPLEX64, AD_SHAPE(33, 7), ad_complex(1.5, -2), here));
    exact(t, "arange", ad_arange(c, AD_INT64, ad_int(-5), ad_int(900), ad_int(3), here));
}

void view_cases(trial *t) {
    ad_array *x = floats(t, AD_SHAPE(3, 40, 34));
    ad_array *permuted = ad_permute(x, 3, (int[]){2, 0, 1});
    exact(t, "permute", permuted);
    exact(t, "slice", ad_slice(x, 1, 37, 2, -3));
    exact(t, "index", ad_index(x, 2, -2));
    exact(t, "flip", ad_flip(x, 2));
    exact(t, "broadcast", ad_broadcast(x, AD_SHAPE(2, 3, 40, 34)));
    exact(t, "reinterpret", ad_reinterpret(x, AD_UINT8));
    exact(t, "reshape", ad_reshape(permuted, AD_SHAPE(17, -1), AD_COLUMN_MAJOR, AD_COPY_ALWAYS));
}

void copy_cases(trial *t) {
    ad_array *x = floats(t, AD_SHAPE(40, 34));
    for (ad_dtype dtype = AD_BOOL; dtype <= AD_COMPLEX128; dtype++) {
        char name[32];
        snprintf(name, sizeof name, "cast %s", ad_dtype_name(dtype));
        exact(t, name, ad_cast(x, dtype));
    }
    ad_array *moved = ad_to(x, AD_HOST + AD_DEVICE - t->placement);
    exact(t, "to", moved);
    exact(t, "transfer", after(ad_transfer(x, ad_flip(moved, 0)), &x));
    x = floats(t, AD_SHAPE(40, 34));
    exact(t, "assign", after(ad_assign(x, ad_flip(x, 1)), &x));
    x = floats(t, AD_SHAPE(40, 34));
    exact(t, "fill", after(ad_fill(ad_slice(x, 1, 1, AD_NONE, 2), ad_float(0.25)), &x));
}

/* Each dtype is another kernel of the library. Small integers keep 16-bit results exact. */
void product_cases(trial *t) {
    ad_array *a = floats(t, AD_SHAPE(2, 17, 24)), *b = floats(t, AD_SHAPE(24, 9));
    approximate(t, "matmul", ad_matmul(a, b));
    a = integers(t, AD_SHAPE(17, 24), -2, 2);
    b = integers(t, AD_SHAPE(24, 9), -2, 2);
    static const ad_dtype others[] = {AD_INT32, AD_FLOAT16, AD_BFLOAT16, AD_FLOAT64, AD_COMPLEX64};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        char name[32];
        snprintf(name, sizeof name, "matmul %s", ad_dtype_name(others[i]));
        exact(t, name, ad_matmul(ad_cast(a, others[i]), ad_cast(b, others[i])));
    }

    ad_array *image = floats(t, AD_SHAPE(2, 4, 9, 11)), *weight = floats(t, AD_SHAPE(6, 2, 3, 3));
    const ad_conv_options options = {.stride = {2, 1}, .pad_low = {1, 1}, .groups = 2};
    approximate(t, "conv", ad_conv_bias(image, weight, floats(t, AD_SHAPE(6)), &options));
}

/* Puts first what is nearer to zero, if `by_key`; otherwise compares in a way that has no key. */
static void sort_by_case(trial *t, const char *name, ad_array *x, bool by_key) {
    ad_expr *less = ad_expr_new();
    const ad_term left = ad_expr_left(less, 0), right = ad_expr_right(less, 0);
    const ad_term first =
        by_key ? ad_expr_unary(less, AD_ABS, left) : ad_expr_binary(less, AD_SUBTRACT, left, right);
    ad_expr_binary(less, AD_LESS, first,
                   by_key ? ad_expr_unary(less, AD_ABS, right) : ad_expr_constant(less, ad_int(0)));
    ad_array *sorted;
    exact(t, name, after(ad_sort_by(1, &x, less, -1, AD_ASCENDING, &sorted), &sorted));
    ad_expr_free(less);
}

/* Short, middling and long rows each have a kernel of their own. */
void ordering_cases(trial *t) {
    ad_array *x = floats(t, AD_SHAPE(30, 500)), *ties = integers(t, AD_SHAPE(30, 500), -9, 9);
    ad_array *line = floats(t, AD_SHAPE(70000)), *results[2];
    exact(t, "sort short", ad_sort(x, 0, AD_ASCENDING));
    exact(t, "sort", ad_sort(x, 1, AD_DESCENDING));
    ad_array *sorted = ad_sort(line, 0, AD_ASCENDING);
    exact(t, "sort long", sorted);
    exact(t, "argsort", ad_argsort(ties, 1, AD_ASCENDING));
    exact(t, "sort_together",
          after(ad_sort_together(2, (ad_array *[]){ties, x}, 1, 1, AD_ASCENDING, results),
                &results[1]));
    sort_by_case(t, "sort_by key", ties, true);
    sort_by_case(t, "sort_by", ties, false);
    exact(t, "topk", after(ad_topk(x, 7, 1, AD_DESCENDING, NULL, results), results));
    exact(t, "topk long", after(ad_topk(line, 50, 0, AD_ASCENDING, results, NULL), results));
    approximate(t, "median", ad_median(x, 1, AD_NAN_PROPAGATE));
    approximate(t, "quantile", ad_quantile(line, 0.3, 0, AD_NAN_SKIP));
    exact(t, "searchsorted", ad_searchsorted(sorted, x, AD_SIDE_LEFT));
}
