/* A bitonic sort of unsigned words in AVX-512 registers. It does more work than a radix sort, but
 * 8 or 16 words at a time and with no scattered writes. Narrower vectors would not repay that. */
#pragma once

#include "cpu/avx512.h"

/* Sorts each of `rows` adjacent rows of words, which have 4 or 8 bytes. Only if has_avx512(). */
void bitonic_sort(void *words, int64_t word_bytes, int64_t rows, int64_t length);
