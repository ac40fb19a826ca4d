/* The C compiler and NVRTC both read this file, so that the back ends read a pick alike. */
#pragma once

#include "common/scalar.h"

/* A negative pick counts from the end. One outside [-length, length) gives `length` or more. */
SCALAR u64 pick_position(i64 pick, i64 length) {
    return (u64)pick + (u64)(pick >> 63 & length);
}

SCALAR i64 pick_position_or_first(i64 pick, i64 length) {
    const u64 position = pick_position(pick, length);
    return position < (u64)length ? (i64)position : 0;
}
