#pragma once

#include "common/scalar.h"

/* One constant of an expression, among a kernel's parameters. */
typedef union constant_slot {
    b8 as_b8;
    i8 as_i8;
    i16 as_i16;
    i32 as_i32;
    i64 as_i64;
    u8 as_u8;
    u16 as_u16;
    u32 as_u32;
    u64 as_u64;
    f16 as_f16;
    bf16 as_bf16;
    f32 as_f32;
    f64 as_f64;
    c64 as_c64;
    c128 as_c128;
} constant_slot;
