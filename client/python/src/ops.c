/* The library's ops, each with its C parameters. The package's modules give them their public
 * signatures. */
#include "core.h"

/* ---- Making arrays. The first two arguments say where. ------------------------------------- */

typedef struct home {
    ad_client *client;
    ad_placement placement;
    ad_dtype dtype;
} home;

#define PARSE_HOME(op, h, format, ...) \
    PARSE(op, "Cit" format, &h.client, &h.placement, &h.dtype, __VA_ARGS__)

BINDING(alloc) {
    connection *owner;
    home h;
    ad_shape shape;
    ad_order order;
    if (!PARSE_HOME("zeros", h, "so", &shape, &order)) return NULL;
    return CALL_TO_ARRAY(owner, ad_alloc(h.client, h.dtype, shape, order, h.placement));
}

BINDING(full) {
    connection *owner;
    home h;
    ad_shape shape;
    ad_scalar value;
    if (!PARSE_HOME("full", h, "sv", &shape, &value)) return NULL;
    return CALL_TO_ARRAY(owner, ad_full(h.client, h.dtype, shape, value, h.placement));
}

BINDING(arange) {
    connection *owner;
    home h;
    ad_scalar start, stop, step;
    if (!PARSE_HOME("arange", h, "vvv", &start, &stop, &step)) return NULL;
    return CALL_TO_ARRAY(owner, ad_arange(h.client, h.dtype, start, stop, step, h.placement));
}

BINDING(linspace) {
    connection *owner;
    home h;
    ad_scalar start, stop;
    int64_t length;
    bool endpoint;
    if (!PARSE_HOME("linspace", h, "vvlb", &start, &stop, &length, &endpoint)) return NULL;
    return CALL_TO_ARRAY(
        owner, ad_linspace(h.client, h.dtype, start, stop, length, endpoint, h.placement));
}

BINDING(eye) {
    connection *owner;
    home h;
    int64_t rows, columns, k;
    if (!PARSE_HOME("eye", h, "lll", &rows, &columns, &k)) return NULL;
    return CALL_TO_ARRAY(owner, ad_eye(h.client, h.dtype, rows, columns, k, h.placement));
}

BINDING(random_floats) {
    connection *owner;
    home h;
    ad_shape shape;
    ad_random state;
    bool normal;
    if (!PARSE_HOME("random", h, "suub", &shape, &state.seed, &state.position, &normal))
        return NULL;
    return CALL_TO_ARRAY(owner, (normal ? ad_random_normal : ad_random_uniform)(
                                    h.client, &state, h.dtype, shape, h.placement));
}

BINDING(random_integers) {
    connection *owner;
    home h;
    ad_shape shape;
    ad_random state;
    ad_scalar low, high;
    if (!PARSE_HOME("integers", h, "suuvv", &shape, &state.seed, &state.position, &low, &high))
        return NULL;
    return CALL_TO_ARRAY(
        owner, ad_random_integers(h.client, &state, h.dtype, shape, low, high, h.placement));
}

/* ---- Views and copies ---------------------------------------------------------------------- */

/* Binds ad_NAME(x, argument). */
#define WITH_ONE(name, op, type, letter)                        \
    BINDING(name) {                                             \
        connection *owner;                                      \
        ad_array *x;                                            \
        type argument;                                          \
        if (!PARSE(op, "A" letter, &x, &argument)) return NULL; \
        return CALL_TO_ARRAY(owner, ad_##name(x, argument));    \
    }

/* Binds ad_NAME(x, first, second). */
#define WITH_TWO(name, op, first_type, second_type, letters)           \
    BINDING(name) {                                                    \
        connection *owner;                                             \
        ad_array *x;                                                   \
        first_type first;                                              \
        second_type second;                                            \
        if (!PARSE(op, "A" letters, &x, &first, &second)) return NULL; \
        return CALL_TO_ARRAY(owner, ad_##name(x, first, second));      \
    }

WITH_ONE(flip, "flip", int, "i")
WITH_ONE(broadcast, "broadcast_to", ad_shape, "s")
WITH_ONE(reinterpret, "reinterpret", ad_dtype, "t")
WITH_ONE(cast, "astype", ad_dtype, "t")
WITH_ONE(copy, "copy", ad_order, "o")

BINDING(permute) {
    connection *owner;
    ad_array *x;
    ad_shape given;
    int axes[AD_MAX_RANK];
    if (!PARSE("permute_dims", "As", &x, &given)) return NULL;
    for (int i = 0; i < given.rank; i++)
        axes[i] = clamp_to_int(given.dim[i]);
    return CALL_TO_ARRAY(owner, ad_permute(x, given.rank, axes));
}

/* ---- Joining, padding and repeating -------------------------------------------------------- */

static PyObject *join(const char *op, ad_array *(*call)(int, ad_array *const *, int),
                      PyObject *const *args, Py_ssize_t count) {
    connection *owner;
    array_list arrays;
    int axis;
    if (!PARSE(op, "Li", &arrays, &axis)) return NULL;
    PyObject *joined = CALL_TO_ARRAY(owner, call(arrays.count, arrays.handles, axis));
    array_list_free(&arrays);
    return joined;
}

BINDING(concat) {
    return join("concat", ad_concat, args, count);
}

BINDING(stack) {
    return join("stack", ad_stack, args, count);
}

BINDING(pad) {
    connection *owner;
    ad_array *x;
    ad_shape low, high;
    ad_pad_mode mode;
    ad_scalar value;
    if (!PARSE("pad", "Assiv", &x, &low, &high, &mode, &value)) return NULL;
    return CALL_TO_ARRAY(owner, ad_pad(x, low, high, mode, value));
}

WITH_TWO(roll, "roll", int64_t, int, "li")
WITH_TWO(repeat, "repeat", int64_t, int, "li")
WITH_TWO(repeat_each, "repeat", ad_array *, int, "Ai")
WITH_ONE(tile, "tile", ad_shape, "s")
WITH_ONE(tril, "tril", int64_t, "l")
WITH_ONE(triu, "triu", int64_t, "l")

/* ---- Products and vision. Spatial options come as tuples of up to three. ------------------- */

WITH_TWO(matmul_with, "matmul", ad_array *, ad_precision, "Ai")
WITH_TWO(resize, "resize", ad_shape, ad_resize_mode, "si")

typedef struct window {
    ad_shape stride, dilation, low, high;
} window;

#define WINDOW_POINTERS(w) &w.stride, &w.dilation, &w.low, &w.high
#define SPATIAL(shape) \
    { (shape).dim[0], (shape).dim[1], (shape).dim[2] }

static ad_conv_options conv_options(const window *w, int64_t groups, bool flip,
                                    ad_precision precision) {
    return (ad_conv_options){
        SPATIAL(w->stride), SPATIAL(w->dilation), SPATIAL(w->low), SPATIAL(w->high), groups, flip,
        precision};
}

BINDING(conv) {
    connection *owner;
    ad_array *x, *weight, *bias;
    window w;
    int64_t groups;
    bool flip;
    ad_precision precision;
    if (!PARSE("conv", "AAasssslbi", &x, &weight, &bias, WINDOW_POINTERS(w), &groups, &flip,
               &precision))
        return NULL;
    const ad_conv_options options = conv_options(&w, groups, flip, precision);
    return CALL_TO_ARRAY(owner, bias ? ad_conv_bias(x, weight, bias, &options)
                                     : ad_conv(x, weight, &options));
}

BINDING(conv_transpose) {
    connection *owner;
    ad_array *x, *weight;
    window w;
    ad_shape extra;
    int64_t groups;
    bool flip;
    ad_precision precision;
    if (!PARSE("conv_transpose", "AAssssslbi", &x, &weight, WINDOW_POINTERS(w), &extra, &groups,
               &flip, &precision))
        return NULL;
    const ad_conv_options options = conv_options(&w, groups, flip, precision);
    return CALL_TO_ARRAY(owner, ad_conv_transpose(x, weight, &options, extra.dim));
}

BINDING(pool) {
    connection *owner;
    ad_array *x;
    ad_shape size;
    window w;
    bool averages, skip_padding;
    if (!PARSE("pool", "Asssssbb", &x, &size, WINDOW_POINTERS(w), &averages, &skip_padding))
        return NULL;
    const ad_pool_options options = {SPATIAL(size),  SPATIAL(w.stride), SPATIAL(w.dilation),
                                     SPATIAL(w.low), SPATIAL(w.high),   skip_padding};
    return CALL_TO_ARRAY(owner, (averages ? ad_avg_pool : ad_max_pool)(x, &options));
}

/* ---- Ordering ------------------------------------------------------------------------------ */

WITH_TWO(sort, "sort", int, ad_direction, "ii")
WITH_TWO(argsort, "argsort", int, ad_direction, "ii")
WITH_TWO(median, "median", int, ad_nan_policy, "ii")
WITH_TWO(searchsorted, "searchsorted", ad_array *, ad_side, "Ai")

BINDING(quantile) {
    connection *owner;
    ad_array *x;
    double q;
    int axis;
    ad_nan_policy nans;
    if (!PARSE("quantile", "Adii", &x, &q, &axis, &nans)) return NULL;
    return CALL_TO_ARRAY(owner, ad_quantile(x, q, axis, nans));
}

BINDING(topk) {
    connection *owner;
    ad_array *x, *results[2];
    int64_t k;
    int axis;
    bool largest;
    if (!PARSE("topk", "Alib", &x, &k, &axis, &largest) ||
        !CALL(
            ad_topk(x, k, axis, largest ? AD_DESCENDING : AD_ASCENDING, &results[0], &results[1])))
        return NULL;
    return arrays_wrap(owner, 2, results);
}

/* ---- Reductions ---------------------------------------------------------------------------- */

// clang-format off
static const char *const reductions[] = {
    [AD_SUM] = "sum",   [AD_PROD] = "prod", [AD_MIN] = "min", [AD_ARGMIN] = "argmin",
    [AD_MEAN] = "mean", [AD_VAR] = "var",   [AD_MAX] = "max", [AD_ARGMAX] = "argmax",
    [AD_STD] = "std",   [AD_ANY] = "any",   [AD_ALL] = "all", [AD_COUNT_NONZERO] = "count_nonzero",
};
// clang-format on

/* reduce(name, x, axes, keepdims, dtype, correction) */
BINDING(reduce) {
    connection *owner;
    const char *name;
    ad_array *x;
    ad_axes axes;
    ad_reduce_options o = {0};
    if (!parse("reduce", args, count > 0, &owner, "n", &name) ||
        !parse(name, args + 1, count - 1, &owner, "Axbtd", &x, &axes, &o.keepdims, &o.dtype,
               &o.correction))
        return NULL;
    ad_reduction reduction = AD_SUM;
    while (reduction <= AD_COUNT_NONZERO && strcmp(name, reductions[reduction]) != 0)
        reduction++;
    return CALL_TO_ARRAY(owner, ad_reduce(reduction, x, axes, &o));
}

BINDING(cumulate) {
    connection *owner;
    ad_array *x;
    int axis;
    ad_reduce_options o = {0};
    bool multiplies;
    if (!PARSE("cumulate", "Aitbb", &x, &axis, &o.dtype, &o.include_initial, &multiplies))
        return NULL;
    return CALL_TO_ARRAY(owner, (multiplies ? ad_cumulative_prod : ad_cumulative_sum)(x, axis, &o));
}

WITH_ONE(softmax, "softmax", ad_axes, "x")
WITH_ONE(log_softmax, "log_softmax", ad_axes, "x")
WITH_TWO(layer_norm, "layer_norm", ad_axes, double, "xd")
WITH_TWO(l2_normalize, "l2_normalize", ad_axes, double, "xd")

/* ---- Indexing by arrays, and counting ------------------------------------------------------ */

WITH_TWO(take, "take", ad_array *, int, "Ai")
WITH_TWO(take_along_axis, "take_along_axis", ad_array *, int, "Ai")
WITH_TWO(gather_masked, "index", int, ad_array *, "iA")
WITH_ONE(bincount, "bincount", int64_t, "l")
WITH_TWO(bincount_weighted, "bincount", ad_array *, int64_t, "Al")

BINDING(gather) {
    connection *owner;
    ad_array *x;
    int axis;
    array_list indices;
    if (!PARSE("index", "AiL", &x, &axis, &indices)) return NULL;
    PyObject *picked = CALL_TO_ARRAY(owner, ad_gather(x, axis, indices.count, indices.handles));
    array_list_free(&indices);
    return picked;
}

BINDING(scatter) {
    connection *owner;
    ad_array *x, *value;
    int axis;
    array_list indices;
    bool adds;
    if (!PARSE("assign", "AiLAb", &x, &axis, &indices, &value, &adds)) return NULL;
    PyObject *done = CALL_TO_NONE(
        (adds ? ad_scatter_add : ad_scatter)(x, axis, indices.count, indices.handles, value));
    array_list_free(&indices);
    return done;
}

BINDING(scatter_masked) {
    connection *owner;
    ad_array *x, *mask, *value;
    int axis;
    if (!PARSE("assign", "AiAA", &x, &axis, &mask, &value)) return NULL;
    return CALL_TO_NONE(ad_scatter_masked(x, axis, mask, value));
}

BINDING(nonzero) {
    connection *owner;
    ad_array *x;
    return PARSE("nonzero", "A", &x) ? CALL_TO_ARRAY(owner, ad_nonzero(x)) : NULL;
}

/* unique(x, indices, inverse, counts) gives the values, then those of the three that are wanted. */
BINDING(unique) {
    connection *owner;
    ad_array *x, *results[4], **optional[3];
    bool wanted[3];
    if (!PARSE("unique", "Abbb", &x, &wanted[0], &wanted[1], &wanted[2])) return NULL;
    int length = 1;
    for (int i = 0; i < 3; i++)
        optional[i] = wanted[i] ? &results[length++] : NULL;
    if (!CALL(ad_unique(x, &results[0], optional[0], optional[1], optional[2]))) return NULL;
    return arrays_wrap(owner, length, results);
}

BINDING(histogram) {
    connection *owner;
    ad_array *x;
    int64_t bins;
    double low, high;
    if (!PARSE("histogram", "Aldd", &x, &bins, &low, &high)) return NULL;
    return CALL_TO_ARRAY(owner, ad_histogram(x, bins, low, high));
}

// clang-format off
PyMethodDef op_methods[] = {
    METHOD(alloc), METHOD(full), METHOD(arange), METHOD(linspace), METHOD(eye),
    METHOD(random_floats), METHOD(random_integers),
    METHOD(flip), METHOD(broadcast), METHOD(reinterpret), METHOD(cast), METHOD(copy),
    METHOD(permute),
    METHOD(concat), METHOD(stack), METHOD(pad), METHOD(roll), METHOD(repeat), METHOD(repeat_each),
    METHOD(tile), METHOD(tril), METHOD(triu),
    METHOD(matmul_with), METHOD(resize), METHOD(conv), METHOD(conv_transpose), METHOD(pool),
    METHOD(sort), METHOD(argsort), METHOD(median), METHOD(searchsorted), METHOD(quantile),
    METHOD(topk),
    METHOD(reduce), METHOD(cumulate), METHOD(softmax), METHOD(log_softmax), METHOD(layer_norm),
    METHOD(l2_normalize),
    METHOD(take), METHOD(take_along_axis), METHOD(gather_masked), METHOD(bincount),
    METHOD(bincount_weighted), METHOD(gather), METHOD(scatter), METHOD(scatter_masked),
    METHOD(nonzero), METHOD(unique), METHOD(histogram),
    {0},
};
// clang-format on
