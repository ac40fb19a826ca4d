/* What the parsers of file headers share. */
#pragma once

#include "arrayd.h"

typedef enum header_verdict {
    HEADER_OK,
    HEADER_NEEDS_MORE, /* call again with the first header_bytes bytes; `problem` is for when the
                          file has no more */
    HEADER_REFUSED     /* `problem` says why */
} header_verdict;

/* False if the size overflows. As in NumPy, an axis of length 0 does not excuse the others. */
static inline bool count_bytes(const ad_shape *shape, int64_t item_size, int64_t *bytes) {
    bool empty = false;
    *bytes = item_size;
    for (int i = 0; i < shape->rank; i++) {
        if (shape->dim[i] == 0)
            empty = true;
        else if (__builtin_mul_overflow(*bytes, shape->dim[i], bytes))
            return false;
    }
    if (empty) *bytes = 0;
    return true;
}
