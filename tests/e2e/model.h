/* A naive model of arrays, which shares no code or method with the daemon. A view is a plain list
 * of its elements' addresses, so the model has no strides to get wrong. */
#pragma once

#include "daemon.h"

typedef struct model {
    ad_array *array; /* the real thing */
    ad_dtype dtype;
    ad_shape shape;
    int64_t size;
    unsigned char **at; /* each element, in row-major order */
} model;

/* Frees every model and releases every array made since the last call. */
void models_reset(void);

int64_t shape_size(ad_shape shape);
void unravel(int64_t flat, ad_shape shape, int64_t *index); /* row-major */
int64_t ravel(const int64_t *index, ad_shape shape);

/* A model with memory of its own, all zeros, that stands for `array`. */
model model_dense(ad_array *array, ad_dtype dtype, ad_shape shape);

/* Values are small whole numbers, which every dtype holds exactly. */
double _Complex model_get(const model *m, int64_t flat);
void model_set(const model *m, int64_t flat, double _Complex value);

/* A new array of random values in [low, high]; an unsigned dtype's are clamped at 0. */
model model_random(rng *r, ad_dtype dtype, ad_shape shape, ad_placement placement, int low,
                   int high);

/* Each makes the same view of the real array and of the model. */
model model_slice(const model *m, int axis, int64_t start, int64_t stop, int64_t step);
model model_index(const model *m, int axis, int64_t index);
model model_flip(const model *m, int axis);
model model_permute(const model *m, const int *axes);
model model_broadcast(const model *m, ad_shape shape);

/* These two give false if the daemon says NEEDS_COPY, and assert that it is right either way. */
bool model_reshape(const model *m, ad_shape shape, ad_order order, model *out);
bool model_reinterpret(const model *m, ad_dtype dtype, model *out);

/* Random values of this shape, reached through a random chain of views of a larger array. */
model model_disguised(rng *r, ad_dtype dtype, ad_shape shape, ad_placement placement, int low,
                      int high);

/* Asserts that the real array has the model's dtype, shape and bytes. */
void model_check(const model *m, const char *what);

/* The same by value, so that the sign of a zero does not count. */
void model_check_values(const model *m, const char *what);
