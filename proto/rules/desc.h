/* The one flat description of an array or of any view of it. It holds no address. */
#pragma once

#include "rules/dtype.h"

/* Element (i, j, ...) is at offset + i * stride[0] + j * stride[1] + ... in its storage, counted
 * in elements. Entries past `rank` are unspecified. The product of the non-zero lengths is at most
 * MAX_ELEMENTS, so arithmetic on a checked description cannot overflow. */
typedef struct array_desc {
    ad_dtype dtype;
    ad_placement placement;
    bool read_only;
    int rank;
    int64_t offset;
    int64_t dim[AD_MAX_RANK];
    int64_t stride[AD_MAX_RANK];
} array_desc;

#define AXIS_BIT(axis) (UINT32_C(1) << (axis)) /* for sets of axes */

/* Refuses a rank or an element count past its limit, and negative lengths. */
ad_status shape_check(int rank, const int64_t *dim, ad_error *err);

/* Describes a new, dense array of a checked shape. */
void desc_dense(array_desc *out, ad_dtype dtype, ad_placement placement, int rank,
                const int64_t *dim, ad_order order);

int64_t desc_size(const array_desc *desc); /* elements */
size_t desc_bytes(const array_desc *desc); /* of a dense copy */
ad_shape desc_shape(const array_desc *desc);
short_text desc_shape_text(const array_desc *desc);
bool desc_same_shape(const array_desc *a, const array_desc *b);
bool desc_same_view(const array_desc *a, const array_desc *b); /* if they are of one storage */
bool desc_is_dense(const array_desc *desc);                    /* row-major, with no gaps */

/* Whether two indices lead to one element. Only a broadcast can make such a view. */
bool desc_overlaps_itself(const array_desc *desc);

/* The bytes of its storage that a non-empty array lies within: [*low, *high). */
void desc_extent(const array_desc *desc, int64_t *low, int64_t *high);

/* Whether a description from outside, with a checked shape, keeps within `bytes` of storage. */
bool desc_fits(const array_desc *desc, size_t bytes);

/* Turns a possibly negative axis into one in [0, rank). */
ad_status axis_resolve(int64_t axis, int rank, int *out, ad_error *err);

/* The transforms below work in place and take arguments that are already checked. */

/* Keeps `count` elements of `axis`: start, start + step, ... */
void desc_narrow(array_desc *desc, int axis, int64_t start, int64_t count, int64_t step);
void desc_flip(array_desc *desc, int axis);
void desc_drop_axis(array_desc *desc, int axis);         /* keeps its element 0 */
void desc_insert_axis(array_desc *desc, int axis);       /* of length 1; needs rank < AD_MAX_RANK */
void desc_move_axis(array_desc *desc, int from, int to); /* the others keep their order */
void desc_reverse_axes(array_desc *desc);

/* Broadcasts to a shape, first dropping surplus leading axes of length 1. Returns -1, or else the
 * axis of `desc` that does not fit, and then leaves `desc` alone. */
int desc_broadcast(array_desc *desc, int rank, const int64_t *dim);

/* Reshapes in row-major order to a shape of the same size. Returns -1, or else an axis that
 * strides cannot merge with the next one longer than 1, and then leaves `desc` alone. */
int desc_reshape(array_desc *desc, int rank, const int64_t *dim);
