/* arrayctl's header parser, on exact-size heap copies so that AddressSanitizer sees any overread.
 * tests/python holds it against NumPy. */
#include "npy.h"
#include "test.h"

#include <stdlib.h>
#include <string.h>

static header_verdict parse_copy(const char *bytes, size_t size, npy_header *header) {
    unsigned char *copy = malloc(size ? size : 1);
    if (!copy) abort();
    const header_verdict verdict = npy_parse(memcpy(copy, bytes, size), size, header);
    free(copy);
    return verdict;
}

TEST(the_longest_header_fits_and_no_prefix_of_it_asks_for_a_byte_of_data) {
    ad_shape shape = {.rank = AD_MAX_RANK};
    for (int i = 0; i < AD_MAX_RANK; i++)
        shape.dim[i] = INT64_MAX;
    npy_text text;
    npy_header header;
    ck_assert(npy_format(AD_COMPLEX128, shape, &text));
    ck_assert_uint_le(text.size, sizeof text.bytes);
    for (size_t size = 0; size < text.size; size++) {
        ck_assert_int_eq(parse_copy(text.bytes, size, &header), HEADER_NEEDS_MORE);
        ck_assert(header.header_bytes > size && header.header_bytes <= text.size);
    }
    ck_assert_int_eq(parse_copy(text.bytes, text.size, &header), HEADER_REFUSED);
    ck_assert_ptr_nonnull(strstr(header.problem, "overflows"));
}

TEST(bfloat16_has_no_header) {
    npy_text text;
    ck_assert(!npy_format(AD_BFLOAT16, AD_SHAPE(3), &text));
}

TEST(a_damaged_header_is_explained_or_describes_a_consistent_array) {
    static const char alphabet[] = "{}()[],:'\" 0919Lu<>|fic-\n\x93";
    enum { LENGTH_BYTE = 8, PREAMBLE = 10 };
    npy_text good;
    ck_assert(npy_format(AD_FLOAT32, AD_SHAPE(30, 1, 4000000000), &good));

    rng r = {1};
    int accepted = 0, wrong = 0;
    for (int round = 0; round < 100000; round++) {
        npy_text text = good;
        text.size = (size_t)rng_range(&r, PREAMBLE, (int64_t)good.size);
        text.bytes[LENGTH_BYTE] = (char)(text.size - PREAMBLE);
        for (int64_t edits = rng_range(&r, 1, 3); edits > 0; edits--)
            text.bytes[rng_bits(&r) % text.size] = alphabet[rng_bits(&r) % sizeof alphabet];

        npy_header header;
        if (parse_copy(text.bytes, text.size, &header) != HEADER_OK) {
            wrong += header.problem[0] == '\0';
            continue;
        }
        int64_t bytes = (int64_t)ad_dtype_size(header.dtype);
        for (int i = 0; i < header.shape.rank; i++)
            bytes *= header.shape.dim[i];
        wrong += bytes != header.data_bytes || header.header_bytes > text.size;
        accepted++;
    }
    ck_assert_int_eq(wrong, 0);
    ck_assert_int_gt(accepted, 100);
}
