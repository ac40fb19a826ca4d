#include "cpu/gather.h"

#include <string.h>

INLINE void gather_sized(char *out, const char *source, size_t size, const uint32_t *picks,
                         int64_t count) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        memcpy(out + (size_t)i * size, source + picks[i] * size, size);
}

void gather_elements(void *out, const void *source, int64_t element_bytes, const uint32_t *picks,
                     int64_t count) {
    WITH_ELEMENT_SIZE(element_bytes, gather_sized(out, source, size, picks, count))
}
