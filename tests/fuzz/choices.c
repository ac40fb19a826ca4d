#include "choices.h"

#include <float.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "fuzz.h"
#include "rules/error.h"

void broken(const char *file, int line, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fprintf(stderr, "%s:%d: ", file, line);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    abort();
}

bool choices_left(const choices *c) {
    return c->at < c->end;
}

int choose(choices *c, int count) {
    return choices_left(c) ? *c->at++ % count : 0;
}

bool rarely(choices *c) {
    return choose(c, 32) == 31;
}

void choose_bytes(choices *c, void *out, size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        ((uint8_t *)out)[i] = (uint8_t)choose(c, 256);
}

int64_t choose_number(choices *c, int low, int high) {
    const int first = choose(c, 256);
    if (first < 250) return low + first % (high - low + 1);
    const uint64_t power = UINT64_C(1) << choose(c, 64);
    const uint64_t near = first % 3 == 0 ? power : first % 3 == 1 ? power - 1 : power + 1;
    return (int64_t)(first < 254 ? near : -near);
}

double choose_real(choices *c) {
    static const double edges[] = {NAN,  INFINITY, -INFINITY, -0.0,   DBL_MAX,
                                   1e30, 0x1p63,   -0x1p63,   0x1p64, DBL_TRUE_MIN};
    return choose(c, 8) == 7 ? edges[choose(c, COUNT_OF(edges))] : choose(c, 12) / 8.0;
}

ad_scalar choose_scalar(choices *c) {
    switch (choose(c, 8)) {
    case 4: return ad_uint((uint64_t)choose_number(c, 0, 200));
    case 5:
    case 6: return ad_float(choose_real(c));
    case 7: {
        const double real = choose_real(c);
        return rarely(c) ? (ad_scalar){0} : ad_complex(real, choose_real(c));
    }
    default: return ad_int(choose_number(c, -1, 8));
    }
}

ad_dtype choose_dtype(choices *c) {
    const int pick = choose(c, 20);
    return pick >= AD_BOOL && pick <= AD_COMPLEX128 ? (ad_dtype)pick : AD_FLOAT32;
}

void fill_random(uint64_t seed, void *out, size_t bytes) {
    uint64_t state = (seed + 1) * 0x9e3779b97f4a7c15;
    for (size_t i = 0; i < bytes; i++) {
        state = state * 6364136223846793005 + 1442695040888963407;
        ((uint8_t *)out)[i] = (uint8_t)(state >> 56);
    }
}

void choose_data(choices *c, void *out, size_t bytes) {
    static const uint8_t masks[][2] = {{0xff, 0}, {0x81, 0}, {0x3f, 0}, {0xff, 0x7e}, {0x01, 0}};
    fill_random((uint64_t)choose(c, 256), out, bytes);
    const uint8_t *mask = masks[choose(c, COUNT_OF(masks))];
    for (uint8_t *byte = out; byte < (uint8_t *)out + bytes; byte++)
        *byte = (*byte & mask[0]) | mask[1];
}
