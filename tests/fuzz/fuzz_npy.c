/* .npy headers. */
#include <stdio.h>
#include <string.h>

#include "fuzz.h"
#include "npy.h"
#include "rules/error.h"

static int verdicts[HEADER_REFUSED + 1];

static void check_accepted(const uint8_t *data, size_t size, const npy_header *header) {
    const ad_shape *shape = &header->shape;
    require(header->header_bytes <= size && shape->rank >= 0 && shape->rank <= AD_MAX_RANK,
            "an impossible header was accepted");
    __int128 bytes = (__int128)ad_dtype_size(header->dtype);
    for (int axis = 0; axis < shape->rank && bytes <= INT64_MAX; axis++)
        bytes *= shape->dim[axis];
    require(bytes == header->data_bytes, "the size of the data is wrong");

    /* A pipe is read by asking, and never past the header. */
    npy_header again = {0};
    while (npy_parse(data, again.header_bytes, &again) == HEADER_NEEDS_MORE)
        require(again.header_bytes <= header->header_bytes, "it asks for bytes past the header");
    require(again.header_bytes == header->header_bytes, "a pipe gives another header");

    npy_text text;
    require(npy_format(header->dtype, *shape, &text) &&
                npy_parse((uint8_t *)text.bytes, text.size, &again) == HEADER_OK &&
                again.dtype == header->dtype && again.shape.rank == shape->rank &&
                memcmp(again.shape.dim, shape->dim, (size_t)shape->rank * sizeof(int64_t)) == 0,
            "the header does not survive being written and read");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    npy_header header;
    const header_verdict verdict = npy_parse(data, size, &header);
    verdicts[verdict]++;
    if (verdict == HEADER_OK)
        check_accepted(data, size, &header);
    else
        require(header.problem[0], "there is no reason");
    if (verdict == HEADER_NEEDS_MORE)
        require(header.header_bytes > size && header.header_bytes <= NPY_MAX_HEADER_BYTES,
                "it has %zu bytes and asks for %zu", size, header.header_bytes);
    return 0;
}

size_t fuzz_example(choices *random, uint8_t out[MAX_INPUT_BYTES]) {
    static const char *const types[] = {"'<f4'",   "'>c16'", "'|b1'", "u'=u2'",
                                        "\">i8\"", "'O'",    "[("};
    const int major = 1 + choose(random, 3), start = major == 1 ? 10 : 12;
    char *text = (char *)out + start, *at = text;
    at += sprintf(at, "{'descr': %s, ", types[choose(random, COUNT_OF(types))]);
    at += sprintf(at, "'fortran_order': %s, 'shape': (", choose(random, 2) ? "True" : "False");
    for (int rank = choose(random, rarely(random) ? 20 : 4); rank > 0; rank--)
        at += sprintf(at, "%lld, ", (long long)choose_number(random, 0, 200));
    at += sprintf(at, "), }  \n");
    const size_t length = (size_t)(at - text);
    const uint8_t lead[] = {0x93,  'N', 'U',           'M',         'P', 'Y',
                            major, 0,   length & 0xff, length >> 8, 0,   0};
    memcpy(out, lead, (size_t)start);
    return (size_t)start + length;
}

void fuzz_require_reach(void) {
    for (size_t i = 0; i < COUNT_OF(verdicts); i++)
        require(verdicts[i] > 100, "verdict %zu came %d times", i, verdicts[i]);
}
