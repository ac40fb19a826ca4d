#include "cpu/sort_words.h"

#include <assert.h>
#include <string.h>

#define INSERTION_LENGTH 24
#define MAX_DIGIT_BITS 11
#define MAX_PASSES 4

/* Sparse hits are looked for in groups of this many words, most of which one vector test skips. */
#define GROUP_LENGTH 64

typedef struct radix_passes {
    int count, digit_bits;
    int low_bit; /* the passes leave the bits below it unsorted */
} radix_passes;

/* Only enough of the top bits are sorted to tell nearly all words apart, which saves most of the
 * passes over a 64-bit key. A digit has no more values than there are words to count. */
static radix_passes plan_passes(int64_t count, int low_bit, int high_bit, bool uneven) {
    const int count_bits = bit_length((uint64_t)count - 1);
    assert(count_bits > 0);
    const int widest = (int)min64(count_bits, MAX_DIGIT_BITS);
    const int64_t wanted = min64(high_bit - low_bit, count_bits + (uneven ? 14 : 5));
    const int passes = (int)min64(divide_up(wanted, widest), MAX_PASSES);
    const int digit_bits = (int)min64(divide_up(high_bit - low_bit, passes), widest);
    return (radix_passes){passes, digit_bits, (int)max64(high_bit - passes * digit_bits, low_bit)};
}

#define word uint32_t
#define NAME(name) name##_32
#include "cpu/sort_words_template.h"
#undef word
#undef NAME

#define word uint64_t
#define NAME(name) name##_64
#include "cpu/sort_words_template.h"
