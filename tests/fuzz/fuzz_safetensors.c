/* safetensors headers. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "rules/error.h"
#include "safetensors.h"

static int verdicts[HEADER_REFUSED + 1];

static void check_tiling(const safetensors_header *header) {
    __int128 end = 0;
    for (const safetensors_array *a = header->arrays; a < header->arrays + header->count; a++) {
        require(a->name[0] && a->shape.rank >= 0 && a->shape.rank <= AD_MAX_RANK,
                "an impossible array was accepted");
        __int128 bytes = (__int128)ad_dtype_size(a->dtype);
        for (int axis = 0; axis < a->shape.rank && bytes <= INT64_MAX; axis++) {
            require(a->shape.dim[axis] >= 0, "a length is negative");
            bytes *= a->shape.dim[axis];
        }
        require(a->begin == end && a->end == end + bytes, "the arrays do not cover the data");
        end += bytes;
    }
    require(header->count > 0 && end == header->data_bytes, "the size of the data is wrong");
}

static bool contains(const safetensors_header *header, const safetensors_array *a) {
    for (const safetensors_array *b = header->arrays; b < header->arrays + header->count; b++)
        if (strcmp(a->name, b->name) == 0)
            return a->dtype == b->dtype && a->begin == b->begin && a->shape.rank == b->shape.rank &&
                   memcmp(a->shape.dim, b->shape.dim, sizeof a->shape.dim) == 0;
    return false;
}

static void check_accepted(const uint8_t *data, safetensors_header *header) {
    check_tiling(header);

    /* A pipe is read by asking, and never past the header. */
    safetensors_header again = {0};
    while (safetensors_parse(data, again.header_bytes, &again) == HEADER_NEEDS_MORE)
        require(again.header_bytes <= header->header_bytes, "it asks for bytes past the header");
    require(again.header_bytes == header->header_bytes, "a pipe gives another header");
    free(again.arrays);

    unsigned char *written = safetensors_format(header);
    require(written && safetensors_parse(written, header->header_bytes, &again) == HEADER_OK &&
                again.count == header->count,
            "the header does not survive being written and read");
    for (int i = 0; i < header->count; i++)
        require(contains(&again, &header->arrays[i]), "array %d changed on the way", i);
    free(again.arrays);
    free(written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    safetensors_header header;
    const header_verdict verdict = safetensors_parse(data, size, &header);
    verdicts[verdict]++;
    if (verdict == HEADER_OK) {
        require(header.header_bytes <= size, "the header is longer than the file");
        check_accepted(data, &header);
    } else {
        require(header.problem[0] && !header.arrays, "there is no reason, or there are arrays");
    }
    if (verdict == HEADER_NEEDS_MORE)
        require(header.header_bytes > size && header.header_bytes <= SAFETENSORS_MAX_HEADER_BYTES,
                "it has %zu bytes and asks for %zu", size, header.header_bytes);
    free(header.arrays);
    return 0;
}

size_t fuzz_example(choices *random, uint8_t out[MAX_INPUT_BYTES]) {
    static const struct {
        const char *code;
        int size;
    } types[] = {{"F32", 4}, {"BF16", 2}, {"BOOL", 1}, {"C64", 8}, {"U64", 8}};
    uint64_t length, end = 0;
    char *text = (char *)out + sizeof length, *at = text;
    at += sprintf(at, "{\"__metadata__\":{\"format\":\"pt\"}");
    for (int left = 1 + choose(random, 4); left > 0; left--) {
        const int type = choose(random, COUNT_OF(types));
        uint64_t bytes = (uint64_t)types[type].size;
        at += sprintf(at, ",\"w\\u00e9%d\":{\"dtype\":\"%s\",\"shape\":[", left, types[type].code);
        for (int rank = choose(random, rarely(random) ? 20 : 4); rank > 0; rank--) {
            const int64_t dim = choose_number(random, 0, 9);
            bytes *= (uint64_t)dim;
            at += sprintf(at, "%lld%s", (long long)dim, rank > 1 ? "," : "");
        }
        const uint64_t begin = rarely(random) ? (uint64_t)choose_number(random, 0, 99) : end;
        end = begin + bytes;
        at += sprintf(at, "],\"data_offsets\":[%lld,%lld]}", (long long)begin, (long long)end);
    }
    at += sprintf(at, "}  ");
    length = (uint64_t)(at - text);
    memcpy(out, &length, sizeof length);
    return sizeof length + length;
}

void fuzz_require_reach(void) {
    for (size_t i = 0; i < COUNT_OF(verdicts); i++)
        require(verdicts[i] > 100, "verdict %zu came %d times", i, verdicts[i]);
}
