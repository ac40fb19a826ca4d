#include "rules/desc.h"

#include <inttypes.h>
#include <string.h>

#include "rules/bounds.h"

ad_status shape_check(int rank, const int64_t *dim, ad_error *err) {
    if (rank < 0) return fail(err, AD_INVALID_ARGUMENT, "the rank is %d.", rank);
    if (rank > AD_MAX_RANK)
        return fail(err, AD_LIMIT_EXCEEDED, "rank %d is past the limit of %d axes.", rank,
                    AD_MAX_RANK);
    int64_t size = 1;
    for (int axis = 0; axis < rank; axis++) {
        if (dim[axis] < 0)
            return fail(err, AD_INVALID_ARGUMENT, "axis %d of shape %s has a negative length.",
                        axis, shape_text(rank, dim).text);
        if (dim[axis] > 0 &&
            (__builtin_mul_overflow(size, dim[axis], &size) || size > MAX_ELEMENTS))
            return fail(err, AD_LIMIT_EXCEEDED, "shape %s is past the limit of 2^40 elements.",
                        shape_text(rank, dim).text);
    }
    return AD_OK;
}

void desc_dense(array_desc *out, ad_dtype dtype, ad_placement placement, int rank,
                const int64_t *dim, ad_order order) {
    out->dtype = dtype;
    out->placement = placement;
    out->read_only = false;
    out->rank = rank;
    out->offset = 0;
    int64_t stride = 1;
    for (int i = 0; i < rank; i++) {
        const int axis = order == AD_ROW_MAJOR ? rank - 1 - i : i;
        out->dim[axis] = dim[axis];
        out->stride[axis] = stride;
        stride *= dim[axis] ? dim[axis] : 1;
    }
}

int64_t desc_size(const array_desc *desc) {
    int64_t size = 1;
    for (int axis = 0; axis < desc->rank; axis++)
        size *= desc->dim[axis];
    return size;
}

size_t desc_bytes(const array_desc *desc) {
    return (size_t)desc_size(desc) * ad_dtype_size(desc->dtype);
}

ad_shape desc_shape(const array_desc *desc) {
    ad_shape shape = {.rank = desc->rank};
    memcpy(shape.dim, desc->dim, (size_t)desc->rank * sizeof desc->dim[0]);
    return shape;
}

short_text desc_shape_text(const array_desc *desc) {
    return shape_text(desc->rank, desc->dim);
}

bool desc_same_shape(const array_desc *a, const array_desc *b) {
    return a->rank == b->rank && memcmp(a->dim, b->dim, (size_t)a->rank * sizeof a->dim[0]) == 0;
}

bool desc_same_view(const array_desc *a, const array_desc *b) {
    return a->dtype == b->dtype && a->offset == b->offset && desc_same_shape(a, b) &&
           memcmp(a->stride, b->stride, (size_t)a->rank * sizeof a->stride[0]) == 0;
}

bool desc_is_dense(const array_desc *desc) {
    int64_t stride = 1;
    for (int axis = desc->rank - 1; axis >= 0; axis--) {
        if (desc->dim[axis] != 1 && desc->stride[axis] != stride) return desc_size(desc) == 0;
        stride *= desc->dim[axis];
    }
    return true;
}

bool desc_overlaps_itself(const array_desc *desc) {
    for (int axis = 0; axis < desc->rank; axis++)
        if (desc->stride[axis] == 0 && desc->dim[axis] > 1) return desc_size(desc) > 0;
    return false;
}

void desc_extent(const array_desc *desc, int64_t *low, int64_t *high) {
    int64_t first = desc->offset, last = desc->offset;
    for (int axis = 0; axis < desc->rank; axis++) {
        const int64_t span = (desc->dim[axis] - 1) * desc->stride[axis];
        *(span < 0 ? &first : &last) += span;
    }
    const int64_t size = (int64_t)ad_dtype_size(desc->dtype);
    *low = first * size;
    *high = (last + 1) * size;
}

bool desc_fits(const array_desc *desc, size_t bytes) {
    /* Strides and offsets that lead nowhere are bounded too, since later views compute with them.
     */
    const int64_t reach = 32 * MAX_ELEMENTS;
    if (desc->offset < 0 || desc->offset > reach) return false;
    for (int axis = 0; axis < desc->rank; axis++) {
        const int64_t longest = reach / (desc->dim[axis] > 1 ? desc->dim[axis] : 1);
        if (desc->stride[axis] < -longest || desc->stride[axis] > longest) return false;
    }
    if (desc_size(desc) == 0) return true;
    int64_t low, high;
    desc_extent(desc, &low, &high);
    return low >= 0 && (uint64_t)high <= bytes;
}

ad_status axis_resolve(int64_t axis, int rank, int *out, ad_error *err) {
    if (axis < -rank || axis >= rank)
        return fail(err, AD_INDEX_OUT_OF_RANGE, "an array of rank %d has no axis %" PRId64 ".",
                    rank, axis);
    *out = (int)(axis < 0 ? axis + rank : axis);
    return AD_OK;
}

void desc_narrow(array_desc *desc, int axis, int64_t start, int64_t count, int64_t step) {
    /* Arguments that select nothing may be huge, so they are kept out of the arithmetic. */
    if (count > 0) desc->offset += start * desc->stride[axis];
    if (count > 1) desc->stride[axis] *= step;
    desc->dim[axis] = count;
}

void desc_flip(array_desc *desc, int axis) {
    desc_narrow(desc, axis, desc->dim[axis] - 1, desc->dim[axis], -1);
}

void desc_move_axis(array_desc *desc, int from, int to) {
    const int64_t dim = desc->dim[from], stride = desc->stride[from];
    const int step = to > from ? 1 : -1;
    for (int axis = from; axis != to; axis += step) {
        desc->dim[axis] = desc->dim[axis + step];
        desc->stride[axis] = desc->stride[axis + step];
    }
    desc->dim[to] = dim;
    desc->stride[to] = stride;
}

void desc_drop_axis(array_desc *desc, int axis) {
    desc_move_axis(desc, axis, --desc->rank);
}

void desc_insert_axis(array_desc *desc, int axis) {
    desc->dim[desc->rank] = desc->stride[desc->rank] = 1;
    desc_move_axis(desc, desc->rank++, axis);
}

void desc_reverse_axes(array_desc *desc) {
    for (int axis = desc->rank - 1; axis > 0; axis--)
        desc_move_axis(desc, 0, axis);
}

static void set_axes(array_desc *desc, int rank, const int64_t *dim, const int64_t *stride) {
    desc->rank = rank;
    for (int axis = 0; axis < rank; axis++) {
        desc->dim[axis] = dim[axis];
        desc->stride[axis] = stride[axis];
    }
}

int desc_broadcast(array_desc *desc, int rank, const int64_t *dim) {
    int64_t stride[AD_MAX_RANK] = {0};
    for (int axis = 0; axis < desc->rank; axis++) {
        const int to = axis + rank - desc->rank;
        if (to >= 0 && desc->dim[axis] == dim[to])
            stride[to] = desc->stride[axis];
        else if (desc->dim[axis] != 1)
            return axis;
    }
    set_axes(desc, rank, dim, stride);
    return -1;
}

int desc_reshape(array_desc *desc, int rank, const int64_t *dim) {
    if (desc_size(desc) == 0) {
        desc_dense(desc, desc->dtype, desc->placement, rank, dim, AD_ROW_MAJOR);
        return -1;
    }
    /* From the last axis on, cut each new axis out of a run of evenly spaced elements, and
     * lengthen the run by the next old axis whenever it does not divide. */
    int64_t stride[AD_MAX_RANK], run = 1, step = 1;
    int old = desc->rank;
    for (int axis = rank - 1; axis >= 0; axis--) {
        while (run % dim[axis] != 0) {
            if (desc->dim[--old] == 1) continue;
            if (run == 1) step = desc->stride[old];
            if (desc->stride[old] != step * run) return old;
            run *= desc->dim[old];
        }
        stride[axis] = step;
        step *= dim[axis];
        run /= dim[axis];
    }
    set_axes(desc, rank, dim, stride);
    return -1;
}
