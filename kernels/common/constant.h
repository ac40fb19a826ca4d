#pragma once

#include "arrayd.h"

/* Room for one element of any dtype, which fills its first bytes. The rest are 0. */
typedef struct element {
    _Alignas(16) unsigned char bytes[16];
} element;

/* A well-formed literal, cast to `dtype` as an array's element would be. */
element constant_value(const ad_scalar *literal, ad_dtype dtype);
