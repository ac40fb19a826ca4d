/* Elements as radix keys and back. A key is sort_key_T() in a word of 32 or 64 bits. */
#pragma once

#include "cpu/sort_words.h"

typedef struct key_codec {
    int64_t element_bytes;
    const word_ops *words;
    uint64_t highest; /* all ones, in the element's width; every NaN has this key */
    bool has_nan;

    /* keys[i] = sort_key_T(elements[i]) ^ flip. Returns whether decode() would give back the same
     * bits, which only -0.0, unusual NaNs and a bool above 1 prevent. */
    bool (*encode)(const void *elements, int64_t count, uint64_t flip, void *keys);
    void (*decode)(const void *keys, int64_t count, uint64_t flip, void *elements);
} key_codec;

const key_codec *key_codec_of(ad_dtype dtype); /* not complex */
