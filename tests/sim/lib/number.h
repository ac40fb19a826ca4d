/* Elements of any floating type as complex doubles, for the naive stand-ins. */
#pragma once

#include <library_types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/scalar.h"

static inline size_t number_bytes(cudaDataType type) {
    switch (type) {
    case CUDA_R_16F:
    case CUDA_R_16BF: return 2;
    case CUDA_R_32F: return 4;
    case CUDA_R_64F:
    case CUDA_C_32F: return 8;
    case CUDA_C_64F: return 16;
    default: return 0;
    }
}

/* With `tf32`, a float32 loses the low 13 bits of its mantissa, as in a tensor core. */
static inline c128 number_load(cudaDataType type, const void *data, int64_t i, bool tf32) {
    switch (type) {
    case CUDA_R_16F: return SCALAR_CAST(c128, f16, ((const f16 *)data)[i]);
    case CUDA_R_16BF: return SCALAR_CAST(c128, bf16, ((const bf16 *)data)[i]);
    case CUDA_R_32F:
        return c128_from_f32(f32_of_bits(((const u32 *)data)[i] & (tf32 ? ~0x1fffU : ~0U)));
    case CUDA_R_64F: return c128_from_f64(((const f64 *)data)[i]);
    case CUDA_C_32F: return widen_c64(((const c64 *)data)[i]);
    default: return ((const c128 *)data)[i];
    }
}

static inline void number_store(cudaDataType type, void *data, int64_t i, c128 value) {
    switch (type) {
    case CUDA_R_16F: ((f16 *)data)[i] = f16_from_c128(value); break;
    case CUDA_R_16BF: ((bf16 *)data)[i] = bf16_from_c128(value); break;
    case CUDA_R_32F: ((f32 *)data)[i] = f32_from_c128(value); break;
    case CUDA_R_64F: ((f64 *)data)[i] = value.re; break;
    case CUDA_C_32F: ((c64 *)data)[i] = c64_from_c128(value); break;
    default: ((c128 *)data)[i] = value;
    }
}
