#include "model.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>

#define MAX_OWNED 4096

static struct {
    void *memory[MAX_OWNED];
    ad_array *arrays[MAX_OWNED];
    int memory_count, array_count;
} owned;

void models_reset(void) {
    while (owned.memory_count > 0)
        free(owned.memory[--owned.memory_count]);
    while (owned.array_count > 0)
        ad_release(owned.arrays[--owned.array_count]);
}

static void *allocate(int64_t count, size_t size) {
    ck_assert_int_lt(owned.memory_count, MAX_OWNED);
    return owned.memory[owned.memory_count++] = calloc((size_t)count + 1, size);
}

int64_t shape_size(ad_shape shape) {
    int64_t size = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        size *= shape.dim[axis];
    return size;
}

void unravel(int64_t flat, ad_shape shape, int64_t *index) {
    for (int axis = shape.rank - 1; axis >= 0; flat /= shape.dim[axis--])
        index[axis] = flat % shape.dim[axis];
}

int64_t ravel(const int64_t *index, ad_shape shape) {
    int64_t flat = 0;
    for (int axis = 0; axis < shape.rank; axis++)
        flat = flat * shape.dim[axis] + index[axis];
    return flat;
}

static model blank(ad_array *array, ad_dtype dtype, ad_shape shape) {
    ck_assert_int_lt(owned.array_count, MAX_OWNED);
    owned.arrays[owned.array_count++] = MUST(array);
    const int64_t size = shape_size(shape);
    return (model){array, dtype, shape, size, allocate(size, sizeof(unsigned char *))};
}

/* Memory is aligned to 16 bytes, as the daemon's is, so alignment can be judged by address. */
model model_dense(ad_array *array, ad_dtype dtype, ad_shape shape) {
    const model m = blank(array, dtype, shape);
    unsigned char *memory = allocate(m.size, ad_dtype_size(dtype));
    for (int64_t i = 0; i < m.size; i++)
        m.at[i] = memory + i * (int64_t)ad_dtype_size(dtype);
    return m;
}

/* A 16-bit float with `bits` of mantissa, by its definition. Only zero and normal numbers arise. */
static double half_value(uint16_t half, int bits) {
    const int bias = (1 << (14 - bits)) - 1, exponent = (half & 0x7fff) >> bits;
    const double magnitude =
        exponent ? ldexp((1 << bits) + (half & ((1 << bits) - 1)), exponent - bias - bits) : 0;
    return half >> 15 ? -magnitude : magnitude;
}

static uint16_t half_bits(double value, int bits) {
    if (value == 0) return 0;
    int exponent;
    const int mantissa = (int)nearbyint(ldexp(frexp(fabs(value), &exponent), bits + 1));
    const int bias = (1 << (14 - bits)) - 1;
    return (uint16_t)((value < 0) << 15 | (((exponent - 2 + bias) << bits) + mantissa));
}

#define PLAIN_TYPES(X)                             \
    X(AD_INT8, int8_t, int64_t)                    \
    X(AD_INT16, int16_t, int64_t)                  \
    X(AD_INT32, int32_t, int64_t)                  \
    X(AD_INT64, int64_t, int64_t)                  \
    X(AD_UINT8, uint8_t, int64_t)                  \
    X(AD_UINT16, uint16_t, int64_t)                \
    X(AD_UINT32, uint32_t, int64_t)                \
    X(AD_UINT64, uint64_t, int64_t)                \
    X(AD_FLOAT32, float, double)                   \
    X(AD_FLOAT64, double, double)                  \
    X(AD_COMPLEX64, float complex, double complex) \
    X(AD_COMPLEX128, double complex, double complex)

static double complex value_at(const void *at, ad_dtype dtype) {
    switch (dtype) {
#define GET(code, type, wide) \
    case code: return (double complex) * (const type *)at;
        PLAIN_TYPES(GET)
    case AD_BOOL: return *(const uint8_t *)at != 0;
    default: return half_value(*(const uint16_t *)at, dtype == AD_FLOAT16 ? 10 : 7);
    }
}

double complex model_get(const model *m, int64_t flat) {
    return value_at(m->at[flat], m->dtype);
}

void model_set(const model *m, int64_t flat, double complex value) {
    void *at = m->at[flat];
    switch (m->dtype) {
#define SET(code, type, wide) \
    case code: *(type *)at = (type)(wide)value; break;
        PLAIN_TYPES(SET)
    case AD_BOOL: *(uint8_t *)at = value != 0; break;
    default: *(uint16_t *)at = half_bits(creal(value), m->dtype == AD_FLOAT16 ? 10 : 7);
    }
}

model model_random(rng *r, ad_dtype dtype, ad_shape shape, ad_placement placement, int low,
                   int high) {
    if (dtype == AD_BOOL || (dtype >= AD_UINT8 && dtype <= AD_UINT64)) low = low < 0 ? 0 : low;
    const model m =
        model_dense(ad_alloc(client(), dtype, shape, AD_ROW_MAJOR, placement), dtype, shape);
    for (int64_t i = 0; i < m.size; i++) {
        const double real = (double)rng_range(r, low, high);
        model_set(&m, i, dtype >= AD_COMPLEX64 ? real + (double)rng_range(r, low, high) * I : real);
    }
    OK(ad_write(m.array, m.size ? m.at[0] : NULL, (size_t)m.size * ad_dtype_size(dtype)));
    return m;
}

/* The view whose index i along `axis` is picks[i]. */
static model pick(const model *m, ad_array *array, int axis, const int64_t *picks, int64_t count) {
    ad_shape shape = m->shape;
    shape.dim[axis] = count;
    const model view = blank(array, m->dtype, shape);
    for (int64_t i = 0, index[AD_MAX_RANK] = {0}; i < view.size; i++) {
        unravel(i, shape, index);
        index[axis] = picks[index[axis]];
        view.at[i] = m->at[ravel(index, m->shape)];
    }
    return view;
}

static model pick_range(const model *m, ad_array *array, int axis, int64_t start, int64_t stop,
                        int64_t step) {
    const int64_t length = m->shape.dim[axis];
    int64_t *picks = allocate(length, sizeof *picks), count = 0;
    int64_t at = start == AD_NONE ? (step > 0 ? 0 : length - 1)
                 : start < 0      ? start + length
                                  : start;
    const int64_t end = stop == AD_NONE ? (step > 0 ? length : -1)
                        : stop < 0      ? stop + length
                                        : stop;
    if (step > 0 && at < 0) at = 0;
    if (step < 0 && at >= length) at = length - 1;
    for (; at >= 0 && at < length && (step > 0 ? at < end : at > end); at += step)
        picks[count++] = at;
    return pick(m, array, axis, picks, count);
}

model model_slice(const model *m, int axis, int64_t start, int64_t stop, int64_t step) {
    return pick_range(m, ad_slice(m->array, axis, start, stop, step), axis, start, stop, step);
}

model model_flip(const model *m, int axis) {
    return pick_range(m, ad_flip(m->array, axis), axis, AD_NONE, AD_NONE, -1);
}

model model_index(const model *m, int axis, int64_t index) {
    const int64_t from_start = index < 0 ? index + m->shape.dim[axis] : index;
    model view = pick(m, ad_index(m->array, axis, index), axis, &from_start, 1);
    for (view.shape.rank--; axis < view.shape.rank; axis++)
        view.shape.dim[axis] = view.shape.dim[axis + 1];
    return view;
}

model model_permute(const model *m, const int *axes) {
    ad_shape shape = m->shape;
    for (int i = 0; i < shape.rank; i++)
        shape.dim[i] = m->shape.dim[axes[i]];
    const model view = blank(ad_permute(m->array, shape.rank, axes), m->dtype, shape);
    for (int64_t i = 0, index[AD_MAX_RANK], old[AD_MAX_RANK] = {0}; i < view.size; i++) {
        unravel(i, shape, index);
        for (int axis = 0; axis < shape.rank; axis++)
            old[axes[axis]] = index[axis];
        view.at[i] = m->at[ravel(old, m->shape)];
    }
    return view;
}

model model_broadcast(const model *m, ad_shape shape) {
    const model view = blank(ad_broadcast(m->array, shape), m->dtype, shape);
    for (int64_t i = 0, index[AD_MAX_RANK] = {0}; i < view.size; i++) {
        unravel(i, shape, index);
        int64_t *old = index + shape.rank - m->shape.rank;
        for (int axis = 0; axis < m->shape.rank; axis++)
            old[axis] %= m->shape.dim[axis];
        view.at[i] = m->at[ravel(old, m->shape)];
    }
    return view;
}

/* The row-major position of the element that comes `position`th in `order`. */
static int64_t in_order(int64_t position, ad_shape shape, ad_order order) {
    if (order == AD_ROW_MAJOR) return position;
    int64_t index[AD_MAX_RANK];
    for (int axis = 0; axis < shape.rank; position /= shape.dim[axis++])
        index[axis] = position % shape.dim[axis];
    return ravel(index, shape);
}

/* Whether some strides lead to exactly these addresses. */
static bool is_strided(unsigned char *const *at, ad_shape shape) {
    for (int64_t i = 0, index[AD_MAX_RANK]; i < shape_size(shape); i++) {
        unravel(i, shape, index);
        int64_t offset = 0, unit = 1;
        for (int axis = shape.rank - 1; axis >= 0; unit *= shape.dim[axis--])
            if (index[axis] > 0) offset += index[axis] * (at[unit] - at[0]);
        if (at[i] - at[0] != offset) return false;
    }
    return true;
}

static bool settle_view(ad_array *array, bool possible, ad_dtype dtype, ad_shape shape,
                        unsigned char **at, model *out) {
    if (!possible) {
        REFUSED(array, AD_NEEDS_COPY);
        return false;
    }
    *out = blank(array, dtype, shape);
    out->at = at;
    return true;
}

bool model_reshape(const model *m, ad_shape shape, ad_order order, model *out) {
    unsigned char **at = allocate(m->size, sizeof(unsigned char *));
    for (int64_t i = 0; i < m->size; i++)
        at[in_order(i, shape, order)] = m->at[in_order(i, m->shape, order)];
    return settle_view(ad_reshape(m->array, shape, order, AD_COPY_NEVER), is_strided(at, shape),
                       m->dtype, shape, at, out);
}

/* The last axis must hold a whole number of the new elements. */
bool model_reinterpret(const model *m, ad_dtype dtype, model *out) {
    const int64_t from = (int64_t)ad_dtype_size(m->dtype), to = (int64_t)ad_dtype_size(dtype);
    ad_shape shape = m->shape;
    bool possible = true;
    if (from != to) {
        const int64_t length = shape.dim[shape.rank - 1];
        shape.dim[shape.rank - 1] = length * from / to;
        for (int64_t i = 0; i < m->size; i++)
            possible &= i % length ? m->at[i] == m->at[i - 1] + from
                                   : (uintptr_t)m->at[i] % (uintptr_t)to == 0;
    }
    unsigned char **at = allocate(shape_size(shape), sizeof(unsigned char *));
    for (int64_t i = 0; i < shape_size(shape); i++)
        at[i] = m->at[i * to / from] + i * to % from;
    return settle_view(ad_reinterpret(m->array, dtype), possible, dtype, shape, at, out);
}

model model_disguised(rng *r, ad_dtype dtype, ad_shape shape, ad_placement placement, int low,
                      int high) {
    int order[AD_MAX_RANK] = {0}, back[AD_MAX_RANK];
    const bool shuffled = rng_range(r, 0, 1);
    for (int i = 0; i < shape.rank; i++) {
        const int64_t other = shuffled ? rng_range(r, 0, i) : i;
        order[i] = order[other];
        order[other] = i;
    }
    int64_t step[AD_MAX_RANK], skip[AD_MAX_RANK]; /* a step of 0 is a broadcast */
    ad_shape larger = shape;
    for (int i = 0; i < shape.rank; i++) {
        static const int steps[] = {1, 1, 1, 1, 1, 1, 2, -1, -2, 0};
        step[i] = steps[rng_range(r, 0, LENGTH_OF(steps) - 1)];
        skip[i] = rng_range(r, 0, 2) == 0;
        larger.dim[i] = skip[i] + (step[i] ? shape.dim[order[i]] * llabs(step[i]) : 1);
        back[order[i]] = i;
    }
    model m = model_random(r, dtype, larger, placement, low, high);
    for (int i = 0; i < shape.rank; i++) {
        m = model_slice(&m, i, skip[i], AD_NONE, step[i] ? llabs(step[i]) : 1);
        if (step[i] < 0) m = model_flip(&m, i);
    }
    m = model_permute(&m, back);
    return model_broadcast(&m, shape);
}

static void check(const model *m, const char *what, bool by_value) {
    const size_t size = ad_dtype_size(m->dtype);
    ck_assert_msg(ad_dtype_of(m->array) == m->dtype, "%s: it is %s, not %s", what,
                  ad_dtype_name(ad_dtype_of(m->array)), ad_dtype_name(m->dtype));
    ASSERT_SHAPE(m->array, m->shape);
    unsigned char *got = download(m->array);
    for (int64_t i = 0; i < m->size; i++) {
        const unsigned char *element = got + (size_t)i * size;
        if (by_value ? value_at(element, m->dtype) == model_get(m, i)
                     : memcmp(element, m->at[i], size) == 0)
            continue;
        ck_abort_msg("%s: %s element %lld is %g, not %g", what, ad_dtype_name(m->dtype),
                     (long long)i, creal(value_at(element, m->dtype)), creal(model_get(m, i)));
    }
    free(got);
}

void model_check(const model *m, const char *what) {
    check(m, what, false);
}

void model_check_values(const model *m, const char *what) {
    check(m, what, true);
}
